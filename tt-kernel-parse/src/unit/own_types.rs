//! The structs and enums that are marked `#[device]`.

use proc_macro2::{Span, TokenStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Expr, Item, Token};
use tt_kernel_ir::ir::ParamKind;
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{OwnType, TypeDef, Variant};

use super::attribute::has_attribute;
use super::scope::segments;
use super::{ROLES, Unit, take_attributes};
use crate::Error;
use crate::link::Linker;
use crate::parse::{member, plain};

/// Attributes above `#[device]` are looked for in no more lines than this.
const MAX_LINES_ABOVE: usize = 64;

/// A struct or an enum that kernels can use.
#[derive(Clone)]
pub struct TypeDecl {
    /// The item, as rustc should see it.
    pub item: DeriveInput,
    /// What lowering knows of it.
    pub ty: OwnType,
    /// The fields that are marked `#[per_core]`.
    pub(super) per_core: Vec<String>,
}

impl TypeDecl {
    /// The fields of each variant. A struct has one.
    pub fn variants(&self) -> Vec<&syn::Fields> {
        variants(&self.item)
    }
}

pub(crate) fn variants(item: &DeriveInput) -> Vec<&syn::Fields> {
    match &item.data {
        Data::Struct(data) => vec![&data.fields],
        Data::Enum(data) => data.variants.iter().map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    }
}

/// What lowering must know of a struct or an enum. Only the linker works out discriminants.
pub(crate) fn type_def(item: &DeriveInput) -> TypeDef {
    let variant = |name: &syn::Ident, fields: &syn::Fields| Variant {
        name: plain(name),
        fields: fields.members().map(|name| member(&name)).collect(),
        discriminant: None,
    };
    let variants = match &item.data {
        Data::Struct(data) => vec![variant(&item.ident, &data.fields)],
        Data::Enum(data) => data.variants.iter().map(|item| variant(&item.ident, &item.fields)).collect(),
        Data::Union(_) => unreachable!("only structs and enums are marked"),
    };
    let is_enum = matches!(item.data, Data::Enum(_));
    TypeDef { name: plain(&item.ident), is_enum, variants, derives: derived(&item.attrs), identity: None }
}

impl Unit {
    pub(super) fn add_type(&mut self, item: DeriveInput) {
        let decl = self.declare_type(item);
        self.scope.types.push(decl);
    }

    /// Finds the structs of handles from elsewhere that the kernels among `items` take, directly or in another struct.
    pub(super) fn import_structs(&mut self, items: &[Item], private: &TokenStream) {
        let mut pending = Vec::new();
        for item in items {
            match item {
                Item::Fn(function) => {
                    let typed = |input: &syn::FnArg| {
                        if let syn::FnArg::Typed(param) = input { Some((*param.ty).clone()) } else { None }
                    };
                    let is_kernel = ROLES.iter().any(|(role, _)| has_attribute(&function.attrs, role));
                    pending.extend(function.sig.inputs.iter().filter(|_| is_kernel).filter_map(typed));
                }
                Item::Struct(item) if has_attribute(&item.attrs, "device") => {
                    pending.extend(item.fields.iter().map(|field| field.ty.clone()))
                }
                _ => {}
            }
        }
        let mut linker = None;
        while let Some(ty) = pending.pop() {
            let is_new = |_: &Vec<String>| {
                self.scope.classify(&ty).1 == ParamKind::Unknown && self.scope.known_type(&ty).is_none()
            };
            let Some(path) = segments(&ty).filter(is_new) else { continue };
            let linker = linker.get_or_insert_with(|| Linker::new(self));
            match linker.struct_of_handles(&ty, &format!("{private}::dsl")) {
                Some(Ok(text)) => {
                    let Ok(item) = syn::parse_str::<DeriveInput>(&text) else { continue };
                    pending.extend(variants(&item).into_iter().flatten().map(|field| field.ty.clone()));
                    let decl = self.declare_type(item);
                    self.scope.imported.push((path, decl));
                }
                Some(Err(missing)) => {
                    let message = format!(
                        "each field of `{}` is a parameter, and this module cannot name {missing}",
                        path.join("::")
                    );
                    self.errors.push(Error::declaration(
                        &ty,
                        message,
                        "import it into this module, or move the struct here",
                    ));
                }
                None => {}
            }
        }
    }

    fn declare_type(&mut self, mut item: DeriveInput) -> TypeDecl {
        let mut per_core = Vec::new();
        let mut conditional = Vec::new();
        let mut variant = |attributes: &[Attribute], fields: &mut syn::Fields| {
            conditional.extend(condition_in(attributes));
            for (position, field) in fields.iter_mut().enumerate() {
                if !take_attributes(&mut field.attrs, "per_core").is_empty() {
                    per_core.push(field.ident.as_ref().map_or_else(|| position.to_string(), plain));
                }
                conditional.extend(condition_in(&field.attrs));
            }
        };
        match &mut item.data {
            Data::Struct(data) => variant(&[], &mut data.fields),
            Data::Enum(data) => data.variants.iter_mut().for_each(|item| variant(&item.attrs, &mut item.fields)),
            Data::Union(_) => unreachable!("only structs and enums are marked"),
        }
        for attribute in conditional {
            let message = "a `#[device]` type cannot have a conditional field or variant";
            self.errors.push(Error::declaration(&attribute, message, "put the `#[cfg]` on the whole type"));
        }
        let mut definition = type_def(&item);
        if !self.is_program {
            definition.derives.extend(derived(&self.attributes_above(item.ident.span())));
        }
        let ty = OwnType::new(definition);
        TypeDecl { item, ty, per_core }
    }

    /// The attributes on the lines before `name`. rustc hides from a macro each `derive` that is written above it.
    fn attributes_above(&mut self, name: Span) -> Vec<Attribute> {
        let (_, lines) = self.sources.file(name);
        let above = &lines[..name.start().line.saturating_sub(1).min(lines.len())];
        let parse = |count: usize| {
            let text = above[above.len() - count..].join("\n");
            // Only what starts with an attribute is tried, since rustc reports text that it cannot tokenise.
            let is_balanced = text.matches(['[', '(']).count() == text.matches([']', ')']).count();
            let is_plain =
                !text.lines().any(|line| !line.trim_start().starts_with("//") && line.contains(['{', '}', ';']));
            (text.trim_start().starts_with("#[") && is_balanced && is_plain)
                .then(|| syn::parse::Parser::parse_str(Attribute::parse_outer, &text).ok())?
        };
        (1..=above.len().min(MAX_LINES_ABOVE)).rev().find_map(parse).unwrap_or_default()
    }
}

fn condition_in(attributes: &[Attribute]) -> Option<Attribute> {
    attributes.iter().find(|attribute| attribute.path().is_ident("cfg")).cloned()
}

fn derived(attributes: &[Attribute]) -> Vec<String> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let paths =
        lists.filter_map(|list| list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated).ok());
    paths.flatten().filter_map(|path| Some(plain(&path.segments.last()?.ident))).collect()
}

/// The value of an integer that is written out.
pub(super) fn literal_value(expr: &Expr) -> Option<Word> {
    match expr {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) => int.base10_parse::<u64>().ok().map(Word::from),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => literal_value(expr).map(|value| -value),
        Expr::Group(group) => literal_value(&group.expr),
        _ => None,
    }
}
