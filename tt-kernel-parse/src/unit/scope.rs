//! What the macro can tell from the names of types and from the items of its module.

use syn::{Item, Type};
use tt_kernel_ir::ir::{Access, End, PageType, ParamKind, Shape, View};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::Link;
use tt_kernel_ir::{DataFormat, DstMode};

use super::Class;
use crate::parse::{last_segment, plain, type_arguments};

/// Aliases are followed this far, which also ends a cycle of them.
const MAX_ALIAS_DEPTH: u32 = 8;
/// More than lowering allows a value.
const MAX_PARTS: u32 = 1024;

/// The constants and type aliases of a module.
#[derive(Default)]
pub(crate) struct Scope(Vec<Item>);

impl Scope {
    pub(super) fn of(items: &[Item]) -> Self {
        let is_certain =
            |attributes: &[syn::Attribute]| !attributes.iter().any(|attribute| attribute.path().is_ident("cfg"));
        let visible = items.iter().filter(|item| match item {
            Item::Const(item) => is_certain(&item.attrs),
            Item::Type(item) => is_certain(&item.attrs) && item.generics.params.is_empty(),
            _ => false,
        });
        Self(visible.cloned().collect())
    }

    /// The constant that `name` means inside blocks with the items `blocks`.
    pub(super) fn constant(&self, name: &str, blocks: &[Vec<Item>]) -> Option<syn::ItemConst> {
        for items in blocks.iter().rev().chain([&self.0]) {
            let constants =
                items.iter().filter_map(|item| if let Item::Const(item) = item { Some(item) } else { None });
            let found = constants.into_iter().find(|item| plain(&item.ident) == name);
            // An import may hide what lies further out.
            if found.is_some() || items.iter().any(|item| matches!(item, Item::Use(_))) {
                return found.cloned();
            }
        }
        None
    }

    /// The name and the type arguments of a type, behind the module's aliases.
    fn resolve<'a>(&'a self, mut ty: &'a Type) -> (&'a Type, String, Vec<&'a Type>) {
        for _ in 0..MAX_ALIAS_DEPTH {
            let alias = self.0.iter().find_map(|item| match (item, ty) {
                (Item::Type(alias), Type::Path(path)) if path.path.is_ident(&alias.ident) => Some(&*alias.ty),
                (_, Type::Group(group)) => Some(&*group.elem),
                _ => None,
            });
            ty = alias.unwrap_or(ty);
        }
        let (name, arguments) =
            last_segment(ty).map(|last| (plain(&last.ident), type_arguments(last))).unwrap_or_default();
        (ty, name, arguments)
    }

    pub(crate) fn link(&self, ty: &Type) -> Link {
        let scalar = Ty::from_name(&self.resolve(ty).1).map(Link::Scalar);
        scalar.or(self.format(ty).map(Link::Format)).unwrap_or(Link::Unknown)
    }

    fn format(&self, ty: &Type) -> Option<DataFormat> {
        let name = self.resolve(ty).1;
        DataFormat::from_name(&name).filter(|_| name.starts_with(char::is_uppercase))
    }

    fn page(&self, ty: Option<&Type>) -> PageType {
        match ty.map(|ty| self.resolve(ty)) {
            Some((_, name, arguments)) if name == "Row" => PageType {
                format: arguments.first().and_then(|format| self.format(format)),
                any: false,
                row: Some(true),
            },
            _ => {
                let format = ty.and_then(|ty| self.format(ty));
                PageType { format, any: false, row: format.map(|_| false) }
            }
        }
    }

    /// `parts` counts down, since each alias can multiply them.
    fn shape(&self, ty: &Type, depth: u32, parts: &mut u32) -> Option<Shape> {
        let (ty, name, _) = self.resolve(ty);
        let depth = depth.checked_sub(1)?;
        *parts = parts.checked_sub(1)?;
        match (ty, name.as_str()) {
            (Type::Tuple(tuple), _) => {
                tuple.elems.iter().map(|item| self.shape(item, depth, parts)).collect::<Option<_>>().map(Shape::Tuple)
            }
            (
                Type::Array(syn::TypeArray {
                    elem,
                    len: syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(len), .. }),
                    ..
                }),
                _,
            ) => Some(Shape::Array(Box::new(self.shape(elem, depth, parts)?), len.base10_parse().ok()?)),
            (_, "Core") => Some(Shape::Core),
            (_, "ChipCoord") => Some(Shape::ChipCoord),
            (_, "MeshId") => Some(Shape::MeshId),
            (_, "Cores") => Some(Shape::Cores),
            (_, "Span") => Some(Shape::Span),
            _ => Ty::from_name(&name).map(Shape::Scalar),
        }
    }

    /// What a parameter of this type is, with its page type if it has one.
    pub(crate) fn classify(&self, ty: &Type) -> (Class, ParamKind, Option<Type>) {
        let (resolved, name, arguments) = self.resolve(ty);
        let first = arguments.first().copied();
        let buffer = |end| (Class::Buffer, ParamKind::Buffer(end, self.page(first)), first.cloned());
        let tensor = |access| {
            (
                Class::Tensor { written: access != Access::Input },
                ParamKind::Tensor(access, View::Pages, self.page(first)),
                first.cloned(),
            )
        };
        let processor = |kind| (Class::Processor, kind, None);
        match name.as_str() {
            "Noc0" => processor(ParamKind::Noc(0)),
            "Noc1" => processor(ParamKind::Noc(1)),
            "Noc" => processor(match super::written(&last_segment(resolved).map(|last| &last.arguments)).as_str() {
                "<0>" => ParamKind::Noc(0),
                "<1>" => ParamKind::Noc(1),
                _ => ParamKind::Noc(ParamKind::GENERIC_NOC),
            }),
            "Fabric" => processor(ParamKind::Fabric),
            "DstRegs" => {
                let choice = |at: usize, names: [&str; 2]| match arguments.get(at) {
                    Some(ty) => names.iter().position(|name| self.resolve(ty).1 == *name).map(|found| found == 1),
                    None => Some(false),
                };
                let mode = choice(0, ["Acc16", "Acc32"]).zip(choice(1, ["HalfSync", "FullSync"]));
                processor(
                    mode.map_or(ParamKind::Unknown, |(wide, full_sync)| ParamKind::Dst(DstMode { wide, full_sync })),
                )
            }
            "Input" => tensor(Access::Input),
            "Output" => tensor(Access::Output),
            "InOut" => tensor(Access::InOut),
            "Shard" | "Banks"
                if first.is_some_and(|inner| !matches!(self.resolve(inner).1.as_str(), "Shard" | "Banks")) =>
            {
                let view = if name == "Shard" { View::Shard } else { View::Banks };
                match first.map(|inner| self.classify(inner)) {
                    Some((class, ParamKind::Tensor(access, _, page), ty)) => {
                        (class, ParamKind::Tensor(access, view, page), ty)
                    }
                    _ => (Class::Value, ParamKind::Unknown, None),
                }
            }
            "Producer" => buffer(End::Producer),
            "Consumer" => buffer(End::Consumer),
            "Local" => buffer(End::Local),
            "Scratch" => buffer(End::Scratch),
            "Semaphore" => (Class::Semaphore, ParamKind::Semaphore, None),
            _ => (
                Class::Value,
                self.shape(ty, MAX_ALIAS_DEPTH, &mut { MAX_PARTS }).map_or(ParamKind::Unknown, ParamKind::Value),
                None,
            ),
        }
    }
}
