//! The macro that some items have beside them, under their own name, so that `use` imports both.
//!
//! Generated code asks such a macro a question, which starts with a word: `callee` for a call, `implementation`,
//! `method`, `defaults`, `inherited` and `if_trait` for a trait, and `kernel` and `left_out` for a program that shares it.
//! `not_a_device_item!` in `tt-kernel` answers for any item that has no macro.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::Visibility;
use syn::ext::IdentExt;
use tt_kernel_parse::can_name_a_macro;

/// A number that no other item has, in any crate. Its place is not enough: a `macro_rules!` may write many there.
pub(crate) fn unique_key(name: &Ident) -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let mut hasher = std::hash::DefaultHasher::new();
    let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_CRATE_NAME"].map(|name| std::env::var(name).ok());
    (package, name.span().file(), name.to_string(), COUNT.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
    hasher.finish()
}

/// The name of the macro of the item `name`. A program finds it beside the item, if the item's own name is taken.
pub(crate) fn macro_name(name: &Ident) -> Ident {
    let plain = name.unraw().to_string();
    if can_name_a_macro(&plain) { name.clone() } else { format_ident!("__tt_item_{plain}", span = name.span()) }
}

/// A block in which `__tt_item!` is the macro of the item at `path`, or else the one that answers for it.
///
/// `use` imports a name in whichever namespaces it exists, so the inner import hides the outer one only if there is such
/// a macro. The last block keeps rustc from waiting for the macro before it resolves the import.
pub(crate) fn ask(path: &syn::Path, question: &TokenStream, private: &TokenStream) -> TokenStream {
    quote! {
        #[allow(unused_imports, non_local_definitions)]
        const _: () = {
            use #private as __tt;
            use #private::not_a_device_item as __tt_item;
            const _: () = {
                use #path as __tt_item;
                const _: () = { __tt_item! { #question } };
            };
        };
    }
}

/// The macro of the item `name`, with `arms` for the questions that it has an answer to.
pub(crate) fn define(
    name: &Ident,
    visibility: &Visibility,
    conditions: &TokenStream,
    arms: &TokenStream,
) -> TokenStream {
    let hidden = format_ident!("__tt_macro_{:x}", unique_key(name), span = Span::call_site());
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let mut name = macro_name(name);
    name.set_span(Span::call_site().located_at(name.span()));
    quote! {
        #conditions
        #export
        #[doc(hidden)]
        #[allow(unused_macros, non_local_definitions, clippy::crate_in_macro_def)]
        macro_rules! #hidden {
            #arms
            (kernel ($($next:tt)*) $($rest:tt)*) => { $($next)*! { kernel $($rest)* {} } };
            ($($question:tt)*) => { __tt::not_a_device_item! { $($question)* } };
        }

        #conditions
        #[doc(hidden)]
        #[allow(unused_imports, unreachable_pub, clippy::single_component_path_imports)]
        #visibility use #hidden as #name;
    }
}
