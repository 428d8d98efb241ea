//! Expands a free `#[device]` function.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use tt_kernel_parse::{FunctionId, Unit, is_for_host};

use crate::function::{caller_attributes, conditions, generic_arguments, named_inputs, outer_attributes, with_body};
use crate::item_macro;

pub(crate) fn expand(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let syn::ItemFn { vis, sig, .. } = &unit.functions[id].item;
    let name = &sig.ident;
    if is_for_host(sig) {
        return for_host_too(unit, id, private);
    }
    // Its own result leads to its syntax, so a call means exactly what rustc resolves it to.
    let documentation = caller_attributes(unit, id);
    let function = with_body(unit, id, &quote!(#vis fn #name), private);
    quote!(#documentation #function)
}

/// An ordinary function, and beside it the form that kernels call. They reach that through the function's macro, which
/// cannot name this module. So it names a key, and rustc finds the one type that has that key.
fn for_host_too(unit: &Unit, id: FunctionId, private: &TokenStream) -> TokenStream {
    let syn::ItemFn { attrs, vis, sig, .. } = &unit.functions[id].item;
    let syn::Signature { ident: name, generics, output, .. } = sig;
    let text = name.unraw().to_string();
    let key = Literal::u64_suffixed(item_macro::unique_key(name));
    let holder = format_ident!("__tt_helper_{text}", span = Span::call_site());
    let conditions = conditions(attrs);
    let attributes = outer_attributes(attrs);
    let bounds = &generics.where_clause;
    let arguments = generic_arguments(&generics.params);
    let (names, inputs) = named_inputs(sig);
    let twin = format_ident!("__tt_in_kernels", span = Span::call_site().located_at(name.span()));
    let in_kernels = with_body(unit, id, &quote!(#vis fn #twin), private);
    let types: Vec<_> = (0..names.len()).map(|position| format_ident!("A{position}")).collect();
    let arms = quote! {
        (callee { $($helper:tt)* } $other:tt) => {{
            type __TtKey = __tt::Key<#key>;
            $($helper)*
        }};
    };
    let item_macro = item_macro::define(name, vis, &conditions, &arms);
    quote! {
        #attributes
        #vis fn #name #generics (#inputs) #output #bounds {
            #holder::#twin::<#(#arguments),*>(#(#names),*).value()
        }

        #conditions
        #[doc(hidden)]
        #[allow(non_camel_case_types, unreachable_pub)]
        pub struct #holder;

        #conditions
        impl #private::Holder for #holder {
            const FUNCTION: &'static str = #text;
        }

        #conditions
        impl #private::Lookup<#holder> for #private::Key<#key> {
            type Holder = #holder;
        }

        #conditions
        #[allow(dead_code, clippy::all, clippy::pedantic)]
        impl #holder {
            /// Gives `path` the generic arguments of `callee`, so that a launch can check that it is this function.
            pub fn __tt_instead_of<P, C, R, T, #(#types),*>(_: #private::Site<(P, Self)>, _path: P, callee: C) -> C
            where
                P: ::core::ops::FnOnce(#(#types),*) -> R,
                C: ::core::ops::FnOnce(#(#types),*) -> #private::Call<R, T>,
            {
                callee
            }
        }

        #conditions
        impl #holder {
            #in_kernels
        }

        #item_macro
    }
}
