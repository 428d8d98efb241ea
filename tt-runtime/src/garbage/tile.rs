//! The garbage in an operand of math, and what is known of its other elements.

use super::origin::GarbageOrigin;
use super::page::PageMarks;
use super::{Mask, Site};
use crate::memory::Bits;

/// The garbage in a tile, by origin. No layer is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct TileMarks(Vec<(GarbageOrigin, Mask)>);

/// The elements of a tile that are known to be zero, and those that are known not to be.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Known {
    pub zero: Mask,
    pub other: Mask,
}

impl TileMarks {
    pub fn unpacked(page: &PageMarks, site: Site) -> Self {
        Self(
            page.layers().iter().map(|(origin, bits)| (origin.read_at(site), Mask::from_words(bits.words()))).collect(),
        )
    }

    pub fn add_to(&self, page: &mut PageMarks) {
        for (origin, mask) in &self.0 {
            page.add(*origin, Bits::from_words(&mask.to_words()));
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn layers(&self) -> &[(GarbageOrigin, Mask)] {
        &self.0
    }

    /// Every element that is or may be garbage.
    pub fn all(&self) -> Mask {
        self.0.iter().fold(Mask::NONE, |all, (_, mask)| all | *mask)
    }

    pub fn certain(&self) -> Mask {
        self.0.iter().filter(|(origin, _)| origin.is_certain).fold(Mask::NONE, |all, (_, mask)| all | *mask)
    }

    /// Adds a layer, unless it says nothing new.
    pub fn add(&mut self, origin: GarbageOrigin, mask: Mask) {
        let known = if origin.is_certain { self.certain() } else { self.all() };
        if (mask & !known).is_empty() {
            return;
        }
        match self.0.iter_mut().find(|(known, _)| known.is_like(&origin)) {
            Some((known, layer)) => {
                known.spread = known.spread.or(origin.spread);
                *layer = *layer | mask;
            }
            None => self.0.push((origin, mask)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (origin, mask) in &other.0 {
            self.add(*origin, *mask);
        }
    }

    /// The same garbage in other places.
    pub fn moved(&self, to: impl Fn(Mask) -> Mask) -> Self {
        let layers = self.0.iter().map(|(origin, mask)| (*origin, to(*mask)));
        Self(layers.filter(|(_, mask)| !mask.is_empty()).collect())
    }

    /// Adds the garbage that a layer of an operand causes, and notes the operation if that reaches further elements.
    pub fn add_spread(&mut self, (origin, from): &(GarbageOrigin, Mask), to: Mask, site: Site) {
        let spread = origin.spread.or_else(|| (!(to & !*from).is_empty()).then_some(site));
        self.add(GarbageOrigin { spread, ..*origin }, to);
    }
}
