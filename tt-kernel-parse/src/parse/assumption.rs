//! What the parser takes a name for because of its spelling. Generated code has rustc confirm each.

use proc_macro2::Ident;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{Expr, ExprKind, Pattern, Type};

use super::Parser;

/// Something that must hold for a kernel to mean what rustc takes it to mean.
#[derive(Clone, PartialEq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Assumption {
    /// No trait takes the place of the built-in method `name`. The receiver may or may not be a reference.
    Method { name: Ident, arguments: usize, may_be_reference: bool },
    /// `path` is the built-in macro that its last segment spells.
    Macro { path: syn::Path },
    /// `written` is the primitive type `ty`.
    Scalar { written: Box<syn::Type>, ty: Ty },
    /// `path` is the constant of `ty` that its last segment spells, such as `usize::MAX`.
    Limit { path: syn::ExprPath, ty: Ty },
    /// `name`, in a `match` arm, is a new variable and no constant.
    Binding { name: Ident },
    /// `mention` is the `later` of two variables that have its name.
    Variable { mention: Ident, earlier: Ident, later: Ident },
}

/// The assumptions that are made with the same `const`, `type` and `use` items in scope.
pub struct Assumptions {
    /// The items of the blocks around them, outermost first.
    pub scope: Vec<Vec<syn::Item>>,
    /// The assumptions.
    pub list: Vec<Assumption>,
}

impl Parser {
    pub(super) fn assume(&mut self, assumption: Assumption) {
        let scope = self.scope();
        if self.assumptions.last().is_none_or(|last| last.scope != scope) {
            self.assumptions.push(Assumptions { scope, list: Vec::new() });
        }
        let Some(Assumptions { list, .. }) = self.assumptions.last_mut() else { return };
        // Mentions of variables differ in hygiene, which `==` does not see.
        if matches!(assumption, Assumption::Variable { .. }) || !list.contains(&assumption) {
            list.push(assumption);
        }
    }

    /// Records that the variable of a `let` or a parameter is no reference, if its type or its value shows that.
    pub(super) fn note_owned(&mut self, pattern: &Pattern, ty: &Type, value: Option<&Expr>) {
        let is_owned = match ty {
            Type::Inferred => value.is_some_and(|value| !self.may_be_reference(value)),
            Type::Named { name, .. } => OWNED.split(' ').any(|owned| owned == name),
            Type::Reference { .. } => false,
            Type::Scalar(_) | Type::Tuple(_) | Type::Array(_) => true,
        };
        if let (true, Pattern::Bind(binding)) = (is_owned, pattern) {
            self.owned.insert(*binding);
        }
    }

    pub(super) fn may_be_reference(&self, expr: &Expr) -> bool {
        use ExprKind::*;
        match &expr.kind {
            Int(..) | Float(..) | Constant(_) | Unary(..) | Binary(..) | Cast(..) | Range { .. } | Array(_) => false,
            Local(binding) => !self.owned.contains(binding),
            Method { name, receiver, .. } => match name.as_str() {
                "front" => true,
                "min" | "max" | "clamp" | "clone" => self.may_be_reference(receiver),
                _ => false,
            },
            _ => true,
        }
    }
}

/// The DSL's types whose methods take `self` by value.
const OWNED: &str = "Noc Noc0 Noc1 NocRect Transaction Semaphore Fabric Span Cores Reserved Waited Dst Connection";
