//! Finds the handles that each resource variable may hold, and turns facts into arguments.
//!
//! A variable may hold any handle that is assigned to it anywhere. If that is only one, the handle takes the
//! variable's place. [`Expr::NO_RESOURCE`] is never among them: the launch was verified, so no effect is reached with
//! it, and an effect that can name nothing else is dropped.

use std::collections::HashMap;

use tt_kernel_ir::ir::{Expr, Fact, Inputs, Loc, Op, StmtKind, VarId, any, edit_all_exprs, rewrite, walk};
use tt_kernel_ir::scalar::{BinOp, Ty};

use super::{ALL_ROLES, Pass, Run};
use crate::program::tree::{Node, find};
use crate::program::{Argument, FactValues, HandleId, MetalKernel, binary};

pub(super) const PASS: Pass = Pass {
    name: "resources",
    roles: ALL_ROLES,
    run: Run::EachKernel(resolve),
    ensures: "no fact is left, and each effect names only what the launch has",
    find_violation,
    is_lasting: true,
};

fn resolve(kernel: &mut MetalKernel) {
    let mut body = std::mem::take(&mut kernel.body);
    find_choices(kernel, &body);
    rewrite(&mut body, &mut |node| match node.as_op() {
        Some(op) if names_nothing(kernel, op) => Vec::new(),
        _ => vec![node],
    });

    // Then it matters whether a variable holds its one handle or none.
    let tests_presence = any(&body, &|node| mentions(node, &|expr| matches!(expr, Expr::Fact(Fact::Present, _))));
    let mut facts = FactArguments { kernel, vars: HashMap::new() };
    edit_all_exprs(&mut body, &mut |expr| {
        if let Expr::Fact(fact, resource) = expr {
            *expr = facts.about_any(*fact, resource);
        } else if let Expr::Var(var) = expr
            && let [only] = facts.kernel.choices[*var][..]
            && !tests_presence
        {
            *expr = only.expr();
        }
    });
    kernel.body = body;
}

fn find_choices(kernel: &mut MetalKernel, body: &[Node]) {
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        walk(body, &mut |node| {
            if let StmtKind::Assign { var, value, .. } = &node.kind
                && kernel.var(*var).ty == Ty::Resource
            {
                for handle in kernel.candidates(value) {
                    let choices = &mut kernel.choices[*var];
                    if !choices.contains(&handle) {
                        choices.push(handle);
                        has_grown = true;
                    }
                }
            }
        });
    }
}

/// Whether `op` needs a resource, or the format of one, that the launch lacks.
fn names_nothing(kernel: &MetalKernel, op: &Op<Expr>) -> bool {
    if let Op::Math { inputs: Inputs::Formats(from, to), .. } = op {
        return [from, to].into_iter().any(|format| kernel.find_format(format).is_none());
    }
    kernel.resource_operands(op).iter().any(|operand| kernel.candidates(operand).is_empty())
}

fn mentions(node: &Node, test: &dyn Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    node.for_each_expr(&mut |expr| expr.walk(&mut |inner| found |= test(inner)));
    found
}

/// The arguments that carry facts, each made at its first use.
struct FactArguments<'a> {
    kernel: &'a mut MetalKernel,
    vars: HashMap<(HandleId, Fact), VarId>,
}

impl FactArguments<'_> {
    /// A fact about a resource that may be chosen at run time.
    fn about_any(&mut self, fact: Fact, resource: &Expr) -> Expr {
        if fact == Fact::Present {
            let is_present = binary(BinOp::Ne, Ty::Resource, resource.clone(), Expr::NO_RESOURCE);
            return Expr::Cast(Ty::Bool, Ty::U32, Box::new(is_present));
        }
        let candidates = self.kernel.candidates(resource);
        // An absent resource has no pages, no rows and so on, in the engine as here.
        let Some((&last, others)) = candidates.split_last() else { return Expr::u32(0) };
        let mut chosen = self.about(fact, last);
        for &handle in others {
            let [own, usual] = [handle, last].map(|handle| &self.kernel.facts[&(handle, fact)]);
            let is_worked_out_alike = own.dynamic == usual.dynamic && own.in_kernel == usual.in_kernel;
            if !is_worked_out_alike || own.dynamic.is_none() && own.values != usual.values {
                let is_it = binary(BinOp::Eq, Ty::Resource, resource.clone(), handle.expr());
                chosen = Expr::select(is_it, self.about(fact, handle), chosen);
            }
        }
        chosen
    }

    fn about(&mut self, fact: Fact, handle: HandleId) -> Expr {
        let kernel = &mut *self.kernel;
        if let (Fact::Width, Some(pages)) = (fact, kernel.handles[handle].pages)
            && pages.shape.is_tile()
        {
            return Expr::u32(pages.shape.elements());
        }
        if let Some(value) = &kernel.facts[&(handle, fact)].in_kernel {
            return value.clone();
        }
        Expr::Var(*self.vars.entry((handle, fact)).or_insert_with(|| {
            let FactValues { name, values, dynamic, .. } = kernel.facts[&(handle, fact)].clone();
            let var = kernel.new_var(name, Ty::U32, None);
            let values = values.into_iter().map(|value| vec![value]).collect();
            kernel.arguments.push(Argument { var, values, dynamic });
            var
        }))
    }
}

fn find_violation(kernel: &MetalKernel) -> Option<Loc> {
    find(&kernel.body, &|node| {
        mentions(node, &|expr| matches!(expr, Expr::Fact(..)))
            || node.as_op().is_some_and(|op| names_nothing(kernel, op))
    })
}
