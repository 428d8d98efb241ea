//! The attribute macros of tt-kernel. Use them through that crate.
//!
//! Each one parses its item, checks it, and expands it. `tt-kernel-parse` does the first two.

mod arguments;
mod discard;
mod function;
mod program;

use proc_macro::TokenStream;
use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;
use tt_kernel_parse::{Error, Unit, check, check_nesting};

/// Makes a module of kernels into a program: wires them by the names of their parameters, checks them against each
/// other, and adds a struct `Args` whose method `on` gives a launch.
///
/// | Option | Meaning |
/// |---|---|
/// | `buffers(a = 2 * block)` | a circular buffer or scratch, with its depth in pages |
/// | `buffers(rows(depth = 32, width = n))` | one of rows, with their width in elements |
/// | `args(n: u32)` | an argument that only the attributes use |
/// | `board = "n150"`, `grid = (8, 8)` | the hardware that the checks assume, in place of the largest |
/// | `allow(TT0301)` | leaves this kind of error to the launch, which knows the real arguments; kernels take it too |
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
    let mut unit = Unit::program(attribute.into(), &mut module, None);
    check(&mut unit);
    let generated = program::expand(&unit, &private_path());
    module.content.iter_mut().for_each(|(_, items)| items.push(syn::Item::Verbatim(generated.clone())));
    module.into_token_stream().into()
}

/// A kernel for the first data-movement processor of a core. By custom it reads, on NoC 0, but it may do all that a
/// [`macro@writer`] does.
///
/// `#[reader(when = core.x == 0)]` places it on some of a launch's cores only. Outside a [`macro@program`], it becomes a
/// struct of the same name, whose fields are its arguments and whose method `on` gives a launch.
#[proc_macro_attribute]
pub fn reader(attribute: TokenStream, item: TokenStream) -> TokenStream {
    function_macro(attribute, item, |attribute, item| Unit::kernel(Role::Reader, attribute, item))
}

/// A kernel for the unpacker, math unit and packer of a core. It takes `when`, and stands alone, as a [`macro@reader`] does.
#[proc_macro_attribute]
pub fn compute(attribute: TokenStream, item: TokenStream) -> TokenStream {
    function_macro(attribute, item, |attribute, item| Unit::kernel(Role::Compute, attribute, item))
}

/// A kernel for the second data-movement processor of a core. By custom it writes, on NoC 1, but it may do all that a
/// [`macro@reader`] does, and takes the same options.
#[proc_macro_attribute]
pub fn writer(attribute: TokenStream, item: TokenStream) -> TokenStream {
    function_macro(attribute, item, |attribute, item| Unit::kernel(Role::Writer, attribute, item))
}

/// A function that kernels can call, from any module or crate. It is inlined, may be generic, may take buffers and
/// windows, and may return windows.
#[proc_macro_attribute]
pub fn device(attribute: TokenStream, item: TokenStream) -> TokenStream {
    function_macro(attribute, item, |attribute, item| Unit::helper(&attribute, item))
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

fn function_macro(
    attribute: TokenStream,
    item: TokenStream,
    parse: fn(proc_macro2::TokenStream, syn::ItemFn) -> Unit,
) -> TokenStream {
    if let Some(error) = too_deep(&attribute, &item) {
        return error;
    }
    let Ok(function) = syn::parse(item.clone()) else {
        return misplaced("this attribute goes on a function", "put it on a free `fn` with a body", item);
    };
    let mut unit = parse(attribute.into(), function);
    check(&mut unit);
    program::expand(&unit, &private_path()).into()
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
