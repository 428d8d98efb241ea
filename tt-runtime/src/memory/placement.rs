//! Where a host asks for a tensor to be put.

use std::fmt;

use tt_kernel::CoreSet;
use tt_kernel_ir::{Core, Cores};

use super::core_order;

/// The memory that holds a tensor, and how its pages are spread over it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Interleaved in DRAM: of `n` banks, bank `p % n` holds page `p`.
    #[default]
    Dram,
    /// Interleaved in L1: the cores of the grid, row by row, are the banks.
    L1,
    /// Cut into rectangles, each in the L1 of one core.
    Sharded(Sharding),
    /// Cut into strips, each in one DRAM bank.
    DramSharded(DramSharding),
}

impl Placement {
    /// Whether the pages are in DRAM, and not in L1.
    pub const fn is_in_dram(self) -> bool {
        matches!(self, Self::Dram | Self::DramSharded(_))
    }
}

/// The way a tensor is cut into shards, once its leading dimensions are folded into its height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShardScheme {
    /// A shard is a run of whole rows.
    Height,
    /// A shard is a run of whole columns.
    Width,
    /// A grid of shards lies on the grid of cores.
    Block,
}

/// The order in which cores take shards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Orientation {
    /// Along each row of cores. For blocks, `x` follows the tensor's width.
    #[default]
    RowMajor,
    /// Down each column of cores. For blocks, `x` follows the tensor's height.
    ColumnMajor,
}

/// A request to shard a tensor over some cores. A core holds at most one shard.
///
/// ```
/// use tt_runtime::{Cores, Orientation, Sharding};
///
/// let even = Sharding::height(Cores::grid(8, 8));
/// let blocks = Sharding::block(Cores::grid(4, 2)).with_orientation(Orientation::ColumnMajor).with_shape([64, 128]);
/// assert_eq!((even.shape, blocks.shape), (None, Some([64, 128])));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sharding {
    /// How the tensor is cut.
    pub scheme: ShardScheme,
    /// The cores that may hold shards. The last ones hold none if there are fewer shards.
    ///
    /// For a sharding [`over`](Self::over) several rectangles, it is the smallest one that holds them all.
    pub cores: Cores,
    /// The rectangles, if there are several.
    parts: &'static [Cores],
    /// The order of the cores.
    pub orientation: Orientation,
    /// The height and width of a shard in elements. `None` asks for the smallest that the cores allow.
    pub shape: Option<[usize; 2]>,
}

impl Sharding {
    /// Shards of whole rows.
    pub const fn height(cores: Cores) -> Self {
        Self::new(ShardScheme::Height, cores)
    }

    /// Shards of whole columns.
    pub const fn width(cores: Cores) -> Self {
        Self::new(ShardScheme::Width, cores)
    }

    /// A grid of shards.
    pub const fn block(cores: Cores) -> Self {
        Self::new(ShardScheme::Block, cores)
    }

    /// Even shards of any scheme, in row-major order.
    pub const fn new(scheme: ShardScheme, cores: Cores) -> Self {
        Self { scheme, cores, parts: &[], orientation: Orientation::RowMajor, shape: None }
    }

    /// Even shards over cores that need not form a rectangle. The rectangles take shards one after another, and must
    /// not overlap. Blocks need a single rectangle.
    ///
    /// ```
    /// use tt_runtime::{Cores, ShardScheme, Sharding};
    ///
    /// let eleven = Sharding::over(ShardScheme::Height, [Cores::grid(8, 1), Cores::row(1, 0..3)]);
    /// assert_eq!((eleven.rectangles().len(), eleven.cores), (2, Cores::grid(8, 2)));
    /// ```
    pub fn over(scheme: ShardScheme, cores: impl Into<CoreSet>) -> Self {
        let parts: Vec<_> = cores.into().rectangles().collect();
        let whole = Self::new(scheme, core_order::bounds(&parts));
        if parts.len() > 1 { Self { parts: core_order::intern(&parts), ..whole } } else { whole }
    }

    /// The cores that may hold shards, in order. A launch can be `on` them.
    pub fn rectangles(&self) -> &[Cores] {
        if self.parts.is_empty() { std::slice::from_ref(&self.cores) } else { self.parts }
    }

    /// How many cores may hold shards.
    pub fn core_count(&self) -> u32 {
        self.rectangles().iter().fold(0, |count, cores| count.saturating_add(cores.len()))
    }

    /// How many shards its cores can hold, down the tensor and across it.
    pub fn most_shards(&self) -> [u32; 2] {
        match (self.scheme, self.orientation) {
            (ShardScheme::Height, _) => [self.core_count(), 1],
            (ShardScheme::Width, _) => [1, self.core_count()],
            (ShardScheme::Block, Orientation::RowMajor) => [self.cores.height(), self.cores.width()],
            (ShardScheme::Block, Orientation::ColumnMajor) => [self.cores.width(), self.cores.height()],
        }
    }

    /// Which of its cores this is, in the order in which they take shards.
    pub fn position(&self, core: Core) -> Option<u32> {
        core_order::position(self.rectangles(), self.orientation, core)
    }

    /// The rectangles, for a message.
    pub(super) fn describe_cores(&self) -> String {
        self.rectangles().iter().map(Cores::to_string).collect::<Vec<_>>().join(" and ")
    }

    /// Sets the order of the cores.
    #[must_use]
    pub const fn with_orientation(self, orientation: Orientation) -> Self {
        Self { orientation, ..self }
    }

    /// Sets the height and width of a shard, in elements. The last shards may be partly empty.
    #[must_use]
    pub const fn with_shape(self, shape: [usize; 2]) -> Self {
        Self { shape: Some(shape), ..self }
    }
}

/// A request to shard a tensor over the first DRAM banks. Shard `s` is in bank `s`, with its pages side by side.
///
/// ```
/// use tt_runtime::{Bank, Bf16, Board, Device, DramSharding};
///
/// let device = Device::open(Board::N150)?;
/// let weights = device.alloc_in::<Bf16>([64, 768], DramSharding::width(device.chip().dram_banks()))?;
/// assert_eq!(weights.locate(5).map(|(bank, _)| bank), Some(Bank::Dram(2)));
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DramSharding {
    scheme: ShardScheme,
    banks: u32,
    /// The height and width of a shard in elements. `None` asks for the smallest that the banks allow.
    pub shape: Option<[usize; 2]>,
}

impl DramSharding {
    /// Shards of whole rows, over this many banks.
    pub const fn height(banks: u32) -> Self {
        Self { scheme: ShardScheme::Height, banks, shape: None }
    }

    /// Shards of whole columns, over this many banks.
    pub const fn width(banks: u32) -> Self {
        Self { scheme: ShardScheme::Width, banks, shape: None }
    }

    /// Sets the height and width of a shard, in elements. The last shards may be partly empty.
    #[must_use]
    pub const fn with_shape(self, shape: [usize; 2]) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// The banks that may hold shards. The last ones hold none if there are fewer shards.
    pub const fn banks(self) -> u32 {
        self.banks
    }

    /// The same cut, with bank `b` as core `(b, 0)`, which is how Metalium describes it.
    #[doc(hidden)]
    pub fn on_row_of_cores(self) -> Sharding {
        Sharding { shape: self.shape, ..Sharding::new(self.scheme, Cores::grid(self.banks, 1)) }
    }
}

impl From<DramSharding> for Placement {
    fn from(sharding: DramSharding) -> Self {
        Self::DramSharded(sharding)
    }
}

impl From<Sharding> for Placement {
    fn from(sharding: Sharding) -> Self {
        Self::Sharded(sharding)
    }
}

impl fmt::Display for ShardScheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Height => "height",
            Self::Width => "width",
            Self::Block => "block",
        })
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dram => f.write_str("interleaved in DRAM"),
            Self::L1 => f.write_str("interleaved in L1"),
            Self::Sharded(sharding) => {
                write!(f, "{}-sharded over cores {}", sharding.scheme, sharding.describe_cores())
            }
            Self::DramSharded(DramSharding { scheme, banks, .. }) => {
                write!(f, "{scheme}-sharded over {banks} DRAM banks")
            }
        }
    }
}
