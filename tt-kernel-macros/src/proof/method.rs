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

/// How a built-in method takes its receiver.
#[derive(Clone, Copy)]
enum Takes {
    Value,
    /// `&self`, of a type that is not `Copy`, with no argument that is generic.
    Shared,
    /// `&self`, of any other type.
    SharedCopy,
    /// `&self`, of a type that is only ever behind a reference.
    Unsized,
    Mutable,
    /// The method belongs to what the type dereferences to, or the type lacks it.
    Elsewhere,
}

/// What a `Shard` dereferences to depends on its tensor, and rustc must know that to look for a method.
const SHARDS: &str = "Shard<Input<P>>|Shard<Output<P>>|Shard<InOut<P>>";

/// Receivers, how they are taken, and by which methods. `P` stands for a kind of page, `N` for a NoC, `A` for the
/// width of DST, `S` for its sharing, `T` for a tensor, `I` for an integer and `L` for a length.
///
/// Where a trait of the standard library takes `self` by value, as `Ord::min` does, rustc reports a rival itself.
const METHODS: &[(&str, Takes, &str)] = &[
    (
        "integer",
        Takes::Value,
        "abs abs_diff unsigned_abs signum is_positive is_negative pow ilog2 div_ceil div_euclid rem_euclid \
         is_multiple_of next_multiple_of is_power_of_two next_power_of_two count_ones count_zeros leading_zeros \
         trailing_zeros rotate_left rotate_right wrapping_add wrapping_sub wrapping_mul wrapping_neg wrapping_shl \
         wrapping_shr saturating_add saturating_sub saturating_mul",
    ),
    ("f32|f64", Takes::Value, "min max clamp abs sqrt recip floor ceil trunc is_nan is_finite is_infinite to_bits"),
    ("integer|f32|f64|[I; L]|Span|Core|Cores|Range<I>", Takes::SharedCopy, "clone"),
    ("[I; L]", Takes::Elsewhere, "len is_empty contains swap iter iter_mut rev step_by enumerate"),
    ("Range<I>", Takes::Shared, "len"),
    ("Range<I>|RangeInclusive<I>", Takes::Shared, "is_empty contains"),
    ("RangeInclusive<u32>|Range<u64>", Takes::Elsewhere, "len"),
    ("Span", Takes::Value, "len is_empty contains step_by rev"),
    ("Span", Takes::Elsewhere, "enumerate"),
    ("Cores", Takes::Value, "width height len is_empty contains"),
    ("Producer<P>|Consumer<P>|Local<P>", Takes::Mutable, "reserve wait"),
    ("Producer<P>|Consumer<P>|Local<P>", Takes::Shared, "depth width"),
    ("Reserved<'_, P>|Waited<'_, P>", Takes::Value, "push pop"),
    ("Reserved<'_, P>|Waited<'_, P>", Takes::Mutable, "grow_to truncate"),
    ("Reserved<'_, P>", Takes::Mutable, "push_first"),
    ("Waited<'_, P>", Takes::Mutable, "pop_first"),
    ("Reserved<'_, P>|Waited<'_, P>|Scratch<P>", Takes::Elsewhere, "on len is_empty width keep"),
    (SHARDS, Takes::Elsewhere, "on len is_empty width keep"),
    ("Back<P>", Takes::Unsized, "on len is_empty width load load_bits load_in"),
    ("Input<P>|Output<P>|InOut<P>", Takes::Value, "page pages page_rows page_columns page_width shape"),
    ("Input<P>|Output<P>|InOut<P>", Takes::Elsewhere, "stride first_row first_column banks depth width"),
    ("TensorPage<P, T>", Takes::Value, "part"),
    ("Banks<T>", Takes::Value, "bank banks pages page_width"),
    ("Bank<T>", Takes::Value, "run pages"),
    (SHARDS, Takes::Shared, "pages page_rows page_columns stride first_row first_column"),
    ("Shard<InOut<P>>", Takes::SharedCopy, "front"),
    ("Noc<N>|Transaction<N>", Takes::Value, "read write read_barrier flush write_barrier"),
    (
        "Noc<N>",
        Takes::Value,
        "transaction here locate cover multicast multicast_linked multicast_into zero increment atomic_barrier set \
         multicast_set store store_bits fill",
    ),
    ("NocRect<N>", Takes::Value, "len is_empty others"),
    ("Semaphore", Takes::Value, "wait_eq wait_min set"),
    ("DstRegs<A, S>", Takes::Mutable, "acquire tilize untilize"),
    ("DstRegs<A, S>", Takes::Shared, "len here"),
    ("Dst<'_, P>", Takes::Value, "commit release"),
    ("Dst<'_, P>", Takes::SharedCopy, "matmul_block matmul_block_transposed"),
    ("Fabric", Takes::Value, "mesh chip rows columns planes has_neighbour locate cover hops line sparse connect"),
    ("Connection<N>", Takes::Mutable, "slot"),
    ("Connection<N>", Takes::Value, "close"),
    ("FreeSlot<'_, N>", Takes::Value, "write scatter increment write_then_increment unflushed"),
];

/// Names that a type parameter can have from a trait of the standard library.
const STANDARD: &str = "min max clamp clone len contains rev step_by enumerate";

/// Statements that prove it for the method `name`. `bounded` are the function's types with bounds of the user's own.
pub(super) fn prove(name: &Ident, arguments: usize, may_be_reference: bool, bounded: &[syn::Type]) -> TokenStream {
    let text = name.to_string();
    let lists = |names: &str| names.split_whitespace().any(|known| known == text.trim_start_matches("r#"));
    let rows: Vec<_> = METHODS.iter().filter(|(_, _, names)| lists(names)).collect();
    let mut probes = Probes { name, arguments, groups: Default::default(), others: TokenStream::new() };
    for (receivers, takes, _) in &rows {
        for receiver in receivers.split('|') {
            probes.add(&Receiver::new(receiver), *takes, may_be_reference && !receiver.starts_with("Range"));
        }
    }
    if !rows.is_empty() && !lists(STANDARD) {
        for ty in bounded {
            let place = quote!(__tt::any::<&mut #ty>());
            let receiver = Receiver { open: place.clone(), fixed: place };
            probes.call(StandIn::Mutable, &quote!(*), &receiver);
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
        (_, "u32" | "u64" | "f32" | "f64") => quote!(::core::primitive::#token),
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
