//! What the macro can tell from the names of types and from the items of its module.

use syn::{Item, Type};
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::{Access, End, PageType, ParamKind, Shape, View};
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{DataFormat, DstMode};

use super::own_types::literal_value;
use super::{Class, Form, TypeDecl};
use crate::parse::{last_segment, plain, segment_names, type_arguments};

/// Aliases are followed this far, which also ends a cycle of them.
const MAX_ALIAS_DEPTH: u32 = 8;
/// More than lowering allows a value.
const MAX_PARTS: u32 = 1024;

/// An array of handles has no more. The macro leaves a longer one to the launch, which refuses it.
pub(crate) const MAX_HANDLES: u32 = 64;

/// The types and constants of a module.
#[derive(Default)]
pub(crate) struct Scope {
    /// Its constants and type aliases.
    items: Vec<Item>,
    pub(super) types: Vec<TypeDecl>,
    /// The structs of handles from elsewhere, by the segments of their paths here.
    pub(super) imported: Vec<(Vec<String>, TypeDecl)>,
}

impl Scope {
    pub(super) fn of(items: &[Item]) -> Self {
        let is_certain =
            |attributes: &[syn::Attribute]| !attributes.iter().any(|attribute| attribute.path().is_ident("cfg"));
        let visible = items.iter().filter(|item| match item {
            Item::Const(item) => is_certain(&item.attrs),
            Item::Type(item) => is_certain(&item.attrs) && item.generics.params.is_empty(),
            _ => false,
        });
        Self { items: visible.cloned().collect(), ..Self::default() }
    }

    /// The name and the type arguments of a type, behind the module's aliases.
    fn resolve<'a>(&'a self, mut ty: &'a Type) -> (&'a Type, String, Vec<&'a Type>) {
        for _ in 0..MAX_ALIAS_DEPTH {
            let alias = self.items.iter().find_map(|item| match (item, ty) {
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

    /// The `#[device]` type of this module that `ty` names.
    pub(super) fn own_type(&self, ty: &Type) -> Option<&TypeDecl> {
        let Type::Path(syn::TypePath { qself: None, path, .. }) = self.resolve(ty).0 else { return None };
        let [only] = path.segments.iter().collect::<Vec<_>>()[..] else { return None };
        self.types.iter().find(|decl| decl.item.ident == only.ident)
    }

    /// The same, or a struct of handles from elsewhere.
    pub(super) fn known_type(&self, ty: &Type) -> Option<&TypeDecl> {
        let imported = || self.imported.iter().find(|(path, _)| Some(path) == segments(ty).as_ref());
        self.own_type(ty).or_else(|| imported().map(|(_, decl)| decl))
    }

    /// The length of an array, if it is written out here or in a constant of the module.
    fn length(&self, len: &syn::Expr) -> Option<u32> {
        let name = if let syn::Expr::Path(path) = len { path.path.get_ident() } else { None };
        let constant = self.items.iter().find_map(|item| match item {
            Item::Const(item) if Some(&item.ident) == name => Some(&*item.expr),
            _ => None,
        });
        literal_value(constant.unwrap_or(len))?.try_into().ok()
    }

    fn format(&self, ty: &Type) -> Option<DataFormat> {
        let name = self.resolve(ty).1;
        DataFormat::from_name(&name).filter(|_| name.starts_with(char::is_uppercase))
    }

    fn page(&self, ty: Option<&Type>) -> PageType {
        let wrapped = ty.map(|ty| self.resolve(ty)).and_then(|(_, name, arguments)| {
            PageType::of_wrapper(&name, arguments.first().and_then(|format| self.format(format)))
        });
        wrapped.unwrap_or_else(|| {
            let format = ty.and_then(|ty| self.format(ty));
            PageType { format, row: format.map(|_| false), ..PageType::UNKNOWN }
        })
    }

    /// `parts` counts down, since each alias can multiply them.
    fn shape(&self, ty: &Type, depth: u32, parts: &mut u32) -> Option<Shape> {
        let (ty, name, arguments) = self.resolve(ty);
        let depth = depth.checked_sub(1)?;
        *parts = parts.checked_sub(1)?;
        let mut all = |types: &mut dyn Iterator<Item = &Type>| {
            types.map(|ty| self.shape(ty, depth, parts)).collect::<Option<Vec<_>>>()
        };
        if let Some(decl) = self.own_type(ty) {
            let variants = decl.variants().into_iter().map(|fields| all(&mut fields.iter().map(|field| &field.ty)));
            return variants
                .collect::<Option<_>>()
                .filter(|_| decl.item.generics.params.is_empty())
                .map(|variants| Shape::Own(decl.ty, variants));
        }
        match (ty, DslType::from_name(&name), &arguments[..]) {
            (Type::Tuple(tuple), ..) => all(&mut tuple.elems.iter()).map(Shape::Tuple),
            (Type::Array(array), ..) => {
                let len = literal_value(&array.len)?.try_into().ok()?;
                Some(Shape::Array(Box::new(self.shape(&array.elem, depth, parts)?), len))
            }
            (_, None, [item]) if name == "Option" => self.shape(item, depth, parts).map(Shape::option),
            (_, Some(DslType::Core), _) => Some(Shape::Core),
            (_, Some(DslType::ChipCoord), _) => Some(Shape::ChipCoord),
            (_, Some(DslType::MeshId), _) => Some(Shape::MeshId),
            (_, Some(DslType::Cores), _) => Some(Shape::Cores),
            (_, Some(DslType::Span), _) => Some(Shape::Span),
            (_, Some(DslType::MatmulBlock), _) => Some(Shape::MatmulBlock),
            _ => Ty::from_name(&name).map(Shape::Scalar),
        }
    }

    /// What a parameter of this type is, with its page type if it has one.
    pub(crate) fn classify(&self, ty: &Type) -> (Class, ParamKind, Form, Option<Type>) {
        let (resolved, name, arguments) = self.resolve(ty);
        let (form, inner) = match (resolved, &arguments[..]) {
            (Type::Array(array), _) => {
                let len = self.length(&array.len).filter(|len| *len <= MAX_HANDLES);
                (Form::Array(Box::new(array.len.clone()), len), &*array.elem)
            }
            (_, [item]) if name == "Option" => (Form::Optional, *item),
            _ => (Form::One, ty),
        };
        if let Some((class, kind, page)) = self.handle(inner) {
            return (class, kind, form, page);
        }
        let shape = |ty| self.shape(ty, MAX_ALIAS_DEPTH, &mut { MAX_PARTS });
        let referent = if let Type::Reference(syn::TypeReference { mutability: None, elem, .. }) = resolved {
            Some(&**elem)
        } else {
            None
        };
        let (shape, form) = match referent {
            Some(Type::Slice(slice)) => {
                (shape(&slice.elem).map(|item| Shape::Slice(Box::new(item))), Form::Slice(slice.elem.clone()))
            }
            _ => (shape(ty), Form::One),
        };
        (Class::Value, shape.map_or(ParamKind::Unknown, ParamKind::Value), form, None)
    }

    /// The same for one handle.
    fn handle(&self, ty: &Type) -> Option<(Class, ParamKind, Option<Type>)> {
        let (resolved, name, arguments) = self.resolve(ty);
        let first = arguments.first().copied();
        let buffer = |end| (Class::Buffer, ParamKind::Buffer(end, self.page(first)), first.cloned());
        let tensor = |access| {
            let class = Class::Tensor { written: access != Access::Input };
            (class, ParamKind::Tensor(access, View::Pages, self.page(first)), first.cloned())
        };
        let processor = |kind| (Class::Processor, kind, None);
        Some(match DslType::from_name(&name).filter(|_| self.own_type(ty).is_none())? {
            DslType::Noc0 => processor(ParamKind::Noc(0)),
            DslType::Noc1 => processor(ParamKind::Noc(1)),
            DslType::Noc => {
                processor(match super::written(&last_segment(resolved).map(|last| &last.arguments)).as_str() {
                    "<0>" => ParamKind::Noc(0),
                    "<1>" => ParamKind::Noc(1),
                    _ => ParamKind::Noc(ParamKind::GENERIC_NOC),
                })
            }
            DslType::Fabric => processor(ParamKind::Fabric),
            DslType::DstRegs => processor(self.dst_mode(&arguments).map_or(ParamKind::Unknown, ParamKind::Dst)),
            DslType::Input => tensor(Access::Input),
            DslType::Output => tensor(Access::Output),
            DslType::InOut => tensor(Access::InOut),
            view @ (DslType::Shard | DslType::Banks) => {
                // Aliases could lead from one view to another for ever.
                let is_view = |ty: &&Type| {
                    matches!(DslType::from_name(&self.resolve(ty).1), Some(DslType::Shard | DslType::Banks))
                };
                let (class, ParamKind::Tensor(access, _, page), ty) =
                    self.handle(first.filter(|inner| !is_view(inner))?)?
                else {
                    return None;
                };
                (
                    class,
                    ParamKind::Tensor(access, if view == DslType::Shard { View::Shard } else { View::Banks }, page),
                    ty,
                )
            }
            DslType::Producer => buffer(End::Producer),
            DslType::Consumer => buffer(End::Consumer),
            DslType::Local => buffer(End::Local),
            DslType::Scratch => buffer(End::Scratch),
            DslType::Semaphore => (Class::Semaphore, ParamKind::Semaphore, None),
            _ => return None,
        })
    }

    fn dst_mode(&self, arguments: &[&Type]) -> Option<DstMode> {
        let is_second = |at: usize, names: [&str; 2]| match arguments.get(at) {
            Some(ty) => names.iter().position(|name| self.resolve(ty).1 == *name).map(|found| found == 1),
            None => Some(false),
        };
        Some(DstMode { wide: is_second(0, ["Acc16", "Acc32"])?, full_sync: is_second(1, ["HalfSync", "FullSync"])? })
    }
}

/// The names in a type that is a path.
pub(super) fn segments(ty: &Type) -> Option<Vec<String>> {
    let Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return None };
    Some(segment_names(None, path))
}
