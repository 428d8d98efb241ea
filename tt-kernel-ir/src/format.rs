//! Number formats, and the pages that are made of them.

use std::fmt;

/// Rows, and columns, of a tile.
pub const TILE_SIDE: u32 = 32;
/// Elements in a tile.
pub const TILE_ELEMENTS: u32 = TILE_SIDE * TILE_SIDE;

/// Where a tile stores an element: a tile is four 16x16 faces, each row by row.
pub const fn tile_index(row: u32, column: u32) -> u32 {
    512 * (row / 16) + 256 * (column / 16) + 16 * (row % 16) + column % 16
}

/// The same in a tile of `rows` rows. One of 16 rows or fewer is two faces of that height, side by side.
pub const fn index_in_tile(rows: u32, row: u32, column: u32) -> u32 {
    if rows == TILE_SIDE { tile_index(row, column) } else { 16 * rows * (column / 16) + 16 * row + column % 16 }
}

/// How the elements of a page are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DataFormat {
    /// The upper half of an `f32`.
    Bf16,
    /// IEEE single precision.
    F32,
    /// IEEE half precision, without infinities or NaN.
    F16,
    /// Eight bits an element, with an exponent shared by sixteen.
    Bfp8,
    /// Four bits an element, with an exponent shared by sixteen.
    Bfp4,
    /// Signed 32-bit integers.
    I32,
    /// Unsigned 32-bit integers.
    U32,
    /// Unsigned 16-bit integers.
    U16,
    /// Bytes. Kernels move, load and store them, and the math units take none.
    U8,
}

impl DataFormat {
    /// Every format that tile math takes, which is all but [`U8`](Self::U8).
    pub const ALL: &[Self] =
        &[Self::Bf16, Self::F32, Self::F16, Self::Bfp8, Self::Bfp4, Self::I32, Self::U32, Self::U16];

    /// The lower-case name, such as `bf16`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bfp8 => "bfp8",
            Self::Bfp4 => "bfp4",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::U16 => "u16",
            Self::U8 => "u8",
        }
    }

    /// The format with this name, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().chain([Self::U8]).find(|format| format.name().eq_ignore_ascii_case(name))
    }

    /// Bytes of one element, or `None` where elements share an exponent.
    pub const fn element_bytes(self) -> Option<u32> {
        match self {
            Self::U8 => Some(1),
            Self::Bf16 | Self::F16 | Self::U16 => Some(2),
            Self::F32 | Self::I32 | Self::U32 => Some(4),
            Self::Bfp8 | Self::Bfp4 => None,
        }
    }

    /// Bytes of one 32x32 tile.
    pub const fn tile_bytes(self) -> u32 {
        match self {
            Self::Bf16 | Self::F16 | Self::U16 => 2048,
            Self::F32 | Self::I32 | Self::U32 => 4096,
            Self::U8 => 1024,
            Self::Bfp8 => 1088,
            Self::Bfp4 => 576,
        }
    }

    /// Whether the elements are integers.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I32 | Self::U32 | Self::U16 | Self::U8)
    }
}

impl fmt::Display for DataFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What one page of a buffer or tensor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PageShape {
    /// A 32x32 tile.
    Tile,
    /// A tile of 32 columns and this many rows: 16, 8 or 1.
    ShortTile(u32),
    /// This many consecutive elements of a row.
    Row(u32),
}

impl PageShape {
    /// A tile of `rows` rows.
    pub const fn tile_of(rows: u32) -> Self {
        if rows == TILE_SIDE { Self::Tile } else { Self::ShortTile(rows) }
    }

    /// The rows of a tile, or `None` if the page is no tile.
    pub const fn tile_rows(self) -> Option<u32> {
        match self {
            Self::Tile => Some(TILE_SIDE),
            Self::ShortTile(rows) => Some(rows),
            Self::Row(_) => None,
        }
    }

    /// Whether it is a tile, of any height.
    pub const fn is_tile(self) -> bool {
        self.tile_rows().is_some()
    }

    /// Elements in a page.
    pub const fn elements(self) -> u32 {
        match self {
            Self::Tile => TILE_ELEMENTS,
            Self::ShortTile(rows) => rows * TILE_SIDE,
            Self::Row(width) => width,
        }
    }

    /// Bytes in a page, or `None` for rows and short tiles of a block format, which do not exist.
    pub fn bytes(self, format: DataFormat) -> Option<u64> {
        match self {
            Self::Tile => Some(format.tile_bytes().into()),
            Self::ShortTile(_) | Self::Row(_) => Some(u64::from(self.elements()) * u64::from(format.element_bytes()?)),
        }
    }
}
