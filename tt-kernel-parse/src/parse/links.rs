//! What a function names that only rustc can resolve for certain.

use proc_macro2::Ident;

use crate::FunctionId;

/// The source of one link.
///
/// `scope` holds the `const`, `type` and `use` items of the blocks around the mention, outermost first. `site` is a
/// variable whose type rustc infers to be the answer. `name` is what to look for among the items of the unit, and
/// `local` what was found there.
#[allow(missing_docs, reason = "the type explains its fields")]
pub enum LinkSource {
    Constant {
        path: syn::ExprPath,
        scope: Vec<Vec<syn::Item>>,
        local: Option<FunctionId>,
    },
    Type {
        ty: syn::Type,
        scope: Vec<Vec<syn::Item>>,
    },
    /// A call by path. The type of `origin` says which function the path itself means.
    Helper {
        site: Ident,
        origin: Option<Ident>,
        name: Option<String>,
        local: Option<FunctionId>,
    },
    /// A call with a `.`, and the methods of its name, each with the name of its type.
    Method {
        site: Ident,
        name: String,
        local: Vec<(String, FunctionId)>,
    },
    /// The struct or enum that an expression builds.
    OwnType {
        site: Ident,
        name: Option<String>,
    },
    /// The type of a literal.
    Literal {
        site: Ident,
    },
}

impl LinkSource {
    /// The function of the unit that a call reaches, if the macro can tell.
    pub(crate) fn callee(&self) -> Option<FunctionId> {
        match self {
            Self::Helper { local, .. } => *local,
            Self::Method { local, .. } => {
                if let [(_, only)] = local[..] {
                    Some(only)
                } else {
                    None
                }
            }
            _ => None,
        }
    }
}
