//! Expands one function into the code that has rustc check its body and resolve its links.

// The fuzz tests include this file by its path, and find the module only with this one.
#[path = "proof/mod.rs"]
mod proof;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{FnArg, GenericParam};
use tt_kernel_parse::{FunctionId, LinkSource, Spans, Unit};

use crate::discard;

/// The generated function that returns the syntax and links of function `id`.
fn source_name(unit: &Unit, id: FunctionId) -> Ident {
    format_ident!("__tt_source_{}_{id}", unit.functions[id].syntax.name.to_lowercase(), span = Span::call_site())
}

/// The type and const parameters of `generics`, as arguments.
pub(crate) fn generic_arguments<'a>(params: impl IntoIterator<Item = &'a GenericParam>) -> Vec<&'a Ident> {
    let name = |param: &'a GenericParam| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    };
    params.into_iter().filter_map(name).collect()
}

/// An expression for the syntax and links of function `id`, where its generic parameters are in scope.
pub(crate) fn linked(unit: &Unit, id: FunctionId) -> TokenStream {
    let (name, generics) = (source_name(unit, id), generic_arguments(&unit.functions[id].item.sig.generics.params));
    quote!(#name::<#(#generics),*>(::core::marker::PhantomData))
}

fn typed(inputs: &syn::punctuated::Punctuated<FnArg, syn::Token![,]>) -> impl Iterator<Item = &syn::PatType> + Clone {
    inputs.iter().filter_map(|input| if let FnArg::Typed(param) = input { Some(param) } else { None })
}

/// The function whose closure holds the user's body, and which returns the body's syntax and links.
pub(crate) fn source(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let function = &unit.functions[id];
    let syn::ItemFn { attrs, sig, block, .. } = &function.item;
    let (name, generics, bounds, output) =
        (source_name(unit, id), &sig.generics, &sig.generics.where_clause, &sig.output);
    let attributes = attrs.iter().filter(|attribute| {
        !["doc", "must_use", "inline", "deprecated"].iter().any(|name| attribute.path().is_ident(name))
    });
    let types: Vec<_> = typed(&sig.inputs).map(|param| &param.ty).collect();
    let patterns = typed(&sig.inputs).map(|syn::PatType { attrs, pat, .. }| quote!(#(#attrs)* #pat));
    // The parameter types give the closure the bounds between named lifetimes that the signature implies.
    let implied = generics.lifetimes().next().map(|_| quote!(#(#types,)*));
    let errors = unit.errors.iter().filter(|error| error.function == Some(id));
    let sites = function
        .links
        .iter()
        .filter_map(|link| if let LinkSource::Helper { site, .. } = link { Some(site) } else { None });
    let (syntax, links) = (Literal::byte_string(&function.syntax.to_bytes()), function.links.iter().map(link));
    let mut body = TokenStream::new();
    block.brace_token.surround(&mut body, |body| body.extend(block.stmts.iter().map(|stmt| quote!(#stmt))));
    let body = proof::refuse_methods(&function.lacking_methods, body);
    let proofs = proof::of_assumptions(function);
    let refuse = (!function.lacking_methods.is_empty()).then(|| {
        quote!(
            use __tt::Refuse as _;
        )
    });
    let (body, params) = (discard::of_calls(function, body), discard::of_params(function, &types));
    quote! {
        #(#attributes)*
        #[allow(clippy::type_complexity, clippy::extra_unused_type_parameters)]
        // Their fixes are iterator adapters and macros that kernels lack.
        #[allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::match_like_matches_macro)]
        fn #name #generics (_: ::core::marker::PhantomData<(#implied)>) -> #private::Linked #bounds {
            use #private as __tt;
            #(#errors)*
            #refuse
            #proofs
            #params
            #(let #sites = __tt::CallSite::default();)*
            let _: &dyn ::core::ops::Fn(#(#types),*) #output = &|#(#patterns),*| #body;
            __tt::linked(#syntax, ::std::vec![#(#links),*])
        }
    }
}

fn link(link: &LinkSource) -> TokenStream {
    let (value, scope) = match link {
        LinkSource::Helper { site, .. } => return quote!(#site.link()),
        LinkSource::Constant { path, scope, .. } => (quote_spanned!(Spans::of(path).0=> __tt::constant(#path)), scope),
        LinkSource::Type { ty, scope } => (quote!(__tt::type_link::<#ty>()), scope),
    };
    in_scope(scope, value)
}

/// `value`, inside blocks that hold the items of `scope`.
fn in_scope(scope: &[Vec<syn::Item>], value: TokenStream) -> TokenStream {
    scope.iter().rev().fold(value, |inner, items| quote!({ #(#[allow(unused)] #items)* #inner }))
}

/// A helper's public face: a function with its signature, whose result names a type that leads to its source.
pub(crate) fn helper(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let syn::ItemFn { attrs, vis, sig, .. } = &unit.functions[id].item;
    let (name, generics, bounds, output) = (&sig.ident, &sig.generics, &sig.generics.where_clause, &sig.output);
    let twin = format_ident!("__tt_helper_{}", unit.functions[id].syntax.name, span = Span::call_site());
    let arguments = generic_arguments(&generics.params);
    let bounded = generics.params.iter().filter(|param| !matches!(param, GenericParam::Lifetime(_)));
    let bare = bounded.clone().map(|param| match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident: ?::core::marker::Sized),
        other => quote!(#other),
    });
    let marked = generics.type_params().map(|param| &param.ident);
    let inputs = typed(&sig.inputs).map(|syn::PatType { pat, ty, .. }| match &**pat {
        syn::Pat::Ident(syn::PatIdent { ident, .. }) => quote!(#ident: #ty),
        _ => quote!(_: #ty),
    });
    let result = if let syn::ReturnType::Type(_, ty) = output { quote!(#ty) } else { quote!(()) };
    let conditions: Vec<_> = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let (linked, inputs) = (linked(unit, id), inputs.collect::<Vec<_>>());
    quote! {
        #(#attrs)*
        #[allow(unused_variables)]
        #vis fn #name #generics (#(#inputs),*) -> #private::Call<#result, #twin<#(#arguments),*>> #bounds {
            ::core::default::Default::default()
        }

        #(#conditions)*
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #vis struct #twin<#(#bare),*>(::core::marker::PhantomData<fn(#(&#marked),*)>);

        #(#conditions)*
        impl<#(#bounded),*> #private::Twin for #twin<#(#arguments),*> #bounds {
            fn linked() -> #private::Linked {
                #linked
            }
        }
    }
}
