//! Writing a tile program.

mod block;
mod carry;

use std::cell::RefCell;

use tt_runtime::{Code, DataFormat, Error, Result};

pub use self::block::Block;
pub use self::carry::Carry;
use super::TileProgram;
use super::axis::{Axis, IndexMap, Kind};
use super::definition::{Access, CarryDefinition, Definition, Node, Op, Phase};
use crate::elementwise::{Number, Step};
use crate::error::error;
use crate::storage::is_block;

/// The most operations of a program. A processor has little room for code.
const MAX_NODES: usize = 512;

/// Records a [`TileProgram`]. No method fails: it keeps the first mistake, and [`build`](Self::build) returns that.
pub struct TileBuilder {
    definition: RefCell<Definition>,
    mistake: RefCell<Option<Error>>,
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
