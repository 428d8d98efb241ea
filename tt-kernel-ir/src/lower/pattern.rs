//! `let`, and the patterns that bind and test values.

use super::limits::join;
use super::value::{Kind, Value};
use super::{Lower, Lowering};
use crate::ir::Expr;
use crate::scalar::{BinOp, Ty, Word};
use crate::syntax::{self, BindingId, ExprKind, Pattern, Type};

impl Lowering {
    pub(super) fn let_stmt(&mut self, pattern: &Pattern, ty: &Type, value: Option<&syntax::Expr>) -> Lower<()> {
        let Some(source) = value else {
            self.defer(pattern, ty);
            return Ok(());
        };
        let value = self.expr(source)?;
        let value = self.annotate(value, ty);
        self.at(source.site);
        match (pattern, &source.kind) {
            // A new array becomes the binding, rather than being copied into it.
            (Pattern::Bind(binding), ExprKind::Array(_) | ExprKind::Repeat { .. }) => {
                let name = self.binding(*binding).name.clone();
                for leaf in value.all_leaves() {
                    if let Expr::Element(var, _) = leaf {
                        let var = &mut self.function.vars[var];
                        var.name = var.name.replacen("array", &name, 1);
                    }
                }
                self.frame.bindings[*binding as usize] = Some(value);
            }
            _ => self.bind(pattern, &value),
        }
        Ok(())
    }

    /// Notes the bindings of a `let` that has no value yet.
    fn defer(&mut self, pattern: &Pattern, ty: &Type) {
        match (pattern, ty) {
            (Pattern::Bind(binding), _) => self.frame.declared.push((*binding, ty.clone())),
            (Pattern::Tuple(patterns), Type::Tuple(types)) => {
                patterns.iter().zip(types).for_each(|(pattern, ty)| self.defer(pattern, ty));
            }
            _ => {}
        }
    }

    /// The first assignment to a binding that was declared without a value.
    pub(super) fn initialize(&mut self, binding: BindingId, mut value: Value) {
        if let Some((_, ty)) = self.frame.declared.iter().find(|(declared, _)| *declared == binding).cloned() {
            value = self.annotate(value, &ty);
        }
        let name = self.binding(binding).name.clone();
        let place = self.allocate_like(&name, &value);
        self.write(&place, &value);
        self.frame.bindings[binding as usize] = Some(place);
    }

    pub(super) fn bind(&mut self, pattern: &Pattern, value: &Value) {
        match pattern {
            Pattern::Bind(binding) => {
                let syntax::Binding { name, mutable, .. } = self.binding(*binding).clone();
                self.frame.bindings[*binding as usize] = Some(self.declare(&name, value, mutable));
            }
            Pattern::Wild => self.discard(value),
            _ => self.split(pattern, value).iter().for_each(|(pattern, part)| self.bind(pattern, part)),
        }
    }

    /// The direct subpatterns that take a value apart, each with its part.
    fn split<'p>(&mut self, pattern: &'p Pattern, value: &Value) -> Vec<(&'p Pattern, Value)> {
        let whole = value.referent();
        let parts: Vec<_> = match pattern {
            Pattern::Reference(inner) => {
                return vec![(inner, if let Value::Reference(_, referent) = value { referent } else { value }.clone())];
            }
            Pattern::Tuple(patterns) => {
                let fields = if whole.kind() == Some(Kind::Tuple) { whole.parts() } else { &[] };
                patterns.iter().zip(fields.iter().cloned().chain(std::iter::repeat(Value::Unknown))).collect()
            }
            Pattern::Array(patterns) => {
                let index = |index: usize| Expr::Const(index as Word, Ty::Usize);
                patterns.iter().enumerate().map(|(at, pattern)| (pattern, self.element(whole, &index(at)))).collect()
            }
            Pattern::Struct(fields) => fields
                .iter()
                .map(|(name, pattern)| (pattern, self.field(whole, name).unwrap_or(Value::Unknown)))
                .collect(),
            _ => Vec::new(),
        };
        // Taking a reference apart yields references to the parts.
        let lend = |part| match value {
            Value::Reference(alias, _) => Value::Reference(*alias, Box::new(part)),
            _ => part,
        };
        parts.into_iter().map(|(pattern, part)| (pattern, lend(part))).collect()
    }

    /// Whether `value` matches.
    pub(super) fn test(&mut self, pattern: &Pattern, value: &Value) -> Lower<Expr> {
        let mut compare = |op, bound: &syntax::Expr| {
            let bound = self.expr(bound)?;
            self.operator(op, value, &bound)
        };
        let tests: Lower<Vec<_>> = match pattern {
            Pattern::Equals(constant) => return compare(BinOp::Eq, constant),
            Pattern::Range { start, end, inclusive } => {
                let bounds = [(BinOp::Ge, start), (if *inclusive { BinOp::Le } else { BinOp::Lt }, end)];
                bounds.into_iter().filter_map(|(op, bound)| Some(compare(op, bound.as_ref()?))).collect()
            }
            Pattern::Or(choices) => {
                let tests = choices.iter().map(|choice| self.test(choice, value)).collect::<Lower<Vec<_>>>()?;
                return Ok(join(tests, Expr::or).unwrap_or(Expr::bool(false)));
            }
            _ => self.split(pattern, value).iter().map(|(pattern, part)| self.test(pattern, part)).collect(),
        };
        Ok(join(tests?, Expr::and).unwrap_or(Expr::bool(true)))
    }
}
