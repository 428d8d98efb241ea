//! Plain data: what constants and arguments are made of.

use tt_kernel_ir::ir::{ParamKind, Shape};
use tt_kernel_ir::scalar::{Ty, Word, from_float};
use tt_kernel_ir::syntax::Link;

use crate::{ChipCoord, Core, Cores, Direction, MeshId, Span};

/// A value that can travel from the host to a kernel.
#[diagnostic::on_unimplemented(
    message = "[TT0107] a kernel cannot take a `{Self}`",
    label = "not a value that can travel to a core",
    note = "arguments and constants are numbers, `bool`, `Core`, `Cores`, `Span`, and tuples and arrays of those",
    note = "write tensors and buffers under their own names, such as `Input<Bf16>` and `Producer<Bf16>`"
)]
pub trait Data {
    /// Its type.
    fn shape() -> Shape;
    /// Appends its scalars.
    fn words(&self, words: &mut Vec<Word>);
}

macro_rules! data {
    ($([$($generics:tt)*] $ty:ty: $shape:expr, |$value:pat_param, $words:ident| $append:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Data for $ty {
            fn shape() -> Shape {
                $shape
            }

            fn words(&self, $words: &mut Vec<Word>) {
                let $value = self;
                $append;
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty: $name:ident),*) => {
        data! { $([] $ty: Shape::Scalar(Ty::$name), |value, words| words.push(*value as Word);)* }
    };
}
integers!(bool: Bool, u8: U8, u16: U16, u32: U32, u64: U64, usize: Usize, i8: I8, i16: I16, i32: I32, i64: I64, isize: Isize);

macro_rules! tuples {
    ($(($($item:ident $index:tt),*))*) => {
        data! { $(
            [$($item: Data),*] ($($item,)*): Shape::Tuple(vec![$($item::shape()),*]),
            |tuple, words| { $(tuple.$index.words(words);)* };
        )* }
    };
}
tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

data! {
    [] f32: Shape::Scalar(Ty::F32), |value, words| words.push(from_float((*value).into()));
    [] f64: Shape::Scalar(Ty::F64), |value, words| words.push(from_float(*value));
    [] Core: Shape::Core, |core, words| (core.x, core.y).words(words);
    [] ChipCoord: Shape::ChipCoord, |chip, words| (chip.row, chip.column).words(words);
    [] MeshId: Shape::MeshId, |mesh, words| mesh.index.words(words);
    [] Direction: Shape::Scalar(Ty::U32), |direction, words| words.push(*direction as Word);
    [] Span: Shape::Span, |span, words| (span.start, span.end).words(words);
    [] Cores: Shape::Cores, |cores, words| (cores.x, cores.y).words(words);
    [T: Data, const N: usize] [T; N]: Shape::Array(Box::new(T::shape()), N as u32),
    |items, words| items.iter().for_each(|item| item.words(words));
}

/// What [`Data`] knows about `T`, in a form that needs no bound. Generated code asks for it in the same way wherever
/// it needs it, so rustc reports a bad type once.
pub struct Layout<T> {
    shape: Shape,
    words: fn(&T, &mut Vec<Word>),
}

/// The layout of `T`.
pub fn layout<T: Data>() -> Layout<T> {
    Layout { shape: T::shape(), words: T::words }
}

impl<T> Layout<T> {
    /// A parameter of this type.
    pub fn kind(self) -> ParamKind {
        ParamKind::Value(self.shape)
    }

    pub(crate) fn words(&self, value: &T) -> Vec<Word> {
        let mut words = Vec::new();
        (self.words)(value, &mut words);
        words
    }
}

/// The link to a constant.
pub fn constant<T: Data>(value: T) -> Link {
    Link::Constant(T::shape(), layout().words(&value))
}
