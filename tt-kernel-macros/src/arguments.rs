//! Expands the struct of arguments that the host fills in, and its method `on`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::GenericParam;
use tt_kernel_ir::ir::ParamKind;
use tt_kernel_parse::{Class, Form, ParamDecl, SharedKernel, Spans, Unit, mentions};

use crate::function::generic_arguments;

pub(crate) fn expand(unit: &Unit, description: &Ident, private: &TokenStream) -> TokenStream {
    let Fields { declarations, bindings } = fields(unit, private);
    // A parameter that no field mentions cannot be the struct's, so it is the method's.
    let of_struct = unit.struct_generics();
    let of_method = unit.generics.params.iter().filter(|param| !of_struct.contains(param));
    let (lifetime, launch_lifetime) =
        if unit.borrows() { (quote!('a,), quote!('a)) } else { (quote!(), quote!('static)) };
    let struct_arguments = generic_arguments(of_struct.iter().copied());
    let all_arguments = generic_arguments(&unit.generics.params);
    // The types of a shared kernel's parameters are named through its struct, which borrows for ever.
    let is_sharing = unit.kernels.iter().any(|kernel| kernel.shared.is_some());
    let lasting = of_struct.iter().filter(|param| is_sharing && matches!(param, GenericParam::Type(_)));
    let lasting = generic_arguments(lasting.copied());
    let struct_bounds = quote!(where #(#lasting: 'static,)*);
    let predicates = predicates(unit, private);
    let type_params = unit.generics.type_params().map(|param| &param.ident);

    let (name, head) = if unit.is_program {
        let doc = format!("The arguments of the program `{}`.", unit.name);
        (Ident::new("Args", Span::call_site()), quote!(#[doc = #doc] pub))
    } else {
        let syn::ItemFn { attrs, vis, .. } = &unit.functions[unit.kernels[0].function].item;
        let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        (unit.name.clone(), quote!(#(#docs)* #[allow(non_camel_case_types)] #vis))
    };
    // These lints would fall on the user's crate, for code that the user cannot change.
    quote! {
        #[allow(dead_code, clippy::struct_excessive_bools, clippy::struct_field_names)]
        #head struct #name<#lifetime #(#of_struct),*> #struct_bounds { #declarations }

        #[allow(dead_code, clippy::elidable_lifetime_names, clippy::unused_self)]
        impl<#lifetime #(#of_struct),*> #name<#lifetime #(#struct_arguments),*> #struct_bounds {
            /// Places the kernels on `cores` with these arguments.
            pub fn on<#(#of_method),*>(self, cores: impl ::core::convert::Into<#private::CoreSet>) -> #private::Launch<#launch_lifetime>
            where #(#predicates,)* #(#type_params: 'static,)*
            {
                use #private as __tt;
                __tt::Placer::new(#description::<#(#all_arguments),*>, cores.into()) #bindings .finish()
            }
        }
    }
}

/// The bounds of a launch: the user's, that the `N` of a `Noc<N>` names a NoC, and that a generic argument is data.
pub(crate) fn predicates(unit: &Unit, private: &TokenStream) -> Vec<TokenStream> {
    let written = unit.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let is_generic_noc = |ParamDecl { kind, ty, .. }: &&ParamDecl| {
        matches!(kind, ParamKind::Noc(_))
            && unit.generics.const_params().any(|number| mentions(ty.to_token_stream(), &number.ident.to_string()))
    };
    let params = || unit.kernels.iter().filter(|kernel| kernel.shared.is_none()).flat_map(|kernel| kernel.leaves());
    let nocs = params().filter(is_generic_noc).map(|ParamDecl { ty, .. }| quote!(#ty: #private::MovementParam));
    let values = params().filter(|param| param.class == Class::Value).map(|param| match &param.form {
        Form::Slice(item) => item.to_token_stream(),
        _ => param.ty.to_token_stream(),
    });
    let is_generic =
        |ty: &TokenStream| unit.generics.type_params().any(|param| mentions(ty.clone(), &param.ident.to_string()));
    let implied = nocs.chain(values.filter(is_generic).map(|ty| quote!(#ty: #private::Data)));
    let shared = unit.kernels.iter().filter_map(|kernel| kernel.shared.as_ref());
    let shared = shared.map(|SharedKernel { ty, generics, .. }| quote!(#ty: #private::SharedKernel<#generics>));
    written.map(ToTokens::to_token_stream).chain(implied).chain(shared).collect()
}

#[derive(Default)]
struct Fields {
    declarations: TokenStream,
    /// The calls that hand the fields to the placer.
    bindings: TokenStream,
}

fn fields(unit: &Unit, private: &TokenStream) -> Fields {
    let mut all = Fields::default();
    for param @ ParamDecl { name, docs, .. } in &unit.arguments {
        let field = field_name(param);
        let layout = layout(param);
        let (ty, doc) = host_type(param, unit.is_program, private);
        all.bindings.extend(match (param.class, &param.form) {
            (Class::Value, _) if param.per_core => quote!(.per_core(#name, &#layout, &self.#field)),
            (Class::Value, Form::Slice(_)) => quote!(.uniform(#name, &#layout, self.#field)),
            (Class::Value, _) => quote!(.uniform(#name, &#layout, &self.#field)),
            _ => quote!(.handles(#name, self.#field)),
        });
        let docs = if docs.is_empty() { quote!(#[doc = #doc]) } else { quote!(#(#docs)*) };
        all.declarations.extend(quote!(#docs pub #field: #ty,));
    }
    all
}

/// What the host gives for a parameter, and a doc comment for one that has none.
fn host_type(param: &ParamDecl, is_program: bool, private: &TokenStream) -> (TokenStream, &'static str) {
    let ParamDecl { ty, page, .. } = param;
    let (one, doc) = match (param.class, &param.form) {
        // Kernels that stand alone may share an output, which `&mut` would forbid.
        (Class::Tensor { written: true }, _) if is_program => {
            (quote!(&'a mut dyn #private::TensorArg<#page>), "A tensor that is written.")
        }
        (Class::Tensor { .. }, _) => (quote!(&'a dyn #private::TensorArg<#page>), "A tensor."),
        (Class::Buffer, _) => (quote!(&'a #private::BufferDef<#page>), "A buffer."),
        (Class::Semaphore, _) => (quote!(&'a #private::SemaphoreDef), "A semaphore."),
        (_, Form::Slice(item)) if param.per_core => {
            (quote!(#private::PerCore<'a, ::std::vec::Vec<#item>>), "A list for each core.")
        }
        (_, Form::Slice(item)) => (quote!(&'a [#item]), "A list that is the same on every core."),
        _ if param.per_core => (quote!(#private::PerCore<'a, #ty>), "A value for each core."),
        _ => (quote!(#ty), "A value that is the same on every core."),
    };
    let ty = match &param.form {
        Form::Optional => quote!(::core::option::Option<#one>),
        Form::Array(len, _) => quote!([#one; #len]),
        Form::One | Form::Slice(_) | Form::Struct(..) => one,
    };
    (ty, doc)
}

/// The parameter's name without leading underscores, if that is still a name.
fn field_name(param: &ParamDecl) -> Ident {
    let mut field: Ident = syn::parse_str(&param.name).unwrap_or_else(|_| param.ident.clone());
    field.set_span(Span::call_site().located_at(param.ident.span()));
    field
}

/// An expression for how a plain value travels. It has the same tokens at every use, so that rustc merges its errors.
pub(crate) fn layout(param: &ParamDecl) -> TokenStream {
    let ty = &param.ty;
    match &param.form {
        Form::Slice(item) => quote_spanned!(Spans::of(item).0=> __tt::slice_layout::<#item>()),
        _ => quote_spanned!(Spans::of(ty).0=> __tt::layout::<#ty>()),
    }
}
