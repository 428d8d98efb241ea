//! The garbage in a page.

use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::Site;
use super::origin::{GarbageOrigin, Source};
use crate::memory::Bits;

/// The garbage in a page, by origin. No layer is empty. Copies of a page share their layers until one changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PageMarks(Option<Rc<Layers>>);

type Layers = SmallVec<[(GarbageOrigin, Bits); 1]>;

impl PageMarks {
    pub fn new(source: Source, bits: Bits) -> Self {
        Self((!bits.is_empty()).then(|| Rc::new(smallvec![(GarbageOrigin::new(source), bits)])))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn layers(&self) -> &[(GarbageOrigin, Bits)] {
        self.0.as_deref().map_or(&[], |layers| layers)
    }

    /// Adds a layer for the elements that are not garbage already.
    pub fn add(&mut self, origin: GarbageOrigin, mut bits: Bits) {
        for (_, known) in self.layers().iter().filter(|(known, _)| known.is_certain || !origin.is_certain) {
            bits.subtract(known);
        }
        if !bits.is_empty() {
            Rc::make_mut(self.0.get_or_insert_default()).push((origin, bits));
        }
    }

    /// Marks some elements of a page of `len`.
    pub fn insert(&mut self, origin: GarbageOrigin, elements: Range<u32>, len: u32) {
        let layers = Rc::make_mut(self.0.get_or_insert_default());
        let index = layers.iter().position(|(known, _)| known.is_like(&origin)).unwrap_or_else(|| {
            layers.push((origin, Bits::none(len)));
            layers.len() - 1
        });
        layers[index].1.insert(elements);
    }

    /// Clears the marks of elements that are overwritten.
    pub fn remove(&mut self, elements: Range<u32>) {
        self.change(|layers| layers.iter_mut().for_each(|(_, bits)| bits.remove(elements.clone())));
    }

    /// Makes what a popped page left in some elements count as data again.
    pub fn keep_leftovers(&mut self, elements: Range<u32>) {
        self.change(|layers| {
            for (_, bits) in layers.iter_mut().filter(|(origin, _)| origin.is_leftover()) {
                bits.remove(elements.clone());
            }
        });
    }

    /// Notes the transfer that takes them out of their page.
    pub fn read_at(&mut self, site: Site) {
        let is_unread =
            |origin: &GarbageOrigin| origin.read.is_none() && !matches!(origin.source, Source::Padding { .. });
        if self.layers().iter().any(|(origin, _)| is_unread(origin)) {
            self.change(|layers| {
                for (origin, _) in layers.iter_mut().filter(|(origin, _)| is_unread(origin)) {
                    *origin = origin.read_at(site);
                }
            });
        }
    }

    /// Marks the elements from `first` of a page of `len` as `elements` of `source` are.
    pub fn copy_part(&mut self, first: u32, len: u32, (source, elements): (&Self, Range<u32>), site: Site) {
        self.remove(first..first + elements.len() as u32);
        for (origin, bits) in source.layers() {
            for run in bits.runs(elements.clone()) {
                let start = run.start - elements.start + first;
                self.insert(origin.read_at(site), start..start + run.len() as u32, len);
            }
        }
    }

    /// The marks of a page of `len` elements that takes each run of this one's to the element that is given with it.
    pub fn rearranged(&self, runs: &[(Range<u32>, u32)], len: u32) -> Self {
        let mut moved = Self::default();
        for (origin, bits) in self.layers() {
            for (from, to) in runs {
                for run in bits.runs(from.clone()) {
                    moved.insert(*origin, run.start - from.start + to..run.end - from.start + to, len);
                }
            }
        }
        moved
    }

    /// The origin of any garbage among some elements, with its first run there. Certain garbage comes first.
    pub fn find(&self, elements: Range<u32>) -> Option<(GarbageOrigin, Range<u32>)> {
        let layers = self.layers().iter();
        let found = layers.filter_map(|(origin, bits)| Some((*origin, bits.runs(elements.clone()).next()?)));
        found.min_by_key(|(origin, _)| !origin.is_certain)
    }

    fn change(&mut self, change: impl FnOnce(&mut Layers)) {
        let Some(layers) = self.0.as_mut().map(Rc::make_mut) else { return };
        change(layers);
        layers.retain(|(_, bits)| !bits.is_empty());
        if layers.is_empty() {
            self.0 = None;
        }
    }
}
