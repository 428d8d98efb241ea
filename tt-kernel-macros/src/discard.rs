//! Expands the questions that the check of ownership leaves to rustc: may a value of this type be dropped?

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{FnArg, Index, Type};
use tt_kernel_ir::syntax::LinkId;
use tt_kernel_parse::{Discard, FunctionKind, LinkSource, ParsedFunction, Source, Step, mentions};

/// The length that `__tt::fields` pads a tuple to.
const FIELDS: usize = 12;

/// Statements that check what is dropped of the parameters, and of the results of calls.
pub(crate) fn checks(function: &ParsedFunction) -> TokenStream {
    let mut statements = TokenStream::new();
    for (position, input) in function.item.sig.inputs.iter().enumerate() {
        let ty = if let FnArg::Typed(syn::PatType { ty, .. }) = input { quote!(#ty) } else { quote!(Self) };
        // An `impl Trait` cannot be named again.
        if let Some(check) = check(function, Source::Param(position)).filter(|_| !mentions(ty.clone(), "impl")) {
            statements.extend(quote!(__tt::inspect_type::<#ty>(#check);));
        }
    }
    for (id, link) in LinkId::enumerate(&function.links) {
        let (LinkSource::Helper { site, .. } | LinkSource::Method { site, .. }) = link else { continue };
        if let Some(check) = check(function, Source::Call(id)) {
            statements.extend(quote_spanned!(site.span()=> __tt::inspect_result(#site, #check);));
        }
        if let (LinkSource::Helper { .. }, Some(check)) = (link, check(function, Source::DroppedBy(id))) {
            statements.extend(quote_spanned!(site.span()=> __tt::inspect_dropped(#site, #check);));
        }
    }
    statements
}

/// The type parameters of which a helper drops a value, as one type. Only its callers know whether they are windows.
pub(crate) fn left_to_callers(function: &ParsedFunction) -> Option<TokenStream> {
    let mut types: Vec<_> = function.discards.iter().filter_map(|discard| type_parameter(function, discard)).collect();
    types.sort();
    types.dedup();
    match types[..] {
        [] => None,
        [only] => Some(quote!(#only)),
        _ => Some(quote!((#(#types),*))),
    }
}

/// The type of what is dropped, if that is part of a helper's parameter and is one of its type parameters.
fn type_parameter<'f>(function: &'f ParsedFunction, Discard { value, .. }: &Discard) -> Option<&'f Ident> {
    let (Source::Param(position), FunctionKind::Helper) = (value.source, function.kind) else { return None };
    let signature = &function.item.sig;
    let FnArg::Typed(param) = &signature.inputs[position] else { return None };
    let ty = value.path.iter().try_fold(&*param.ty, part_type)?;
    signature.generics.type_params().map(|param| &param.ident).find(|name| *ty == syn::parse_quote!(#name))
}

fn part_type<'t>(whole: &'t Type, step: &Step) -> Option<&'t Type> {
    match (whole, step) {
        (Type::Tuple(tuple), Step::Field(field)) => tuple.elems.iter().nth(*field),
        (Type::Array(array), Step::Item) => Some(&array.elem),
        (Type::Path(option), Step::Item) => {
            let syn::PathArguments::AngleBracketed(list) = &option.path.segments.last()?.arguments else { return None };
            if let syn::GenericArgument::Type(item) = list.args.first()? { Some(item) } else { None }
        }
        _ => None,
    }
}

/// A closure that type-checks if what is dropped of `source` may be. `None` if nothing is.
fn check(function: &ParsedFunction, source: Source) -> Option<TokenStream> {
    let mut statements = TokenStream::new();
    let name = |span| Ident::new("__tt_value", span);
    let is_asked = |discard: &&Discard| discard.value.source == source && type_parameter(function, discard).is_none();
    let discards: Vec<_> = function.discards.iter().filter(is_asked).collect();
    let first = function.spans[discards.first()?.site].0;
    for Discard { value, site } in discards {
        // The hygiene of the closure's parameter, and the place of the variable that is dropped.
        let span = first.located_at(function.spans[*site].0);
        let step = |inner: &TokenStream, step: &Step| match *step {
            Step::Field(field) => {
                let field = Index { index: field as u32, span };
                quote_spanned!(span=> &__tt::fields(#inner).#field)
            }
            Step::Item => quote_spanned!(span=> __tt::item(#inner)),
            Step::Named(_) | Step::Variant(_) => {
                unreachable!("ownership follows no such step in a value of unknown type")
            }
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
