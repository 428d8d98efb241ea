//! A kernel's statements: the IR's tree, with the declarations and set-up calls that the passes add.

use tt_kernel_ir::ir::{Bounded, Expr, Inputs, Loc, Op, Printer, Stmt, StmtEffect, StmtKind, VarId, any, walk};

use super::Setup;

/// A statement of an exported kernel.
pub(crate) type Node = Stmt<Step>;

/// A statement that is neither an assignment nor control flow.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "the tree boxes each step, and most are operations")]
pub(crate) enum Step {
    Op(Op<Expr>),
    /// Starts the scope of a variable, which ends with the enclosing block.
    Declare(VarId),
    Setup(Setup),
}

impl From<Op<Expr>> for Step {
    fn from(op: Op<Expr>) -> Self {
        Self::Op(op)
    }
}

impl From<Setup> for Step {
    fn from(setup: Setup) -> Self {
        Self::Setup(setup)
    }
}

impl StmtEffect for Step {
    fn as_op(&self) -> Option<&Op<Expr>> {
        if let Self::Op(op) = self { Some(op) } else { None }
    }

    fn as_op_mut(&mut self) -> Option<&mut Op<Expr>> {
        if let Self::Op(op) = self { Some(op) } else { None }
    }

    fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        match self {
            Self::Op(op) => op.for_each_expr(visit),
            Self::Setup(setup) => setup.operands().iter().for_each(visit),
            Self::Declare(_) => {}
        }
    }

    fn edit_exprs(&mut self, edit: &mut dyn FnMut(&mut Expr)) {
        match self {
            Self::Op(op) => op.edit_exprs(edit),
            Self::Setup(setup) => setup.operands_mut().iter_mut().for_each(edit),
            Self::Declare(_) => {}
        }
    }

    fn show(&self, printer: &Printer<'_>) -> String {
        match self {
            Self::Op(op) => op.show(printer),
            Self::Setup(setup) => format!("setup {}", setup.show(printer)),
            Self::Declare(var) => format!("let {}", printer.var(*var)),
        }
    }
}

pub(crate) fn as_setup(node: &Node) -> Option<&Setup> {
    if let Some(Step::Setup(setup)) = node.as_effect() { Some(setup) } else { None }
}

/// The variable that `node` declares.
pub(crate) fn as_declaration(node: &Node) -> Option<VarId> {
    if let Some(Step::Declare(var)) = node.as_effect() { Some(*var) } else { None }
}

/// Whether `node` is a helper's block with nothing in it, which only marks where the helper was called.
pub(crate) fn is_helper_name(node: &Node) -> bool {
    matches!(&node.kind, StmtKind::Block { helper: Some(_), body, .. } if body.is_empty())
}

/// Every effect in `block`, in the order of the source.
pub(crate) fn ops(block: &[Node]) -> Vec<&Op<Expr>> {
    let mut found = Vec::new();
    walk(block, &mut |node| found.extend(node.as_op()));
    found
}

/// The source of the first statement of `block`, at any depth, for which `test` holds.
pub(crate) fn find(block: &[Node], test: &dyn Fn(&Node) -> bool) -> Option<Loc> {
    block
        .iter()
        .find_map(|node| test(node).then_some(node.loc).or_else(|| node.blocks().find_map(|inner| find(inner, test))))
}

/// The source of the first effect of `block`, at any depth, for which `test` holds.
pub(crate) fn find_op(block: &[Node], test: &dyn Fn(&Op<Expr>) -> bool) -> Option<Loc> {
    find(block, &|node| node.as_op().is_some_and(test))
}

/// As [`find`], but `test` is given a block and a position in it, so that it can look at the neighbours.
pub(crate) fn find_at(block: &[Node], test: &dyn Fn(&[Node], usize) -> bool) -> Option<Loc> {
    block.iter().enumerate().find_map(|(position, node)| {
        test(block, position).then_some(node.loc).or_else(|| node.blocks().find_map(|inner| find_at(inner, test)))
    })
}

/// Whether `op` is the check of a `load_in`.
pub(crate) fn is_stated_range(op: &Op<Expr>) -> bool {
    matches!(op, Op::Slice { what: Bounded::Stated(_), .. })
}

/// The NoC that `op` uses.
pub(crate) fn noc_of(op: &Op<Expr>) -> Option<u8> {
    match op {
        Op::Read { noc, .. }
        | Op::Write { noc, .. }
        | Op::SetState { noc, .. }
        | Op::Multicast { noc, .. }
        | Op::Zero { noc, .. }
        | Op::Barrier { noc, .. }
        | Op::SemaphoreSend { noc, .. }
        | Op::SemaphoreMulticast { noc, .. } => Some(*noc),
        Op::Fabric(op) => Some(op.noc),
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

/// Whether running `block` can change the value of `expr`.
pub(crate) fn changes(block: &[Node], expr: &Expr) -> bool {
    let mut changed = false;
    expr.for_each_var(&mut |var| changed |= any(block, &|node| node.assigned() == Some(var)));
    changed
}
