//! Structs of handles from outside a program's module.
//!
//! Each field of such a struct is a parameter of the kernel, whose type generated code must name. So the struct is written
//! out again, with types that mean in the program's module what they mean in the struct's.

use std::rc::Rc;

use syn::{GenericArgument, GenericParam, PathArguments, Type};
use tt_kernel_ir::scalar::Ty;

use super::terms::{Bindings, Term};
use super::types::PathView;
use super::{Context, Linker};
use crate::parse::plain;
use crate::tree::{Declared, Definition, Generic, Namespace, Syntax};

/// Writes types for the program's module.
struct Writer<'a> {
    linker: &'a Rc<Linker>,
    /// The path of the prelude.
    prelude: &'a str,
    context: Context,
}

/// The name of something that the program's module does not have.
type Missing = String;

impl Linker {
    /// The text of the struct that `ty` names, if it is from elsewhere and its fields are parameters.
    pub(crate) fn struct_of_handles(self: &Rc<Self>, ty: &Type, prelude: &str) -> Option<Result<String, Missing>> {
        let Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return None };
        let names = PathView::new(None, path).names();
        let Ok(Definition::Item(declared)) = self.tree.resolve(self.own, &names, Namespace::Types) else { return None };
        let Syntax::Type(item, _) = self.tree.syntax(&declared)? else { return None };
        let syn::Data::Struct(syn::DataStruct { fields: syn::Fields::Named(fields), .. }) = &item.data else {
            return None;
        };
        let generics = Bindings::parameters(&Generic::all(&item.generics));
        let is_marked = declared.item.attributes.mark.is_some();
        if declared.module == self.own
            || !is_marked
            || !self.has_parameters(&Term::Own(declared.clone(), generics.values()))
        {
            return None;
        }
        let writer =
            Writer { linker: self, prelude, context: Context { scope: declared.module, generics: Rc::new(generics) } };
        Some(writer.structure(&item.generics, fields))
    }

    /// Whether a type holds a handle, a slice or a `#[per_core]` field.
    fn has_parameters(self: &Rc<Self>, term: &Term) -> bool {
        let has = || match term {
            Term::Handle(..) | Term::Slice(_) => Some(true),
            Term::Array(parts) => Some(self.has_parameters(&parts[0])),
            Term::Named(_, arguments) => Some(arguments.iter().any(|argument| self.has_parameters(argument))),
            Term::Own(declared, _) => {
                let Syntax::Type(item, _) = self.tree.syntax(declared)? else { return None };
                let is_marked = crate::unit::variants(item).into_iter().flatten().any(is_per_core);
                Some(is_marked || self.fields(term)?.iter().flatten().any(|field| self.has_parameters(field)))
            }
            _ => None,
        };
        self.step(has) == Some(true)
    }
}

fn is_per_core(field: &syn::Field) -> bool {
    field.attrs.iter().any(|attribute| attribute.path().is_ident("per_core"))
}

impl Writer<'_> {
    fn structure(&self, generics: &syn::Generics, fields: &syn::FieldsNamed) -> Result<String, Missing> {
        let mut params = String::new();
        for param in &generics.params {
            params += &match param {
                GenericParam::Type(syn::TypeParam { ident, default: Some((_, ty)), .. }) => {
                    format!("{ident} = {},", self.ty(ty)?)
                }
                GenericParam::Type(param) => format!("{},", param.ident),
                GenericParam::Const(param) => format!("const {}: {},", param.ident, self.ty(&param.ty)?),
                GenericParam::Lifetime(param) => format!("{},", param.lifetime),
            };
        }
        let mut body = String::new();
        for (field, name) in fields.named.iter().filter_map(|field| Some((field, field.ident.as_ref()?))) {
            let mark = if is_per_core(field) { "#[per_core]" } else { "" };
            body += &format!("{mark} {name}: {},", self.ty(&field.ty)?);
        }
        Ok(format!("struct Imported<{params}> {{ {body} }}"))
    }

    fn ty(&self, ty: &Type) -> Result<String, Missing> {
        Ok(match ty {
            Type::Paren(paren) => self.ty(&paren.elem)?,
            Type::Reference(syn::TypeReference { mutability: None, elem, .. }) => format!("&{}", self.ty(elem)?),
            Type::Slice(slice) => format!("[{}]", self.ty(&slice.elem)?),
            Type::Tuple(tuple) => {
                format!(
                    "({})",
                    tuple.elems.iter().map(|item| Ok(self.ty(item)? + ",")).collect::<Result<String, Missing>>()?
                )
            }
            Type::Array(array) => format!("[{}; {}]", self.ty(&array.elem)?, self.number(&array.len)?),
            Type::Path(syn::TypePath { qself: None, path, .. }) => self.path(ty, PathView::new(None, path))?,
            _ => return Err("the type of a field".into()),
        })
    }

    fn number(&self, expr: &syn::Expr) -> Result<String, Missing> {
        match self.linker.number(expr, &self.context) {
            Term::Number(number) => Ok(number.to_string()),
            Term::Parameter { name, .. } if self.context.generics.get(&name).is_some() => Ok(name),
            _ => Err("the length of an array".into()),
        }
    }

    fn path(&self, ty: &Type, path: PathView<'_>) -> Result<String, Missing> {
        let names = path.names();
        if self.context.generics.get(&names[0]).is_some() || Ty::from_name(&path.name()).is_some() {
            return Ok(names.join("::"));
        }
        let tree = &self.linker.tree;
        let name = match tree.resolve(self.context.scope, &names, Namespace::Types) {
            Ok(Definition::Prelude(name)) => format!("{}::{name}", self.prelude),
            Ok(Definition::Item(declared)) => match tree.syntax(&declared) {
                Some(Syntax::Alias(generics, aliased)) if generics.params.is_empty() => {
                    let inner =
                        Writer { context: Context { scope: declared.module, generics: Rc::default() }, ..*self };
                    return self
                        .linker
                        .step(|| Some(inner.ty(aliased)))
                        .unwrap_or_else(|| Err(format!("`{}`", path.name())));
                }
                _ => self.name_in_program(&declared, names)?,
            },
            _ => match self.linker.term(ty, &self.context) {
                Term::Named(name, _) if name == "Option" => "::core::option::Option".into(),
                Term::Tuple(_) => "::core::marker::PhantomData".into(),
                Term::Unknown => return Err(format!("`{}`", path.name())),
                _ => format!("{}::{}", self.prelude, path.name()),
            },
        };
        let PathArguments::AngleBracketed(list) = &path.last().arguments else { return Ok(name) };
        let argument = |argument: &GenericArgument| match (argument, self.linker.argument(argument, &self.context)) {
            (GenericArgument::Type(_), Some(Term::Number(number))) => Ok(number.to_string()),
            (GenericArgument::Type(ty), _) => self.ty(ty),
            (GenericArgument::Const(value), _) => self.number(value),
            (GenericArgument::Lifetime(_), _) => Ok("'static".into()),
            _ => Err(format!("an argument of `{}`", plain(&path.last().ident))),
        };
        Ok(format!("{name}<{}>", list.args.iter().map(argument).collect::<Result<Vec<_>, _>>()?.join(",")))
    }

    /// A path that means `declared` in the program's module. `written` does in the struct's.
    fn name_in_program(&self, declared: &Declared, written: Vec<String>) -> Result<String, Missing> {
        let Linker { tree, own, .. } = &**self.linker;
        let name = &declared.item.name;
        let is_it =
            |path: &Vec<String>| tree.resolve(*own, path, Namespace::Types) == Ok(Definition::Item(declared.clone()));
        let found = [vec![name.clone()], vec!["super".into(), name.clone()], written].into_iter().find(is_it);
        found.map(|path| path.join("::")).ok_or_else(|| format!("`{name}`"))
    }
}
