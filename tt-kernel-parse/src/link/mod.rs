//! Fills in the links of a macro's functions from the source, as rustc will for the launch.
//!
//! | Part | Job |
//! |---|---|
//! | this file | makes each link of a function, for one set of generic arguments |
//! | `terms`, `types` | evaluate written types and generic arguments |
//! | `calls`, `members` | find the callee of a call, and infer its generic arguments |
//! | `constants`, `evaluate` | find the constant that a path means, and its value |
//! | `symbols` | stands in for a constant that has no value yet |
//! | `handles` | writes a struct of handles out for a program that takes it |
//! | `program` | puts the kernels and formulas together |
//!
//! A link that is not certain stays [`Link::Unknown`], so no check rests on a guess.

mod calls;
mod constants;
mod evaluate;
mod handles;
mod members;
mod program;
mod symbols;
mod terms;
mod types;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tt_kernel_ir::syntax::{Link, LinkId, Linked};

use self::evaluate::Outcomes;
use self::symbols::Identity;
use self::terms::{Bindings, Term};
use crate::tree::{Body, Declared, Definition, ItemKind, ModuleId, Namespace, Tree, device_unit};
use crate::unit::ROLES;
use crate::{FunctionId, FunctionKind, LinkSource, Unit};

/// Where a name is written: its module or block, and the generic arguments there.
#[derive(Clone)]
struct Context {
    scope: ModuleId,
    generics: Rc<Bindings>,
}

pub(crate) struct Linker {
    tree: Tree,
    /// The module or block of the macro's own items.
    own: ModuleId,
    /// The body of each function of the unit.
    bodies: Vec<Rc<Body>>,
    /// The unit's helpers and methods, as the tree has them.
    own_functions: Vec<(Declared, FunctionId)>,
    /// The generic parameters of the program.
    parameters: Rc<Bindings>,
    /// The structs and enums that lowering has been given. [`tt_kernel_ir::TypeDef::identity`] is an index into these.
    own_types: RefCell<Vec<Term>>,
    outcomes: RefCell<Outcomes>,
    /// What each symbol for a constant stands for, and its name.
    symbols: RefCell<Vec<(Identity, String)>>,
    /// Whether a constant or a `const` function is being linked. It may use types that a kernel may not.
    is_in_constant: Cell<bool>,
    /// The `#[device]` items from outside the unit whose functions have been linked.
    used: RefCell<Vec<Declared>>,
    /// How deep the evaluation of types and constants is, and how much more it may do.
    depth: Cell<u32>,
    fuel: Cell<u32>,
}

impl Linker {
    pub(crate) fn new(unit: &Unit) -> Rc<Self> {
        let program = unit.is_program.then(|| crate::parse::plain(&unit.name));
        let (tree, own) =
            Tree::new(Rc::clone(&unit.package), unit.position.as_ref(), Rc::clone(&unit.outline), program);
        Rc::new(Self {
            own_functions: own_functions(&tree, own, unit),
            tree,
            own,
            bodies: unit.functions.iter().map(Body::new).collect(),
            parameters: Rc::new(Bindings::parameters(&crate::tree::Generic::all(&unit.generics))),
            own_types: RefCell::default(),
            outcomes: RefCell::default(),
            symbols: RefCell::default(),
            is_in_constant: Cell::new(false),
            used: RefCell::default(),
            depth: Cell::new(0),
            fuel: Cell::new(0),
        })
    }

    /// A linker for one instance of a generic program. Its arguments are literals, or types of the prelude.
    pub(crate) fn with_arguments(unit: &Unit, arguments: &[syn::GenericArgument]) -> Rc<Self> {
        let generic = Self::new(unit);
        let context = generic.own_context();
        let terms: Vec<_> = arguments.iter().filter_map(|argument| generic.argument(argument, &context)).collect();
        let parameters = Rc::new(Bindings::default().with(&crate::tree::Generic::all(&unit.generics), &terms));
        Rc::new(Self { parameters, ..Rc::into_inner(Self::new(unit)).expect("a new linker has one owner") })
    }

    /// The context of the program's own kernels and formulas.
    fn own_context(&self) -> Context {
        Context { scope: self.own, generics: Rc::clone(&self.parameters) }
    }

    fn own_function(&self, declared: &Declared) -> Option<FunctionId> {
        self.own_functions.iter().find(|(own, _)| own == declared).map(|(_, id)| *id)
    }

    /// `id` is the function's place in the unit, if it has one.
    fn linked(self: &Rc<Self>, body: &Body, id: Option<FunctionId>, context: &Context) -> Linked {
        let link = |(link, (source, blocks)): (LinkId, &(LinkSource, Vec<_>))| {
            let context = &Context { scope: self.tree.inside(context.scope, blocks), ..context.clone() };
            match source {
                LinkSource::Constant { path, .. } => self.constant_link(path, context, (body, link)),
                LinkSource::Type { ty, .. } => self.term(ty, context).link(),
                LinkSource::Helper { path, .. } => self.call_link(path, context, body.kind),
                LinkSource::Method { name, generics, .. } => {
                    self.method_link(name, generics.as_ref(), context, body.kind)
                }
                LinkSource::OwnType { path, .. } => self.built_type_link(path, context),
                LinkSource::Literal { .. } | LinkSource::Vector { .. } => Link::Unknown,
            }
        };
        let was_in_constant = self.is_in_constant.replace(body.kind == FunctionKind::Constant);
        let links = LinkId::enumerate(&body.links).map(link).collect();
        self.is_in_constant.set(was_in_constant);
        Linked { function: Rc::clone(&body.syntax), links, id: id.map_or(Linked::ELSEWHERE, |id| id as u32) }
    }

    /// The function of the unit that a call in function `id` reaches, if its name alone shows that.
    pub(crate) fn own_callee(self: &Rc<Self>, id: FunctionId, link: LinkId) -> Option<FunctionId> {
        let (source, blocks) = &self.bodies[id].links[link];
        match source {
            LinkSource::Helper { path, .. } => {
                let context = self.context_alone(id);
                let context = Context { scope: self.tree.inside(context.scope, blocks), ..context };
                self.own_function(&self.callee_of_path(path, &context)?.declared)
            }
            LinkSource::Method { name, .. } => {
                let is_named = |(own, _): &&(Declared, _)| own.owner.is_some() && own.item.name == *name;
                let mut named = self.own_functions.iter().filter(is_named);
                named.next().filter(|_| named.next().is_none()).map(|(_, id)| *id)
            }
            _ => None,
        }
    }

    /// Whether the program imports a kernel and leaves it out, which generated code reports.
    pub(crate) fn leaves_kernel_out(&self, unit: &Unit) -> bool {
        unit.other_imports.iter().any(|name| {
            match self.tree.resolve(self.own, std::slice::from_ref(name), Namespace::Values) {
                Ok(Definition::Item(declared)) => {
                    ROLES.iter().any(|(role, _)| declared.item.attributes.mark.as_deref() == Some(role))
                }
                _ => false,
            }
        })
    }

    /// Whether a helper of the user's crate that has been inlined has a mistake, which its own macro reports.
    pub(crate) fn uses_broken_helper(&self) -> bool {
        let is_broken = |used: &Declared| {
            let has_errors = |mut unit: Unit| {
                crate::check(&mut unit);
                !unit.errors.is_empty()
            };
            device_unit(&self.tree.module(used.module).file, &used.item, has_errors) == Some(true)
        };
        // An `impl` of an operator is such a mistake, and no call leads to it.
        let mut used = self.used.borrow().clone();
        for ty in self.own_types.borrow().iter() {
            let Term::Own(ty, _) = ty else { continue };
            used.extend(self.tree.items_of(ty.module, &ItemKind::Impl));
        }
        used.retain(|used| used.item.attributes.mark.is_some() && !self.tree.is_outline(used.module));
        used.iter().filter(|used| self.tree.is_in_users_crate(used.module)).any(is_broken)
    }
}

/// Pairs the `#[device]` functions of the module `own` with those of the unit. Both lists are in the order of the source.
fn own_functions(tree: &Tree, own: ModuleId, unit: &Unit) -> Vec<(Declared, FunctionId)> {
    let kinds = [ItemKind::Function, ItemKind::ConstFunction, ItemKind::Impl, ItemKind::Trait];
    let mut marked: Vec<_> = kinds.iter().flat_map(|kind| tree.items_of(own, kind)).collect();
    marked.retain(|declared| declared.item.attributes.mark.as_deref() == Some("device"));
    marked.sort_by_key(|declared| declared.item.body.as_ref().map(|body| body.start));
    let mut functions = Vec::new();
    for declared in marked {
        let is_block = matches!(declared.item.kind, ItemKind::Impl | ItemKind::Trait);
        functions.extend(if is_block { tree.members(&declared) } else { vec![declared] });
    }
    functions.retain(|declared| declared.item.body.is_some());

    let is_called = |id: &FunctionId| matches!(unit.functions[*id].kind, FunctionKind::Helper | FunctionKind::Method);
    let mut unpaired: Vec<_> = (0..unit.functions.len()).filter(is_called).collect();
    let pair = |declared: Declared| {
        let at = unpaired.iter().position(|id| unit.functions[*id].syntax.name == declared.item.name)?;
        Some((declared, unpaired.remove(at)))
    };
    functions.into_iter().filter_map(pair).collect()
}
