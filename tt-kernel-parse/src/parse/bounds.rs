//! What the bounds of generic types say about windows.

use syn::{Generics, TypeParamBound, WherePredicate};

use super::{last_segment, plain};

/// A type with no other bounds than these may well be a window.
const ANY_TYPE: [&str; 4] = ["Sized", "Send", "Sync", "Any"];

/// The names of the type parameters that are meant for other values, as `T: Copy` or `F: Fn(u32)` is.
pub(super) fn droppable_types(generics: &Generics) -> impl Iterator<Item = String> {
    let inline = generics.type_params().map(|param| (&param.ident, &param.bounds));
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let apart = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(bounded) => Some((&last_segment(&bounded.bounded_ty)?.ident, &bounded.bounds)),
        _ => None,
    });
    let narrows = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => !ANY_TYPE.iter().any(|name| bound.path.is_ident(name)),
        _ => false,
    };
    inline.chain(apart).filter(move |(_, bounds)| bounds.iter().any(narrows)).map(|(name, _)| plain(name))
}
