//! Expressions.

use quote::{ToTokens, quote_spanned};
use syn::{Expr, parse_quote};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp};
use tt_kernel_ir::syntax::{self, ExprKind};

use super::extent::extent;
use super::ties::hidden;
use super::{Assumption, LinkSource, MAX_NESTING, Parser, plain};
use crate::Spans;

impl Parser<'_> {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> syntax::Expr {
        let parsed = self.untied(expr);
        if !self.ties_literals || !is_untyped_literal(&parsed) {
            return parsed;
        }
        let site = self.tie(expr, true);
        let link = self.link(LinkSource::Literal { site });
        syntax::Expr { site: parsed.site, kind: ExprKind::Typed(Box::new(parsed), link) }
    }

    /// Parses an expression that needs no type from rustc if it is a literal.
    pub(super) fn untied(&mut self, expr: &mut Expr) -> syntax::Expr {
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
                self.untied(inner)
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
        self.is_in_let &= matches!(expr, Expr::Struct(_) | Expr::Call(_));
        match expr {
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => {
                let path = path.clone();
                self.path_expr(expr, &path)
            }
            Expr::Unary(unary) => match unary.op {
                syn::UnOp::Deref(_) => ExprKind::Deref(self.boxed(&mut unary.expr)),
                syn::UnOp::Not(_) => ExprKind::Unary(UnOp::Not, Box::new(self.untied(&mut unary.expr))),
                _ => ExprKind::Unary(UnOp::Neg, Box::new(self.untied(&mut unary.expr))),
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Cast(cast) => {
                let value = self.untied(&mut cast.expr);
                let is_refused = matches!(*cast.ty, syn::Type::FnPtr(_));
                let ty = self.annotation(&mut cast.ty);
                if is_refused { value.kind } else { ExprKind::Cast(Box::new(value), ty) }
            }
            Expr::Assign(assign) => {
                let value = self.boxed(&mut assign.right);
                if matches!(*assign.left, Expr::Array(_) | Expr::Struct(_) | Expr::Call(_)) {
                    return self.refuse(spans, "this destructuring assignment", "assign the parts one by one");
                }
                ExprKind::Assign { place: self.boxed(&mut assign.left), op: None, value }
            }
            // The `_` of `_ = value`: a place that holds nothing.
            Expr::Infer(_) => ExprKind::Tuple(Vec::new()),
            Expr::Reference(e) => {
                let mutable = e.mutability.is_some();
                let to = self.boxed(&mut e.expr);
                if mutable && indexes_by_itself(&to) {
                    hoist_index(expr);
                }
                ExprKind::Reference { mutable, to }
            }
            Expr::Tuple(tuple) => ExprKind::Tuple(self.list(&mut tuple.elems)),
            Expr::Array(array) => ExprKind::Array(self.list(&mut array.elems)),
            Expr::Repeat(e) => ExprKind::Repeat {
                element: self.boxed(&mut e.expr),
                len: self.in_constant(|this| this.boxed(&mut e.len)),
            },
            Expr::Struct(_) => self.struct_literal(expr, spans),
            Expr::Field(field) => ExprKind::Field(self.boxed(&mut field.base), member(&field.member)),
            Expr::Index(index) => ExprKind::Index(self.boxed(&mut index.expr), Box::new(self.untied(&mut index.index))),
            Expr::Range(range) => {
                let (start, end, inclusive) = self.range(range);
                ExprKind::Range { start, end, inclusive }
            }
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Call(_) => self.call(expr),
            Expr::Macro(call) => self.macro_call(&mut call.mac),
            Expr::Closure(closure) => self.closure(closure, spans),
            Expr::Unsafe(e) => self.refuse(e.unsafe_token.span, "`unsafe`", "`load` and `noc.store` reach L1 safely"),
            Expr::RawAddr(_) => self.refuse(spans, "raw pointers", "`load` and `noc.store` reach L1 safely"),
            Expr::Try(e) => {
                self.has_own_types = true;
                ExprKind::Try(self.boxed(&mut e.expr))
            }
            Expr::Const(e) => {
                self.refuse(e.const_token.span, "`const` blocks", "declare a `const` item, and name it here")
            }
            Expr::Let(e) => {
                let value = self.boxed(&mut e.expr);
                let pattern = self.refutable(&mut e.pat);
                self.note_parts(&pattern, self.is_built_in(&value));
                ExprKind::Let(pattern, value)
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

    fn path_expr(&mut self, expr: &mut Expr, path: &syn::ExprPath) -> ExprKind {
        if let Some(name) = self.unit_variant(path) {
            return self.construct(expr, path, name, Vec::new(), None);
        } else if path.path.segments.last().is_some_and(|last| last.ident == "PhantomData") {
            return ExprKind::Tuple(Vec::new());
        }
        if let Some(this) = path.path.get_ident().filter(|name| *name == "self" && self.is_variable(name)) {
            let renamed = syn::Ident::new(&self.self_name, this.span());
            *expr = parse_quote!(#renamed);
        }
        self.path(path).unwrap_or_else(|| {
            *expr = parse_quote!(__tt::not_a_constant(#expr));
            ExprKind::Refused
        })
    }

    /// A variable or a constant. A lower-case name that is no variable is probably a typo, and has no link, so that
    /// rustc reports it once and with its suggestions.
    pub(super) fn path(&mut self, path: &syn::ExprPath) -> Option<ExprKind> {
        if let (None, Some(ident)) = (&path.qself, path.path.get_ident()) {
            let name = plain(ident);
            if let Some(binding) = self.lookup(ident) {
                return Some(ExprKind::Local(binding));
            } else if !is_capitalised(&name) && !self.const_params.contains(&name) {
                return None;
            }
        }
        if let Some((ty, limit)) = device_limit(path) {
            self.assume(Assumption::Limit { path: path.clone(), ty });
            return Some(limit);
        }
        Some(ExprKind::Constant(self.link(LinkSource::Constant { path: path.clone(), scope: self.scope() })))
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> ExprKind {
        let text = binary.op.to_token_stream().to_string();
        // A literal on the right has the type of the left side, or shifts it.
        let a = self.boxed(&mut binary.left);
        let b = Box::new(self.untied(&mut binary.right));
        match (text.as_str(), BinOp::from_text(&text)) {
            ("&&", _) => ExprKind::And(a, b),
            ("||", _) => ExprKind::Or(a, b),
            (_, Some(op)) => ExprKind::Binary(op, a, b),
            (_, None) => ExprKind::Assign { place: a, op: BinOp::from_text(text.trim_end_matches('=')), value: b },
        }
    }
}

/// The segments of a path, with the `T` of `<T>::name` as the first.
pub(crate) fn segment_names(qself: Option<&syn::QSelf>, path: &syn::Path) -> Vec<String> {
    let owner = qself.and_then(|qself| super::last_segment(&qself.ty));
    owner.into_iter().chain(&path.segments).map(|segment| plain(&segment.ident)).collect()
}

fn is_untyped_literal(expr: &syntax::Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(_, operand) => is_untyped_literal(operand),
        kind => matches!(kind, ExprKind::Int(_, None) | ExprKind::Float(_, None)),
    }
}

/// Whether `place` is like `y[i * y.stride()]`, which rustc would not let a `&mut` borrow.
fn indexes_by_itself(place: &syntax::Expr) -> bool {
    let ExprKind::Index(base, index) = &place.kind else { return false };
    let root = base.root();
    let is_own_method = |kind: &ExprKind| matches!(kind, ExprKind::Method(call) if call.receiver.root() == root);
    root.is_some() && (indexes_by_itself(base) || index.contains(&is_own_method))
}

/// Has rustc evaluate the indices of `&mut y[i][j]` before it borrows `y`, as lowering does.
fn hoist_index(reference: &mut Expr) {
    let span = hidden(extent(reference).0);
    let Expr::Reference(syn::ExprReference { expr: place, .. }) = reference else { return };
    let mut place = &mut **place;
    let mut names = Vec::new();
    let mut indices = Vec::new();
    while let Expr::Index(syn::ExprIndex { expr, index, .. }) = place {
        let name = quote::format_ident!("__tt_index_{}", names.len(), span = span);
        indices.insert(0, std::mem::replace(&mut **index, parse_quote!(#name)));
        names.insert(0, name);
        place = expr;
    }
    *reference = Expr::Verbatim(quote_spanned!(span=> (match (#(#indices,)*) { (#(#names,)*) => #reference })));
}

/// `usize::MAX` and its like. rustc would give those of the host, whose `usize` is wider than a core's.
fn device_limit(path: &syn::ExprPath) -> Option<(Ty, ExprKind)> {
    let [.., owner, name] = &segment_names(path.qself.as_ref(), &path.path)[..] else { return None };
    let ty = Ty::from_name(owner).filter(|ty| matches!(ty, Ty::Usize | Ty::Isize))?;
    let limit = match name.as_str() {
        "MIN" => ExprKind::Int(ty.limits().0, Some(ty)),
        "MAX" => ExprKind::Int(ty.limits().1, Some(ty)),
        "BITS" => ExprKind::Int(ty.bits().into(), Some(Ty::U32)),
        _ => return None,
    };
    Some((ty, limit))
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

pub(crate) fn member(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => plain(name),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}
