//! A mistake that was found in the IR, on its way back to the user's tokens.

use tt_kernel_ir::Diagnostic;
use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::syntax::SiteId;

use crate::{Error, FunctionId, Unit};

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) diagnostic: Diagnostic,
    /// The function and the site to blame, and then the calls that led there.
    sites: Vec<(FunctionId, SiteId)>,
}

impl Finding {
    pub(crate) fn new(function: &Function, loc: Loc, error: Diagnostic) -> Self {
        let origin = |loc: Loc| &function.origins[loc];
        let chain = std::iter::successors(Some(origin(loc)), |inner| inner.call.map(origin));
        let sites = chain.map(|origin| (origin.function as FunctionId, origin.site)).collect();
        Self { diagnostic: function.label(error, loc, ""), sites }
    }

    /// Adds another line that takes part.
    #[must_use]
    pub(crate) fn also(self, function: &Function, loc: Loc, message: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.label(function.location(loc), message), ..self }
    }

    /// Whether both are the same kind of mistake on the same line of source, through whatever calls.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.diagnostic.code == other.diagnostic.code && self.sites[0] == other.sites[0]
    }

    /// The error, unless it lies in a `const` item, which rustc evaluates and reports itself.
    pub(crate) fn error(self, unit: &Unit) -> Option<Error> {
        let (id, site) = self.sites[0];
        let function = &unit.functions[id];
        let spans = function.spans[site as usize];
        (!function.is_constant).then_some(Error {
            diagnostic: self.diagnostic,
            spans,
            function: Some(id),
            witness: None,
        })
    }
}
