//! Patterns, and the paths of the structs and variants in them.

use borsh::{BorshDeserialize, BorshSerialize};

use super::{BindingId, Expr};

#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub enum Pattern {
    Wild,
    Bind(BindingId),
    /// `name @ pattern`.
    At(BindingId, Box<Pattern>),
    /// The first fields of a tuple.
    Tuple(Vec<Pattern>),
    /// The elements of an array. `rest` is how many of them stand before a `..`.
    Array {
        items: Vec<Pattern>,
        rest: Option<usize>,
    },
    /// A struct or a variant. The fields of a tuple struct are named by number.
    Struct(VariantName, Vec<(String, Pattern)>),
    Reference(Box<Pattern>),
    Equals(Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Or(Vec<Pattern>),
}

/// The last segment of the path of a struct or a variant.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct VariantName {
    pub name: String,
    pub form: PathForm,
}

/// What the spelling of a path says that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum PathForm {
    /// `Some` or `None`.
    Option,
    /// A type comes before the name, as in `Mode::Sum`.
    Variant,
    /// The name stands alone. If it is a variant after all, an import that is out of sight may have renamed it.
    Struct,
    /// The name stands alone, where all the variants of some enum are imported.
    Either,
}

impl Pattern {
    /// The patterns directly inside this one.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(items) | Self::Array { items, .. } | Self::Or(items) => items.iter().collect(),
            Self::Struct(_, fields) => fields.iter().map(|(_, field)| field).collect(),
            Self::At(_, inner) | Self::Reference(inner) => vec![inner],
            Self::Wild | Self::Bind(_) | Self::Equals(_) | Self::Range { .. } => Vec::new(),
        }
    }

    fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Tuple(items) | Self::Array { items, .. } | Self::Or(items) => items.iter_mut().collect(),
            Self::Struct(_, fields) => fields.iter_mut().map(|(_, field)| field).collect(),
            Self::At(_, inner) | Self::Reference(inner) => vec![inner],
            Self::Wild | Self::Bind(_) | Self::Equals(_) | Self::Range { .. } => Vec::new(),
        }
    }

    /// The patterns without `|` that it stands for, in the order in which Rust tries them, if there are at most `limit`.
    pub fn choices(&self, limit: usize) -> Option<Vec<Self>> {
        let mut all = if matches!(self, Self::Or(_)) { Vec::new() } else { vec![self.clone()] };
        for (position, part) in self.parts().into_iter().enumerate() {
            let choices = part.choices(limit)?;
            if matches!(self, Self::Or(_)) {
                all.extend(choices);
            } else {
                for whole in std::mem::take(&mut all) {
                    for choice in &choices {
                        let mut whole = whole.clone();
                        *whole.parts_mut()[position] = choice.clone();
                        all.push(whole);
                    }
                }
            }
            if all.len() > limit {
                return None;
            }
        }
        Some(all)
    }

    /// Whether a variable is bound inside a `|`.
    pub fn binds_in_choice(&self) -> bool {
        match self {
            Self::Or(_) => !self.bindings().is_empty(),
            _ => self.parts().into_iter().any(Self::binds_in_choice),
        }
    }

    /// The variables that it declares.
    pub fn bindings(&self) -> Vec<BindingId> {
        let own = if let Self::Bind(binding) | Self::At(binding, _) = self { Some(*binding) } else { None };
        let mut all: Vec<_> = own.into_iter().chain(self.parts().into_iter().flat_map(Self::bindings)).collect();
        all.sort();
        all.dedup();
        all
    }
}
