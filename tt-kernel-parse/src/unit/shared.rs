//! Kernels that a program takes from elsewhere with `pub use`.
//!
//! A kernel that stands alone has a macro of its own name, which carries its tokens to the program. The program parses
//! them again to learn its parameters and to check it with the others. It is expanded only where it is defined, since
//! its names mean what they mean there. So the program names its types through the struct that the kernel became.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{GenericArgument, GenericParam, Type, parse_quote};
use tt_kernel_ir::ir::Role;

use super::kernel::Conditions;
use super::{Class, Form, Unit};
use crate::parse::{Sources, format_name, last_segment, plain, type_arguments};
use crate::{FunctionKind, Spans};

/// A kernel as its macro carries it.
pub struct CarriedKernel {
    /// What the program's module calls it.
    pub name: Ident,
    /// Its processor.
    pub role: Role,
    /// The options of its attribute.
    pub options: TokenStream,
    /// The function.
    pub item: syn::ItemFn,
    /// The name and the text of its file, if the tokens did not come from the compiler.
    pub text: Option<(String, String)>,
}

/// How generated code reaches a shared kernel.
#[derive(Clone)]
pub struct SharedKernel {
    /// Its struct, with the program's generic arguments.
    pub ty: Type,
    /// All its generic arguments, as one type.
    pub generics: TokenStream,
    /// The program's name for each of its formats.
    pub formats: Vec<(String, String)>,
    /// What the program's module calls it.
    pub(crate) name: Ident,
    /// Its generic arguments, as the program's module writes them.
    pub(crate) arguments: Vec<GenericArgument>,
}

/// Puts arguments in the place of generic parameters.
pub(super) struct Substitution(pub(super) Vec<(Ident, GenericArgument)>);

impl Substitution {
    fn get(&self, ty: &Type) -> Option<&GenericArgument> {
        let Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return None };
        self.0.iter().find(|(name, _)| path.is_ident(name)).map(|(_, argument)| argument)
    }
}

impl VisitMut for Substitution {
    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        match if let GenericArgument::Type(ty) = argument { self.get(ty) } else { None } {
            Some(replacement) => *argument = replacement.clone(),
            None => visit_mut::visit_generic_argument_mut(self, argument),
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        match self.get(ty) {
            Some(GenericArgument::Type(replacement)) => *ty = replacement.clone(),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        let name = if let syn::Expr::Path(path) = expr { path.path.get_ident() } else { None };
        match self.0.iter().find(|(known, _)| Some(known) == name) {
            Some((_, replacement)) => *expr = parse_quote!(#replacement),
            None => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// The type that stands for a generic parameter in the list of all of a kernel's. `argument` is its value.
pub fn generic_marker(
    param: &GenericParam,
    argument: &dyn quote::ToTokens,
    private: &TokenStream,
) -> Option<TokenStream> {
    match param {
        GenericParam::Type(_) => Some(quote!(::core::marker::PhantomData<#argument>)),
        GenericParam::Const(param) => {
            let ty = &last_segment(&param.ty)?.ident;
            Some(quote!(#private::constants::#ty<#argument>))
        }
        GenericParam::Lifetime(_) => None,
    }
}

impl Unit {
    /// Adds a shared kernel, after the program's own: those decide its formats.
    pub(super) fn add_shared(&mut self, carried: CarriedKernel, private: &TokenStream) -> Conditions {
        let CarriedKernel { name, role, options, item, text } = carried;
        let alone = Unit::kernel(role, options.clone(), item.clone());
        let mut substitution = self.unify_generics(&name, &alone, private);

        let value_of = |param: &GenericParam| {
            let name = crate::generic_name(param)?;
            substitution.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
        };
        let of_struct = alone.struct_generics().into_iter().filter_map(value_of);
        let lifetime = alone.borrows().then(|| quote!('static,));
        let ty: Type = parse_quote!(#name<#lifetime #(#of_struct),*>);
        let markers = alone.generics.params.iter().filter_map(|param| generic_marker(param, &value_of(param), private));
        let generics = quote!((#(#markers,)*));
        let renamed = |(from, to): &(Ident, GenericArgument)| match to {
            GenericArgument::Type(to) => Some((plain(from), format_name(to))),
            _ => None,
        };
        let formats = substitution.0.iter().filter_map(renamed).collect();

        // Its own mistakes are reported where it is defined, and the program's aliases are not its.
        let errors = self.errors.len();
        let scope = std::mem::take(&mut self.scope);
        let sources = text.map(|(file, text)| std::mem::replace(&mut self.sources, Sources::new(Some((&file, &text)))));
        let arguments = item.sig.generics.params.iter().filter_map(value_of).collect();
        let conditions = self.add_kernel(role, options, item, FunctionKind::Shared);
        if let Some(sources) = sources {
            self.sources = sources;
        }
        self.errors.truncate(errors);
        let kernel = self.kernels.last_mut().expect("it was added above");
        for param in &mut kernel.params {
            substitution.visit_type_mut(&mut param.ty);
            (_, param.kind, param.form, _) = self.scope.classify(&param.ty);
            let Some(position) = alone.arguments.iter().position(|argument| argument.name == param.name) else {
                continue;
            };
            let parameter = quote!(<#ty as #private::Parameter<#position>>);
            param.written = param.ty.clone();
            param.ty = parse_quote!(#parameter::Type);
            if let Some(page) = &mut param.page {
                *page = parse_quote!(#parameter::Item);
            } else if let Form::Slice(item) = &mut param.form {
                **item = parse_quote!(#parameter::Item);
            }
            param.at = Spans::from(name.span());
        }
        kernel.shared = Some(SharedKernel { ty, generics, formats, name, arguments });
        self.scope = scope;
        conditions
    }

    /// Gives each generic parameter of a shared kernel its value in this program. One that is the page of a buffer or
    /// tensor takes the page that other kernels give it. Any other becomes a generic parameter of the program.
    fn unify_generics(&mut self, kernel: &Ident, alone: &Unit, private: &TokenStream) -> Substitution {
        let mut values = Vec::new();
        for param in &alone.generics.params {
            let Some(name) = crate::generic_name(param) else { continue };
            let known_page = |own: &super::ParamDecl| {
                let mut others = self.kernels.iter().flat_map(|kernel| kernel.leaves());
                let other = others.find(|other| other.name == own.name && other.class != Class::Value)?;
                page_argument(name, own.page.as_ref()?, &self.scope.classify(&other.written).3?)
            };
            if let Some(page) = alone.arguments.iter().find_map(known_page) {
                values.push((name.clone(), GenericArgument::Type(page)));
                continue;
            }
            let mut param = param.clone();
            if let GenericParam::Type(param) = &mut param {
                if self.generic_params().any(|known| crate::generic_name(known) == Some(name)) {
                    param.ident = format_ident!("{name}{}", self.kernels.len(), span = kernel.span());
                }
                let bounds = page_bounds(name, &alone.generics);
                param.bounds = parse_quote!('static #(+ #private::dsl::#bounds)*);
            }
            let value = crate::generic_name(&param);
            values.push((name.clone(), parse_quote!(#value)));
            self.shared_generics.push(param);
        }
        Substitution(values)
    }
}

/// The bounds of `name` that the program's formulas may need. Any other may mean something else in the program's module.
pub(crate) fn page_bounds<'a>(name: &'a Ident, generics: &'a syn::Generics) -> impl Iterator<Item = &'a Ident> {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let bounds = predicates.filter_map(move |predicate| match predicate {
        syn::WherePredicate::Type(own) if last_segment(&own.bounded_ty)?.ident == *name => Some(&own.bounds),
        _ => None,
    });
    let own = generics.type_params().filter(move |param| param.ident == *name).map(|param| &param.bounds);
    let traits = bounds
        .chain(own)
        .flatten()
        .filter_map(|bound| if let syn::TypeParamBound::Trait(bound) = bound { bound.path.get_ident() } else { None });
    traits.filter(|name| ["Format", "Plain", "Page", "Data"].iter().any(|known| *name == known))
}

/// What `name` is, if the page `pattern` is to be `page`.
fn page_argument(name: &Ident, pattern: &Type, page: &Type) -> Option<Type> {
    let (own, other) = (last_segment(pattern)?, last_segment(page)?);
    match (&type_arguments(own)[..], &type_arguments(other)[..]) {
        ([], _) if own.ident == *name => Some(page.clone()),
        ([pattern], [page]) if own.ident == other.ident => page_argument(name, pattern, page),
        _ => None,
    }
}
