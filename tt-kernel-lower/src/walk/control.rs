//! Blocks, branches, loops and the ways out of them.

use super::options::item_of;
use super::{Exit, Lowering};
use crate::emit::{Emit, Merge};
use crate::intrinsics::sequences;
use crate::value::Value;
use crate::{Lower, Stop};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{Expr, Label, Stmt, StmtKind};
use tt_kernel_ir::syntax::{self, Arm, LabelId, Pattern, Type};

/// Each one repeats the arm's code.
const MAX_GUARDED_CHOICES: usize = 32;

impl Lowering<'_> {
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
        let (label, mut body, mut value, mut merge) = self.with_exit(source, contents);
        if merge.has_value() {
            body.extend(self.out.nested(|out| out.arrive(&mut merge, value)).0);
            value = self.out.finish_merge(merge);
        }
        if matches!(body.last(), Some(Stmt { kind: StmtKind::Break(last), .. }) if *last == label) {
            body.pop();
        }
        if !body.is_empty() {
            self.out.emit(StmtKind::Block { label, helper, body });
        }
        value
    }

    fn with_exit<T>(
        &mut self,
        source: Option<LabelId>,
        contents: impl FnOnce(&mut Self) -> T,
    ) -> (Label, Vec<Stmt>, T, Merge) {
        let label = self.out.new_label();
        self.frame.exits.push(Exit { source, label, merge: Merge::default() });
        let (body, result) = self.nested(contents);
        let exit = self.frame.exits.pop().expect("it was pushed above");
        (label, body, result, exit.merge)
    }

    fn stmt(&mut self, stmt: &syntax::Stmt) -> Lower<()> {
        match stmt {
            syntax::Stmt::Let { pattern, ty, value } => self.let_stmt(pattern, ty, value.as_ref()),
            syntax::Stmt::LetElse { pattern, ty, value, otherwise } => self.let_else(pattern, ty, value, otherwise),
            syntax::Stmt::Expr(expr) => self.expr(expr).map(|value| self.out.discard(&value)),
        }
    }

    fn let_else(&mut self, pattern: &Pattern, ty: &Type, source: &syntax::Expr, otherwise: &syntax::Expr) -> Lower<()> {
        let value = self.expr(source)?;
        let value = self.annotate(value, ty);
        self.at(source.site);
        let value = self.out.copy("matched", &value);
        if self.never_matches(pattern, &value) {
            return self.expr(otherwise).and(Err(Stop::Diverged));
        }
        let matches = self.test(pattern, &value).unwrap_or(Expr::UNKNOWN);
        let (then, _) = self.nested(|this| this.expr(otherwise));
        self.out.emit(StmtKind::If { condition: self.out.not(matches), then, otherwise: Vec::new() });
        self.bind(pattern, &value);
        Ok(())
    }

    /// A `let` in a condition. It binds its variables whether or not it matches, since reading a field cannot fail.
    pub(super) fn let_condition(&mut self, pattern: &Pattern, value: &syntax::Expr) -> Lower<Value> {
        let value = self.expr(value)?;
        let value = self.out.copy("matched", &value);
        if self.never_matches(pattern, &value) {
            return Ok(Value::Absent);
        }
        let matches = self.test(pattern, &value).unwrap_or(Expr::UNKNOWN);
        self.bind(pattern, &value);
        Ok(Value::Scalar(matches))
    }

    pub(super) fn question_mark(&mut self, option: &syntax::Expr) -> Lower<Value> {
        let option = self.expr(option)?;
        let option = self.out.copy("option", &option);
        let Some(item) = item_of(&option) else { return Err(self.leave_with(None, Value::none())) };
        let condition = self.out.is_variant(&option, OwnType::NONE);
        let (then, _) = self.nested(|this| this.leave_with(None, Value::none()));
        self.out.emit(StmtKind::If { condition, then, otherwise: Vec::new() });
        Ok(item)
    }

    pub(super) fn if_expr(
        &mut self,
        condition: &syntax::Expr,
        then: &syntax::Expr,
        otherwise: Option<&syntax::Expr>,
    ) -> Lower<Value> {
        let test = self.condition(condition)?;
        self.at(condition.site);
        let otherwise = |this: &mut Self| otherwise.map_or(Ok(Value::UNIT), |arm| this.expr(arm));
        match test {
            Some(test) => self.branch(test, |this| this.expr(then), otherwise),
            None => otherwise(self),
        }
    }

    pub(super) fn match_expr(&mut self, value: &syntax::Expr, arms: &[Arm]) -> Lower<Value> {
        let value = self.expr(value)?;
        let value = self.out.copy("matched", &value);
        let mut possible = Vec::new();
        for arm in arms {
            for pattern in self.tries(arm)? {
                if !self.never_matches(&pattern, &value) {
                    possible.push((pattern, arm));
                }
            }
        }
        self.arms(&value, &possible)
    }

    /// Rust tries a guard for each choice that matches. Where that could show, each choice is an arm of its own.
    fn tries(&mut self, arm: &Arm) -> Lower<Vec<Pattern>> {
        if !arm.guard.as_ref().is_some_and(|guard| arm.pattern.binds_in_choice() || self.may_write(guard)) {
            return Ok(vec![arm.pattern.clone()]);
        }
        arm.pattern.choices(MAX_GUARDED_CHOICES).ok_or_else(|| {
            let message = format!("an arm with this guard can have at most {MAX_GUARDED_CHOICES} choices");
            self.out.refuse(message, "test the guard's condition inside the arm, or before the `match`")
        })
    }

    fn arms(&mut self, value: &Value, arms: &[(Pattern, &Arm)]) -> Lower<Value> {
        let Some(((pattern, Arm { guard, body, .. }), rest)) = arms.split_first() else { return Err(Stop::Diverged) };
        let mut test = self.test(pattern, value).unwrap_or(Expr::UNKNOWN);
        self.bind(pattern, value);
        if let Some(guard) = guard {
            let mut can_pass = true;
            let passes = |this: &mut Self| {
                let holds = this.condition(guard)?;
                can_pass = holds.is_some();
                Ok(Value::Scalar(holds.unwrap_or(Expr::bool(false))))
            };
            let passed = self.branch(test, passes, |_| Ok(Value::Scalar(Expr::bool(false))))?;
            if !can_pass {
                return self.deeper(|this| this.arms(value, rest));
            }
            test = self.out.scalar(&passed)?;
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
        let counter = sequences::counter(&mut self.out, &sequence, &name);
        let (label, body, _, _) = self.with_exit(Some(source), |this| {
            match (pattern, &counter.item) {
                (Pattern::Bind(binding), Value::Scalar(Expr::Var(_))) if by_value => {
                    this.frame.bindings[*binding] = Some(counter.item.clone());
                }
                _ => this.bind(pattern, &counter.item),
            }
            this.expr(body)
        });
        let [start, end, step] = counter.bounds;
        self.out.emit(StmtKind::For { label, var: counter.var, start, end, step, body });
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
                let Some(holds) = holds else { return Err(this.leave(Some(source), None)) };
                let (then, _) = this.nested(|this| this.leave(Some(source), None));
                this.out.emit(StmtKind::If { condition: this.out.not(holds), then, otherwise: Vec::new() });
            }
            this.expr(body)
        });
        let value = self.out.finish_merge(merge);
        self.out.emit(StmtKind::Loop { label, body });
        value
    }

    /// `break` to a label, or `return`.
    pub(super) fn leave(&mut self, source: Option<LabelId>, value: Option<&syntax::Expr>) -> Stop {
        match value.map_or(Ok(Value::UNIT), |value| self.expr(value)) {
            Ok(value) => self.leave_with(source, value),
            Err(stop) => stop,
        }
    }

    fn leave_with(&mut self, source: Option<LabelId>, mut value: Value) -> Stop {
        if source.is_none() {
            value = self.annotate(value, &self.frame.result.clone());
        }
        match self.frame.exits.iter_mut().rfind(|exit| exit.source == source) {
            Some(exit) => {
                self.out.arrive(&mut exit.merge, Ok(value));
                self.out.emit(StmtKind::Break(exit.label));
            }
            None => self.out.emit(StmtKind::Return),
        }
        Stop::Diverged
    }

    pub(super) fn next_round(&mut self, source: LabelId) -> Stop {
        if let Some(exit) = self.frame.exits.iter().rfind(|exit| exit.source == Some(source)) {
            self.out.emit(StmtKind::Continue(exit.label));
        }
        Stop::Diverged
    }
}
