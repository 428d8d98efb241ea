//! The methods of `Option`, and those of `bool` that make one. Several call a closure.

use super::Lowering;
use crate::Lower;
use crate::emit::Emit;
use crate::value::{Kind, Value};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::dsl::Intrinsic as M;
use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::scalar::Ty;

/// What `Some` holds, unless the value is always `None`.
pub(super) fn item_of(option: &Value) -> Option<Value> {
    match option.payload(OwnType::SOME) {
        Value::Absent => None,
        payload => Some(payload.parts().first().cloned().unwrap_or(Value::Unknown)),
    }
}

fn may_be_option(value: &Value) -> bool {
    matches!(value, Value::Unknown | Value::Absent) || value.kind() == Some(Kind::Enum(OwnType::option()))
}

impl Lowering<'_> {
    /// `match option { Some(item) => some(item), None => none() }`.
    fn on_option(
        &mut self,
        option: &Value,
        some: impl FnOnce(&mut Self, Value) -> Lower<Value>,
        none: impl FnOnce(&mut Self) -> Lower<Value>,
    ) -> Lower<Value> {
        let Some(item) = item_of(option) else { return none(self) };
        let is_some = self.out.is_variant(option, OwnType::SOME);
        self.branch(is_some, |this| some(this, item), none)
    }

    /// `place` is the receiver, with variables of its own.
    pub(super) fn option_method(&mut self, place: &Value, method: M, arguments: &[Value]) -> Lower<Option<Value>> {
        let value = match (method, arguments) {
            (M::IsSome, []) => Value::Scalar(self.out.is_variant(place, OwnType::SOME)),
            (M::IsNone, []) => Value::Scalar(self.out.is_variant(place, OwnType::NONE)),
            (M::Take, []) => self.out.replace(place, &Value::none())?,
            (M::Replace, [item]) => {
                let item = self.out.copy("value", item);
                self.out.replace(place, &Value::some(item))?
            }
            (M::AsRef | M::AsMut, []) => match item_of(place) {
                Some(item) => Value::some_if(place.tag(), self.out.borrow(item, method == M::AsMut, true)),
                None => Value::none(),
            },
            _ => {
                // Rust evaluates all of these first, whichever arm uses them.
                let option = self.out.copy("option", place);
                let arguments: Vec<_> = arguments.iter().map(|argument| self.out.copy("value", argument)).collect();
                return self.consume_option(&option, method, &arguments).transpose();
            }
        };
        Ok(Some(value))
    }

    fn consume_option(&mut self, option: &Value, method: M, arguments: &[Value]) -> Option<Lower<Value>> {
        let unwrapped = |_: &mut Self, item| Ok(item);
        let none = |_: &mut Self| Ok(Value::none());
        Some(match (method, arguments) {
            (M::Unwrap, []) => self.unwrap(option, "`unwrap` was called on `None`"),
            (M::UnwrapOr, [default]) => self.on_option(option, unwrapped, |_| Ok(default.clone())),
            (M::UnwrapOrElse, [default]) => self.on_option(option, unwrapped, |this| this.apply(default, Vec::new())),
            (M::Map, [f]) => self.on_option(option, |this, item| this.apply(f, vec![item]).map(Value::some), none),
            (M::AndThen, [f]) => self.on_option(option, |this, item| this.apply(f, vec![item]), none),
            (M::MapOr, [default, f]) => {
                self.on_option(option, |this, item| this.apply(f, vec![item]), |_| Ok(default.clone()))
            }
            (M::IsSomeAnd | M::IsNoneOr, [f]) => {
                let default = Value::Scalar(Expr::bool(method == M::IsNoneOr));
                self.on_option(option, |this, item| this.apply(f, vec![item]), |_| Ok(default))
            }
            (M::Filter, [f]) => {
                let keep = |this: &mut Self, item: Value| {
                    let lent = this.out.borrow(item.clone(), false, true);
                    let passes = this.apply(f, vec![lent])?;
                    this.then_some(&passes, &item)
                };
                self.on_option(option, keep, none)
            }
            (M::Or, [other]) => self.on_option(option, |_, item| Ok(Value::some(item)), |_| Ok(other.clone())),
            (M::Zip, [other]) if !may_be_option(other) => Err(self.out.expected("an `Option`", other)),
            (M::Zip, [other]) => {
                let pair = |first, second| Value::some(Value::Struct(Kind::Tuple, vec![first, second]));
                let both = |this: &mut Self, first| this.on_option(other, |_, second| Ok(pair(first, second)), none);
                self.on_option(option, both, none)
            }
            (M::Copied, []) => self.on_option(option, |_, item| Ok(Value::some(item.dereferenced())), none),
            _ => return None,
        })
    }

    /// The item, or else the end of the launch with `message`.
    pub(super) fn unwrap(&mut self, option: &Value, message: &str) -> Lower<Value> {
        let Some(item) = item_of(option) else { return Err(self.out.fail(message)) };
        let is_none = self.out.is_variant(option, OwnType::NONE);
        self.out.fail_if(is_none, message);
        Ok(item)
    }

    pub(super) fn then_some(&mut self, condition: &Value, item: &Value) -> Lower<Value> {
        let condition = self.out.typed(condition, Ty::Bool)?;
        let tag = self.out.spill("is_some", self.out.convert(condition, Ty::U32));
        Ok(Value::some_if(tag, self.out.copy("value", item)))
    }

    pub(super) fn then(&mut self, condition: &Value, closure: &Value) -> Lower<Value> {
        let condition = self.out.typed(condition, Ty::Bool)?;
        let closure = self.out.copy("closure", closure);
        self.branch(condition, |this| this.apply(&closure, Vec::new()).map(Value::some), |_| Ok(Value::none()))
    }
}
