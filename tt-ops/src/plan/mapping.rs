//! The ways to map a matmul to cores.

use std::fmt;

use tt_kernel::{Core, Cores, Fidelity, Span};
use tt_runtime::{Arch, Code, DataFormat, Orientation, Placement, Result, ShardScheme};

use crate::Activation;
use crate::error::error;
use crate::summation::Summation;
use crate::view::Walk;

/// The fewest sub-blocks that can wait for the writer.
const MIN_BACKLOG: u32 = 2;

/// Which operands are read once and multicast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Sharing {
    /// Each core reads what it needs. Cores that the grid leaves over take other matrices of a batch.
    None,
    /// One core multicasts the left operand to all, and each reads its own columns of the right. The grid has one row.
    Left,
    /// One core multicasts the right operand to all, and each reads its own rows of the left. The grid has one column.
    Right,
    /// Each row of cores shares blocks of the left operand, and each column blocks of the right.
    Both,
}

impl Sharing {
    /// Whether the left operand is multicast, and whether the right one is.
    pub(crate) fn operands(self) -> (bool, bool) {
        (matches!(self, Self::Left | Self::Both), matches!(self, Self::Right | Self::Both))
    }
}

/// A mapping of a matmul to cores. Sizes are in tiles, and need not divide anything.
///
/// ```
/// use tt_ops::{Plan, Sharing};
///
/// let plan = Plan::new(Sharing::Both, [8, 8]).with_block([4, 2, 4]).with_sub_block([2, 2]);
/// assert_eq!(plan.to_string(), "2D, grid 8x8, block 4x2x4, sub-block 2x2");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Plan {
    /// What is multicast.
    pub sharing: Sharing,
    /// How many cores share the result's rows, and how many its columns.
    pub grid: [u32; 2],
    /// The rows, inner length and columns that a core multiplies at a time.
    pub block: [u32; 3],
    /// The rows and columns that DST holds at a time: at most 4 tiles, or 8 if it [sums in `bf16`](crate::Matmul::sum_in_bf16).
    pub sub_block: [u32; 2],
    /// How many parts the inner length is split into. Each is multiplied as if it were another matrix of the batch, and
    /// a second launch adds them up.
    pub parts: u32,
}

impl Plan {
    /// A plan with one tile to a block.
    pub const fn new(sharing: Sharing, grid: [u32; 2]) -> Self {
        Self { sharing, grid, block: [1; 3], sub_block: [1; 2], parts: 1 }
    }

    /// Sets the [`block`](Self::block).
    #[must_use]
    pub const fn with_block(self, block: [u32; 3]) -> Self {
        Self { block, ..self }
    }

    /// Sets the [`sub_block`](Self::sub_block).
    #[must_use]
    pub const fn with_sub_block(self, sub_block: [u32; 2]) -> Self {
        Self { sub_block, ..self }
    }

    /// Sets the [`parts`](Self::parts).
    #[must_use]
    pub const fn with_parts(self, parts: u32) -> Self {
        Self { parts, ..self }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sharing, grid: [down, across], block: [m, k, n], sub_block: [rows, columns], parts } = *self;
        let sharing = match sharing {
            Sharing::None => "no sharing",
            Sharing::Left => "1D, left shared",
            Sharing::Right => "1D, right shared",
            Sharing::Both => "2D",
        };
        let parts = if parts == 1 { String::new() } else { format!(", in {parts} parts") };
        f.pad(&format!("{sharing}, grid {down}x{across}, block {m}x{k}x{n}, sub-block {rows}x{columns}{parts}"))
    }
}

/// All that the best plan depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    pub(crate) batches: u32,
    /// The rows, inner length and columns of one product, in tiles.
    pub(crate) size: [u32; 3],
    /// The left operand, the right one and the result.
    pub(crate) tensors: [(DataFormat, Placement); 3],
    /// The inner length modulo 32, which decides how much padding is cleared.
    pub(crate) ragged: u32,
    /// Each operand's matrix for each of the batch.
    pub(crate) matrices: [Walk; 2],
    pub(crate) bias: Option<(DataFormat, Placement)>,
    pub(crate) activation: Option<Activation>,
    pub(crate) transposed: bool,
    pub(crate) summation: Summation,
    pub(crate) fidelity: Fidelity,
    pub(crate) arch: Arch,
    pub(crate) dram_banks: u32,
    pub(crate) cores: Cores,
    pub(crate) l1_budget: u64,
}

impl Problem {
    /// The tiles along the inner dimension that DST sums.
    pub(crate) fn run(&self, plan: &Plan) -> u32 {
        self.summation.run(plan.block[1], self.fidelity)
    }

    /// The inner length of one part of a split sum, or of the whole.
    pub(crate) fn part_depth(&self, plan: &Plan) -> u32 {
        self.size[1].div_ceil(plan.parts)
    }

    /// How many products the cores share: one for each part of each matrix.
    pub(crate) fn products(&self, plan: &Plan) -> u32 {
        self.batches.saturating_mul(plan.parts)
    }

    /// The format in which the cores write their products.
    pub(crate) fn written_format(&self, plan: &Plan) -> DataFormat {
        if plan.parts == 1 { self.tensors[2].0 } else { DataFormat::F32 }
    }

    /// The bytes that a plan takes on each core without its output buffer, and those of one sub-block in that buffer. It
    /// counts one tile for a buffer that the plan does without.
    fn bytes(&self, plan: &Plan) -> (u64, u64) {
        let bytes = |format: DataFormat| u64::from(format.tile_bytes());
        let [m, k, n] = plan.block.map(u64::from);
        let [left, right, _] = self.tensors.map(|(format, _)| bytes(format));
        let partials = if self.run(plan) < self.part_depth(plan) { m * n } else { 1 };
        let biases = self.bias.map_or(right, |(format, _)| 2 * n * bytes(format));
        let results = u64::from(self.products(plan)) * u64::from(self.size[0]) * u64::from(self.size[2]);
        let parts = if plan.parts > 1 { results.div_ceil(self.cores.len().into()) } else { 0 };
        let wide = (partials + parts).saturating_mul(bytes(DataFormat::F32));
        let others = 2 * (m * k * left + k * n * right) + biases + bytes(DataFormat::Bf16);
        let sub_block = u64::from(plan.sub_block[0] * plan.sub_block[1]) * bytes(self.written_format(plan));
        (wide.saturating_add(others), sub_block)
    }

    /// Whether a plan's buffers fit L1.
    pub(crate) fn fits(&self, plan: &Plan) -> bool {
        let (fixed, sub_block) = self.bytes(plan);
        fixed.saturating_add(u64::from(MIN_BACKLOG) * sub_block) <= self.l1_budget
    }

    /// How many sub-blocks can wait for the writer: a whole block if L1 has room, so that compute goes on to the next.
    pub(crate) fn backlog(&self, plan: &Plan) -> u32 {
        let (fixed, sub_block) = self.bytes(plan);
        let block = plan.block[0].div_ceil(plan.sub_block[0]).saturating_mul(plan.block[2].div_ceil(plan.sub_block[1]));
        let room = self.l1_budget.saturating_sub(fixed) / sub_block;
        (room.min(block.into()) as u32).max(MIN_BACKLOG)
    }

    /// The sharing and the grid under which each core works on the shard of `tensor` that it holds, and those cores.
    pub(crate) fn mapping_of_shards(&self, tensor: usize) -> Option<(Sharing, [u32; 2], Cores)> {
        let Placement::Sharded(sharding) = self.tensors[tensor].1 else { return None };
        let cores = sharding.cores;
        let is_in_order = sharding.orientation == Orientation::RowMajor && sharding.rectangles().len() == 1;
        let (sharing, grid) = match (sharding.scheme, tensor) {
            (ShardScheme::Height, 0 | 2) => (Sharing::Right, [cores.len(), 1]),
            (ShardScheme::Width, 1 | 2) => (Sharing::Left, [1, cores.len()]),
            (ShardScheme::Block, _) => (Sharing::Both, [cores.height(), cores.width()]),
            _ => return None,
        };
        (is_in_order && cores == Cores::grid(cores.width(), cores.height())).then_some((sharing, grid, cores))
    }

    /// Whether `plan` is that mapping.
    pub(crate) fn lies_on_its_cores(&self, tensor: usize, plan: &Plan) -> bool {
        self.mapping_of_shards(tensor).is_some_and(|(sharing, grid, _)| (sharing, grid) == (plan.sharing, plan.grid))
    }

    /// Fails unless the chip can run `plan`. The launch checks that it fits L1.
    pub(crate) fn check(&self, plan: &Plan) -> Result<()> {
        let Plan { sharing, grid: [down, across], block, sub_block: [rows, columns], parts } = *plan;
        let slots = self.summation.slots();
        let (width, height) = (self.cores.width(), self.cores.height());
        let help = if [down, across, rows, columns, parts].contains(&0) || block.contains(&0) {
            "make every size at least 1".into()
        } else if block.iter().zip(self.size).any(|(&block, size)| block > size) {
            format!("keep the block within the product, which is {:?} tiles", self.size)
        } else if self.size[1].div_ceil(self.part_depth(plan)) != parts {
            format!("choose a number of parts that leaves none empty; the inner length is {} tiles", self.size[1])
        } else if rows.saturating_mul(columns) > slots {
            format!("keep the sub-block to the {slots} tiles that DST holds")
        } else if sharing == Sharing::Left && down > 1 || sharing == Sharing::Right && across > 1 {
            "sharing the left operand takes a grid of one row, and the right a grid of one column".into()
        } else if sharing == Sharing::Both && (down > height || across > width) {
            format!("keep the grid within the chip's {height} rows and {width} columns of cores")
        } else if down.saturating_mul(across) > self.cores.len() {
            format!("use at most the chip's {} cores", self.cores.len())
        } else {
            return Ok(());
        };
        Err(error(Code::Launch, format!("a matmul cannot run as `{plan}`"), help))
    }

    /// The rectangle that a plan's cores lie in. In one dimension it may hold a few more cores than the grid asks for.
    pub(crate) fn rectangle(&self, plan: &Plan) -> Cores {
        let [down, across] = plan.grid;
        let mut sharded = (0..3).filter(|&tensor| self.lies_on_its_cores(tensor, plan));
        if let Some((.., cores)) = sharded.find_map(|tensor| self.mapping_of_shards(tensor)) {
            return cores;
        }
        let height = (down * across).div_ceil(self.cores.width());
        match plan.sharing {
            Sharing::None => self.cores,
            Sharing::Left | Sharing::Right => Cores::grid((down * across).div_ceil(height), height),
            Sharing::Both => Cores::grid(across, down),
        }
    }

    /// How many cores share the batch, the rows and the columns.
    pub(crate) fn lanes(&self, plan: &Plan) -> [u32; 3] {
        let [down, across] = plan.grid;
        match plan.sharing {
            Sharing::None => [self.products(plan).min(self.cores.len() / (down * across)), down, across],
            Sharing::Left => [1, 1, self.rectangle(plan).len()],
            Sharing::Right => [1, self.rectangle(plan).len(), 1],
            Sharing::Both => [1, down, across],
        }
    }

    /// The cores that work, and the matrices of the batch that each works on.
    pub(crate) fn batches_by_core(&self, plan: &Plan) -> Vec<(Core, Span)> {
        let [teams, down, across] = self.lanes(plan);
        let products = self.products(plan);
        let first_batch = |team: u32| team * (products / teams) + team.min(products % teams);
        let team_of_each = (0..teams * down * across).map(|index| index / (down * across));
        let batches = team_of_each.map(|team| Span::new(first_batch(team), first_batch(team + 1)));
        self.rectangle(plan).iter().zip(batches).collect()
    }
}
