//! `let`, and the patterns that bind and test values.

use super::Lowering;
use crate::Lower;
use crate::emit::{Emit, join};
use crate::value::{Kind, Value};
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::syntax::{self, BindingId, ExprKind, Pattern, Type};

impl Lowering<'_> {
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
            (Pattern::Bind(binding), ExprKind::Array(_) | ExprKind::Repeat { .. }) => self.adopt_array(*binding, value),
            _ => self.bind(pattern, &value),
        }
        Ok(())
    }

    /// Makes an array that nothing else names the variable `binding`.
    pub(super) fn adopt_array(&mut self, binding: BindingId, array: Value) {
        let name = self.binding(binding).name.clone();
        for leaf in array.all_leaves() {
            if let Expr::Element(var, _) = leaf {
                let var = &mut self.out.function.vars[var];
                var.name = var.name.replacen("array", &name, 1);
            }
        }
        self.frame.bindings[binding] = Some(array);
    }

    /// Notes the bindings of a `let` that has no value yet.
    fn defer(&mut self, pattern: &Pattern, ty: &Type) {
        match (pattern, ty) {
            (Pattern::Bind(binding), _) => self.frame.declared.push((*binding, ty.clone())),
            (Pattern::Tuple(patterns), Type::Tuple(types)) => {
                for (pattern, ty) in patterns.iter().zip(types) {
                    self.defer(pattern, ty);
                }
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
        let place = self.out.allocate_like(&name, &value);
        self.out.write(&place, &value);
        self.frame.bindings[binding] = Some(place);
    }

    fn declare(&mut self, binding: BindingId, value: &Value) {
        let syntax::Binding { name, mutable, .. } = self.binding(binding).clone();
        self.frame.bindings[binding] = Some(self.out.declare(&name, value, mutable));
    }

    pub(super) fn bind(&mut self, pattern: &Pattern, value: &Value) {
        match pattern {
            Pattern::Bind(binding) => self.declare(*binding, value),
            Pattern::At(binding, inner) => {
                self.declare(*binding, value);
                self.bind(inner, value);
            }
            Pattern::Wild => self.out.discard(value),
            Pattern::Or(choices) => self.bind_choice(choices, value, &pattern.bindings()),
            _ => {
                for (pattern, part) in self.split(pattern, value) {
                    self.bind(pattern, &part);
                }
            }
        }
    }

    /// Gives `bindings` their values from the first of `choices` that matches.
    fn bind_choice(&mut self, choices: &[Pattern], value: &Value, bindings: &[BindingId]) {
        if bindings.is_empty() {
            return;
        }
        let possible: Vec<_> = choices.iter().filter(|choice| !self.never_matches(choice, value)).collect();
        let chosen = self.first_choice(&possible, value, bindings).unwrap_or(Value::Unknown);
        for (position, binding) in bindings.iter().enumerate() {
            self.declare(*binding, chosen.parts().get(position).unwrap_or(&Value::Unknown));
        }
    }

    fn first_choice(&mut self, choices: &[&Pattern], value: &Value, bindings: &[BindingId]) -> Lower<Value> {
        let Some((choice, rest)) = choices.split_first() else { return Ok(Value::Unknown) };
        let bound = |this: &mut Self| {
            this.bind(choice, value);
            let values = bindings.iter().map(|binding| this.frame.bindings[*binding].clone().unwrap_or(Value::Unknown));
            Ok(Value::Struct(Kind::Tuple, values.collect()))
        };
        if rest.is_empty() {
            return bound(self);
        }
        let matches = self.test(choice, value)?;
        self.branch(matches, bound, |this| this.deeper(|this| this.first_choice(rest, value, bindings)))
    }

    /// The tag of the variant that a pattern names, if it is one of an enum.
    fn tag_in(&mut self, pattern: &Pattern, value: &Value) -> Lower<Option<usize>> {
        match (pattern, value.referent()) {
            (Pattern::Struct(name, _), Value::Struct(Kind::Enum(ty), _)) => self.tag_of(*ty, name).map(Some),
            (Pattern::Struct(name, _), _) if self.out.is_strict && name.form == syntax::PathForm::Option => {
                Err(self.out.expected("an `Option`", value))
            }
            (Pattern::Struct(..), Value::Scalar(_)) => {
                let message = "the name of a constant in a kernel's pattern must be all in upper case";
                Err(self.out.refuse(message, "rename the constant, or compare with it in a guard"))
            }
            _ => Ok(None),
        }
    }

    /// The direct subpatterns that take a value apart, each with its part.
    fn split<'p>(&mut self, pattern: &'p Pattern, value: &Value) -> Vec<(&'p Pattern, Value)> {
        let whole = value.referent();
        let parts: Vec<_> = match pattern {
            Pattern::Reference(inner) => return vec![(inner, value.clone().dereferenced())],
            Pattern::At(_, inner) => return vec![(inner, value.clone())],
            Pattern::Tuple(patterns) => {
                let fields = if whole.kind() == Some(Kind::Tuple) { whole.parts() } else { &[] };
                patterns.iter().zip(fields.iter().cloned().chain(std::iter::repeat(Value::Unknown))).collect()
            }
            Pattern::Array { items, rest } => {
                if whole.kind() == Some(Kind::Slice) {
                    self.out.refuse("a kernel cannot match a slice with a pattern", "test its `len()`, and index it");
                }
                let skipped = match whole {
                    Value::Array(len, _) => (*len as usize).saturating_sub(items.len()),
                    _ => 0,
                };
                let element = |at: usize| {
                    let index = if rest.is_some_and(|rest| at >= rest) { at + skipped } else { at };
                    self.out.element(whole, &Expr::Const(index as Word, Ty::Usize))
                };
                items.iter().zip((0..items.len()).map(element)).collect()
            }
            Pattern::Struct(_, fields) => {
                let holder = match self.tag_in(pattern, value) {
                    Ok(Some(tag)) => whole.payload(tag),
                    Ok(None) => whole,
                    Err(_) => &Value::Unknown,
                };
                let part = |(name, pattern): &'p (String, _)| {
                    (pattern, self.out.field(holder, name).unwrap_or(Value::Unknown))
                };
                fields.iter().map(part).collect()
            }
            _ => Vec::new(),
        };
        parts.into_iter().map(|(pattern, part)| (pattern, value.lend(part))).collect()
    }

    /// Whether the pattern asks for a variant that the value can never be, or for another length than it has. The code
    /// that it guards is then left out, since it has no values to work on.
    pub(super) fn never_matches(&mut self, pattern: &Pattern, value: &Value) -> bool {
        match (pattern, value.referent()) {
            (Pattern::Or(choices), _) => return choices.iter().all(|choice| self.never_matches(choice, value)),
            (Pattern::Array { items, rest }, Value::Array(len, _)) => {
                let len = *len as usize;
                if items.len() > len || items.len() < len && rest.is_none() {
                    return true;
                }
            }
            _ => {
                if let Ok(Some(tag)) = self.tag_in(pattern, value)
                    && matches!(value.payload(tag), Value::Absent)
                {
                    return true;
                }
            }
        }
        self.split(pattern, value).iter().any(|(pattern, part)| self.never_matches(pattern, part))
    }

    /// Whether `value` matches.
    pub(super) fn test(&mut self, pattern: &Pattern, value: &Value) -> Lower<Expr> {
        let mut tests = Vec::new();
        match pattern {
            Pattern::Equals(constant) => {
                let constant = self.expr(constant)?;
                return self.out.equal(value, &constant);
            }
            Pattern::Range { start, end, inclusive } => {
                for (op, bound) in [(BinOp::Ge, start), (if *inclusive { BinOp::Le } else { BinOp::Lt }, end)] {
                    let Some(bound) = bound else { continue };
                    let bound = self.expr(bound)?;
                    tests.push(self.out.operator(op, value, &bound)?);
                }
            }
            Pattern::Or(choices) => {
                for choice in choices {
                    if !self.never_matches(choice, value) {
                        tests.push(self.test(choice, value)?);
                    }
                }
                return Ok(join(tests, Expr::or).unwrap_or(Expr::bool(false)));
            }
            Pattern::Struct(..) | Pattern::Array { .. } if matches!(value.referent(), Value::Unknown) => {
                tests.push(Expr::Cast(Ty::Unknown, Ty::Bool, Box::new(Expr::UNKNOWN)));
            }
            _ => tests.extend(self.tag_in(pattern, value)?.map(|tag| self.out.is_variant(value, tag))),
        }
        for (pattern, part) in self.split(pattern, value) {
            tests.push(self.test(pattern, &part)?);
        }
        Ok(join(tests, Expr::and).unwrap_or(Expr::bool(true)))
    }
}
