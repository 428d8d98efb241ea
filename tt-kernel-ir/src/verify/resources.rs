//! Which parameters a resource variable may hold.
//!
//! An assignment such as `a = b` is an edge from `b` to `a`, and each parameter flows along the edges from the
//! variables that are assigned it. The order of statements is ignored. That is enough, because every value of a Rust
//! variable has the variable's type, and so may be used wherever the variable is.
//!
//! Edges have a direction. A `&Back<[P]>` may point into scratch or into a reserved window, and that must not make the
//! window's own variable look like scratch.
//!
//! The rules only ask what kind a parameter is, so a variable keeps one parameter of each kind. There are a few hundred
//! kinds, and so each edge is followed a bounded number of times.

use crate::ir::{Expr, Function, Param, ParamId, ParamKind, StmtKind, VarId, walk};
use crate::scalar::Ty;

pub(super) struct Candidates<'a> {
    params: &'a [Param],
    /// For each variable, one parameter of each kind that it may hold.
    held: Vec<Vec<ParamId>>,
}

/// Where the value of a resource expression comes from.
enum Leaf {
    Param(ParamId),
    Var(VarId),
}

/// [`Expr::NO_RESOURCE`] is no leaf: code that uses it cannot be reached.
fn for_each_leaf(resource: &Expr, visit: &mut dyn FnMut(Leaf)) {
    match resource {
        Expr::Const(..) => {
            if let Some(param) = resource.param() {
                visit(Leaf::Param(param));
            }
        }
        Expr::Var(var) | Expr::Element(var, _) => visit(Leaf::Var(*var)),
        Expr::Select(parts) => {
            for_each_leaf(&parts[1], visit);
            for_each_leaf(&parts[2], visit);
        }
        Expr::Unary(..) | Expr::Binary(..) | Expr::Cast(..) | Expr::Fact(..) | Expr::Here(_) => {
            unreachable!("the structure is verified first, and no operator yields a resource")
        }
    }
}

/// Whether no rule can tell two parameters apart.
fn are_alike(a: &ParamKind, b: &ParamKind) -> bool {
    matches!((a, b), (ParamKind::Value(_), ParamKind::Value(_))) || a == b
}

impl<'a> Candidates<'a> {
    pub(super) fn new(function: &'a Function) -> Self {
        let mut copied_to = vec![Vec::new(); function.vars.len()];
        let mut pending = Vec::new();
        walk(&function.body, &mut |stmt| {
            if let StmtKind::Assign { var, value, .. } = &stmt.kind
                && function.vars[*var].ty == Ty::Resource
            {
                for_each_leaf(value, &mut |leaf| match leaf {
                    Leaf::Param(param) => pending.push((*var, param)),
                    Leaf::Var(source) => copied_to[source].push(*var),
                });
            }
        });
        let mut candidates = Self { params: &function.params, held: vec![Vec::new(); function.vars.len()] };
        while let Some((var, param)) = pending.pop() {
            if candidates.is_new(&candidates.held[var], param) {
                candidates.held[var].push(param);
                pending.extend(copied_to[var].iter().map(|copy| (*copy, param)));
            }
        }
        candidates
    }

    fn is_new(&self, known: &[ParamId], param: ParamId) -> bool {
        !known.iter().any(|other| are_alike(&self.params[*other].kind, &self.params[param].kind))
    }

    /// One parameter of each kind that `resource` may be.
    pub(super) fn of(&self, resource: &Expr) -> Vec<&'a Param> {
        let mut found = Vec::new();
        let mut add = |param| {
            if self.is_new(&found, param) {
                found.push(param);
            }
        };
        for_each_leaf(resource, &mut |leaf| match leaf {
            Leaf::Param(param) => add(param),
            Leaf::Var(var) => self.held[var].iter().copied().for_each(&mut add),
        });
        found.into_iter().map(|param| &self.params[param]).collect()
    }
}
