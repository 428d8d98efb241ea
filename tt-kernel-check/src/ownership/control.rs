//! Guards across blocks, branches and loops.

use tt_kernel_ir::dsl::Intrinsic;
use tt_kernel_ir::syntax::{Arm, Expr, ExprKind, LabelId, Pattern, Stmt};

use super::report::Fate;
use super::value::{Place, Value};
use super::{Exit, Slot, State, Step, Walk, join};

impl Walk<'_> {
    /// The value of an expression that directs control.
    pub(super) fn control(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Block { label: None, stmts, tail } => self.block(stmts, tail.as_deref()),
            ExprKind::Block { label: Some(label), stmts, tail } => {
                self.enter(Some(*label), self.scope.len());
                let mut value = self.block(stmts, tail.as_deref());
                value.join(self.rejoin());
                value
            }
            ExprKind::If { condition, then, otherwise } => self.branch(condition, then, otherwise.as_deref()),
            ExprKind::And(first, second) => self.branch(first, second, None),
            ExprKind::Or(first, second) => {
                self.value(first);
                let short = self.state.clone();
                self.value(second);
                join(&mut self.state, short);
                Value::default()
            }
            ExprKind::Match { value, arms } => self.arms(value, arms),
            ExprKind::For { label, pattern, items, body } => self.for_loop(*label, pattern, items, body),
            ExprKind::Loop { label, condition, body } => self.repeat(*label, self.scope.len(), |this| {
                if let Some(condition) = condition {
                    let failed = this.condition(condition);
                    let passed = std::mem::replace(&mut this.state, failed);
                    this.may_end_loop();
                    this.state = passed;
                }
                this.value(body);
            }),
            ExprKind::Break(label, value) => self.jump(expr, Some(*label), value.as_deref()),
            ExprKind::Continue(label) => self.jump(expr, Some(*label), None),
            ExprKind::Return(value) => self.jump(expr, None, value.as_deref()),
            ExprKind::Try(option) => {
                let item = self.value(option).take(&[Step::Item]);
                let passed = self.state.clone();
                self.jump(expr, None, None);
                self.state = passed;
                item
            }
            ExprKind::Closure(closure) => {
                let result = self.closure(expr.site, &self.function.closures[*closure], Value::default());
                self.lose(&result, Slot::Temporary(expr.site), Fate::InClosure(expr.site));
                Value::default()
            }
            _ => Value::default(),
        }
    }

    fn block(&mut self, stmts: &[Stmt], tail: Option<&Expr>) -> Value {
        let depth = self.scope.len();
        for stmt in stmts {
            match stmt {
                Stmt::Let { pattern, value: None, .. } => self.bind_plain(pattern),
                Stmt::Let { pattern, value: Some(value), .. } if Place::of(value).is_some() => {
                    let (slot, path) = self.locate(value);
                    self.bind(pattern, slot, &path);
                }
                Stmt::Let { pattern, value: Some(expr), .. } => {
                    let value = self.value(expr);
                    self.bind_value(pattern, value, expr.site);
                }
                Stmt::LetElse { pattern, value, otherwise, .. } => {
                    let failed = self.test_and_bind(pattern, value);
                    let passed = std::mem::replace(&mut self.state, failed);
                    self.value(otherwise);
                    self.state = passed;
                }
                Stmt::Expr(expr) => self.drop_value(expr),
            }
        }
        let value = tail.map(|tail| self.value(tail)).unwrap_or_default();
        self.end_scope(depth, Fate::OutOfScope);
        value
    }

    fn branch(&mut self, condition: &Expr, then: &Expr, otherwise: Option<&Expr>) -> Value {
        let depth = self.scope.len();
        let failed = self.condition(condition);
        let mut value = self.value(then);
        self.end_scope(depth, Fate::OutOfScope);
        let first = std::mem::replace(&mut self.state, failed);
        value.join(otherwise.map(|arm| self.value(arm)).unwrap_or_default());
        join(&mut self.state, first);
        value
    }

    /// Goes on along the path where `condition` holds, with its variables in scope, and returns the other path.
    fn condition(&mut self, condition: &Expr) -> Option<State> {
        match &condition.kind {
            ExprKind::Let(pattern, value) => self.test_and_bind(pattern, value),
            ExprKind::And(first, second) => {
                let depth = self.scope.len();
                let mut failed = self.condition(first);
                let later = self.condition(second);
                let passed = std::mem::replace(&mut self.state, later);
                self.unwind(depth, Fate::OutOfScope);
                join(&mut failed, std::mem::replace(&mut self.state, passed));
                failed
            }
            _ => {
                self.value(condition);
                let mut failed = self.state.clone();
                if let ExprKind::Method(call) = &condition.kind
                    && let Some(test @ (Intrinsic::IsSome | Intrinsic::IsNone)) = call.name.intrinsic()
                    && let Some(place) = Place::of(&call.receiver)
                {
                    self.vacate(Slot::Binding(place.root), &place.steps(), true, |step| *step == Step::Item);
                    if test == Intrinsic::IsSome {
                        std::mem::swap(&mut self.state, &mut failed);
                    }
                }
                failed
            }
        }
    }

    /// The same for a `let` that may fail.
    fn test_and_bind(&mut self, pattern: &Pattern, value: &Expr) -> Option<State> {
        let depth = self.scope.len();
        let (slot, path) = self.locate(value);
        let before = self.state.clone();
        self.rule_out(pattern, slot, &path);
        self.unwind(depth, Fate::Unnamed);
        let failed = std::mem::replace(&mut self.state, before);
        self.narrow(pattern, slot, &path);
        self.bind(pattern, slot, &path);
        failed
    }

    fn arms(&mut self, matched: &Expr, arms: &[Arm]) -> Value {
        let outer = self.scope.len();
        let (slot, path) = self.locate(matched);
        let (depth, mut after, mut value) = (self.scope.len(), None, Value::default());
        for Arm { pattern, guard, body } in arms {
            // An arm moves what it binds only once its guard has passed.
            let before = self.state.clone();
            if guard.is_none() {
                self.rule_out(pattern, slot, &path);
            }
            let mut untaken = std::mem::replace(&mut self.state, before);
            if let Some(guard) = guard {
                join(&mut untaken, self.condition(guard));
            }
            self.narrow(pattern, slot, &path);
            self.bind(pattern, slot, &path);
            value.join(self.value(body));
            self.end_scope(depth, Fate::OutOfScope);
            join(&mut after, std::mem::replace(&mut self.state, untaken));
        }
        self.state = after;
        self.end_scope(outer, Fate::Unnamed);
        value
    }

    fn for_loop(&mut self, label: LabelId, pattern: &Pattern, items: &Expr, body: &Expr) -> Value {
        let (outer, item) = (self.scope.len(), self.value(items).take(&[Step::Item]));
        let rest = self.hold(items.site, Value::default());
        self.repeat(label, outer, |this| {
            this.may_end_loop();
            this.bind_value(pattern, item.clone(), items.site);
            // Leaving early drops the items that are still to come.
            this.put(rest, &[], item.clone());
            this.value(body);
        })
    }

    /// Walks a loop until another round can teach nothing. The scope beyond `outer` ends with it.
    fn repeat(&mut self, label: LabelId, outer: usize, round: impl Fn(&mut Self)) -> Value {
        self.enter(Some(label), outer);
        let depth = self.scope.len();
        let mut head = self.loop_heads.remove(&label).flatten();
        join(&mut head, self.state.take());
        loop {
            self.state.clone_from(&head);
            round(self);
            self.end_scope(depth, Fate::OutOfScope);
            join(&mut self.state, self.exits.last_mut().and_then(|exit| exit.continued.take()));
            (outer..depth).for_each(|at| _ = self.take(self.scope[at], &[]));
            join(&mut self.state, head.clone());
            if std::mem::replace(&mut head, self.state.take()) == head {
                break;
            }
        }
        self.loop_heads.insert(label, head);
        self.scope.truncate(outer);
        self.rejoin()
    }

    fn may_end_loop(&mut self) {
        if let Some(exit) = self.exits.last_mut() {
            join(&mut exit.left, self.state.clone());
        }
    }

    pub(super) fn enter(&mut self, label: Option<LabelId>, outer: usize) {
        let depths = (outer, self.scope.len());
        self.exits.push(Exit { label, depths, left: None, continued: None, value: Value::default() });
    }

    /// Ends the innermost loop or labelled block, and returns what its `break`s carried.
    pub(super) fn rejoin(&mut self) -> Value {
        let Some(exit) = self.exits.pop() else { return Value::default() };
        join(&mut self.state, exit.left);
        exit.value
    }

    fn jump(&mut self, expr: &Expr, label: Option<LabelId>, carried: Option<&Expr>) -> Value {
        let value = carried.map(|carried| self.value(carried)).unwrap_or_default();
        let target = self.exits.iter().rposition(|exit| exit.label == label);
        let (left, continued) = target.map_or((0, 0), |at| self.exits[at].depths);
        let (keyword, depth) = match expr.kind {
            ExprKind::Break(..) => ("break", left),
            ExprKind::Continue(_) => ("continue", continued),
            ExprKind::Try(_) => ("?", left),
            _ => ("return", left),
        };
        self.unwind(depth, Fate::Skipped(expr.site, keyword));
        let state = self.state.take();
        if let Some(exit) = target.map(|at| &mut self.exits[at]) {
            join(if keyword == "continue" { &mut exit.continued } else { &mut exit.left }, state);
            exit.value.join(value);
        }
        Value::default()
    }

    /// Where the value of `expr` lies, for a pattern to take it apart. One that is no place is held in the scope.
    pub(super) fn locate(&mut self, expr: &Expr) -> (Slot, Vec<Step>) {
        if let Some(place) = Place::of(expr) {
            self.touch(&place, expr.site, None);
            return (Slot::Binding(place.root), place.steps());
        }
        let value = self.value(expr);
        if value.is_empty() {
            (Slot::Temporary(expr.site), Vec::new())
        } else {
            (self.hold(expr.site, value), Vec::new())
        }
    }
}
