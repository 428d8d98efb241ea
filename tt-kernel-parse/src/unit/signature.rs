//! Mistakes in a signature that are reported and then corrected, so that rustc adds no errors of its own.

use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Type, parse_quote};
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{Code, DataFormat};

use crate::parse::{last_segment, plain};
use crate::{Error, Spans};

/// Only a function that is called can take `impl Trait`: a launch has to name every type.
pub(super) fn correct(signature: &mut syn::Signature, is_called: bool, errors: &mut Vec<Error>) {
    let mut corrector = Corrector { errors, generics: Vec::new(), allows_impl: is_called };
    signature.inputs.iter_mut().for_each(|input| corrector.visit_fn_arg_mut(input));
    signature.generics.params.extend(corrector.generics);
    if crate::mentions(quote::ToTokens::to_token_stream(&signature.output), "impl") {
        let help = "name the type; in place of a closure, return a struct that has a method";
        let message = "a `#[device]` function cannot return `impl Trait`";
        errors.push(Error::new(Code::NotInSubset, Spans::of(&signature.output), message, help));
    }
}

/// `ty` with `'static` for each lifetime that it names, and in each reference.
pub fn with_static_lifetimes(ty: &Type) -> Type {
    struct Lasting;
    impl VisitMut for Lasting {
        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            *lifetime = syn::Lifetime::new("'static", lifetime.span());
        }

        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            reference.lifetime = Some(syn::Lifetime::new("'static", reference.and_token.span));
            self.visit_type_mut(&mut reference.elem);
        }
    }
    let mut ty = ty.clone();
    Lasting.visit_type_mut(&mut ty);
    ty
}

struct Corrector<'a> {
    errors: &'a mut Vec<Error>,
    /// The type parameters that stand for an `impl Trait`.
    generics: Vec<GenericParam>,
    allows_impl: bool,
}

impl VisitMut for Corrector<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        // A closure in a kernel may capture generated variables, and rustc would say that it is no function pointer.
        if let (Type::FnPtr(pointer), true) = (&*ty, self.allows_impl) {
            let help = "take `impl Fn(..)`, and pass a closure";
            self.errors.push(Error::new(
                Code::NotInSubset,
                Spans::of(ty),
                "a kernel cannot use function pointers",
                help,
            ));
            let (inputs, output) = (pointer.inputs.iter().map(|input| &input.ty), &pointer.output);
            *ty = parse_quote!(impl ::core::ops::Fn(#(#inputs),*) #output + ::core::marker::Copy);
        }
        if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = &*ty
            && !self.allows_impl
        {
            let help = "name a parameter, as in `fn read<F: Format>(x: Input<F>)`";
            self.errors.push(Error::new(
                Code::NotInSubset,
                Spans::of(ty),
                "a kernel's own parameters cannot use `impl Trait`",
                help,
            ));
            let name = format_ident!("Impl{}", self.generics.len());
            let traits = bounds.iter().filter(|bound| matches!(bound, syn::TypeParamBound::Trait(_)));
            self.generics.push(parse_quote!(#name: #(#traits)+*));
            *ty = parse_quote!(#name);
        }
    }

    fn visit_path_segment_mut(&mut self, segment: &mut syn::PathSegment) {
        visit_mut::visit_path_segment_mut(self, segment);
        let (true, syn::PathArguments::AngleBracketed(arguments)) =
            (DslType::from_name(&plain(&segment.ident)).is_some_and(DslType::is_paged), &mut segment.arguments)
        else {
            return;
        };
        let Some(syn::GenericArgument::Type(page)) = arguments.args.last_mut() else { return };
        let name = last_segment(page).map(|last| plain(&last.ident)).unwrap_or_default();
        let format = DataFormat::from_name(&name).filter(|_| name.starts_with(char::is_lowercase));
        if format.is_some() || Ty::from_name(&name).is_some() {
            let format = format_ident!("{}", format!("{:?}", format.unwrap_or(DataFormat::Bf16)));
            let help =
                format!("name a format of the prelude, such as `{format}` for tiles or `Row<{format}>` for rows");
            self.errors.push(Error::new(
                Code::FormatMismatch,
                Spans::of(page),
                format!("`{name}` is not a format"),
                help,
            ));
            *page = parse_quote!(#format);
        }
    }
}
