//! How expressions open, move, borrow and close guards.

use tt_kernel_ir::dsl::Builtin;
use tt_kernel_ir::syntax::{Expr, ExprKind, LinkId, PathForm, SiteId, VariantName};

use super::pattern::steps_to;
use super::report::Fate;
use super::types::Declared;
use super::value::{Place, Value};
use super::{Slot, Source, Step, Walk};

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
            return self.take(Slot::Binding(place.root), &place.steps());
        }
        match &expr.kind {
            Field(base, name) => {
                let mut whole = self.value(base);
                let part = whole.take(&[Step::field(name)]);
                self.lose(&whole, Slot::Temporary(base.site), Fate::Unnamed);
                return part;
            }
            Tuple(items) => return self.gather(expr.site, items, |index| vec![Step::Field(index)]),
            Array(items) => return self.gather(expr.site, items, |_| vec![Step::Item]),
            Struct { name, fields, base, .. } => return self.structure(expr.site, name, fields, base.as_deref()),
            Method(call) => return self.method(expr.site, call),
            Apply(callee, arguments) => self.apply(expr.site, callee, arguments),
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
            Unary(..) | Binary(..) | Cast(..) | Assign { .. } | Typed(..) | Range { .. } => {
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
    pub(super) fn borrow(&mut self, expr: &Expr) {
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
    pub(super) fn operands<'e>(&mut self, operands: impl IntoIterator<Item = &'e Expr>) -> Vec<Value> {
        let depth = self.scope.len();
        for operand in operands {
            let value = self.value(operand);
            self.hold(operand.site, value);
        }
        self.scope.split_off(depth).into_iter().map(|slot| self.take(slot, &[])).collect()
    }

    fn gather<'e>(
        &mut self,
        site: SiteId,
        items: impl IntoIterator<Item = &'e Expr>,
        steps: impl Fn(usize) -> Vec<Step>,
    ) -> Value {
        let mut whole = Value::default();
        for (index, item) in self.operands(items).into_iter().enumerate() {
            let too_deep = whole.put(&steps(index), item);
            self.lose(&too_deep, Slot::Temporary(site), Fate::Unnamed);
        }
        whole
    }

    fn structure(&mut self, site: SiteId, name: &VariantName, fields: &[(String, Expr)], base: Option<&Expr>) -> Value {
        let mut whole =
            self.gather(site, fields.iter().map(|(_, value)| value), |index| steps_to(name, &fields[index].0));
        if let Some(base) = base {
            // The fields that are written out stay where they are.
            let depth = self.scope.len();
            let (slot, path) = self.locate(base);
            let mut rest = self.take(slot, &path);
            for (field, _) in fields {
                let step = [Step::field(field)];
                self.put(slot, &[&path[..], &step].concat(), rest.take(&step));
            }
            whole.join(rest);
            self.end_scope(depth, Fate::Unnamed);
        }
        if name.form != PathForm::Struct {
            self.optional.extend(whole.guards().map(|guard| guard.opened));
        }
        if name.form == PathForm::Either { Value::default() } else { whole }
    }

    /// Moves arguments to code that is checked on its own. Returns whether they may hold a guard.
    pub(super) fn hand_over<'e>(&mut self, site: SiteId, arguments: impl IntoIterator<Item = &'e Expr>) -> bool {
        let arguments = self.operands(arguments);
        for guard in arguments.iter().flat_map(Value::guards) {
            self.mistakes.closed(guard, site);
        }
        arguments.iter().any(|argument| !argument.is_empty())
    }

    /// A callee can take a guard out of an `Option` through `&mut`. Whether it does is left to the launch.
    pub(super) fn lend_mutably(&mut self, site: SiteId, lent: &Expr) {
        let Some(place) = Place::of(lent) else { return };
        let (slot, path) = (Slot::Binding(place.root), place.steps());
        let mut value = self.take(slot, &path);
        let taken = value.take_inner_guards(|guard| self.optional.contains(&guard.opened));
        taken.guards().for_each(|guard| self.mistakes.closed(guard, site));
        self.put(slot, &path, value);
    }

    pub(super) fn call(&mut self, site: SiteId, helper: LinkId, arguments: &[Expr]) -> Value {
        if self.hand_over(site, arguments) {
            self.lose(&Value::untyped(Source::DroppedBy(helper), Vec::new()), Slot::Temporary(site), Fate::Unnamed);
        }
        for argument in arguments {
            if let ExprKind::Reference { mutable: true, to } = &argument.kind {
                self.lend_mutably(site, to);
            }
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
                let (slot, path) = (Slot::Binding(place.root), place.steps());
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
