//! The signatures of kernels and helpers.

use proc_macro2::TokenStream;
use syn::{Expr, FnArg};
use tt_kernel_ir::ir::Role;

use super::{Class, KernelDecl, Unit};
use crate::parse::{Owner, plain};
use crate::{Error, FunctionKind};

/// A kernel's formulas, which are made into functions once the arguments of the whole program are known.
pub(super) struct Conditions {
    pub(super) when: Option<Expr>,
    pub(super) requires: Vec<Expr>,
}

/// Calls by these names are refused, as those of the standard library's functions.
const BUILT_IN: [&str; 2] = ["drop", "forget"];

impl Unit {
    pub(super) fn add_helper(&mut self, mut item: syn::ItemFn) {
        for condition in self.take_requires(&mut item.attrs) {
            let message = "`#[requires]` is for kernels and programs, whose arguments a launch can check";
            self.errors.push(Error::declaration(&condition, message, "use `assert!` in the helper's body"));
        }
        if BUILT_IN.contains(&plain(&item.sig.ident).as_str()) {
            let message = format!("in a kernel, `{}` means the standard library's function", item.sig.ident);
            self.errors.push(Error::declaration(&item.sig.ident, message, "give the helper another name"));
        }
        self.check_signature(&mut item.sig, FunctionKind::Helper);
        let name = item.sig.ident.span();
        let id = self.add_function(item, name.into(), FunctionKind::Helper, &Owner::default());
        self.helpers.push(id);
    }

    pub(super) fn add_kernel(
        &mut self,
        role: Role,
        attribute: TokenStream,
        mut item: syn::ItemFn,
        kind: FunctionKind,
    ) -> Conditions {
        let (when, allowed) = self.kernel_options(attribute);
        let conditions = Conditions { when, requires: self.take_requires(&mut item.attrs) };
        self.check_signature(&mut item.sig, kind);
        if let syn::ReturnType::Type(_, ty) = &item.sig.output {
            self.errors.push(Error::declaration(ty, "a kernel returns nothing", "write results to an `Output` tensor"));
        }
        if let (true, Some(cfg)) =
            (self.is_program, item.attrs.iter().find(|attribute| attribute.path().is_ident("cfg")))
        {
            let help = "put the `#[cfg]` on the whole module, or place the kernel with `when`";
            self.errors.push(Error::declaration(cfg, "a kernel of a program cannot be conditional", help));
        }
        let typed = item
            .sig
            .inputs
            .iter_mut()
            .filter_map(|input| if let FnArg::Typed(param) = input { Some(param) } else { None });
        let params: Vec<_> = typed.map(|param| self.param(param)).collect();
        self.refuse_repeated_fields(&params);
        let name = item.sig.ident.span();
        let function = self.add_function(item, name.into(), kind, &Owner::default());
        self.kernels.push(KernelDecl {
            role,
            function,
            params,
            when: None,
            requires: Vec::new(),
            allowed,
            shared: None,
        });
        conditions
    }

    pub(super) fn check_signature(&mut self, signature: &mut syn::Signature, kind: FunctionKind) {
        let is_called = matches!(kind, FunctionKind::Helper | FunctionKind::Method);
        super::signature::correct(signature, is_called, &mut self.errors);
        let help = "remove it; kernels and helpers are plain functions";
        if let Some(keyword) = signature.asyncness.take() {
            self.errors.push(Error::declaration(&keyword, "this function cannot be `async`", help));
        }
        if let Some(keyword) = signature.constness.take() {
            self.errors.push(Error::declaration(&keyword, "this function cannot be `const`", help));
        }
        if let syn::Safety::Unsafe(keyword) = std::mem::replace(&mut signature.safety, syn::Safety::Default) {
            self.errors.push(Error::declaration(&keyword, "this function cannot be `unsafe`", help));
        }
        if let Some(receiver) = signature.receiver().filter(|_| kind != FunctionKind::Method) {
            let help = "for a method, put `#[device]` on its `impl`";
            self.errors.push(Error::declaration(receiver, "this function cannot take `self`", help));
            signature.inputs = signature.inputs.iter().skip(1).cloned().collect();
        }
    }

    /// Whether a function has a parameter that no code of the host could make.
    pub(super) fn takes_handles(&self, function: &syn::ItemFn) -> bool {
        let is_handle =
            |input: &FnArg| matches!(input, FnArg::Typed(param) if self.scope.classify(&param.ty).0 != Class::Value);
        function.sig.inputs.iter().any(is_handle)
    }
}
