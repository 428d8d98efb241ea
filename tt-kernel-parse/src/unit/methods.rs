//! The `impl` blocks and traits that are marked `#[device]`.

use syn::{ImplItem, ItemImpl, ItemTrait, TraitItem};
use tt_kernel_ir::dsl::Intrinsic;
use tt_kernel_ir::syntax::{Expr, ExprKind};

use super::{Unit, take_attributes};
use crate::parse::{Owner, last_segment, plain};
use crate::{Error, FunctionId, FunctionKind};

/// Traits of the standard library. rustc calls most of them with no call in the source, where no probe can stand.
const STANDARD_TRAITS: &str = "Add Sub Mul Div Rem Neg Not BitAnd BitOr BitXor Shl Shr AddAssign SubAssign MulAssign \
    DivAssign RemAssign Index IndexMut Deref DerefMut Drop Clone Copy Default PartialEq Eq PartialOrd Ord Hash Debug \
    Display From Into TryFrom AsRef AsMut Iterator IntoIterator";

/// An `impl` or a trait, without the functions that have a body.
pub enum MethodBlock {
    /// An `impl`, and its functions.
    Impl(ItemImpl, Vec<FunctionId>),
    /// A trait, and its functions that have a default.
    Trait(ItemTrait, Vec<FunctionId>),
}

impl Unit {
    pub(super) fn add_impl(&mut self, mut item: ItemImpl) {
        let trait_name = item.trait_.as_ref().and_then(|(path, _)| path.segments.last()).map(|last| plain(&last.ident));
        if let Some(name) =
            trait_name.as_ref().filter(|name| STANDARD_TRAITS.split_whitespace().any(|known| known == *name))
        {
            let help = "derive `Clone`, `PartialEq`, `PartialOrd` or `Debug`; for the rest, write a method and call it";
            let message = format!("a kernel cannot use your own `{name}`");
            self.errors.push(Error::declaration(&item.trait_.as_ref().map(|(path, _)| path), message, help));
            return self.plain_items.push(syn::Item::Impl(item));
        }
        // A probe looks through references, so it would find the referent's methods.
        if matches!(*item.self_ty, syn::Type::Reference(_)) {
            let help = "implement the trait for the type itself, and take `&self` or `&mut self`";
            self.errors.push(Error::declaration(&item.self_ty, "a `#[device] impl` cannot be for a reference", help));
        }
        let name = last_segment(&item.self_ty).map(|last| plain(&last.ident));
        let name = name.filter(|name| item.generics.type_params().all(|param| param.ident != name));
        let owner = Owner { generics: item.generics.clone(), name };
        let mut functions = Vec::new();
        for member in std::mem::take(&mut item.items) {
            let ImplItem::Fn(syn::ImplItemFn { attrs, vis, modifiers, sig, block }) = member else {
                self.refuse_macro(&member, matches!(member, ImplItem::Macro(_)));
                item.items.push(member);
                continue;
            };
            let function = syn::ItemFn { attrs, vis, modifiers, sig, block: Box::new(block) };
            functions.push(self.add_method(function, &owner, trait_name.is_none()));
        }
        self.blocks.push(MethodBlock::Impl(item, functions));
    }

    pub(super) fn add_trait(&mut self, mut item: ItemTrait) {
        let owner = Owner { generics: item.generics.clone(), name: None };
        let mut functions = Vec::new();
        for mut member in std::mem::take(&mut item.items) {
            match member {
                TraitItem::Fn(syn::TraitItemFn { attrs, modifiers, sig, default: Some(block), .. }) => {
                    let vis = syn::Visibility::Inherited;
                    let function = syn::ItemFn { attrs, vis, modifiers, sig, block: Box::new(block) };
                    functions.push(self.add_method(function, &owner, false));
                    continue;
                }
                TraitItem::Fn(ref mut required) => self.check_signature(&mut required.sig, FunctionKind::Method),
                _ => self.refuse_macro(&member, matches!(member, TraitItem::Macro(_))),
            }
            item.items.push(member);
        }
        self.blocks.push(MethodBlock::Trait(item, functions));
    }

    fn refuse_macro(&mut self, member: &dyn quote::ToTokens, is_macro: bool) {
        if is_macro {
            let help = "let the macro write the whole item, with its `#[device]`";
            self.errors.push(Error::declaration(
                member,
                "`#[device]` cannot see the functions that a macro writes here",
                help,
            ));
        }
    }

    fn add_method(&mut self, mut item: syn::ItemFn, owner: &Owner, is_inherent: bool) -> FunctionId {
        take_attributes(&mut item.attrs, "device");
        self.check_signature(&mut item.sig, FunctionKind::Method);
        let name = item.sig.ident.clone();
        let borrows = item.sig.receiver().is_some_and(|receiver| !matches!(receiver.kind, syn::ReceiverKind::Value));
        let is_of_ord =
            matches!(Intrinsic::from_name(&plain(&name)), Some(Intrinsic::Min | Intrinsic::Max | Intrinsic::Clamp));
        if borrows && is_of_ord {
            let message = format!("rustc would call `Ord::{name}` in place of this, for a type that has both");
            self.errors.push(Error::declaration(&name, message, "take `self` by value, or choose another name"));
        }
        let id = self.add_function(item, name.span().into(), FunctionKind::Method, owner);
        if is_inherent && self.calls_itself(id) {
            let message = format!("`{name}` is recursive");
            let help = "methods are inlined; write the repetition as a loop";
            self.errors.push(Error::new(tt_kernel_ir::Code::NotInSubset, name.span(), message, help));
        }
        id
    }

    /// Whether a method calls itself on `self`. Lowering finds other recursion, once it knows the receiver's type.
    fn calls_itself(&self, id: FunctionId) -> bool {
        let function = &self.functions[id];
        let syntax = &function.syntax;
        let is_self = |receiver: &Expr| matches!(receiver.kind, ExprKind::Local(binding) if syntax.bindings[binding].name == "self");
        syntax.body.contains(&|kind| matches!(kind, ExprKind::Method(call) if call.name.text() == syntax.name && is_self(&call.receiver)))
    }
}
