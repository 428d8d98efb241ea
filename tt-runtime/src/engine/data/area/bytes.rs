//! Reading and writing the bytes of an area's pages.

use std::ops::Range;

use super::Area;
use crate::engine::address::Extent;
use crate::engine::data::contents::{Contents, Element};
use crate::math::MathPool;
use crate::memory::Page;

impl<'p> Area<'p> {
    #[inline(always)]
    pub(in crate::engine::data) fn get(&self, cell: u32) -> Contents<'p> {
        match self.cells.get(cell).map(|cell| &cell.contents) {
            None | Some(Contents::Unwritten) => self.initial(cell),
            Some(contents) => contents.clone(),
        }
    }

    #[inline(always)]
    fn initial(&self, cell: u32) -> Contents<'p> {
        match &self.tensor {
            Some(tensor) => tensor.contents(cell, self.elements),
            None => Contents::Unwritten,
        }
    }

    #[inline(always)]
    pub(in crate::engine::data) fn set(&mut self, cell: u32, contents: Contents<'p>) {
        self.cells.touch(cell).contents = contents;
    }

    /// The element that starts at a byte of a cell, once the math that makes it has been done.
    pub fn element(&self, cell: u32, byte: u32, pool: &mut MathPool<'_>) -> Element {
        let contents = self.get(cell);
        if let Contents::Known(page) = &contents {
            pool.force(page);
        }
        let size = self.element_bytes();
        contents.element(byte / size, size)
    }

    /// The contents of a cell, to change part of them.
    pub(super) fn contents_mut(&mut self, cell: u32) -> &mut Contents<'p> {
        if matches!(self.cells.touch(cell).contents, Contents::Unwritten) {
            let contents = match self.initial(cell) {
                Contents::Unwritten => Page::zeroed(self.page_bytes).into(),
                initial => initial,
            };
            self.set(cell, contents);
        }
        &mut self.cells.touch(cell).contents
    }

    /// Sets some elements of a cell in a run without data. `element` is given the index of each among them.
    pub(super) fn set_elements(&mut self, cell: u32, elements: Range<u32>, element: impl Fn(u32) -> Element) {
        // DRAM is too large to follow element by element.
        if self.is_in_dram {
            return self.set(cell, Contents::Unknown(None));
        }
        let len = self.elements;
        let size = self.element_bytes();
        let all = self.contents_mut(cell).elements_mut(len, size);
        for (index, target) in (0..).zip(&mut all[elements.start as usize..elements.end as usize]) {
            *target = element(index);
        }
    }

    /// Gives every element of an extent one value, which is no garbage.
    pub fn overwrite(&mut self, extent: &Extent, value: Element, pool: &mut MathPool<'_>) {
        for cell in extent.cells() {
            self.fill(cell, &extent.bytes, value, pool);
            self.clear_marks(cell, &extent.bytes);
        }
    }

    /// Stores one value in some bytes of a cell, and leaves their garbage.
    pub fn fill(&mut self, cell: u32, bytes: &Range<u32>, value: Element, pool: &mut MathPool<'_>) {
        if bytes.len() == self.page_bytes as usize {
            let Some(bits) = value.bits() else { return self.set(cell, Contents::Unknown(None)) };
            self.set(cell, Page::zeroed(self.page_bytes).into());
            if bits == 0 {
                return;
            }
        }
        let size = self.element_bytes() as usize;
        match (self.contents_mut(cell), value.bits()) {
            (Contents::Known(page), Some(bits)) => {
                pool.force(page);
                let bytes = &mut page.to_mut().make_mut()[bytes.start as usize..bytes.end as usize];
                for element in bytes.chunks_exact_mut(size) {
                    element.copy_from_slice(&bits.to_le_bytes()[..size]);
                }
            }
            (Contents::Unknown(None), None) => {}
            _ => self.set_elements(cell, self.elements_in(bytes), |_| value),
        }
    }

    /// Writes `source`, which is page number `index` of `from`, to its place in `to`.
    #[inline(always)]
    pub(in crate::engine::data) fn put(
        &mut self,
        source: Contents<'p>,
        index: u32,
        from: &Extent,
        to: &Extent,
        pool: &mut MathPool<'_>,
    ) {
        let cell = to.first + index * to.step;
        match source {
            // Its marks say that it is garbage, so any bytes will do.
            Contents::Unwritten => {}
            _ if from.is_whole() && to.is_whole() => self.set(cell, source),
            _ => self.put_part(cell, to.bytes.clone(), source, from.bytes.clone(), pool),
        }
    }

    #[inline(never)]
    pub(super) fn put_part(
        &mut self,
        cell: u32,
        to: Range<u32>,
        source: Contents<'p>,
        from: Range<u32>,
        pool: &mut MathPool<'_>,
    ) {
        match (self.contents_mut(cell), source) {
            (Contents::Known(page), Contents::Known(source)) => {
                let from = from.start as usize..from.end as usize;
                let to = to.start as usize..to.end as usize;
                if std::ptr::eq(pool.force(&source), pool.force(page)) {
                    // While the source shares the page, changing it would copy all of it.
                    drop(source);
                    page.to_mut().make_mut().copy_within(from, to.start);
                } else {
                    page.to_mut().make_mut()[to].copy_from_slice(&source.bytes()[from]);
                }
            }
            (Contents::Unknown(None), Contents::Unknown(None)) => {}
            (_, source) => {
                let size = self.element_bytes();
                self.set_elements(cell, self.elements_in(&to), |index| source.element(from.start / size + index, size));
            }
        }
    }
}
