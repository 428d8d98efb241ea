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
