//! Undoes the marks of lowering: copies, single-use temporaries, and values that only the dropped checks read.
//!
//! Two steps repeat until neither changes anything: remove what nothing reads, and put a variable's value in the place
//! of its uses. The second needs a variable that is set once, all of whose uses follow in the same block, with nothing
//! between that changes the value. Expressions have no effects and, once verified, do not trap, so they may move.
//! When neither changes anything, [`chains`] may remove the flag of a let chain, and they go on.
//!
//! At the end the pass fills in [`MetalKernel::known`], which the later passes consult.

use tt_kernel_ir::ir::{Expr, Op, StmtKind, Var, VarId, any, edit_all_exprs, rewrite, walk};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::{ALL_ROLES, Pass, Run, chains};
use crate::program::tree::{Node, changes, find, is_helper_name, ops};
use crate::program::{HandleId, MetalKernel};

pub(super) const PASS: Pass = Pass {
    name: "tidy",
    roles: ALL_ROLES,
    run: Run::EachKernel(tidy),
    ensures: "no loop changes its own end or step",
    find_violation: |kernel| find(&kernel.body, &changes_own_bounds),
    is_lasting: true,
};

fn tidy(kernel: &mut MetalKernel) {
    open_formulas(&mut kernel.body);
    loop {
        remove_unread(kernel);
        let reads = reads(kernel);
        let writes = kernel.writes();
        let mut body = std::mem::take(&mut kernel.body);
        let mut inliner = Inliner { kernel, reads, writes, changed: false };
        inliner.block(&mut body);
        let changed = inliner.changed;
        kernel.body = body;
        let reads = self::reads(kernel);
        if !changed && !chains::remove_flag(kernel, &reads) {
            break;
        }
    }
    pin_loop_bounds(kernel);
    keep_counters(kernel);
    name_counts(kernel);
    find_known(kernel);
}

/// A helper that only computes a value leaves its variables to its caller, so it keeps an empty block for its name.
fn open_formulas(body: &mut Vec<Node>) {
    rewrite(body, &mut |mut node| {
        let is_formula = |inner: &Node| matches!(inner.kind, StmtKind::Assign { .. }) || is_helper_name(inner);
        let opened = match &mut node.kind {
            StmtKind::Block { helper: Some(_), body, .. } if body.iter().all(is_formula) => std::mem::take(body),
            _ => Vec::new(),
        };
        [vec![node], opened].concat()
    });
}

/// Lowering calls every window's count `pages`.
fn name_counts(kernel: &mut MetalKernel) {
    for op in ops(&kernel.body) {
        if let Op::Open { buffer: Expr::Const(word, _), count: Expr::Var(var), .. } = op
            && let Some(handle) = HandleId::of(*word)
            && let count @ Var { kept: false, .. } = &mut kernel.vars[*var]
        {
            count.name = format!("{}_count", kernel.handles[handle].name);
        }
    }
}

fn reads(kernel: &MetalKernel) -> Vec<u32> {
    let mut reads = vec![0; kernel.vars.len()];
    walk(&kernel.body, &mut |node| {
        node.for_each_read(&mut |var| {
            // A variable that only feeds itself is as good as unread.
            if !matches!(node.kind, StmtKind::Assign { var: target, .. } if target == var) {
                reads[var] += 1;
            }
        });
    });
    reads
}

fn remove_unread(kernel: &mut MetalKernel) {
    let mut removed = true;
    while std::mem::take(&mut removed) {
        let reads = reads(kernel);
        rewrite(&mut kernel.body, &mut |node| {
            let idle = match &node.kind {
                _ if is_helper_name(&node) => false,
                StmtKind::If { .. } | StmtKind::For { .. } | StmtKind::Block { .. } => node.blocks().all(Vec::is_empty),
                StmtKind::Assign { var, value, .. } if *value == Expr::Var(*var) => true,
                _ => node.assigned().is_some_and(|var| reads[var] == 0),
            };
            removed |= idle;
            if idle { Vec::new() } else { vec![node] }
        });
    }
}

struct Inliner<'a> {
    kernel: &'a mut MetalKernel,
    reads: Vec<u32>,
    writes: Vec<u32>,
    changed: bool,
}

impl Inliner<'_> {
    fn block(&mut self, block: &mut Vec<Node>) {
        let mut position = 0;
        while position < block.len() {
            let (before, rest) = block.split_at_mut(position + 1);
            if let StmtKind::Assign { var, index: None, value } = &before[position].kind
                && self.inline(*var, value, rest)
            {
                block.remove(position);
                self.changed = true;
            } else {
                for inner in block[position].blocks_mut() {
                    self.block(inner);
                }
                position += 1;
            }
        }
    }

    /// Puts `value` in the place of `var` in the statements that follow its assignment, if that reads better.
    fn inline(&mut self, var: VarId, value: &Expr, rest: &mut [Node]) -> bool {
        let declared = self.kernel.var(var);
        let uses = self.reads[var];
        let is_copy = matches!(value, Expr::Var(_)) || value.operands().is_empty() && !declared.kept;
        if self.writes[var] != 1 || !(is_copy || !declared.kept && uses == 1) {
            return false;
        }
        let Some(span) = span_of_uses(var, uses, rest) else { return false };
        let Some((last, earlier)) = span.split_last() else { return false };
        // A statement reads its operands before it assigns, so the last use may change them.
        if changes(earlier, value) || last.blocks().any(|inner| changes(inner, value)) {
            return false;
        }
        if !is_copy && any(span, &|node| repeats(node, var)) {
            return false;
        }
        edit_all_exprs(span, &mut |expr| {
            if *expr == Expr::Var(var) {
                *expr = value.clone();
            }
        });
        if let Expr::Var(source) = *value {
            self.inherit_name(source, var);
            self.reads[source] = (self.reads[source] + uses).saturating_sub(1);
        }
        true
    }

    /// `let total = loaded;` leaves one variable, and it should be called `total`.
    fn inherit_name(&mut self, source: VarId, copy: VarId) {
        let is_argument = self.kernel.arguments.iter().any(|argument| argument.var == source);
        let is_invented = ["loaded", "value", "holds"].contains(&self.kernel.var(source).name.as_str());
        if self.reads[source] == 1 && self.kernel.var(copy).kept && is_invented && !is_argument {
            self.kernel.vars[source].name = self.kernel.var(copy).name.clone();
        }
    }
}

/// The first statements of `block`, up to the last of all the `uses` of `var`.
fn span_of_uses(var: VarId, uses: u32, block: &mut [Node]) -> Option<&mut [Node]> {
    let mut seen = 0;
    let last = block.iter().position(|node| {
        walk(std::slice::from_ref(node), &mut |inner| inner.for_each_read(&mut |read| seen += u32::from(read == var)));
        seen == uses
    })?;
    Some(&mut block[..=last])
}

/// Whether `node` reads `var` more than once for each time that it is reached.
fn repeats(node: &Node, var: VarId) -> bool {
    let reads_it = |node: &Node| {
        let mut found = false;
        node.for_each_read(&mut |read| found |= read == var);
        found
    };
    matches!(node.as_op(), Some(Op::Matmul(_))) && reads_it(node)
        || node.as_loop().is_some_and(|(_, body)| any(body, &reads_it))
}

/// A loop's bounds are evaluated once, so those that its body could change are copied first.
fn pin_loop_bounds(kernel: &mut MetalKernel) {
    let mut nodes = std::mem::take(&mut kernel.body);
    rewrite(&mut nodes, &mut |mut node| {
        let mut replacement = Vec::new();
        if let StmtKind::For { var, end, step, body, .. } = &mut node.kind {
            for (suffix, bound) in [("end", end), ("step", step)] {
                if let Expr::Cast(Ty::U32, Ty::Usize, inner) = bound
                    && let Some(word) = inner.constant()
                {
                    *bound = Expr::Const(word, Ty::Usize);
                }
                if changes(body, bound) || is_costly(bound) {
                    let name = format!("{}_{suffix}", kernel.var(*var).name);
                    let copy = kernel.new_var(name, bound.ty(&kernel.vars), None);
                    replacement.push(Node::assign(copy, None, std::mem::replace(bound, Expr::Var(copy)), node.loc));
                }
            }
        }
        replacement.push(node);
        replacement
    });
    kernel.body = nodes;
}

/// A loop's variable ends with the loop in C++. One that is read later, as by a reference that left the loop, is a copy.
fn keep_counters(kernel: &mut MetalKernel) {
    let all_reads = reads(kernel);
    let mut nodes = std::mem::take(&mut kernel.body);
    rewrite(&mut nodes, &mut |mut node| {
        if let StmtKind::For { var, body, .. } = &mut node.kind {
            let mut inside = 0;
            walk(body, &mut |inner| inner.for_each_read(&mut |read| inside += u32::from(read == *var)));
            if inside < all_reads[*var] {
                let Var { name, ty, .. } = kernel.var(*var).clone();
                let counter = kernel.new_var(format!("{name}_counter"), ty, None);
                body.insert(0, Node::assign(std::mem::replace(var, counter), None, Expr::Var(counter), node.loc));
            }
        }
        vec![node]
    });
    kernel.body = nodes;
}

fn is_costly(expr: &Expr) -> bool {
    // On the device the two types are one.
    if let Expr::Cast(Ty::U32, Ty::Usize, inner) = expr {
        return is_costly(inner);
    }
    !matches!(expr, Expr::Binary(BinOp::Add | BinOp::Sub | BinOp::Mul, ..)) && !expr.operands().is_empty()
        || expr.operands().iter().any(|operand| !operand.operands().is_empty())
}

fn find_known(kernel: &mut MetalKernel) {
    let writes = kernel.writes();
    for argument in &kernel.arguments {
        if writes[argument.var] == 1 && kernel.vars[argument.var].len.is_none() && argument.dynamic.is_none() {
            kernel.known[argument.var] = Some(argument.values.iter().map(|values| values[0]).collect());
        }
    }
    let body = std::mem::take(&mut kernel.body);
    walk(&body, &mut |node| {
        if let StmtKind::Assign { var, index: None, value } = &node.kind
            && writes[*var] == 1
        {
            kernel.known[*var] = kernel.values(value);
        }
    });
    kernel.body = body;
}

fn changes_own_bounds(node: &Node) -> bool {
    matches!(&node.kind, StmtKind::For { end, step, body, .. } if changes(body, end) || changes(body, step))
}
