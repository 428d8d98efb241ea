//! Variables and control flow.
//!
//! `scf` has no jumps. A jump stores its number in one variable, and until it reaches its target every statement is
//! skipped and every loop ends.

use tt_kernel_ir::ir::{Expr, Label, Op, Role, StmtKind, VarId};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::Printer;
use super::builder::{INDEX, SsaValue, Type};
use super::numeric::unsigned;
use crate::passes::for_each_candidate;
use crate::program::tree::{Node, Step, as_declaration};

/// Where a variable lives.
#[derive(Clone)]
pub(super) enum Storage {
    /// It is set once, where it is declared.
    Fixed(SsaValue),
    Memory(SsaValue),
    /// It is an array that is read from the run-time arguments, where it starts at position `first`.
    Arguments {
        first: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Return,
    Break(Label),
    Continue(Label),
}

impl Jump {
    /// 0 stands for no jump.
    fn number(self) -> u32 {
        match self {
            Self::Return => 1,
            Self::Break(label) => 2 * label.index() as u32 + 2,
            Self::Continue(label) => 2 * label.index() as u32 + 3,
        }
    }
}

/// The jumps that leave `block`.
fn escapes(block: &[Node]) -> Vec<Jump> {
    let of_node = |node: &Node| {
        let mut jumps: Vec<_> = node.blocks().flat_map(|inner| escapes(inner)).collect();
        match node.kind {
            StmtKind::Return => jumps.push(Jump::Return),
            StmtKind::Break(label) => jumps.push(Jump::Break(label)),
            StmtKind::Continue(label) => jumps.push(Jump::Continue(label)),
            StmtKind::For { label, .. } | StmtKind::Loop { label, .. } | StmtKind::Block { label, .. } => {
                jumps.retain(|jump| ![Jump::Break(label), Jump::Continue(label)].contains(jump));
            }
            _ => {}
        }
        jumps
    };
    block.iter().flat_map(of_node).collect()
}

impl Printer<'_> {
    pub(super) fn nodes(&mut self, block: &[Node]) {
        // Guards stand side by side and not one inside the other, unless what they declare is needed later.
        let mut rest = block;
        let mut may_be_jumping = false;
        while !rest.is_empty() {
            let jumps = rest.iter().position(|node| !escapes(std::slice::from_ref(node)).is_empty());
            let (run, later) = rest.split_at(jumps.map_or(rest.len(), |position| position + 1));
            if !may_be_jumping {
                self.straight(run);
            } else {
                self.loc = run[0].loc;
                let goes_on = self.is_not_jumping();
                if run.iter().any(|node| as_declaration(node).is_some()) {
                    return self.when(&goes_on, |this| this.nodes(rest));
                }
                self.when(&goes_on, |this| this.straight(run));
            }
            (rest, may_be_jumping) = (later, true);
        }
    }

    /// Statements of which only the last may jump.
    fn straight(&mut self, run: &[Node]) {
        for (position, node) in run.iter().enumerate() {
            self.loc = node.loc;
            // The assignment that follows binds such a variable.
            let is_fixed = |var: VarId| {
                let is_set_next = run.get(position + 1).is_some_and(|next| next.assigned() == Some(var));
                is_set_next && self.writes[var] == 1 && self.kernel.var(var).len.is_none()
            };
            if !as_declaration(node).is_some_and(is_fixed) {
                self.node(node);
            }
        }
    }

    /// Where `var` lives. One that lives nowhere yet gets memory here.
    pub(super) fn storage(&mut self, var: VarId) -> Storage {
        let declared = self.kernel.var(var);
        let known = self.vars[var].clone();
        let storage = known
            .unwrap_or_else(|| Storage::Memory(self.allocate(&declared.name, declared.ty, declared.len.unwrap_or(1))));
        self.vars[var].insert(storage).clone()
    }

    pub(super) fn assign(&mut self, var: VarId, index: Option<&SsaValue>, value: SsaValue) {
        if let Some(Storage::Memory(memory)) = self.vars[var].clone() {
            return self.set(&memory, index, &value);
        }
        let declared = self.kernel.var(var);
        let value = self.cast(&value, declared.ty);
        self.vars[var] = Some(Storage::Fixed(self.rename(value, &declared.name)));
    }

    fn node(&mut self, node: &Node) {
        match &node.kind {
            StmtKind::Assign { var, index, value } => {
                let index = index.as_ref().map(|index| self.expr(index));
                let value = self.expr(value);
                self.assign(*var, index.as_ref(), value);
            }
            StmtKind::If { condition, then, otherwise } => {
                let condition = self.expr(condition);
                if otherwise.is_empty() {
                    self.when(&condition, |this| this.nodes(then));
                } else {
                    self.either(&condition, |this| this.nodes(then), |this| this.nodes(otherwise));
                }
            }
            StmtKind::For { label, var, start, end, step, body } => self.count(*label, *var, [start, end, step], body),
            StmtKind::Loop { label, body } => {
                self.repeat_while(Self::is_not_jumping, |this| this.round(*label, body));
                self.land(Jump::Break(*label), body);
            }
            StmtKind::Block { label, helper, body } => {
                if let Some(name) = helper {
                    self.unlocated(&format!("// {}(..)", crate::names::comment(name)));
                }
                self.nodes(body);
                self.land(Jump::Break(*label), body);
            }
            StmtKind::Break(label) => self.set_jump(Jump::Break(*label).number()),
            StmtKind::Continue(label) => self.set_jump(Jump::Continue(*label).number()),
            StmtKind::Return => self.set_jump(Jump::Return.number()),
            StmtKind::Op(step) => match &**step {
                Step::Declare(var) => self.declare(*var),
                Step::Setup(setup) => self.setup(setup),
                Step::Op(op) => self.effect(node, op),
            },
        }
    }

    fn declare(&mut self, var: VarId) {
        // C++ compilers cannot always see that a skipped assignment means a skipped read.
        if let (Storage::Memory(memory), None) = (self.storage(var), self.kernel.var(var).len) {
            let zero = self.constant(0, memory.ty);
            self.set(&memory, None, &zero);
        }
    }

    fn effect(&mut self, node: &Node, op: &Op<Expr>) {
        // The lowering needs to see which argument a buffer is, so one that is chosen at run time becomes a branch.
        let chosen = self.kernel.resource_operands(op).into_iter().rfind(|operand| operand.constant().is_none());
        if let Some(resource) = chosen {
            if let Some(var) = node.assigned() {
                self.storage(var);
            }
            let candidates = self.kernel.candidates(&resource);
            return self.nodes(&for_each_candidate(op, (&resource, &candidates), node.loc, &mut |arm| vec![arm]));
        }
        match op {
            Op::Open { .. } | Op::Advance { .. } | Op::Load { .. } | Op::Store { .. } => self.memory(op),
            // The module has no way to report it, so its loads are only clamped.
            Op::Slice { .. } => {}
            Op::Print(pieces) => self.print(pieces),
            Op::Fail(_) => self.verbatim("ASSERT(false);", &[]),
            _ if self.kernel.role == Role::Compute => self.compute(op),
            _ => self.movement(op),
        }
    }

    fn count(&mut self, label: Label, var: VarId, range: [&Expr; 3], body: &[Node]) {
        let kernel = self.kernel;
        let [start, end, step] = self.exprs(range);
        let name = &kernel.var(var).name;
        let ty = kernel.var(var).ty;
        let greatest = |expr| kernel.values(expr)?.into_iter().max();
        let reach = greatest(range[1]).zip(greatest(range[2])).map(|(end, step)| end + step);
        let cannot_wrap = step.constant == Some(1) || reach.is_some_and(|reach| reach <= ty.limits().1);
        let runs_to_end = escapes(body).iter().all(|&jump| jump == Jump::Continue(label));
        if !(runs_to_end && cannot_wrap && ty.bits() == 32) {
            return self.count_by_hand(label, var, [&start, &end, &step], body);
        }
        // `scf.for` compares with a sign, which only `index` loses on the way to C++.
        let fits_sign = ty.is_signed() || reach.is_some_and(|reach| reach <= Ty::I32.limits().1);
        let [start, end, step] = [start, end, step].map(|bound| if fits_sign { bound } else { self.index(&bound) });
        let counter = self.named(name, if fits_sign { Type::Scalar(ty) } else { INDEX });
        self.region(&format!("scf.for {counter} = {start} to {end} step {step} : {}", counter.spelled), |this| {
            let value = if fits_sign { counter.clone() } else { this.convert("index_castui", &counter, ty) };
            this.vars[var] = Some(Storage::Fixed(this.rename(value, name)));
            this.round(label, body);
        });
        self.line("}");
    }

    fn count_by_hand(&mut self, label: Label, var: VarId, [start, end, step]: [&SsaValue; 3], body: &[Node]) {
        let name = &self.kernel.var(var).name;
        let next = self.variable(&format!("next_{name}"), start);
        let has_more = |this: &mut Self| {
            let counter = this.get(&next, None);
            let goes_on = this.is_not_jumping();
            let is_inside = this.binary(BinOp::Lt, &counter, end);
            this.binary(BinOp::And, &is_inside, &goes_on)
        };
        self.repeat_while(has_more, |this| {
            let counter = this.get(&next, None);
            let counter = this.rename(counter, name);
            // The last step stops at the end rather than wrap round.
            let stride = if step.constant == Some(1) {
                step.clone()
            } else {
                let left = this.binary(BinOp::WrappingSub, end, &counter).retyped(unsigned(end.ty));
                let [left, step] = [&left, step].map(|distance| this.cast(distance, Ty::U64));
                this.binary(BinOp::Min, &left, &step)
            };
            let stride = this.cast(&stride, end.ty);
            let following = this.binary(BinOp::WrappingAdd, &counter, &stride);
            this.set(&next, None, &following);
            this.vars[var] = Some(Storage::Fixed(counter));
            this.round(label, body);
        });
        self.land(Jump::Break(label), body);
    }

    fn round(&mut self, label: Label, body: &[Node]) {
        self.nodes(body);
        self.land(Jump::Continue(label), body);
    }

    /// Ends `jump`, if it is the one that left `body`.
    fn land(&mut self, jump: Jump, body: &[Node]) {
        let jumps = escapes(body);
        if !jumps.contains(&jump) {
            return;
        }
        if jumps.iter().all(|&other| other == jump) {
            return self.set_jump(0);
        }
        let is_it = self.is_jump(jump.number());
        self.when(&is_it, |this| this.set_jump(0));
    }

    /// The variable that holds the number of the jump under way.
    fn jump(&mut self) -> SsaValue {
        let none = self.word(0);
        self.hoist("jump".into(), "jump", |this| this.variable("jump", &none))
    }

    fn set_jump(&mut self, number: u32) {
        let memory = self.jump();
        let number = self.word(number);
        self.set(&memory, None, &number);
    }

    fn is_jump(&mut self, number: u32) -> SsaValue {
        let memory = self.jump();
        let current = self.get(&memory, None);
        self.with(BinOp::Eq, &current, number)
    }

    fn is_not_jumping(&mut self) -> SsaValue {
        self.is_jump(0)
    }
}
