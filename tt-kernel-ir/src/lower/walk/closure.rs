//! Closures. One is a struct of what it captures, and each call of it is inlined.
//!
//! A `move` closure holds copies. Any other holds a reference to each variable that it may change, and a copy of the
//! rest: rustc has checked that those do not change while it lives, unless it has taken them.

use std::rc::Rc;

use super::call::Callee;
use super::{Frame, Lowering};
use crate::lower::Lower;
use crate::lower::value::{Alias, ClosureInstance, Kind, Value};
use crate::syntax::{BindingId, ClosureId, Expr, ExprKind, Function, Linked};

/// The code of a closure, and the function that it is written in.
pub(in crate::lower) struct ClosureCode {
    linked: Rc<Linked>,
    id: ClosureId,
    /// Which of its captures are references that it made itself.
    borrowed: Vec<bool>,
}

impl Lowering<'_> {
    pub(super) fn closure(&mut self, id: ClosureId) -> Value {
        let linked = Rc::clone(&self.frame.linked);
        let function = Rc::clone(&linked.function);
        let closure = &function.closures[id];
        let mut captured = Vec::new();
        let mut borrowed = Vec::new();
        for &binding in &closure.captures {
            let value = self.frame.bindings[binding].clone().unwrap_or(Value::Unknown);
            let is_changed = function.bindings[binding].mutable && may_change(&function, &closure.body, binding);
            let is_large = matches!(value, Value::Array(..));
            let is_borrowed = !closure.is_move && (is_changed || is_large);
            borrowed.push(is_borrowed);
            captured.push(match is_borrowed {
                true => Value::Reference(Alias::of(is_changed), Box::new(value)),
                false => self.out.copy(&function.bindings[binding].name, &value),
            });
        }
        let instance = ClosureInstance::push(self.closures, ClosureCode { linked, id, borrowed });
        Value::Struct(Kind::Closure(instance), captured)
    }

    /// Calls `callee`, which has variables of its own, so that a call can change what it holds.
    pub(super) fn apply(&mut self, callee: &Value, arguments: Vec<Value>) -> Lower<Value> {
        let Value::Struct(Kind::Closure(instance), captured) = callee.referent() else {
            if matches!(callee.referent(), Value::Unknown) {
                return Ok(self.out.opaque(&[&[Value::Unknown], &arguments[..]].concat()));
            }
            return Err(self.out.expected("a closure", callee));
        };
        let code = &self.closures[*instance];
        let function = Rc::clone(&code.linked.function);
        let closure = &function.closures[code.id];
        let mut frame = Frame::new(Rc::clone(&code.linked), Some(self.out.loc));
        frame.result = closure.result.clone();
        for ((binding, value), is_borrowed) in closure.captures.iter().zip(captured).zip(&code.borrowed) {
            frame.bindings[*binding] = Some(if *is_borrowed { &value.parts()[0] } else { value }.clone());
        }
        // Only rustc sees the bound that gives these their types.
        for argument in &arguments {
            self.out.leave_types_open(argument);
        }
        self.inline(Callee { name: "closure", params: &closure.params, body: &closure.body, frame }, arguments)
    }
}

/// Whether `expr` may change the variable.
fn may_change(function: &Function, expr: &Expr, binding: BindingId) -> bool {
    expr.contains(&|kind| match kind {
        ExprKind::Assign { place, .. } => place.contains(&|part| matches!(part, ExprKind::Local(at) if *at == binding)),
        ExprKind::Reference { mutable: true, to: place } | ExprKind::Apply(place, _) => place.root() == Some(binding),
        ExprKind::Method(call) => call.receiver.root() == Some(binding),
        ExprKind::Closure(inner) => may_change(function, &function.closures[*inner].body, binding),
        _ => false,
    })
}
