//! Expands one function into a function that runs its body, and whose result's type leads to its syntax and links.

// The fuzz tests include this file by its path, and find the module only with this one.
#[path = "proof/mod.rs"]
mod proof;

use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{FnArg, GenericParam, Signature};
use tt_kernel_parse::{FunctionId, LinkSource, Spans, Unit, generic_name, mentions};

use crate::discard;

/// The type and const parameters among `params`, as arguments.
pub(crate) fn generic_arguments<'a>(params: impl IntoIterator<Item = &'a GenericParam>) -> Vec<&'a Ident> {
    params.into_iter().filter_map(generic_name).collect()
}

pub(crate) fn typed_inputs(signature: &Signature) -> impl DoubleEndedIterator<Item = &syn::PatType> + Clone {
    signature.inputs.iter().filter_map(|input| if let FnArg::Typed(param) = input { Some(param) } else { None })
}

/// A name for each parameter but `self`, and the parameters with those names in place of their patterns.
pub(crate) fn named_inputs(signature: &Signature) -> (Vec<Ident>, TokenStream) {
    let name = |(position, param): (usize, &syn::PatType)| match &*param.pat {
        syn::Pat::Ident(name) => name.ident.clone(),
        _ => format_ident!("argument_{position}", span = Span::mixed_site()),
    };
    let names: Vec<_> = typed_inputs(signature).enumerate().map(name).collect();
    let types = typed_inputs(signature).map(|param| &param.ty);
    let inputs = quote!(#(#names: #types),*);
    (names, inputs)
}

/// The same with `self`, which is not `mut`.
pub(crate) fn plain_inputs(signature: &Signature) -> TokenStream {
    let receiver =
        signature.receiver().map(|receiver| syn::Receiver { mutability: None, ..receiver.clone() }).into_iter();
    let (_, inputs) = named_inputs(signature);
    quote!(#(#receiver,)* #inputs)
}

/// The arguments with which such a function passes all its parameters on.
pub(crate) fn forwarded(signature: &Signature) -> TokenStream {
    let this = signature.receiver().map(|receiver| receiver.self_token).into_iter();
    let (names, _) = named_inputs(signature);
    quote!(#(#this,)* #(#names,)*)
}

pub(crate) fn result_type(signature: &Signature) -> TokenStream {
    if let syn::ReturnType::Type(_, ty) = &signature.output { quote!(#ty) } else { quote!(()) }
}

/// What a function returns in place of its own result.
pub(crate) fn call_type(signature: &Signature, private: &TokenStream) -> TokenStream {
    dropping_call_type(signature, &quote!(()), private)
}

fn dropping_call_type(signature: &Signature, dropped: &TokenStream, private: &TokenStream) -> TokenStream {
    let result = result_type(signature);
    quote!(#private::Call<#result, impl #private::Device<Dropped = #dropped>>)
}

pub(crate) fn conditions(attributes: &[syn::Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}

/// The attributes that speak to a function's callers.
fn is_for_callers(attribute: &syn::Attribute) -> bool {
    ["doc", "must_use", "inline", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
}

/// The attributes of a function that only forwards to another.
pub(crate) fn outer_attributes(attributes: &[syn::Attribute]) -> TokenStream {
    let kept = attributes.iter().filter(|attribute| !attribute.path().is_ident("expect"));
    quote!(#(#kept)* #[allow(dead_code, clippy::used_underscore_binding)])
}

/// Function `id` with its body. `head` is all that comes before its generics.
pub(crate) fn with_body(unit: &Unit, id: FunctionId, head: &TokenStream, private: &TokenStream) -> TokenStream {
    let syn::ItemFn { attrs, sig, .. } = &unit.functions[id].item;
    let attributes = attrs.iter().filter(|attribute| !is_for_callers(attribute));
    let generics = &sig.generics;
    // The parser names the type of a formula's `core` under `__tt`, which only the body imports.
    let spelled_out = |token: TokenTree| if token.to_string() == "__tt" { private.clone() } else { token.into() };
    let inputs: TokenStream = plain_inputs(sig).into_iter().map(spelled_out).collect();
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let body = body(unit, id, private);
    let (result, body) = match discard::left_to_callers(&unit.functions[id]).filter(|_| unit.errors.is_empty()) {
        Some(dropped) => (dropping_call_type(sig, &dropped, private), quote!(#private::dropping({ #body }))),
        None => (call_type(sig, private), body),
    };
    quote! {
        #(#attributes)*
        #[allow(clippy::type_complexity, clippy::extra_unused_type_parameters, clippy::too_many_arguments)]
        #[allow(clippy::needless_pass_by_value, clippy::trivially_copy_pass_by_ref, clippy::fn_params_excessive_bools)]
        // Their fixes are iterator adapters that kernels lack.
        #[allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::manual_find)]
        #[allow(unused_braces, clippy::used_underscore_binding, clippy::no_effect_underscore_binding)]
        #head #generics (#inputs) -> #result where #(#predicates,)* { #body }
    }
}

/// The documentation of function `id`, and what else speaks to its callers.
pub(crate) fn caller_attributes(unit: &Unit, id: FunctionId) -> TokenStream {
    let attributes = unit.functions[id].item.attrs.iter().filter(|attribute| is_for_callers(attribute));
    quote!(#(#attributes)*)
}

/// The generated name of a kernel or a formula.
fn entry_name(unit: &Unit, id: FunctionId) -> Ident {
    format_ident!("__tt_source_{}_{id}", unit.name.unraw(), span = Span::call_site())
}

/// A kernel or a formula. Nothing calls it.
pub(crate) fn entry(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let name = entry_name(unit, id);
    with_body(unit, id, &quote!(fn #name), private)
}

/// An expression for the syntax and links of a kernel or formula, where its generic parameters are in scope.
pub(crate) fn linked(unit: &Unit, id: FunctionId) -> TokenStream {
    let signature = &unit.functions[id].item.sig;
    let name = entry_name(unit, id);
    let generics = generic_arguments(&signature.generics.params);
    let arguments = signature.inputs.iter().map(|_| quote!(__tt::any()));
    quote!(__tt::linked_of(|| #name::<#(#generics),*>(#(#arguments),*)))
}

fn body(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let function = &unit.functions[id];
    let syn::ItemFn { sig, block, .. } = &function.item;
    let errors = unit.errors.iter().filter(|error| error.function == Some(id));
    let result = result_type(sig);
    // `impl Trait` is refused, and no closure could repeat it.
    let result = if mentions(result.clone(), "impl") { quote!(_) } else { result };
    let mut body = TokenStream::new();
    block.brace_token.surround(&mut body, |body| body.extend(block.stmts.iter().map(|stmt| quote!(#stmt))));
    let body = proof::refuse_methods(&function.lacking_methods, body);
    let this = sig.receiver().map(|syn::Receiver { mutability, self_token, .. }| {
        let name = Ident::new(&function.self_name, self_token.span);
        quote!(#[allow(unused_variables)] let #mutability #name)
    });
    let patterns =
        this.into_iter().chain(typed_inputs(sig).map(|syn::PatType { attrs, pat, .. }| quote!(#(#attrs)* let #pat)));
    let values: Vec<_> =
        (0..sig.inputs.len()).map(|position| format_ident!("input_{position}", span = Span::mixed_site())).collect();
    let arguments = forwarded(sig);
    let refuse = (!function.lacking_methods.is_empty()).then(|| {
        quote!(
            use __tt::Refuse as _;
        )
    });
    let proofs = proof::of_assumptions(function);
    let sites = function.sites.iter().map(|site| quote_spanned!(site.span()=> let #site = __tt::Site::new();));
    let discards = discard::checks(function);
    let syntax = Literal::byte_string(&function.syntax.to_bytes());
    let links = function.links.iter().map(link);
    let [inputs, ran] = ["inputs", "ran"].map(|name| Ident::new(name, Span::mixed_site()));
    // The closure captures nothing, so its type is enough to call it again, without inputs, for the links.
    let call = quote! {
        __tt::call((#arguments), |#inputs| {
            #(#errors)*
            #(#sites)*
            #proofs
            let #ran = #inputs.map(|(#(#values,)*)| -> #result { #(#patterns = #values;)* #body });
            #discards
            #ran.ok_or_else(|| __tt::linked(#syntax, ::std::vec![#(#links),*]))
        })
    };
    // The type of a recursive helper would hold itself, which rustc would report again in its own words.
    let call = if unit.errors.is_empty() { call } else { quote!(__tt::unlinked_after(#call)) };
    quote!(use #private as __tt; #refuse #call)
}

fn link(link: &LinkSource) -> TokenStream {
    match link {
        LinkSource::Helper { site, origin: Some(origin), .. } => {
            quote_spanned!(site.span()=> #origin.confirm(#site.callee()))
        }
        LinkSource::Helper { site, .. } | LinkSource::Method { site, .. } => {
            quote_spanned!(site.span()=> #site.callee())
        }
        LinkSource::OwnType { site, .. } => quote_spanned!(site.span()=> __tt::own_type(#site)),
        LinkSource::Literal { site } => quote!(#site.scalar()),
        LinkSource::Constant { path, scope, .. } => {
            in_scope(scope, quote_spanned!(Spans::of(path).0=> __tt::constant(#path)))
        }
        LinkSource::Vector { value, scope } => in_scope(scope, quote!(__tt::Link::Vector(#value.source().in_ir()))),
        LinkSource::Type { ty, scope } => in_scope(scope, quote!(__tt::type_link::<#ty>())),
    }
}

/// `value`, inside blocks that hold the items of `scope`.
fn in_scope(scope: &[Vec<syn::Item>], value: TokenStream) -> TokenStream {
    scope.iter().rev().fold(value, |inner, items| quote!({ #(#[allow(unused)] #items)* #inner }))
}
