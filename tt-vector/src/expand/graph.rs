//! A function with its calls inlined and its loops unrolled: a list of nodes, each of which uses only earlier ones.

use tt_kernel_ir::Arch;

use crate::Target;
use crate::operation::{ONE, Operation, SIGN, Test};

/// The most nodes that a function expands to. The math thread's code must fit in a few kilobytes anyway.
pub(crate) const MAX_NODES: usize = 2048;
/// The most parameters, and the most results.
pub const MAX_VALUES: usize = 8;
/// The most tests that one choice makes.
pub(crate) const MAX_TESTS: usize = 3;

/// The position of a node.
pub(crate) type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Constant(u32),
    Param(usize),
    Lane,
    Vector,
    Apply(Operation),
    /// Its operands are `otherwise`, `then`, and what each test looks at. It is `then` where all the tests hold.
    Select([Test; MAX_TESTS]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub kind: Kind,
    pub operands: [NodeId; 2 + MAX_TESTS],
    pub arity: usize,
}

impl Node {
    pub const fn new(kind: Kind, given: &[NodeId]) -> Self {
        let mut operands = [0; 2 + MAX_TESTS];
        operands.split_at_mut(given.len()).0.copy_from_slice(given);
        Self { kind, operands, arity: given.len() }
    }

    pub const fn operands(&self) -> &[NodeId] {
        self.operands.split_at(self.arity).0
    }

    /// Whether it can be loaded again wherever it is needed, and so takes no register in between.
    pub const fn is_leaf(&self) -> bool {
        self.arity == 0
    }

    /// The node as `SFPADDI` or `SFPMULI`, if it adds or multiplies by a constant that fits in those.
    pub const fn with_immediate(&self, nodes: &[Node]) -> Option<Immediate> {
        let Kind::Apply(Operation::MultiplyAdd { negates_product: false, negates_addend: false }) = self.kind else {
            return None;
        };
        let [a, b, c, ..] = self.operands;
        let (bits, operand, adds) = match (nodes[a].kind, nodes[b].kind, nodes[c].kind) {
            (Kind::Constant(bits), Kind::Constant(ONE), _) => (bits, c, true),
            (Kind::Constant(bits), _, Kind::Constant(0)) => (bits, b, false),
            (_, Kind::Constant(bits), Kind::Constant(0)) => (bits, a, false),
            _ => return None,
        };
        if bits & 0xFFFF == 0 { Some(Immediate { bf16: (bits >> 16) as u16, operand, adds }) } else { None }
    }

    /// Whether it overwrites the register of the operand at `position`.
    pub const fn overwrites(&self, position: usize) -> bool {
        match self.kind {
            Kind::Apply(operation) => {
                operation.swaps() || matches!(operation.tied_operand(), Some(tied) if tied == position)
            }
            Kind::Select(_) => position == 0,
            Kind::Constant(_) | Kind::Param(_) | Kind::Lane | Kind::Vector => false,
        }
    }
}

/// A sum or product with a `bf16`, which takes the place of its other operand.
pub(crate) struct Immediate {
    pub bf16: u16,
    pub operand: NodeId,
    pub adds: bool,
}

/// Where a node comes from, for messages.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub function: &'static str,
    /// The variable that holds it, or nothing.
    pub variable: &'static str,
}

pub(crate) struct Graph {
    pub target: Target,
    pub nodes: [Node; MAX_NODES],
    /// `None` for the nodes that are not there yet: constant evaluation is slow to copy pointers.
    origins: [Option<Origin>; MAX_NODES],
    pub len: usize,
    /// A node did not fit, and the graph is meaningless.
    pub is_full: bool,
    /// The origin of the next node.
    pub origin: Origin,
    pub results: [NodeId; MAX_VALUES],
    pub result_count: usize,
}

impl Graph {
    pub const fn new(target: Target) -> Self {
        let origin = Origin { function: "", variable: "" };
        Self {
            target,
            nodes: [Node::new(Kind::Constant(0), &[]); MAX_NODES],
            origins: [None; MAX_NODES],
            len: 0,
            is_full: false,
            origin,
            results: [0; MAX_VALUES],
            result_count: 0,
        }
    }

    pub const fn is_blackhole(&self) -> bool {
        matches!(self.target.arch, Arch::Blackhole)
    }

    pub const fn results(&self) -> &[NodeId] {
        self.results.split_at(self.result_count).0
    }

    pub const fn origin_of(&self, id: NodeId) -> Origin {
        self.origins[id].expect("each node has an origin")
    }

    pub const fn set_origin(&mut self, id: NodeId, origin: Origin) {
        self.origins[id] = Some(origin);
    }

    pub const fn add(&mut self, node: Node) -> NodeId {
        if self.len == MAX_NODES {
            self.is_full = true;
            return 0;
        }
        self.nodes[self.len] = node;
        self.origins[self.len] = Some(self.origin);
        self.len += 1;
        self.len - 1
    }

    pub const fn leaf(&mut self, kind: Kind) -> NodeId {
        self.add(Node::new(kind, &[]))
    }

    pub const fn constant(&mut self, bits: u32) -> NodeId {
        self.leaf(Kind::Constant(bits))
    }

    pub const fn bits_of(&self, id: NodeId) -> Option<u32> {
        if let Kind::Constant(bits) = self.nodes[id].kind { Some(bits) } else { None }
    }

    /// Applies an operation. Constants are folded, or go into the instruction if it has a form for that.
    pub const fn apply(&mut self, operation: Operation, operands: &[NodeId]) -> NodeId {
        let a = operands[0];
        let b = operands[operands.len() / 2];
        let c = operands[operands.len() - 1];
        match (operation, self.bits_of(a), self.bits_of(b), self.bits_of(c)) {
            (_, Some(a), Some(b), Some(c)) => self.constant(operation.evaluate(self.target.arch, a, b, c)),
            (_, Some(_), None, _) if operation.commutes() => self.apply(operation, &[b, a]),
            (Operation::Add | Operation::Or | Operation::Xor | Operation::Shift, _, Some(0), _) => a,
            (Operation::Min | Operation::Max, ..) if a == b => a,
            (Operation::Subtract, _, Some(bits), _) => {
                let negated = self.constant(bits.wrapping_neg());
                self.apply(Operation::Add, &[a, negated])
            }
            (Operation::Add, _, Some(bits), _) if bits.wrapping_add(2048) < 4096 => {
                self.apply(Operation::AddImmediate(bits as i16), &[a])
            }
            (Operation::Shift, _, Some(bits), _) => self.apply(Operation::ShiftBy((bits as i32 % 32) as i8), &[a]),
            (Operation::WithExponent, _, Some(bits), _) => self.apply(Operation::ReplaceExponent(bits as u8), &[a]),
            (Operation::Xor, _, Some(SIGN), _) => self.apply(Operation::Negate, &[a]),
            _ => self.add(Node::new(Kind::Apply(operation), operands)),
        }
    }

    /// What `id` is the negation of.
    const fn negated(&self, id: NodeId) -> Option<NodeId> {
        let node = &self.nodes[id];
        if let Kind::Apply(Operation::Negate) = node.kind { Some(node.operands[0]) } else { None }
    }

    pub const fn negate(&mut self, id: NodeId) -> NodeId {
        match self.negated(id) {
            Some(original) => original,
            None => self.apply(Operation::Negate, &[id]),
        }
    }

    /// `a * b + c` in floats. A negation goes into a constant factor, or on Blackhole into the instruction.
    pub const fn multiply_add(&mut self, a: NodeId, b: NodeId, c: NodeId) -> NodeId {
        let (mut a, mut b, mut c) = if self.negated(b).is_some() { (b, a, c) } else { (a, b, c) };
        let mut negates_product = false;
        let mut negates_addend = false;
        if let Some(original) = self.negated(a) {
            if self.bits_of(b).is_some() {
                a = original;
                b = self.negate(b);
            } else if self.is_blackhole() {
                a = original;
                negates_product = true;
            }
        }
        if let (Some(original), true) = (self.negated(c), self.is_blackhole()) {
            c = original;
            negates_addend = true;
        }
        self.apply(Operation::MultiplyAdd { negates_product, negates_addend }, &[a, b, c])
    }

    /// `a + b` in floats. A constant becomes the factor, as in `SFPADDI`, and so does a negated term.
    pub const fn sum(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let one = self.constant(ONE);
        let first_is_factor = self.negated(a).is_some() || self.bits_of(a).is_some() && self.negated(b).is_none();
        if first_is_factor { self.multiply_add(a, one, b) } else { self.multiply_add(b, one, a) }
    }

    pub const fn product(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let zero = self.constant(0);
        self.multiply_add(a, b, zero)
    }
}
