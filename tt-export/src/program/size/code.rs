//! Adds up the code of a kernel's statements, as the C++ compiler will leave them.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use tt_kernel_ir::ir::{Expr, Op, Role, StmtKind};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_kernel_ir::{Arch, DataFormat, TileOp};
use tt_vector::__private::{Routine, SlotPart};

use super::costs::{self, Cost};
use super::{compile_time_value, used_arguments, variables};
use crate::program::tree::{Node, Step, noc_of};
use crate::program::{MetalKernel, MetalProgram, Setup};

const INSTRUCTION: u64 = 4;
/// What each binary has round the kernel's own code.
const ENTRY_BYTES: u64 = 300;
/// Compute kernels are built with `-O3`, which unrolls a loop of so many rounds while the result stays this small.
const UNROLLED_ROUNDS: u64 = 16;
const UNROLLED_BYTES: u64 = 4000;
/// Up to about this size, GCC inlines every call of a compute kernel.
const SHORT_KERNEL_BYTES: u64 = 36_000;
/// In the dynamic NoC mode, each call on the NoC also updates counters in L1.
const DYNAMIC_NOC_BYTES: u64 = 40;
/// Two branches, and four stores with their address and constants.
const RANGE_CHECK_INSTRUCTIONS: u64 = 14;
const ROUND_TO_BF16_BYTES: u64 = 56;

/// Calls that share their functions.
#[derive(PartialEq, Eq, Hash)]
enum Callee {
    Math(TileOp),
    Routine(*const Routine, SlotPart),
    Op(Discriminant<Op<Expr>>),
    Setup(Discriminant<Setup>),
}

struct Counter<'a> {
    program: &'a MetalProgram,
    kernel: &'a MetalKernel,
    /// The binaries that the kernel becomes, each with its own copy of the control flow.
    binaries: u64,
    is_long: bool,
    shared: HashMap<Callee, u64>,
}

pub(super) fn bytes(program: &MetalProgram, kernel: &MetalKernel) -> u64 {
    let binaries = if kernel.role == Role::Compute { 3 } else { 1 };
    let count = |is_long| {
        let mut counter = Counter { program, kernel, binaries, is_long, shared: HashMap::new() };
        counter.block(&kernel.body) + counter.shared.values().sum::<u64>()
    };
    let mut body = count(false).min(count(true).max(SHORT_KERNEL_BYTES));
    if kernel.role == Role::Compute && program.board.arch() == Arch::Blackhole {
        // More of the math thread's calls are inlined there.
        body += body / 16;
    }
    let per_core =
        used_arguments(kernel).filter(|argument| !argument.is_uniform() && !kernel.is_read_in_place(argument));
    // A load and a store for each word.
    let fetches: u64 = per_core.map(|argument| 2 * variables::bytes(kernel, argument.var)).sum();
    body + binaries * (ENTRY_BYTES + fetches)
}

impl Counter<'_> {
    fn block(&mut self, block: &[Node]) -> u64 {
        block.iter().map(|node| self.node(node)).sum()
    }

    fn node(&mut self, node: &Node) -> u64 {
        let kernel = self.kernel;
        let mut operands = 0;
        node.for_each_expr(&mut |expr| operands += self.expr(expr));
        let control = |instructions: u64| self.binaries * (operands + instructions * INSTRUCTION);
        match &node.kind {
            StmtKind::Assign { index: Some(_), .. } => control(3),
            StmtKind::Assign { .. } => control(0),
            StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => control(1),
            StmtKind::Block { body, .. } => self.block(body),
            StmtKind::Loop { body, .. } => control(2) + self.block(body),
            StmtKind::If { condition, then, otherwise } => match compile_time_value(kernel, condition) {
                _ if matches!(then.first().and_then(Node::as_op), Some(Op::Fail(_))) && otherwise.is_empty() => 0,
                Some(0) => self.block(otherwise),
                Some(_) => self.block(then),
                None => control(1) + self.block(then) + self.block(otherwise),
            },
            StmtKind::For { start, end, step, body, .. } => {
                let header = control(4);
                let rounds = self.rounds([start, end, step]);
                if rounds == Some(0) {
                    return 0;
                }
                let body = self.block(body);
                let most = if kernel.role == Role::Compute { UNROLLED_ROUNDS } else { 1 };
                match rounds {
                    // The copies share their constants.
                    Some(rounds) if rounds <= most && rounds * body <= UNROLLED_BYTES => body * (3 * rounds + 1) / 4,
                    _ => header + body,
                }
            }
            StmtKind::Op(step) => match &**step {
                Step::Declare(var) => control(if kernel.var(*var).len.is_some() { 6 } else { 0 }),
                Step::Op(op @ (Op::Print(_) | Op::Fail(_))) => self.op(op),
                Step::Op(Op::Slice { .. }) => control(RANGE_CHECK_INSTRUCTIONS),
                Step::Op(op) => operands + self.op(op),
                Step::Setup(setup) => {
                    let cost = costs::setup(setup, self.program.board.arch());
                    operands + self.call(Callee::Setup(discriminant(setup)), cost)
                }
            },
        }
    }

    fn rounds(&self, range: [&Expr; 3]) -> Option<u64> {
        let [start, end, step] = range.map(|bound| compile_time_value(self.kernel, bound));
        let distance = u64::try_from(end? - start?).unwrap_or(0);
        Some(distance.div_ceil(u64::try_from(step?).ok()?.max(1)))
    }

    fn op(&mut self, op: &Op<Expr>) -> u64 {
        let arch = self.program.board.arch();
        let callee = Callee::Op(discriminant(op));
        if let Op::Math { op, .. } = op {
            return self.call(Callee::Math(*op), costs::tile_op(*op, arch, self.kernel.dst.wide));
        } else if let Op::Vector(call) = op {
            let routine = self.kernel.routine(call);
            return self.call(Callee::Routine(routine, self.kernel.slot_part(call)), costs::routine(routine));
        } else if let Some(relayout) = self.kernel.relayout(op).filter(|it| it.is_fast && arch == Arch::Wormhole) {
            return self.call(callee, costs::wormhole_fast_tilize(relayout.tiles));
        } else if self.kernel.role == Role::Compute {
            return self.call(callee, costs::compute(op, arch));
        }
        let extra = match op {
            Op::Store { to, value, raw: false } if self.kernel.pages(&to.resource).format == DataFormat::Bf16 => {
                if compile_time_value(self.kernel, value).is_some() {
                    0
                } else {
                    ROUND_TO_BF16_BYTES
                }
            }
            _ if self.program.shares_nocs && noc_of(op).is_some() => DYNAMIC_NOC_BYTES,
            _ => 0,
        };
        extra + self.call(callee, costs::movement(op))
    }

    fn call(&mut self, callee: Callee, cost: Cost) -> u64 {
        let shared = self.shared.entry(callee).or_default();
        if self.is_long {
            *shared = (cost.once + cost.each - cost.each_in_long).max(*shared);
            cost.each_in_long
        } else {
            *shared = cost.once.max(*shared);
            cost.each
        }
    }

    fn expr(&self, expr: &Expr) -> u64 {
        use BinOp::*;
        let (instructions, ty) = match *expr {
            Expr::Const(..) | Expr::Var(_) => return 0,
            _ if compile_time_value(self.kernel, expr).is_some() => return 0,
            Expr::Cast(from, to, _) if from.is_float() && !to.is_float() => (32, to),
            Expr::Cast(from, to, _) => (if to.is_float() { 4 } else { u64::from(from.bits() != to.bits()) }, Ty::U32),
            Expr::Binary(Min | Max, ty, ..) if ty.is_float() => (16, ty),
            Expr::Binary(_, ty, ..) if ty.is_float() => (5, ty),
            Expr::Binary(Add | Sub | And | Or | Xor | Shl | Shr | Eq | Ne | Lt | Le | Gt | Ge, ty, ..) => (1, ty),
            Expr::Binary(Mul | Div | Rem | WrappingAdd | WrappingSub | WrappingMul, ty, ..) => (2, ty),
            Expr::Binary(Pow, ty, ..) => (12, ty),
            Expr::Binary(_, ty, ..) | Expr::Unary(_, ty, ..) => (4, ty),
            _ => (3, Ty::U32),
        };
        // A large constant takes two instructions to make, and a 64-bit operator several for each half.
        let is_large = |operand: &&Expr| operand.constant().is_some_and(|word| !(-2048..2048).contains(&word));
        let constants = 2 * expr.operands().iter().filter(is_large).count() as u64;
        let own = constants + if ty.bits() == 64 && !ty.is_float() { 4 * instructions } else { instructions };
        own * INSTRUCTION + expr.operands().iter().map(|operand| self.expr(operand)).sum::<u64>()
    }
}
