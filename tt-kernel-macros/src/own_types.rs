//! Expands a `#[device]` struct or enum: what lowering must know of it, and how it travels from the host.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Data, DeriveInput};
use tt_kernel_ir::dsl::{DslType, TypeClass};
use tt_kernel_parse::TypeDecl;

use crate::function::conditions;

pub(crate) fn expand(decl: &TypeDecl, private: &TokenStream) -> TokenStream {
    let item @ DeriveInput { ident: name, generics, .. } = &decl.item;
    let conditions = conditions(&item.attrs);
    let (params, arguments, bounds) = generics.split_for_impl();
    let predicates: Vec<_> = bounds.iter().flat_map(|clause| &clause.predicates).collect();
    let this = quote!(#name #arguments);
    let definition = definition(decl);
    let field_types = || decl.variants().into_iter().flatten().map(|field| &field.ty);
    let data_types = field_types();
    let data = data(decl);
    // `Unpin` marks what may be dropped. A type parameter is far more often a format or a closure than a window.
    let guards = field_types().filter(|ty| may_hold_guard(ty.to_token_stream()));
    let unpin = generics.type_params().next().map(|_| {
        quote!(impl #params ::core::marker::Unpin for #this where #(#predicates,)* #(for<'__tt> #guards: ::core::marker::Unpin,)* {})
    });
    let never = |standard: TokenStream, name: &str| {
        let mark = format_ident!("TT0101_a_device_type_cannot_implement_{name}", span = decl.item.ident.span());
        quote! {
            trait #mark {}
            impl<T: #standard + ?::core::marker::Sized> #mark for T {}
            impl #params #mark for #this #bounds {}
        }
    };
    // rustc would call these where the source shows no call.
    // A kernel copies what derives `Clone`, so no method of the type's own may hide that.
    let own_clone = decl.ty.derives("Clone").then(|| {
        quote_spanned! {name.span()=>
            fn no_own_clone #params () where #(#predicates,)* for<'__tt> #this: ::core::clone::Clone {
                let _ = __tt::Pair(<#this as ::core::clone::Clone>::clone, <#this>::clone).only_method();
            }
        }
    });
    let no_drop = never(quote!(::core::ops::Drop), "Drop");
    let no_deref = never(quote!(::core::ops::Deref), "Deref");
    quote! {
        #item

        #conditions
        #[allow(dead_code, deprecated, drop_bounds, non_camel_case_types, unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use #private as __tt;

            impl #params __tt::DeviceType for #this #bounds {
                fn own_type() -> __tt::OwnType { #definition }
            }

            // A bound with `for` is checked where the type is used, so a type that holds handles just lacks the trait.
            #[diagnostic::do_not_recommend]
            impl #params __tt::Data for #this where #(#predicates,)* #(for<'__tt> #data_types: __tt::Data,)* { #data }

            impl #params __tt::Fields for #this #bounds {
                type Padded = <() as __tt::Fields>::Padded;
            }

            #unpin
            #own_clone
            #no_drop
            #no_deref
        };
    }
}

/// Whether a type borrows, as a window does, or names a guard.
fn may_hold_guard(ty: TokenStream) -> bool {
    ty.into_iter().any(|token| match token {
        TokenTree::Group(group) => may_hold_guard(group.stream()),
        TokenTree::Punct(punct) => punct.as_char() == '\'',
        TokenTree::Ident(name) => {
            DslType::from_name(&name.to_string()).is_some_and(|ty| matches!(ty.class(), TypeClass::Guard(_)))
        }
        TokenTree::Literal(_) => false,
    })
}

/// The path of each variant.
fn paths(item: &DeriveInput) -> Vec<TokenStream> {
    match &item.data {
        Data::Enum(data) => data.variants.iter().map(|syn::Variant { ident, .. }| quote!(Self::#ident)).collect(),
        _ => vec![quote!(Self)],
    }
}

fn definition(decl: &TypeDecl) -> TokenStream {
    let tt_kernel_ir::TypeDef { name, is_enum, variants, derives, .. } = &*decl.ty;
    let variants = variants.iter().zip(discriminants(&decl.item)).map(|(variant, discriminant)| {
        let tt_kernel_ir::Variant { name, fields, .. } = variant;
        quote!(__tt::Variant::new(#name, &[#(#fields),*], #discriminant))
    });
    quote!(__tt::OwnType::named(#name, #is_enum, ::std::vec![#(#variants),*], &[#(#derives),*]))
}

/// The discriminant of each variant. `as` cannot read that of an enum with fields, so it is worked out again.
fn discriminants(item: &DeriveInput) -> Vec<TokenStream> {
    let Data::Enum(data) = &item.data else { return vec![quote!(::core::option::Option::None)] };
    let is_plain = data.variants.iter().all(|variant| matches!(variant.fields, syn::Fields::Unit));
    let integer = item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")).find_map(integer_in);
    let integer = integer.map_or(quote!(::core::primitive::isize), |name| quote!(::core::primitive::#name));
    let mut next = quote!(0);
    let number = |syn::Variant { ident, discriminant, .. }: &syn::Variant| {
        let number = match discriminant {
            _ if is_plain => quote!(Self::#ident as ::core::primitive::i128),
            Some((_, value)) => quote!({ let number: #integer = #value; number as ::core::primitive::i128 }),
            None => next.clone(),
        };
        next = quote!(#number + 1);
        quote!(::core::option::Option::Some(#number))
    };
    data.variants.iter().map(number).collect()
}

/// The integer type that a `#[repr]` names.
fn integer_in(attribute: &syn::Attribute) -> Option<proc_macro2::Ident> {
    attribute.meta.require_list().ok()?.tokens.clone().into_iter().find_map(|token| match token {
        TokenTree::Ident(name) if name.to_string().starts_with(['u', 'i']) => Some(name),
        _ => None,
    })
}

/// The items of `Data`.
fn data(decl: &TypeDecl) -> TokenStream {
    let words = format_ident!("words", span = Span::mixed_site());
    let mut shapes = Vec::new();
    let mut arms = Vec::new();
    for (tag, (fields, path)) in decl.variants().into_iter().zip(paths(&decl.item)).enumerate() {
        let types = fields.iter().map(|field| &field.ty);
        shapes.push(quote!(::std::vec![#(<#types as __tt::Data>::shape()),*]));
        let members = fields.members();
        let names: Vec<_> =
            (0..fields.len()).map(|at| format_ident!("field_{at}", span = Span::mixed_site())).collect();
        arms.push(quote! {
            #path { #(#members: ref #names),* } => __tt::variant_words::<Self>(#tag, #words, |#words| {
                #(__tt::Data::words(#names, #words);)*
            }),
        });
    }
    quote! {
        fn shape() -> __tt::Shape {
            __tt::Shape::Own(<Self as __tt::DeviceType>::own_type(), ::std::vec![#(#shapes),*])
        }

        fn words(&self, #words: &mut ::std::vec::Vec<__tt::Word>) {
            match *self { #(#arms)* }
        }
    }
}
