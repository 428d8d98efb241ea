//! How a plain value is laid out in words.

use crate::scalar::{Ty, Word};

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
