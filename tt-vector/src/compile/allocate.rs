//! Turns nodes into instructions, in their order, and gives each value a register.
//!
//! A computed value keeps its register until its last use: there is nowhere to spill to. A leaf, such as a constant or
//! an element of a slot, is loaded when it is needed. It stays for as long as nothing wants its register, and the one
//! whose next use is furthest gives way first. All stores come last, so a result may go to the slot of a parameter.

use super::Nodes;
use crate::expand::graph::{Immediate, Kind, Node, NodeId};
use crate::instruction::{Half, Instruction, Placement, Register, Registers, set_of};
use crate::operation::{Operation, Test};
use crate::routine::Scalars;

pub(super) struct Attempt<'a> {
    pub nodes: &'a Nodes,
    pub scalars: Scalars,
    /// How many vectors go side by side.
    pub ways: usize,
    /// The constants and scalars that are loaded once, before the loop.
    pub resident: &'a [NodeId],
}

pub(super) struct Code {
    pub setup: Vec<Instruction>,
    pub body: Vec<Instruction>,
    /// For each node, the cycles that the body would save if the node were resident.
    pub load_cycles: Vec<usize>,
}

/// A node in one of the ways. What is the same in all of them belongs to way 0.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Held {
    node: NodeId,
    way: usize,
}

struct Allocator<'a> {
    attempt: &'a Attempt<'a>,
    code: Code,
    /// For each node, the register that holds it throughout.
    homes: Vec<Option<Register>>,
    /// For each node and way, the steps that have yet to use it, the next one last.
    uses: Vec<Vec<usize>>,
    /// What the registers hold that are no home.
    held: Vec<Option<Held>>,
    /// For each of them, how long the body was when it was last used.
    last_touched: Vec<usize>,
    /// The registers that the instruction at hand needs.
    locked: Registers,
    /// The tests of the last choice, and the length of the body after it.
    last_choice: (Vec<Instruction>, usize),
}

/// The code, if the values fit in the registers.
pub(super) fn allocate(attempt: &Attempt<'_>) -> Option<Code> {
    let Nodes { nodes, results } = attempt.nodes;
    let mut allocator = Allocator::new(attempt);
    let computed = (0..nodes.len()).filter(|&node| !nodes[node].is_leaf());
    let steps: Vec<_> = computed.flat_map(|node| (0..attempt.ways).map(move |way| Held { node, way })).collect();
    for way in 0..attempt.ways {
        for &result in results {
            allocator.uses_of(allocator.value(result, way)).push(steps.len());
        }
    }
    for (position, step) in steps.iter().enumerate().rev() {
        for &operand in nodes[step.node].operands() {
            allocator.uses_of(allocator.value(operand, step.way)).push(position);
        }
    }

    for step in steps {
        allocator.compute(step)?;
    }
    for way in 0..attempt.ways {
        allocator.store_results(way)?;
    }
    if allocator.code.body.iter().any(Instruction::changes_flags) {
        allocator.code.setup.insert(0, Instruction::EnableAll);
    }
    Some(allocator.code)
}

impl<'a> Allocator<'a> {
    fn new(attempt: &'a Attempt<'a>) -> Self {
        let nodes = &attempt.nodes.nodes;
        let built_in = |node: &Node| if let Kind::Constant(bits) = node.kind { Register::holding(bits) } else { None };
        let free = Register::GENERAL - attempt.resident.len().saturating_sub(Register::CONFIGURABLE.len());
        let mut allocator = Self {
            attempt,
            code: Code { setup: Vec::new(), body: Vec::new(), load_cycles: vec![0; nodes.len()] },
            homes: nodes.iter().map(built_in).collect(),
            uses: vec![Vec::new(); nodes.len() * attempt.ways],
            held: vec![None; free],
            last_touched: vec![0; free],
            locked: 0,
            last_choice: (Vec::new(), 0),
        };
        let homes = Register::CONFIGURABLE.into_iter().chain((free..Register::GENERAL).map(|at| Register(at as u8)));
        for (&node, home) in attempt.resident.iter().zip(homes) {
            let loads = allocator.loads(Held { node, way: 0 }, if home.is_general() { home } else { Register(0) });
            allocator.code.setup.extend(loads);
            allocator.code.setup.extend((!home.is_general()).then_some(Instruction::Configure { to: home }));
            allocator.homes[node] = Some(home);
        }
        allocator
    }

    fn node(&self, value: Held) -> &'a Node {
        &self.attempt.nodes.nodes[value.node]
    }

    fn is_uniform(&self, node: NodeId) -> bool {
        match self.attempt.nodes.nodes[node].kind {
            Kind::Constant(_) => true,
            Kind::Param(param) => self.attempt.scalars.contains(param),
            Kind::Lane | Kind::Vector | Kind::Apply(_) | Kind::Select(_) => false,
        }
    }

    fn value(&self, node: NodeId, way: usize) -> Held {
        Held { node, way: if self.is_uniform(node) { 0 } else { way } }
    }

    fn uses_of(&mut self, value: Held) -> &mut Vec<usize> {
        &mut self.uses[value.node * self.attempt.ways + value.way]
    }

    fn next_use(&self, value: Held) -> Option<usize> {
        self.uses[value.node * self.attempt.ways + value.way].last().copied()
    }

    fn register_of(&self, value: Held) -> Option<Register> {
        self.held.iter().position(|held| *held == Some(value)).map(|index| Register(index as u8))
    }

    /// Whether it is in a register that nothing needs after this step.
    fn is_dying(&self, value: Held) -> bool {
        self.register_of(value).is_some() && self.next_use(value).is_none()
    }

    /// The instructions that load a leaf.
    fn loads(&self, value: Held, to: Register) -> Vec<Instruction> {
        let immediate = |placement, half| Instruction::LoadImmediate { to, placement, half };
        let fixed = |placement, bits: u32| immediate(placement, Half::Fixed(bits as u16));
        let way = value.way;
        match self.node(value).kind {
            Kind::Constant(bits) if bits & 0xFFFF == 0 => vec![fixed(Placement::High, bits >> 16)],
            Kind::Constant(bits @ ..=0xFFFF) => vec![fixed(Placement::Unsigned, bits)],
            Kind::Constant(bits @ 0xFFFF_8000..) => vec![fixed(Placement::Signed, bits)],
            Kind::Constant(bits) => vec![fixed(Placement::High, bits >> 16), fixed(Placement::Low, bits)],
            Kind::Param(param) if self.is_uniform(value.node) => {
                vec![immediate(Placement::High, Half::HighOf(param)), immediate(Placement::Low, Half::LowOf(param))]
            }
            Kind::Param(param) => vec![Instruction::Load { to, param, way }],
            Kind::Lane => vec![Instruction::Lane { to, way }],
            Kind::Vector => vec![immediate(Placement::Unsigned, Half::Vector { way })],
            Kind::Apply(_) | Kind::Select(_) => unreachable!("a computed value keeps its register until its last use"),
        }
    }

    /// Puts `value` in `to`. `is_copy` says that a home would save all but one instruction.
    fn materialise(&mut self, value: Held, to: Register, is_copy: bool) {
        if let Some(from) = self.homes[value.node].or(self.register_of(value)) {
            return self.code.body.push(Instruction::copy(from, to));
        }
        let loads = self.loads(value, to);
        if self.is_uniform(value.node) {
            self.code.load_cycles[value.node] += loads.len() - usize::from(is_copy);
        }
        self.code.body.extend(loads);
    }

    /// Takes a register that is free, or else that of a leaf. The one that has rested longest leaves the scheduler
    /// the most freedom.
    fn take(&mut self) -> Option<Register> {
        let unlocked = (0..self.held.len()).filter(|index| self.locked & 1 << index == 0);
        let free = unlocked.clone().filter(|&index| self.held[index].is_none());
        let leaves = unlocked.filter(|&index| self.held[index].is_some_and(|value| self.node(value).is_leaf()));
        let next_use = |index: &usize| self.held[*index].and_then(|value| self.next_use(value));
        let index = free.min_by_key(|&index| self.last_touched[index]).or_else(|| leaves.max_by_key(next_use))?;
        self.held[index] = None;
        self.locked |= 1 << index;
        Some(Register(index as u8))
    }

    /// A register from which the instruction can read `value`.
    fn readable(&mut self, value: Held) -> Option<Register> {
        if let Some(register) = self.homes[value.node].or(self.register_of(value)) {
            return Some(register);
        }
        let register = self.take()?;
        self.materialise(value, register, false);
        self.held[register.index()] = Some(value);
        Some(register)
    }

    /// A register with `value` that the instruction may overwrite.
    fn writable(&mut self, value: Held) -> Option<Register> {
        let is_needed_later = self.next_use(value).is_some() && !self.node(value).is_leaf();
        if let Some(register) = self.register_of(value).filter(|_| !is_needed_later) {
            return Some(register);
        }
        let register = self.take()?;
        self.materialise(value, register, true);
        Some(register)
    }

    /// Frees the registers of values that are used no more.
    fn release(&mut self) {
        for index in 0..self.held.len() {
            if self.locked & 1 << index != 0 {
                self.last_touched[index] = self.code.body.len();
            }
            if self.held[index].is_some_and(|value| self.next_use(value).is_none()) {
                self.held[index] = None;
            }
        }
        self.locked = 0;
    }

    fn lock(&mut self, values: &[Held]) {
        for &value in values {
            self.locked |= set_of(self.register_of(value).as_slice());
        }
    }

    fn compute(&mut self, step: Held) -> Option<()> {
        let node = self.node(step);
        let mut operands: Vec<_> = node.operands().iter().map(|&operand| self.value(operand, step.way)).collect();
        for &operand in &operands {
            self.uses_of(operand).pop();
        }
        let to = match node.kind {
            Kind::Select(tests) => self.select(&mut operands, &tests)?,
            Kind::Apply(operation) => match self.with_immediate(step) {
                Some(to) => to,
                None => self.apply(operation, &mut operands)?,
            },
            Kind::Constant(_) | Kind::Param(_) | Kind::Lane | Kind::Vector => unreachable!("a leaf is no step"),
        };
        self.held[to.index()] = Some(step);
        self.release();
        Some(())
    }

    /// Adds or multiplies in place by a constant that fits in the instruction, if that is what the node does.
    fn with_immediate(&mut self, step: Held) -> Option<Register> {
        let Immediate { bf16, operand, adds } = self.node(step).with_immediate(&self.attempt.nodes.nodes)?;
        let operand = self.value(operand, step.way);
        let to = self.register_of(operand).filter(|_| self.is_dying(operand))?;
        self.code.body.push(match adds {
            true => Instruction::AddImmediate { to, bf16 },
            false => Instruction::MultiplyImmediate { to, bf16 },
        });
        Some(to)
    }

    fn apply(&mut self, operation: Operation, operands: &mut [Held]) -> Option<Register> {
        let tied = operation.tied_operand();
        if let Some(tied) = tied.filter(|_| operation.commutes()) {
            // Best to overwrite is a value that dies, and next one that has to be loaded anyway.
            let waste = |value: Held| match self.homes[value.node].or(self.register_of(value)) {
                _ if self.is_dying(value) => 0,
                None => 1,
                Some(_) if self.homes[value.node].is_none() && self.node(value).is_leaf() => 2,
                Some(_) => 3,
            };
            if waste(operands[1 - tied]) < waste(operands[tied]) {
                operands.swap(0, 1);
            }
        }
        self.lock(operands);
        let mut from = [Register::ZERO; 3];
        for (position, &operand) in operands.iter().enumerate() {
            let is_read_only = self.homes[operand.node].is_some_and(|home| !home.is_general());
            let is_overwritten = tied == Some(position) || operation.swaps() && !is_read_only;
            from[position] = if is_overwritten { self.writable(operand)? } else { self.readable(operand)? };
        }
        if operation.swaps() && from[1].is_general() {
            self.held[from[1].index()] = None;
        }
        let to = match tied {
            Some(tied) => from[tied],
            None => {
                self.release();
                self.take()?
            }
        };
        self.code.body.push(Instruction::Apply { operation, to, from });
        Some(to)
    }

    /// Starts from `otherwise`, and puts `then` in the lanes that pass the tests.
    fn select(&mut self, operands: &mut [Held], tests: &[Test]) -> Option<Register> {
        let mut tests = tests[..operands.len() - 2].to_vec();
        if let [test] = &mut tests[..]
            && self.is_dying(operands[1])
            && !self.is_dying(operands[0])
        {
            operands.swap(0, 1);
            *test = test.opposite();
        }
        let then = operands[1];
        self.lock(&operands[usize::from(self.node(then).is_leaf()) + 1..]);
        self.lock(&operands[..1]);
        let mut checks = Vec::new();
        for (&subject, test) in operands[2..].iter().zip(tests) {
            checks.push(Instruction::Test { from: self.readable(subject)?, test });
        }
        let to = self.writable(operands[0])?;

        // A choice by the same tests as the one just before it keeps those flags.
        if self.last_choice == (checks.clone(), self.code.body.len()) {
            self.code.body.pop();
        } else {
            self.code.body.extend(&checks);
        }
        self.materialise(then, to, true);
        self.code.body.push(Instruction::EnableAll);
        checks.retain(|check| check.reads() != set_of(&[to]));
        let is_repeatable = checks.len() == operands.len() - 2;
        self.last_choice = (checks, if is_repeatable { self.code.body.len() } else { 0 });
        Some(to)
    }

    fn store_results(&mut self, way: usize) -> Option<()> {
        let values: Vec<_> = self.attempt.nodes.results.iter().map(|&result| self.value(result, way)).collect();
        self.lock(&values);
        let mut stores = Vec::new();
        for (result, &value) in values.iter().enumerate() {
            self.uses_of(value).pop();
            let from = if self.homes[value.node].is_some() { self.writable(value)? } else { self.readable(value)? };
            stores.push(Instruction::Store { from, result, way });
        }
        self.code.body.extend(stores);
        self.release();
        Some(())
    }
}
