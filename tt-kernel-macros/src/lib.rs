//! The attribute macros of tt-kernel. Use them through that crate.
//!
//! Each one parses its item, checks it, and expands it. `tt-kernel-parse` does the first two.

mod arguments;
mod discard;
mod function;
mod helper;
mod item_macro;
mod methods;
mod own_types;
mod program;
mod sharing;
mod trait_impl;
mod verdict;

use proc_macro::TokenStream;
use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;
use tt_kernel_parse::{Error, Surroundings, Unit, check, check_nesting};

/// Makes a module of kernels into a program: wires them by the names of their parameters, checks them against each
/// other, and adds a struct `Args` whose method `on` gives a launch.
///
/// | Option | Meaning |
/// |---|---|
/// | `buffers(a = 2 * block)` | a circular buffer or scratch, with its depth in pages |
/// | `buffers(rows(depth = 32, width = n))` | one of rows, with their width in elements |
/// | `buffers(b(depth = 4, shares = a))` | one that lies in the same memory as `a` |
/// | `buffers(rows(depth = 32, width = n, slack = k))` | one whose ends can `move_to` up to `k` elements further on |
/// | `args(n: u32)` | an argument that only the attributes use |
/// | `board = "n150"`, `grid = (8, 8)` | the hardware that the checks assume, in place of the largest |
/// | `allow(TT0301)` | leaves this kind of error to the launch, which knows the real arguments; kernels take it too |
/// | `tensors(y.shape() == x.shape(), ..)` | says which launches are meant, so that pages, padding and outputs are checked too |
/// | `prove` | makes it an error if the buffers are not proved right for all arguments |
///
/// It also adds a constant `CHECKED`, which says whether the program was proved, sampled or left to the launch.
///
/// A kernel that stands alone elsewhere becomes one of the program's by `pub use`.
#[proc_macro_attribute]
pub fn program(attribute: TokenStream, item: TokenStream) -> TokenStream {
    if let Some(error) = too_deep(&attribute, &item) {
        return error;
    }
    let mut module = match syn::parse::<syn::ItemMod>(item.clone()) {
        Ok(module) if module.content.is_some() => module,
        _ => {
            return misplaced(
                "`#[program]` goes on a module with a body",
                "write `mod name { .. }` around the kernels",
                item,
            );
        }
    };
    let private = private_path();
    if let Some(first_step) = sharing::fetch(&attribute.clone().into(), &module, &private) {
        return first_step.into();
    }
    let generated = expand_program(attribute.into(), &mut module, Vec::new());
    if let Some((_, items)) = &mut module.content {
        items.push(syn::Item::Verbatim(generated));
    }
    module.into_token_stream().into()
}

/// The second step of a program that shares kernels. It stands in the module, which has its imports already.
#[doc(hidden)]
#[proc_macro]
pub fn resume(input: TokenStream) -> TokenStream {
    let sharing::Fetched { options, mut module, kernels } = syn::parse_macro_input!(input);
    let generated = expand_program(options, &mut module, kernels);
    let items = module.content.iter().flat_map(|(_, items)| items).filter(|item| !matches!(item, syn::Item::Use(_)));
    quote!(#(#items)* #generated).into()
}

/// The part of a `#[device] impl` that depends on its trait.
#[doc(hidden)]
#[proc_macro]
pub fn trait_impl(input: TokenStream) -> TokenStream {
    trait_impl::answer(input.into(), &private_path()).into()
}

/// Takes the kernels and the `#[device]` items out of `module`, and returns what they become.
fn expand_program(
    options: proc_macro2::TokenStream,
    module: &mut syn::ItemMod,
    kernels: Vec<tt_kernel_parse::CarriedKernel>,
) -> proc_macro2::TokenStream {
    let private = private_path();
    let left_out = sharing::refuse_left_out(module, &kernels, &private);
    let mut unit =
        Unit::program(options, module, Surroundings { kernels, private: private.clone(), ..Surroundings::default() });
    check(&mut unit);
    let expanded = program::expand(&unit, &private);
    quote!(#expanded #left_out)
}

/// A kernel for the first data-movement processor of a core. By custom it reads, on NoC 0, but it may do all that a
/// [`macro@writer`] does.
///
/// `#[reader(when = core.x == 0)]` places it on some of a launch's cores only. Outside a [`macro@program`], it becomes a
/// struct of the same name, whose fields are its arguments and whose method `on` gives a launch.
#[proc_macro_attribute]
pub fn reader(attribute: TokenStream, item: TokenStream) -> TokenStream {
    kernel(Role::Reader, attribute, item)
}

/// A kernel for the unpacker, math unit and packer of a core. It takes `when`, and stands alone, as a [`macro@reader`] does.
#[proc_macro_attribute]
pub fn compute(attribute: TokenStream, item: TokenStream) -> TokenStream {
    kernel(Role::Compute, attribute, item)
}

/// A kernel for the second data-movement processor of a core. By custom it writes, on NoC 1, but it may do all that a
/// [`macro@reader`] does, and takes the same options.
#[proc_macro_attribute]
pub fn writer(attribute: TokenStream, item: TokenStream) -> TokenStream {
    kernel(Role::Writer, attribute, item)
}

/// Marks an item that kernels can use, from any module or crate.
///
/// | On | Meaning |
/// |---|---|
/// | a function | It is inlined. It may be generic, take buffers, windows and closures, and return windows. If it takes and returns only plain values, the host can call it too |
/// | a struct or an enum | Kernels can build it and match on it. If it holds only plain values, it can be an argument |
/// | an `impl` or a trait | Kernels can call its functions, and so can the host |
#[proc_macro_attribute]
pub fn device(attribute: TokenStream, item: TokenStream) -> TokenStream {
    if let Some(error) = too_deep(&attribute, &item) {
        return error;
    }
    let Ok(parsed) = syn::parse(item.clone()) else {
        return misplaced("`#[device]` goes on a whole item", "for a method, put it on the `impl` or the trait", item);
    };
    let mut unit = Unit::device(&attribute.into(), parsed);
    check(&mut unit);
    program::expand(&unit, &private_path()).into()
}

/// A condition on the arguments of a program or a kernel, such as `#[requires(tiles % block == 0)]`.
///
/// The compile-time checks assume it, and every launch enforces it on each core.
#[proc_macro_attribute]
pub fn requires(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let is_role = |attribute: &syn::Attribute| {
        let name = attribute.path().segments.last().map(|last| last.ident.to_string());
        matches!(name.as_deref(), Some("program" | "reader" | "compute" | "writer" | "device"))
    };
    if let Some(error) = too_deep(&attribute, &item) {
        return error;
    }
    // Written above the attribute that reads it, it moves below.
    match syn::parse::<syn::Item>(item.clone()).as_mut() {
        Ok(moved) => {
            if let syn::Item::Fn(syn::ItemFn { attrs, .. }) | syn::Item::Mod(syn::ItemMod { attrs, .. }) = moved
                && attrs.iter().any(is_role)
            {
                let condition = proc_macro2::TokenStream::from(attribute);
                attrs.push(syn::parse_quote!(#[requires(#condition)]));
                return moved.into_token_stream().into();
            }
            misplaced(
                "`#[requires]` goes on a kernel or a program",
                "add `#[reader]`, `#[compute]` or `#[writer]`",
                item,
            )
        }
        Err(_) => item,
    }
}

fn too_deep(attribute: &TokenStream, item: &TokenStream) -> Option<TokenStream> {
    let error = [attribute, item].into_iter().find_map(|tokens| check_nesting(&tokens.clone().into()).err())?;
    Some(error.into_token_stream().into())
}

fn kernel(role: Role, attribute: TokenStream, item: TokenStream) -> TokenStream {
    if let Some(error) = too_deep(&attribute, &item) {
        return error;
    }
    let Ok(function) = syn::parse::<syn::ItemFn>(item.clone()) else {
        return misplaced("this attribute goes on a function", "put it on a free `fn` with a body", item);
    };
    let options = proc_macro2::TokenStream::from(attribute);
    let private = private_path();
    let mut unit = Unit::kernel(role, options.clone(), function.clone());
    check(&mut unit);
    let expanded = program::expand(&unit, &private);
    let shared = sharing::offer(&unit, &options, &function, &private);
    quote!(#expanded #shared).into()
}

fn misplaced(message: &str, help: &str, item: TokenStream) -> TokenStream {
    let (error, item) =
        (Error::new(Code::Declaration, Span::call_site(), message, help), proc_macro2::TokenStream::from(item));
    quote!(#error #item).into()
}

/// The path of `tt_kernel::__private`, under whatever name the user's manifest gives the crate.
fn private_path() -> proc_macro2::TokenStream {
    let name = match proc_macro_crate::crate_name("tt-kernel") {
        Ok(proc_macro_crate::FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("tt_kernel"),
    };
    quote!(::#name::__private)
}
