//! The attribute `#[vector]`. Use it through `tt-kernel`.
//!
//! It turns a function's body into steps for a stack machine, which `tt-vector` expands. Constants and callees stay
//! paths in those steps, so rustc resolves them, in whichever crate they are.

mod body;
mod calls;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use self::body::Body;

/// The most parameters and results that a function has. `tt-vector` implements `Values` for tuples of that length.
const MOST_VALUES: usize = 8;

/// Compiles a function of one lane's values for all 32 lanes of the vector unit.
#[proc_macro_attribute]
pub fn vector(attribute: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let item = TokenStream::from(item);
    let expanded = match syn::parse2::<syn::ItemFn>(item.clone()) {
        Ok(function) if attribute.is_empty() => expand(&function),
        Ok(_) => Err(declaration(&TokenStream::from(attribute), "`#[vector]` takes no options", "write `#[vector]`")),
        Err(_) => Err(declaration(&item, "`#[vector]` goes on a function", "put it on a free `fn` with a body")),
    };
    expanded.unwrap_or_else(|error| [error.into_compile_error(), item].into_iter().collect()).into()
}

fn declaration(tokens: &dyn ToTokens, message: &str, help: &str) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("[TT0102] {message}\nhelp: {help}"))
}

fn refusal(tokens: &dyn ToTokens, what: &str, help: &str) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("[TT0101] a `#[vector]` function cannot use {what}\nhelp: {help}"))
}

/// The variant of `Type` for a type that a lane can hold.
fn lane_type(ty: &syn::Type) -> syn::Result<TokenStream> {
    match ty.to_token_stream().to_string().as_str() {
        "f32" => Ok(quote!(__tt::Type::F32)),
        "i32" => Ok(quote!(__tt::Type::I32)),
        "u32" => Ok(quote!(__tt::Type::U32)),
        "bool" => Ok(quote!(__tt::Type::Bool)),
        other => Err(refusal(ty, &format!("the type `{other}`"), "a lane holds an `f32`, `i32`, `u32` or `bool`")),
    }
}

/// The types of a tuple, or else the one type.
fn lane_types(ty: &syn::Type) -> syn::Result<Vec<TokenStream>> {
    match ty {
        syn::Type::Tuple(tuple) => tuple.elems.iter().map(lane_type).collect(),
        _ => Ok(vec![lane_type(ty)?]),
    }
}

fn parameters(signature: &syn::Signature) -> syn::Result<Vec<(&syn::Ident, &syn::Type)>> {
    let is_plain = signature.generics.params.is_empty() && signature.asyncness.is_none();
    if !is_plain || signature.constness.is_some() {
        let help = "take a number as a parameter: where a call gives a constant, it is folded";
        return Err(declaration(signature, "a `#[vector]` function cannot be generic, `const` or `async`", help));
    }
    let mut parameters = Vec::new();
    for input in &signature.inputs {
        let syn::FnArg::Typed(typed) = input else {
            return Err(declaration(input, "a `#[vector]` function cannot be a method", "make it a free function"));
        };
        match &*typed.pat {
            syn::Pat::Ident(name) if name.by_ref.is_none() => parameters.push((&name.ident, &*typed.ty)),
            other => return Err(declaration(other, "this parameter has no plain name", "write `name: f32`")),
        }
    }
    Ok(parameters)
}

fn expand(function: &syn::ItemFn) -> syn::Result<TokenStream> {
    let syn::ItemFn { attrs, vis, sig, block, .. } = function;
    let name = &sig.ident;
    let (names, types): (Vec<_>, Vec<_>) = parameters(sig)?.into_iter().unzip();
    let params = types.iter().map(|ty| lane_type(ty)).collect::<syn::Result<Vec<_>>>()?;
    let no_result = || declaration(sig, "a `#[vector]` function needs a result", "return a number, or a tuple of them");
    let syn::ReturnType::Type(_, output) = &sig.output else { return Err(no_result()) };
    let results = lane_types(output)?;
    if results.is_empty() {
        return Err(no_result());
    } else if params.len().max(results.len()) > MOST_VALUES {
        let message = format!("a `#[vector]` function has at most {MOST_VALUES} parameters, and as many results");
        return Err(declaration(sig, &message, "split it into two functions"));
    }

    // After a refusal the function still gets its items, so that its callers report nothing more.
    let (locals, steps, error) = match Body::translate(&names, block) {
        Ok((locals, steps)) => (locals, steps, None),
        Err(error) => (Vec::new(), Vec::new(), Some(error.into_compile_error())),
    };
    let is_library = std::env::var("CARGO_CRATE_NAME").is_ok_and(|name| name == "tt_vector");
    // A test compiles the library's functions, which spares every build of it the time of these checks.
    let check = (error.is_none() && !is_library).then(|| {
        quote_spanned! {name.span()=>
            #[allow(long_running_const_eval)]
            const _: () = if let ::core::option::Option::Some(message) = &__tt::check(&__TT_SOURCE) {
                ::core::panic!("{}", message.text())
            };
        }
    });
    let private = private_path();
    let text = name.unraw().to_string();
    let conditions: Vec<_> = attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let lints = attrs.iter().filter(|attribute| attribute.path().is_ident("allow"));
    let written = syn::Signature { ident: format_ident!("__tt_written"), ..sig.clone() };
    Ok(quote! {
        #(#attrs)*
        #[inline]
        #[allow(dead_code)]
        #vis fn #name(#(#names: #types),*) -> #output {
            #name::FUNCTION.call((#(#names,)*))
        }

        #(#conditions)*
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name {}

        #(#conditions)*
        const _: () = {
            use #private as __tt;

            // rustc checks the user's own tokens here. Nothing calls this.
            #(#lints)*
            #[allow(dead_code)]
            #written #block

            static __TT_SOURCE: __tt::Source = __tt::Source {
                name: #text,
                params: &[#(#params),*],
                results: &[#(#results),*],
                locals: &[#(#locals),*],
                steps: &[#(#steps),*],
            };

            #[diagnostic::do_not_recommend]
            impl __tt::Marked for #name {
                type Params = (#(#types,)*);
                type Results = #output;
                const SOURCE: &'static __tt::Source = &__TT_SOURCE;
            }

            #[allow(dead_code)]
            impl #name {
                /// The function as a value.
                #vis const FUNCTION: __tt::Function<(#(#types,)*), #output> = __tt::function::<Self>();
            }

            #error
            #check
        };
    })
}

fn private_path() -> TokenStream {
    if std::env::var("CARGO_PKG_NAME").is_ok_and(|name| name == "tt-vector") {
        return quote!(::tt_vector::__private);
    }
    let name = match proc_macro_crate::crate_name("tt-kernel") {
        Ok(proc_macro_crate::FoundCrate::Name(name)) => syn::Ident::new(&name, Span::call_site()),
        _ => format_ident!("tt_kernel"),
    };
    quote!(::#name::__private::vector)
}
