//! What a method call does to the guards in its receiver, and which guards it returns.

use tt_kernel_ir::dsl::{Family, Intrinsic as M, Protocol};
use tt_kernel_ir::syntax::{Expr, LinkId, MethodCall, MethodName, SiteId, Type};

use super::report::Fate;
use super::value::{Guard, GuardKind, Held, Place, Value};
use super::{Slot, Step, Walk};

impl Walk<'_> {
    pub(super) fn method(&mut self, site: SiteId, call: &MethodCall) -> Value {
        let MethodCall { receiver, name, arguments, .. } = call;
        if let Some(link) = call.link.filter(|link| self.may_be_own(site, call, *link)) {
            return self.own_method(site, call, link);
        }
        let guard = |kind, owner| Held::Guard(Guard { kind, opened: site, owner }).into();
        let place = Place::of(receiver);
        match name.intrinsic() {
            Some(closer) if closer.protocol() == Protocol::Closes => {
                let owner = self.close(site, receiver, closer.name());
                return if closer == M::Commit { guard(GuardKind::Packing, owner) } else { Value::default() };
            }
            Some(M::IntoIter | M::Rev) => return self.value(receiver),
            Some(M::Enumerate) => {
                let item = self.value(receiver).take(&[Step::Item]);
                return self.wrapped(site, &[Step::Item, Step::Field(1)], item);
            }
            Some(method) if method.is_of(Family::Option) || matches!(method, M::Then | M::ThenSome) => {
                return self.option_method(site, method, call);
            }
            _ => {}
        }
        match &place {
            Some(place) if name.intrinsic() != Some(M::StepBy) => self.touch(place, site, Some(name.text())),
            _ => self.drop_value(receiver),
        }
        self.operands(arguments);
        match name.intrinsic().map(M::protocol) {
            Some(Protocol::Opens(GuardKind::Connection)) => guard(GuardKind::Connection, None),
            Some(Protocol::Opens(kind)) => guard(kind, place),
            _ => Value::default(),
        }
    }

    /// Whether taking the call for the built-in method could make up a guard, or miss that one is handed over.
    fn may_be_own(&self, site: SiteId, call: &MethodCall, link: LinkId) -> bool {
        let held = Place::of(&call.receiver).map(|place| self.peek(&place)).unwrap_or_default();
        let is_guard = held.contents().any(|(position, held)| position.is_empty() && matches!(held, Held::Guard(_)));
        let holds_in_field =
            held.contents().any(|(position, _)| position.first().is_some_and(|step| *step != Step::Item));
        match (&call.name, call.name.intrinsic().map(M::protocol)) {
            (MethodName::Other(_), _) => true,
            _ if is_guard || (self.is_builtin)(site) => false,
            (_, Some(Protocol::Opens(_) | Protocol::Closes)) => true,
            _ => holds_in_field || (self.callee)(link).is_some(),
        }
    }

    fn peek(&self, place: &Place) -> Value {
        let whole = self.state.as_ref().and_then(|state| state.slots.get(&Slot::Binding(place.root)));
        whole.cloned().unwrap_or_default().take(&place.steps())
    }

    /// If the method is out of sight, it may take `self` by value. What the receiver holds is then left to the launch.
    fn own_method(&mut self, site: SiteId, call: &MethodCall, link: LinkId) -> Value {
        let this = (self.callee)(link).and_then(|function| function.params.first());
        if let Some((_, Type::Reference { mutable, .. })) = this {
            self.borrow(&call.receiver);
            if *mutable {
                self.lend_mutably(site, &call.receiver);
            }
        } else {
            self.hand_over(site, [&call.receiver]);
        }
        self.call(site, link, &call.arguments)
    }

    fn wrapped(&mut self, site: SiteId, path: &[Step], inner: Value) -> Value {
        let mut whole = Value::default();
        let too_deep = whole.put(path, inner);
        self.lose(&too_deep, Slot::Temporary(site), Fate::Unnamed);
        whole
    }

    fn option_method(&mut self, site: SiteId, method: M, call: &MethodCall) -> Value {
        let MethodCall { receiver, arguments, .. } = call;
        match method {
            M::IsSome | M::IsNone | M::AsRef | M::AsMut => {
                self.borrow(receiver);
                Value::default()
            }
            // The argument of `expect` is its message.
            M::Unwrap | M::Expect => self.value(receiver).take(&[Step::Item]),
            M::Take => self.value(receiver),
            M::Replace | M::ThenSome => {
                let previous = self.value(receiver);
                let item = self.operands(arguments).pop().unwrap_or_default();
                let some = self.wrapped(site, &[Step::Item], item);
                if method == M::ThenSome {
                    // It is dropped if the condition is false.
                    self.lose(&some, Slot::Temporary(site), Fate::Unnamed);
                } else if let Some(place) = Place::of(receiver).filter(|place| self.owns(place)) {
                    self.put(Slot::Binding(place.root), &place.steps(), some);
                }
                previous
            }
            _ => self.consume_option(site, method, call),
        }
    }

    /// The methods that take an `Option` by value, and may drop its item or their argument.
    fn consume_option(&mut self, site: SiteId, method: M, call: &MethodCall) -> Value {
        let (values, closure) = match call.arguments.split_last() {
            Some((last, others)) if method.calls_closure() => (others, Some(last)),
            _ => (&call.arguments[..], None),
        };
        let mut operands =
            self.operands([&call.receiver].into_iter().chain(values)).into_iter().map(Value::only_guards);
        let mut option = operands.next().expect("the receiver is an operand");
        let mut dropped = operands.next().unwrap_or_default();
        let result = match (method, closure) {
            (M::Map | M::Then, Some(closure)) => {
                let item = self.call_once(closure, option.take(&[Step::Item]));
                self.optional.extend(item.guards().map(|guard| guard.opened));
                self.wrapped(site, &[Step::Item], item)
            }
            (M::AndThen | M::MapOr | M::IsSomeAnd | M::IsNoneOr, Some(closure)) => {
                self.call_once(closure, option.take(&[Step::Item]))
            }
            (M::UnwrapOrElse, Some(closure)) => {
                let mut item = option.take(&[Step::Item]);
                item.join(self.call_once(closure, Value::default()));
                item
            }
            (_, Some(closure)) => self.call_once(closure, Value::default()),
            (M::UnwrapOr, None) => option.take(&[Step::Item]),
            (M::Or, None) => std::mem::take(&mut option),
            (_, None) => Value::default(),
        };
        dropped.join(option);
        self.lose(&dropped, Slot::Temporary(site), Fate::Consumed(site, method.name()));
        result
    }

    /// Whether `place` is certainly part of a variable, and not behind a reference.
    fn owns(&self, place: &Place) -> bool {
        self.holders.contains(&Slot::Binding(place.root))
    }

    /// Closes the guard `receiver`, and returns what it borrowed.
    fn close(&mut self, site: SiteId, receiver: &Expr, closer: &'static str) -> Option<Place> {
        let value = match (Place::of(receiver), receiver.root()) {
            (Some(place), _) => {
                self.touch(&place, site, Some(closer));
                let value = self.take(Slot::Binding(place.root), &place.steps());
                if let Some(state) = &mut self.state {
                    state.closed.insert((place, site, closer));
                }
                value
            }
            // rustc refuses to move out of an array or a reference, and says so better.
            (None, Some(root)) => self.take(Slot::Binding(root), &[]),
            (None, None) => self.value(receiver),
        };
        value.guards().for_each(|guard| self.mistakes.closed(guard, site));
        value.guards().next().and_then(|guard| guard.owner.clone())
    }
}
