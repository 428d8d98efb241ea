//! Calls of methods, helpers and the few functions that are built in.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Expr, parse_quote_spanned};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{self, Builtin, ExprKind, Type};

use super::expr::path_names;
use super::extent::extent;
use super::{Assumption, LinkSource, Parser, plain};
use crate::Spans;

impl Parser {
    pub(super) fn method_call(&mut self, expr: &mut Expr) -> ExprKind {
        let Expr::MethodCall(call) = expr else { return ExprKind::Refused };
        let written = call.turbofish.iter().flat_map(|turbofish| &turbofish.args);
        let types =
            written.filter_map(|argument| if let syn::GenericArgument::Type(ty) = argument { Some(ty) } else { None });
        let types = types.map(|ty| self.ty(ty)).collect();
        let receiver = self.boxed(&mut call.receiver);
        let name = plain(&call.method);
        let span = call.method.span();
        let name_site = self.site(span);
        let arguments = self.list(&mut call.args);
        let may_be_reference = self.may_be_reference(&receiver);
        self.assume(Assumption::Method { name: call.method.clone(), arguments: arguments.len(), may_be_reference });
        // The bound of a type parameter could supply these in place of `Ord`.
        if self.has_own_bounds && matches!(name.as_str(), "min" | "max" | "clamp") {
            *expr = parse_quote_spanned!(span=> __tt::ordered(#expr));
        }
        ExprKind::Method { types, receiver, name, name_site, arguments }
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> ExprKind {
        let spans = extent(expr);
        let Expr::Call(call) = expr else { return ExprKind::Refused };
        let mut arguments = self.list(&mut call.args);
        let mut callee = &*call.func;
        while let Expr::Group(group) = callee {
            callee = &group.expr;
        }
        let Expr::Path(path) = callee else {
            return self.refuse(extent(callee), "function pointers", "call a `#[device]` function by its name");
        };
        let Some(last) = path.path.segments.last().map(|last| last.ident.clone()) else { return ExprKind::Refused };
        let written = path_names(path);
        let names = self.behind_imports(&written);
        let names: Vec<_> = names.iter().map(String::as_str).collect();

        let scalar = names.iter().nth_back(1).and_then(|owner| Ty::from_name(owner));
        let (kind, expected) = match (&names[..], builtin(&names), scalar) {
            ([name @ ("drop" | "forget")] | [.., "mem", name @ ("drop" | "forget")], ..) => {
                let help =
                    "end a window with `push` or `pop`, and DST with `release`; `truncate(0)` first hands over nothing";
                return self.refuse(spans, &format!("`{name}`"), help);
            }
            (_, Some((builtin, expected)), _) => (ExprKind::Builtin(builtin, arguments), expected),
            (&[.., owner, name], _, Some(ty)) if !arguments.is_empty() => {
                let receiver = Box::new(arguments.remove(0));
                let owner = format_ident!("{owner}");
                if name == "from" && arguments.is_empty() {
                    let expected = quote!(<::core::primitive::#owner as ::core::convert::From<_>>::from);
                    (ExprKind::Cast(receiver, Type::Scalar(ty)), expected)
                } else {
                    let name_site = self.site(extent(callee));
                    let kind =
                        ExprKind::Method { receiver, name: name.into(), name_site, types: Vec::new(), arguments };
                    (kind, quote!(<::core::primitive::#owner>::#last))
                }
            }
            _ => return self.helper_call(expr, spans, &written, names.last().copied(), arguments),
        };
        *call.func = parse_quote_spanned!(spans.0=> __tt::Pair(#expected, #callee).same_function());
        kind
    }

    /// A call that is linked to whatever rustc resolves it to. `written` is its path, and `name` the function's own.
    fn helper_call(
        &mut self,
        expr: &mut Expr,
        Spans(span, _): Spans,
        written: &[String],
        name: Option<&str>,
        arguments: Vec<syntax::Expr>,
    ) -> ExprKind {
        let site = format_ident!("__tt_call_{}", self.links.len(), span = Span::mixed_site());
        let standard = Builtin::IMPORTED.iter().position(|(known, _)| Some(*known) == name);
        *expr = match (standard, &*expr) {
            (Some(index), Expr::Call(syn::ExprCall { func, args, .. })) => {
                let path = standard_path(Builtin::IMPORTED[index].0);
                let callee = Ident::new("__tt_callee", span);
                let standard = quote_spanned!(span=> (__tt::Standard::<#index>, #path, #path::<::core::primitive::u8>));
                let call = quote_spanned!(span=> __tt::helper_or_standard(#standard, #callee(#args), #callee));
                parse_quote_spanned!(span=> #site.finish(match #func { #callee => #call }))
            }
            _ => parse_quote_spanned!(span=> #site.finish(#expr)),
        };
        let imports = self.items.iter().flatten().any(|item| matches!(item, syn::Item::Use(_)));
        let name = match written {
            [name] if !imports => Some(name.clone()),
            [owner, name] if !imports && owner == "self" => Some(name.clone()),
            _ => None,
        };
        ExprKind::Call { helper: self.link(LinkSource::Helper { site, name, local: None }), arguments }
    }
}

/// The built-in function that a path spells, and a path that certainly means it.
fn builtin(names: &[&str]) -> Option<(Builtin, TokenStream)> {
    let builtin = match *names {
        ["mem", name @ ("swap" | "replace")]
        | ["std" | "core", "mem", name @ ("swap" | "replace")]
        | [.., "prelude", "mem", name @ ("swap" | "replace")]
        | ["std" | "core", "cmp", name @ ("min" | "max")] => {
            let (_, builtin) = Builtin::IMPORTED.into_iter().find(|(known, _)| *known == name)?;
            return Some((builtin, standard_path(name)));
        }
        [.., "f32", "from_bits"] => return Some((Builtin::FromBits, quote!(<::core::primitive::f32>::from_bits))),
        [.., "Core", "new"] => Builtin::CoreNew,
        [.., "ChipCoord", "new"] => Builtin::ChipCoordNew,
        [.., "MeshId", "new"] => Builtin::MeshIdNew,
        [.., "Span", "new"] => Builtin::SpanNew,
        [.., "Span", "from"] => Builtin::SpanFrom,
        [.., "Cores", "new"] => Builtin::CoresNew,
        [.., "Cores", "grid"] => Builtin::CoresGrid,
        [.., "Cores", "row"] => Builtin::CoresRow,
        [.., "Cores", "column"] => Builtin::CoresColumn,
        [.., "Cores", "from"] => Builtin::CoresFrom,
        _ => return None,
    };
    let [owner, name] = names.last_chunk()?.map(|name| format_ident!("{name}"));
    if name == "from" {
        return Some((builtin, quote!(<__tt::dsl::#owner as ::core::convert::From<_>>::from)));
    }
    Some((builtin, quote!(__tt::dsl::#owner::#name)))
}

/// The path of one of [`Builtin::IMPORTED`].
fn standard_path(name: &str) -> TokenStream {
    let name = format_ident!("{name}");
    if name == "min" || name == "max" { quote!(::core::cmp::#name) } else { quote!(::core::mem::#name) }
}
