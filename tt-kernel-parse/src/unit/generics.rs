//! The generic parameters of a launch: those of all its kernels, each name once.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericParam, WherePredicate, parse_quote};

use super::{Class, Form, Unit};

/// The name of a type or const parameter.
pub fn generic_name(param: &GenericParam) -> Option<&Ident> {
    match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    }
}

/// Whether `name` is one of `tokens`, at any depth.
pub fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(ident) => ident == name,
        _ => false,
    })
}

impl Unit {
    fn own_generics(&self) -> impl Iterator<Item = &syn::Generics> {
        let own = self.kernels.iter().filter(|kernel| kernel.shared.is_none());
        own.map(|kernel| &self.functions[kernel.function].item.sig.generics)
    }

    /// The generic parameters of the kernels so far.
    pub(super) fn generic_params(&self) -> impl Iterator<Item = &GenericParam> {
        self.own_generics().flat_map(|generics| &generics.params).chain(&self.shared_generics)
    }

    /// Gathers the kernels' generic parameters. Their bounds all move to the `where` clause.
    pub(super) fn merge_generics(&mut self) {
        let mut merged = syn::Generics::default();
        let clauses = self.own_generics().flat_map(|generics| &generics.where_clause);
        let mut predicates: Vec<WherePredicate> =
            clauses.flat_map(|clause| clause.predicates.iter().cloned()).collect();
        for param in self.generic_params() {
            let bare: GenericParam = match param {
                GenericParam::Type(syn::TypeParam { ident, bounds, .. }) => {
                    predicates.extend(bounds.iter().map(|bound| -> WherePredicate { parse_quote!(#ident: #bound) }));
                    parse_quote!(#ident)
                }
                GenericParam::Const(syn::ConstParam { ident, ty, .. }) => parse_quote!(const #ident: #ty),
                GenericParam::Lifetime(_) => continue,
            };
            if !merged.params.iter().any(|known| *known == bare) {
                merged.params.push(bare);
            }
        }
        for predicate in predicates {
            let clause = merged.make_where_clause();
            if !clause.predicates.iter().any(|known| *known == predicate) {
                clause.predicates.push(predicate);
            }
        }
        self.generics = merged;
    }

    /// The generic parameters that a field of the arguments mentions. The others belong to the method `on`.
    pub fn struct_generics(&self) -> Vec<&GenericParam> {
        let mut types = TokenStream::new();
        for param in &self.arguments {
            param.page.as_ref().unwrap_or(&param.ty).to_tokens(&mut types);
            if let Form::Array(len, _) = &param.form {
                len.to_tokens(&mut types);
            }
        }
        let is_mentioned =
            |param: &&GenericParam| generic_name(param).is_some_and(|name| mentions(types.clone(), &name.to_string()));
        self.generics.params.iter().filter(is_mentioned).collect()
    }

    /// Whether a field of the arguments is a reference.
    pub fn borrows(&self) -> bool {
        self.arguments
            .iter()
            .any(|param| param.per_core || param.class != Class::Value || matches!(param.form, Form::Slice(_)))
    }
}
