//! The parameters of kernels and formulas.

use proc_macro2::Ident;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Pat, Type};
use tt_kernel_ir::OwnType;
use tt_kernel_ir::ir::{ParamKind, Shape};

use super::shared::Substitution;
use super::signature::with_static_lifetimes;
use super::{Unit, take_attributes};
use crate::parse::{format_name, last_segment, plain};
use crate::{Error, Spans};

/// Structs of handles nest no deeper, which also ends a cycle of them.
const MAX_STRUCT_DEPTH: u32 = 4;

/// A parameter of a kernel or formula, or a field of one that holds handles.
#[derive(Clone)]
pub struct ParamDecl {
    /// Its name, without leading underscores.
    pub name: String,
    /// Its name in the signature.
    pub ident: Ident,
    /// Its type, as generated code names it.
    pub ty: Type,
    /// Its type, as the user wrote it.
    pub(crate) written: Type,
    /// Where an error about its type is shown.
    pub(crate) at: Spans,
    /// What the type's name says it is.
    pub class: Class,
    /// As much more as the macro can tell.
    pub kind: ParamKind,
    /// How many of those it is.
    pub form: Form,
    /// The page type of a tensor or buffer.
    pub page: Option<Type>,
    /// Whether the host gives a value for each core.
    pub per_core: bool,
    /// Its doc comment, for the field of the arguments.
    pub docs: Vec<syn::Attribute>,
}

/// What the name of a parameter's type says it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A NoC or the DST registers: part of the core, and no argument.
    Processor,
    /// A tensor, which the kernel may or may not write.
    Tensor {
        /// It is not an `Input`.
        written: bool,
    },
    /// An end of a buffer, or scratch.
    Buffer,
    /// A semaphore.
    Semaphore,
    /// Anything else, which has to be plain data.
    Value,
}

/// What is around the handle or the value that a parameter's class describes.
#[derive(Clone)]
pub enum Form {
    /// Nothing.
    One,
    /// `Option`, around a tensor or a buffer.
    Optional,
    /// An array of handles, with its length as written and as far as the macro knows it.
    Array(Box<syn::Expr>, Option<u32>),
    /// `&[T]`, with its `T`.
    Slice(Box<Type>),
    /// A struct that holds handles or slices. Each field is a parameter of its own.
    Struct(OwnType, Vec<ParamDecl>),
}

impl Form {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(_, Some(len)), Self::Array(_, Some(other))) => len == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl ParamDecl {
    /// The name of its format.
    pub fn format(&self) -> String {
        format_name(&self.written)
    }

    /// Itself or, for a struct of handles, its fields.
    pub(crate) fn leaves(&self) -> Vec<&Self> {
        if let Form::Struct(_, fields) = &self.form {
            fields.iter().flat_map(Self::leaves).collect()
        } else {
            vec![self]
        }
    }
}

impl Unit {
    pub(super) fn param(&mut self, param: &mut syn::PatType) -> ParamDecl {
        let is_per_core = !take_attributes(&mut param.attrs, "per_core").is_empty();
        let docs = param.attrs.extract_if(.., |attribute| attribute.path().is_ident("doc")).collect();
        let ident = match &*param.pat {
            Pat::Ident(name) => name.ident.clone(),
            _ => quote::format_ident!("unnamed_{}", self.errors.len()),
        };
        let declared = ParamDecl { docs, ..self.declare_param(ident, &param.ty, is_per_core, MAX_STRUCT_DEPTH) };
        let needs_name = declared.class != Class::Processor && !matches!(declared.form, Form::Struct(..));
        if needs_name && !matches!(*param.pat, Pat::Ident(_)) {
            let help =
                "give it a name, with a leading `_` if it is unused; the host and other kernels refer to it by that";
            self.errors.push(Error::declaration(&param.pat, "a kernel's parameter must be a plain name", help));
        }
        declared
    }

    /// Two fields of one name would be one parameter, though they look like two.
    pub(super) fn refuse_repeated_fields(&mut self, params: &[ParamDecl]) {
        let mut names = Vec::new();
        for param in params.iter().filter(|param| matches!(param.form, Form::Struct(..))) {
            for field in param.leaves().into_iter().filter(|field| field.class != Class::Processor) {
                if names.contains(&&field.name) {
                    let message = format!("`{}` makes a second parameter that is called `{}`", param.name, field.name);
                    let help = "each field is a parameter of its own name, so give the fields different names";
                    return self.errors.push(Error::declaration(&param.ident, message, help));
                }
                names.push(&field.name);
            }
        }
    }

    fn declare_param(&mut self, ident: Ident, ty: &Type, is_marked: bool, depth: u32) -> ParamDecl {
        let (class, kind, form, page) = self.scope.classify(ty);
        let form = self.struct_of_handles(ty, depth).unwrap_or(form);
        if is_marked && (class != Class::Value || matches!(form, Form::Struct(..))) {
            let help = "remove `#[per_core]`; tensors, buffers and semaphores are the same on every core";
            self.errors.push(Error::declaration(&ident, "only plain values can differ from core to core", help));
        }
        let per_core = class == Class::Value && (is_marked || kind == ParamKind::Value(Shape::Span));
        let name = plain(&ident).trim_start_matches('_').to_owned();
        let at = Spans::of(ty);
        ParamDecl {
            name,
            ident,
            // Generated code has none of the lifetimes that a signature or a struct may name.
            ty: match &form {
                Form::Slice(item) => syn::parse_quote!(&[#item]),
                Form::Struct(..) => ty.clone(),
                _ => with_static_lifetimes(ty),
            },
            written: ty.clone(),
            at,
            class,
            kind,
            form,
            page,
            per_core,
            docs: Vec::new(),
        }
    }

    fn struct_of_handles(&mut self, ty: &Type, depth: u32) -> Option<Form> {
        let decl = self.scope.known_type(ty)?.clone();
        let (syn::Data::Struct(data), Some(depth)) = (&decl.item.data, depth.checked_sub(1)) else { return None };
        let arguments = match &last_segment(ty)?.arguments {
            syn::PathArguments::AngleBracketed(list) => list.args.iter().cloned().collect(),
            _ => Vec::new(),
        };
        let default_of = |param: &GenericParam| match param {
            GenericParam::Type(syn::TypeParam { default: Some((_, ty)), .. }) => {
                Some(syn::GenericArgument::Type(ty.clone()))
            }
            _ => None,
        };
        let value_of = |(at, param)| {
            Some((crate::generic_name(param)?.clone(), arguments.get(at).cloned().or(default_of(param))?))
        };
        let mut substitution =
            Substitution(decl.item.generics.params.iter().enumerate().filter_map(value_of).collect());
        let mut fields = Vec::new();
        for field in &data.fields {
            let ident = field.ident.clone()?;
            let mut ty = field.ty.clone();
            substitution.visit_type_mut(&mut ty);
            let is_marked = decl.per_core.contains(&plain(&ident));
            let docs = field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")).cloned().collect();
            fields.push(ParamDecl { docs, ..self.declare_param(ident, &ty, is_marked, depth) });
        }
        let is_parameter = |field: &ParamDecl| field.class != Class::Value || matches!(field.form, Form::Slice(_));
        (fields.iter().flat_map(ParamDecl::leaves).any(is_parameter) || !decl.per_core.is_empty())
            .then_some(Form::Struct(decl.ty, fields))
    }
}
