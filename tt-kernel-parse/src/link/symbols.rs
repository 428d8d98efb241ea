//! Symbols, which stand for constants whose values the macro does not know.
//!
//! # Invariants
//!
//! - Two constants that may differ never share a symbol. One constant may get two, which only costs a proof.
//! - A hint puts a symbol's name into a `#[requires]`. So the name means that constant in the program's attribute, or
//!   else it has a space in it, and hints leave it alone.

use std::rc::Rc;

use tt_kernel_ir::scalar::{Ty, UNKNOWN};
use tt_kernel_ir::syntax::Link;

use super::constants::scalar;
use super::terms::{Bindings, Term};
use super::types::PathView;
use super::{Context, Linker};
use crate::tree::{Declared, Definition, Generic, ItemKind, Miss, ModuleId, Namespace, Syntax};

/// A constant of a trait, and the generic arguments of that trait.
type TraitConstant = (Declared, Vec<Term>);

/// What tells one constant from another.
#[derive(PartialEq)]
pub(super) enum Identity {
    Item(Declared),
    /// The text of a [`Miss::Unknown`]. If it may be a member of a type, the traits in scope decide which.
    Unresolved(String, Option<ModuleId>),
    /// A constant of the type parameter of this name.
    OfParameter(String, TraitConstant),
}

impl Linker {
    /// The name of a symbol. A new one is called `written` if the program's attribute can say that, or else `described`.
    fn symbol(&self, identity: Identity, written: Option<String>, described: String) -> String {
        let symbols = &mut *self.symbols.borrow_mut();
        if let Some((_, name)) = symbols.iter().find(|(known, _)| *known == identity) {
            return name.clone();
        }
        let is_free = |name: &String| symbols.iter().all(|(_, known)| known != name);
        let numbered = (2..).map(|number| format!("{described} ({number})"));
        let name = written
            .into_iter()
            .chain([described.clone()])
            .chain(numbered)
            .find(is_free)
            .expect("the numbers do not end");
        symbols.push((identity, name.clone()));
        name
    }

    /// The text of `path`, if it means in the program's attribute what it means in `context`.
    fn as_in_attribute(&self, path: PathView<'_>, context: &Context) -> Option<String> {
        let names = path.names();
        let first = &names[..1];
        let is_generic = context.generics.get(&first[0]).is_some()
            || self.bodies.iter().flat_map(|body| &body.generics).any(|generic| generic.name == first[0]);
        // A longer path from elsewhere may lead through something private.
        let is_visible = names.len() == 1 || self.tree.outwards(context.scope).any(|outer| outer == self.own);
        let namespace = if names.len() == 1 { Namespace::Values } else { Namespace::Types };
        let meaning = |scope| self.tree.resolve(scope, first, namespace);
        let is_the_same = meaning(context.scope) == meaning(self.own);
        (path.is_plain() && !is_generic && is_visible && is_the_same).then(|| names.join("::"))
    }

    /// The symbol for a constant that was found, and cannot be evaluated.
    pub(super) fn item_symbol(&self, declared: &Declared, path: PathView<'_>, context: &Context) -> String {
        let described = format!("the constant {} of {}", declared.item.name, self.tree.describe(declared.module));
        self.symbol(Identity::Item(declared.clone()), self.as_in_attribute(path, context), described)
    }

    /// The symbol for a path that leads to no definition. `key` is the text of its [`Miss::Unknown`].
    pub(super) fn unresolved_symbol(&self, key: String, path: PathView<'_>, context: &Context) -> Link {
        if !path.is_plain() {
            return Link::Unknown;
        }
        let owner = path.prefix().map(|prefix| self.tree.resolve(context.scope, &prefix.names(), Namespace::Types));
        let may_be_member = !matches!(owner, None | Some(Ok(Definition::Module(_)) | Err(Miss::Absent)));
        let identity = Identity::Unresolved(key, may_be_member.then(|| self.tree.scope_of_traits(context.scope)));
        let described = format!("the constant {} of {}", path.names().join("::"), self.tree.describe(context.scope));
        Link::Symbol(self.symbol(identity, self.as_in_attribute(path, context), described), Ty::Unknown)
    }

    /// The constant `path` of `owner`, which is the type parameter called `parameter`.
    pub(super) fn of_parameter(
        self: &Rc<Self>,
        owner: &Term,
        parameter: &str,
        path: PathView<'_>,
        context: &Context,
    ) -> Link {
        let name = &path.name();
        let written = path.prefix().and_then(|prefix| match context.generics.get(&prefix.name()) {
            Some((generic, _)) if prefix.is_plain() => self.in_bounds(&generic.bounds, name, context),
            _ => self.in_trait(prefix, name, context),
        });
        if written.as_ref().is_none_or(|(declared, _)| self.tree.is_in_tt_kernel(declared.module))
            && let Some(link) = self.of_prelude(owner, name)
        {
            return link;
        }
        let only = || self.in_only_trait(name, context);
        let Some(constant) = written.or_else(only) else { return Link::Unknown };
        let (declared, arguments) = &constant;
        let Some(Syntax::Constant(ty, _)) = self.tree.syntax(declared) else { return Link::Unknown };
        let Term::Scalar(ty) = self.term(ty, &Context { scope: declared.module, generics: Rc::default() }) else {
            return Link::Unknown;
        };
        if ty.is_float() || !arguments.iter().all(Term::is_exact) {
            return scalar(ty, UNKNOWN);
        }
        let of_trait = &declared.owner.as_ref().expect("it is a member of a trait").name;
        let described = format!("the constant {of_trait}::{name} of {parameter}");
        let written = self.is_only_meaning(parameter, &constant).then(|| format!("{parameter}::{name}"));
        Link::Symbol(self.symbol(Identity::OfParameter(parameter.into(), constant), written, described), ty)
    }

    /// Whether the program's attribute can name `constant` as a member of `parameter`, with no trait.
    fn is_only_meaning(self: &Rc<Self>, parameter: &str, constant: &TraitConstant) -> bool {
        let name = &constant.0.item.name;
        let Some((generic, _)) = self.parameters.get(parameter) else { return false };
        let context = self.own_context();
        let meaning = |bound| self.in_trait(PathView::new(None, bound), name, &context);
        let meanings: Vec<_> = generic.bounds.iter().filter_map(meaning).collect();
        // Lowering and the samples name the prelude's constants by themselves.
        let is_reserved = matches!(name.as_str(), "IS_ROW" | "WIDE" | "FULL");
        !is_reserved && !meanings.is_empty() && meanings.iter().all(|meaning| meaning == constant)
    }

    /// The constant `name` of one of these traits. rustc refuses a name that two of them have.
    fn in_bounds(self: &Rc<Self>, bounds: &[syn::Path], name: &str, context: &Context) -> Option<TraitConstant> {
        bounds.iter().find_map(|bound| self.in_trait(PathView::new(None, bound), name, context))
    }

    /// The constant `name` of the trait `path`, or of a supertrait.
    fn in_trait(self: &Rc<Self>, path: PathView<'_>, name: &str, context: &Context) -> Option<TraitConstant> {
        let Ok(Definition::Item(declared)) = self.tree.resolve(context.scope, &path.names(), Namespace::Types) else {
            return None;
        };
        let Syntax::Trait(generics) = self.tree.syntax(&declared)? else { return None };
        let arguments = self.arguments_of(path, context);
        if let [only] = &self.tree.member_named(&declared, name)[..] {
            return (only.item.kind == ItemKind::Constant).then(|| (only.clone(), arguments));
        }
        let bindings = Bindings::default().with(&Generic::all(generics), &arguments);
        let inside = Context { scope: declared.module, generics: Rc::new(bindings) };
        self.step(|| self.in_bounds(&Generic::bounds("Self", generics), name, &inside))
    }

    /// The constant `name`, if only one trait can have it and that trait takes no arguments.
    fn in_only_trait(&self, name: &str, context: &Context) -> Option<TraitConstant> {
        let modules = self.tree.modules_with_impls(&[self.own, context.scope]);
        let [only] = &self.trait_members(&modules, name)[..] else { return None };
        let is_certain = self.generics_of_block(only).is_empty()
            && !modules.iter().any(|module| self.tree.may_hide_member(*module, name));
        is_certain.then(|| (only.clone(), Vec::new()))
    }
}
