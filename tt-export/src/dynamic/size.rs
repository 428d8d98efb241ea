//! Whole numbers that the caller of an exported function chooses, and arithmetic on them.

use std::ops::{Add, Div, Mul, RangeInclusive, Rem, Sub};
use std::rc::Rc;

use tt_kernel_ir::scalar::BinOp;

/// A number of a [dynamic export](crate::DynamicExport): a constant, one that the caller chooses, or arithmetic on those.
///
/// ```
/// use tt_export::Size;
///
/// let rows = Size::new("rows", 1..=4096);
/// let tiles = rows.div_ceil(32) * 4;
/// ```
#[derive(Clone, Debug)]
pub struct Size(pub(super) Rc<Term>);

#[derive(Debug)]
pub(super) enum Term {
    Constant(u32),
    Chosen(String, RangeInclusive<u32>),
    Binary(BinOp, Size, Size),
}

impl Size {
    /// A number that the caller chooses from `range`.
    ///
    /// If it is a side of an input, the function reads it from that tensor. Otherwise it is a keyword argument.
    pub fn new(name: &str, range: RangeInclusive<u32>) -> Self {
        Self(Rc::new(Term::Chosen(name.into(), range)))
    }

    fn with(&self, op: BinOp, other: impl Into<Self>) -> Self {
        Self(Rc::new(Term::Binary(op, self.clone(), other.into())))
    }

    /// The quotient, rounded up.
    #[must_use]
    pub fn div_ceil(&self, divisor: impl Into<Self>) -> Self {
        self.with(BinOp::DivCeil, divisor)
    }

    /// The lesser of the two.
    #[must_use]
    pub fn min(&self, other: impl Into<Self>) -> Self {
        self.with(BinOp::Min, other)
    }

    /// The greater of the two.
    #[must_use]
    pub fn max(&self, other: impl Into<Self>) -> Self {
        self.with(BinOp::Max, other)
    }
}

impl From<u32> for Size {
    fn from(number: u32) -> Self {
        Self(Rc::new(Term::Constant(number)))
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl<T: Into<Size>> $op<T> for &Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                self.with(BinOp::$op, other)
            }
        }

        impl<T: Into<Size>> $op<T> for Size {
            type Output = Size;

            fn $method(self, other: T) -> Size {
                self.with(BinOp::$op, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);
