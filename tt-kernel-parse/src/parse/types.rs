//! Written types. They guide the types of literals; everything else about them is rustc's business.

use syn::visit_mut::{self, VisitMut};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::Type;

use super::{Assumption, LinkSource, Parser, plain};
use crate::Spans;

/// The last segment of a type that is a path.
pub(crate) fn last_segment(ty: &syn::Type) -> Option<&syn::PathSegment> {
    match ty {
        syn::Type::Path(path) => path.path.segments.last(),
        syn::Type::Group(syn::TypeGroup { elem, .. }) | syn::Type::Paren(syn::TypeParen { elem, .. }) => {
            last_segment(elem)
        }
        _ => None,
    }
}

/// The arguments of a path segment that are types.
pub(crate) fn type_arguments(segment: &syn::PathSegment) -> Vec<&syn::Type> {
    let syn::PathArguments::AngleBracketed(arguments) = &segment.arguments else { return Vec::new() };
    arguments
        .args
        .iter()
        .filter_map(|argument| if let syn::GenericArgument::Type(ty) = argument { Some(ty) } else { None })
        .collect()
}

impl Parser<'_> {
    pub(super) fn result_type(&mut self, output: &syn::ReturnType) -> Type {
        if let syn::ReturnType::Type(_, ty) = output { self.ty(ty) } else { Type::Inferred }
    }

    /// A type in a body. A function pointer is refused and left to inference: a closure may capture generated
    /// variables, and rustc would say that it is none.
    pub(super) fn annotation(&mut self, ty: &mut syn::Type) -> Type {
        struct Eraser;
        impl VisitMut for Eraser {
            fn visit_type_mut(&mut self, ty: &mut syn::Type) {
                match ty {
                    syn::Type::FnPtr(_) => *ty = syn::parse_quote!(_),
                    _ => visit_mut::visit_type_mut(self, ty),
                }
            }
        }
        let errors = self.errors.len();
        let parsed = self.ty(ty);
        if self.errors.len() > errors {
            Eraser.visit_type_mut(ty);
        }
        parsed
    }

    pub(super) fn ty(&mut self, ty: &syn::Type) -> Type {
        match ty {
            syn::Type::Group(syn::TypeGroup { elem, .. }) | syn::Type::Paren(syn::TypeParen { elem, .. }) => {
                self.ty(elem)
            }
            syn::Type::Reference(e) => {
                Type::Reference { mutable: e.mutability.is_some(), to: Box::new(self.ty(&e.elem)) }
            }
            syn::Type::Tuple(tuple) => Type::Tuple(tuple.elems.iter().map(|item| self.ty(item)).collect()),
            syn::Type::Array(syn::TypeArray { elem, .. }) | syn::Type::Slice(syn::TypeSlice { elem, .. }) => {
                Type::Array(Box::new(self.ty(elem)))
            }
            syn::Type::ImplTrait(_) => Type::Named { name: "impl".into(), arguments: Vec::new(), link: None },
            syn::Type::TraitObject(_) => {
                self.refuse(Spans::of(ty), "`dyn Trait`", "write `impl Trait`; to choose at run time, use an enum");
                Type::Inferred
            }
            syn::Type::FnPtr(_) => {
                self.refuse(Spans::of(ty), "function pointers", "take `impl Fn(..)`, and pass a closure");
                Type::Inferred
            }
            _ => match name_only(ty) {
                Type::Named { name, .. } if name == "u128" || name == "i128" => {
                    self.refuse(Spans::of(ty), "128-bit integers", "use `u64`");
                    Type::Inferred
                }
                Type::Named { name, arguments, .. } if arguments.is_empty() => {
                    let link = self.link(LinkSource::Type { ty: ty.clone(), scope: self.scope() });
                    Type::Named { name, arguments, link: Some(link) }
                }
                Type::Named { name, .. } if name == "Option" => {
                    let arguments = last_segment(ty).map(type_arguments).unwrap_or_default();
                    Type::Named {
                        name,
                        arguments: arguments.into_iter().map(|item| self.ty(item)).collect(),
                        link: None,
                    }
                }
                Type::Scalar(scalar) => {
                    self.assume(Assumption::Scalar { written: Box::new(ty.clone()), ty: scalar });
                    Type::Scalar(scalar)
                }
                named => named,
            },
        }
    }
}

/// The name of the format in the type of a buffer or tensor.
pub(crate) fn format_name(ty: &syn::Type) -> String {
    name_only(if let syn::Type::Array(array) = ty { &array.elem } else { ty }).innermost_name().into()
}

/// A path type with no links.
fn name_only(ty: &syn::Type) -> Type {
    let Some(segment) = last_segment(ty) else { return Type::Inferred };
    let name = match ty {
        // A format that is chosen at launch goes by its type parameter's name, which for `P::Format` is `P`.
        syn::Type::Path(syn::TypePath { path, .. }) if segment.ident == "Format" && path.segments.len() == 2 => {
            plain(&path.segments[0].ident)
        }
        _ => plain(&segment.ident),
    };
    let arguments = type_arguments(segment).into_iter().map(name_only).collect();
    Ty::from_name(&name).map_or(Type::Named { name, arguments, link: None }, Type::Scalar)
}
