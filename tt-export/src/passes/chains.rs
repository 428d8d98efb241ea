//! Writes `a && let .. = b` as a person would. Lowering gives it a flag, since the `let` needs statements:
//!
//! ```text
//! holds = a;  if holds { statements; holds = b }
//! ```
//!
//! If the statements only copy, they go first, and the flag becomes `a && b`. Otherwise, if the flag only guards an `if`
//! with no `else`, that moves inside: `if a { statements; if b { .. } }`. The pass `tidy` calls this until nothing changes.

use tt_kernel_ir::ir::{Expr, StmtKind, VarId};
use tt_kernel_ir::scalar::Ty;

use crate::program::MetalKernel;
use crate::program::tree::{Node, changes};

/// Removes one flag, and returns whether there was one. `reads` counts the reads of each variable.
pub(super) fn remove_flag(kernel: &mut MetalKernel, reads: &[u32]) -> bool {
    let writes = kernel.writes();
    let flag = Flags { reads, writes: &writes }.remove_in(&mut kernel.body);
    if let Some(flag) = flag {
        kernel.vars[flag].kept = false;
    }
    flag.is_some()
}

struct Flags<'a> {
    reads: &'a [u32],
    writes: &'a [u32],
}

/// The parts of `flag = first; if flag { statements; flag = second }`.
struct Chain<'a> {
    flag: VarId,
    first: &'a Expr,
    statements: &'a [Node],
    second: &'a Expr,
}

fn assignment(node: &Node) -> Option<(VarId, &Expr)> {
    if let StmtKind::Assign { var, index: None, value } = &node.kind { Some((*var, value)) } else { None }
}

/// The condition and the arm of `node`, if that is an `if` with no `else`.
fn without_else(node: &Node) -> Option<(&Expr, &[Node])> {
    let StmtKind::If { condition, then, otherwise } = &node.kind else { return None };
    otherwise.is_empty().then_some((condition, then))
}

/// `term && ..`, if `condition` is `flag && ..`.
fn with_first_term(condition: &Expr, flag: VarId, term: &Expr) -> Option<Expr> {
    match condition {
        Expr::Select(parts) if parts[2] == Expr::Const(0, Ty::Bool) => {
            Some(with_first_term(&parts[0], flag, term)?.and(parts[1].clone()))
        }
        _ => (*condition == Expr::Var(flag)).then(|| term.clone()),
    }
}

impl Flags<'_> {
    fn remove_in(&self, block: &mut Vec<Node>) -> Option<VarId> {
        for position in 0..block.len() {
            if let Some(chain) = self.chain(&block[position..])
                && let Some((len, replacement)) = self.without_flag(&chain, &block[position..])
            {
                let flag = chain.flag;
                block.splice(position..position + len, replacement);
                return Some(flag);
            }
        }
        block.iter_mut().flat_map(Node::blocks_mut).find_map(|inner| self.remove_in(inner))
    }

    /// The chain that `nodes` start with. Its flag has one more read, and no other write.
    fn chain<'n>(&self, nodes: &'n [Node]) -> Option<Chain<'n>> {
        let (flag, first) = assignment(&nodes[0])?;
        let (_, arm) = without_else(nodes.get(1)?).filter(|(condition, _)| **condition == Expr::Var(flag))?;
        let (last, statements) = arm.split_last()?;
        let (target, second) = assignment(last)?;
        let mut reads_itself = false;
        for value in [first, second] {
            value.for_each_var(&mut |var| reads_itself |= var == flag);
        }
        let is_flag = target == flag && !reads_itself && self.reads[flag] == 2 && self.writes[flag] == 2;
        is_flag.then_some(Chain { flag, first, statements, second })
    }

    /// How many of `nodes` to replace, and with what.
    fn without_flag(&self, chain: &Chain<'_>, nodes: &[Node]) -> Option<(usize, Vec<Node>)> {
        let Chain { flag, first, statements, second } = *chain;
        let loc = nodes[0].loc;
        let is_copy = |node: &Node| {
            assignment(node).is_some_and(|(var, value)| self.writes[var] == 1 && value.operands().is_empty())
        };
        if statements.iter().all(is_copy) && !changes(statements, first) {
            let both = Node::assign(flag, None, first.clone().and(second.clone()), loc);
            return Some((2, [statements, &[both]].concat()));
        }
        let guarded = nodes.get(2)?;
        let (condition, then) = without_else(guarded)?;
        let inner = Node::branch(with_first_term(condition, flag, second)?, then.to_vec(), Vec::new(), guarded.loc);
        Some((3, vec![Node::branch(first.clone(), [statements, &[inner]].concat(), Vec::new(), loc)]))
    }
}
