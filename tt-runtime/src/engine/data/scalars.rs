//! What lies behind the unknown values in kernels' registers. Each carries only a number, which is looked up here.

use std::collections::HashMap;

use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::unknown::{Origin, Unknown};

use super::contents::DatumId;
use crate::garbage::GarbageOrigin;

/// An element of a tensor that a kernel loads, with the least and greatest value that it states for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StatedLoad {
    pub datum: DatumId,
    pub least: u32,
    pub greatest: u32,
}

impl StatedLoad {
    /// The most combinations of values that a launch is verified for.
    pub const MAX_CASES: u64 = 4096;

    /// Whether each of its values can be tried.
    fn has_few_values(&self) -> bool {
        (1..Self::MAX_CASES).contains(&u64::from(self.greatest - self.least))
    }
}

#[derive(Default)]
pub(in crate::engine) struct UnknownScalars {
    /// The garbage that kernels have loaded, by number.
    garbage: Vec<GarbageOrigin>,
    garbage_numbers: HashMap<GarbageOrigin, u32>,
    /// The loads with a stated range whose values are unknown, by number.
    stated: Vec<StatedLoad>,
}

impl UnknownScalars {
    /// The origin of a scalar that is loaded from garbage.
    pub fn add_garbage(&mut self, garbage: GarbageOrigin) -> Origin {
        let number = *self.garbage_numbers.entry(garbage).or_insert_with(|| {
            self.garbage.push(garbage);
            self.garbage.len() as u32 - 1
        });
        if garbage.is_certain { Origin::Garbage(number) } else { Origin::Suspect(number) }
    }

    /// The origin of a scalar that is loaded with a stated range.
    pub fn add_stated(&mut self, load: StatedLoad) -> Origin {
        self.stated.push(load);
        Origin::Stated(self.stated.len() as u32 - 1)
    }

    pub fn garbage_of(&self, origin: Origin) -> Option<GarbageOrigin> {
        match origin {
            Origin::Garbage(number) | Origin::Suspect(number) => Some(self.garbage[number as usize]),
            Origin::Data | Origin::Stated(_) => None,
        }
    }

    /// The garbage that a scalar comes from, if any.
    pub fn garbage_in(&self, word: Word) -> Option<GarbageOrigin> {
        self.garbage_of(Unknown::of(word)?.origin)
    }

    /// A load whose value might decide a scalar from `origin`.
    pub fn load_behind(&self, origin: Option<Origin>) -> Option<StatedLoad> {
        if let Some(Origin::Stated(number)) = origin {
            return Some(self.stated[number as usize]);
        }
        // A stated value may have chosen this one, or have been stored in its place.
        self.stated.iter().rev().copied().find(StatedLoad::has_few_values)
    }
}
