//! What a method of the builder takes: a value of the kernel, or a constant of the host.

use std::ops::Range;

use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_vector::__private::Source;

use super::recorder::ValueId;
use crate::prelude::MatmulBlock;
use crate::{ChipCoord, Core, Cores, Data, Direction, MeshId, Span};

/// A [`Value`](super::Value), a number, a `bool`, a range of those, or a constant such as a [`Core`] or a [`Direction`].
///
/// An `i32` or an `f64` counts as a literal with no suffix: it takes the type that its use calls for.
pub trait Operand {
    #[doc(hidden)]
    fn term(&self) -> Term;
}

/// An operand, without its Rust type.
#[derive(Clone, Debug)]
pub struct Term(pub(super) TermKind);

#[derive(Clone, Debug)]
pub(super) enum TermKind {
    /// Nothing, if making the value was a mistake.
    Made(Option<ValueId>),
    Int(Word, Option<Ty>),
    Float(f64, Option<Ty>),
    Bool(bool),
    Constant(Shape, Vec<Word>),
    Range(Box<[Term; 2]>),
    Tuple(Vec<Term>),
    Vector(&'static Source),
}

pub(super) fn constant<T: Data>(value: &T) -> Term {
    let mut words = Vec::new();
    value.words(&mut words);
    Term(TermKind::Constant(T::shape(), words))
}

macro_rules! operands {
    ($($($ty:ty),+: |$value:ident| $term:expr;)*) => {$($(
        impl Operand for $ty {
            fn term(&self) -> Term {
                let $value = *self;
                $term
            }
        }
    )+)*};
}

operands! {
    i32: |value| Term(TermKind::Int(value.into(), None));
    f64: |value| Term(TermKind::Float(value, None));
    f32: |value| Term(TermKind::Float(value.into(), Some(Ty::F32)));
    bool: |value| Term(TermKind::Bool(value));
    u8, u16, u32, u64, usize, i8, i16, i64, isize: |value| constant(&value);
    Core, Cores, Span, ChipCoord, MeshId, Direction, MatmulBlock: |value| constant(&value);
}

impl<T: Operand> Operand for Range<T> {
    fn term(&self) -> Term {
        Term(TermKind::Range(Box::new([self.start.term(), self.end.term()])))
    }
}

pub(super) fn terms(operands: &[&dyn Operand]) -> Vec<Term> {
    operands.iter().map(|operand| operand.term()).collect()
}
