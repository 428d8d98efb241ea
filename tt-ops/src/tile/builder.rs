//! Writing a tile program.

use std::cell::RefCell;
use std::ops;

use tt_runtime::{Code, DataFormat, Error, Result};

use super::TileProgram;
use super::axis::{Axis, IndexMap, Kind};
use super::definition::{Access, CarryDefinition, Definition, Node, Op, Phase, Reduction, round_to_bf16};
use crate::elementwise::{Number, Step, floats, function, integers};
use crate::error::error;
use crate::storage::is_block;
use crate::{Binary, Precision, Unary};

/// The most operations of a program. A processor has little room for code.
const MAX_NODES: usize = 512;

/// Records a [`TileProgram`]. No method fails: it keeps the first mistake, and [`build`](Self::build) returns that.
pub struct TileBuilder {
    definition: RefCell<Definition>,
    mistake: RefCell<Option<Error>>,
}

/// A block of a tile program: some rows and columns of `f32` or `i32`.
///
/// Element-wise methods and `+ - * /` broadcast along [`Axis::ONE`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Block<'p> {
    program: &'p TileBuilder,
    id: usize,
}

/// A block of floats that goes from each step to the next.
#[derive(Clone, Copy)]
pub struct Carry<'p> {
    program: &'p TileBuilder,
    index: usize,
}

impl TileBuilder {
    /// An empty program. Profiles and exports call it `name`.
    pub fn new(name: &str) -> Self {
        let definition = RefCell::new(Definition { name: name.into(), ..Definition::default() });
        Self { definition, mistake: RefCell::new(None) }
    }

    /// A block of the next input, which is `bf16`, `f32`, `bfp8`, `bfp4` or `i32`.
    pub fn load(&self, name: &str, format: DataFormat, map: impl Into<IndexMap>) -> Block<'_> {
        let map = map.into();
        let is_taken = match format {
            DataFormat::Bf16 | DataFormat::F32 | DataFormat::I32 => true,
            _ => is_block(format) && !map.block.contains(&Axis::ONE),
        };
        if !is_taken {
            let help = "give it bf16, f32 or i32; bfp8 and bfp4 will do for a tensor that does not broadcast";
            self.refuse(Code::FormatMismatch, format!("`{name}` cannot be {format}"), help);
        }
        let phase = if map.axes().any(Axis::has_steps) { Phase::Step } else { Phase::Before };
        let axes = map.block;
        let access = self.access(name, format, map);
        let index = self.definition.borrow().loads.len();
        self.definition.borrow_mut().loads.push(access);
        self.push(Node { op: Op::Load(index), operands: Vec::new(), axes, is_integer: format.is_integer(), phase })
    }

    /// Makes `value` a block of the next result, which is `bf16`, `f32` or `i32`.
    ///
    /// The map has every batch axis and every parallel one. It has the sequential axis if each step stores a block.
    pub fn store(&self, name: &str, format: DataFormat, map: impl Into<IndexMap>, value: Block<'_>) {
        let map = map.into();
        let node = self.own(value).node();
        let is_taken = matches!(format, DataFormat::Bf16 | DataFormat::F32 | DataFormat::I32);
        if !is_taken || format.is_integer() != node.is_integer {
            let help = "store floats as bf16 or f32, and integers as i32; `to_floats` and `to_integers` convert";
            self.refuse(Code::FormatMismatch, format!("this block cannot be stored as {format}, in `{name}`"), help);
        }
        self.check_fits(node.axes, map.block, &format!("`{name}`"));
        let is_in_steps = map.axes().any(Axis::has_steps);
        if node.phase == if is_in_steps { Phase::After } else { Phase::Step } {
            let help =
                "store what a step computes under a map with the sequential axis, and a `last` under one without";
            self.refuse(Code::Declaration, format!("the block for `{name}` is not there when it is stored"), help);
        }
        let access = self.access(name, format, map);
        self.definition.borrow_mut().stores.push((access, value.id));
    }

    /// A float in every element.
    pub fn number(&self, value: f32) -> Block<'_> {
        self.constant(Number::Float(value))
    }

    /// An integer in every element.
    pub fn integer(&self, value: i32) -> Block<'_> {
        self.constant(Number::Integer(value))
    }

    fn constant(&self, number: Number) -> Block<'_> {
        let (bits, is_integer) = match number {
            Number::Float(value) => (value.to_bits(), false),
            Number::Integer(value) => (value.cast_unsigned(), true),
        };
        self.push(Node {
            op: Op::Number(bits),
            operands: Vec::new(),
            axes: [Axis::ONE; 2],
            is_integer,
            phase: Phase::Before,
        })
    }

    /// One row, which holds each column's index along `axis` as a float. Transpose it for the rows' indices.
    pub fn positions(&self, axis: Axis) -> Block<'_> {
        if axis.counts_matrices() || axis == Axis::ONE || !(1..=1 << 24).contains(&axis.len) {
            self.refuse(Code::Shape, format!("`{axis}` has no positions"), "take those of 1 to 2^24 rows or columns");
        }
        let phase = if axis.has_steps() { Phase::Step } else { Phase::Before };
        self.push(Node { op: Op::Position, operands: Vec::new(), axes: [Axis::ONE, axis], is_integer: false, phase })
    }

    /// A carry of these rows and columns, which starts with `initial` in every element.
    pub fn carry(&self, axes: [Axis; 2], initial: f32) -> Carry<'_> {
        let is_wrong = |axis: &&Axis| axis.has_steps() || axis.counts_matrices() || !axis.has_valid_length();
        if let Some(axis) = axes.iter().find(is_wrong) {
            let help = "carry parallel and whole axes of 1 to 2^31 - 1 elements, or `Axis::ONE`";
            self.refuse(Code::Shape, format!("a carry cannot have the axis `{axis}`"), help);
        }
        let carries = &mut self.definition.borrow_mut().carries;
        carries.push(CarryDefinition {
            axes,
            initial: initial.to_bits(),
            next: None,
            sums_product: false,
            merged: None,
        });
        Carry { program: self, index: carries.len() - 1 }
    }

    /// The program.
    ///
    /// # Errors
    ///
    /// The first mistake. Also if it needs more buffers than a core has.
    pub fn build(&self) -> Result<TileProgram> {
        self.check_whole();
        match self.mistake.borrow().clone() {
            Some(mistake) => Err(mistake),
            None => TileProgram::new(self.definition.borrow().clone()),
        }
    }

    fn check_whole(&self) {
        let definition = self.definition.borrow();
        let axes = definition.axes();
        let shared = || axes.iter().filter(|axis| matches!(axis.kind, Kind::Batch | Kind::Parallel));
        let steps = axes.iter().filter(|axis| axis.has_steps()).count();
        if definition.axes_of(Kind::Parallel).len() > 2 || steps > 1 {
            let help =
                "a program has at most two parallel axes and one with steps; make the others batch or whole axes";
            self.refuse(Code::Shape, "there are too many axes", help);
        }
        if definition.stores.is_empty() {
            self.refuse(Code::Declaration, "nothing is stored", "call `store`");
        }
        if definition.carries.iter().any(|carry| carry.next.is_none() || steps == 0) {
            self.refuse(
                Code::Declaration,
                "a carry is never set",
                "load along a sequential axis, and `set` each carry",
            );
        }
        for (access, _) in &definition.stores {
            if let Some(axis) = shared().find(|axis| axis.len > 1 && !access.map.follows(**axis)) {
                let message =
                    format!("`{}` lacks the axis `{axis}`, so several cores would write one tile", access.name);
                self.refuse(Code::Shape, message, "give it that axis, or make the axis whole or sequential");
            }
        }
        let live = definition.live();
        if definition.nodes.iter().zip(live).any(|(node, is_live)| is_live && matches!(node.op, Op::Later(_))) {
            self.refuse(Code::Declaration, "a step or a result uses `later`", "use it only for `merge`");
        }
        let merges = definition.needed(definition.carries.iter().filter_map(|carry| carry.merged), false);
        let is_of_steps = |node: &Node| match node.op {
            Op::Load(_) | Op::Position => node.phase == Phase::Step,
            op => matches!(op, Op::Last(_)),
        };
        if definition.nodes.iter().zip(merges).any(|(node, is_needed)| is_needed && is_of_steps(node)) {
            self.refuse(Code::Declaration, "a merge uses a step's block", "compute it from `get` and `later`");
        }
    }

    fn access(&self, name: &str, format: DataFormat, map: IndexMap) -> Access {
        if let Some(mistake) = map.mistake() {
            self.refuse(Code::Shape, format!("the map of `{name}` is wrong: {mistake}"), "see `IndexMap`");
        }
        let definition = self.definition.borrow();
        let mut earlier = definition.loads.iter().chain(definition.stores.iter().map(|(access, _)| access));
        if earlier.any(|access| access.name == name) {
            let help = "give each load and each store a name of its own";
            self.refuse(Code::Declaration, format!("two tensors are called `{name}`"), help);
        }
        Access { name: name.into(), format, map }
    }

    fn check_fits(&self, from: [Axis; 2], to: [Axis; 2], what: &str) {
        if from.iter().zip(to).any(|(own, wanted)| *own != wanted && *own != Axis::ONE) {
            let message =
                format!("{what} takes a block of [{}, {}], and is given [{}, {}]", to[0], to[1], from[0], from[1]);
            self.refuse(Code::Shape, message, "reduce or transpose it first");
        }
    }

    /// `block`, or some block of this program if it is of another.
    fn own(&self, block: Block<'_>) -> Block<'_> {
        if std::ptr::eq(self, block.program) {
            return Block { program: self, id: block.id };
        }
        self.refuse(Code::Declaration, "a block belongs to another program", "load its tensor in this one");
        self.number(0.0)
    }

    fn refuse(&self, code: Code, message: impl AsRef<str>, help: &str) {
        let message = format!("in the tile program `{}`, {}", self.definition.borrow().name, message.as_ref());
        self.mistake.borrow_mut().get_or_insert_with(|| error(code, message, help));
    }

    fn push(&self, node: Node) -> Block<'_> {
        let id = self.definition.borrow().nodes.len();
        if id == MAX_NODES {
            self.refuse(Code::Declaration, format!("there are over {MAX_NODES} operations"), "make two programs of it");
        }
        self.definition.borrow_mut().nodes.push(node);
        Block { program: self, id }
    }

    /// A node that is computed from others, as early as they allow.
    fn derive(&self, op: Op, operands: &[Block<'_>], axes: [Axis; 2], is_integer: bool) -> Block<'_> {
        let operands: Vec<_> = operands.iter().map(|operand| self.own(*operand)).collect();
        let phases: Vec<_> = operands.iter().map(|operand| operand.node().phase).collect();
        if phases.contains(&Phase::Step) && phases.contains(&Phase::After) {
            let help = "a `last` exists only once the steps are over; use `get` within them";
            self.refuse(Code::Declaration, "a step's block meets the last value of a carry", help);
        }
        let phase = phases.into_iter().max().unwrap_or(Phase::Before);
        self.push(Node { op, operands: operands.iter().map(|operand| operand.id).collect(), axes, is_integer, phase })
    }

    fn apply(&self, step: Step, operands: &[Block<'_>], is_integer: bool) -> Block<'_> {
        let mut axes = [Axis::ONE; 2];
        for operand in operands {
            let own = operand.node().axes;
            axes = [0, 1].map(|side| if axes[side] == Axis::ONE { own[side] } else { axes[side] });
            self.check_fits(own, axes, "an element-wise operation");
        }
        if axes[0] == axes[1] && axes[0] != Axis::ONE {
            self.refuse(
                Code::Shape,
                format!("a block has `{}` for rows and columns", axes[0]),
                "load one under a second axis",
            );
        }
        let numbers = step.numbers.iter().map(|number| self.constant(*number));
        let all: Vec<_> = operands.iter().map(|operand| self.own(*operand)).chain(numbers).collect();
        self.derive(Op::Apply(step.function), &all, axes, is_integer)
    }

    fn or_refuse<'p>(&'p self, block: Result<Block<'p>>) -> Block<'p> {
        block.unwrap_or_else(|mistake| {
            self.mistake.borrow_mut().get_or_insert(mistake);
            self.number(0.0)
        })
    }
}

impl<'p> Block<'p> {
    fn node(self) -> Node {
        self.program.definition.borrow().nodes[self.id].clone()
    }

    fn check_kind(self, what: &str, is_integer: bool) {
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

impl<'p> Carry<'p> {
    fn value(self, op: Op, phase: Phase) -> Block<'p> {
        let axes = self.program.definition.borrow().carries[self.index].axes;
        self.program.push(Node { op, operands: Vec::new(), axes, is_integer: false, phase })
    }

    /// What the last step left, or the initial value.
    pub fn get(self) -> Block<'p> {
        self.value(Op::Carried(self.index), Phase::Step)
    }

    /// Says what this step leaves. It does not change what [`get`](Self::get) gives in this step.
    pub fn set(self, next: Block<'p>) {
        let next = self.checked(next);
        self.program.definition.borrow_mut().carries[self.index].next = Some(next);
    }

    /// What the last of all steps left.
    pub fn last(self) -> Block<'p> {
        self.value(Op::Last(self.index), Phase::After)
    }

    /// For [`merge`](Self::merge): what a later part of the steps has left, having started from the initial value.
    pub fn later(self) -> Block<'p> {
        self.value(Op::Later(self.index), Phase::Step)
    }

    /// Says how to join [`get`](Self::get), for the earlier parts of the steps, and [`later`](Self::later). If every carry
    /// has this, the planner may give the parts to different cores. Merging with the initial values must change nothing.
    pub fn merge(self, merged: Block<'p>) {
        let merged = self.checked(merged);
        self.program.definition.borrow_mut().carries[self.index].merged = Some(merged);
    }

    fn checked(self, value: Block<'p>) -> usize {
        let value = self.program.own(value);
        let axes = self.program.definition.borrow().carries[self.index].axes;
        value.check_kind("a carry", false);
        self.program.check_fits(value.node().axes, axes, "a carry");
        if value.node().phase == Phase::After {
            self.program.refuse(Code::Declaration, "a carry is set from a last value", "use `get` within the steps");
        }
        value.id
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
