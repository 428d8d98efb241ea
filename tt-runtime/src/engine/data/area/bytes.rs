//! Reading and writing the bytes of an area's pages.

use std::ops::Range;

use super::Area;
use crate::engine::address::Extent;
use crate::engine::data::TileMath;
use crate::engine::data::contents::{Contents, Element};
use crate::math::LivePage;
use crate::memory::bits_of;
use crate::replay::{Change, Lane, Op, Recording, fill_elements};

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

    /// The element that starts at a byte of a cell, once the math that makes it has been done. If the run `depends` on
    /// its bits, a replay must find the same.
    pub fn element(&self, cell: u32, byte: u32, depends: bool, math: &mut TileMath<'_>) -> Element {
        let contents = self.get(cell);
        let size = self.element_bytes();
        let Contents::Known(known, _) = &contents else { return contents.element(byte / size, size) };
        let bytes = byte..byte + size;
        let bits = bits_of(&math.pool.force(&known.page)[bytes.start as usize..bytes.end as usize]);
        if depends {
            math.recording.add(Lane::of_cell(self.id, cell), || Op::ExpectBits { page: known.name, bytes, bits });
        }
        Element::known(bits)
    }

    /// The contents of a cell, to change part of them.
    pub(super) fn contents_mut(&mut self, cell: u32) -> &mut Contents<'p> {
        if matches!(self.cells.touch(cell).contents, Contents::Unwritten) {
            let contents = match self.initial(cell) {
                Contents::Unwritten => Contents::zeros(self.page_bytes),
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
    pub fn overwrite(&mut self, extent: &Extent, value: Element, math: &mut TileMath<'_>) {
        for cell in extent.cells() {
            self.fill(cell, &extent.bytes, value, math);
            self.clear_marks(cell, &extent.bytes);
        }
    }

    /// Stores one value in some bytes of a cell, and leaves their garbage.
    pub fn fill(&mut self, cell: u32, bytes: &Range<u32>, value: Element, math: &mut TileMath<'_>) {
        if bytes.len() == self.page_bytes as usize {
            let contents =
                if value.bits().is_some() { Contents::zeros(self.page_bytes) } else { Contents::Unknown(None) };
            self.set(cell, contents);
        }
        let Self { id, page_bytes, has_tiles, .. } = *self;
        let size = self.element_bytes();
        match (self.contents_mut(cell), value.bits()) {
            (Contents::Known(known, stored), Some(bits)) => {
                math.pool.force(&known.page);
                fill_elements(
                    &mut known.page.to_mut().make_mut()[bytes.start as usize..bytes.end as usize],
                    bits,
                    size,
                );
                record_patch(
                    &mut math.recording,
                    Lane::of_cell(id, cell),
                    known,
                    bytes.clone(),
                    Change::Fill { bits, size },
                );
                if has_tiles {
                    stored.insert(bytes.clone(), page_bytes);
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
        math: &mut TileMath<'_>,
    ) {
        let cell = to.first + index * to.step;
        match source {
            // Its marks say that it is garbage, so any bytes will do.
            Contents::Unwritten => {}
            _ if from.is_whole() && to.is_whole() => self.set(cell, source),
            _ => self.put_part(cell, to.bytes.clone(), source, from.bytes.clone(), math),
        }
    }

    #[inline(never)]
    pub(super) fn put_part(
        &mut self,
        cell: u32,
        to: Range<u32>,
        source: Contents<'p>,
        from: Range<u32>,
        math: &mut TileMath<'_>,
    ) {
        let Self { id, page_bytes, has_tiles, .. } = *self;
        match (self.contents_mut(cell), source) {
            (Contents::Known(known, stored), Contents::Known(source, source_stored)) => {
                if has_tiles {
                    stored.copy_part(to.start, page_bytes, &source_stored, from.clone());
                }
                let change = Change::Copy { from: source.name, first: from.start };
                let from = from.start as usize..from.end as usize;
                if std::ptr::eq(math.pool.force(&source.page), math.pool.force(&known.page)) {
                    // While the source shares the page, changing it would copy all of it.
                    drop(source);
                    known.page.to_mut().make_mut().copy_within(from, to.start as usize);
                } else {
                    let target = &mut known.page.to_mut().make_mut()[to.start as usize..to.end as usize];
                    target.copy_from_slice(&source.page.bytes()[from]);
                }
                record_patch(&mut math.recording, Lane::of_cell(id, cell), known, to, change);
            }
            (Contents::Unknown(None), Contents::Unknown(None)) => {}
            (_, source) => {
                let size = self.element_bytes();
                self.set_elements(cell, self.elements_in(&to), |index| source.element(from.start / size + index, size));
            }
        }
    }
}

/// Records that some bytes of a page have changed, and gives it a new name.
#[inline]
fn record_patch(recording: &mut Recording, lane: Lane, known: &mut LivePage<'_>, bytes: Range<u32>, change: Change) {
    let new = recording.new_name(known.page.bytes().len() as u32);
    let old = std::mem::replace(&mut known.name, new);
    recording.add(lane, || Op::Patch { old, new, bytes, change });
}
