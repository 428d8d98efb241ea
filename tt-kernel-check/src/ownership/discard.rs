//! Values of unknown type that a path drops, which rustc is asked about.

use std::collections::BTreeSet;

use tt_kernel_ir::syntax::{LinkId, SiteId};

/// From a value to a part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// A field that has a number.
    Field(usize),
    /// A field that has a name.
    Named(String),
    /// The fields of a variant of the user's enum.
    Variant(String),
    /// The elements of an array, the items of an iterator, or what `Some` holds.
    Item,
}

impl Step {
    pub(super) fn field(name: &str) -> Self {
        name.parse().map_or_else(|_| Self::Named(name.into()), Self::Field)
    }
}

/// Where a value of unknown type comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The call with this link.
    Call(LinkId),
    /// What the helper with this link drops of its generic arguments.
    DroppedBy(LinkId),
    /// The parameter at this position.
    Param(usize),
}

/// A value whose type only rustc knows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Untyped {
    /// The whole that it is part of.
    pub source: Source,
    /// The way from the whole to it, by numbered fields and items.
    pub path: Vec<Step>,
    /// The fields that have been moved out, if it is a tuple.
    pub without: BTreeSet<usize>,
}

/// A value that some path drops. Generated code has rustc confirm that it holds no guard.
#[derive(Clone, Debug)]
pub struct Discard {
    /// The value.
    pub value: Untyped,
    /// Where to show the error.
    pub site: SiteId,
}
