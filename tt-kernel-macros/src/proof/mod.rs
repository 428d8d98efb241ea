//! Expands the parser's assumptions into code that type-checks only if they hold. The user's body is not repeated.

mod method;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use tt_kernel_parse::{Assumption, Assumptions, ParsedFunction, STAND_IN, Spans};

use super::in_scope;

/// A statement that proves all that the parser assumed about a function.
pub(crate) fn of_assumptions(function: &ParsedFunction) -> TokenStream {
    let blocks = function.assumptions.iter().map(|Assumptions { scope, list }| {
        let proofs = list.iter().map(prove);
        in_scope(scope, quote!({ #(#proofs)* }))
    });
    quote! {
        #[allow(unused, deprecated, nonstandard_style, unstable_name_collisions, unused_qualifications)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
        let _ = || {
            // The borrow checker leaves alone what cannot be reached.
            return;
            #(#blocks;)*
        };
    }
}

fn prove(assumption: &Assumption) -> TokenStream {
    match assumption {
        Assumption::Method { name, arguments, may_be_reference } => method::prove(name, *arguments, *may_be_reference),
        Assumption::Macro { path } => prove_macro(path),
        Assumption::Scalar { written, ty } => {
            let ty = format_ident!("{}", ty.to_string());
            quote_spanned! {Spans::of(written).1=>
                __tt::Pair(__tt::any::<::core::primitive::#ty>(), __tt::any::<#written>()).same_type();
            }
        }
        Assumption::Limit { path, ty } => {
            let ty = format_ident!("{}", ty.to_string());
            let name = path.path.segments.last();
            quote_spanned! {Spans::of(path).0=>
                __tt::Pair(
                    __tt::Holds::<true>,
                    __tt::Holds::<{ #path as ::core::primitive::i128 == <::core::primitive::#ty>::#name as _ }>,
                )
                .same_constant();
            }
        }
        Assumption::Binding { name } => quote_spanned! {name.span()=> {
            let mut __tt_value = __tt::any();
            match __tt::take(&mut __tt_value) { #name => {} _ => {} }
            __tt::Pair(__tt::Holds::<true>, __tt_value).fresh_variable();
        }},
        Assumption::Option { path, is_some } => {
            let arms = if *is_some {
                quote!(#path(_) | ::core::option::Option::None)
            } else {
                quote!(::core::option::Option::Some(_) | #path)
            };
            quote!(let (#arms) = __tt::any::<::core::option::Option<()>>();)
        }
        Assumption::Constructor { path, site } => quote!(if let #path(..) = #site.any() {}),
        Assumption::Variable { mention, earlier, later } => quote_spanned! {mention.span()=> {
            let #earlier = false;
            let #later = ();
            __tt::Pair((), #mention).same_variable();
        }},
    }
}

/// rustc refuses a name that comes both from a glob and from an outer scope, unless both are one item. That error
/// cannot be worded, so the name carries the code.
fn prove_macro(path: &syn::Path) -> TokenStream {
    let Some(name) = path.segments.last().map(|last| &last.ident) else { return TokenStream::new() };
    let span = name.span();
    if name == "panic" {
        // Those of `std` and `core` are two macros, so it is enough that this one does not return.
        return quote_spanned! {span=>
            let _ = || {
                let mut __tt_value = __tt::any();
                __tt::unify(&mut __tt_value, &mut if true { #path!() } else { __tt::any() });
                __tt::Pair(__tt::Holds::<true>, __tt_value).diverges();
            };
        };
    }
    let alias = Ident::new("TT0101_a_kernel_cannot_use_a_macro_that_hides_the_built_in_one", span);
    quote_spanned! {span=> {
        use #path as #alias;
        {
            use __tt::macros::#name::*;
            use #alias as _;
        }
    }}
}

/// `body` with an error after each call of a method that lowering lacks. rustc leaves it out if it lacks the method too.
///
/// Such a body never compiles, so its probes go. They would refuse the call again, or have rustc advise importing
/// the trait that looks for rivals.
pub(crate) fn refuse_methods(methods: &[(String, Span)], body: TokenStream) -> TokenStream {
    if methods.is_empty() {
        return body;
    }
    let mut marked = TokenStream::new();
    let mut pending = None;
    for token in body {
        match token {
            TokenTree::Group(group) if calls_probe(&group) => marked.extend(quote!({})),
            TokenTree::Group(group) => {
                let mut rebuilt = Group::new(group.delimiter(), refuse_methods(methods, group.stream()));
                rebuilt.set_span(group.span());
                marked.extend([TokenTree::Group(rebuilt)]);
                marked.extend(pending.take().map(|span| quote_spanned!(span=> .refuse_in_kernel())));
            }
            TokenTree::Ident(ident) => {
                let span = ident.span();
                let is_refused = methods.iter().any(|(name, at)| ident == name && at.start() == span.start());
                pending = is_refused.then_some(span);
                marked.extend([TokenTree::Ident(ident)]);
            }
            other => {
                pending = None;
                marked.extend([other]);
            }
        }
    }
    marked
}

fn calls_probe(block: &Group) -> bool {
    block.stream().into_iter().any(|token| matches!(token, TokenTree::Ident(name) if name == STAND_IN))
}
