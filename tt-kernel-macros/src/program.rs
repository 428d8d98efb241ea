//! Expands a unit: its functions, and the description of its program that a launch lowers.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use tt_kernel_ir::Code;
use tt_kernel_ir::ir::Role;
use tt_kernel_ir::program::Limits;
use tt_kernel_parse::{Class, Form, FormulaDecl, FunctionId, FunctionKind, ParamDecl, SharedKernel, Unit};

use crate::{arguments, function, helper, methods, own_types, verdict};

pub(crate) fn expand(unit: &Unit, private: &TokenStream) -> TokenStream {
    // A shared kernel has no body here to hold its errors.
    let is_here = |id: FunctionId| unit.functions[id].kind != FunctionKind::Shared;
    let errors = unit.errors.iter().filter(|error| !error.function.is_some_and(is_here));
    let plain = &unit.plain_items;
    let types = unit.types().iter().map(|decl| own_types::expand(decl, private));
    let blocks = unit.blocks.iter().map(|block| methods::expand(unit, block, private));
    let functions = unit.functions.iter().enumerate().filter_map(|(id, function)| match function.kind {
        FunctionKind::Entry => Some(function::entry(unit, id, private)),
        FunctionKind::Helper => Some(helper::expand(unit, id, private)),
        FunctionKind::Method | FunctionKind::Constant | FunctionKind::Shared => None,
    });
    let launch = (!unit.kernels.is_empty()).then(|| {
        let name = description_name(unit);
        let description = description(unit, &name, private);
        let arguments = arguments::expand(unit, &name, private);
        quote!(#description #arguments)
    });
    let verdict = verdict::expand(unit, private);
    quote!(#(#errors)* #verdict #(#plain)* #(#types)* #(#blocks)* #(#functions)* #launch)
}

/// The generated function that describes the program.
pub(crate) fn description_name(unit: &Unit) -> Ident {
    format_ident!("__tt_program_{}", unit.name, span = Span::call_site())
}

/// An expression for what rustc finds a parameter to be.
fn param_type(param: &ParamDecl, role: Option<Role>) -> TokenStream {
    let ty = &param.ty;
    match (&param.form, param.class, role) {
        (Form::Struct(_, fields), ..) => {
            let formats = fields.iter().map(ParamDecl::format);
            let types = fields.iter().map(|field| param_type(field, role));
            let fields = quote!(::std::vec![#((::std::string::String::from(#formats), #types)),*]);
            quote!(__tt::ParamType::Struct(<#ty as __tt::DeviceType>::own_type(), #fields))
        }
        (_, Class::Value, _) => {
            let layout = arguments::layout(param);
            quote!(#layout.kind())
        }
        (_, _, Some(Role::Compute)) => quote!(__tt::compute_param::<#ty>()),
        _ => quote!(__tt::movement_param::<#ty>()),
    }
}

fn description(unit: &Unit, name: &Ident, private: &TokenStream) -> TokenStream {
    let function = |id: FunctionId, params: &[ParamDecl], role: Option<Role>| {
        let types = params.iter().map(|param| param_type(param, role));
        let linked = function::linked(unit, id);
        quote!(__tt::FunctionSource { linked: #linked, params: ::std::vec![#(#types),*], formats: ::std::vec::Vec::new() })
    };
    let formula = |FormulaDecl { text, function: id, params }: &FormulaDecl| {
        let function = function(*id, params, None);
        quote!(__tt::FormulaSource(::std::string::String::from(#text), #function))
    };
    let optional = |decl: &Option<FormulaDecl>| match decl.as_ref().map(formula) {
        Some(formula) => quote!(::core::option::Option::Some(#formula)),
        None => quote!(::core::option::Option::None),
    };
    let kernels = unit.kernels.iter().map(|kernel| {
        if let Some(SharedKernel { ty, generics, formats, .. }) = &kernel.shared {
            let formats = formats.iter().map(|(from, to)| quote!((#from, #to)));
            return quote!(<#ty as __tt::SharedKernel<#generics>>::kernel(&[#(#formats),*]));
        }
        let role = format_ident!("{}", format!("{:?}", kernel.role));
        let body = function(kernel.function, &kernel.params, Some(kernel.role));
        let when = optional(&kernel.when);
        let requires = kernel.requires.iter().map(formula);
        let allowed = codes(&kernel.allowed);
        quote!(__tt::KernelSource { role: __tt::Role::#role, function: #body, when: #when, requires: ::std::vec![#(#requires),*], allowed: #allowed })
    });
    let buffers = unit.buffers.iter().map(|buffer| {
        let (name, depth, width) = (&buffer.name, formula(&buffer.depth), optional(&buffer.width));
        let slack = optional(&buffer.slack);
        let shares = match &buffer.shares {
            Some(other) => quote!(::core::option::Option::Some(::std::string::String::from(#other))),
            None => quote!(::core::option::Option::None),
        };
        quote!(__tt::BufferSource { name: ::std::string::String::from(#name), depth: #depth, width: #width, slack: #slack, shares: #shares })
    });
    let agreements = unit.same_pages.iter().map(|(first, later)| quote!(__tt::same_pages::<#later, #first>();));
    let (generics, requires) = (&unit.generics, unit.requires.iter().map(formula));
    let predicates = arguments::predicates(unit, private);
    let title = syn::ext::IdentExt::unraw(&unit.name).to_string();
    let arguments = unit.arguments.iter().map(|ParamDecl { name, per_core, .. }| {
        quote!(__tt::ArgumentSource { name: ::std::string::String::from(#name), per_core: #per_core })
    });
    let wired_by_name = unit.is_program;
    let limits = limits(unit.limits);
    let allowed = codes(&unit.allowed);
    quote! {
        #[allow(non_snake_case)]
        fn #name #generics () -> #private::ProgramSource where #(#predicates,)* {
            use #private as __tt;
            #(#agreements)*
            __tt::ProgramSource {
                name: ::std::string::String::from(#title),
                kernels: ::std::vec![#(#kernels),*],
                buffers: ::std::vec![#(#buffers),*],
                requires: ::std::vec![#(#requires),*],
                arguments: ::std::vec![#(#arguments),*],
                wired_by_name: #wired_by_name,
                limits: #limits,
                allowed: #allowed,
            }
        }
    }
}

fn limits(Limits { board, grid }: Limits) -> TokenStream {
    let board = match board.map(|board| board.name) {
        Some(name) => quote!(__tt::Product::from_name(#name)),
        None => quote!(::core::option::Option::None),
    };
    let grid = match grid {
        Some((width, height)) => quote!(::core::option::Option::Some((#width, #height))),
        None => quote!(::core::option::Option::None),
    };
    quote!(__tt::Limits { board: #board, grid: #grid })
}

fn codes(codes: &[Code]) -> TokenStream {
    let names = codes.iter().map(|code| format_ident!("{}", format!("{code:?}")));
    quote!(::std::vec![#(__tt::Code::#names),*])
}
