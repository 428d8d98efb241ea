//! How a tensor's elements fall into pages, and its pages into banks.

use std::fmt;

use tt_kernel_ir::{Code, Core, Cores, DataFormat, PageShape, TILE_SIDE};

use super::placement::Placement;
use super::shard::ShardMap;
use super::shard_shape;
use crate::chip::Chip;
use crate::error::{Result, refuse};

const SIDE: usize = TILE_SIDE as usize;

/// A memory that holds pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// A DRAM bank, by number.
    Dram(u32),
    /// The L1 of a core.
    L1(Core),
}

/// A tensor as a host asks for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Request<'a> {
    pub shape: &'a [usize],
    pub format: DataFormat,
    /// The rows of a tile, unless it is row-major.
    pub tile_rows: Option<u32>,
    pub placement: Placement,
}

/// Everything about a tensor but its address and contents.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub shape: Vec<usize>,
    pub format: DataFormat,
    pub page_shape: PageShape,
    /// A sharded placement has its shard shape filled in.
    pub placement: Placement,
    /// Rows and columns of pages, with the leading dimensions folded into the rows.
    pub page_grid: [u32; 2],
    pub page_bytes: u32,
    /// From one page of a bank to the next.
    pub page_stride: u32,
    spread: Spread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Spread {
    DramBanks(u32),
    L1Banks(Cores),
    Shards(ShardMap),
    /// Core `(b, 0)` of the map stands for bank `b`.
    DramShards(ShardMap),
}

/// The logical elements in one page: a rectangle at its top left. The rest of the page is padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    /// The index of the first element among the tensor's, in row-major order.
    pub first: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Layout {
    pub fn new(chip: &Chip, request: Request<'_>) -> Result<Self> {
        let Request { shape, format, tile_rows, mut placement } = request;
        let row_element_bytes = request.row_element_bytes()?;
        let size = request.stored_size()?;
        let shard_shape = match &mut placement {
            Placement::Dram | Placement::L1 => None,
            Placement::Sharded(sharding) => {
                sharding.shape = Some(shard_shape::on_cores(chip, *sharding, size, request.unit(), row_element_bytes)?);
                sharding.shape
            }
            Placement::DramSharded(sharding) => {
                sharding.shape = Some(shard_shape::in_banks(chip, *sharding, size, request.unit(), row_element_bytes)?);
                sharding.shape
            }
        };

        let page = if tile_rows.is_none() { [1, shard_shape.unwrap_or(size)[1]] } else { request.unit() };
        let in_pages = |size: [usize; 2]| {
            let [rows, columns] = [0, 1].map(|axis| i32::try_from(size[axis].div_ceil(page[axis])).ok());
            // Counts stay below 2^31, so that the sum of two page numbers cannot overflow.
            rows?.checked_mul(columns?)?;
            Some([rows? as u32, columns? as u32])
        };
        let build = || {
            let page_shape = match tile_rows {
                Some(rows) => PageShape::tile_of(rows),
                None => PageShape::Row(page[1].try_into().ok()?),
            };
            let page_bytes = u32::try_from(page_shape.bytes(format)?).ok()?;
            let page_grid = in_pages(size)?;
            let spec = chip.spec();
            let (spread, alignment) = match placement {
                Placement::Dram => (Spread::DramBanks(chip.dram_banks()), spec.dram_read_alignment),
                Placement::L1 => (Spread::L1Banks(chip.grid()), spec.l1_alignment),
                Placement::Sharded(sharding) => {
                    (Spread::Shards(ShardMap::new(sharding, page_grid, in_pages(shard_shape?)?)), spec.l1_alignment)
                }
                Placement::DramSharded(sharding) => {
                    let map = ShardMap::new(sharding.on_row_of_cores(), page_grid, in_pages(shard_shape?)?);
                    (Spread::DramShards(map), spec.dram_read_alignment)
                }
            };
            let page_stride = page_bytes.checked_next_multiple_of(alignment)?;
            let shape = shape.to_vec();
            Some(Self { shape, format, page_shape, placement, page_grid, page_bytes, page_stride, spread })
        };
        build().map_or_else(|| request.too_large(), Ok)
    }

    /// The request that gives this layout.
    pub fn request(&self) -> Request<'_> {
        let tile_rows = self.page_shape.tile_rows();
        Request { shape: &self.shape, format: self.format, tile_rows, placement: self.placement }
    }

    pub fn page_count(&self) -> u32 {
        self.page_grid[0] * self.page_grid[1]
    }

    /// Logical elements, without padding.
    pub fn element_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The shards, whether they are in L1 or in DRAM.
    pub fn shards(&self) -> Option<&ShardMap> {
        if let Spread::Shards(map) | Spread::DramShards(map) = &self.spread { Some(map) } else { None }
    }

    /// The shards, if they are in L1.
    pub fn shard_map(&self) -> Option<&ShardMap> {
        if let Spread::Shards(map) = &self.spread { Some(map) } else { None }
    }

    /// The room that the tensor takes in every bank.
    pub fn bytes_per_bank(&self) -> u64 {
        let slots = match self.spread {
            Spread::DramBanks(banks) => self.page_count().div_ceil(banks),
            Spread::L1Banks(grid) => self.page_count().div_ceil(grid.len()),
            Spread::Shards(map) | Spread::DramShards(map) => map.slots(),
        };
        u64::from(slots) * u64::from(self.page_stride)
    }

    /// The bank of a page, and its offset in bytes from the tensor's address.
    #[inline(always)]
    pub fn locate(&self, page: u32) -> Option<(Bank, u64)> {
        if page >= self.page_count() {
            return None;
        }
        let (bank, slot) = match &self.spread {
            Spread::DramBanks(banks) => (Bank::Dram(page % banks), page / banks),
            Spread::L1Banks(grid) => {
                let bank = page % grid.len();
                (Bank::L1(Core::new(bank % grid.width(), bank / grid.width())), page / grid.len())
            }
            Spread::Shards(map) => map.locate(page).map(|(core, slot)| (Bank::L1(core), slot))?,
            Spread::DramShards(map) => map.locate(page).map(|(core, slot)| (Bank::Dram(core.x), slot))?,
        };
        Some((bank, u64::from(slot) * u64::from(self.page_stride)))
    }

    /// The number of a page among the slots of all shards, or if there are none its own.
    #[inline]
    pub fn cell_of(&self, page: u32) -> u32 {
        let slot = |map: &ShardMap| {
            let (core, slot) = map.locate(page)?;
            Some(map.shard_on(core)?.index * map.slots() + slot)
        };
        match self.shards() {
            Some(map) => slot(map).expect("each page of a sharded tensor is in a shard"),
            None => page,
        }
    }

    /// The page in a cell, unless that is a slot of padding.
    pub fn page_in(&self, cell: u32) -> Option<u32> {
        let Some(map) = self.shards() else { return Some(cell) };
        map.shards().nth((cell / map.slots()) as usize)?.page_in(cell % map.slots())
    }

    /// Whether any page holds elements that are not the tensor's.
    pub fn has_padding(&self) -> bool {
        self.element_count() as u64 != u64::from(self.page_count()) * u64::from(self.page_shape.elements())
    }

    /// Whether the same pages in the same places hold the same sequence of elements in both layouts.
    pub fn stores_like(&self, other: &Self) -> bool {
        let cut = |layout: &Self| {
            let [height, width] = matrix_size(&layout.shape);
            // Matrices without padding between them are as good as one tall matrix.
            let padded_height = (height % layout.request().unit()[0] != 0).then_some(height);
            (layout.page_shape, layout.page_grid, layout.spread, width, padded_height)
        };
        cut(self) == cut(other)
    }

    /// The rows and columns of a page that are not padding.
    pub fn filled_size(&self, page: u32) -> [usize; 2] {
        let extent = self.extent(page);
        [extent.rows, extent.columns]
    }

    /// The index in the tensor's shape of element number `element` in row-major order.
    pub fn index_of(&self, mut element: usize) -> Vec<usize> {
        let mut index = self.shape.clone();
        for side in index.iter_mut().rev() {
            (element, *side) = (element / *side, element % *side);
        }
        index
    }

    /// Elements in a logical row.
    pub(super) fn width(&self) -> usize {
        matrix_size(&self.shape)[1]
    }

    pub(super) fn extent(&self, page: u32) -> Extent {
        let [height, width] = matrix_size(&self.shape);
        let (page_row, page_column) = ((page / self.page_grid[1]) as usize, (page % self.page_grid[1]) as usize);
        let (row, rows, page_width) = match self.page_shape {
            PageShape::Row(page_width) => (page_row, 1, page_width as usize),
            PageShape::Tile | PageShape::ShortTile(_) => {
                let tile_height = self.page_shape.elements() as usize / SIDE;
                let tile_rows = height.div_ceil(tile_height);
                let matrix = page_row / tile_rows;
                let row = page_row % tile_rows * tile_height;
                (matrix * height + row, tile_height.min(height - row), SIDE)
            }
        };
        let column = page_column * page_width;
        Extent { first: row * width + column, rows, columns: page_width.min(width - column) }
    }
}

/// What a message calls tiles of these rows, or without any the pages of a row-major tensor.
pub(crate) fn pages_name(tile_rows: Option<u32>) -> String {
    match tile_rows {
        None => "rows".into(),
        Some(TILE_SIDE) => "tiles".into(),
        Some(rows) => format!("{rows}x{TILE_SIDE} tiles"),
    }
}

/// The last two dimensions, with 1 for any that the shape lacks.
fn matrix_size(shape: &[usize]) -> [usize; 2] {
    match *shape {
        [] => [1, 1],
        [width] => [1, width],
        [.., height, width] => [height, width],
    }
}

impl Request<'_> {
    /// What its height and its width are padded to.
    fn unit(&self) -> [usize; 2] {
        self.tile_rows.map_or([1, 1], |rows| [rows as usize, SIDE])
    }

    fn row_element_bytes(&self) -> Result<Option<u32>> {
        match self.format.element_bytes() {
            None if self.tile_rows.is_some_and(|rows| rows != TILE_SIDE) => refuse(
                Code::FormatMismatch,
                format!("a {} tensor cannot have short tiles", self.format),
                "use tiles of 32 rows, or a format such as bf16",
            ),
            None if self.tile_rows.is_none() => refuse(
                Code::FormatMismatch,
                format!("a {} tensor cannot be row-major: its elements share exponents within a tile", self.format),
                "use tiles, or a format such as bf16",
            ),
            bytes => Ok(bytes.filter(|_| self.tile_rows.is_none())),
        }
    }

    /// The height and width of the tensor as one matrix, padded to tiles if it has them.
    fn stored_size(&self) -> Result<[usize; 2]> {
        if self.shape.contains(&0) {
            let message = format!("a tensor of shape {:?} has no elements", self.shape);
            return refuse(Code::Shape, message, "make every dimension at least 1");
        }
        let unit = self.unit();
        let size = || {
            let [height, width] = [0, 1].map(|axis| matrix_size(self.shape)[axis].checked_next_multiple_of(unit[axis]));
            let height = self.shape.iter().rev().skip(2).try_fold(height?, |rows, &side| rows.checked_mul(side))?;
            isize::try_from(height.checked_mul(width?)?).ok()?;
            Some([height, width?])
        };
        size().map_or_else(|| self.too_large(), Ok)
    }

    fn too_large<T>(&self) -> Result<T> {
        let shards = match self.placement {
            Placement::Sharded(sharding) => sharding.shape,
            Placement::DramSharded(sharding) => sharding.shape,
            Placement::Dram | Placement::L1 => None,
        };
        let shards = shards.map(|shape| format!(" in shards of {shape:?}"));
        let message = format!("{self}{} is larger than the memory of any chip", shards.unwrap_or_default());
        refuse(Code::OutOfMemory, message, "check the shape, or work on the data in parts")
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.tile_rows.is_none() { "row-major" } else { "tiled" };
        write!(f, "a {kind} {} tensor of shape {:?}", self.format, self.shape)
    }
}
