//! Evaluates written types, and translates between terms and what lowering knows of a type.

use std::rc::Rc;

use syn::{GenericArgument, GenericParam, PathArguments, PathSegment, Type};
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::syntax::{Link, ValueType};
use tt_kernel_ir::{Direction, OwnType, TypeDef};

use super::terms::{Bindings, Term};
use super::{Context, Linker};
use crate::parse::plain;
use crate::tree::{Declared, Definition, Generic, ItemKind, Miss, Namespace, Syntax};

/// Types and constants are followed this far into each other, which also ends a cycle of them.
const MAX_DEPTH: u32 = 32;
/// One type or constant may take this many steps. Each alias can multiply them.
const MAX_STEPS: u32 = 4096;

/// A path without its last segment, or a whole one.
#[derive(Clone, Copy)]
pub(super) struct PathView<'a> {
    qself: Option<&'a syn::QSelf>,
    path: &'a syn::Path,
    length: usize,
}

/// What a path means.
pub(super) enum Meaning {
    /// A generic parameter, or `Self`.
    Generic(Generic, Term),
    Defined(Result<Definition, Miss>),
    /// An associated item or a variant of a type, perhaps through a trait.
    Member(Term, Option<Declared>),
}

impl<'a> PathView<'a> {
    pub(super) fn of(path: &'a syn::ExprPath) -> Self {
        Self::new(path.qself.as_ref(), &path.path)
    }

    pub(super) fn new(qself: Option<&'a syn::QSelf>, path: &'a syn::Path) -> Self {
        Self { qself, path, length: path.segments.len() }
    }

    pub(super) fn last(self) -> &'a PathSegment {
        &self.path.segments[self.length - 1]
    }

    pub(super) fn name(self) -> String {
        plain(&self.last().ident)
    }

    pub(super) fn names(self) -> Vec<String> {
        let names = self.path.segments.iter().take(self.length).map(|segment| plain(&segment.ident));
        self.path
            .leading_colon
            .filter(|_| self.qself.is_none())
            .map(|_| String::new())
            .into_iter()
            .chain(names)
            .collect()
    }

    /// Whether it has only names: no generic arguments, and no `<T>` before them.
    pub(super) fn is_plain(self) -> bool {
        self.qself.is_none() && self.path.segments.iter().take(self.length).all(|segment| segment.arguments.is_none())
    }

    pub(super) fn prefix(self) -> Option<Self> {
        (self.length > 1).then(|| Self { length: self.length - 1, ..self })
    }
}

impl Linker {
    /// Runs one step of evaluation, within the limits.
    pub(super) fn step<T>(&self, evaluate: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.depth.get();
        self.fuel.set(if depth == 0 { MAX_STEPS } else { self.fuel.get().checked_sub(1)? });
        if depth == MAX_DEPTH {
            return None;
        }
        self.depth.set(depth + 1);
        let result = evaluate();
        self.depth.set(depth);
        result
    }

    pub(super) fn meaning(self: &Rc<Self>, path: PathView<'_>, namespace: Namespace, context: &Context) -> Meaning {
        let resolve = |path: PathView<'_>, namespace| self.tree.resolve(context.scope, &path.names(), namespace);
        let as_trait = |path| match resolve(path, Namespace::Types) {
            Ok(Definition::Item(declared)) if declared.item.kind == ItemKind::Trait => Some(declared),
            _ => None,
        };
        if let Some(qself) = path.qself.filter(|qself| path.length == qself.position + 1) {
            return match path.prefix().map(as_trait) {
                // A term leaves references out, and `&T` has other constants than `T`.
                _ if matches!(*qself.ty, Type::Reference(_)) => Meaning::Member(Term::Unknown, None),
                Some(None) => Meaning::Member(Term::Unknown, None),
                named => Meaning::Member(self.term(&qself.ty, context), named.flatten()),
            };
        }
        let Some(prefix) = path.prefix() else {
            return match context.generics.get(&path.names()[0]) {
                Some((generic, value)) => Meaning::Generic(generic.clone(), value.clone()),
                None => Meaning::Defined(resolve(path, namespace)),
            };
        };
        match self.path_term(prefix, context) {
            Term::Unknown if path.qself.is_some() || context.generics.get(&path.names()[0]).is_some() => {
                Meaning::Member(Term::Unknown, None)
            }
            Term::Unknown => match as_trait(prefix) {
                Some(named) => Meaning::Member(Term::Unknown, Some(named)),
                None => Meaning::Defined(resolve(path, namespace)),
            },
            owner => Meaning::Member(owner, None),
        }
    }

    pub(super) fn term(self: &Rc<Self>, ty: &Type, context: &Context) -> Term {
        let term = |ty| self.term(ty, context);
        let evaluate = || match ty {
            Type::Group(syn::TypeGroup { elem, .. })
            | Type::Paren(syn::TypeParen { elem, .. })
            | Type::Reference(syn::TypeReference { elem, .. }) => Some(term(elem)),
            Type::Tuple(tuple) => Some(Term::Tuple(tuple.elems.iter().map(term).collect())),
            Type::Array(array) => Some(Term::Array(Box::new([term(&array.elem), self.number(&array.len, context)]))),
            Type::Slice(slice) => Some(Term::Slice(Box::new(term(&slice.elem)))),
            Type::Path(path) => Some(self.path_term(PathView::new(path.qself.as_ref(), &path.path), context)),
            _ => None,
        };
        self.step(evaluate).unwrap_or(Term::Unknown)
    }

    /// The type and const arguments in a list.
    pub(super) fn arguments(
        self: &Rc<Self>,
        list: Option<&syn::AngleBracketedGenericArguments>,
        context: &Context,
    ) -> Vec<Term> {
        list.iter().flat_map(|list| &list.args).filter_map(|argument| self.argument(argument, context)).collect()
    }

    /// The value of an argument, unless it is a lifetime or a constraint.
    pub(super) fn argument(self: &Rc<Self>, argument: &GenericArgument, context: &Context) -> Option<Term> {
        match argument {
            // A bare name may be a constant too.
            GenericArgument::Type(ty) => Some(match (self.term(ty, context), ty) {
                (Term::Unknown, Type::Path(path)) => {
                    self.named_number(PathView::new(path.qself.as_ref(), &path.path), context)
                }
                (term, _) => term,
            }),
            GenericArgument::Const(value) => Some(self.number(value, context)),
            _ => None,
        }
    }

    pub(super) fn arguments_of(self: &Rc<Self>, path: PathView<'_>, context: &Context) -> Vec<Term> {
        let PathArguments::AngleBracketed(list) = &path.last().arguments else { return Vec::new() };
        self.arguments(Some(list), context)
    }

    fn path_term(self: &Rc<Self>, path: PathView<'_>, context: &Context) -> Term {
        self.path_term_in(path, Namespace::Types, context)
    }

    fn path_term_in(self: &Rc<Self>, path: PathView<'_>, namespace: Namespace, context: &Context) -> Term {
        let name = &path.name();
        if let Some(ty) = Ty::from_name(name)
            && !matches!(self.tree.resolve(context.scope, &path.names(), Namespace::Types), Ok(Definition::Item(_)))
        {
            return Term::Scalar(ty);
        }
        let arguments = || self.arguments_of(path, context);
        match self.meaning(path, namespace, context) {
            Meaning::Generic(_, value) => value,
            Meaning::Member(owner, _) if namespace == Namespace::Values => owner,
            Meaning::Member(owner, named) => self.associated_type(&owner, named.as_ref(), name),
            Meaning::Defined(Ok(Definition::Item(declared))) => self.item_term(&declared, arguments()),
            Meaning::Defined(Ok(Definition::Variant(declared, _))) => self.item_term(&declared, Vec::new()),
            Meaning::Defined(Ok(Definition::Module(_))) => Term::Unknown,
            Meaning::Defined(Ok(Definition::Prelude(name))) => Term::built_in(&name, arguments()),
            Meaning::Defined(Ok(Definition::Standard(_)) | Err(_)) => Term::built_in(name, arguments()),
        }
    }

    fn item_term(self: &Rc<Self>, declared: &Declared, arguments: Vec<Term>) -> Term {
        let (generics, alias) = match self.tree.syntax(declared) {
            Some(Syntax::Alias(generics, ty)) => (generics, Some(ty)),
            Some(Syntax::Type(item, _)) => (&item.generics, None),
            _ => return Term::Unknown,
        };
        let mut arguments = arguments;
        let params = generics.params.iter().filter(|param| crate::generic_name(param).is_some());
        let context = |arguments: &[Term]| Context {
            scope: declared.module,
            generics: Rc::new(Bindings::default().with(&Generic::all(generics), arguments)),
        };
        // In an expression, a path with no arguments leaves them all to inference.
        let has_defaults = !arguments.is_empty() || alias.is_some();
        for param in params.skip(arguments.len()) {
            arguments.push(match param {
                GenericParam::Type(syn::TypeParam { default: Some((_, ty)), .. }) if has_defaults => {
                    self.term(ty, &context(&arguments))
                }
                GenericParam::Const(syn::ConstParam { default: Some((_, value)), .. }) if has_defaults => {
                    self.number(value, &context(&arguments))
                }
                _ => Term::Unknown,
            });
        }
        match alias {
            Some(ty) => self.term(ty, &context(&arguments)),
            None => Term::Own(declared.clone(), arguments),
        }
    }

    fn associated_type(self: &Rc<Self>, owner: &Term, named: Option<&Declared>, name: &str) -> Term {
        match (owner, name) {
            (Term::Named(_, format), "Format") if owner.page().wrapper().is_some() && format.len() == 1 => {
                format[0].clone()
            }
            (Term::Format(_) | Term::Parameter { is_format: true, .. }, "Format") => owner.clone(),
            (Term::Parameter { .. }, "Format") => Term::Format(None),
            (Term::Format(Some(_)), "Value") => Term::Scalar(owner.page().element_type()),
            (Term::Parameter { .. } | Term::Variable(_) | Term::Unknown, _) => Term::Unknown,
            _ => {
                let Some(member) = self.member(owner, named, name, Namespace::Types, self.own) else {
                    return Term::Unknown;
                };
                match self.tree.syntax(&member.declared) {
                    Some(Syntax::Alias(_, ty)) => {
                        self.term(ty, &self.context_of(&member.declared, member.generics.clone()))
                    }
                    _ => Term::Unknown,
                }
            }
        }
    }

    /// The type that the struct or variant `path` is of.
    pub(super) fn built_type_link(self: &Rc<Self>, path: &syn::ExprPath, context: &Context) -> Link {
        let path = PathView::of(path);
        let term = match self.meaning(path, Namespace::Types, context) {
            Meaning::Member(owner, _) if self.own_type(&owner).is_some_and(|ty| ty.is_enum) => owner,
            _ => self.path_term(path, context),
        };
        let Some(ty) = self.own_type(&term) else { return Link::Unknown };
        let shapes = |fields: &Vec<Term>| fields.iter().map(|field| self.shape(field)).collect();
        self.fields(&term)
            .map_or(Link::Type(ty), |variants| Link::TypeWithShapes(ty, variants.iter().map(shapes).collect()))
    }

    /// The type of a unit struct or a variant that `path` names as a value.
    pub(super) fn type_of_value(self: &Rc<Self>, path: PathView<'_>, context: &Context) -> Term {
        self.path_term_in(path, Namespace::Values, context)
    }

    /// What lowering knows of a `#[device]` struct or enum, or of `Direction`. In a constant, any struct or enum will do.
    pub(super) fn own_type(self: &Rc<Self>, term: &Term) -> Option<OwnType> {
        let (declared, arguments) = match term {
            Term::Own(declared, arguments) if declared.item.attributes.mark.is_some() || self.is_in_constant.get() => {
                (declared, arguments)
            }
            Term::Named(name, _) if name == "Direction" => return Some(OwnType::direction()),
            _ => return None,
        };
        let Syntax::Type(item, definition) = self.tree.syntax(declared)? else { return None };
        if has_conditional_part(item) {
            return None;
        }
        let mut definition: TypeDef = definition.clone();
        if let syn::Data::Enum(data) = &item.data {
            let context = Context { scope: declared.module, generics: Rc::default() };
            let mut next = Some(0);
            for (variant, written) in definition.variants.iter_mut().zip(&data.variants) {
                if let Some((_, value)) = &written.discriminant {
                    next = if let Term::Number(number) = self.number(value, &context) { Some(number) } else { None };
                }
                variant.discriminant = next;
                next = next.map(|number| number + 1);
            }
        }
        // Lowering tells the types of values apart by their identity, so that cannot depend on how much is inferred. Only
        // a const argument is kept, since no field need show it.
        let kept = |(generic, value): (&Generic, &Term)| {
            if generic.ty.is_some() && !definition.is_enum { value.clone() } else { Term::Unknown }
        };
        let term = Term::Own(declared.clone(), Generic::all(&item.generics).iter().zip(arguments).map(kept).collect());
        let mut known = self.own_types.borrow_mut();
        definition.identity = known.iter().position(|known| *known == term).or_else(|| {
            known.push(term);
            Some(known.len() - 1)
        });
        Some(OwnType::new(definition))
    }

    /// The types of the fields of each variant.
    fn field_types(self: &Rc<Self>, declared: &Declared, generics: Bindings) -> Option<Vec<Vec<Term>>> {
        let Syntax::Type(item, _) = self.tree.syntax(declared)? else { return None };
        let context = Context { scope: declared.module, generics: Rc::new(generics) };
        let types = |fields: &syn::Fields| fields.iter().map(|field| self.term(&field.ty, &context)).collect();
        Some(crate::unit::variants(item).into_iter().map(types).collect())
    }

    fn bindings_of(&self, declared: &Declared, arguments: &[Term]) -> Option<Bindings> {
        let Syntax::Type(item, _) = self.tree.syntax(declared)? else { return None };
        Some(Bindings::default().with(&Generic::all(&item.generics), arguments))
    }

    pub(super) fn fields(self: &Rc<Self>, term: &Term) -> Option<Vec<Vec<Term>>> {
        let Term::Own(declared, arguments) = term else { return None };
        self.field_types(declared, self.bindings_of(declared, arguments)?)
    }

    /// How a value of a plain type is laid out.
    pub(super) fn shape(self: &Rc<Self>, term: &Term) -> Option<Shape> {
        let all = |terms: &[Term]| terms.iter().map(|term| self.shape(term)).collect::<Option<Vec<_>>>();
        self.step(|| match term {
            Term::Scalar(ty) => (*ty != Ty::Unknown).then_some(Shape::Scalar(*ty)),
            Term::Tuple(items) => all(items).map(Shape::Tuple),
            Term::Array(parts) => {
                let [item, Term::Number(len)] = &**parts else { return None };
                Some(Shape::Array(Box::new(self.shape(item)?), u32::try_from(*len).ok()?))
            }
            Term::Own(..) => {
                let variants = self.fields(term)?.iter().map(|fields| all(fields)).collect::<Option<_>>()?;
                Some(Shape::Own(self.own_type(term)?, variants))
            }
            Term::Named(name, arguments) => match (DslType::from_name(name), &arguments[..]) {
                (None, [item]) if name == "Option" => self.shape(item).map(Shape::option),
                (Some(DslType::Core), _) => Some(Shape::Core),
                (Some(DslType::ChipCoord), _) => Some(Shape::ChipCoord),
                (Some(DslType::MeshId), _) => Some(Shape::MeshId),
                (Some(DslType::Cores), _) => Some(Shape::Cores),
                (Some(DslType::Span), _) => Some(Shape::Span),
                (Some(DslType::MatmulBlock), _) => Some(Shape::MatmulBlock),
                (Some(DslType::Direction), _) => {
                    Some(Shape::Own(OwnType::direction(), vec![Vec::new(); Direction::ALL.len()]))
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// The type of a value that lowering holds.
    pub(super) fn term_of_value(self: &Rc<Self>, value: &ValueType) -> Term {
        let term = |value| self.term_of_value(value);
        match value {
            ValueType::Scalar(ty) => Term::Scalar(*ty),
            ValueType::Tuple(items) => Term::Tuple(items.iter().map(term).collect()),
            ValueType::Array(item, len) => Term::Array(Box::new([term(item), Term::Number((*len).into())])),
            ValueType::Slice(item) => Term::Slice(Box::new(term(item))),
            ValueType::Data(ty) => Term::Named(ty.name().into(), Vec::new()),
            ValueType::Handle(ty) => Term::Handle(*ty, Box::new(Term::Unknown)),
            ValueType::OnNoc(ty, noc) => Term::Handle(Some(*ty), Box::new(Term::Number((*noc).into()))),
            ValueType::Paged(ty, page, name) => {
                let parameter = self.parameters.get(name).map(|(_, parameter)| parameter.clone());
                let generic_format =
                    parameter.clone().filter(|it| page.format.is_none() && it.page().row == Some(false));
                let format = generic_format.unwrap_or(Term::Format(page.format));
                let page = match (page.wrapper(), page.row) {
                    (Some(wrapper), _) => Term::Named(wrapper.into(), vec![format]),
                    (None, Some(_)) => format,
                    (None, None) => parameter.unwrap_or(Term::Unknown),
                };
                Term::Handle(*ty, Box::new(page))
            }
            ValueType::Own(ty, variants) => {
                let Some(identity) = ty.identity else {
                    return Term::Named(ty.name.clone(), variants.iter().flatten().map(term).collect());
                };
                let known = self.own_types.borrow()[identity].clone();
                self.inferred_from_fields(&known, variants).unwrap_or(known)
            }
            ValueType::Unknown => Term::Unknown,
        }
    }

    fn inferred_from_fields(self: &Rc<Self>, known: &Term, variants: &[Vec<ValueType>]) -> Option<Term> {
        let Term::Own(declared, arguments) = known else { return None };
        let mut bindings = self.bindings_of(declared, arguments).filter(|bindings| !bindings.is_complete())?;
        for (written, values) in self.field_types(declared, bindings.variables())?.iter().zip(variants) {
            for (written, value) in written.iter().zip(values) {
                written.matches(&self.term_of_value(value), &mut bindings);
            }
        }
        Some(Term::Own(declared.clone(), bindings.values()))
    }
}

/// Whether a `#[cfg]` may remove a variant or a field, and so renumber those after it.
fn has_conditional_part(item: &syn::DeriveInput) -> bool {
    let has_cfg = |attributes: &[syn::Attribute]| attributes.iter().any(|attribute| attribute.path().is_ident("cfg"));
    matches!(&item.data, syn::Data::Enum(data) if data.variants.iter().any(|variant| has_cfg(&variant.attrs)))
        || crate::unit::variants(item).into_iter().flatten().any(|field| has_cfg(&field.attrs))
}
