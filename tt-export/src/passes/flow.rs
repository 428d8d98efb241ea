//! Forward dataflow over structured statements.
//!
//! The walk carries what is known from one statement to the next, and meets it where paths join: after a branch, and
//! at the target of a jump. A loop's body is walked until the knowledge at its start no longer changes. Only then is it
//! walked once more to rewrite it, so each statement is replaced once, and with knowledge that holds in every round.
//!
//! That ends because [`Knowledge::meet`] only ever gives things up, of which there are finitely many.

use std::collections::HashMap;

use tt_kernel_ir::ir::{Expr, Label, Loc, StmtKind};

use crate::program::MetalKernel;
use crate::program::tree::Node;

/// What is known at one point of a kernel.
pub(super) trait Knowledge: Clone + PartialEq {
    /// Keeps only what also holds in `other`.
    fn meet(&mut self, other: &Self);

    /// Takes in the effect of `node` itself, without its blocks.
    fn step(&mut self, kernel: &MetalKernel, node: &Node);
}

/// Replaces each statement that has no blocks with what `replace` gives for it and for what is known before it.
/// Statements that cannot be reached stay as they are.
pub(super) fn rewrite_with<K: Knowledge>(
    kernel: &MetalKernel,
    body: &mut Vec<Node>,
    start: K,
    replace: &mut dyn FnMut(Node, &K) -> Vec<Node>,
) {
    Flow { kernel, replace, breaks: HashMap::new(), continues: HashMap::new() }.block(body, Some(start), true);
}

/// The source of the first reachable statement without blocks for which `test` holds, given what is known before it.
pub(super) fn find_with<K: Knowledge>(
    kernel: &MetalKernel,
    start: K,
    test: &mut dyn FnMut(&Node, &K) -> bool,
) -> Option<Loc> {
    let mut found = None;
    rewrite_with(kernel, &mut kernel.body.clone(), start, &mut |node, before| {
        if found.is_none() && test(&node, before) {
            found = Some(node.loc);
        }
        vec![node]
    });
    found
}

struct Flow<'a, K> {
    kernel: &'a MetalKernel,
    replace: &'a mut dyn FnMut(Node, &K) -> Vec<Node>,
    breaks: HashMap<Label, K>,
    continues: HashMap<Label, K>,
}

/// `None` stands for a point that is never reached.
fn meet<K: Knowledge>(a: Option<K>, b: Option<K>) -> Option<K> {
    match (a, b) {
        (Some(mut a), Some(b)) => {
            a.meet(&b);
            Some(a)
        }
        (a, b) => a.or(b),
    }
}

impl<K: Knowledge> Flow<'_, K> {
    /// Returns what is known after `block`. It is rewritten only once the knowledge at its start is `settled`.
    fn block(&mut self, block: &mut Vec<Node>, mut known: Option<K>, settled: bool) -> Option<K> {
        for mut node in std::mem::take(block) {
            let Some(before) = known else {
                block.push(node);
                continue;
            };
            known = self.node(&mut node, before.clone(), settled);
            if settled && node.blocks().next().is_none() {
                block.extend((self.replace)(node, &before));
            } else {
                block.push(node);
            }
        }
        known
    }

    fn node(&mut self, node: &mut Node, mut known: K, settled: bool) -> Option<K> {
        known.step(self.kernel, node);
        // Each round of a `for` sets its counter again.
        let counter = match node.kind {
            StmtKind::For { var, .. } => Some(Node::assign(var, None, Expr::Var(var), node.loc)),
            _ => None,
        };
        let arrive = |jumps: &mut HashMap<Label, K>, label: Label, known: K| {
            jumps.entry(label).and_modify(|earlier| earlier.meet(&known)).or_insert(known);
            None
        };
        match &mut node.kind {
            StmtKind::If { then, otherwise, .. } => {
                meet(self.block(then, Some(known.clone()), settled), self.block(otherwise, Some(known), settled))
            }
            StmtKind::Block { label, body, .. } => {
                meet(self.block(body, Some(known), settled), self.breaks.remove(label))
            }
            StmtKind::For { label, body, .. } | StmtKind::Loop { label, body } => {
                loop {
                    let mut next = known.clone();
                    if let Some(mut again) =
                        meet(self.block(body, Some(known.clone()), false), self.continues.remove(label))
                    {
                        if let Some(counter) = &counter {
                            again.step(self.kernel, counter);
                        }
                        next.meet(&again);
                    }
                    if std::mem::replace(&mut known, next) == known {
                        break;
                    }
                }
                if settled {
                    self.block(body, Some(known.clone()), true);
                    self.continues.remove(label);
                }
                meet(counter.map(|_| known), self.breaks.remove(label))
            }
            StmtKind::Break(label) => arrive(&mut self.breaks, *label, known),
            StmtKind::Continue(label) => arrive(&mut self.continues, *label, known),
            StmtKind::Return => None,
            _ => Some(known),
        }
    }
}
