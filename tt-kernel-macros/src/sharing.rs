//! Kernels that programs share: what one that stands alone offers, and how a program fetches it.
//!
//! A macro sees only its own item. So a program that shares kernels expands in two steps. The first leaves the module
//! with its imports, and passes the rest through the macro of each kernel, which adds its tokens. The last macro of
//! the chain is `resume!`, which expands the program with them.
//!
//! rustc refuses to call a macro that does not exist, so the first step must know which imports are kernels. They are
//! those with a role, such as `#[writer] pub use ..`. If none has one, and the program lacks a kernel, they are all that
//! are `pub`. Any other import that turns out to be a kernel is an error, so that none is left out in silence.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Item, ItemMod, braced, parenthesized};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;
use tt_kernel_parse::{
    CarriedKernel, Error, Form, Import, Unit, generic_marker, generic_name, lower_case_imports, mentions, remove_roles,
    shared_imports,
};

use crate::function::{conditions, generic_arguments};
use crate::{arguments, item_macro};

/// The macro of a kernel that stands alone, and the traits through which a program reaches its types and its syntax.
pub(crate) fn offer(unit: &Unit, options: &TokenStream, item: &syn::ItemFn, private: &TokenStream) -> TokenStream {
    if matches!(item.vis, syn::Visibility::Inherited) {
        return TokenStream::new();
    }
    let name = &unit.name;
    let role = format_ident!("{}", unit.kernels[0].role.to_string());
    let arms = quote! {
        (kernel ($($next:tt)*) $($rest:tt)*) => { $($next)*! { kernel $($rest)* { #role (#options) #item } } };
        (left_out { $($error:tt)* }) => { $($error)* };
    };
    let item_macro = item_macro::define(name, &item.vis, &conditions(&item.attrs), &arms);

    let lifetime = unit.borrows().then(|| quote!('a,));
    let of_struct = unit.struct_generics();
    let struct_arguments = generic_arguments(of_struct.iter().copied());
    let this = quote!(#name<#lifetime #(#struct_arguments),*>);
    let parameters = unit.arguments.iter().enumerate().map(|(position, param)| {
        let (ty, item) = match (&param.form, &param.page) {
            (Form::Slice(item), _) => (quote!(&'a [#item]), quote!(#item)),
            (_, Some(page)) => (param.ty.to_token_stream(), quote!(#page)),
            (_, None) => (param.ty.to_token_stream(), quote!(())),
        };
        quote! {
            impl<#lifetime #(#of_struct),*> #private::Parameter<#position> for #this {
                type Type = #ty;
                type Item = #item;
            }
        }
    });
    let params = unit.generics.params.iter();
    let markers = params.clone().filter_map(|param| generic_marker(param, &generic_name(param), private));
    let all_arguments = generic_arguments(&unit.generics.params);
    let predicates = arguments::predicates(unit, private);
    let description = crate::program::description_name(unit);
    quote! {
        #item_macro
        #(#parameters)*

        impl<#lifetime #(#params),*> #private::SharedKernel<(#(#markers,)*)> for #this where #(#predicates,)* {
            fn program() -> #private::ProgramSource {
                #description::<#(#all_arguments),*>()
            }
        }
    }
}

/// The first step, if the module shares any kernel.
pub(crate) fn fetch(options: &TokenStream, module: &ItemMod, private: &TokenStream) -> Option<TokenStream> {
    let paths: Vec<_> = shared_imports(options, module).into_iter().map(|import| macro_path(import.path)).collect();
    let (first, others) = paths.split_first()?;
    let mut outer = module.clone();
    outer.attrs.retain(|attribute| attribute.path().segments.last().is_none_or(|last| last.ident != "requires"));
    let (_, kept) = outer.content.as_mut()?;
    kept.retain(|item| matches!(item, Item::Use(_)));
    remove_roles(kept);
    let module = with_placeholders_kept(module.to_token_stream());
    kept.push(Item::Verbatim(quote!(#first! { kernel #((#others))* (#private::resume) { #options } { #module } })));
    Some(quote!(#outer))
}

/// rust-analyzer completes unfinished code such as `noc.` with a placeholder, and takes that out of a macro's result by
/// its span. The second step needs it too.
fn with_placeholders_kept(tokens: TokenStream) -> TokenStream {
    let keep = |token| match token {
        TokenTree::Ident(name) if name == "__ra_fixup" => Ident::new("__ra_fixup", Span::call_site()).into(),
        TokenTree::Group(group) if mentions(group.stream(), "__ra_fixup") => {
            let mut kept = Group::new(group.delimiter(), with_placeholders_kept(group.stream()));
            kept.set_span(group.span());
            kept.into()
        }
        other => other,
    };
    tokens.into_iter().map(keep).collect()
}

fn macro_path(mut path: syn::Path) -> syn::Path {
    if let Some(last) = path.segments.last_mut() {
        last.ident = item_macro::macro_name(&last.ident);
    }
    path
}

/// An error for each import that is a kernel, and is not among `shared` or has another role.
pub(crate) fn refuse_left_out(module: &ItemMod, shared: &[CarriedKernel], private: &TokenStream) -> TokenStream {
    let mut checks = TokenStream::new();
    for Import { name, path, role, .. } in lower_case_imports(module) {
        let kernel = shared.iter().find(|kernel| kernel.name == name);
        if let (Some(CarriedKernel { role: own, .. }), Some(written)) = (kernel, role)
            && *own != written
        {
            let message = format!("`{name}` is a `#[{own}]` kernel, and is imported as `#[{written}]`");
            Error::new(Code::Declaration, name.span(), message, format!("write `#[{own}]`")).to_tokens(&mut checks);
        }
        if kernel.is_some() || macro_path(path.clone()) != path {
            continue;
        }
        let message = format!("`{name}` is a kernel, and the program cannot tell that it is one of its own");
        let help = "write its role above the import, as in `#[writer] pub use ..;`";
        let error = Error::new(Code::Declaration, name.span(), message, help);
        checks.extend(item_macro::ask(&syn::parse_quote!(self::#name), &quote!(left_out { #error }), private));
    }
    checks
}

/// What arrives at `resume!`.
pub(crate) struct Fetched {
    pub(crate) options: TokenStream,
    pub(crate) module: ItemMod,
    pub(crate) kernels: Vec<CarriedKernel>,
}

impl Parse for Fetched {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        input.parse::<Ident>()?;
        let inside;
        braced!(inside in input);
        let options: TokenStream = inside.parse()?;
        let inside;
        braced!(inside in input);
        let module: ItemMod = inside.parse()?;
        let mut kernels = Vec::new();
        for Import { name, .. } in shared_imports(&options, &module) {
            let inside;
            braced!(inside in input);
            let Some(attribute) = inside.parse::<Option<Ident>>()? else { continue };
            let roles = [Role::Reader, Role::Compute, Role::Writer];
            let role =
                roles.into_iter().find(|role| attribute == role.to_string()).ok_or_else(|| inside.error("no role"))?;
            let options;
            parenthesized!(options in inside);
            kernels.push(CarriedKernel { name, role, options: options.parse()?, item: inside.parse()?, text: None });
        }
        Ok(Self { options, module, kernels })
    }
}
