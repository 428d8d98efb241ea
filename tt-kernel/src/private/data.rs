//! Plain data: what constants and arguments are made of.

use std::marker::PhantomData;

use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{ParamKind, Shape};
use tt_kernel_ir::scalar::{Ty, Word, from_float};
use tt_kernel_ir::syntax::Link;
use tt_kernel_lower::ParamType;

use super::Site;
use crate::prelude::MatmulBlock;
use crate::{ChipCoord, Core, Cores, Direction, MeshId, Span};

/// A value that can travel from the host to a kernel: a number, a `bool`, a `Core`, `Cores` or `Span`, a `#[device]`
/// struct or enum of such values, or a tuple, array or option of them. Use it to bound a kernel's generic argument.
#[diagnostic::on_unimplemented(
    message = "[TT0107] a kernel cannot take a `{Self}`",
    label = "not a value that can travel to a core",
    note = "arguments and constants are numbers, `bool`, `Core`, `Cores`, `Span`, and tuples, arrays, options and `#[device]` types of those",
    note = "write tensors and buffers under their own names, such as `Input<Bf16>` and `Producer<Bf16>`; only a kernel in a program's module can take a struct of them"
)]
pub trait Data {
    #[doc(hidden)]
    fn shape() -> Shape;
    #[doc(hidden)]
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
    [] Direction: Shape::Own(OwnType::direction(), vec![Vec::new(); Direction::ALL.len()]), |direction, words| words.push(*direction as Word);
    [] Span: Shape::Span, |span, words| (span.start, span.end).words(words);
    [] Cores: Shape::Cores, |cores, words| (cores.x, cores.y).words(words);
    [] MatmulBlock: Shape::MatmulBlock, |block, words| (block.rows, block.inner, block.columns, block.b_stride).words(words);
    [] (): Shape::Tuple(Vec::new()), |_, _words| {};
    [T: ?Sized] PhantomData<T>: Shape::Tuple(Vec::new()), |_, _words| {};
    [T: Data] Option<T>: Shape::option(T::shape()), |option, words| {
        variant_words::<Self>(option.is_some().into(), words, |words| option.iter().for_each(|item| item.words(words)));
    };
    [T: Data, const N: usize] [T; N]: Shape::Array(Box::new(T::shape()), N as u32),
    |items, words| items.iter().for_each(|item| item.words(words));
}

/// Appends the words of a struct or an enum whose variant is `tag`. `fields` appends those of its fields.
pub fn variant_words<T: Data>(tag: usize, words: &mut Vec<Word>, fields: impl FnOnce(&mut Vec<Word>)) {
    let Shape::Own(ty, variants) = T::shape() else { unreachable!("only structs and enums have variants") };
    let zeros = |others: &[Vec<Shape>]| vec![0; others.iter().flatten().map(|field| field.types().len()).sum()];
    words.extend(ty.is_enum.then_some(tag as Word));
    words.extend(zeros(&variants[..tag]));
    fields(words);
    words.extend(zeros(&variants[tag + 1..]));
}

/// A struct or an enum that a kernel can build.
#[diagnostic::on_unimplemented(
    message = "[TT0101] a kernel cannot build a `{Self}`",
    label = "this type is not marked `#[device]`",
    note = "put `#[device]` on its definition"
)]
pub trait DeviceType {
    /// What lowering knows of it.
    fn own_type() -> OwnType;
}

#[diagnostic::do_not_recommend]
impl DeviceType for Direction {
    fn own_type() -> OwnType {
        OwnType::direction()
    }
}

/// The link to the type that an expression builds.
pub fn own_type<T: DeviceType>(_: Site<T>) -> Link {
    Link::Type(T::own_type())
}

/// What [`Data`] knows about `T`, in a form that needs no bound. Generated code asks for it in the same way wherever
/// it needs it, so rustc reports a bad type once.
pub struct Layout<T: ?Sized> {
    shape: Shape,
    words: fn(&T, &mut Vec<Word>),
}

/// The layout of `T`.
pub fn layout<T: Data>() -> Layout<T> {
    Layout { shape: T::shape(), words: T::words }
}

/// The layout of a slice of `T`.
pub fn slice_layout<T: Data>() -> Layout<[T]> {
    let words = |items: &[T], words: &mut Vec<Word>| {
        items.len().words(words);
        items.iter().for_each(|item| item.words(words));
    };
    Layout { shape: Shape::Slice(Box::new(T::shape())), words }
}

impl<T: ?Sized> Layout<T> {
    /// A parameter of this type.
    pub fn kind(self) -> ParamType {
        ParamType::One(ParamKind::Value(self.shape))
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
