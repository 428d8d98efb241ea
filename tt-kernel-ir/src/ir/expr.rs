//! Scalar expressions. They have no effects, though their arithmetic can trap.

use super::{Loc, ParamId, Var, VarId};
use crate::scalar::{BinOp, Ty, UNKNOWN, UnOp, Word};

/// A scalar expression. An operator holds the type of its left operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A constant, which at compile time may be [`UNKNOWN`].
    Const(Word, Ty),
    /// A variable.
    Var(VarId),
    /// An element of an array. An [`super::Op::Index`] has checked the index.
    Element(VarId, Box<Expr>),
    /// An operator or method on one value.
    Unary(UnOp, Ty, Box<Expr>, Loc),
    /// An operator or method on two values.
    Binary(BinOp, Ty, Box<[Expr; 2]>, Loc),
    /// `as`, from the first type to the second.
    Cast(Ty, Ty, Box<Expr>),
    /// A condition and two values, of which only the chosen one is evaluated.
    Select(Box<[Expr; 3]>),
    /// Something that the launch knows about a buffer or tensor.
    Fact(Fact, Box<Expr>),
    /// A logical coordinate of the core that runs the kernel.
    Here(Axis),
}

/// An axis of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// Along a row.
    X,
    /// Along a column.
    Y,
}

/// Something that the launch knows about a buffer or tensor. For a shard it is about this core's part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fact {
    /// The pages of a tensor, the depth of a buffer, or the pages of a shard with its padding.
    Pages,
    /// The elements in a page.
    Width,
    /// The rows of pages, without a shard's padding.
    Rows,
    /// The columns of pages, without a shard's padding.
    Columns,
    /// The pages from one row of a shard to the next.
    Stride,
    /// The tensor's row of pages at which a shard starts.
    FirstRow,
    /// The tensor's column of pages at which a shard starts.
    FirstColumn,
    /// The DRAM banks that a tensor is dealt over.
    Banks,
    /// The product of a tensor's dimensions before the last two.
    Batches,
    /// A tensor's last dimension but one, in elements.
    Height,
    /// A tensor's last dimension, in elements.
    FullWidth,
    /// The pages of a shard on any core that has one.
    Slots,
    /// 1 if the launch has this tensor or buffer, and 0 if it is optional and absent.
    Present,
}

impl Fact {
    /// Every fact, with its name, which is mostly that of the DSL's method for it.
    pub const ALL: [(Self, &str); 13] = [
        (Self::Pages, "pages"),
        (Self::Width, "width"),
        (Self::Rows, "page_rows"),
        (Self::Columns, "page_columns"),
        (Self::Stride, "stride"),
        (Self::FirstRow, "first_row"),
        (Self::FirstColumn, "first_column"),
        (Self::Banks, "banks"),
        (Self::Batches, "batches"),
        (Self::Height, "height"),
        (Self::FullWidth, "full_width"),
        (Self::Slots, "slots"),
        (Self::Present, "present"),
    ];

    /// Its name.
    pub fn method(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

impl ParamId {
    /// The parameter that a value of type [`Ty::Resource`] names, unless it is unknown or [`Expr::NO_RESOURCE`].
    pub fn of(resource: Word) -> Option<Self> {
        u32::try_from(resource).ok().map(|index| Self::new(index as usize))
    }
}

impl Expr {
    /// A value that the macro cannot see.
    pub const UNKNOWN: Self = Self::Const(UNKNOWN, Ty::Unknown);

    /// What a resource variable holds while the variant of an enum that it belongs to is not the current one.
    pub const NO_RESOURCE: Self = Self::Const(-1, Ty::Resource);

    /// The buffer, tensor or semaphore that a parameter names.
    pub fn resource(param: ParamId) -> Self {
        Self::Const(param.index() as Word, Ty::Resource)
    }

    /// The parameter, if this is a constant resource.
    pub fn param(&self) -> Option<ParamId> {
        match *self {
            Self::Const(word, Ty::Resource) => ParamId::of(word),
            _ => None,
        }
    }

    /// A `u32` constant.
    pub fn u32(value: u32) -> Self {
        Self::Const(value.into(), Ty::U32)
    }

    /// A `bool` constant.
    pub fn bool(value: bool) -> Self {
        Self::Const(value.into(), Ty::Bool)
    }

    /// `if condition { then } else { otherwise }`.
    pub fn select(condition: Self, then: Self, otherwise: Self) -> Self {
        Self::Select(Box::new([condition, then, otherwise]))
    }

    /// `self && other`.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self::select(self, other, Self::bool(false))
    }

    /// `self || other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self::select(self, Self::bool(true), other)
    }

    /// The value, if it is a known constant.
    pub fn constant(&self) -> Option<Word> {
        match *self {
            Self::Const(word, _) if word != UNKNOWN => Some(word),
            _ => None,
        }
    }

    /// The type of the value.
    pub fn ty(&self, vars: &[Var]) -> Ty {
        match self {
            Self::Const(_, ty) | Self::Cast(_, ty, _) => *ty,
            Self::Var(var) | Self::Element(var, _) => vars[*var].ty,
            Self::Unary(op, ty, ..) => op.result(*ty),
            Self::Binary(op, ty, ..) => op.result(*ty),
            Self::Select(parts) => parts[1].ty(vars),
            Self::Fact(..) | Self::Here(_) => Ty::U32,
        }
    }

    /// The direct operands.
    pub fn operands(&self) -> &[Self] {
        match self {
            Self::Const(..) | Self::Var(_) | Self::Here(_) => &[],
            Self::Element(_, a) | Self::Unary(_, _, a, _) | Self::Cast(_, _, a) | Self::Fact(_, a) => {
                std::slice::from_ref(a)
            }
            Self::Binary(_, _, parts, _) => &parts[..],
            Self::Select(parts) => &parts[..],
        }
    }

    /// The direct operands, to change them.
    pub fn operands_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Const(..) | Self::Var(_) | Self::Here(_) => &mut [],
            Self::Element(_, a) | Self::Unary(_, _, a, _) | Self::Cast(_, _, a) | Self::Fact(_, a) => {
                std::slice::from_mut(a)
            }
            Self::Binary(_, _, parts, _) => &mut parts[..],
            Self::Select(parts) => &mut parts[..],
        }
    }

    /// Calls `visit` with this expression and every one inside it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.walk(visit));
    }

    /// Whether evaluating it can trap.
    pub fn can_trap(&self) -> bool {
        self.trap().is_some()
    }

    /// The source of an operator in it that can trap.
    pub fn trap(&self) -> Option<Loc> {
        match self {
            Self::Unary(op, ty, _, loc) if op.can_trap(*ty) => Some(*loc),
            Self::Binary(op, ty, _, loc) if op.can_trap(*ty) => Some(*loc),
            _ => self.operands().iter().find_map(Self::trap),
        }
    }
}
