//! The statement tree and its walkers.
//!
//! The tree is generic over its effects. The IR's are [`Op`]s, and the exporter adds declarations and set-up calls.

use super::{Expr, Label, Loc, Op, Printer, VarId};

/// What a statement tree needs to know about its effects.
pub trait StmtEffect {
    /// The IR's operation, if this is one.
    fn as_op(&self) -> Option<&Op<Expr>>;

    /// The IR's operation, to change it.
    fn as_op_mut(&mut self) -> Option<&mut Op<Expr>>;

    /// Calls `visit` with each operand.
    fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr));

    /// Calls `edit` with each operand.
    fn edit_exprs(&mut self, edit: &mut dyn FnMut(&mut Expr));

    /// The effect as one line of text.
    fn show(&self, printer: &Printer<'_>) -> String;
}

impl StmtEffect for Op<Expr> {
    fn as_op(&self) -> Option<&Op<Expr>> {
        Some(self)
    }

    fn as_op_mut(&mut self) -> Option<&mut Op<Expr>> {
        Some(self)
    }

    fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        self.map(&mut |expr| visit(expr));
    }

    fn edit_exprs(&mut self, edit: &mut dyn FnMut(&mut Expr)) {
        *self = self.map(&mut |expr| {
            let mut expr = expr.clone();
            edit(&mut expr);
            expr
        });
    }

    fn show(&self, printer: &Printer<'_>) -> String {
        printer.op(&self.map(&mut |expr| printer.expr(expr)))
    }
}

/// A statement and its source.
#[derive(Clone, Debug)]
pub struct Stmt<E = Op<Expr>> {
    /// What it does.
    pub kind: StmtKind<E>,
    /// Where it came from.
    pub loc: Loc,
}

/// What a statement does.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum StmtKind<E = Op<Expr>> {
    /// Sets `var`, or its element `index`.
    Assign { var: VarId, index: Option<Expr>, value: Expr },
    /// Runs one of two blocks.
    If { condition: Expr, then: Vec<Stmt<E>>, otherwise: Vec<Stmt<E>> },
    /// Runs `body` for `var` in `(start..end).step_by(step)`. The three are evaluated once, and `step` is not 0.
    For { label: Label, var: VarId, start: Expr, end: Expr, step: Expr, body: Vec<Stmt<E>> },
    /// Runs `body` until it breaks.
    Loop { label: Label, body: Vec<Stmt<E>> },
    /// A labelled block, or the inlined body of `helper`.
    Block { label: Label, helper: Option<String>, body: Vec<Stmt<E>> },
    /// Leaves a loop or block.
    Break(Label),
    /// Starts the next round of a loop.
    Continue(Label),
    /// Ends the kernel.
    Return,
    /// An effect.
    Op(Box<E>),
}

impl<E> Stmt<E> {
    /// A statement that is an effect.
    pub fn effect(effect: impl Into<E>, loc: Loc) -> Self {
        Self { kind: StmtKind::Op(Box::new(effect.into())), loc }
    }

    /// `var = value`, or `var[index] = value`.
    pub fn assign(var: VarId, index: Option<Expr>, value: Expr, loc: Loc) -> Self {
        Self { kind: StmtKind::Assign { var, index, value }, loc }
    }

    /// `if condition { then } else { otherwise }`.
    pub fn branch(condition: Expr, then: Vec<Self>, otherwise: Vec<Self>, loc: Loc) -> Self {
        Self { kind: StmtKind::If { condition, then, otherwise }, loc }
    }

    /// The effect, if this statement is one.
    pub fn as_effect(&self) -> Option<&E> {
        if let StmtKind::Op(effect) = &self.kind { Some(effect) } else { None }
    }

    /// The label and body, if this statement is a loop.
    pub fn as_loop(&self) -> Option<(Label, &[Self])> {
        match &self.kind {
            StmtKind::For { label, body, .. } | StmtKind::Loop { label, body } => Some((*label, body)),
            _ => None,
        }
    }

    /// The label, if this statement is a loop or a block.
    pub fn label(&self) -> Option<Label> {
        match self.kind {
            StmtKind::For { label, .. } | StmtKind::Loop { label, .. } | StmtKind::Block { label, .. } => Some(label),
            _ => None,
        }
    }

    /// The blocks directly inside this statement.
    pub fn blocks(&self) -> impl Iterator<Item = &Vec<Self>> {
        let blocks = match &self.kind {
            StmtKind::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            StmtKind::For { body, .. } | StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                [Some(body), None]
            }
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The blocks directly inside this statement, to change them.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Vec<Self>> {
        let blocks = match &mut self.kind {
            StmtKind::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            StmtKind::For { body, .. } | StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                [Some(body), None]
            }
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The same statement with what `convert` gives for each effect in it. Where that is `None`, the effect goes.
    pub fn filter_map<T>(&self, convert: &mut dyn FnMut(&E) -> Option<T>) -> Option<Stmt<T>> {
        let mut block = |block: &[Self]| block.iter().filter_map(|stmt| stmt.filter_map(convert)).collect();
        let kind = match &self.kind {
            StmtKind::Assign { var, index, value } => {
                StmtKind::Assign { var: *var, index: index.clone(), value: value.clone() }
            }
            StmtKind::If { condition, then, otherwise } => {
                StmtKind::If { condition: condition.clone(), then: block(then), otherwise: block(otherwise) }
            }
            StmtKind::For { label, var, start, end, step, body } => {
                let [start, end, step] = [start, end, step].map(Expr::clone);
                StmtKind::For { label: *label, var: *var, start, end, step, body: block(body) }
            }
            StmtKind::Loop { label, body } => StmtKind::Loop { label: *label, body: block(body) },
            StmtKind::Block { label, helper, body } => {
                StmtKind::Block { label: *label, helper: helper.clone(), body: block(body) }
            }
            StmtKind::Break(label) => StmtKind::Break(*label),
            StmtKind::Continue(label) => StmtKind::Continue(*label),
            StmtKind::Return => StmtKind::Return,
            StmtKind::Op(effect) => StmtKind::Op(Box::new(convert(effect)?)),
        };
        Some(Stmt { kind, loc: self.loc })
    }
}

impl<E: StmtEffect> Stmt<E> {
    /// The IR's operation, if this statement is one.
    pub fn as_op(&self) -> Option<&Op<Expr>> {
        self.as_effect()?.as_op()
    }

    /// The IR's operation, to change it.
    pub fn as_op_mut(&mut self) -> Option<&mut Op<Expr>> {
        if let StmtKind::Op(effect) = &mut self.kind { effect.as_op_mut() } else { None }
    }

    /// Calls `visit` with each expression that this statement holds, leaving out those of its blocks.
    pub fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        match &self.kind {
            StmtKind::Assign { index, value, .. } => index.iter().chain([value]).for_each(visit),
            StmtKind::If { condition, .. } => visit(condition),
            StmtKind::For { start, end, step, .. } => [start, end, step].into_iter().for_each(visit),
            StmtKind::Op(effect) => effect.for_each_expr(visit),
            StmtKind::Loop { .. } | StmtKind::Block { .. } => {}
            StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => {}
        }
    }

    /// Calls `edit` with each expression that this statement holds, leaving out those of its blocks.
    pub fn edit_exprs(&mut self, edit: &mut dyn FnMut(&mut Expr)) {
        match &mut self.kind {
            StmtKind::Assign { index, value, .. } => index.iter_mut().chain([value]).for_each(edit),
            StmtKind::If { condition, .. } => edit(condition),
            StmtKind::For { start, end, step, .. } => [start, end, step].into_iter().for_each(edit),
            StmtKind::Op(effect) => effect.edit_exprs(edit),
            StmtKind::Loop { .. } | StmtKind::Block { .. } => {}
            StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return => {}
        }
    }

    /// Calls `visit` with each variable that this statement reads, leaving out its blocks.
    pub fn for_each_read(&self, visit: &mut dyn FnMut(VarId)) {
        self.for_each_expr(&mut |expr| expr.for_each_var(visit));
    }

    /// The variable that this statement itself sets.
    pub fn assigned(&self) -> Option<VarId> {
        match (&self.kind, self.as_op()) {
            (StmtKind::Assign { var, .. } | StmtKind::For { var, .. }, _) => Some(*var),
            (_, Some(Op::Load { to, .. } | Op::SemaphoreLoad { to, .. })) => Some(*to),
            _ => None,
        }
    }
}

impl Expr {
    /// Calls `visit` with each variable that this expression reads.
    pub fn for_each_var(&self, visit: &mut dyn FnMut(VarId)) {
        self.walk(&mut |inner| {
            if let Self::Var(var) | Self::Element(var, _) = inner {
                visit(*var);
            }
        });
    }

    /// Calls `edit` with every expression inside this one, and then with this one.
    pub fn edit_inside_out(&mut self, edit: &mut dyn FnMut(&mut Self)) {
        for operand in self.operands_mut() {
            operand.edit_inside_out(edit);
        }
        edit(self);
    }
}

/// Calls `visit` with every statement of `block`, outer ones first.
pub fn walk<'a, E>(block: &'a [Stmt<E>], visit: &mut dyn FnMut(&'a Stmt<E>)) {
    for stmt in block {
        visit(stmt);
        for inner in stmt.blocks() {
            walk(inner, visit);
        }
    }
}

/// Calls `edit` with every statement of `block`, outer ones first.
pub fn walk_mut<E>(block: &mut [Stmt<E>], edit: &mut dyn FnMut(&mut Stmt<E>)) {
    for stmt in block {
        edit(stmt);
        for inner in stmt.blocks_mut() {
            walk_mut(inner, edit);
        }
    }
}

/// Calls `edit` with every expression in `block` at any depth, operands before their operator.
pub fn edit_all_exprs<E: StmtEffect>(block: &mut [Stmt<E>], edit: &mut dyn FnMut(&mut Expr)) {
    walk_mut(block, &mut |stmt| stmt.edit_exprs(&mut |expr| expr.edit_inside_out(edit)));
}

/// Replaces every statement of `block` with what `replace` gives for it, inner ones first.
pub fn rewrite<E>(block: &mut Vec<Stmt<E>>, replace: &mut dyn FnMut(Stmt<E>) -> Vec<Stmt<E>>) {
    for mut stmt in std::mem::take(block) {
        for inner in stmt.blocks_mut() {
            rewrite(inner, replace);
        }
        block.extend(replace(stmt));
    }
}

/// Whether `test` holds for some statement of `block`, at any depth.
pub fn any<E>(block: &[Stmt<E>], test: &dyn Fn(&Stmt<E>) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().any(|inner| any(inner, test)))
}
