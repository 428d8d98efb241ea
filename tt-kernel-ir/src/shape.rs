//! How a plain value is laid out in words.

use crate::OwnType;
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
    /// `rows`, `inner`, `columns`, `b_stride`.
    MatmulBlock,
    /// A tuple.
    Tuple(Vec<Shape>),
    /// An array.
    Array(Box<Shape>, u32),
    /// A length, and then that many items. Only a whole parameter can be a slice.
    Slice(Box<Shape>),
    /// For an enum a tag, and then the fields of every variant. Those of the other variants are 0.
    Own(OwnType, Vec<Vec<Shape>>),
}

impl Shape {
    /// The most words in the items of a slice. Metalium gives a kernel little more for all its arguments.
    pub const SLICE_WORDS: u32 = 256;

    /// An `Option` of `item`.
    pub fn option(item: Self) -> Self {
        Self::Own(OwnType::option(), vec![Vec::new(), vec![item]])
    }

    /// The most items that a slice of this shape can have.
    pub fn slice_capacity(&self) -> u32 {
        Self::SLICE_WORDS / self.types().len().clamp(1, Self::SLICE_WORDS as usize) as u32
    }

    /// The type of each word. A slice counts as full.
    pub fn types(&self) -> Vec<Ty> {
        match self {
            Self::Scalar(ty) => vec![*ty],
            Self::MeshId => vec![Ty::U32],
            Self::Core | Self::Span | Self::ChipCoord => vec![Ty::U32; 2],
            Self::Cores | Self::MatmulBlock => vec![Ty::U32; 4],
            Self::Tuple(items) => items.iter().flat_map(Self::types).collect(),
            Self::Array(item, len) => item.types().repeat(*len as usize),
            Self::Slice(item) => [vec![Ty::Usize], item.types().repeat(item.slice_capacity() as usize)].concat(),
            Self::Own(ty, variants) => {
                let tag = ty.is_enum.then_some(Ty::U32);
                tag.into_iter().chain(variants.iter().flatten().flat_map(Self::types)).collect()
            }
        }
    }

    /// A value of this shape, for a message. It takes its words from `words`.
    pub fn show(&self, words: &mut dyn Iterator<Item = Word>) -> String {
        let number = Self::Scalar(Ty::U32);
        match self {
            Self::Scalar(ty) => words.next().map_or("?".into(), |word| ty.show(word)),
            Self::Core => format!("({})", list([&number; 2], ", ", words)),
            Self::ChipCoord => format!("[{}]", list([&number; 2], ", ", words)),
            Self::MeshId => number.show(words),
            Self::Span => list([&number; 2], "..", words),
            Self::Cores => format!("({})", list([&Self::Span; 2], ", ", words)),
            Self::MatmulBlock => format!("({})", list([&number; 4], ", ", words)),
            Self::Tuple(items) => format!("({})", list(items, ", ", words)),
            Self::Array(item, len) => format!("[{}]", list(std::iter::repeat_n(&**item, *len as usize), ", ", words)),
            Self::Slice(item) => match words.next().and_then(|len| usize::try_from(len).ok()) {
                Some(len) => format!("[{}]", list(std::iter::repeat_n(&**item, len), ", ", words)),
                None => "[..]".into(),
            },
            Self::Own(ty, variants) => show_own(*ty, variants, words),
        }
    }
}

fn list<'a>(
    shapes: impl IntoIterator<Item = &'a Shape>,
    separator: &str,
    words: &mut dyn Iterator<Item = Word>,
) -> String {
    shapes.into_iter().map(|shape| shape.show(words)).collect::<Vec<_>>().join(separator)
}

fn show_own(ty: OwnType, variants: &[Vec<Shape>], words: &mut dyn Iterator<Item = Word>) -> String {
    let current = if ty.is_enum { words.next() } else { Some(0) };
    let mut shown = "?".to_owned();
    for (tag, fields) in variants.iter().enumerate() {
        let mut text = String::new();
        for (position, before) in ty.variant(tag).punctuation().iter().enumerate() {
            text += before;
            text.extend(fields.get(position).map(|field| field.show(words)));
        }
        if current == Some(tag as Word) {
            shown = text;
        }
    }
    shown
}
