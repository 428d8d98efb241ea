//! The routines that the C++ compiler adds for arithmetic that the processors lack: floats, and 64-bit division.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Expr, Inputs, Op, StmtKind, walk};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};

use super::compile_time_value;
use crate::program::MetalKernel;
use crate::program::tree::Node;

/// What the routines take together, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub code: u64,
    /// Their tables, which lie in private memory.
    pub data: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Routine {
    Add,
    Subtract,
    Multiply,
    Divide,
    Compare,
    Convert,
    Round,
    Remainder,
    SquareRoot,
    LongQuotient,
    LongRemainder,
    CountBits,
}

impl Routine {
    /// For `f32`, with the routines that it calls.
    fn bytes(self) -> u64 {
        match self {
            Self::CountBits => 150,
            Self::Compare => 450,
            Self::Multiply | Self::Divide => 900,
            Self::Convert | Self::LongQuotient | Self::LongRemainder => 1100,
            Self::Add | Self::Subtract => 1250,
            Self::Round => 1700,
            Self::Remainder => 2550,
            Self::SquareRoot => 4850,
        }
    }

    /// The routine that `expr` itself calls, and whether it is the one for `f64`.
    fn of(expr: &Expr) -> Option<(Self, bool)> {
        use BinOp::*;
        let (routine, ty) = match *expr {
            Expr::Cast(from, to, _) if from != to && (from.is_float() || to.is_float()) => {
                (Self::Convert, if to == Ty::F64 { to } else { from })
            }
            Expr::Unary(op, ty, ..) => match op {
                UnOp::Sqrt => (Self::SquareRoot, ty),
                UnOp::Floor | UnOp::Ceil => (Self::Round, ty),
                UnOp::Neg | UnOp::Not | UnOp::Abs | UnOp::ToBits | UnOp::FromBits => return None,
                _ => (Self::CountBits, ty),
            },
            Expr::Binary(op, ty, ..) if ty.is_float() => match op {
                Add => (Self::Add, ty),
                Sub => (Self::Subtract, ty),
                Mul => (Self::Multiply, ty),
                Div => (Self::Divide, ty),
                Rem => (Self::Remainder, ty),
                _ => (Self::Compare, ty),
            },
            Expr::Binary(op, ty, ..) if ty.bits() == 64 => match op {
                Div | DivCeil | DivEuclid => (Self::LongQuotient, ty),
                Rem | RemEuclid | NextMultipleOf | IsMultipleOf => (Self::LongRemainder, ty),
                _ => return None,
            },
            _ => return None,
        };
        Some((routine, ty == Ty::F64))
    }
}

/// The routines of a reader, a writer or a compute kernel's math thread.
pub(super) fn used_by(kernel: &MetalKernel) -> Library {
    used_in(kernel, &|_| true)
}

/// The routines of the unpacker's and the packer's threads, which leave out what only tile math needs.
pub(super) fn used_beside_math(kernel: &MetalKernel) -> Library {
    let mut is_needed = vec![false; kernel.vars.len()];
    let matters = |node: &Node, is_needed: &[bool]| match node.kind {
        StmtKind::Assign { var, .. } => is_needed[var],
        _ => !matches!(
            node.as_op(),
            Some(Op::Math { inputs: Inputs::Scalar(_), .. } | Op::Vector(_) | Op::Print(_) | Op::Fail(_))
        ),
    };
    let mut nodes = Vec::new();
    walk(&kernel.body, &mut |node| nodes.push(node));
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for node in nodes.iter().rev() {
            if matters(node, &is_needed) {
                node.for_each_read(&mut |var| has_grown |= !std::mem::replace(&mut is_needed[var], true));
            }
        }
    }
    used_in(kernel, &|node| matters(node, &is_needed))
}

fn used_in(kernel: &MetalKernel, counts: &dyn Fn(&Node) -> bool) -> Library {
    let mut routines = BTreeSet::new();
    walk(&kernel.body, &mut |node| {
        // Messages are compiled only while Metalium's print server or watcher is on.
        if matches!(node.as_op(), Some(Op::Print(_) | Op::Fail(_))) || !counts(node) {
            return;
        }
        node.for_each_expr(&mut |expr| {
            expr.walk(&mut |inner| {
                routines.extend(Routine::of(inner).filter(|_| compile_time_value(kernel, inner).is_none()));
            });
        });
    });
    let code = routines.iter().map(|(routine, is_double)| routine.bytes() << u32::from(*is_double)).sum();
    // Most count leading zeros with a table. Two set `errno`, which brings the C library's whole state with it.
    let uses = |test: fn(Routine) -> bool| routines.iter().any(|(routine, _)| test(*routine));
    let table = if uses(|routine| routine != Routine::Compare) { 400 } else { 0 };
    let errno = if uses(|routine| matches!(routine, Routine::Remainder | Routine::SquareRoot)) { 1100 } else { 0 };
    Library { code, data: table + errno }
}
