//! The callee of a call, with its generic arguments: those that are written, and those that its arguments show.

use std::rc::Rc;

use tt_kernel_ir::dsl::Builtin;
use tt_kernel_ir::syntax::{Link, ValueType};

use super::members::Member;
use super::terms::{Bindings, Term};
use super::types::{Meaning, PathView};
use super::{Context, Linker};
use crate::FunctionKind;
use crate::tree::{Body, Declared, Definition, ItemKind, Namespace, Syntax};

impl Linker {
    /// The function that a path means, unless that depends on the arguments.
    pub(super) fn callee_of_path(self: &Rc<Self>, path: &syn::ExprPath, context: &Context) -> Option<Member> {
        let path = PathView::of(path);
        match self.meaning(path, Namespace::Values, context) {
            Meaning::Defined(Ok(Definition::Item(declared))) => {
                Some(Member { declared, generics: Bindings::default() })
            }
            Meaning::Member(owner, named) => {
                self.member(&owner, named.as_ref(), &path.name(), Namespace::Values, context.scope)
            }
            _ => None,
        }
    }

    /// A call by path. `caller` is what the calling function is.
    pub(super) fn call_link(self: &Rc<Self>, path: &syn::ExprPath, context: &Context, caller: FunctionKind) -> Link {
        let view = PathView::of(path);
        let written = self.arguments_of(view, context);
        match self.meaning(view, Namespace::Values, context) {
            Meaning::Defined(Ok(Definition::Standard(path))) => Builtin::IMPORTED
                .into_iter()
                .find(|builtin| path == builtin.path())
                .map_or(Link::Unknown, Link::Builtin),
            Meaning::Member(Term::Unknown, Some(named)) => {
                self.by_receiver(view.name(), Some(named), written, context, caller)
            }
            _ => {
                let Some(callee) = self.callee_of_path(path, context) else { return Link::Unknown };
                let linker = Rc::clone(self);
                Link::ByTypes(Rc::new(move |arguments| linker.instance(&callee, &written, arguments, caller)))
            }
        }
    }

    pub(super) fn method_link(
        self: &Rc<Self>,
        name: &str,
        generics: Option<&syn::AngleBracketedGenericArguments>,
        context: &Context,
        caller: FunctionKind,
    ) -> Link {
        self.by_receiver(name.into(), None, self.arguments(generics, context), context, caller)
    }

    /// A call of the method `name` of its first argument.
    fn by_receiver(
        self: &Rc<Self>,
        name: String,
        named: Option<Declared>,
        written: Vec<Term>,
        context: &Context,
        caller: FunctionKind,
    ) -> Link {
        let linker = Rc::clone(self);
        let user = context.scope;
        let callee = move |arguments: &[ValueType]| {
            let owner = linker.term_of_value(arguments.first()?);
            let Some(callee) = linker.member(&owner, named.as_ref(), &name, Namespace::Values, user) else {
                return (named.is_none() && linker.is_misspelt(&owner, &name, user)).then_some(Link::BuiltinMethod);
            };
            let takes_self = matches!(linker.body_of(&callee.declared, caller)?.inputs.first(), Some(None));
            takes_self.then(|| linker.instance(&callee, &written, arguments, caller))
        };
        Link::ByTypes(Rc::new(move |arguments| callee(arguments).unwrap_or(Link::Unknown)))
    }

    /// Kernels call `#[device]` functions, and constants call `const` ones.
    fn body_of(&self, declared: &Declared, caller: FunctionKind) -> Option<Rc<Body>> {
        if let Some(id) = self.own_function(declared) {
            return (caller != FunctionKind::Constant).then(|| Rc::clone(&self.bodies[id]));
        }
        let marked = declared.owner.as_ref().unwrap_or(&declared.item);
        let can_be_called = match caller {
            FunctionKind::Constant => declared.item.kind == ItemKind::ConstFunction,
            // The outline of the macro's own items has no bodies.
            _ => marked.attributes.mark.as_deref() == Some("device") && !self.tree.is_outline(declared.module),
        };
        match can_be_called.then(|| self.tree.syntax(declared))?? {
            Syntax::Function(body) => Some(Rc::clone(body)),
            _ => None,
        }
    }

    fn instance(
        self: &Rc<Self>,
        callee: &Member,
        written: &[Term],
        arguments: &[ValueType],
        caller: FunctionKind,
    ) -> Link {
        let declared = &callee.declared;
        let Some(body) = self.body_of(declared, caller) else { return Link::Unknown };
        if caller == FunctionKind::Constant && !self.assumptions_hold(&body, declared.module) {
            return Link::Unknown;
        }
        let mut generics = callee.generics.clone().with(&body.generics, written);
        if !generics.is_complete() {
            let variables = self.context_of(declared, generics.variables());
            for (input, argument) in body.inputs.iter().zip(arguments) {
                let input = match input {
                    Some(ty) => self.term(ty, &variables),
                    None => variables.generics.get("Self").map_or(Term::Unknown, |(_, ty)| ty.clone()),
                };
                input.matches(&self.term_of_value(argument), &mut generics);
            }
        }
        let id = self.own_function(declared);
        let marked = Self::block_of(declared).unwrap_or_else(|| declared.clone());
        if id.is_none() && caller != FunctionKind::Constant && !self.used.borrow().contains(&marked) {
            self.used.borrow_mut().push(marked);
        }
        let context = self.context_of(declared, generics);
        let linker = Rc::clone(self);
        Link::Helper(Rc::new(move || linker.linked(&body, id, &context)))
    }
}
