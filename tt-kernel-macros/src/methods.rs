//! Expands a `#[device]` impl or trait.
//!
//! Each function keeps its name and signature, and forwards to a hidden one that has its body. Kernels find that through
//! the probes beside it, which a trait provides for all its implementations.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ItemImpl, ItemTrait, ReceiverKind, Signature, TraitItem};
use tt_kernel_ir::Code;
use tt_kernel_parse::{Error, FunctionId, MethodBlock, Spans, Unit, mentions, method_probe, path_probe};

use crate::function::{
    call_type, conditions, forwarded, generic_arguments, named_inputs, outer_attributes, plain_inputs, typed_inputs,
    with_body,
};
use crate::item_macro;
use crate::trait_impl::{is_built_in, is_generic};

pub(crate) fn expand(unit: &Unit, block: &MethodBlock, private: &TokenStream) -> TokenStream {
    match block {
        MethodBlock::Impl(item, functions) => implementation(unit, item, functions, private),
        MethodBlock::Trait(item, functions) => declaration(unit, item, functions, private),
    }
}

fn body_name(signature: &Signature) -> Ident {
    format_ident!("__tt_body_{}", signature.ident.unraw(), span = Span::call_site().located_at(signature.ident.span()))
}

/// What rustc names as missing from an implementation that has no `#[device]`.
fn mark() -> Ident {
    Ident::new("TT0101_mark_this_impl_with_device", Span::call_site())
}

/// How the functions of one block are expanded.
struct Block<'a> {
    unit: &'a Unit,
    /// `Self`, or `<Self as Trait>`.
    owner: TokenStream,
    is_trait: bool,
    private: &'a TokenStream,
}

impl Block<'_> {
    /// The user's function, which forwards to its body after `check`, and that body.
    fn function(&self, id: FunctionId, check: &TokenStream) -> TokenStream {
        let syn::ItemFn { attrs, vis, sig, .. } = &self.unit.functions[id].item;
        let Signature { ident: name, generics, output, .. } = sig;
        let owner = &self.owner;
        let body = body_name(sig);
        let attributes = outer_attributes(attrs);
        let bounds = &generics.where_clause;
        let arguments = generic_arguments(&generics.params);
        let inputs = plain_inputs(sig);
        let forwarded = forwarded(sig);
        let head = quote!(#[doc(hidden)] #[allow(dead_code, non_snake_case)] #vis fn #body);
        let hidden = with_body(self.unit, id, &head, self.private);
        quote! {
            #attributes
            #vis fn #name #generics (#inputs) #output #bounds {
                #check
                #owner::#body::<#(#arguments),*>(#forwarded).value()
            }

            #hidden
        }
    }

    /// A trait's required function may take `Self` by value. One that has a body must then know its size.
    fn sized_bound(&self, signature: &Signature) -> TokenStream {
        let takes_self = signature.receiver().is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Value));
        let result = if let syn::ReturnType::Type(_, ty) = &signature.output { Some(ty) } else { None };
        let mut types = typed_inputs(signature).map(|param| &param.ty).chain(result);
        let holds_self = types.any(|ty| !matches!(**ty, syn::Type::Reference(_)) && names_self(ty.to_token_stream()));
        if self.is_trait && (takes_self || holds_self) { quote!(Self: ::core::marker::Sized) } else { quote!() }
    }

    /// A hidden function with the generics of `signature`.
    fn hidden(
        &self,
        (name, visibility): (&Ident, &syn::Visibility),
        inputs: &TokenStream,
        signature: &Signature,
        (result, body): (&TokenStream, &TokenStream),
    ) -> TokenStream {
        let generics = &signature.generics;
        let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let sized = self.sized_bound(signature);
        quote! {
            #[doc(hidden)]
            #[allow(dead_code, unused_variables, non_snake_case, clippy::all, clippy::pedantic)]
            #visibility fn #name #generics (#inputs) -> #result where #(#predicates,)* #sized { #body }
        }
    }

    /// The probes of a function. They take a `&self` that is not used, so that rustc finds them at one step. The
    /// arguments come as a list with an open end, so that only the real call reports a wrong number of them.
    fn probes(
        &self,
        attributes: &[syn::Attribute],
        visibility: &syn::Visibility,
        signature: &Signature,
    ) -> TokenStream {
        let Self { owner, private, .. } = self;
        let body = body_name(signature);
        let arguments = generic_arguments(&signature.generics.params);
        let (names, _) = named_inputs(signature);
        let this = signature.receiver().map(|receiver| match receiver.kind {
            ReceiverKind::Reference(_, None, _) => quote!(#private::as_mutable(self),),
            _ => quote!(#private::any(),),
        });
        let call = quote!(#private::probe(#owner::#body::<#(#arguments),*>(#this #(#names),*)));
        let patterns = names.iter().rfold(quote!(_), |rest, name| quote!((#name, #rest)));
        let end = quote!(impl ::core::marker::Sized);
        let types = typed_inputs(signature).rfold(end, |rest, syn::PatType { ty, .. }| quote!((#ty, #rest)));
        let inputs = quote!(#patterns: #types);
        let with_self = match signature.receiver().map(|receiver| &receiver.kind) {
            Some(ReceiverKind::Reference(_, _, mutable)) => quote!((_, #patterns): (&#mutable Self, #types)),
            Some(_) => quote!((_, #patterns): (Self, #types)),
            None => inputs.clone(),
        };
        let conditions = conditions(attributes);
        let result = call_type(signature, private);
        let by_path = self.hidden(
            (&path_probe(&signature.ident), visibility),
            &quote!(&self, #with_self),
            signature,
            (&result, &call),
        );
        let by_dot = signature.receiver().map(|receiver| {
            let [first, second] = rivals(receiver, &signature.ident, private);
            let result = quote!((#result, #private::Rival<#first>, #private::Rival<#second>));
            let body = quote!((#call, #private::any(), #private::any()));
            let name = method_probe(&signature.ident);
            let probe = self.hidden((&name, visibility), &quote!(&self, #inputs), signature, (&result, &body));
            quote!(#conditions #probe)
        });
        quote!(#conditions #by_path #by_dot)
    }
}

/// The two other ways to take `self`. rustc may prefer a trait's method that takes it so, and no probe would see that.
fn rivals(receiver: &syn::Receiver, name: &Ident, private: &TokenStream) -> [TokenStream; 2] {
    match receiver.kind {
        ReceiverKind::Reference(_, _, None) => [quote!(Self), quote!(&mut Self)],
        ReceiverKind::Reference(..) => [quote!(Self), quote!(&Self)],
        // References have these from `Ord`, but then the arguments are references too, which the probe refuses.
        _ if ["min", "max", "clamp"].iter().any(|ordered| name == ordered) => {
            [(); 2].map(|()| quote!(#private::NoRival))
        }
        _ => [quote!(&Self), quote!(&mut Self)],
    }
}

/// Whether `tokens` name `Self` itself, and not only its associated types.
fn names_self(tokens: TokenStream) -> bool {
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_owner = matches!(tokens.peek(), Some(next) if [":", "as"].contains(&next.to_string().as_str()));
        match token {
            proc_macro2::TokenTree::Ident(name) if name == "Self" && !is_owner => return true,
            proc_macro2::TokenTree::Group(group) if names_self(group.stream()) => return true,
            _ => {}
        }
    }
    false
}

fn implementation(unit: &Unit, item: &ItemImpl, functions: &[FunctionId], private: &TokenStream) -> TokenStream {
    let with_items = |items: TokenStream| {
        let mut item = item.clone();
        item.items.push(syn::ImplItem::Verbatim(items));
        item
    };
    let Some((implemented, _)) = &item.trait_ else {
        let block = Block { unit, owner: quote!(Self), is_trait: false, private };
        let expand = |id: &FunctionId| {
            let syn::ItemFn { attrs, vis, sig, .. } = &unit.functions[*id].item;
            [block.function(*id, &quote!()), block.probes(attrs, vis, sig)]
        };
        return with_items(functions.iter().flat_map(expand).collect()).into_token_stream();
    };
    let block = Block { unit, owner: quote!(<Self as #implemented>), is_trait: false, private };
    let methods = functions.iter().map(|id| {
        let syn::ItemFn { attrs, sig, .. } = &unit.functions[*id].item;
        let conditions = conditions(attrs);
        let expansion = block.function(*id, &unshadowed(sig, implemented));
        quote!(__tt_item! { method { #conditions #sig; } { #expansion } })
    });
    let heads = with_items(functions.iter().map(|id| head(&unit.functions[*id].item)).collect());
    let mark = mark();
    let marked = with_items(quote! {
        #(#methods)*

        fn #mark() {
            __tt_item! { defaults (#implemented) }
        }
    });
    let mut bare = implemented.clone();
    bare.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    let name = bare.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default();
    let help = format!("put `#[device]` on `trait {name}` too");
    let error =
        Error::new(Code::Declaration, Spans::of(implemented), format!("`{name}` is not a `#[device]` trait"), help);
    // Without these, rustc would also say that the type lacks the trait.
    let signatures = functions.iter().map(|id| &unit.functions[*id].item.sig);
    let unmarked = with_items(quote!(#(#[allow(unused_variables, unused_mut)] #signatures { __tt::any() })*));
    let stand_ins = stand_in_probes(unit, item, functions);
    let conditions = conditions(&item.attrs);
    let asked = item_macro::ask(
        &bare,
        &quote!(implementation { #marked __tt_item! { inherited { #heads } } } { #error #unmarked #stand_ins }),
        private,
    );
    quote!(#conditions #asked)
}

/// A function with an empty body.
fn head(syn::ItemFn { attrs, sig, .. }: &syn::ItemFn) -> TokenStream {
    let conditions = conditions(attrs);
    quote!(#conditions #sig {})
}

/// Probes that accept any call, so that the calls of a refused `impl` are not refused too. Only a type of the user's
/// can have them.
fn stand_in_probes(unit: &Unit, item: &ItemImpl, functions: &[FunctionId]) -> TokenStream {
    let ty = &item.self_ty;
    let name = if let syn::Type::Path(path) = &**ty { path.path.segments.last() } else { None };
    let parameters = generic_arguments(&item.generics.params);
    let is_own = name.is_some_and(|last| !is_built_in(&last.ident.to_string()) && !parameters.contains(&&last.ident));
    if !is_own || !parameters.iter().all(|name| mentions(ty.to_token_stream(), &name.to_string())) {
        return TokenStream::new();
    }
    let probes = functions.iter().map(|id| {
        let syn::ItemFn { attrs, sig, .. } = &unit.functions[*id].item;
        let conditions = conditions(attrs);
        let (by_path, by_dot) = (path_probe(&sig.ident), method_probe(&sig.ident));
        let call = quote!(__tt::Call<__Result, __tt::Unlinked>);
        let no_rival = quote!(__tt::Rival<__tt::NoRival>);
        quote! {
            #conditions pub fn #by_path<__Result>(&self, _: impl Sized) -> #call { __tt::any() }
            #conditions pub fn #by_dot<__Result>(&self, _: impl Sized) -> (#call, #no_rival, #no_rival) { __tt::any() }
        }
    });
    let (parameters, _, bounds) = item.generics.split_for_impl();
    quote!(#[allow(dead_code, non_snake_case)] impl #parameters #ty #bounds { #(#probes)* })
}

/// Proves that no inherent function takes the place of a trait's. A probe would not see that.
fn unshadowed(signature: &Signature, implemented: &syn::Path) -> TokenStream {
    let name = &signature.ident;
    let generics = generic_arguments(&signature.generics.params);
    let forwarded = forwarded(signature);
    let same = quote_spanned!(name.span()=> __tt::Pair(<Self as #implemented>::#name::<#(#generics),*>, <Self>::#name::<#(#generics),*>).only_method());
    quote! {
        if false {
            __tt::never();
            #[allow(unreachable_code, unconditional_recursion, clippy::all)]
            let _ = #same(#forwarded);
        }
    }
}

fn declaration(unit: &Unit, item: &ItemTrait, defaults: &[FunctionId], private: &TokenStream) -> TokenStream {
    let name = &item.ident;
    let (_, arguments, _) = item.generics.split_for_impl();
    let block = Block { unit, owner: quote!(<Self as #name #arguments>), is_trait: true, private };
    let inherited = syn::Visibility::Inherited;
    let mut hidden = TokenStream::new();
    let mut declared: TokenStream = defaults.iter().map(|id| head(&unit.functions[*id].item)).collect();
    for member in &item.items {
        let TraitItem::Fn(syn::TraitItemFn { attrs, sig, .. }) = member else { continue };
        let conditions = conditions(attrs);
        declared.extend(quote!(#conditions #sig;));
        hidden.extend(conditions);
        hidden.extend(block.hidden(
            (&body_name(sig), &inherited),
            &plain_inputs(sig),
            sig,
            (&call_type(sig, private), &quote!(#private::unlinked())),
        ));
        hidden.extend(block.probes(attrs, &inherited, sig));
    }
    let mut checks = TokenStream::new();
    for id in defaults {
        let syn::ItemFn { attrs, sig, .. } = &unit.functions[*id].item;
        hidden.extend(block.function(*id, &quote!()));
        hidden.extend(block.probes(attrs, &inherited, sig));
        checks.extend(unshadowed_default(sig, &conditions(attrs)));
    }
    let mark = mark();
    let mut item = item.clone();
    item.items.push(TraitItem::Verbatim(quote!(#hidden #[doc(hidden)] #[allow(non_snake_case)] fn #mark();)));
    let arms = quote! {
        (implementation { $($marked:tt)* } $error:tt) => { $($marked)* };
        (defaults ($($implemented:tt)*)) => { #checks };
        (method $($rest:tt)*) => { __tt::trait_impl! { { #declared } method $($rest)* } };
        (inherited $($rest:tt)*) => { __tt::trait_impl! { { #declared } inherited $($rest)* } };
        (if_trait { $($marked:tt)* } $error:tt) => { $($marked)* };
    };
    let item_macro = item_macro::define(name, &item.vis, &conditions(&item.attrs), &arms);
    quote!(#item #item_macro)
}

/// The same proof for a default, which an implementation does not name. It stands in the trait's macro.
///
/// Nothing there can give generic arguments, so a default that needs them has a proof in [`crate::trait_impl`].
fn unshadowed_default(signature: &Signature, conditions: &TokenStream) -> TokenStream {
    if is_generic(signature) {
        return TokenStream::new();
    }
    let name = &signature.ident;
    quote!(#conditions let _ = __tt::Pair(<Self as $($implemented)*>::#name, <Self>::#name).only_method();)
}
