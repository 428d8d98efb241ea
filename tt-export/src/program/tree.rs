//! A kernel's statements: those of the IR, and the declarations and set-up calls that the passes add.

use tt_kernel_ir::ir::{Expr, Inputs, Label, Loc, Op, VarId};

use super::Setup;

/// A statement and its source.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub loc: Loc,
}

/// What a statement does. The variants that the IR also has mean what they mean there.
#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// Starts the scope of a variable, which ends with the enclosing block.
    Declare(VarId),
    Assign {
        var: VarId,
        index: Option<Expr>,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Node>,
        otherwise: Vec<Node>,
    },
    For {
        label: Label,
        var: VarId,
        start: Expr,
        end: Expr,
        step: Expr,
        body: Vec<Node>,
    },
    Loop {
        label: Label,
        body: Vec<Node>,
    },
    Block {
        label: Label,
        helper: Option<String>,
        body: Vec<Node>,
    },
    Break(Label),
    Continue(Label),
    Return,
    Op(Box<Op<Expr>>),
    Setup(Box<Setup>),
}

impl Node {
    pub fn op(op: Op<Expr>, loc: Loc) -> Self {
        Self { kind: Kind::Op(Box::new(op)), loc }
    }

    pub fn setup(setup: Setup, loc: Loc) -> Self {
        Self { kind: Kind::Setup(Box::new(setup)), loc }
    }

    pub fn assign(var: VarId, index: Option<Expr>, value: Expr, loc: Loc) -> Self {
        Self { kind: Kind::Assign { var, index, value }, loc }
    }

    pub fn branch(condition: Expr, then: Vec<Self>, otherwise: Vec<Self>, loc: Loc) -> Self {
        Self { kind: Kind::If { condition, then, otherwise }, loc }
    }

    pub fn as_op(&self) -> Option<&Op<Expr>> {
        if let Kind::Op(op) = &self.kind { Some(op) } else { None }
    }

    /// Whether this is a helper's block with nothing in it, which only marks where the helper was called.
    pub fn is_helper_name(&self) -> bool {
        matches!(&self.kind, Kind::Block { helper: Some(_), body, .. } if body.is_empty())
    }

    /// The label and body of a loop.
    pub fn as_loop(&self) -> Option<(Label, &[Self])> {
        match &self.kind {
            Kind::For { label, body, .. } | Kind::Loop { label, body } => Some((*label, body)),
            _ => None,
        }
    }

    /// The blocks directly inside this statement.
    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match &self.kind {
            Kind::If { then, otherwise, .. } => vec![then, otherwise],
            Kind::For { body, .. } | Kind::Loop { body, .. } | Kind::Block { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match &mut self.kind {
            Kind::If { then, otherwise, .. } => vec![then, otherwise],
            Kind::For { body, .. } | Kind::Loop { body, .. } | Kind::Block { body, .. } => vec![body],
            _ => Vec::new(),
        }
    }

    /// Calls `visit` with each variable that this statement reads, leaving out its blocks.
    pub fn for_each_read(&self, visit: &mut dyn FnMut(VarId)) {
        self.for_each_expr(&mut |expr| for_each_var(expr, visit));
    }

    /// Calls `read` with each expression of this statement, leaving out its blocks.
    pub fn for_each_expr(&self, mut read: &mut dyn FnMut(&Expr)) {
        match &self.kind {
            Kind::Assign { index, value, .. } => index.iter().chain([value]).for_each(read),
            Kind::If { condition, .. } => read(condition),
            Kind::For { start, end, step, .. } => [start, end, step].into_iter().for_each(read),
            Kind::Op(op) => drop(op.map(&mut read)),
            Kind::Setup(setup) => setup.operands().iter().for_each(read),
            _ => {}
        }
    }

    /// Calls `edit` with each expression of this statement, leaving out its blocks and set-up calls.
    pub fn edit_exprs(&mut self, edit: &mut dyn FnMut(&mut Expr)) {
        match &mut self.kind {
            Kind::Assign { index, value, .. } => index.iter_mut().chain([value]).for_each(edit),
            Kind::If { condition, .. } => edit(condition),
            Kind::For { start, end, step, .. } => [start, end, step].into_iter().for_each(edit),
            Kind::Op(op) => {
                **op = op.map(&mut |expr| {
                    let mut expr = expr.clone();
                    edit(&mut expr);
                    expr
                });
            }
            _ => {}
        }
    }

    /// The variable that this statement itself sets.
    pub fn assigned(&self) -> Option<VarId> {
        match (&self.kind, self.as_op()) {
            (Kind::Assign { var, .. } | Kind::For { var, .. }, _) | (_, Some(Op::Load { to: var, .. })) => Some(*var),
            _ => None,
        }
    }
}

/// Calls `visit` with every statement of `block`, in the order of the source.
pub(crate) fn walk<'a>(block: &'a [Node], visit: &mut dyn FnMut(&'a Node)) {
    for node in block {
        visit(node);
        node.blocks().into_iter().for_each(|inner| walk(inner, visit));
    }
}

pub(crate) fn walk_mut(block: &mut [Node], visit: &mut dyn FnMut(&mut Node)) {
    for node in block {
        visit(node);
        node.blocks_mut().into_iter().for_each(|inner| walk_mut(inner, visit));
    }
}

/// Replaces every statement of `block` with what `replace` gives for it, inner ones first.
pub(crate) fn rewrite(block: &mut Vec<Node>, replace: &mut dyn FnMut(Node) -> Vec<Node>) {
    for mut node in std::mem::take(block) {
        node.blocks_mut().into_iter().for_each(|inner| rewrite(inner, replace));
        block.extend(replace(node));
    }
}

/// Whether `test` holds for some statement of `block`, at any depth.
pub(crate) fn any(block: &[Node], test: &dyn Fn(&Node) -> bool) -> bool {
    block.iter().any(|node| test(node) || node.blocks().into_iter().any(|inner| any(inner, test)))
}

/// Every effect in `block`, in the order of the source.
pub(crate) fn ops(block: &[Node]) -> Vec<&Op<Expr>> {
    let mut found = Vec::new();
    walk(block, &mut |node| found.extend(node.as_op()));
    found
}

/// The NoC that `op` uses.
pub(crate) fn noc_of(op: &Op<Expr>) -> Option<u8> {
    match op {
        Op::Read { noc, .. }
        | Op::Write { noc, .. }
        | Op::Multicast { noc, .. }
        | Op::Zero { noc, .. }
        | Op::Barrier { noc, .. }
        | Op::SemaphoreSend { noc, .. }
        | Op::SemaphoreMulticast { noc, .. } => Some(*noc),
        _ => None,
    }
}

/// The buffers that the unpacker reads for `op`.
pub(crate) fn unpacked(op: &Op<Expr>) -> Vec<&Expr> {
    match op {
        Op::Math { inputs: Inputs::Tile(a), .. } => vec![&a.resource],
        Op::Math { inputs: Inputs::Tiles(a, b), .. } => vec![&a.resource, &b.resource],
        Op::Matmul(block) => vec![&block.a.resource, &block.b.resource],
        Op::Tilize { from, .. } | Op::Untilize { from, .. } => vec![&from.resource],
        _ => Vec::new(),
    }
}

pub(crate) fn for_each_var(expr: &Expr, visit: &mut dyn FnMut(VarId)) {
    expr.walk(&mut |inner| {
        if let Expr::Var(var) | Expr::Element(var, _) = inner {
            visit(*var);
        }
    });
}

/// Whether running `block` can change the value of `expr`.
pub(crate) fn changes(block: &[Node], expr: &Expr) -> bool {
    let mut changed = false;
    for_each_var(expr, &mut |var| changed |= any(block, &|node| node.assigned() == Some(var)));
    changed
}

/// Calls `edit` with `expr` and every expression inside it, inner ones first.
pub(crate) fn edit_inside_out(expr: &mut Expr, edit: &mut dyn FnMut(&mut Expr)) {
    expr.operands_mut().iter_mut().for_each(|operand| edit_inside_out(operand, edit));
    edit(expr);
}
