//! How expressions open, move, borrow and close guards.

use tt_kernel_ir::syntax::{Builtin, Expr, ExprKind, LinkId, SiteId};

use super::report::Fate;
use super::types::Declared;
use super::value::{Guard, GuardKind, Held, Place, Value};
use super::{Slot, Source, Step, Walk};

const CLOSERS: [&str; 5] = ["push", "pop", "commit", "release", "close"];
/// Twice the longest array. Branches that disagree about a type can multiply what a value may hold without end.
const MAX_CONTENTS: usize = 2048;

impl Walk<'_> {
    /// Evaluates `expr`, and moves out what it holds.
    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        let value = if self.state.is_some() { self.evaluate(expr) } else { Value::default() };
        if value.contents().nth(MAX_CONTENTS).is_some() {
            self.too_varied.get_or_insert(expr.site);
        }
        self.state.take_if(|_| self.too_varied.is_some());
        if self.state.is_some() { value } else { Value::default() }
    }

    fn evaluate(&mut self, expr: &Expr) -> Value {
        use ExprKind::*;
        if let Some(place) = Place::of(expr) {
            self.touch(&place, expr.site, None);
            return place.steps().map(|path| self.take(Slot::Binding(place.root), &path)).unwrap_or_default();
        }
        match &expr.kind {
            Field(base, name) => {
                let mut whole = self.value(base);
                let part = name.parse().map(|field| whole.take(&[Step::Field(field)])).unwrap_or_default();
                self.lose(&whole, Slot::Temporary(base.site), Fate::Unnamed);
                return part;
            }
            Tuple(items) => return self.gather(expr.site, items, Step::Field),
            Array(items) => return self.gather(expr.site, items, |_| Step::Item),
            Method { receiver, name, arguments, .. } => return self.method(expr.site, receiver, name, arguments),
            Call { helper, arguments } => return self.call(expr.site, *helper, arguments),
            Builtin(builtin, arguments) => return self.builtin(*builtin, arguments),
            Reference { to: operand, .. } | Deref(operand) => self.borrow(operand),
            Index(base, index) => {
                self.borrow(base);
                self.value(index);
            }
            Repeat { element, .. } => self.drop_value(element),
            Assign { place, op: None, value } if matches!(&place.kind, Tuple(places) if places.is_empty()) => {
                self.borrow(value);
            }
            Assign { place, op: None, value } => {
                let value = self.value(value);
                self.assign(place, value, expr.site);
            }
            Print(_) | Fail(_) => {
                expr.for_each_child(&mut |shown| self.borrow(shown));
                self.state.take_if(|_| matches!(expr.kind, Fail(_)));
            }
            // No guard has an operator, so what these take is none.
            Unary(..) | Binary(..) | Cast(..) | Assign { .. } | Struct { .. } | Range { .. } => {
                expr.for_each_child(&mut |operand| _ = self.value(operand));
            }
            _ => return self.control(expr),
        }
        Value::default()
    }

    pub(super) fn drop_value(&mut self, expr: &Expr) {
        let value = self.value(expr);
        let slot = Place::of(expr).map_or(Slot::Temporary(expr.site), |place| Slot::Binding(place.root));
        self.lose(&value, slot, Fate::Unnamed);
    }

    /// Uses `expr` where it is. A temporary that is only borrowed is dropped afterwards.
    fn borrow(&mut self, expr: &Expr) {
        match Place::of(expr) {
            Some(place) => self.touch(&place, expr.site, None),
            None => self.drop_value(expr),
        }
    }

    /// Checks that `place` can be used, for calling `method` if that is the use.
    pub(super) fn touch(&mut self, place: &Place, site: SiteId, method: Option<&str>) {
        let Some(state) = &self.state else { return };
        if let Some((closed, at, closer)) = state.closed.iter().find(|(closed, ..)| closed.overlaps(place)) {
            self.mistakes.used_after_close(closed, (*at, closer), site, method);
        }
        for (slot, value) in &state.slots {
            let holder = if let Slot::Binding(binding) = slot { Some(*binding) } else { None };
            for guard in value.guards().filter(|guard| guard.owner.as_ref().is_some_and(|owner| owner.overlaps(place)))
            {
                self.mistakes.already_open(guard, holder, site, method);
            }
        }
    }

    /// Evaluates operands in order. A later one can jump away and drop those before it.
    fn operands(&mut self, operands: &[Expr]) -> Vec<Value> {
        let depth = self.scope.len();
        for operand in operands {
            let value = self.value(operand);
            self.hold(operand.site, value);
        }
        self.scope.split_off(depth).into_iter().map(|slot| self.take(slot, &[])).collect()
    }

    fn gather(&mut self, site: SiteId, items: &[Expr], step: impl Fn(usize) -> Step) -> Value {
        let mut whole = Value::default();
        for (index, item) in self.operands(items).into_iter().enumerate() {
            let too_deep = whole.put(&[step(index)], item);
            self.lose(&too_deep, Slot::Temporary(site), Fate::Unnamed);
        }
        whole
    }

    fn method(&mut self, site: SiteId, receiver: &Expr, name: &str, arguments: &[Expr]) -> Value {
        let guard = |kind, owner| Held::Guard(Guard { kind, opened: site, owner }).into();
        if let Some(closer) = CLOSERS.into_iter().find(|closer| *closer == name) {
            let owner = self.close(site, receiver, closer);
            return if closer == "commit" { guard(GuardKind::Packing, owner) } else { Value::default() };
        }
        let place = Place::of(receiver);
        match (name, &place) {
            ("into_iter" | "rev", _) => return self.value(receiver),
            ("enumerate", _) => {
                let (item, mut pairs) = (self.value(receiver).take(&[Step::Item]), Value::default());
                let too_deep = pairs.put(&[Step::Item, Step::Field(1)], item);
                self.lose(&too_deep, Slot::Temporary(site), Fate::Unnamed);
                return pairs;
            }
            ("step_by", _) | (_, None) => self.drop_value(receiver),
            (_, Some(place)) => self.touch(place, site, Some(name)),
        }
        self.operands(arguments);
        match name {
            "wait" => guard(GuardKind::Waited, place),
            "reserve" => guard(GuardKind::Reserved, place),
            "connect" => guard(GuardKind::Connection, None),
            "acquire" => guard(GuardKind::Math, place),
            _ => Value::default(),
        }
    }

    /// Closes the guard `receiver`, and returns what it borrowed.
    fn close(&mut self, site: SiteId, receiver: &Expr, closer: &'static str) -> Option<Place> {
        let value = match (Place::of(receiver), receiver.root()) {
            (Some(place), _) => {
                self.touch(&place, site, Some(closer));
                let value = self.take(Slot::Binding(place.root), &place.steps().unwrap_or_default());
                self.state.iter_mut().for_each(|state| _ = state.closed.insert((place.clone(), site, closer)));
                value
            }
            // rustc refuses to move out of an array or a reference, and says so better.
            (None, Some(root)) => self.take(Slot::Binding(root), &[]),
            (None, None) => self.value(receiver),
        };
        value.guards().for_each(|guard| self.mistakes.closed(guard, site));
        value.guards().next().and_then(|guard| guard.owner.clone())
    }

    fn call(&mut self, site: SiteId, helper: LinkId, arguments: &[Expr]) -> Value {
        for argument in self.operands(arguments) {
            argument.guards().for_each(|guard| self.mistakes.closed(guard, site));
        }
        let source = Source::Call(helper);
        match (self.callee)(helper) {
            Some(function) if function.has_result => Declared { source, site, function }.value(&function.result, &[]),
            Some(_) => Value::default(),
            None => Value::untyped(source, Vec::new()),
        }
    }

    fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Value {
        let last = self.operands(arguments).pop();
        // What comes out has the type of what went in, which is all that matters here.
        let mut value = last.filter(|_| builtin == Builtin::Replace).unwrap_or_default();
        value.disown(|_| true);
        if let (Builtin::Swap | Builtin::Replace, Some(state)) = (builtin, &mut self.state) {
            state.slots.values_mut().for_each(|held| held.disown(|_| true));
        }
        value
    }

    fn assign(&mut self, target: &Expr, mut value: Value, site: SiteId) {
        match (&target.kind, Place::of(target)) {
            (ExprKind::Tuple(targets), _) => {
                for (index, target) in targets.iter().enumerate() {
                    self.assign(target, value.take(&[Step::Field(index)]), site);
                }
                self.lose(&value, Slot::Temporary(site), Fate::Unnamed);
            }
            (_, Some(place)) if place.fields.is_empty() || self.holders.contains(&Slot::Binding(place.root)) => {
                let (slot, path) = (Slot::Binding(place.root), place.steps().unwrap_or_default());
                let old = self.take(slot, &path);
                self.lose(&old, slot, Fate::Overwritten(site));
                self.renew(&place);
                self.put(slot, &path, value);
            }
            // The old value is out of sight, but it has the type of the new one.
            _ => {
                self.borrow(target);
                self.lose(&value, Slot::Temporary(site), Fate::Overwritten(site));
            }
        }
    }
}
