//! The device program: structured control flow over scalar variables, with an [`Op`] for each effect.
//!
//! Helpers are inlined and every handle is taken apart into scalars, so a window is a buffer and a count, and a
//! buffer is a number that may be chosen at run time.

mod expr;
mod fabric;
mod op;
mod operand;
mod param;
mod print;
pub(crate) mod simplify;

pub use crate::shape::Shape;
pub use expr::{Axis, Expr, Fact};
pub use fabric::{Channel, FABRIC_WORDS, FabricAction, FabricOp, Increment, Packet, Route, RouteKind};
pub use op::{Barrier, Bounded, FormatRef, Inputs, MatmulBlock, Op, Piece};
pub use operand::{Far, Rect, Region, Side, Tile};
pub use param::{Access, End, PageType, Param, ParamKind, Role, View};

use crate::scalar::Ty;
use crate::{Diagnostic, Location};

crate::id! {
    /// An index into [`Function::vars`].
    pub struct VarId;
    /// An index into [`Function::origins`].
    pub struct Loc;
    /// A loop or block that can be left or continued, numbered within its function.
    pub struct Label;
    /// An index into [`Function::params`].
    pub struct ParamId;
}

/// A kernel's body, or a formula such as the depth of a buffer.
#[derive(Clone, Debug)]
pub struct Function {
    /// The user's name for it.
    pub name: String,
    /// Where it is declared.
    pub loc: Loc,
    /// Its parameters. A value of type [`Ty::Resource`] is an index into these.
    pub params: Vec<Param>,
    /// Its variables. All have the scope of the whole function, and are assigned before they are read.
    pub vars: Vec<Var>,
    /// Its statements.
    pub body: Vec<Stmt>,
    /// The scalars that a formula yields.
    pub results: Vec<VarId>,
    /// The source of each statement and operator.
    pub origins: Vec<Origin>,
}

/// A scalar variable, or an array of them.
#[derive(Clone, Debug)]
pub struct Var {
    /// Derived from the user's name where there is one. Not unique.
    pub name: String,
    /// The type of the variable, or of its elements.
    pub ty: Ty,
    /// The length, for an array.
    pub len: Option<u32>,
    /// Whether simplification must keep it: the user declared it, or it carries a value out of a branch or loop.
    pub kept: bool,
}

/// Where a piece of the program came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The place in the source.
    pub location: Location,
    /// The call that inlined it, if it lies in a helper.
    pub call: Option<Loc>,
    /// The [`crate::syntax::Linked::id`] of the function that it lies in.
    pub function: u32,
    /// Its site in that function.
    pub site: crate::syntax::SiteId,
}

/// A statement and its source.
#[derive(Clone, Debug)]
pub struct Stmt {
    /// What it does.
    pub kind: StmtKind,
    /// Where it came from.
    pub loc: Loc,
}

/// What a statement does.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum StmtKind {
    /// Sets `var`, or its element `index`.
    Assign { var: VarId, index: Option<Expr>, value: Expr },
    /// Runs one of two blocks.
    If { condition: Expr, then: Vec<Stmt>, otherwise: Vec<Stmt> },
    /// Runs `body` for `var` in `(start..end).step_by(step)`. The three are evaluated once, and `step` is not 0.
    For { label: Label, var: VarId, start: Expr, end: Expr, step: Expr, body: Vec<Stmt> },
    /// Runs `body` until it breaks.
    Loop { label: Label, body: Vec<Stmt> },
    /// A labelled block, or the inlined body of `helper`.
    Block { label: Label, helper: Option<String>, body: Vec<Stmt> },
    /// Leaves a loop or block.
    Break(Label),
    /// Starts the next round of a loop.
    Continue(Label),
    /// Ends the kernel.
    Return,
    /// An effect.
    Op(Box<Op<Expr>>),
}

impl Stmt {
    /// The blocks directly inside this statement.
    pub fn blocks(&self) -> impl Iterator<Item = &Vec<Stmt>> {
        let (first, second) = match &self.kind {
            StmtKind::If { then, otherwise, .. } => (Some(then), Some(otherwise)),
            StmtKind::For { body, .. } | StmtKind::Loop { body, .. } | StmtKind::Block { body, .. } => {
                (Some(body), None)
            }
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Calls `visit` with each expression that this statement holds, leaving out those of its blocks.
    pub fn for_each_expr(&self, visit: &mut dyn FnMut(&Expr)) {
        match &self.kind {
            StmtKind::Assign { index, value, .. } => index.iter().chain([value]).for_each(visit),
            StmtKind::If { condition, .. } => visit(condition),
            StmtKind::For { start, end, step, .. } => [start, end, step].into_iter().for_each(visit),
            StmtKind::Op(op) => drop(op.map(&mut |expr| visit(expr))),
            _ => {}
        }
    }

    /// The variable that this statement itself sets.
    pub fn assigned(&self) -> Option<VarId> {
        match &self.kind {
            StmtKind::Assign { var, .. } | StmtKind::For { var, .. } => Some(*var),
            StmtKind::Op(op) => match **op {
                Op::Load { to, .. } => Some(to),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Calls `visit` with every statement of `block`, outer ones first.
pub fn walk<'a>(block: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    for stmt in block {
        visit(stmt);
        stmt.blocks().for_each(|inner| walk(inner, visit));
    }
}

/// Whether a line is one of `tt_kernel::helpers`, wherever Cargo keeps that crate.
pub fn is_in_prelude(location: &Location) -> bool {
    let mut parts = location.file.rsplit(['/', '\\']);
    parts.by_ref().take(2).eq(["helpers.rs", "src"])
        && parts.next().and_then(|folder| folder.strip_prefix("tt-kernel")).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('-').is_some_and(|version| version.starts_with(char::is_numeric))
        })
}

impl Function {
    /// The source of `loc`.
    pub fn location(&self, loc: Loc) -> &Location {
        &self.origins[loc].location
    }

    /// Adds `loc` to an error, and after it the calls that led there. The user's own line comes before the prelude's.
    pub fn label(&self, error: Diagnostic, loc: Loc, message: impl Into<String>) -> Diagnostic {
        let calls = std::iter::successors(Some(loc), |loc| self.origins[*loc].call);
        let frames: Vec<_> = calls.map(|loc| self.location(loc)).collect();
        let own = frames.iter().position(|frame| !is_in_prelude(frame)).unwrap_or(0);
        let error = error.label(frames[own], message);
        let error =
            frames[..own].iter().take(1).fold(error, |error, inner| error.label(inner, "at this line of the helper"));
        frames[own + 1..].iter().fold(error, |error, call| error.label(call, "in this call"))
    }
}
