//! Expressions in attributes, made into functions of the arguments that they name.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, parse_quote, parse_quote_spanned};
use tt_kernel_ir::ir::{ParamKind, Shape};
use tt_kernel_ir::program::{CORE, FABRIC, LAUNCH};

use super::{Class, Form, FormulaDecl, ParamDecl, Unit};
use crate::parse::{Owner, is_keyword, plain, with_tail, written};
use crate::{Error, FunctionKind, Spans};

impl Unit {
    /// A `when`, which is evaluated on each core.
    pub(super) fn condition(&mut self, expr: &Expr, kind: FunctionKind) -> FormulaDecl {
        self.formula(expr, true, kind, &[CORE])
    }

    /// A condition of a `#[requires]`, which is evaluated on each core.
    pub(super) fn requirement(&mut self, expr: &Expr, kind: FunctionKind) -> FormulaDecl {
        self.formula(expr, true, kind, &[CORE, LAUNCH, FABRIC])
    }

    /// The depth or width of a buffer, which is the same on all cores.
    pub(super) fn size(&mut self, expr: &Expr) -> FormulaDecl {
        self.formula(expr, false, FunctionKind::Entry, &[CORE])
    }

    fn formula(&mut self, expr: &Expr, is_condition: bool, kind: FunctionKind, built_in: &[&str]) -> FormulaDecl {
        let mut params: Vec<ParamDecl> = Vec::new();
        for ident in variables(expr.to_token_stream()) {
            let name = plain(&ident);
            let argument =
                self.arguments.iter().find(|argument| argument.name == name && argument.class != Class::Buffer);
            let given = || built_in.contains(&name.as_str()).then(|| built_in_param(&name, &ident));
            let Some(param) = argument.cloned().or_else(given) else { continue };
            if params.iter().any(|known| known.name == name) {
                continue;
            }
            if param.per_core && !is_condition {
                let message = format!("a buffer has one size on all cores, but `{name}` differs from core to core");
                self.errors.push(Error::declaration(
                    &ident,
                    message,
                    "pass the largest size as an argument of its own, in `args(..)`",
                ));
            }
            params.push(ParamDecl { ident, ..param });
        }
        let Spans(span, _) = Spans::of(expr);
        let name = Ident::new("formula", span);
        let (result, generics, bounds) =
            (if is_condition { quote!(bool) } else { quote!(u32) }, &self.generics, &self.generics.where_clause);
        let inputs = params.iter().map(|ParamDecl { ident, ty, .. }| quote!(#ident: #ty));
        let item = parse_quote_spanned!(span=> #[allow(unused_variables)] fn #name #generics (#(#inputs),*) -> #result #bounds {});
        let function = self.add_function(with_tail(item, expr), Spans::of(expr), kind, &Owner::default());
        FormulaDecl { text: written(expr), function, params }
    }
}

/// A value that the launch gives to a formula, unless an argument has its name.
fn built_in_param(name: &str, ident: &Ident) -> ParamDecl {
    let (ty, class, kind): (syn::Type, _, _) = match name {
        CORE => (parse_quote!(__tt::Core), Class::Value, ParamKind::Value(Shape::Core)),
        LAUNCH => (parse_quote!(__tt::Cores), Class::Value, ParamKind::Value(Shape::Cores)),
        FABRIC => (parse_quote!(__tt::Fabric), Class::Processor, ParamKind::Fabric),
        _ => unreachable!("a formula has no other built-in value"),
    };
    ParamDecl {
        name: name.into(),
        ident: ident.clone(),
        written: ty.clone(),
        ty,
        at: ident.span().into(),
        class,
        kind,
        form: Form::One,
        page: None,
        per_core: true,
        docs: Vec::new(),
    }
}

/// The identifiers that could be variables: those that are no keyword, field, method or part of a path.
fn variables(tokens: TokenStream) -> Vec<Ident> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let punct = |at: usize| match tokens.get(at) {
        Some(TokenTree::Punct(punct)) => punct.as_char(),
        _ => ' ',
    };
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let (before, second_before) = (punct(at.wrapping_sub(1)), punct(at.wrapping_sub(2)));
        let is_member =
            before == '.' && second_before != '.' || before == ':' && second_before == ':' || punct(at + 1) == ':';
        match token {
            TokenTree::Group(group) => found.extend(variables(group.stream())),
            TokenTree::Ident(ident) if !is_member && !is_keyword(ident) => found.push(ident.clone()),
            _ => {}
        }
    }
    found
}
