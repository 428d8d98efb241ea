//! What the parser takes a name for because of its spelling. Generated code has rustc confirm each.

use proc_macro2::Ident;
use tt_kernel_ir::scalar::Ty;

use super::Parser;

/// Something that must hold for a kernel to mean what rustc takes it to mean.
#[derive(Clone, PartialEq)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Assumption {
    /// No trait takes the place of the built-in method `name`. The receiver may or may not be a reference.
    Method { name: Ident, arguments: usize, may_be_reference: bool },
    /// `path` is the built-in macro that its last segment spells.
    Macro { path: syn::Path },
    /// `written` is the primitive type `ty`.
    Scalar { written: Box<syn::Type>, ty: Ty },
    /// `path` is the constant of `ty` that its last segment spells, such as `usize::MAX`.
    Limit { path: syn::ExprPath, ty: Ty },
    /// `name`, in a `match` arm, is a new variable and no constant.
    Binding { name: Ident },
    /// `path` is the `Some` or the `None` of `Option`.
    Option { path: syn::Path, is_some: bool },
    /// `path` is a tuple struct or a variant of the type of `site`, and no function.
    Constructor { path: syn::Path, site: Ident },
    /// `mention` is the `later` of two variables that have its name.
    Variable { mention: Ident, earlier: Ident, later: Ident },
}

/// The assumptions that are made with the same `const`, `type` and `use` items in scope.
pub struct Assumptions {
    /// The items of the blocks around them, outermost first.
    pub scope: Vec<Vec<syn::Item>>,
    /// The assumptions.
    pub list: Vec<Assumption>,
}

impl Parser<'_> {
    pub(super) fn assume(&mut self, assumption: Assumption) {
        let scope = self.scope();
        if self.assumptions.last().is_none_or(|last| last.scope != scope) {
            self.assumptions.push(Assumptions { scope, list: Vec::new() });
        }
        let Some(Assumptions { list, .. }) = self.assumptions.last_mut() else { return };
        // Mentions of variables differ in hygiene, which `==` does not see.
        if matches!(assumption, Assumption::Variable { .. }) || !list.contains(&assumption) {
            list.push(assumption);
        }
    }
}
