//! The private memory that a kernel's variables take.
//!
//! An array lasts until the end of its C++ block, and a scalar until its last use. Statements are numbered in the order
//! of the text, so that both are ranges of numbers.

use std::cmp::Reverse;
use std::ops::Range;

use tt_kernel_ir::ir::{Expr, Loc, StmtKind, VarId};

use super::{compile_time_value, used_arguments};
use crate::program::tree::{Node, as_declaration};
use crate::program::{Argument, MetalKernel};

/// A variable on the stack.
pub(super) struct Local {
    pub var: VarId,
    pub loc: Loc,
    pub bytes: u64,
    life: Range<usize>,
}

pub(super) fn bytes(kernel: &MetalKernel, var: VarId) -> u64 {
    let var = kernel.var(var);
    u64::from(var.len.unwrap_or(1)) * u64::from(var.ty.bits().div_ceil(8))
}

/// The array arguments that are the same on all cores, which become tables in the binary.
fn tables(kernel: &MetalKernel) -> impl Iterator<Item = &Argument> {
    used_arguments(kernel).filter(|argument| kernel.var(argument.var).len.is_some() && argument.is_uniform())
}

pub(super) fn constant_bytes(kernel: &MetalKernel) -> u64 {
    tables(kernel).map(|argument| bytes(kernel, argument.var)).sum()
}

pub(super) fn stack_bytes(kernel: &MetalKernel) -> u64 {
    let is_array = |local: &Local| kernel.var(local.var).len.is_some();
    let (arrays, scalars): (Vec<_>, Vec<_>) = locals(kernel).into_iter().partition(is_array);
    shared_slots(arrays) + most_at_once(&scalars)
}

/// A few arrays to name in an error.
pub(super) fn largest_arrays(kernel: &MetalKernel) -> Vec<Local> {
    let mut arrays = locals(kernel);
    arrays.retain(|local| kernel.var(local.var).len.is_some());
    arrays.sort_by_key(|array| Reverse(array.bytes));
    arrays.truncate(3);
    arrays
}

/// GCC lets arrays that never exist together share a slot, but does not put two small ones in the slot of a large one.
fn shared_slots(mut arrays: Vec<Local>) -> u64 {
    arrays.sort_by_key(|array| Reverse(array.bytes));
    let mut slots: Vec<Vec<Range<usize>>> = Vec::new();
    let mut total = 0;
    for Local { bytes, life, .. } in arrays {
        let is_apart = |other: &Range<usize>| other.end <= life.start || life.end <= other.start;
        match slots.iter_mut().find(|slot| slot.iter().all(is_apart)) {
            Some(slot) => slot.push(life),
            None => {
                slots.push(vec![life]);
                total += bytes.next_multiple_of(4);
            }
        }
    }
    total
}

fn most_at_once(scalars: &[Local]) -> u64 {
    let mut changes = Vec::new();
    for Local { bytes, life, .. } in scalars {
        let bytes = bytes.next_multiple_of(4) as i64;
        changes.extend([(life.start, bytes), (life.end, -bytes)]);
    }
    changes.sort_unstable();
    let mut now = 0;
    let mut most = 0;
    for (_, change) in changes {
        now += change;
        most = most.max(now);
    }
    most as u64
}

fn locals(kernel: &MetalKernel) -> Vec<Local> {
    let locals = kernel.vars.iter().map(|_| None).collect();
    let mut lifetimes = Lifetimes { kernel, locals, now: 0, loops: Vec::new() };
    let writes = kernel.writes();
    for argument in used_arguments(kernel) {
        let is_copied = !argument.is_uniform() && !kernel.is_read_in_place(argument);
        if is_copied || writes[argument.var] > 1 {
            lifetimes.start(argument.var, kernel.loc);
        }
    }
    lifetimes.block(&kernel.body);
    lifetimes.locals.into_iter().flatten().collect()
}

struct Lifetimes<'a> {
    kernel: &'a MetalKernel,
    /// By variable.
    locals: Vec<Option<Local>>,
    now: usize,
    /// The loops round this statement, the outermost first: where each starts, and the earlier variables that it uses.
    loops: Vec<(usize, Vec<VarId>)>,
}

impl Lifetimes<'_> {
    fn start(&mut self, var: VarId, loc: Loc) {
        if compile_time_value(self.kernel, &Expr::Var(var)).is_none() {
            let end = if self.kernel.var(var).len.is_some() { usize::MAX } else { self.now + 1 };
            self.locals[var] = Some(Local { var, loc, bytes: bytes(self.kernel, var), life: self.now..end });
        }
    }

    /// A variable from before a loop is needed in every round.
    fn mention(&mut self, var: VarId) {
        let Some(local) = &mut self.locals[var] else { return };
        local.life.end = local.life.end.max(self.now + 1);
        if let Some((_, used)) = self.loops.iter_mut().find(|(start, _)| *start >= local.life.start) {
            used.push(var);
        }
    }

    fn block(&mut self, block: &[Node]) {
        for node in block {
            self.node(node);
        }
        for node in block {
            if let Some(var) = as_declaration(node)
                && let Some(local) = &mut self.locals[var]
            {
                local.life.end = local.life.end.min(self.now + 1);
            }
        }
    }

    fn node(&mut self, node: &Node) {
        self.now += 1;
        let counter = if let StmtKind::For { var, .. } = node.kind { Some(var) } else { None };
        if let Some(var) = as_declaration(node).or(counter) {
            self.start(var, node.loc);
        }
        if node.as_loop().is_some() {
            self.loops.push((self.now, Vec::new()));
        }
        node.for_each_read(&mut |var| self.mention(var));
        if let Some(var) = node.assigned() {
            self.mention(var);
        }
        for inner in node.blocks() {
            self.block(inner);
        }
        if node.as_loop().is_some()
            && let Some((_, used)) = self.loops.pop()
        {
            for var in used {
                self.mention(var);
            }
        }
    }
}
