//! Calls of methods, helpers and the few functions that are built in.

use proc_macro2::Span;
use quote::format_ident;
use syn::{Expr, parse_quote_spanned};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{Builtin, ExprKind, Type};

use super::expr::path_names;
use super::extent::extent;
use super::{LinkSource, Parser, plain};

impl Parser {
    pub(super) fn method_call(&mut self, call: &mut syn::ExprMethodCall) -> ExprKind {
        let written = call.turbofish.iter().flat_map(|turbofish| &turbofish.args);
        let types =
            written.filter_map(|argument| if let syn::GenericArgument::Type(ty) = argument { Some(ty) } else { None });
        ExprKind::Method {
            types: types.map(|ty| self.ty(ty)).collect(),
            receiver: self.boxed(&mut call.receiver),
            name: plain(&call.method),
            name_site: self.site(call.method.span()),
            arguments: self.list(&mut call.args),
        }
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
        let names = path_names(path);
        let (owner, name) = match &names[..] {
            [.., owner, name] => (owner.as_str(), name.as_str()),
            [name] => ("", name.as_str()),
            [] => return ExprKind::Refused,
        };
        let builtin = match (owner, name, Ty::from_name(owner)) {
            ("" | "mem", "swap", _) => Builtin::Swap,
            ("" | "mem", "replace", _) => Builtin::Replace,
            ("Core", "new", _) => Builtin::CoreNew,
            ("ChipCoord", "new", _) => Builtin::ChipCoordNew,
            ("MeshId", "new", _) => Builtin::MeshIdNew,
            ("Span", "new", _) => Builtin::SpanNew,
            ("Span", "from", _) => Builtin::SpanFrom,
            ("Cores", "new", _) => Builtin::CoresNew,
            ("Cores", "grid", _) => Builtin::CoresGrid,
            ("Cores", "row", _) => Builtin::CoresRow,
            ("Cores", "column", _) => Builtin::CoresColumn,
            ("Cores", "from", _) => Builtin::CoresFrom,
            ("f32", "from_bits", _) => Builtin::FromBits,
            ("" | "mem", "drop" | "forget", _) => {
                let help =
                    "end a window with `push` or `pop`, and DST with `release`; `truncate(0)` first hands over nothing";
                return self.refuse(spans, &format!("`{name}`"), help);
            }
            (_, "from", Some(ty)) if arguments.len() == 1 => {
                return ExprKind::Cast(Box::new(arguments.remove(0)), Type::Scalar(ty));
            }
            (_, _, Some(_)) | ("" | "cmp", "min" | "max", _) if !arguments.is_empty() => {
                let (receiver, name_site) = (Box::new(arguments.remove(0)), self.site(extent(callee)));
                return ExprKind::Method { receiver, name: name.into(), name_site, types: Vec::new(), arguments };
            }
            _ => {
                let site = format_ident!("__tt_call_{}", self.links.len(), span = Span::mixed_site());
                let imports = self.items.iter().flatten().any(|item| matches!(item, syn::Item::Use(_)));
                let name = (!imports && (owner.is_empty() || names.len() == 2 && owner == "self")).then(|| name.into());
                *expr = parse_quote_spanned!(spans.0=> #site.finish(#expr));
                return ExprKind::Call { helper: self.link(LinkSource::Helper { site, name, local: None }), arguments };
            }
        };
        ExprKind::Builtin(builtin, arguments)
    }
}
