//! Where an expression starts and ends, without printing its tokens.

use proc_macro2::Span;
use syn::Expr;

use crate::Spans;

/// The extent of an expression. For one that has a block, it is only the keyword.
pub(super) fn extent(expr: &Expr) -> Spans {
    Spans(edge(expr, true), edge(expr, false))
}

fn edge(mut expr: &Expr, first: bool) -> Span {
    loop {
        expr = match (expr, first) {
            (Expr::Assign(e), true) => &e.left,
            (Expr::Assign(e), false) => &e.right,
            (Expr::Binary(e), true) => &e.left,
            (Expr::Binary(e), false) => &e.right,
            (Expr::Call(e), true) => &e.func,
            (Expr::Cast(e), true) => &e.expr,
            (Expr::Field(e), true) => &e.base,
            (Expr::Index(e), true) => &e.expr,
            (Expr::MethodCall(e), true) => &e.receiver,
            (Expr::Reference(e), false) => &e.expr,
            (Expr::Unary(e), false) => &e.expr,
            (Expr::Group(e), _) => &e.expr,
            (Expr::Call(e), false) => return e.paren_token.span.join(),
            (Expr::MethodCall(e), false) => return e.paren_token.span.join(),
            (Expr::Index(e), false) => return e.bracket_token.span.join(),
            (Expr::Reference(e), true) => return e.and_token.span,
            (Expr::Paren(e), _) => return e.paren_token.span.join(),
            (Expr::Tuple(e), _) => return e.paren_token.span.join(),
            (Expr::Array(e), _) => return e.bracket_token.span.join(),
            (Expr::Block(e), _) => return e.block.brace_token.span.open(),
            (Expr::If(e), _) => return e.if_token.span,
            (Expr::Match(e), _) => return e.match_token.span,
            (Expr::ForLoop(e), _) => return e.for_token.span,
            (Expr::While(e), _) => return e.while_token.span,
            (Expr::Loop(e), _) => return e.loop_token.span,
            (_, true) => return Spans::of(expr).0,
            (_, false) => return Spans::of(expr).1,
        };
    }
}
