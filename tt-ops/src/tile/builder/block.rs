//! What a tile program does with blocks.

use std::ops;

use tt_runtime::{Code, DataFormat};

use super::TileBuilder;
use crate::elementwise::{Step, floats, function, integers};
use crate::tile::axis::{Axis, Kind};
use crate::tile::definition::{Node, Op, Phase, Reduction, round_to_bf16};
use crate::{Binary, Precision, Unary};

/// A block of a tile program: some rows and columns of `f32` or `i32`.
///
/// Element-wise methods and `+ - * /` broadcast along [`Axis::ONE`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Block<'p> {
    pub(super) program: &'p TileBuilder,
    pub(super) id: usize,
}

impl<'p> Block<'p> {
    pub(super) fn node(self) -> Node {
        self.program.definition.borrow().nodes[self.id].clone()
    }

    pub(super) fn check_kind(self, what: &str, is_integer: bool) {
        if self.node().is_integer != is_integer {
            let message = format!("{what} needs {}", if is_integer { "integers" } else { "floats" });
            self.program.refuse(Code::FormatMismatch, message, "convert with `to_floats` or `to_integers`");
        }
    }

    /// A function of each element.
    pub fn unary(self, function: Unary) -> Self {
        let is_integer = self.node().is_integer;
        let steps = match is_integer {
            true => function.of_integers(DataFormat::I32),
            false => function.of_floats(DataFormat::F32, Precision::Full),
        };
        let apply = |x: Self, step| self.program.apply(step, &[x], is_integer);
        self.program.or_refuse(steps.map(|steps| steps.into_iter().fold(self, apply)))
    }

    /// A function of the elements of two blocks of floats, or of two of integers. Those take no `Div`, `Pow` or `Atan2`.
    pub fn binary(self, function: Binary, other: Self) -> Self {
        let is_integer = self.node().is_integer;
        other.check_kind(&format!("this `{function:?}`"), is_integer);
        let step = if is_integer && !matches!(function, Binary::Div | Binary::Pow | Binary::Atan2) {
            Ok(function.of_integers(DataFormat::I32))
        } else {
            self.check_kind(&format!("`{function:?}`"), false);
            function.of_floats(DataFormat::F32).map(Step::from)
        };
        self.program.or_refuse(step.map(|step| self.program.apply(step, &[self, other], is_integer)))
    }

    /// `then` where this block of floats is not 0, and `otherwise` where it is.
    pub fn select(self, then: Self, otherwise: Self) -> Self {
        let is_integer = then.node().is_integer;
        self.check_kind("the condition of `select`", false);
        otherwise.check_kind("this `select`", is_integer);
        let function =
            if is_integer { function!(short integers::select) } else { function!(short narrow floats::select) };
        self.program.apply(function.into(), &[self, then, otherwise], is_integer)
    }

    /// The nearest floats.
    pub fn to_floats(self) -> Self {
        self.cast(false)
    }

    /// Integers, toward zero and with saturation.
    pub fn to_integers(self) -> Self {
        self.cast(true)
    }

    fn cast(self, to_integers: bool) -> Self {
        let node = self.node();
        if node.is_integer == to_integers {
            self
        } else {
            self.program.derive(Op::Cast, &[self], node.axes, to_integers)
        }
    }

    /// The nearest numbers that `bf16` holds.
    pub fn rounded_to_bf16(self) -> Self {
        self.check_kind("`rounded_to_bf16`", false);
        self.program.apply(function!(short round_to_bf16).into(), &[self], false)
    }

    /// The same floats, repeated where it has [`Axis::ONE`] and `axes` has another. A reduction counts each repeat.
    pub fn broadcast(self, axes: [Axis; 2]) -> Self {
        self.check_kind("`broadcast`", false);
        self.program.check_fits(self.node().axes, axes, "`broadcast`");
        if self.node().axes == axes {
            return self;
        }
        // A number that has the axes, and so belongs to the steps if one of them does.
        let phase = if axes.iter().any(|axis| axis.has_steps()) { Phase::Step } else { Phase::Before };
        if let Some(axis) = axes.iter().find(|axis| axis.counts_matrices() || !axis.has_valid_length()) {
            self.program.refuse(
                Code::Shape,
                format!("a block cannot have the axis `{axis}`"),
                "give it rows and columns",
            );
        }
        self * self.program.push(Node { axes, phase, ..self.program.number(1.0).node() })
    }

    /// The same with rows and columns swapped.
    pub fn transposed(self) -> Self {
        let Node { axes: [rows, columns], is_integer, .. } = self.node();
        self.program.derive(Op::Transpose, &[self], [columns, rows], is_integer)
    }

    /// The matrix product, which sums over this block's columns. `other` has that axis as its rows or as its columns.
    ///
    /// The axis is a whole one, or the sequential one, of which this takes only the step's part: see [`total`](Self::total).
    pub fn matmul(self, other: Self) -> Self {
        let [rows, inner] = self.node().axes;
        let right = other.node().axes;
        let columns = if right[0] == inner { right[1] } else { right[0] };
        self.check_kind("`matmul`", false);
        other.check_kind("`matmul`", false);
        self.check_reducible(inner);
        if !right.contains(&inner) || rows == columns && rows != Axis::ONE {
            let message = format!("[{rows}, {inner}] cannot be multiplied by [{}, {}]", right[0], right[1]);
            self.program.refuse(Code::Shape, message, "give both the axis to sum over, and no other in common");
        }
        self.program.derive(Op::Product, &[self, other], [rows, columns], false)
    }

    fn check_reducible(self, axis: Axis) {
        if !matches!(axis.kind, Kind::Whole | Kind::Sequential) || !self.node().axes.contains(&axis) {
            let help = "reduce rows or columns of the block, and make their axis whole or sequential";
            self.program.refuse(Code::Shape, format!("`{axis}` cannot be reduced"), help);
        }
    }

    /// Reduces a whole axis, or the step's part of the sequential one. [`Axis::ONE`] takes its place.
    pub fn reduce(self, reduction: Reduction, axis: Axis) -> Self {
        self.fold(reduction, axis).finish(reduction)
    }

    fn fold(self, reduction: Reduction, axis: Axis) -> Self {
        self.check_kind("a reduction", false);
        self.check_reducible(axis);
        let axes = self.node().axes.map(|own| if own == axis { Axis::LANES } else { own });
        self.program.derive(Op::Fold(reduction), &[self], axes, false)
    }

    fn finish(self, reduction: Reduction) -> Self {
        let axes = self.node().axes.map(|own| if own == Axis::LANES { Axis::ONE } else { own });
        self.program.derive(Op::Finish(reduction), &[self], axes, false)
    }

    /// Reduces this block over all steps, and so along the sequential axis if it has that. The planner may split the steps.
    pub fn total(self, reduction: Reduction) -> Self {
        let node = self.node();
        if let Some(axis) = node.axes.into_iter().find(|axis| axis.has_steps()) {
            return self.fold(reduction, axis).total(reduction).finish(reduction);
        }
        self.check_kind("a total", false);
        // Its sum would depend on how many steps the planner makes.
        if node.phase == Phase::Before && reduction == Reduction::Sum {
            let help = "load it along the axis with steps, or sum a whole axis with `reduce`";
            self.program.refuse(Code::Declaration, "a total sums a block that is the same in every step", help);
        }
        let combine = |a: Self, b: Self| self.program.apply(reduction.function().into(), &[a, b], false);
        let carry = self.program.carry(node.axes, reduction.identity());
        carry.merge(combine(carry.get(), carry.later()));
        if node.op == Op::Product && node.phase == Phase::Step && reduction == Reduction::Sum {
            // Whatever else takes the product gets one of its own.
            carry.set(self.program.push(node));
            self.program.definition.borrow_mut().carries[carry.index].sums_product = true;
        } else {
            carry.set(combine(carry.get(), self));
        }
        carry.last()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl ops::$trait for Block<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Binary::$trait, other)
            }
        }

        impl ops::$trait<f32> for Block<'_> {
            type Output = Self;

            fn $method(self, other: f32) -> Self {
                self.binary(Binary::$trait, self.program.number(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);
