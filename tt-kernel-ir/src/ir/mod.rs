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
mod simplify;
mod stmt;
mod type_name;
mod vector;

pub use crate::shape::Shape;
pub use expr::{Axis, Expr, Fact};
pub use fabric::{Channel, FABRIC_WORDS, FabricAction, FabricOp, Increment, Packet, Route, RouteKind};
pub use op::{Barrier, Bounded, FormatRef, Inputs, MatmulBlock, Op, Piece, Sort};
pub use operand::{Far, Rect, Region, Side, Tile, TransferMode, TransferWay, USUAL_CHANNEL, VIRTUAL_CHANNELS};
pub use param::{Access, End, PageType, Param, ParamKind, Role, View};
pub use print::Printer;
pub use simplify::simplify;
pub use stmt::{Stmt, StmtEffect, StmtKind, any, edit_all_exprs, rewrite, walk, walk_mut};
pub use vector::{VectorCall, VectorFunction, VectorInput};

use crate::scalar::Ty;
use crate::{Diagnostic, Location, OwnType};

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
    /// The enum whose tag it holds, so that a printer can name the variants.
    pub tag_of: Option<OwnType>,
}

/// Where a piece of the program came from.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The place in the source.
    pub location: Location,
    /// The call that inlined it, if it lies in a helper.
    pub call: Option<Loc>,
    /// The [`crate::syntax::Linked::id`] of the function that it lies in. If the macro does not have that function's
    /// tokens, this and `site` are those of the call.
    pub function: u32,
    /// Its site in that function.
    pub site: crate::syntax::SiteId,
    /// Whether it is a `grow_to`, `pop_first` or `push_first`, whose window is open both before and after.
    pub keeps_window: bool,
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
