//! Expressions.

use quote::ToTokens;
use syn::{Expr, parse_quote, parse_quote_spanned};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};
use tt_kernel_ir::syntax::{self, ExprKind};

use super::extent::extent;
use super::{Assumption, LinkSource, MAX_NESTING, Parser, plain};
use crate::Spans;

/// The structs that lowering builds by their names.
const STRUCTS: [&str; 6] = ["Core", "Cores", "Span", "MatmulBlock", "ChipCoord", "MeshId"];

impl Parser {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> syntax::Expr {
        let spans = extent(expr);
        if self.depth == MAX_NESTING {
            let what = format!("expressions nested more than {MAX_NESTING} deep");
            let reported = self.errors.iter().any(|error| error.diagnostic.message.ends_with(&what));
            let kind =
                if reported { ExprKind::Refused } else { self.refuse(spans, &what, "name some parts with `let`") };
            return self.node(spans, kind);
        }
        self.depth += 1;
        let parsed = match expr {
            Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) => {
                self.expr(inner)
            }
            _ => {
                let kind = self.expr_kind(expr, spans);
                self.node(spans, kind)
            }
        };
        self.depth -= 1;
        parsed
    }

    pub(super) fn boxed(&mut self, expr: &mut Expr) -> Box<syntax::Expr> {
        Box::new(self.expr(expr))
    }

    pub(super) fn list<'a>(&mut self, exprs: impl IntoIterator<Item = &'a mut Expr>) -> Vec<syntax::Expr> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr_kind(&mut self, expr: &mut Expr, spans: Spans) -> ExprKind {
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => self.path(path).unwrap_or_else(|| {
                *expr = parse_quote!(__tt::not_a_constant(#expr));
                ExprKind::Refused
            }),
            Expr::Unary(unary) => match unary.op {
                syn::UnOp::Deref(_) => ExprKind::Deref(self.boxed(&mut unary.expr)),
                syn::UnOp::Not(_) => ExprKind::Unary(UnOp::Not, self.boxed(&mut unary.expr)),
                _ => ExprKind::Unary(UnOp::Neg, self.boxed(&mut unary.expr)),
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => ExprKind::Cast(self.boxed(&mut cast.expr), self.ty(&cast.ty)),
            Expr::Assign(assign) => {
                let value = self.boxed(&mut assign.right);
                if matches!(*assign.left, Expr::Array(_) | Expr::Struct(_)) {
                    return self.refuse(spans, "this destructuring assignment", "assign the parts one by one");
                }
                ExprKind::Assign { place: self.boxed(&mut assign.left), op: None, value }
            }
            // The `_` of `_ = value`: a place that holds nothing.
            Expr::Infer(_) => ExprKind::Tuple(Vec::new()),
            Expr::Reference(e) => ExprKind::Reference { mutable: e.mutability.is_some(), to: self.boxed(&mut e.expr) },
            Expr::Tuple(tuple) => ExprKind::Tuple(self.list(&mut tuple.elems)),
            Expr::Array(array) => ExprKind::Array(self.list(&mut array.elems)),
            Expr::Repeat(e) => ExprKind::Repeat { element: self.boxed(&mut e.expr), len: self.boxed(&mut e.len) },
            Expr::Struct(e) if e.rest.is_some() => self.refuse(spans, "`..` in a struct", "write out every field"),
            Expr::Struct(e) => {
                let name = e.path.segments.last().map(|segment| plain(&segment.ident)).unwrap_or_default();
                let fields = e.fields.iter_mut().map(|field| (member(&field.member), self.expr(&mut field.expr)));
                let fields = fields.collect();
                if STRUCTS.contains(&name.as_str()) {
                    let ty = quote::format_ident!("{name}");
                    *expr =
                        parse_quote_spanned!(spans.0=> __tt::Pair(__tt::any::<__tt::dsl::#ty>(), #expr).same_type());
                }
                ExprKind::Struct { name, fields }
            }
            Expr::Field(field) => ExprKind::Field(self.boxed(&mut field.base), member(&field.member)),
            Expr::Index(index) => ExprKind::Index(self.boxed(&mut index.expr), self.boxed(&mut index.index)),
            Expr::Range(range) => {
                let (start, end, inclusive) = self.range(range);
                ExprKind::Range { start, end, inclusive }
            }
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Call(_) => self.call(expr),
            Expr::Macro(call) => self.macro_call(&mut call.mac),
            Expr::Closure(_) => self.refuse(spans, "closures", "write a `#[device]` function"),
            Expr::Unsafe(e) => self.refuse(e.unsafe_token.span, "`unsafe`", "`load` and `noc.store` reach L1 safely"),
            Expr::RawAddr(_) => self.refuse(spans, "raw pointers", "`load` and `noc.store` reach L1 safely"),
            Expr::Try(e) => self.refuse(e.question_token.span, "`?`", "a kernel stops a launch with `assert!`"),
            Expr::Const(e) => {
                self.refuse(e.const_token.span, "`const` blocks", "declare a `const` item, and name it here")
            }
            Expr::Let(e) => {
                self.refuse(e.let_token.span, "`if let` or `while let`", "use `match`, or compare with `==`")
            }
            Expr::Async(_) | Expr::Await(_) => {
                self.refuse(spans, "`async`", "transfers are asynchronous already; wait with a barrier")
            }
            _ => self.control(expr, spans),
        }
    }

    pub(super) fn range(
        &mut self,
        range: &mut syn::ExprRange,
    ) -> (Option<Box<syntax::Expr>>, Option<Box<syntax::Expr>>, bool) {
        let [start, end] =
            [&mut range.start, &mut range.end].map(|bound| bound.as_mut().map(|bound| self.boxed(bound)));
        (start, end, matches!(range.limits, syn::RangeLimits::Closed(_)))
    }

    pub(super) fn literal(&mut self, literal: &syn::Lit) -> ExprKind {
        let ty = Ty::from_name(literal.suffix());
        let float = |digits: &str| digits.parse().map_or(ExprKind::Refused, |value| ExprKind::Float(value, ty));
        match literal {
            _ if matches!(literal.suffix(), "u128" | "i128") => {
                self.refuse(literal.span(), "128-bit integers", "use `u64`")
            }
            syn::Lit::Int(int) if ty.is_some_and(Ty::is_float) => float(int.base10_digits()),
            // rustc reports a literal that no type of a kernel can hold.
            syn::Lit::Int(int) => int
                .base10_parse::<i128>()
                .ok()
                .filter(|value| value.unsigned_abs() <= u64::MAX.into())
                .map_or(ExprKind::Refused, |value| ExprKind::Int(value, ty)),
            syn::Lit::Float(value) => float(value.base10_digits()),
            syn::Lit::Bool(value) => ExprKind::Bool(value.value),
            syn::Lit::Byte(byte) => ExprKind::Int(byte.value().into(), Some(Ty::U8)),
            _ => self.refuse(
                literal.span(),
                "strings or characters",
                "text belongs in the format of `dprint!` or `assert!`",
            ),
        }
    }

    /// A variable or a constant. A lower-case name that is no variable is probably a typo, and has no link, so that
    /// rustc reports it once and with its suggestions.
    pub(super) fn path(&mut self, path: &syn::ExprPath) -> Option<ExprKind> {
        if let (None, Some(ident)) = (&path.qself, path.path.get_ident()) {
            let name = plain(ident);
            if let Some(binding) = self.lookup(ident) {
                return Some(ExprKind::Local(binding));
            } else if !is_constant_name(&name) && !self.const_params.contains(&name) {
                return None;
            }
        }
        if let Some((ty, limit)) = device_limit(path) {
            self.assume(Assumption::Limit { path: path.clone(), ty });
            return Some(limit);
        }
        Some(ExprKind::Constant(self.link(LinkSource::Constant {
            path: path.clone(),
            scope: self.scope(),
            local: None,
        })))
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> ExprKind {
        let (a, b) = (self.boxed(&mut binary.left), self.boxed(&mut binary.right));
        let text = binary.op.to_token_stream().to_string();
        match (text.as_str(), BinOp::from_text(&text)) {
            ("&&", _) => ExprKind::And(a, b),
            ("||", _) => ExprKind::Or(a, b),
            (_, Some(op)) => ExprKind::Binary(op, a, b),
            (_, None) => ExprKind::Assign { place: a, op: BinOp::from_text(text.trim_end_matches('=')), value: b },
        }
    }
}

/// The segments of a path, with the `T` of `<T>::name` as the first.
pub(super) fn path_names(path: &syn::ExprPath) -> Vec<String> {
    let owner = path.qself.as_ref().and_then(|qself| super::last_segment(&qself.ty));
    owner.into_iter().chain(&path.path.segments).map(|segment| plain(&segment.ident)).collect()
}

/// `usize::MAX` and its like. rustc would give those of the host, whose `usize` is wider than a core's.
fn device_limit(path: &syn::ExprPath) -> Option<(Ty, ExprKind)> {
    let [.., owner, name] = &path_names(path)[..] else { return None };
    let ty = Ty::from_name(owner).filter(|ty| matches!(ty, Ty::Usize | Ty::Isize))?;
    let limit = match name.as_str() {
        "MIN" => ExprKind::Int(ty.limits().0, Some(ty)),
        "MAX" => ExprKind::Int(ty.limits().1, Some(ty)),
        "BITS" => ExprKind::Int(ty.bits().into(), Some(Ty::U32)),
        _ => return None,
    };
    Some((ty, limit))
}

pub(super) fn is_constant_name(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

pub(super) fn member(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => plain(name),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}
