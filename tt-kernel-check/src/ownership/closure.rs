//! Guards and closures.
//!
//! Nothing says how often a closure is called. So it may borrow a guard, but it cannot take, close or return one from
//! outside. The exception is one that is written as the argument of a method of `Option`, which calls it once for `Some`.

use tt_kernel_ir::syntax::{Closure, Expr, ExprKind, SiteId};

use super::report::Fate;
use super::value::Value;
use super::{Slot, Walk};

impl Walk<'_> {
    /// Walks the body as if it were called once, here, with `argument`. Returns the guards in its result.
    pub(super) fn closure(&mut self, site: SiteId, closure: &Closure, mut argument: Value) -> Value {
        let before = self.state.clone();
        let depth = self.scope.len();
        self.enter(None, depth);
        for (pattern, _) in &closure.params {
            self.bind_value(pattern, std::mem::take(&mut argument), site);
        }
        let mut result = self.value(&closure.body);
        self.end_scope(depth, Fate::OutOfScope);
        result.join(self.rejoin());
        // A closure that never returns does not stop the code that makes it.
        let (Some(earlier), Some(later)) = (&before, self.state.clone()) else {
            self.state = before;
            return Value::default();
        };
        for slot in closure.captures.iter().map(|binding| Slot::Binding(*binding)) {
            let Some(held) = earlier.slots.get(&slot) else { continue };
            let taken = held.guards_without(later.slots.get(&slot).unwrap_or(&Value::default()));
            self.lose(&taken, slot, Fate::InClosure(site));
        }
        result.only_guards()
    }

    /// Calls the argument `callee` of a method of `Option`.
    pub(super) fn call_once(&mut self, callee: &Expr, argument: Value) -> Value {
        if let ExprKind::Closure(closure) = callee.kind {
            return self.closure(callee.site, &self.function.closures[closure], argument.only_guards());
        }
        self.borrow(callee);
        self.lose(&argument.only_guards(), Slot::Temporary(callee.site), Fate::InClosure(callee.site));
        Value::default()
    }

    /// Calls a closure that is written elsewhere.
    pub(super) fn apply(&mut self, site: SiteId, callee: &Expr, arguments: &[Expr]) {
        self.borrow(callee);
        for argument in self.operands(arguments) {
            self.lose(&argument.only_guards(), Slot::Temporary(site), Fate::InClosure(site));
        }
    }
}
