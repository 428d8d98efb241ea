//! The generic types of a function that can have methods of the user's own.

use syn::punctuated::Punctuated;
use syn::{Generics, Token, Type, TypeParamBound, WherePredicate, parse_quote};

/// The usual bounds, none of which has a method that a kernel would take for another.
const USUAL: &str = "Format Plain Page Accumulator DstSync Copy Clone Sized Ord PartialOrd Eq PartialEq";

/// The types that `generics` bounds by any other trait.
pub(super) fn with_own_bounds(generics: &Generics) -> Vec<Type> {
    let inline = generics.type_params().filter(|param| is_own(&param.bounds)).map(|param| {
        let name = &param.ident;
        parse_quote!(#name)
    });
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let apart = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if predicate.lifetimes.is_none() && is_own(&predicate.bounds) => {
            Some(predicate.bounded_ty.clone())
        }
        _ => None,
    });
    inline.chain(apart).collect()
}

fn is_own(bounds: &Punctuated<TypeParamBound, Token![+]>) -> bool {
    let is_usual = |last: &syn::PathSegment| USUAL.split(' ').any(|usual| last.ident == usual);
    let is_own = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(bound) if !bound.path.segments.last().is_some_and(is_usual));
    bounds.iter().any(is_own)
}

/// The names of the type parameters that are bounded by `Copy` or `Clone`.
pub(super) fn cloneable_types(generics: &syn::Generics) -> Vec<String> {
    let inline = generics.type_params().map(|param| (&param.ident, &param.bounds));
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let apart = predicates.filter_map(|predicate| match predicate {
        syn::WherePredicate::Type(bounded) => Some((&super::last_segment(&bounded.bounded_ty)?.ident, &bounded.bounds)),
        _ => None,
    });
    let is_clone = |bound: &syn::TypeParamBound| match bound {
        syn::TypeParamBound::Trait(bound) => bound.path.is_ident("Copy") || bound.path.is_ident("Clone"),
        _ => false,
    };
    let cloneable = inline.chain(apart).filter(|(_, bounds)| bounds.iter().any(is_clone));
    cloneable.map(|(name, _)| super::plain(name)).collect()
}
