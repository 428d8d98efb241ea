//! What the checks say of a program that passes them: its warning, and its constant `CHECKED`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use tt_kernel_parse::{Checked, Coverage, Error, Unit};

pub(crate) fn expand(unit: &Unit, private: &TokenStream) -> TokenStream {
    let warning = unit.warning.as_ref().map(warning);
    // A refused program has the constant too, so that its uses add no errors.
    let refused = || Coverage::LeftToLaunch("the program has an error".into());
    let refused = Checked { buffers: refused(), semaphores: refused(), tensors: refused() };
    let constant = unit.offers_checked.then(|| constant(unit.checked.as_ref().unwrap_or(&refused), private));
    quote!(#warning #constant)
}

/// Stable Rust gives a macro no way to warn, but for the use of something deprecated.
fn warning(warning: &Error) -> TokenStream {
    let text = warning.text();
    let usage = quote_spanned!(warning.spans.0=> UNCHECKED);
    quote! {
        const _: () = {
            #[deprecated(note = #text)]
            const UNCHECKED: () = ();
            #usage
        };
    }
}

fn constant(checked: &Checked, private: &TokenStream) -> TokenStream {
    let coverage = |coverage: &Coverage| match coverage {
        Coverage::NothingToCheck => quote!(#private::Coverage::NothingToCheck),
        Coverage::Proved => quote!(#private::Coverage::Proved),
        Coverage::Sampled(why) => quote!(#private::Coverage::Sampled(::std::borrow::Cow::Borrowed(#why))),
        Coverage::LeftToLaunch(why) => quote!(#private::Coverage::LeftToLaunch(::std::borrow::Cow::Borrowed(#why))),
    };
    let buffers = coverage(&checked.buffers);
    let semaphores = coverage(&checked.semaphores);
    let tensors = coverage(&checked.tensors);
    // An editor shows it on hover.
    let documentation = format!("How far `cargo check` got with this program.\n\n```text\n{checked}\n```");
    quote! {
        #[doc = #documentation]
        #[allow(dead_code, unreachable_pub)]
        pub const CHECKED: #private::ProgramChecked = #private::ProgramChecked { buffers: #buffers, semaphores: #semaphores, tensors: #tensors };
    }
}
