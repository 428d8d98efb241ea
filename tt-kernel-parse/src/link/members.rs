//! Finds the associated function, constant or type that a name means for a type.
//!
//! Since the crate compiles, the name means something. So if one `impl` alone could supply it, that one does.

use std::rc::Rc;

use tt_kernel_ir::TileOp;
use tt_kernel_ir::dsl::Intrinsic;

use super::terms::{Bindings, Term};
use super::types::PathView;
use super::{Context, Linker};
use crate::tree::{Declared, Definition, Generic, ItemKind, ModuleId, Namespace, Syntax};

/// An item, with the generic arguments of its `impl` or trait as far as they are known.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) declared: Declared,
    pub(super) generics: Bindings,
}

impl Linker {
    /// The `impl` or trait that an item is in.
    pub(super) fn block_of(declared: &Declared) -> Option<Declared> {
        Some(Declared { module: declared.module, item: declared.owner.clone()?, owner: None })
    }

    /// The context inside an item. In an `impl`, that gives `Self` its value.
    pub(super) fn context_of(self: &Rc<Self>, declared: &Declared, generics: Bindings) -> Context {
        let context = Context { scope: declared.module, generics: Rc::new(generics.clone()) };
        match Self::block_of(declared).as_ref().and_then(|block| self.tree.syntax(block)) {
            Some(Syntax::Impl(item)) => {
                Context { generics: Rc::new(generics.with_self(self.term(&item.self_ty, &context))), ..context }
            }
            _ => context,
        }
    }

    /// The member `name` of `owner`, as code in `user` sees it. `named` is the trait that the path names.
    pub(super) fn member(
        self: &Rc<Self>,
        owner: &Term,
        named: Option<&Declared>,
        name: &str,
        namespace: Namespace,
        user: ModuleId,
    ) -> Option<Member> {
        let home = match owner {
            Term::Unknown | Term::Parameter { .. } | Term::Variable(_) => return None,
            Term::Own(declared, _) => Some(declared.module),
            _ => None,
        };
        // An inherent function is nearly always beside its type, and generated code proves that no trait's competes.
        if let (Some(home), Term::Own(_, arguments), None) = (home, owner, named) {
            let mut beside = self.candidates(&[home], owner, None, name, namespace);
            if let [(only, false)] = &beside[..]
                && only.declared.item.kind == ItemKind::Function
                && !only.declared.is_conditional()
                && (arguments.is_empty() || only.generics.values().len() == arguments.len())
            {
                return beside.pop().map(|(member, _)| member);
            }
        }
        let near: Vec<_> = [self.own, user].into_iter().chain(home).chain(named.map(|named| named.module)).collect();
        let modules = self.tree.modules_with_impls(&near);
        let mut all = self.candidates(&modules, owner, named, name, namespace);
        // An inherent constant hides those of traits, and rustc refuses a second one.
        let is_inherent_constant = |(member, is_of_trait): &(Member, bool)| {
            !is_of_trait
                && member.declared.item.kind == ItemKind::Constant
                && !member.declared.is_conditional()
                && self.tree.can_see(user, &member.declared)
                && owner.is_exact()
                && self
                    .context_of(&member.declared, member.generics.clone())
                    .generics
                    .get("Self")
                    .is_some_and(|(_, ty)| ty == owner)
        };
        if let Some(at) = all.iter().position(is_inherent_constant) {
            return Some(all.swap_remove(at).0);
        }
        if all.len() != 1 || modules.iter().any(|module| self.tree.may_hide_member(*module, name)) {
            return None;
        }
        all.pop().map(|(member, _)| member)
    }

    /// Whether nothing in sight has a method `name`, and it is nearly the name of one that kernels can call.
    pub(super) fn is_misspelt(&self, owner: &Term, name: &str, user: ModuleId) -> bool {
        let home = match owner {
            Term::Unknown | Term::Variable(_) => return false,
            Term::Own(declared, _) => declared.module,
            _ => user,
        };
        let modules = self.tree.modules_with_impls(&[self.own, user, home]);
        let blocks_of = |module| [ItemKind::Impl, ItemKind::Trait].map(|kind| self.tree.items_of(module, &kind));
        let blocks = modules.iter().copied().flat_map(blocks_of).flatten();
        let members: Vec<_> = blocks.flat_map(|block| self.tree.members(&block)).collect();
        let may_exist = self.tree.package().root.is_none()
            || members.iter().any(|member| member.item.name == name)
            || modules.iter().any(|module| self.tree.may_hide_member(*module, name));

        let is_marked = |member: &&Declared| member.owner.as_ref().is_some_and(|block| block.attributes.mark.is_some());
        let own = members.iter().filter(is_marked).map(|member| member.item.name.as_str());
        let intrinsics = Intrinsic::ALL.iter().map(|method| method.name());
        let mut known = own.chain(intrinsics).chain(TileOp::ALL.iter().map(|op| op.method()));
        !may_exist && known.any(|known| strsim::osa_distance(known, name) <= name.len().div_ceil(6))
    }

    /// The members called `name` of the traits in `modules`.
    pub(super) fn trait_members(&self, modules: &[ModuleId], name: &str) -> Vec<Declared> {
        let traits = modules.iter().flat_map(|module| self.tree.items_of(*module, &ItemKind::Trait));
        traits.filter_map(|declared| self.tree.member_named(&declared, name).pop()).collect()
    }

    /// The members that `owner` may have, each with whether it is a trait's.
    fn candidates(
        self: &Rc<Self>,
        modules: &[ModuleId],
        owner: &Term,
        named: Option<&Declared>,
        name: &str,
        namespace: Namespace,
    ) -> Vec<(Member, bool)> {
        let is_wanted = |member: &Declared| match member.item.kind {
            ItemKind::Alias => namespace == Namespace::Types,
            ItemKind::Function => member.owner.as_ref().is_some_and(|block| block.attributes.mark.is_some()),
            _ => namespace == Namespace::Values,
        };
        let mut defaults = self.trait_members(modules, name);
        defaults.retain(is_wanted);
        let mut found = Vec::new();
        for block in modules.iter().flat_map(|module| self.tree.items_of(*module, &ItemKind::Impl)) {
            let mut own = self.tree.member_named(&block, name);
            own.retain(is_wanted);
            let may_inherit =
                |default: &Declared| default.item.kind != ItemKind::Function || block.item.attributes.mark.is_some();
            if own.is_empty() && !defaults.iter().any(may_inherit) {
                continue;
            }
            let Some(Syntax::Impl(item)) = self.tree.syntax(&block) else {
                // Nothing is known of it but that it may be the one.
                found
                    .extend(own.into_iter().map(|declared| (Member { declared, generics: Bindings::default() }, true)));
                continue;
            };
            let implemented = item.trait_.as_ref().map(|(path, _)| PathView::new(None, path));
            let definition = implemented.map(|path| self.tree.resolve(block.module, &path.names(), Namespace::Types));
            let is_of = |named: &Declared| definition == Some(Ok(Definition::Item(named.clone())));
            let default = defaults.iter().find(|default| Self::block_of(default).as_ref().is_some_and(is_of));
            let is_unknown_trait = matches!(definition, Some(Err(_)));
            if own.is_empty() && default.is_none() || named.is_some_and(|named| !is_of(named) && !is_unknown_trait) {
                continue;
            }
            let mut generics = Bindings::default().with(&Generic::all(&item.generics), &[]);
            let variables = Context { scope: block.module, generics: Rc::new(generics.variables()) };
            if !self.term(&item.self_ty, &variables).matches(owner, &mut generics) {
                continue;
            }
            if let (Some(default), Some(path)) = (default, implemented)
                && own.iter().all(|member| member.item.attributes.is_conditional)
            {
                let arguments = self.arguments_of(path, &Context { generics: Rc::new(generics.clone()), ..variables });
                let generics =
                    Bindings::default().with(&self.generics_of_block(default), &arguments).with_self(owner.clone());
                found.push((Member { declared: default.clone(), generics }, true));
            }
            let member = |declared| (Member { declared, generics: generics.clone() }, implemented.is_some());
            found.extend(own.into_iter().map(member));
        }
        found
    }

    /// The generic parameters of the `impl` or trait that an item is in.
    pub(super) fn generics_of_block(&self, declared: &Declared) -> Vec<Generic> {
        match Self::block_of(declared).as_ref().and_then(|block| self.tree.syntax(block)) {
            Some(Syntax::Impl(item)) => Generic::all(&item.generics),
            Some(Syntax::Trait(generics)) => Generic::all(generics),
            _ => Vec::new(),
        }
    }
}
