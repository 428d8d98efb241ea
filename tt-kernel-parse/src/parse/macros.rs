//! The macros that kernels can use, and their format strings.

use proc_macro2::Ident;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Expr, Token, parse_quote};
use tt_kernel_ir::scalar::{BinOp, UnOp};
use tt_kernel_ir::syntax::{self, ExprKind, Pattern, Piece, Stmt, Style, Type};

use super::written;
use super::{Assumption, Parser, plain};
use crate::Spans;

impl Parser<'_> {
    pub(super) fn macro_call(&mut self, call: &mut syn::Macro) -> ExprKind {
        let spans = Spans::of(call);
        let name = call.path.segments.last().map(|segment| plain(&segment.ident)).unwrap_or_default();
        let name = name.strip_prefix("debug_").filter(|rest| rest.starts_with("assert")).unwrap_or(&name);
        if !matches!(name, "dprint" | "assert" | "assert_eq" | "assert_ne" | "panic" | "unreachable" | "matches") {
            let help = match name {
                "println" | "print" | "eprintln" | "dbg" => "print from a kernel with `dprint!`",
                "vec" => "use an array; kernels have no heap",
                _ => {
                    "the macros that kernels have are `dprint!`, `assert!`, `assert_eq!`, `assert_ne!`, `matches!`, `panic!` and `unreachable!`"
                }
            };
            return self.refuse(Spans(spans.0, call.bang_token.span), &format!("`{name}!`"), help);
        }
        self.assume(Assumption::Macro { path: call.path.clone() });
        if name == "matches" {
            return self.matches(call, spans);
        }
        // rustc reports arguments that do not parse.
        let Ok(mut list) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) else {
            return ExprKind::Refused;
        };
        // On the host the default message would show the condition as it is wrapped for rustc.
        if let ("assert", Some(condition), 1) = (name, list.first(), list.len()) {
            let text = format!("`{}` does not hold", written(condition)).replace('{', "{{").replace('}', "}}");
            list.push(parse_quote!(#text));
            call.path = syn::parse_quote_spanned!(spans.0=> ::core::assert);
        }
        let mut arguments: Vec<_> = list.iter_mut().collect();
        let kind = match (name, &mut arguments[..]) {
            ("dprint", message) => ExprKind::Print(self.message(message)),
            ("panic" | "unreachable", []) => ExprKind::Fail(vec![Piece::Text(format!("it reached `{name}!`"))]),
            ("panic" | "unreachable", message) => ExprKind::Fail(self.message(message)),
            ("assert", [condition, message @ ..]) => {
                let condition = self.expr(condition);
                let message = self.message(message);
                self.unless(spans, condition, message)
            }
            (_, [left, right, message @ ..]) => {
                self.comparison(spans, if name == "assert_eq" { BinOp::Eq } else { BinOp::Ne }, [left, right], message)
            }
            _ => ExprKind::Refused,
        };
        call.tokens = list.into_token_stream();
        kind
    }

    fn matches(&mut self, call: &mut syn::Macro, spans: Spans) -> ExprKind {
        let arguments = |input: syn::parse::ParseStream<'_>| {
            let value: Expr = input.parse()?;
            input.parse::<Token![,]>()?;
            let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
            let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((value, pattern, guard))
        };
        let Ok((mut written, pattern, guard)) = call.parse_body_with(arguments) else { return ExprKind::Refused };
        let guard = guard.into_iter();
        let Ok(mut arm) = syn::parse2::<syn::Arm>(quote::quote!(#pattern #(if #guard)* => ())) else {
            return ExprKind::Refused;
        };
        let value = self.boxed(&mut written);
        let matching =
            self.scoped(|this| this.arm(&value, &mut arm.pat, |this| this.node(spans, ExprKind::Bool(true))));
        let other = syntax::Arm { pattern: Pattern::Wild, guard: None, body: self.node(spans, ExprKind::Bool(false)) };
        let pattern = &arm.pat;
        call.tokens = quote::quote!(#written, #pattern);
        ExprKind::Match { value, arms: vec![matching, other] }
    }

    fn unless(&mut self, spans: Spans, condition: syntax::Expr, message: Vec<Piece>) -> ExprKind {
        let condition = Box::new(self.node(spans, ExprKind::Unary(UnOp::Not, Box::new(condition))));
        ExprKind::If { condition, then: Box::new(self.node(spans, ExprKind::Fail(message))), otherwise: None }
    }

    fn comparison(&mut self, spans: Spans, op: BinOp, sides: [&mut Expr; 2], message: &mut [&mut Expr]) -> ExprKind {
        let text =
            format!("`{} {} {}` does not hold: the two are ", written(&*sides[0]), op.text(), written(&*sides[1]));
        let mut stmts = Vec::new();
        let [left, right] = sides.map(|side| {
            let value = Some(self.expr(side));
            let binding = self.scoped(|this| this.declare("side".into(), false, spans.0));
            stmts.push(Stmt::Let { pattern: Pattern::Bind(binding), ty: Type::Inferred, value });
            self.node(spans, ExprKind::Local(binding))
        });
        let condition = self.node(spans, ExprKind::Binary(op, Box::new(left.clone()), Box::new(right.clone())));
        let values = [Piece::Value(left, Style::Debug), Piece::Text(" and ".into()), Piece::Value(right, Style::Debug)];
        let message =
            if message.is_empty() { [&[Piece::Text(text)], &values[..]].concat() } else { self.message(message) };
        let check = self.unless(spans, condition, message);
        stmts.push(Stmt::Expr(self.node(spans, check)));
        ExprKind::Block { label: None, stmts, tail: None }
    }

    /// A format string and its arguments. rustc reports a string that is malformed or lacks an argument.
    fn message(&mut self, arguments: &mut [&mut Expr]) -> Vec<Piece> {
        let Some((written, arguments)) = arguments.split_first_mut() else { return Vec::new() };
        let Ok(format) = syn::parse2::<syn::LitStr>(written.to_token_stream()) else {
            self.refuse(Spans::of(written), "this as a format", "write a string literal");
            return Vec::new();
        };
        let rename = |part: &str| {
            part.replace("{self:", &format!("{{{}:", self.self_name))
                .replace("{self}", &format!("{{{}}}", self.self_name))
        };
        let renamed = format.value().split("{{").map(rename).collect::<Vec<_>>().join("{{");
        if renamed != format.value() {
            let renamed = syn::LitStr::new(&renamed, format.span());
            **written = parse_quote!(#renamed);
        }
        let mut values: Vec<_> = (arguments.iter_mut())
            .map(|argument| match argument {
                Expr::Assign(named) => (named.left.to_token_stream().to_string(), self.expr(&mut named.right)),
                positional => (String::new(), self.expr(positional)),
            })
            .collect();
        let (mut pieces, mut next) = (Vec::new(), 0..);
        for (text, placeholder) in split_format(&format.value()) {
            pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
            let Some(placeholder) = placeholder else { continue };
            let (name, spec) = placeholder.split_once(':').unwrap_or((&placeholder, ""));
            let position = if name.is_empty() { next.next() } else { name.parse().ok() };
            let value = match position.or_else(|| values.iter().position(|(known, _)| known == name)) {
                Some(position) => values.get_mut(position).map(|(_, value)| self.evaluated_once(value)),
                None => self.captured(name, &format),
            };
            let style = style(spec).unwrap_or_else(|| {
                self.refuse(
                    format.span(),
                    &format!("the format `{{:{spec}}}`"),
                    "use `{}`, `{:?}`, `{:x}`, `{:#x}` or `{:.3}`",
                );
                Style::Plain
            });
            pieces.extend(value.map(|value| Piece::Value(value, style)));
        }
        pieces
    }

    /// An argument for one placeholder. If evaluating it can have effects, what is left for the next is its value.
    fn evaluated_once(&mut self, argument: &mut syntax::Expr) -> syntax::Expr {
        use ExprKind::{Apply, Assign, Block, Builtin, Call, Fail, Local, Method, Print};
        let has_effects = |kind: &ExprKind| match kind {
            Method(call) => {
                call.link.is_some()
                    || call.name.intrinsic().is_some_and(|method| method.is_of(tt_kernel_ir::dsl::Family::Option))
            }
            _ => matches!(
                kind,
                Apply(..) | Assign { .. } | Block { .. } | Builtin(..) | Call { .. } | Fail(_) | Print(_)
            ),
        };
        if !argument.contains(&has_effects) {
            return argument.clone();
        }
        let (site, span) = (argument.site, self.spans[argument.site].0);
        let binding = self.scoped(|this| this.declare("shown".into(), false, span));
        let value = Some(std::mem::replace(argument, syntax::Expr { kind: Local(binding), site }));
        let stmts = vec![Stmt::Let { pattern: Pattern::Bind(binding), ty: Type::Inferred, value }];
        syntax::Expr { kind: Block { label: None, stmts, tail: Some(Box::new(argument.clone())) }, site }
    }

    fn captured(&mut self, name: &str, format: &syn::LitStr) -> Option<syntax::Expr> {
        let mut ident: Ident = syn::parse::Parser::parse_str(syn::ext::IdentExt::parse_any, name).ok()?;
        ident.set_span(format.span());
        let kind = self.path(&syn::parse2(quote::quote!(#ident)).ok()?)?;
        Some(self.node(format.span(), kind))
    }
}

/// Cuts a format string into runs of text, each with the inside of the `{..}` that follows it.
fn split_format(format: &str) -> Vec<(String, Option<String>)> {
    let (mut runs, mut text, mut chars) = (Vec::new(), String::new(), format.chars().peekable());
    while let Some(char) = chars.next() {
        let doubled = matches!(char, '{' | '}') && chars.next_if_eq(&char).is_some();
        if char == '{' && !doubled {
            let inside: String = chars.by_ref().take_while(|char| *char != '}').collect();
            runs.push((std::mem::take(&mut text), Some(inside.trim().to_owned())));
        } else {
            text.push(char);
        }
    }
    runs.push((text, None));
    runs
}

fn style(spec: &str) -> Option<Style> {
    match spec.trim_end_matches('?') {
        "" => Some(if spec.is_empty() { Style::Plain } else { Style::Debug }),
        "x" => Some(Style::Hex { prefix: false }),
        "#x" => Some(Style::Hex { prefix: true }),
        other => other.strip_prefix('.')?.parse().ok().map(Style::Decimals),
    }
}
