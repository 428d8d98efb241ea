//! The parameters of a kernel.

use std::fmt;

use super::{Loc, Side, VarId};
use crate::scalar::Ty;
use crate::shape::Shape;
use crate::{DataFormat, DstMode, TILE_SIDE};

/// One parameter.
#[derive(Clone, Debug)]
pub struct Param {
    /// Its name, without a leading underscore. Kernels of a program share a parameter by its name.
    pub name: String,
    /// What it is.
    pub kind: ParamKind,
    /// Whether a launch may leave out this tensor or buffer. [`super::Fact::Present`] says if it has.
    pub optional: bool,
    /// For a buffer or tensor, its format as the user wrote it. Parameters whose format is chosen at launch share
    /// that format if they share this name.
    pub format_name: String,
    /// For a value, the variable and element that receives each of its words.
    pub words: Vec<(VarId, u32)>,
    /// Where it is declared.
    pub loc: Loc,
}

/// What a parameter is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParamKind {
    /// NoC 0 or NoC 1.
    Noc(u8),
    /// TT-Fabric. Its words are [`FABRIC_WORDS`](super::FABRIC_WORDS).
    Fabric,
    /// The DST registers.
    Dst(DstMode),
    /// Plain data.
    Value(Shape),
    /// A tensor.
    Tensor(Access, View, PageType),
    /// A buffer in L1.
    Buffer(End, PageType),
    /// A semaphore.
    Semaphore,
    /// Only at compile time: a constant whose value the macro cannot see. It has one word, and follows the parameters
    /// that the user wrote. The functions of a program share it by its name.
    Symbol(Ty),
    /// Only at compile time: a type that the macro cannot see through.
    Unknown,
}

impl ParamKind {
    /// Only at compile time: the number of a `Noc<N>`.
    pub const GENERIC_NOC: u8 = 2;

    /// Whether it is part of the core. Kernels share no such parameter by its name, and the host gives none.
    pub fn is_processor(&self) -> bool {
        matches!(self, Self::Noc(_) | Self::Fabric | Self::Dst(_))
    }
}

/// What a kernel may do with a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read it.
    Input,
    /// Write it, all of it.
    Output,
    /// Both.
    InOut,
}

/// How a kernel addresses a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// By page number, wherever the page lives.
    Pages,
    /// The shard in this core's L1.
    Shard,
    /// By DRAM bank.
    Banks,
}

/// Which part a kernel plays in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It reserves and pushes.
    Producer,
    /// It waits and pops.
    Consumer,
    /// It does both.
    Local,
    /// The buffer has no protocol.
    Scratch,
}

impl End {
    /// Whether the kernel holds the back of the buffer.
    pub fn produces(self) -> bool {
        matches!(self, Self::Producer | Self::Local)
    }

    /// Whether the kernel holds the front of the buffer.
    pub fn consumes(self) -> bool {
        matches!(self, Self::Consumer | Self::Local)
    }

    /// Whether the kernel holds the cursor at `side`.
    pub fn holds(self, side: Side) -> bool {
        match side {
            Side::Front => self.consumes(),
            Side::Back => self.produces(),
        }
    }
}

/// What the types say about the pages of a buffer or tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageType {
    /// The format, unless it is chosen at launch or, at compile time, generic.
    pub format: Option<DataFormat>,
    /// Whether the format is chosen at launch.
    pub any: bool,
    /// Whether a page is a row rather than a tile. At compile time a generic page may be either.
    pub row: Option<bool>,
    /// The rows of a tile. They count only if a page is one.
    pub tile_rows: u32,
}

impl PageType {
    /// The names of the types of short tiles, with their rows.
    pub const SHORT_TILES: [(&str, u32); 3] = [("Tile16", 16), ("Tile8", 8), ("Tile1", 1)];

    /// Pages of which nothing is known.
    pub const UNKNOWN: Self = Self { format: None, any: false, row: None, tile_rows: TILE_SIDE };

    /// The pages of the type `name<F>`, such as `Row<F>`, if that is a kind of page. `format` is that of `F`.
    pub fn of_wrapper(name: &str, format: Option<DataFormat>) -> Option<Self> {
        if name == "Row" {
            return Some(Self { format, row: Some(true), ..Self::UNKNOWN });
        }
        let (_, tile_rows) = Self::SHORT_TILES.into_iter().find(|(known, _)| *known == name)?;
        Some(Self { format, any: false, row: Some(false), tile_rows })
    }

    /// The name of the type round the format, unless the format stands alone.
    pub fn wrapper(self) -> Option<&'static str> {
        if self.row == Some(true) {
            return Some("Row");
        }
        Self::SHORT_TILES.into_iter().find(|(_, rows)| *rows == self.tile_rows).map(|(name, _)| name)
    }

    /// The elements in a page, if that is a tile.
    pub fn tile_elements(self) -> u32 {
        self.tile_rows * TILE_SIDE
    }

    /// The type that a kernel loads from these pages, and stores in them.
    pub fn element_type(self) -> Ty {
        match self.format {
            Some(DataFormat::I32) => Ty::I32,
            Some(DataFormat::U32) => Ty::U32,
            Some(DataFormat::U16) => Ty::U16,
            Some(DataFormat::U8) => Ty::U8,
            Some(DataFormat::Bf16 | DataFormat::F32 | DataFormat::F16 | DataFormat::Bfp8 | DataFormat::Bfp4) => Ty::F32,
            None if self.any => Ty::F32,
            None => Ty::Unknown,
        }
    }
}

/// The processor of a core that a kernel runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// The first data-movement processor, NCRISC.
    Reader,
    /// The unpack, math and pack threads.
    Compute,
    /// The second data-movement processor, BRISC.
    Writer,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reader => "reader",
            Self::Compute => "compute",
            Self::Writer => "writer",
        })
    }
}
