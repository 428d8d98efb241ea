//! Closures. One is a struct of what it captures, and each call of it is inlined.
//!
//! A `move` closure holds copies. Any other holds a reference to each variable that it may change, and a copy of the
//! rest: rustc has checked that those do not change while it lives, unless it has taken them. A closure that may
//! have taken a variable that it refers to is refused, if the variable gets another value.

use std::rc::Rc;

use super::call::Callee;
use super::{Frame, Lowering};
use crate::Lower;
use crate::value::{Alias, ClosureInstance, Kind, Value};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::dsl::Takes;
use tt_kernel_ir::syntax::{BindingId, ClosureId, Expr, ExprKind, Function, Link, Linked, MethodCall, Type};

/// The code of a closure, and the function that it is written in.
pub(crate) struct ClosureCode {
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
            if is_borrowed && is_assigned_outside(&function, id, binding) && self.may_take(&closure.body, binding) {
                let name = &function.bindings[binding].name;
                let message = format!("this closure may take `{name}`, which is then assigned again");
                self.out.refuse(message, "write `move` before the closure, or give the new value another name");
            }
            borrowed.push(is_borrowed);
            captured.push(match is_borrowed {
                true => Value::Reference(Alias::of(is_changed), Box::new(value)),
                false => self.out.copy(&function.bindings[binding].name, &value),
            });
        }
        let instance = ClosureInstance::push(self.closures, ClosureCode { linked, id, borrowed });
        Value::Struct(Kind::Closure(instance), captured)
    }

    /// Whether `expr` may move the variable or a field of it. rustc would then capture that by value.
    fn may_take(&self, expr: &Expr, binding: BindingId) -> bool {
        if let Some(part) = self.part_of(expr, binding) {
            return part.any(&is_never_copied);
        }
        let lent = match &expr.kind {
            ExprKind::Closure(inner) => {
                return self.may_take(&self.frame.linked.function.closures[*inner].body, binding);
            }
            ExprKind::Print(_) => return false,
            ExprKind::Reference { to: place, .. } | ExprKind::Assign { place, .. } => Some(&**place),
            ExprKind::Index(place, _) | ExprKind::Deref(place) => Some(&**place),
            ExprKind::Method(call) if !self.takes_self(call) => Some(&call.receiver),
            _ => None,
        };
        let mut found = false;
        expr.for_each_child(&mut |child| {
            let is_lent = lent.is_some_and(|lent| std::ptr::eq(lent, child)) && self.part_of(child, binding).is_some();
            found |= !is_lent && self.may_take(child, binding);
        });
        found
    }

    /// The value of `expr`, if that is the variable or a field of it.
    fn part_of(&self, expr: &Expr, binding: BindingId) -> Option<&Value> {
        match &expr.kind {
            ExprKind::Local(local) if *local == binding => self.frame.bindings[binding].as_ref(),
            ExprKind::Field(base, name) => {
                let whole = self.part_of(base, binding)?;
                let position = whole.kind().and_then(|kind| kind.position(name));
                Some(position.and_then(|position| whole.referent().parts().get(position)).unwrap_or(&Value::Unknown))
            }
            _ => None,
        }
    }

    /// Whether a method takes `self` by value. One that the macro cannot see is left to the launch.
    fn takes_self(&self, call: &MethodCall) -> bool {
        match (call.link.map(|link| self.link(link)), call.name.intrinsic()) {
            (Some(Link::Helper(linked)), _) => !matches!(linked().function.params[0].1, Type::Reference { .. }),
            (Some(Link::Unknown | Link::ByTypes(_)), _) | (_, None) => false,
            (_, Some(method)) => {
                method.receivers().iter().all(|(takes, _)| matches!(takes, Takes::Value | Takes::Standard))
            }
        }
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

/// Whether this is a value that Rust moves.
fn is_never_copied(value: &Value) -> bool {
    match value {
        Value::Struct(Kind::Range { .. } | Kind::Closure(_), _) => true,
        Value::Struct(kind, _) => kind.own_type().is_some_and(|ty| ty != OwnType::option() && !ty.derives("Copy")),
        _ => false,
    }
}

/// Whether code outside the closure gives the variable, or a field of it, a new value.
fn is_assigned_outside(function: &Function, closure: ClosureId, binding: BindingId) -> bool {
    let names_it = |kind: &ExprKind| matches!(kind, ExprKind::Local(local) if *local == binding);
    let assigns =
        |kind: &ExprKind| matches!(kind, ExprKind::Assign { place, op: None, .. } if place.contains(&names_it));
    let mut others = ClosureId::enumerate(&function.closures).filter(|(id, _)| *id != closure);
    function.body.contains(&assigns) || others.any(|(_, other)| other.body.contains(&assigns))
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
