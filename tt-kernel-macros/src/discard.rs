//! Expands the questions that the check of ownership leaves to rustc: may a value of this type be dropped?

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::Index;
use tt_kernel_parse::{Discard, LinkSource, ParsedFunction, Source, Step};

/// The length that `__tt::fields` pads a tuple to.
const FIELDS: usize = 12;

/// A closure that type-checks if what is dropped of `source` may be. `None` if nothing is.
fn check(function: &ParsedFunction, source: Source) -> Option<TokenStream> {
    let mut statements = TokenStream::new();
    let name = |span| Ident::new("__tt_value", span);
    let discards: Vec<_> = function.discards.iter().filter(|discard| discard.value.source == source).collect();
    let first = function.spans[discards.first()?.site as usize].0;
    for Discard { value, site } in discards {
        // The hygiene of the closure's parameter, and the place of the variable that is dropped.
        let span = first.located_at(function.spans[*site as usize].0);
        let step = |inner: &TokenStream, step: &Step| match *step {
            Step::Field(field) => {
                let field = Index { index: field as u32, span };
                quote_spanned!(span=> &__tt::fields(#inner).#field)
            }
            Step::Item => quote_spanned!(span=> __tt::item(#inner)),
        };
        let whole = name(span);
        let part = value.path.iter().fold(quote!(#whole), |inner, next| step(&inner, next));
        let rest =
            (0..FIELDS).filter(|field| !value.without.contains(field)).map(|field| step(&part, &Step::Field(field)));
        let dropped = if value.without.is_empty() { vec![part.clone()] } else { rest.collect() };
        statements.extend(quote_spanned!(span=> #(__tt::discard(#dropped);)*));
    }
    let value = name(first);
    Some(quote!(|#value| { #statements }))
}

/// Statements that check the parameters, whose types are `types`.
pub(crate) fn of_params(function: &ParsedFunction, types: &[impl quote::ToTokens]) -> TokenStream {
    let checks = types.iter().enumerate().filter_map(|(position, ty)| {
        check(function, Source::Param(position)).map(|check| quote!(__tt::inspect_type::<#ty>(#check);))
    });
    checks.collect()
}

/// `body` with a check round each call whose result is dropped. It works on tokens to reach into `assert!` too.
pub(crate) fn of_calls(function: &ParsedFunction, body: TokenStream) -> TokenStream {
    let checks = function.links.iter().zip(0..).filter_map(|(link, id)| match link {
        LinkSource::Helper { site, .. } => Some((site, check(function, Source::Call(id))?)),
        _ => None,
    });
    let checks: Vec<_> = checks.collect();
    if checks.is_empty() { body } else { wrap_calls(body, &checks) }
}

fn wrap_calls(tokens: TokenStream, checks: &[(&Ident, TokenStream)]) -> TokenStream {
    let (mut tokens, mut wrapped) = (tokens.into_iter(), TokenStream::new());
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) => {
                let mut rebuilt = Group::new(group.delimiter(), wrap_calls(group.stream(), checks));
                rebuilt.set_span(group.span());
                wrapped.extend([TokenTree::Group(rebuilt)]);
            }
            TokenTree::Ident(site) => match checks.iter().find(|(known, _)| **known == site) {
                Some((_, check)) => {
                    // The site is followed by `.finish(..)`.
                    let call: Vec<_> = tokens.by_ref().take(3).collect();
                    let span = call.last().map_or_else(Span::call_site, TokenTree::span);
                    let call = wrap_calls(call.into_iter().collect(), checks);
                    wrapped.extend(quote_spanned!(span=> __tt::inspect(#site #call, #check)));
                }
                None => wrapped.extend([TokenTree::Ident(site)]),
            },
            other => wrapped.extend([other]),
        }
    }
    wrapped
}
