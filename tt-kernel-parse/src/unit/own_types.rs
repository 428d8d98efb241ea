//! The structs and enums that are marked `#[device]`.

use proc_macro2::Span;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Expr, Token};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{OwnType, TypeDef, Variant};

use super::{Unit, take_attributes};
use crate::Error;
use crate::parse::plain;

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
        match &self.item.data {
            Data::Struct(data) => vec![&data.fields],
            Data::Enum(data) => data.variants.iter().map(|variant| &variant.fields).collect(),
            Data::Union(_) => Vec::new(),
        }
    }
}

impl Unit {
    pub(super) fn add_type(&mut self, mut item: DeriveInput) {
        let mut per_core = Vec::new();
        let mut conditional = Vec::new();
        let mut variant = |name: &syn::Ident, attributes: &[Attribute], fields: &mut syn::Fields, discriminant| {
            let mut names = Vec::new();
            conditional.extend(condition_in(attributes));
            for (position, field) in fields.iter_mut().enumerate() {
                let name = field.ident.as_ref().map_or_else(|| position.to_string(), plain);
                if !take_attributes(&mut field.attrs, "per_core").is_empty() {
                    per_core.push(name.clone());
                }
                conditional.extend(condition_in(&field.attrs));
                names.push(name);
            }
            Variant { name: plain(name), fields: names, discriminant }
        };
        let variants = match &mut item.data {
            Data::Struct(data) => vec![variant(&item.ident, &[], &mut data.fields, None)],
            Data::Enum(data) => {
                let mut next = Some(0);
                let numbered = |item: &mut syn::Variant| {
                    let discriminant = item.discriminant.as_ref().map_or(next, |(_, value)| literal_value(value));
                    next = discriminant.map(|number| number + 1);
                    variant(&item.ident, &item.attrs, &mut item.fields, discriminant)
                };
                data.variants.iter_mut().map(numbered).collect()
            }
            Data::Union(_) => unreachable!("only structs and enums are marked"),
        };
        for attribute in conditional {
            let message = "a `#[device]` type cannot have a conditional field or variant";
            self.errors.push(Error::declaration(&attribute, message, "put the `#[cfg]` on the whole type"));
        }
        let mut derives = derived(&item.attrs);
        if !self.is_program {
            derives.extend(derived(&self.attributes_above(item.ident.span())));
        }
        let is_enum = matches!(item.data, Data::Enum(_));
        let ty = OwnType::new(TypeDef { name: plain(&item.ident), is_enum, variants, derives });
        self.scope.types.push(TypeDecl { item, ty, per_core });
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
