//! What the parser can tell about the type of an expression from how it is written. It spares rustc some proofs.

use tt_kernel_ir::dsl::{DslType, Family, Intrinsic};
use tt_kernel_ir::syntax::{Built, Expr, ExprKind, Pattern, Type};

use super::Parser;

/// Whether no type of the user's is in this one.
fn is_built_in_type(ty: &Type) -> bool {
    match ty {
        Type::Inferred => false,
        Type::Scalar(_) => true,
        Type::Named { name, arguments, .. } if name == "Option" => arguments.iter().all(is_built_in_type),
        Type::Named { name, .. } => DslType::from_name(name).is_some(),
        Type::Reference { to: inner, .. } | Type::Array(inner) => is_built_in_type(inner),
        Type::Tuple(types) => types.iter().all(is_built_in_type),
    }
}

impl Parser<'_> {
    /// Records what the written type or the value of a pattern shows about its variables.
    pub(super) fn note_type(&mut self, pattern: &Pattern, ty: &Type, value: Option<&Expr>) {
        let is_owned = match ty {
            Type::Inferred => value.is_some_and(|value| !self.may_be_reference(value)),
            Type::Named { name, .. } => DslType::from_name(name).is_some(),
            Type::Reference { .. } => false,
            Type::Scalar(_) | Type::Tuple(_) | Type::Array(_) => true,
        };
        if let (true, Pattern::Bind(binding)) = (is_owned, pattern) {
            self.owned.insert(*binding);
        }
        self.note_parts(pattern, is_built_in_type(ty) || value.is_some_and(|value| self.is_built_in(value)));
    }

    /// Records that the variables of a pattern hold no type of the user's, if the value that it takes apart does not.
    pub(super) fn note_parts(&mut self, pattern: &Pattern, is_built_in: bool) {
        if is_built_in {
            self.built_in.extend(pattern.bindings());
        }
    }

    pub(super) fn may_be_reference(&self, expr: &Expr) -> bool {
        use ExprKind::*;
        match &expr.kind {
            Int(..) | Float(..) | Typed(..) | Constant(_) | Unary(..) | Binary(..) | Cast(..) => false,
            Range { .. } | Array(_) => false,
            Local(binding) => !self.owned.contains(binding),
            Method(call) => match call.name.intrinsic() {
                Some(Intrinsic::Front) => true,
                Some(method) if method.is_standard() => self.may_be_reference(&call.receiver),
                Some(method) => method.is_of(Family::Option),
                None => true,
            },
            _ => true,
        }
    }

    /// Whether no type of the user's is in that of `expr`.
    pub(super) fn is_built_in(&self, expr: &Expr) -> bool {
        use ExprKind::*;
        match &expr.kind {
            // Lowering refuses an operator on a type of the user's.
            Int(..) | Float(..) | Bool(_) | Typed(..) | Unary(..) | Binary(..) | And(..) | Or(..) | Cast(..) => true,
            Range { .. } | Struct { ty: Built::Dsl(_), .. } => true,
            Local(binding) => self.built_in.contains(binding),
            Reference { to: inner, .. } | Deref(inner) | Field(inner, _) | Index(inner, _) | Try(inner) => {
                self.is_built_in(inner)
            }
            Repeat { element: inner, .. } | Block { label: None, tail: Some(inner), .. } | If { then: inner, .. } => {
                self.is_built_in(inner)
            }
            Tuple(items) => items.iter().all(|item| self.is_built_in(item)),
            Array(items) | Builtin(_, items) => items.first().is_some_and(|item| self.is_built_in(item)),
            Method(call) if call.link.is_none() => {
                let keeps_arguments = |method: Intrinsic| method.is_of(Family::Option) || method.is_of(Family::Bool);
                !call.name.intrinsic().is_some_and(keeps_arguments)
                    || call.name.intrinsic().is_some_and(Intrinsic::is_standard)
                    || call.arguments.iter().all(|argument| self.is_built_in(argument))
            }
            _ => false,
        }
    }
}
