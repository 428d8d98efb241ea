//! Which core holds which pages of a sharded tensor.

use tt_kernel_ir::{Core, Cores, Span};

use super::core_order;
use super::placement::{Orientation, ShardScheme, Sharding};

/// The shards of a tensor, for deriving each core's work.
///
/// A tensor is a grid of pages, numbered row by row, and a shard is a rectangle of that grid. Every core reserves
/// room for a whole shard, and numbers its *slots* row by row; a shard at the tensor's edge leaves some empty.
///
/// ```
/// use tt_runtime::{Bf16, Board, Core, Cores, Device, Sharding};
///
/// let device = Device::open(Board::N150)?;
/// let tensor = device.alloc_in::<Bf16>([160, 64], Sharding::height(Cores::grid(2, 1)))?;
/// let map = tensor.shard_map().unwrap();
/// let pages: Vec<u32> = map.shards().map(|shard| shard.pages()).collect();
/// assert_eq!(pages, [6, 4]);
/// assert_eq!(map.locate(7), Some((Core::new(1, 0), 1)));
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShardMap {
    sharding: Sharding,
    /// Rows and columns of pages in the tensor.
    tensor: [u32; 2],
    /// Rows and columns of pages in a whole shard.
    shard: [u32; 2],
}

/// The part of a tensor that one core holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shard {
    /// Its number, counting row by row across the tensor.
    pub index: u32,
    /// The core that holds it.
    pub core: Core,
    /// Its rows in the tensor's grid of pages.
    pub rows: Span,
    /// Its columns in the tensor's grid of pages.
    pub columns: Span,
    tensor_columns: u32,
    slot_columns: u32,
}

impl Shard {
    /// How many of the tensor's pages it holds. A kernel's `Shard::pages` also counts the slots of padding.
    pub fn pages(self) -> u32 {
        self.rows.len() * self.columns.len()
    }

    /// The tensor's pages that it holds, in the order of their slots.
    pub fn page_indices(self) -> impl Iterator<Item = u32> + Clone {
        let row = move |row| self.columns.into_iter().map(move |column| row * self.tensor_columns + column);
        self.rows.into_iter().flat_map(row)
    }

    /// The tensor's page in a slot, unless the slot is empty or past the shard.
    pub fn page_in(self, slot: u32) -> Option<u32> {
        let (row, column) = (slot / self.slot_columns, slot % self.slot_columns);
        (row < self.rows.len() && column < self.columns.len())
            .then(|| (self.rows.start + row) * self.tensor_columns + self.columns.start + column)
    }
}

impl ShardMap {
    pub(super) fn new(sharding: Sharding, tensor: [u32; 2], shard: [u32; 2]) -> Self {
        Self { sharding, tensor, shard }
    }

    /// The cores that the tensor is sharded over, including any that hold no shard. If they are no rectangle, it is
    /// the smallest that holds them.
    pub fn cores(&self) -> Cores {
        self.sharding.cores
    }

    /// Rows and columns of slots on each core.
    pub fn slot_grid(&self) -> [u32; 2] {
        self.shard
    }

    /// Slots on each core.
    pub fn slots(&self) -> u32 {
        self.shard[0] * self.shard[1]
    }

    /// Rows and columns of shards in the tensor.
    pub fn shard_grid(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.tensor[axis].div_ceil(self.shard[axis]))
    }

    /// Every shard, in order.
    pub fn shards(&self) -> impl Iterator<Item = Shard> + Clone + use<> {
        let (map, [rows, columns]) = (*self, self.shard_grid());
        (0..rows * columns).map(move |index| map.shard_at(index / columns, index % columns))
    }

    /// The shard on a core, if it has one.
    pub fn shard_on(&self, core: Core) -> Option<Shard> {
        let number = core_order::position(self.sharding.rectangles(), self.sharding.orientation, core)?;
        let (row, column) = match self.sharding.scheme {
            ShardScheme::Height => (number, 0),
            ShardScheme::Width => (0, number),
            ShardScheme::Block => (number / self.line_length(), number % self.line_length()),
        };
        let [rows, columns] = self.shard_grid();
        (row < rows && column < columns).then(|| self.shard_at(row, column))
    }

    /// The core and slot that hold a page of the tensor.
    pub fn locate(&self, page: u32) -> Option<(Core, u32)> {
        let (row, column, [height, width]) = (page / self.tensor[1], page % self.tensor[1], self.shard);
        (row < self.tensor[0])
            .then(|| (self.core_at(row / height, column / width), row % height * width + column % width))
    }

    /// For blocks, the cores in a row, or in a column if those are filled first.
    fn line_length(&self) -> u32 {
        if self.sharding.orientation == Orientation::RowMajor { self.cores().width() } else { self.cores().height() }
    }

    fn core_at(&self, row: u32, column: u32) -> Core {
        let number = match self.sharding.scheme {
            ShardScheme::Height => row,
            ShardScheme::Width => column,
            ShardScheme::Block => row * self.line_length() + column,
        };
        core_order::nth(self.sharding.rectangles(), self.sharding.orientation, number)
            .expect("a layout has no more shards than cores")
    }

    fn shard_at(&self, row: u32, column: u32) -> Shard {
        let span = |axis: usize, at: u32| {
            Span::new(at * self.shard[axis], ((at + 1) * self.shard[axis]).min(self.tensor[axis]))
        };
        Shard {
            index: row * self.shard_grid()[1] + column,
            core: self.core_at(row, column),
            rows: span(0, row),
            columns: span(1, column),
            tensor_columns: self.tensor[1],
            slot_columns: self.shard[1],
        }
    }
}
