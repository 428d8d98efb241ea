//! Deletes the branches that constants decide, such as those on whether an optional parameter is present.
//!
//! A variable, or an element of an array, is a constant if the text sets it only once, and to a constant. That is sound
//! because nothing is read before it is set. Deleting a branch deletes assignments, which can make more constants, so
//! the two steps repeat until they find no more.
//!
//! Only conditions and resources are replaced by their values. Other constants keep their names for the reader.

use std::collections::{HashMap, HashSet};

use tt_kernel_ir::ir::{Expr, Fact, Loc, StmtKind, Var, VarId, walk};
use tt_kernel_ir::scalar::{Ty, UnOp, Word};

use super::{ALL_ROLES, Pass, Run};
use crate::program::tree::{Node, find};
use crate::program::{HandleId, MetalKernel, evaluate};

pub(super) const PASS: Pass = Pass {
    name: "constants",
    roles: ALL_ROLES,
    run: Run::EachKernel(fold_constants),
    ensures: "no branch tests a constant",
    find_violation,
    is_lasting: false,
};

/// A variable, and the index of its element if it is an array.
type Place = (VarId, Option<Word>);

fn fold_constants(kernel: &mut MetalKernel) {
    let mut constants = Constants::find(kernel);
    loop {
        Folder { constants: &constants, vars: &kernel.vars }.block(&mut kernel.body);
        let now = Constants::find(kernel);
        if now == constants {
            return;
        }
        constants = now;
    }
}

#[derive(PartialEq)]
struct Constants(HashMap<Place, Word>);

impl Constants {
    fn find(kernel: &MetalKernel) -> Self {
        let mut varying: HashSet<VarId> = kernel.arguments.iter().map(|argument| argument.var).collect();
        let mut writes = HashMap::<Place, u32>::new();
        let mut assignments = Vec::new();
        walk(&kernel.body, &mut |node| match &node.kind {
            StmtKind::Assign { var, index, value } if index.iter().all(|index| index.constant().is_some()) => {
                let place = (*var, index.as_ref().and_then(Expr::constant));
                *writes.entry(place).or_default() += 1;
                assignments.push((place, value));
            }
            _ => varying.extend(node.assigned()),
        });

        let mut constants = Self(HashMap::new());
        for (place, value) in assignments {
            if writes[&place] == 1
                && !varying.contains(&place.0)
                && let Some(word) = constants.value(value)
            {
                constants.0.insert(place, word);
            }
        }
        constants
    }

    fn value(&self, expr: &Expr) -> Option<Word> {
        evaluate(expr, &|input| match input {
            Expr::Var(var) => self.0.get(&(*var, None)).copied(),
            Expr::Element(var, index) => self.0.get(&(*var, Some(self.value(index)?))).copied(),
            Expr::Fact(Fact::Present, resource) => Some(HandleId::of(self.value(resource)?).is_some().into()),
            _ => None,
        })
    }
}

struct Folder<'a> {
    constants: &'a Constants,
    vars: &'a [Var],
}

impl Folder<'_> {
    fn block(&self, block: &mut Vec<Node>) {
        for mut node in std::mem::take(block) {
            match &mut node.kind {
                StmtKind::If { condition, .. } => self.condition(condition),
                _ => node.edit_exprs(&mut |expr| self.expr(expr)),
            }
            for inner in node.blocks_mut() {
                self.block(inner);
            }
            let StmtKind::If { condition: Expr::Const(holds, _), then, otherwise } = node.kind else {
                block.push(node);
                continue;
            };

            block.extend(if holds != 0 { then } else { otherwise });
            if block.last().is_some_and(is_jump) {
                return;
            }
        }
    }

    fn expr(&self, expr: &mut Expr) {
        let ty = expr.ty(self.vars);
        if (ty == Ty::Resource || matches!(expr, Expr::Fact(Fact::Present, _)))
            && let Some(word) = self.constants.value(expr)
        {
            *expr = Expr::Const(word, ty);
        } else if let Expr::Select(parts) = expr {
            let [condition, then, otherwise] = &mut **parts;
            self.condition(condition);
            self.expr(then);
            self.expr(otherwise);
            if let Some(holds) = condition.constant() {
                *expr = if holds != 0 { then.clone() } else { otherwise.clone() };
            }
        } else {
            for operand in expr.operands_mut() {
                self.expr(operand);
            }
        }
    }

    /// Also finds the constant sides of `&&` and `||`.
    fn condition(&self, expr: &mut Expr) {
        match expr {
            Expr::Unary(UnOp::Not, _, inner, _) => self.condition(inner),
            Expr::Select(parts) => {
                for part in parts.iter_mut() {
                    self.condition(part);
                }
                if let Some(simpler) = simpler_logic(parts) {
                    *expr = simpler.clone();
                }
            }
            _ => self.expr(expr),
        }
        if let Some(holds) = self.constants.value(expr) {
            *expr = Expr::bool(holds != 0);
        }
    }
}

/// The one of a condition and two `bool`s that has the value of the whole choice, if constants show that.
fn simpler_logic(parts: &[Expr; 3]) -> Option<&Expr> {
    match parts {
        [Expr::Const(0, _), _, chosen] | [Expr::Const(_, _), chosen, _] => Some(chosen),
        [_, then @ Expr::Const(..), otherwise] if then == otherwise => Some(then),
        [condition, Expr::Const(1, _), Expr::Const(0, _)] => Some(condition),
        _ => None,
    }
}

fn is_jump(node: &Node) -> bool {
    matches!(node.kind, StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return)
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    let constants = Constants::find(kernel);
    find(
        &kernel.body,
        &|node| matches!(&node.kind, StmtKind::If { condition, .. } if constants.value(condition).is_some()),
    )
}
