//! What a tile program computes, with nothing yet about where or when.

use tt_kernel::vector;
use tt_runtime::DataFormat;

use super::axis::{Axis, IndexMap, Kind};
use crate::elementwise::{Function, floats, function};

/// How the elements along an axis become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The greatest, or NaN if any is.
    Max,
    /// The least, or NaN if any is.
    Min,
}

impl Reduction {
    pub(super) fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
        }
    }

    pub(super) fn function(self) -> Function {
        match self {
            Self::Sum => function!(short narrow floats::add),
            Self::Max => function!(short narrow floats::maximum),
            Self::Min => function!(short narrow floats::minimum),
        }
    }
}

/// The nearest `bf16`, with ties to even.
#[vector]
pub(super) fn round_to_bf16(x: f32) -> f32 {
    let bits = x.to_bits();
    let rounded = f32::from_bits((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF_0000);
    if x.is_nan() { x } else { rounded }
}

/// When in a round a value is computed: before the steps, in each of them, or after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Phase {
    Before,
    Step,
    After,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Load(usize),
    /// The bits of an `f32` or an `i32`.
    Number(u32),
    /// The index of each column.
    Position,
    Apply(Function),
    /// From floats to integers, or back.
    Cast,
    Transpose,
    /// It sums over the columns of its first operand.
    Product,
    /// Merges the tiles along its operand's rows or columns, which leaves [`Axis::LANES`] there.
    Fold(Reduction),
    /// Merges the lanes, and spreads the result over the tile.
    Finish(Reduction),
    /// A carry at the start of a step, after the last step, and after the last step of a later part.
    Carried(usize),
    Last(usize),
    Later(usize),
}

/// A block of tiles.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub op: Op,
    pub operands: Vec<usize>,
    /// Its rows and columns. Along [`Axis::ONE`] all elements of a tile are the same.
    pub axes: [Axis; 2],
    pub is_integer: bool,
    pub phase: Phase,
}

/// A tensor that the program reads or writes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Access {
    pub name: String,
    pub format: DataFormat,
    pub map: IndexMap,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CarryDefinition {
    pub axes: [Axis; 2],
    /// The bits of an `f32`.
    pub initial: u32,
    pub next: Option<usize>,
    /// Whether `next` is a product that the packer adds to it.
    pub sums_product: bool,
    /// Its value for two neighbouring parts of the steps together.
    pub merged: Option<usize>,
}

/// A node comes after its operands.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Definition {
    pub name: String,
    pub nodes: Vec<Node>,
    pub loads: Vec<Access>,
    pub stores: Vec<(Access, usize)>,
    pub carries: Vec<CarryDefinition>,
    /// If the steps are split, the batch axis that counts the parts.
    pub parts: Option<Axis>,
}

impl Definition {
    /// Each axis once, with those of the stores first.
    pub fn axes(&self) -> Vec<Axis> {
        let accesses = self.stores.iter().map(|(access, _)| access).chain(&self.loads);
        let of_nodes = self.nodes.iter().flat_map(|node| node.axes);
        let mut axes = Vec::new();
        for axis in accesses.flat_map(|access| access.map.axes()).chain(of_nodes) {
            if !axes.contains(&axis) {
                axes.push(axis);
            }
        }
        axes
    }

    pub fn axes_of(&self, kind: Kind) -> Vec<Axis> {
        self.axes().into_iter().filter(|axis| axis.kind == kind).collect()
    }

    pub fn step_axis(&self) -> Option<Axis> {
        self.axes().into_iter().find(|axis| axis.has_steps())
    }

    /// For each node, whether one of `roots` needs it. The last value of a carry needs all its steps if `through_carries`.
    pub fn needed(&self, roots: impl IntoIterator<Item = usize>, through_carries: bool) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        let mut open: Vec<_> = roots.into_iter().collect();
        while let Some(id) = open.pop() {
            if !std::mem::replace(&mut needed[id], true) {
                open.extend(&self.nodes[id].operands);
                if let (Op::Carried(carry) | Op::Last(carry), true) = (self.nodes[id].op, through_carries) {
                    open.extend(self.carries[carry].next);
                }
            }
        }
        needed
    }

    /// For each node, whether a store needs it.
    pub fn live(&self) -> Vec<bool> {
        self.needed(self.stores.iter().map(|(_, value)| *value), true)
    }
}
