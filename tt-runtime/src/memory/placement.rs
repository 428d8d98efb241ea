//! Where a host asks for a tensor to be put.

use std::fmt;

use tt_kernel_ir::Cores;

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

/// A request to shard a tensor over a rectangle of cores. A core holds at most one shard.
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
    pub cores: Cores,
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
        Self { scheme, cores, orientation: Orientation::RowMajor, shape: None }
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
            Self::Sharded(Sharding { scheme, cores, .. }) => write!(f, "{scheme}-sharded over cores {cores}"),
        }
    }
}
