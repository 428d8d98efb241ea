//! A mistake, and the place in the source to blame.

use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::syntax::SiteId;

use crate::Witness;

/// A mistake that a check has found.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong, with the lines that take part.
    pub diagnostic: Diagnostic,
    /// The [`Linked::id`](tt_kernel_ir::syntax::Linked::id) of the function to blame, which may be an inlined helper.
    pub function: u32,
    /// The site to blame in that function.
    pub site: SiteId,
    /// The launch that shows the mistake, if it was found by running the kernels.
    pub witness: Option<Witness>,
}

impl Finding {
    pub(crate) fn new(function: &Function, loc: Loc, error: Diagnostic) -> Self {
        let origin = &function.origins[loc];
        Self { diagnostic: function.label(error, loc, ""), function: origin.function, site: origin.site, witness: None }
    }

    /// Adds another line that takes part.
    #[must_use]
    pub(crate) fn also(self, function: &Function, loc: Loc, message: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.label(function.location(loc), message), ..self }
    }

    /// Whether both are the same kind of mistake on the same line of source, through whatever calls.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.diagnostic.code == other.diagnostic.code && self.function == other.function && self.site == other.site
    }
}
