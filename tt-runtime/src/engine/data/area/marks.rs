//! The garbage in an area's pages.

use std::ops::Range;

use super::{Age, Area, Cell};
use crate::engine::address::Extent;
use crate::garbage::{GarbageOrigin, PageMarks, Source};
use crate::memory::Bits;

impl Area<'_> {
    /// Whether a page of an output has elements that the run has not written. Padding need not be written.
    pub fn has_gaps(&self, cell: u32) -> bool {
        let has_gap = |cell: &Cell<'_>| cell.marks.layers().iter().any(|(origin, _)| origin.is_gap());
        self.cells.get(cell).is_none_or(|cell| cell.age == Age::Initial || has_gap(cell))
    }

    /// Whether a cell is a page of a tensor of which nothing at all has been written.
    pub fn is_missing(&self, cell: u32) -> bool {
        let Some(tensor) = &self.tensor else { return false };
        tensor.page(cell).is_some_and(|page| tensor.lacks(page))
            && self.cells.get(cell).is_none_or(|cell| cell.age == Age::Initial)
    }

    /// The garbage in a cell.
    #[inline(always)]
    pub(in crate::engine::data) fn marks(&mut self, cell: u32) -> PageMarks {
        if self.is_clean {
            return PageMarks::default();
        }
        match self.cells.get(cell) {
            Some(Cell { marks, age: Age::Marked, .. }) => marks.clone(),
            _ if self.tensor.is_some() => self.initial_marks(cell),
            _ => self.marks_mut(cell).clone(),
        }
    }

    #[inline(never)]
    fn initial_marks(&mut self, cell: u32) -> PageMarks {
        match &mut self.tensor {
            Some(tensor) => tensor.marks(cell, self.elements),
            None => PageMarks::new(Source::Unwritten { area: self.id, cell }, Bits::all(self.elements)),
        }
    }

    /// The garbage in a cell, to change part of it.
    #[inline(never)]
    pub(in crate::engine::data) fn marks_mut(&mut self, cell: u32) -> &mut PageMarks {
        match self.cells.touch(cell).age {
            Age::Initial => self.cells.touch(cell).marks = self.initial_marks(cell),
            Age::Marked => {}
            Age::Popped => {
                let stale = GarbageOrigin::new(Source::Stale { area: self.id, cell });
                self.cells.touch(cell).marks.add(stale, Bits::all(self.elements));
            }
        }
        let cell = self.cells.touch(cell);
        cell.age = Age::Marked;
        &mut cell.marks
    }

    /// Gives a cell the garbage of a page that overwrites all of it.
    #[inline(always)]
    pub(in crate::engine::data) fn set_marks(&mut self, cell: u32, marks: PageMarks) {
        let cell = self.cells.touch(cell);
        cell.marks = marks;
        cell.age = Age::Marked;
    }

    /// Clears the garbage of some bytes of a cell, which are overwritten.
    pub(super) fn clear_marks(&mut self, cell: u32, bytes: &Range<u32>) {
        if bytes.len() == self.page_bytes as usize {
            return self.set_marks(cell, PageMarks::default());
        }
        let elements = self.elements_in(bytes);
        self.marks_mut(cell).remove(elements);
    }

    /// Any garbage in some bytes of a cell, and the first element that has it.
    pub fn find_garbage(&mut self, cell: u32, bytes: &Range<u32>) -> Option<(GarbageOrigin, u32)> {
        let (origin, elements) = self.marks(cell).find(self.elements_in(bytes))?;
        Some((origin, elements.start))
    }

    /// Makes garbage of all elements of an extent.
    pub fn add_garbage(&mut self, extent: &Extent, origin: GarbageOrigin) {
        let elements = self.elements_in(&extent.bytes);
        let len = self.elements;
        for cell in extent.cells() {
            self.marks_mut(cell).insert(origin, elements.clone(), len);
        }
    }

    /// Makes garbage of the pages in some slots.
    #[inline(always)]
    pub fn pop(&mut self, slots: Range<u32>) {
        for slot in slots {
            if let Some(cell @ Cell { age: Age::Marked, .. }) = self.cells.get_mut(slot) {
                cell.age = Age::Popped;
            }
        }
    }

    /// Makes what a popped page left in some bytes of a slot count as data.
    pub fn keep(&mut self, slot: u32, bytes: &Range<u32>) {
        let elements = self.elements_in(bytes);
        self.marks_mut(slot).keep_leftovers(elements);
    }

    /// The cells that hold garbage that the run has moved or partly overwritten.
    pub fn marked(&self) -> impl Iterator<Item = (u32, &PageMarks)> {
        self.cells.numbered().filter(|(_, cell)| !cell.marks.is_empty()).map(|(index, cell)| (index, &cell.marks))
    }
}
