//! Expands the struct of arguments that the host fills in, and its method `on`.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::GenericParam;
use tt_kernel_ir::ir::ParamKind;
use tt_kernel_parse::{Class, ParamDecl, Spans, Unit};

use crate::function::generic_arguments;

pub(crate) fn expand(unit: &Unit, description: &Ident, private: &TokenStream) -> TokenStream {
    let Field { types, declarations, bindings } = fields(unit, private);
    // A parameter that no field mentions cannot be the struct's, so it is the method's.
    let (of_struct, of_method): (Vec<&GenericParam>, Vec<_>) = unit
        .generics
        .params
        .iter()
        .partition(|param| generic_arguments([*param]).iter().any(|name| mentions(types.clone(), name)));
    let borrows = unit.arguments.iter().any(|param| param.per_core || param.class != Class::Value);
    let (lifetime, launch_lifetime) = if borrows { (quote!('a,), quote!('a)) } else { (quote!(), quote!('static)) };
    let (struct_arguments, all_arguments) =
        (generic_arguments(of_struct.iter().copied()), generic_arguments(&unit.generics.params));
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
        #head struct #name<#lifetime #(#of_struct),*> { #declarations }

        #[allow(dead_code, clippy::elidable_lifetime_names, clippy::unused_self)]
        impl<#lifetime #(#of_struct),*> #name<#lifetime #(#struct_arguments),*> {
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

/// The bounds of a launch: the user's, and that the `N` of a `Noc<N>` names a NoC.
pub(crate) fn predicates(unit: &Unit, private: &TokenStream) -> Vec<TokenStream> {
    let written = unit.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let is_generic_noc = |ParamDecl { kind, ty, .. }: &&ParamDecl| {
        matches!(kind, ParamKind::Noc(_))
            && unit.generics.const_params().any(|number| mentions(ty.to_token_stream(), &number.ident))
    };
    let nocs = unit.kernels.iter().flat_map(|kernel| &kernel.params).filter(is_generic_noc);
    let implied = nocs.map(|ParamDecl { ty, .. }| quote!(#ty: #private::MovementParam));
    written.map(ToTokens::to_token_stream).chain(implied).collect()
}

#[derive(Default)]
struct Field {
    types: TokenStream,
    declarations: TokenStream,
    /// The calls that hand the fields to the placer.
    bindings: TokenStream,
}

fn fields(unit: &Unit, private: &TokenStream) -> Field {
    let mut all = Field::default();
    for param @ ParamDecl { name, ty, page, .. } in &unit.arguments {
        let (field, layout) = (field_name(param), layout(param));
        let (ty, binding, doc) = match param.class {
            // Kernels that stand alone may share an output, which `&mut` would forbid.
            Class::Tensor { written: true } if unit.is_program => (
                quote!(&'a mut dyn #private::TensorArg<#page>),
                quote!(tensor(#name, self.#field)),
                "A tensor that is written.",
            ),
            Class::Tensor { .. } => {
                (quote!(&'a dyn #private::TensorArg<#page>), quote!(tensor(#name, self.#field)), "A tensor.")
            }
            Class::Buffer => (quote!(&'a #private::BufferDef<#page>), quote!(buffer(#name, self.#field)), "A buffer."),
            Class::Semaphore => {
                (quote!(&'a #private::SemaphoreDef), quote!(semaphore(#name, self.#field)), "A semaphore.")
            }
            _ if param.per_core => (
                quote!(#private::PerCore<'a, #ty>),
                quote!(per_core(#name, &#layout, &self.#field)),
                "A value for each core.",
            ),
            _ => {
                (quote!(#ty), quote!(uniform(#name, &#layout, &self.#field)), "A value that is the same on every core.")
            }
        };
        let docs = &param.docs;
        let docs = if docs.is_empty() { quote!(#[doc = #doc]) } else { quote!(#(#docs)*) };
        all.declarations.extend(quote!(#docs pub #field: #ty,));
        all.bindings.extend(quote!(.#binding));
        all.types.extend(ty);
    }
    all
}

/// The parameter's name without leading underscores, if that is still a name.
fn field_name(param: &ParamDecl) -> Ident {
    let mut field: Ident = syn::parse_str(&param.name).unwrap_or_else(|_| param.ident.clone());
    field.set_span(Span::call_site().located_at(param.ident.span()));
    field
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(ident) => ident == *name,
        _ => false,
    })
}

/// An expression for how a plain value travels. It has the same tokens at every use, so that rustc merges its errors.
pub(crate) fn layout(param: &ParamDecl) -> TokenStream {
    let ty = &param.ty;
    quote_spanned!(Spans::of(ty).0=> __tt::layout::<#ty>())
}
