//! The loops and the buffers that follow from a plan.
//!
//! Each dimension is cut into even *shares* for its lanes of cores. A core goes through its share in *rounds* of one
//! block, and through each round in steps. All cores have the same number of rounds, so that those which share a
//! multicast stay together. A block that lies past the edge has no tiles.

use super::axis::{Axis, IndexMap, Kind};
use super::definition::{Definition, Phase};
use super::plan::{BATCH, TilePlan};
use super::slots::Instruction;
use super::stages::{Arithmetic, Source, Stages, Work};

/// The pages in which compute and the writer pass the tiles of a reduction to and fro.
pub(super) const SHIFTED_TILES: u32 = 4;

/// A tile that the writer makes when it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Constant {
    Probe,
    Positions,
    /// It is 1 in the first `len` rows or columns.
    Mask {
        len: u32,
        is_of_columns: bool,
    },
}

/// A program with what can be worked out before there is a plan.
pub(super) struct Analysis {
    pub definition: Definition,
    pub stages: Stages,
    /// The outermost first.
    pub batch_axes: Vec<Axis>,
    /// The axes of the other two dimensions. One that the program lacks is [`Axis::ONE`].
    pub parallel: [Axis; 2],
    pub step_axis: Option<Axis>,
    pub constants: Vec<Constant>,
    pub has_finish: bool,
    /// For each load, its buffer if it is used.
    pub load_buffers: Vec<Option<usize>>,
    /// For each load, the dimensions that its tiles depend on, and when it is needed.
    pub follows: Vec<[bool; 3]>,
    pub load_phases: Vec<Phase>,
}

impl Analysis {
    pub fn new(definition: Definition, arithmetic: Arithmetic) -> Self {
        let stages = Stages::new(&definition, arithmetic);
        // A map lists its rows before its columns only in `block`.
        let of_stores = definition.stores.iter().flat_map(|(access, _)| access.map.block);
        let mut parallel = [Axis::ONE; 2];
        for axis in of_stores.chain(definition.axes()).filter(|axis| axis.kind == Kind::Parallel) {
            if !parallel.contains(&axis) {
                parallel[usize::from(parallel[0] != Axis::ONE)] = axis;
            }
        }
        let batch_axes = definition.axes_of(Kind::Batch);
        let follows = |map: &IndexMap| {
            let follows_part = definition.parts.is_some() && map.axes().any(Axis::has_steps);
            let follows_batch = follows_part || batch_axes.iter().any(|axis| map.follows(*axis));
            [follows_batch, map.follows(parallel[0]), map.follows(parallel[1])]
        };
        let buffer_of = |load| stages.buffers.iter().position(|buffer| buffer.source == Source::Load(load));
        let load_buffers: Vec<_> = (0..definition.loads.len()).map(buffer_of).collect();
        let phase_of =
            |(map, buffer): (&IndexMap, &Option<usize>)| match buffer.and_then(|buffer| stages.first_use(buffer)) {
                _ if map.axes().any(Axis::has_steps) => Phase::Step,
                Some(Phase::After) => Phase::After,
                _ => Phase::Before,
            };
        let maps = || definition.loads.iter().map(|access| &access.map);
        Self {
            follows: maps().map(follows).collect(),
            load_phases: maps().zip(&load_buffers).map(phase_of).collect(),
            load_buffers,
            step_axis: definition.step_axis(),
            constants: constants(&stages),
            has_finish: stages.stages.iter().any(|stage| matches!(stage.work, Work::Finish { .. })),
            batch_axes,
            parallel,
            stages,
            definition,
        }
    }

    /// The matrices of the batch, and the tiles along the parallel axes.
    pub fn lens(&self) -> [u32; 3] {
        let batch = self.batch_axes.iter().fold(1u32, |count, axis| count.saturating_mul(axis.tiles()));
        [batch, self.parallel[0].tiles(), self.parallel[1].tiles()]
    }

    /// The tiles or matrices that one core steps through.
    pub fn part_len(&self) -> u32 {
        let parts = self.definition.parts.map_or(1, Axis::tiles);
        self.step_axis.map_or(1, |axis| axis.tiles().div_ceil(parts))
    }

    pub fn buffer_count(&self) -> usize {
        self.stages.buffers.len() + usize::from(!self.constants.is_empty()) + 2 * usize::from(self.has_finish)
    }

    /// Each load that is used, with its buffer.
    pub fn loads(&self) -> impl Iterator<Item = (usize, usize)> {
        self.load_buffers.iter().enumerate().filter_map(|(load, buffer)| Some((load, (*buffer)?)))
    }
}

impl Constant {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        match *instruction {
            Instruction::Load { spare: Some(_), .. } => Some(Self::Probe),
            Instruction::Position { .. } => Some(Self::Positions),
            Instruction::Mask { axis, is_of_columns, .. } => Some(Self::Mask { len: axis.ragged()?, is_of_columns }),
            _ => None,
        }
    }
}

fn constants(stages: &Stages) -> Vec<Constant> {
    let mut constants = Vec::new();
    for stage in &stages.stages {
        if let Work::Map(code) | Work::Fold { code, .. } | Work::Finish { code, .. } = &stage.work {
            for constant in code.instructions.iter().filter_map(Constant::of) {
                if !constants.contains(&constant) {
                    constants.push(constant);
                }
            }
        }
    }
    constants.sort_by_key(|constant| *constant != Constant::Probe);
    constants
}

pub(super) struct Geometry<'a> {
    pub analysis: &'a Analysis,
    pub plan: &'a TilePlan,
    pub lens: [u32; 3],
    pub shares: [u32; 3],
    pub rounds: [u32; 3],
    /// The steps of a round. The last part of a split may have fewer.
    pub steps: u32,
    /// Whether a whole block of each result can wait for the writer, so that compute goes on to the next.
    has_backlog: bool,
}

impl<'a> Geometry<'a> {
    /// `budget` is the L1 that buffers may take.
    pub fn new(analysis: &'a Analysis, plan: &'a TilePlan, budget: u64) -> Self {
        let lens = analysis.lens();
        let shares = [0, 1, 2].map(|dimension| lens[dimension].div_ceil(plan.lanes[dimension]));
        let rounds = [0, 1, 2].map(|dimension| shares[dimension].div_ceil(plan.block[dimension]));
        let steps = analysis.part_len().div_ceil(plan.step);
        let mut geometry = Self { analysis, plan, lens, shares, rounds, steps, has_backlog: true };
        geometry.has_backlog = geometry.bytes() <= budget;
        geometry
    }

    pub fn round_count(&self) -> u32 {
        self.rounds.iter().fold(1, |count, &rounds| count.saturating_mul(rounds))
    }

    /// The dimension that a parallel axis is.
    pub fn dimension(&self, axis: Axis) -> usize {
        BATCH + 1 + usize::from(axis != self.analysis.parallel[0])
    }

    /// The most tiles that a block has along an axis.
    pub fn extent(&self, axis: Axis) -> u32 {
        match axis.kind {
            Kind::Parallel => self.plan.block[self.dimension(axis)],
            Kind::Sequential => self.plan.step,
            Kind::Whole => axis.tiles(),
            Kind::One | Kind::Batch | Kind::Series => 1,
        }
    }

    /// The most tiles in a block of a buffer.
    pub fn capacity(&self, buffer: usize) -> u32 {
        let [slow, fast] = self.analysis.stages.buffers[buffer].order;
        self.extent(slow).saturating_mul(self.extent(fast))
    }

    /// How many rounds in a row need the same blocks of a load.
    pub fn reuse(&self, load: usize) -> u32 {
        let is_idle = |dimension: &&usize| !self.analysis.follows[load][**dimension] || self.rounds[**dimension] == 1;
        self.plan
            .waves
            .iter()
            .take_while(is_idle)
            .fold(1, |count, &dimension| count.saturating_mul(self.rounds[dimension]))
    }

    /// How many rounds there are from one load to the next.
    pub fn period(&self, load: usize) -> u32 {
        if self.plan.loads[load].is_hoisted { self.reuse(load) } else { 1 }
    }

    /// Whether the blocks of all steps stay in a load's buffer.
    pub fn keeps_steps(&self, load: usize) -> bool {
        self.analysis.load_phases[load] == Phase::Step && self.period(load) > 1
    }

    /// The blocks of a load that a core takes in all.
    pub fn load_count(&self, load: usize) -> u64 {
        let steps = if self.analysis.load_phases[load] == Phase::Step { self.steps } else { 1 };
        u64::from(self.round_count() / self.period(load)) * u64::from(steps)
    }

    pub fn depth(&self, buffer: usize) -> u32 {
        let blocks = match self.analysis.stages.buffers[buffer].source {
            Source::Load(load) if self.keeps_steps(load) => {
                self.steps.saturating_mul(if self.period(load) < self.round_count() { 2 } else { 1 })
            }
            Source::Load(load) => self.load_count(load).min(2) as u32,
            Source::Carry(carry) if !self.analysis.definition.carries[carry].sums_product => 2,
            Source::Store(_) if !self.has_backlog || self.capacity(buffer) == 1 => return 2,
            Source::Carry(_) | Source::Stage | Source::Store(_) => 1,
        };
        blocks.saturating_mul(self.capacity(buffer))
    }

    /// The L1 that its buffers take on each core.
    pub fn bytes(&self) -> u64 {
        let analysis = self.analysis;
        let buffers = analysis.stages.buffers.iter().enumerate();
        let own: u64 =
            buffers.map(|(index, buffer)| u64::from(self.depth(index)) * u64::from(buffer.format.tile_bytes())).sum();
        own + 2048 * analysis.constants.len() as u64
            + 4096 * u64::from(analysis.has_finish) * u64::from(SHIFTED_TILES + 1)
    }

    /// The rows and columns of a product's tiles that DST holds at a time: those that take the fewest turns.
    pub fn sub_block(&self, axes: [Axis; 2]) -> [u32; 2] {
        let [rows, columns] = axes.map(|axis| self.extent(axis));
        let turns =
            |[height, width]: &[u32; 2]| u64::from(rows.div_ceil(*height)) * u64::from(columns.div_ceil(*width));
        let [height, width] = [[2, 2], [1, 4], [4, 1]].into_iter().min_by_key(turns).expect("there are three");
        [height.min(rows), width.min(columns)]
    }
}
