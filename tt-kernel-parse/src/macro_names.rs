//! Which items get a macro of their own name, which leads other macros to them.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use tt_kernel_ir::dsl::{DslType, TypeClass};

use crate::parse::plain;

/// The macros and attributes that are in scope everywhere or come with the prelude. Another of these names would make
/// them ambiguous. `tile_index` is here so that rustc alone decides whether a call means the prelude's.
const TAKEN: &str = "assert assert_eq assert_ne cfg column compile_error concat dbg debug_assert debug_assert_eq \
    debug_assert_ne env eprint eprintln file format format_args include include_bytes include_str line matches \
    module_path option_env panic print println stringify thread_local todo try unimplemented unreachable vec write \
    writeln allow bench cfg_attr cold coverage deny deprecated derive doc expect export_name feature forbid fundamental \
    global_allocator ignore inline lang link link_name link_section linkage macro_export macro_use marker must_use naked \
    no_mangle non_exhaustive optimize path repr should_panic stable start target_feature test test_case track_caller \
    unstable used warn compute device dprint program reader requires writer tile_index";

/// Whether an item of this name can have a macro beside it.
pub fn can_name_a_macro(name: &str) -> bool {
    !TAKEN.split_whitespace().any(|taken| taken == name)
}

/// Whether the host can call a helper: its signature names nothing that only a kernel has.
pub fn is_for_host(signature: &syn::Signature) -> bool {
    let types = signature
        .inputs
        .iter()
        .filter_map(|input| if let syn::FnArg::Typed(param) = input { Some(&param.ty) } else { None });
    let output = &signature.output;
    can_name_a_macro(&plain(&signature.ident)) && !names_handle(quote::quote!(#(#types)* #output).into_token_stream())
}

fn names_handle(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => names_handle(group.stream()),
        TokenTree::Ident(name) => DslType::from_name(&plain(&name)).is_some_and(|ty| ty.class() != TypeClass::Data),
        _ => false,
    })
}
