//! The parameters of a kernel.

use super::{Loc, VarId};
use crate::scalar::{Ty, Word};
use crate::{DataFormat, DstMode};

/// One parameter.
#[derive(Clone, Debug)]
pub struct Param {
    /// Its name, without a leading underscore. Kernels of a program share a parameter by its name.
    pub name: String,
    /// What it is.
    pub kind: ParamKind,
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
    /// Only at compile time: a type that the macro cannot see through.
    Unknown,
}

impl ParamKind {
    /// Only at compile time: the number of a `Noc<N>`.
    pub const GENERIC_NOC: u8 = 2;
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
}

/// The type of plain data. Its words are its scalars, in the order that they are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One word.
    Scalar(Ty),
    /// `x`, `y`.
    Core,
    /// `start`, `end`.
    Span,
    /// The span `x`, then the span `y`.
    Cores,
    /// `row`, `column`.
    ChipCoord,
    /// `index`.
    MeshId,
    /// A tuple.
    Tuple(Vec<Shape>),
    /// An array.
    Array(Box<Shape>, u32),
}

impl Shape {
    /// The type of each word.
    pub fn types(&self) -> Vec<Ty> {
        match self {
            Self::Scalar(ty) => vec![*ty],
            Self::MeshId => vec![Ty::U32],
            Self::Core | Self::Span | Self::ChipCoord => vec![Ty::U32; 2],
            Self::Cores => vec![Ty::U32; 4],
            Self::Tuple(items) => items.iter().flat_map(Self::types).collect(),
            Self::Array(item, len) => item.types().repeat(*len as usize),
        }
    }

    /// A value of this shape, for a message.
    pub fn show(&self, words: &mut dyn Iterator<Item = Word>) -> String {
        let mut list = |shapes: &mut dyn Iterator<Item = &Shape>, separator| {
            shapes.map(|shape| shape.show(words)).collect::<Vec<_>>().join(separator)
        };
        let number = Self::Scalar(Ty::U32);
        match self {
            Self::Scalar(ty) => words.next().map(|word| ty.show(word)).unwrap_or_default(),
            Self::Core => format!("({})", list(&mut [&number; 2].into_iter(), ", ")),
            Self::ChipCoord => format!("[{}]", list(&mut [&number; 2].into_iter(), ", ")),
            Self::MeshId => number.show(words),
            Self::Span => list(&mut [&number; 2].into_iter(), ".."),
            Self::Cores => format!("({})", list(&mut [&Self::Span; 2].into_iter(), ", ")),
            Self::Tuple(items) => format!("({})", list(&mut items.iter(), ", ")),
            Self::Array(item, len) => format!("[{}]", list(&mut std::iter::repeat_n(&**item, *len as usize), ", ")),
        }
    }
}
