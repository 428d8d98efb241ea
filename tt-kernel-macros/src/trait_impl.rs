//! What needs both a `#[device]` trait and an `impl` of it. The trait's macro puts its functions before each question.
//!
//! | Question | Answer |
//! |---|---|
//! | `method { signature } { expansion }` | the expansion, unless the trait certainly has no such function |
//! | `inherited { impl }` | a proof that no inherent function hides a generic default of the trait |

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{ItemImpl, ReceiverKind, Signature, TraitItemFn, Type, braced};
use tt_kernel_ir::Code;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_parse::{Error, Spans, mentions, with_static_lifetimes};

use crate::function::{conditions, generic_arguments, result_type, typed_inputs};

pub(crate) fn answer(input: TokenStream, private: &TokenStream) -> TokenStream {
    let parser = |input: ParseStream<'_>| answer_question(input, private);
    parser.parse2(input).unwrap_or_else(syn::Error::into_compile_error)
}

fn answer_question(input: ParseStream<'_>, private: &TokenStream) -> syn::Result<TokenStream> {
    let inside;
    braced!(inside in input);
    let mut declared = Vec::new();
    while !inside.is_empty() {
        declared.push(inside.parse()?);
    }
    let question: Ident = input.parse()?;
    let subject;
    braced!(subject in input);
    if question == "inherited" {
        return Ok(inherited(&declared, &subject.parse()?, private));
    }
    let expansion;
    braced!(expansion in input);
    Ok(method(&declared, &subject.parse()?, expansion.parse()?))
}

/// A function that cannot be the trait's gets no hidden twin, so that rustc reports it once and by its own name.
fn method(declared: &[TraitItemFn], function: &TraitItemFn, expansion: TokenStream) -> TokenStream {
    let TraitItemFn { attrs, sig, .. } = function;
    if declared.iter().any(|known| may_be_same(&known.sig, sig)) {
        return expansion;
    }
    let conditions = conditions(attrs);
    // rustc gets to the constant only if it has no objection of its own, as when an alias is called `u32`.
    let body = quote!(const { ::core::panic!("[TT0102] write this function's signature as its trait does") });
    quote_spanned!(sig.ident.span()=> #conditions #[allow(unused_variables, unused_mut)] #sig { #body })
}

fn may_be_same(a: &Signature, b: &Signature) -> bool {
    let receiver = |signature: &Signature| {
        signature.receiver().map(|receiver| match receiver.kind {
            ReceiverKind::Reference(_, _, mutable) => Some(mutable.is_some()),
            _ => None,
        })
    };
    let generics = |signature: &Signature| generic_arguments(&signature.generics.params).len();
    let types = |signature: &Signature| {
        let result = result_type(signature);
        let inputs = typed_inputs(signature).map(|param| &param.ty);
        syn::parse_quote!((#(#inputs,)* #result,))
    };
    syn::ext::IdentExt::unraw(&a.ident) == syn::ext::IdentExt::unraw(&b.ident)
        && receiver(a) == receiver(b)
        && generics(a) == generics(b)
        && may_be_same_type(&types(a), &types(b))
}

/// A type, as far as its spelling settles it.
#[derive(PartialEq)]
enum Outline {
    Reference {
        mutable: bool,
    },
    Tuple(usize),
    Array,
    Slice,
    /// A number, an `Option` or a type of the prelude.
    BuiltIn(String),
}

/// The outline of a type and the types inside it. Any other name may be an alias.
fn outline(ty: &Type) -> Option<(Outline, Vec<&Type>)> {
    Some(match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => outline(elem)?,
        Type::Reference(ty) => (Outline::Reference { mutable: ty.mutability.is_some() }, vec![&*ty.elem]),
        Type::Tuple(ty) => (Outline::Tuple(ty.elems.len()), ty.elems.iter().collect()),
        Type::Array(ty) => (Outline::Array, vec![&*ty.elem]),
        Type::Slice(ty) => (Outline::Slice, vec![&*ty.elem]),
        Type::Path(ty) if ty.qself.is_none() && ty.path.segments.len() == 1 => {
            let name = ty.path.segments[0].ident.to_string();
            // `Noc0` is a `Noc<0>`.
            let name = if name.starts_with("Noc") { name.trim_end_matches(['0', '1']).into() } else { name };
            is_built_in(&name).then_some((Outline::BuiltIn(name), Vec::new()))?
        }
        _ => return None,
    })
}

pub(crate) fn is_built_in(type_name: &str) -> bool {
    Ty::from_name(type_name).is_some() || DslType::from_name(type_name).is_some() || type_name == "Option"
}

fn may_be_same_type(a: &Type, b: &Type) -> bool {
    let (Some((a, in_a)), Some((b, in_b))) = (outline(a), outline(b)) else { return true };
    a == b && in_a.into_iter().zip(in_b).all(|(a, b)| may_be_same_type(a, b))
}

/// Whether a function can be named only with generic arguments, or only for some types.
pub(crate) fn is_generic(signature: &Signature) -> bool {
    let mut bounds = signature.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    !generic_arguments(&signature.generics.params).is_empty()
        || mentions(signature.inputs.to_token_stream(), "impl")
        || bounds.any(|bound| *bound != syn::parse_quote!(Self: Sized))
}

/// Nothing in an `impl` can give a generic default its arguments, so this proof goes by the name alone. It stands in a
/// module where no trait is in scope but a stand-in, which rustc finds only if the type has no function of that name.
fn inherited(declared: &[TraitItemFn], item: &ItemImpl, private: &TokenStream) -> TokenStream {
    let is_overridden = |name: &Ident| {
        let is_it = |own: &syn::ImplItemFn| own.sig.ident == *name && conditions(&own.attrs).is_empty();
        item.items.iter().any(|member| matches!(member, syn::ImplItem::Fn(own) if is_it(own)))
    };
    let is_inherited = |known: &&TraitItemFn| known.default.is_some() && !is_overridden(&known.sig.ident);
    let defaults: Vec<_> = declared.iter().filter(is_inherited).filter(|known| is_generic(&known.sig)).collect();
    let Some(first) = defaults.first() else { return TokenStream::new() };
    let spans = Spans::of(&item.self_ty);
    // The module could not repeat the bounds of a generic type.
    if !generic_arguments(&item.generics.params).is_empty() {
        let message = format!("a generic `impl` cannot inherit `{}`, which is generic too", first.sig.ident);
        return Error::new(Code::Declaration, spans, message, "give it a body in this `impl`").into_token_stream();
    }
    let proofs = defaults.iter().map(|TraitItemFn { attrs, sig, .. }| {
        let conditions = conditions(attrs);
        let mut name = sig.ident.clone();
        name.set_span(spans.0);
        quote_spanned! {spans.0=> #conditions {
            trait StandIn { const #name: () = (); }
            impl<T: ?::core::marker::Sized> StandIn for T {}
            __tt::Pair((), <<() as Implementor>::Type>::#name).only_method();
        }}
    });
    let ty = with_static_lifetimes(&item.self_ty);
    quote! {
        #[allow(dead_code, non_upper_case_globals, clippy::all, clippy::pedantic)]
        mod __tt_proof {
            use #private as __tt;
            pub(super) trait Implementor { type Type: ?::core::marker::Sized; }
            fn prove() { #(#proofs)* }
        }
        impl __tt_proof::Implementor for () { type Type = #ty; }
    }
}
