//! Values and variables, with their operators and the methods of the table of intrinsics.

use std::ops;

use tt_kernel_ir::Code;
use tt_kernel_ir::dsl::{Builtin, Intrinsic};
use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};
use tt_kernel_ir::syntax::{ExprKind, MethodName, Type};

use super::operand::{Term, TermKind};
use super::recorder::{Hold, Linkable, Pages, Traits, ValueId};
use super::{Operand, ProgramBuilder, Slot, calls, check_name, mistake};
use crate::Data;

/// Anything that a kernel can name: a number, a tensor, a buffer, a window, a page and so on. It never changes.
///
/// It has the methods of all those types, under their names in the [`prelude`](crate::prelude). Each call happens in
/// the kernel at the point where it is made. A method that the value lacks is an error of
/// [`build`](ProgramBuilder::build).
#[derive(Clone, Copy)]
pub struct Value<'p> {
    pub(super) program: &'p ProgramBuilder,
    /// Nothing, if there has been a mistake.
    pub(super) id: Option<ValueId>,
}

impl Operand for Value<'_> {
    fn term(&self) -> Term {
        Term(TermKind::Made(self.id))
    }
}

impl<'p> Value<'p> {
    /// Gives it a name for errors, the printed program and the exported C++.
    #[track_caller]
    pub fn named(self, name: &str) -> Self {
        self.program.record(&mut |recorder| {
            check_name(name)?;
            recorder.rename(&self.term(), name)
        });
        self
    }

    /// `self[index]`: a page of a window, of scratch or of a shard, or an element of an array.
    #[track_caller]
    pub fn at(self, index: impl Operand) -> Self {
        self.index(&index.term())
    }

    /// `dst[index]`.
    #[track_caller]
    pub fn slot_at(self, index: impl Operand) -> Slot<'p> {
        Slot(self.index(&index.term()))
    }

    #[track_caller]
    fn index(self, index: &Term) -> Self {
        self.program.value(&mut |recorder| {
            let (base, mut traits) = recorder.operand(&self.term())?;
            let mut index = recorder.plain(index)?;
            if let (Some(pages), false) = (&mut traits.pages, traits.is_array) {
                pages.is_slice = false;
                let number = recorder.link(Linkable::Scalar(Ty::U32));
                index = recorder.expr(ExprKind::Typed(index.into(), number));
            }
            recorder.part("item", ExprKind::Index(base.into(), index.into()), Traits { is_array: false, ..traits })
        })
    }

    /// `self[range]`: some pages, some elements of one page, or part of an array.
    #[track_caller]
    pub fn slice(self, range: impl Operand) -> Self {
        self.slice_by(&range.term())
    }

    #[track_caller]
    fn slice_by(self, range: &Term) -> Self {
        self.program.value(&mut |recorder| {
            let (base, mut traits) = recorder.operand(&self.term())?;
            let mut range = recorder.plain(range)?;
            if let (Some(Pages { is_row, is_slice }), false) = (&mut traits.pages, traits.is_array) {
                *is_row |= !*is_slice;
                range = recorder.expr(ExprKind::Builtin(Builtin::SpanFrom, vec![range]));
            }
            recorder.part("slice", ExprKind::Index(base.into(), range.into()), traits)
        })
    }

    /// A field, such as `"start"` of a `Span`, `"producer"` of a `Local`, or `"0"` of a tuple.
    #[track_caller]
    pub fn field(self, name: &str) -> Self {
        self.program.value(&mut |recorder| {
            let (base, traits) = recorder.operand(&self.term())?;
            recorder.part("field", ExprKind::Field(base.into(), name.into()), traits)
        })
    }

    /// `self as T`.
    #[track_caller]
    pub fn cast<T: Data>(self) -> Self {
        self.cast_to(&T::shape())
    }

    #[track_caller]
    fn cast_to(self, shape: &Shape) -> Self {
        self.program.value(&mut |recorder| match *shape {
            Shape::Scalar(ty) if ty != Ty::Bool => {
                let value = recorder.plain(&self.term())?;
                Ok(recorder.bind("value", ExprKind::Cast(value.into(), Type::Scalar(ty)), Traits::default()))
            }
            _ => {
                Err(mistake(Code::NotInSubset, "`cast` converts to numbers only", "for a `bool`, compare with `ne(0)`"))
            }
        })
    }

    #[track_caller]
    fn unary(self, op: UnOp) -> Self {
        self.program.value(&mut |recorder| {
            let operand = recorder.plain(&self.term())?;
            Ok(recorder.bind("value", ExprKind::Unary(op, operand.into()), Traits::default()))
        })
    }

    #[track_caller]
    fn binary(self, op: BinOp, a: &Term, b: &Term) -> Self {
        self.program.value(&mut |recorder| {
            let a = recorder.plain(a)?;
            let b = recorder.plain(b)?;
            Ok(recorder.bind("value", ExprKind::Binary(op, a.into(), b.into()), Traits::default()))
        })
    }

    #[track_caller]
    pub(super) fn intrinsic(self, method: Intrinsic, arguments: &[Term]) -> Self {
        let name = MethodName::Intrinsic(method);
        self.program.value(&mut |recorder| calls::method(recorder, &self.term(), &name, Vec::new(), arguments))
    }
}

macro_rules! method {
    ($variant:ident $written:ident $name:ident) => {};
    ($variant:ident $written:ident $name:ident($($argument:ident),*)) => {
        #[doc = concat!("A kernel's `", stringify!($written), "(", stringify!($($argument),*), ")`.")]
        #[track_caller]
        pub fn $name(self, $($argument: impl Operand),*) -> Self {
            self.intrinsic(Intrinsic::$variant, &[$($argument.term()),*])
        }
    };
}

macro_rules! methods {
    ($(
        $variant:ident $name:ident $(($($argument:ident),*))? $(or $other:ident $others:tt)?
        [$($receivers:tt)*] $(=> $protocol:expr)?;
    )*) => {
        #[allow(clippy::wrong_self_convention, reason = "the names are those of the kernels")]
        impl Value<'_> {$(
            method!($variant $name $name $(($($argument),*))?);
            $(method!($variant $name $other $others);)?
        )*}
    };
}
tt_kernel_ir::for_intrinsics!(methods);

macro_rules! comparisons {
    ($($name:ident $op:ident $text:literal),*) => {
        impl Value<'_> {$(
            #[doc = concat!("`self ", $text, " other`.")]
            #[track_caller]
            pub fn $name(self, other: impl Operand) -> Self {
                self.binary(BinOp::$op, &self.term(), &other.term())
            }
        )*}
    };
}
comparisons!(eq Eq "==", ne Ne "!=", lt Lt "<", le Le "<=", gt Gt ">", ge Ge ">=");

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Operand> ops::$trait<T> for Value<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: T) -> Self {
                self.binary(BinOp::$op, &self.term(), &other.term())
            }
        }

        impl<'p> ops::$trait<Value<'p>> for i32 {
            type Output = Value<'p>;

            #[track_caller]
            fn $method(self, other: Value<'p>) -> Value<'p> {
                other.binary(BinOp::$op, &self.term(), &other.term())
            }
        }
    )*};
}
operators!(
    Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr
);

impl ops::Neg for Value<'_> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(UnOp::Neg)
    }
}

impl ops::Not for Value<'_> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.unary(UnOp::Not)
    }
}

/// A `let mut` of a kernel, or a field or an element of one. [`Body::variable`](super::Body::variable) makes one.
#[derive(Clone, Copy)]
pub struct Variable<'p>(Value<'p>);

impl<'p> Variable<'p> {
    #[track_caller]
    pub(super) fn new(program: &'p ProgramBuilder, name: &str, initial: &Term) -> Self {
        Self(program.value(&mut |recorder| {
            check_name(name)?;
            let initial = recorder.plain(initial)?;
            Ok(recorder.bind(name, initial.kind, Traits { hold: Hold::Variable, ..Traits::default() }))
        }))
    }

    /// What it holds now. A later `set` does not change the result.
    #[track_caller]
    pub fn get(self) -> Value<'p> {
        self.0.program.value(&mut |recorder| {
            let (place, _) = recorder.operand(&self.0.term())?;
            // In braces it is a copy, wherever it is folded to.
            let copy = ExprKind::Block { label: None, stmts: Vec::new(), tail: Some(place.into()) };
            Ok(recorder.bind("value", copy, Traits::default()))
        })
    }

    /// Assigns `value`.
    #[track_caller]
    pub fn set(self, value: impl Operand) {
        self.assign(&value.term());
    }

    #[track_caller]
    fn assign(self, value: &Term) {
        self.0.program.record(&mut |recorder| {
            let value = recorder.plain(value)?.into();
            let (place, _) = recorder.operand(&self.0.term())?;
            recorder.statement(ExprKind::Assign { place: place.into(), op: None, value });
            Ok(())
        });
    }

    /// An element of an array.
    #[track_caller]
    pub fn at(self, index: impl Operand) -> Self {
        Self(self.0.at(index))
    }

    /// A field.
    #[track_caller]
    pub fn field(self, name: &str) -> Self {
        Self(self.0.field(name))
    }
}
