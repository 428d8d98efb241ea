//! Cuts a tile program into *stages*, each of which goes through the tiles of one block and packs them to one buffer.
//!
//! It goes from the results back to the loads. An element-wise block joins the stage that uses it, if there is just one
//! and that has the same axes and phase. Every other block has a stage and a buffer of its own.
//!
//! Each buffer is read in one way, since a buffer that is unpacked with all its bits cannot feed the matrix unit. So an
//! operand of a product has its own buffer, in the order that the product walks. Its padding along the sum must not
//! count: the reader clears it in one of the operands if it can, and otherwise stages mask both.

use tt_runtime::DataFormat;

use super::axis::Axis;
use super::definition::{Definition, Node, Op, Phase, Reduction};
use super::slots::{Allocator, Code, Spill};
use crate::elementwise::{floats, function};
use crate::storage::{is_block, is_narrow};

/// What the stages depend on, beside the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Arithmetic {
    /// Whether each tile product starts afresh, to keep clear of Wormhole's fault.
    pub is_stepwise: bool,
    pub keeps_nan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Load(usize),
    Stage,
    Carry(usize),
    /// Compute fills it, and the writer empties it.
    Store(usize),
}

pub(super) struct Buffer {
    pub source: Source,
    pub format: DataFormat,
    /// Its tiles lie by these axes, the slower first.
    pub order: [Axis; 2],
    /// Whether it is unpacked with all the bits of an `f32`.
    pub is_direct: bool,
    /// The axes along which the reader clears its padding.
    pub cleared: Vec<Axis>,
}

pub(super) enum Work {
    Map(Code),
    /// The code leaves slot 0 to the running result.
    Fold {
        code: Code,
        reduction: Reduction,
        axis: Axis,
    },
    Finish {
        code: Code,
        reduction: Reduction,
    },
    Product {
        left: usize,
        right: usize,
        inner: Axis,
        is_transposed: bool,
    },
}

pub(super) struct Stage {
    pub phase: Phase,
    /// The rows and columns of its result.
    pub axes: [Axis; 2],
    pub work: Work,
    pub target: usize,
}

pub(super) struct Stages {
    pub buffers: Vec<Buffer>,
    /// In the order in which they run within a phase.
    pub stages: Vec<Stage>,
    pub has_product: bool,
    pub arithmetic: Arithmetic,
}

/// A stage whose code is still to be made.
struct Draft {
    /// It runs after the stages of earlier nodes.
    place: (usize, bool),
    phase: Phase,
    /// The axes that its expression is computed over.
    over: [Axis; 2],
    axes: [Axis; 2],
    root: usize,
    role: Role,
    target: usize,
}

enum Role {
    /// It computes its root, for all who use that.
    Defines,
    /// It passes its root on, perhaps with the padding along an axis cleared.
    Passes(Option<Axis>),
    Fold(Reduction),
    Finish(Reduction),
    Product(Work),
}

struct Cutter<'a> {
    definition: &'a Definition,
    arithmetic: Arithmetic,
    has_product: bool,
    buffers: Vec<Buffer>,
    drafts: Vec<Draft>,
    /// For each node, the stages that need it in DST, and the buffer that has it.
    users: Vec<Vec<usize>>,
    stored: Vec<Option<usize>>,
    /// For each load, its order if the reader fills it as a product's operand.
    operand_orders: Vec<Option<[Axis; 2]>>,
}

impl Stages {
    pub fn new(definition: &Definition, arithmetic: Arithmetic) -> Self {
        let mut spilled = vec![false; definition.nodes.len()];
        loop {
            match Cutter::new(definition, arithmetic).cut(&spilled) {
                Ok(stages) => return stages,
                Err(Spill(id)) => assert!(!std::mem::replace(&mut spilled[id], true), "one operation fits DST"),
            }
        }
    }

    /// The buffers that a stage reads.
    pub fn read_by(stage: &Stage) -> Vec<usize> {
        match &stage.work {
            Work::Product { left, right, .. } => vec![*left, *right],
            Work::Map(code) | Work::Fold { code, .. } | Work::Finish { code, .. } => code.buffers().collect(),
        }
    }

    /// The first phase that reads a buffer.
    pub fn first_use(&self, buffer: usize) -> Option<Phase> {
        self.stages.iter().filter(|stage| Self::read_by(stage).contains(&buffer)).map(|stage| stage.phase).min()
    }
}

impl<'a> Cutter<'a> {
    fn new(definition: &'a Definition, arithmetic: Arithmetic) -> Self {
        let live = definition.live();
        let live_nodes = || definition.nodes.iter().zip(&live).filter(|(_, is_live)| **is_live).map(|(node, _)| node);
        let mut cutter = Self {
            definition,
            arithmetic,
            has_product: live_nodes().any(|node| node.op == Op::Product),
            buffers: Vec::new(),
            drafts: Vec::new(),
            users: vec![Vec::new(); definition.nodes.len()],
            stored: vec![None; definition.nodes.len()],
            operand_orders: Vec::new(),
        };
        // For each node, the order in which each user wants it. `None` stands for DST.
        let mut wanted = vec![Vec::new(); definition.nodes.len()];
        for node in live_nodes() {
            for (side, &operand) in node.operands.iter().enumerate() {
                wanted[operand].push((node.op == Op::Product).then(|| cutter.operand_order(node, side)));
            }
        }
        let roots = definition
            .stores
            .iter()
            .map(|(_, value)| *value)
            .chain(definition.carries.iter().filter_map(|carry| carry.next));
        for root in roots {
            wanted[root].push(None);
        }
        let order_of = |(node, wanted): (&Node, Vec<Option<[Axis; 2]>>)| {
            let Op::Load(load) = node.op else { return None };
            let order = wanted.iter().flatten().next().copied();
            let is_exact_either_way = is_narrow(definition.loads[load].format);
            order.filter(|_| wanted.iter().all(|own| *own == order || own.is_none() && is_exact_either_way))
        };
        cutter.operand_orders = definition.nodes.iter().zip(wanted).map(order_of).collect();
        cutter
    }

    /// The order of the tiles of a product's left or right operand.
    fn operand_order(&self, product: &Node, side: usize) -> [Axis; 2] {
        let inner = self.definition.nodes[product.operands[0]].axes[1];
        if side == 0 && !self.arithmetic.is_stepwise { [product.axes[0], inner] } else { [inner, product.axes[side]] }
    }

    fn buffer(&mut self, source: Source, format: DataFormat, order: [Axis; 2], is_direct: bool) -> usize {
        self.buffers.push(Buffer { source, format, order, is_direct, cleared: Vec::new() });
        self.buffers.len() - 1
    }

    /// The one buffer of a load or a carry.
    fn buffer_of(&mut self, source: Source, order: Option<[Axis; 2]>) -> usize {
        if let Some(buffer) = self.buffers.iter().position(|buffer| buffer.source == source) {
            return buffer;
        }
        let (format, axes, is_direct) = match source {
            Source::Load(load) => {
                let access = &self.definition.loads[load];
                (access.format, access.map.block, access.format == DataFormat::F32 && order.is_none())
            }
            Source::Carry(carry) => {
                let carry = &self.definition.carries[carry];
                (DataFormat::F32, carry.axes, !carry.sums_product || self.needs_all_bits_of_sums())
            }
            Source::Stage | Source::Store(_) => unreachable!("those have a buffer each"),
        };
        self.buffer(source, format, order.unwrap_or(axes), is_direct)
    }

    /// A program of narrow tensors can do with the 10 fraction bits that a plain copy of a product keeps.
    fn needs_all_bits_of_sums(&self) -> bool {
        let stores = self.definition.stores.iter().map(|(access, _)| access);
        stores.chain(&self.definition.loads).any(|access| !is_narrow(access.format))
    }

    fn pass_on(&mut self, root: usize, phase: Phase, axes: [Axis; 2], cleared: Option<Axis>, target: usize) {
        self.users[root].push(self.drafts.len());
        self.drafts.push(Draft {
            place: (root, true),
            phase,
            over: axes,
            axes,
            root,
            role: Role::Passes(cleared),
            target,
        });
    }

    fn cut(mut self, spilled: &[bool]) -> Result<Stages, Spill> {
        let definition = self.definition;
        let live = definition.live();
        let last_phase = if definition.step_axis().is_some() { Phase::After } else { Phase::Before };
        for (index, (access, value)) in definition.stores.iter().enumerate() {
            let phase = if access.map.axes().any(Axis::has_steps) { Phase::Step } else { last_phase };
            let target = self.buffer(Source::Store(index), access.format, access.map.block, false);
            self.pass_on(*value, phase, access.map.block, None, target);
        }
        for (index, carry) in definition.carries.iter().enumerate() {
            let is_read =
                |(node, is_live): (&Node, &bool)| *is_live && [Op::Carried(index), Op::Last(index)].contains(&node.op);
            let Some(next) = carry.next.filter(|_| definition.nodes.iter().zip(&live).any(is_read)) else { continue };
            let target = self.buffer_of(Source::Carry(index), None);
            if carry.sums_product {
                self.multiply(next, Phase::Step, target);
            } else {
                self.pass_on(next, Phase::Step, carry.axes, None, target);
            }
        }
        for id in (0..definition.nodes.len()).rev() {
            if !self.users[id].is_empty() {
                self.place(id, spilled[id]);
            }
        }
        let mut drafts = std::mem::take(&mut self.drafts);
        drafts.sort_by_key(|draft| (draft.phase, draft.place));
        let stages = drafts.into_iter().map(|draft| self.stage(draft)).collect::<Result<_, _>>()?;
        Ok(Stages { buffers: self.buffers, stages, has_product: self.has_product, arithmetic: self.arithmetic })
    }

    /// Puts a node that is needed in DST into its user's stage, or gives it a buffer.
    fn place(&mut self, id: usize, is_spilled: bool) {
        let node = &self.definition.nodes[id];
        let users = &self.users[id];
        // What only the end of a round needs is not kept through the steps.
        let is_late = users.iter().all(|&user| self.drafts[user].phase == Phase::After);
        let phase = if is_late { Phase::After } else { node.phase };
        let user = &self.drafts[users[0]];
        let has_same_axes = user.over == node.axes || user.over == [node.axes[1], node.axes[0]];
        let joins = users.iter().all(|other| *other == users[0]) && has_same_axes && user.phase == phase && !is_spilled;
        let (role, root, over) = match node.op {
            Op::Number(_) | Op::Position => return,
            Op::Load(load) => {
                return self.stored[id] = Some(self.buffer_of(Source::Load(load), self.operand_orders[id]));
            }
            Op::Carried(carry) | Op::Last(carry) => {
                return self.stored[id] = Some(self.buffer_of(Source::Carry(carry), None));
            }
            Op::Later(_) => unreachable!("only a merge has it"),
            Op::Apply(_) | Op::Cast | Op::Transpose if joins => {
                let stage = users[0];
                return node.operands.iter().for_each(|&operand| self.users[operand].push(stage));
            }
            Op::Apply(_) | Op::Cast | Op::Transpose => (Role::Defines, id, node.axes),
            Op::Fold(reduction) => {
                (Role::Fold(reduction), node.operands[0], self.definition.nodes[node.operands[0]].axes)
            }
            Op::Finish(reduction) => {
                (Role::Finish(reduction), node.operands[0], self.definition.nodes[node.operands[0]].axes)
            }
            Op::Product => {
                let target = self.buffer(Source::Stage, DataFormat::F32, node.axes, self.needs_all_bits_of_sums());
                self.stored[id] = Some(target);
                return self.multiply(id, phase, target);
            }
        };
        let format = if node.is_integer { DataFormat::I32 } else { DataFormat::F32 };
        let target = self.buffer(Source::Stage, format, node.axes, !node.is_integer);
        self.stored[id] = Some(target);
        for &operand in &node.operands {
            self.users[operand].push(self.drafts.len());
        }
        self.drafts.push(Draft { place: (id, false), phase, over, axes: node.axes, root, role, target });
    }

    fn multiply(&mut self, id: usize, phase: Phase, target: usize) {
        let definition = self.definition;
        let node = &definition.nodes[id];
        let inner = definition.nodes[node.operands[0]].axes[1];
        let filled_by_reader = [0, 1].map(|side| match definition.nodes[node.operands[side]].op {
            Op::Load(load) if self.operand_orders[node.operands[side]].is_some() => Some(load),
            _ => None,
        });
        let clears =
            |side: &usize| filled_by_reader[*side].is_some_and(|load| !is_block(definition.loads[load].format));
        let cleared_side = (0..2).find(clears).filter(|_| inner.ragged().is_some());
        let masked = (inner.ragged().is_some() && cleared_side.is_none()).then_some(inner);
        let [left, right] = [0, 1].map(|side| {
            let (operand, order) = (node.operands[side], self.operand_order(node, side));
            if let (Some(load), None) = (filled_by_reader[side], masked) {
                let buffer = self.buffer_of(Source::Load(load), Some(order));
                if cleared_side == Some(side) && !self.buffers[buffer].cleared.contains(&inner) {
                    self.buffers[buffer].cleared.push(inner);
                }
                return buffer;
            }
            let buffer = self.buffer(Source::Stage, DataFormat::F32, order, false);
            let own = &definition.nodes[operand];
            self.pass_on(operand, if phase == Phase::After { phase } else { own.phase }, own.axes, masked, buffer);
            buffer
        });
        let is_transposed = definition.nodes[node.operands[1]].axes[0] != inner;
        let role = Role::Product(Work::Product { left, right, inner, is_transposed });
        self.drafts.push(Draft { place: (id, false), phase, over: node.axes, axes: node.axes, root: id, role, target });
    }

    fn stage(&self, draft: Draft) -> Result<Stage, Spill> {
        let Draft { phase, over, axes, root, role, target, .. } = draft;
        if let Role::Product(work) = role {
            return Ok(Stage { phase, axes, work, target });
        }
        // A launch with products refuses what is not finite on the matrix unit, and so would refuse a probe.
        let keeps_nan = self.arithmetic.keeps_nan && !self.has_product;
        let stored = |id: usize| {
            let buffer = self.stored[id].filter(|_| id != root || !matches!(role, Role::Defines))?;
            Some((buffer, keeps_nan && is_narrow(self.buffers[buffer].format)))
        };
        let reserved = usize::from(matches!(role, Role::Fold(_)));
        let (mut allocator, slot) = Allocator::run(&self.definition.nodes, &stored, root, reserved)?;
        let reduced = over[usize::from(axes[1] == Axis::LANES)];
        match role {
            Role::Passes(Some(axis)) => allocator.mask(slot, axis, over[1] == axis, 0.0)?,
            Role::Passes(None) if keeps_nan && is_narrow(self.buffers[target].format) => {
                allocator.call(function!(short narrow floats::raise_nan), slot);
            }
            Role::Fold(reduction) if reduced.ragged().is_some() => {
                allocator.mask(slot, reduced, over[1] == reduced, reduction.identity())?;
            }
            _ => {}
        }
        let code = allocator.finish(slot);
        let (work, axes) = match role {
            Role::Fold(reduction) => (Work::Fold { code, reduction, axis: reduced }, axes),
            Role::Finish(reduction) => (Work::Finish { code, reduction }, over),
            _ => (Work::Map(code), axes),
        };
        Ok(Stage { phase, axes, work, target })
    }
}
