//! Proves that no trait in scope takes the place of a built-in method.
//!
//! For a receiver `X`, rustc looks for a method whose `self` is `X`, then `&X`, then `&mut X`, and then does the same
//! for what `X` dereferences to. It takes the first that it finds, and at one step prefers an inherent method. So a
//! trait wins only at a step before that of the built-in method.
//!
//! The macro knows no types, so it tries each type that has a method of the name, with its parameters left to
//! inference. A *probe* declares a stand-in for the method just after the steps that it tests, calls it, and checks by
//! the result that the stand-in was reached.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use tt_kernel_ir::dsl::{Intrinsic, Takes};

/// Statements that prove it for the method `name`.
pub(super) fn prove(name: &Ident, arguments: usize, may_be_reference: bool) -> TokenStream {
    let Some(method) = Intrinsic::from_name(&name.unraw().to_string()) else { return TokenStream::new() };
    let mut probes = Probes { name, arguments, groups: Default::default(), others: TokenStream::new() };
    for (takes, receivers) in method.receivers() {
        for receiver in receivers.types.split('|') {
            probes.add(&Receiver::new(receiver), *takes, may_be_reference && !receiver.starts_with("Range"));
        }
    }
    probes.finish()
}

/// Two expressions for a `&mut` to a receiver.
struct Receiver {
    /// Its type's parameters are left open, so that a trait for any of them applies.
    open: TokenStream,
    /// They are filled in, which ends their inference once the method is chosen.
    fixed: TokenStream,
}

impl Receiver {
    fn new(ty: &str) -> Self {
        if ty == "integer" {
            return Self { open: quote!((&mut 0)), fixed: quote!((&mut 0)) };
        }
        let tokens: TokenStream = ty.parse().expect("the table holds types");
        let [open, fixed] = [true, false].map(|is_open| spelled_out(tokens.clone(), is_open));
        Self { open: quote!(__tt::any::<&mut #open>()), fixed: quote!(__tt::any::<&mut #fixed>()) }
    }
}

/// A type of the table with full paths, and its parameters open or filled in.
fn spelled_out(ty: TokenStream, is_open: bool) -> TokenStream {
    let spell = |token: proc_macro2::TokenTree| match (&token, token.to_string().as_str()) {
        (proc_macro2::TokenTree::Group(array), _) => {
            let inside = spelled_out(array.stream(), is_open);
            quote!([#inside])
        }
        (_, "P" | "N" | "A" | "S" | "T" | "I" | "L") if is_open => quote!(_),
        (_, "P") => quote!(__tt::dsl::Bf16),
        (_, "N" | "L") => quote!(0),
        (_, "A") => quote!(__tt::dsl::Acc16),
        (_, "S") => quote!(__tt::dsl::HalfSync),
        (_, "T") => quote!(__tt::dsl::Input<__tt::dsl::Bf16>),
        (_, "I") => quote!(::core::primitive::u32),
        (_, "bool" | "u32" | "u64" | "f32" | "f64") => quote!(::core::primitive::#token),
        (_, "Option") => quote!(::core::option::Option),
        (_, "Range" | "RangeInclusive") => quote!(::core::ops::#token),
        (_, name) if name.starts_with(char::is_uppercase) => quote!(__tt::dsl::#token),
        _ => token.to_token_stream(),
    };
    ty.into_iter().map(spell).collect()
}

/// The step at which a stand-in takes `self`, for a receiver `X`.
#[derive(Clone, Copy)]
enum StandIn {
    /// `X`. A rival ties with it, which rustc reports in its own words.
    Value,
    /// `&X`.
    Shared,
    /// `&mut X`.
    Mutable,
    /// `&mut &X`, the last before a `&X` is dereferenced.
    BehindShared,
    /// `&mut &mut X`, the same for a `&mut X`.
    BehindMutable,
}

struct Probes<'a> {
    name: &'a Ident,
    arguments: usize,
    /// The calls of each [`StandIn`].
    groups: [TokenStream; 5],
    others: TokenStream,
}

impl Probes<'_> {
    fn add(&mut self, receiver: &Receiver, takes: Takes, may_be_reference: bool) {
        let (owned, shared, mutable) = (quote!(__tt::take), quote!(&*), quote!(&mut *));
        match takes {
            Takes::Standard => return,
            Takes::Value | Takes::Unsized => {}
            Takes::Shared => self.borrows(receiver),
            Takes::SharedCopy => self.call(StandIn::Value, &owned, receiver),
            Takes::Mutable => self.call(StandIn::Shared, &owned, receiver),
            Takes::Elsewhere => self.call(StandIn::Mutable, &owned, receiver),
        }
        if matches!((takes, may_be_reference), (Takes::Value, true) | (Takes::Mutable, _)) {
            self.call(StandIn::BehindShared, &shared, receiver);
        }
        // Every reference has `Clone::clone`.
        if may_be_reference && !matches!(takes, Takes::Mutable) && self.name != "clone" {
            self.call(StandIn::BehindMutable, &mutable, receiver);
        }
    }

    /// Calls a stand-in. `access` makes the receiver of the call from a `&mut`.
    fn call(&mut self, stand_in: StandIn, access: &TokenStream, Receiver { open, fixed }: &Receiver) {
        let name = self.name;
        let arguments = (0..self.arguments).map(|_| quote!(__tt::any()));
        self.groups[stand_in as usize].extend(quote_spanned! {name.span()=>
            __tt::Pair(__tt::built_in(#fixed), (#access(#open)).#name(#(#arguments),*)).same_method();
        });
    }

    /// No step lies between `X` and a built-in `&self`. So this calls the real method, which must not move `X`.
    fn borrows(&mut self, Receiver { open, fixed }: &Receiver) {
        let name = self.name;
        let argument = (name == "contains").then(|| quote!(&0u32));
        self.others.extend(quote_spanned! {name.span()=> {
            let __tt_place = #open;
            let __tt_value = __tt::take(__tt_place);
            let __tt_call = || { __tt_value.#name(#argument); };
            __tt::borrows(__tt_call);
            __tt::unify(__tt_place, #fixed);
        }});
    }

    fn finish(self) -> TokenStream {
        let Self { name, arguments, groups, mut others } = self;
        let inputs = vec![quote!(_: ()); arguments];
        let signature = quote_spanned!(name.span()=> fn #name(self, #(#inputs),*) -> __tt::BuiltIn<T>);
        let selves = [quote!(T), quote!(&T), quote!(&mut T), quote!(&mut &T), quote!(&mut &mut T)];
        for (index, (calls, this)) in groups.into_iter().zip(selves).enumerate() {
            let unsized_too = (index != StandIn::Value as usize).then(|| quote!(?::core::marker::Sized));
            if !calls.is_empty() {
                others.extend(quote_spanned! {name.span()=> {
                    trait TT0101_RenameTheOtherMethod<T: ?::core::marker::Sized> { #signature; }
                    impl<T: #unsized_too> TT0101_RenameTheOtherMethod<T> for #this { #signature { __tt::any() } }
                    #calls
                }});
            }
        }
        others
    }
}
