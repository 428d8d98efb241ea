//! Where an expression starts and ends, without printing its tokens.

use proc_macro2::{Delimiter, Spacing, Span, TokenTree};
use quote::ToTokens;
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

/// Tokens as the user spaced them, on one line.
pub(crate) fn written(tokens: &dyn ToTokens) -> String {
    let (mut text, mut previous) = (String::new(), None::<TokenTree>);
    for token in tokens.to_token_stream() {
        let joined = matches!(&previous, Some(TokenTree::Punct(punct)) if punct.spacing() == Spacing::Joint);
        if !joined && previous.is_some_and(|previous| previous.span().end() != token.span().start()) {
            text.push(' ');
        }
        text += &match &token {
            TokenTree::Group(group) => match (group.delimiter(), written(&group.stream())) {
                (Delimiter::Parenthesis, inside) => format!("({inside})"),
                (Delimiter::Bracket, inside) => format!("[{inside}]"),
                (Delimiter::Brace, inside) => format!("{{ {inside} }}"),
                (Delimiter::None, inside) => inside,
            },
            other => other.to_string(),
        };
        previous = Some(token);
    }
    text
}
