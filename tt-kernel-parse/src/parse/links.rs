//! What a function names that only rustc can resolve for certain.

use proc_macro2::Ident;

/// The source of one link.
///
/// `scope` holds the `const`, `type` and `use` items of the blocks around the mention, outermost first. `site` is a
/// variable whose type rustc infers to be the answer.
#[derive(Clone)]
#[allow(missing_docs, reason = "the type explains its fields")]
pub enum LinkSource {
    Constant {
        path: syn::ExprPath,
        scope: Vec<Vec<syn::Item>>,
    },
    Type {
        ty: syn::Type,
        scope: Vec<Vec<syn::Item>>,
    },
    /// A call by path. The type of `origin` says which function the path itself means.
    Helper {
        site: Ident,
        origin: Option<Ident>,
        path: syn::ExprPath,
        scope: Vec<Vec<syn::Item>>,
    },
    /// A call with a `.`.
    Method {
        site: Ident,
        name: String,
        generics: Option<syn::AngleBracketedGenericArguments>,
        scope: Vec<Vec<syn::Item>>,
    },
    /// The struct or enum that an expression builds.
    OwnType {
        site: Ident,
        path: syn::ExprPath,
        scope: Vec<Vec<syn::Item>>,
    },
    /// A `#[vector]` function, as code that yields it.
    Vector {
        value: proc_macro2::TokenStream,
        scope: Vec<Vec<syn::Item>>,
    },
    /// The type of a literal.
    Literal {
        site: Ident,
    },
}

impl LinkSource {
    pub(crate) fn scope(&self) -> &[Vec<syn::Item>] {
        match self {
            Self::Constant { scope, .. }
            | Self::Type { scope, .. }
            | Self::Helper { scope, .. }
            | Self::Method { scope, .. }
            | Self::Vector { scope, .. }
            | Self::OwnType { scope, .. } => scope,
            Self::Literal { .. } => &[],
        }
    }
}
