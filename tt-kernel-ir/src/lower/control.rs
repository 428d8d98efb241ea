//! Blocks, branches, loops and the ways out of them.

use super::storage::Merge;
use super::value::Value;
use super::{Exit, Lower, Lowering, Stop};
use crate::ir::{Expr, Label, Stmt, StmtKind};
use crate::syntax::{self, Arm, LabelId, Pattern};

impl Lowering {
    pub(super) fn block_expr(
        &mut self,
        label: Option<LabelId>,
        stmts: &[syntax::Stmt],
        tail: Option<&syntax::Expr>,
    ) -> Lower<Value> {
        let contents = |this: &mut Self| {
            stmts.iter().try_for_each(|stmt| this.stmt(stmt))?;
            tail.map_or(Ok(Value::UNIT), |tail| this.expr(tail))
        };
        if label.is_some() { self.breakable(label, None, contents) } else { contents(self) }
    }

    /// A block that `break` or, for a helper, `return` can leave with a value.
    pub(super) fn breakable(
        &mut self,
        source: Option<LabelId>,
        helper: Option<String>,
        contents: impl FnOnce(&mut Self) -> Lower<Value>,
    ) -> Lower<Value> {
        let (label, mut body, value, mut merge) = self.with_exit(source, contents);
        let value = if merge.value.is_some() {
            body.extend(self.nested(|this| this.arrive(&mut merge, value)).0);
            merge.value.ok_or(Stop::Diverged)
        } else {
            value
        };
        if matches!(body.last(), Some(Stmt { kind: StmtKind::Break(last), .. }) if *last == label) {
            body.pop();
        }
        if !body.is_empty() {
            self.emit(StmtKind::Block { label, helper, body });
        }
        value
    }

    pub(super) fn with_exit<T>(
        &mut self,
        source: Option<LabelId>,
        contents: impl FnOnce(&mut Self) -> T,
    ) -> (Label, Vec<Stmt>, T, Merge) {
        let label = self.new_label();
        self.frame.exits.push(Exit { source, label, merge: Merge::default() });
        let (body, result) = self.nested(contents);
        (label, body, result, self.frame.exits.pop().map(|exit| exit.merge).unwrap_or_default())
    }

    fn stmt(&mut self, stmt: &syntax::Stmt) -> Lower<()> {
        match stmt {
            syntax::Stmt::Let { pattern, ty, value } => self.let_stmt(pattern, ty, value.as_ref()),
            syntax::Stmt::Expr(expr) => self.expr(expr).map(|value| self.discard(&value)),
        }
    }

    /// Evaluates a value that nothing uses, for the sake of its traps.
    pub(super) fn discard(&mut self, value: &Value) {
        for leaf in value.all_leaves().into_iter().filter(Expr::can_trap) {
            self.spill("unused", leaf);
        }
    }

    pub(super) fn if_expr(
        &mut self,
        condition: &syntax::Expr,
        then: &syntax::Expr,
        otherwise: Option<&syntax::Expr>,
    ) -> Lower<Value> {
        let test = self.condition(condition)?;
        self.at(condition.site);
        self.branch(test, |this| this.expr(then), |this| otherwise.map_or(Ok(Value::UNIT), |arm| this.expr(arm)))
    }

    fn branch(
        &mut self,
        condition: Expr,
        then: impl FnOnce(&mut Self) -> Lower<Value>,
        otherwise: impl FnOnce(&mut Self) -> Lower<Value>,
    ) -> Lower<Value> {
        let (mut then, first) = self.nested(then);
        let (mut otherwise, second) = self.nested(otherwise);
        if let ([], [], Ok(Value::Scalar(a)), Ok(Value::Scalar(b))) = (&then[..], &otherwise[..], &first, &second) {
            self.same_type(a, b);
            return Ok(Value::Scalar(Expr::select(condition, a.clone(), b.clone())));
        }
        let mut merge = Merge::default();
        then.extend(self.nested(|this| this.arrive(&mut merge, first)).0);
        otherwise.extend(self.nested(|this| this.arrive(&mut merge, second)).0);
        self.emit(StmtKind::If { condition, then, otherwise });
        merge.value.ok_or(Stop::Diverged)
    }

    pub(super) fn match_expr(&mut self, value: &syntax::Expr, arms: &[Arm]) -> Lower<Value> {
        let value = self.expr(value)?;
        let value = self.copy("matched", &value);
        self.arms(&value, arms)
    }

    fn arms(&mut self, value: &Value, arms: &[Arm]) -> Lower<Value> {
        let Some((Arm { pattern, guard, body }, rest)) = arms.split_first() else { return Err(Stop::Diverged) };
        let mut test = self.test(pattern, value).unwrap_or(Expr::UNKNOWN);
        self.bind(pattern, value);
        if let Some(guard) = guard {
            let failed = |_: &mut Self| Ok(Value::Scalar(Expr::bool(false)));
            let passed = self.branch(test, |this| this.condition(guard).map(Value::Scalar), failed)?;
            test = self.scalar(&passed)?;
        }
        // rustc has checked that the arms cover every value, so the last needs no test.
        if rest.is_empty() {
            return self.expr(body);
        }
        self.branch(test, |this| this.expr(body), |this| this.deeper(|this| this.arms(value, rest)))
    }

    pub(super) fn for_loop(
        &mut self,
        source: LabelId,
        pattern: &Pattern,
        items: &syntax::Expr,
        body: &syntax::Expr,
    ) -> Lower<Value> {
        let sequence = self.expr(items)?;
        self.at(items.site);
        let (name, by_value) = match pattern {
            Pattern::Bind(binding) => (self.binding(*binding).name.clone(), !self.binding(*binding).mutable),
            _ => ("i".into(), false),
        };
        let counter = self.counter(&sequence, &name);
        let (label, body, _, _) = self.with_exit(Some(source), |this| {
            match (pattern, &counter.item) {
                (Pattern::Bind(binding), Value::Scalar(Expr::Var(_))) if by_value => {
                    this.frame.bindings[*binding as usize] = Some(counter.item.clone());
                }
                _ => this.bind(pattern, &counter.item),
            }
            this.expr(body)
        });
        let [start, end, step] = counter.bounds;
        self.emit(StmtKind::For { label, var: counter.var, start, end, step, body });
        Ok(Value::UNIT)
    }

    pub(super) fn open_loop(
        &mut self,
        source: LabelId,
        condition: Option<&syntax::Expr>,
        body: &syntax::Expr,
    ) -> Lower<Value> {
        let (label, body, _, merge) = self.with_exit(Some(source), |this| {
            if let Some(condition) = condition {
                let holds = this.condition(condition)?;
                this.at(condition.site);
                let (then, _) = this.nested(|this| this.leave(Some(source), None));
                this.emit(StmtKind::If { condition: this.not(holds), then, otherwise: Vec::new() });
            }
            this.expr(body)
        });
        self.emit(StmtKind::Loop { label, body });
        merge.value.ok_or(Stop::Diverged)
    }

    /// `break` to a label, or `return`.
    pub(super) fn leave(&mut self, source: Option<LabelId>, value: Option<&syntax::Expr>) -> Stop {
        let mut value = match value.map_or(Ok(Value::UNIT), |value| self.expr(value)) {
            Ok(value) => value,
            Err(stop) => return stop,
        };
        if source.is_none() {
            let function = self.frame.linked.function.clone();
            value = self.annotate(value, &function.result);
        }
        match self.frame.exits.iter().rposition(|exit| exit.source == source) {
            Some(position) => {
                let mut merge = std::mem::take(&mut self.frame.exits[position].merge);
                self.arrive(&mut merge, Ok(value));
                self.frame.exits[position].merge = merge;
                self.emit(StmtKind::Break(self.frame.exits[position].label));
            }
            None => self.emit(StmtKind::Return),
        }
        Stop::Diverged
    }

    pub(super) fn next_round(&mut self, source: LabelId) -> Stop {
        if let Some(exit) = self.frame.exits.iter().rfind(|exit| exit.source == Some(source)) {
            self.emit(StmtKind::Continue(exit.label));
        }
        Stop::Diverged
    }
}
