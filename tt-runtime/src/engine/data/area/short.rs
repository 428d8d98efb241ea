//! A short tile as math sees it: the upper rows of a full one.

use std::borrow::Cow;
use std::rc::Rc;

use tt_kernel_ir::{PageShape, TILE_ELEMENTS};
use tt_tile_math::{short_runs, widen_tile};

use super::Area;
use crate::engine::data::contents::{Contents, Element};
use crate::garbage::{Mask, PageMarks};
use crate::math::Formatted;
use crate::memory::{Bits, Page};
use crate::replay::PageName;

pub(super) fn rows(shape: PageShape) -> Option<u32> {
    if let PageShape::ShortTile(rows) = shape { Some(rows) } else { None }
}

impl<'p> Area<'p> {
    /// One of its pages, with what math needs to know of it.
    #[inline(always)]
    pub(in crate::engine::data) fn formatted<P>(&self, page: P) -> Formatted<P> {
        Formatted { page, format: self.format, short_rows: self.short_rows.map(|rows| rows as u8) }
    }

    /// The elements of a full tile that are known if these bytes of a page are.
    pub(in crate::engine::data) fn tile_elements_in(&self, bytes: &Bits) -> Mask {
        let mut elements = Bits::none(TILE_ELEMENTS);
        for run in bytes.runs(0..self.page_bytes) {
            elements.insert(self.elements_covered(&run));
        }
        let Some(rows) = self.short_rows else { return Mask::from_words(elements.words()) };
        let mut full = Bits::all(TILE_ELEMENTS);
        for (short, first) in short_runs(rows) {
            full.remove(first..first + short.len() as u32);
            for run in elements.runs(short.clone()) {
                full.insert(run.start - short.start + first..run.end - short.start + first);
            }
        }
        Mask::from_words(full.words())
    }

    /// The garbage in a cell, by the elements of a full tile.
    pub(in crate::engine::data) fn tile_marks(&mut self, cell: u32) -> PageMarks {
        let marks = self.marks(cell);
        let Some(rows) = self.short_rows else { return marks };
        marks.rearranged(&short_runs(rows), TILE_ELEMENTS)
    }

    /// The garbage that a page of this area takes from a full tile.
    pub(in crate::engine::data) fn marks_from_tile(&self, marks: PageMarks) -> PageMarks {
        let Some(rows) = self.short_rows else { return marks };
        let runs = short_runs(rows).map(|(short, full)| (full..full + short.len() as u32, short.start));
        marks.rearranged(&runs, self.elements)
    }

    /// Some contents of a cell as those of a full tile. A page that is pending is waited for.
    pub(in crate::engine::data) fn widen(&self, contents: Contents<'p>) -> Contents<'p> {
        let Some(rows) = self.short_rows else { return contents };
        match contents {
            Contents::Known(known, _) => {
                let page = Page::from_bytes(widen_tile(self.format, rows, known.page.bytes()));
                Contents::known(Cow::Owned(page), PageName::Unrecorded)
            }
            Contents::Mixed(short) => {
                let mut full = vec![Element::known(0); TILE_ELEMENTS as usize];
                for (from, to) in short_runs(rows) {
                    full[to as usize..][..from.len()].copy_from_slice(&short[from.start as usize..from.end as usize]);
                }
                Contents::Mixed(Rc::new(full))
            }
            Contents::Unknown(_) | Contents::Unwritten => contents,
        }
    }
}
