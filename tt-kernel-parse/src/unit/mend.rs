//! Mistakes in a signature that are reported and then mended, so that rustc adds no errors of its own.

use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Type, parse_quote};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{Code, DataFormat};

use crate::parse::{last_segment, plain};
use crate::{Error, Spans};

/// The types whose argument is a format or a kind of page.
const PAGED: &str = "Input Output InOut Producer Consumer Local Scratch Row Reserved Waited Front Back";

pub(super) fn mend(signature: &mut syn::Signature, errors: &mut Vec<Error>) {
    let mut mender = Mender { errors, generics: Vec::new() };
    signature.inputs.iter_mut().for_each(|input| mender.visit_fn_arg_mut(input));
    signature.generics.params.extend(mender.generics);
}

struct Mender<'a> {
    errors: &'a mut Vec<Error>,
    /// The type parameters that stand for an `impl Trait`.
    generics: Vec<GenericParam>,
}

impl VisitMut for Mender<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = &*ty {
            let help = "name a parameter, as in `fn helper<F: Format>(page: &Front<F>)`";
            self.errors.push(Error::new(Code::NotInSubset, Spans::of(ty), "a kernel cannot use `impl Trait`", help));
            let name = format_ident!("Impl{}", self.generics.len());
            let traits = bounds.iter().filter(|bound| matches!(bound, syn::TypeParamBound::Trait(_)));
            self.generics.push(parse_quote!(#name: #(#traits)+*));
            *ty = parse_quote!(#name);
        }
    }

    fn visit_path_segment_mut(&mut self, segment: &mut syn::PathSegment) {
        visit_mut::visit_path_segment_mut(self, segment);
        let (true, syn::PathArguments::AngleBracketed(arguments)) =
            (PAGED.split(' ').any(|name| segment.ident == name), &mut segment.arguments)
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
