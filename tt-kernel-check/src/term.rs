//! A value as far as an analysis knows it.

use std::hash::{DefaultHasher, Hash, Hasher};

use tt_kernel_ir::ir::Fact;
use tt_kernel_ir::scalar::{UNKNOWN, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    Known(Word),
    /// Equal to every symbol with the same number, which is a digest of how it was computed.
    Symbol(u64),
    /// Not even certain to equal itself.
    Unknown,
}

impl From<Word> for Term {
    fn from(word: Word) -> Self {
        if word == UNKNOWN { Self::Unknown } else { Self::Known(word) }
    }
}

impl Term {
    /// The result of `operation` on operands that are not all known.
    pub(crate) fn derived(operation: impl Hash, operands: &[Self]) -> Self {
        if operands.contains(&Self::Unknown) {
            return Self::Unknown;
        }
        let mut hasher = DefaultHasher::new();
        (operation, operands).hash(&mut hasher);
        Self::Symbol(hasher.finish())
    }

    pub(crate) fn fact(fact: Fact, resource: Self) -> Self {
        Self::derived(fact, &[resource])
    }

    pub(crate) fn known(self) -> Option<Word> {
        if let Self::Known(word) = self { Some(word) } else { None }
    }

    /// Whether the two are certainly equal.
    pub(crate) fn same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => a == b,
            (Self::Symbol(a), Self::Symbol(b)) => a == b,
            _ => false,
        }
    }

    /// Whether the two are certainly unequal.
    pub(crate) fn differs(self, other: Self) -> bool {
        matches!((self, other), (Self::Known(a), Self::Known(b)) if a != b)
    }
}
