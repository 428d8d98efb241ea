//! Making a page from the bytes of other pages, which may be of any size and format.

use std::ops::Range;

use tt_kernel_ir::{DataFormat, TILE_ELEMENTS};

use super::Area;
use crate::engine::data::TileMath;
use crate::engine::data::contents::{Contents, Element};
use crate::garbage::{GarbageOrigin, PageMarks};

/// The elements that share an exponent in a block format, and the exponents of a tile.
const BLOCK: u32 = 16;
const EXPONENTS: u32 = TILE_ELEMENTS / BLOCK;

/// Some bytes of a page as they were when the piece was taken, with their garbage.
pub(in crate::engine) struct Piece<'p> {
    contents: Contents<'p>,
    marks: PageMarks,
    format: DataFormat,
    page_bytes: u32,
    bytes: Range<u32>,
    /// The elements that have any of those bytes.
    elements: Range<u32>,
    /// Where the first byte goes in the new page.
    at: u32,
}

impl Piece<'_> {
    /// The same, with what a popped page left in it counted as data.
    pub fn kept(mut self) -> Self {
        self.marks.keep_leftovers(self.elements.clone());
        self
    }

    fn target(&self) -> Range<u32> {
        self.at..self.at + self.bytes.len() as u32
    }

    /// The bytes of the new page that some of its bytes go to.
    fn target_of(&self, bytes: Range<u32>) -> Range<u32> {
        let place = |byte: u32| byte.clamp(self.bytes.start, self.bytes.end) - self.bytes.start + self.at;
        place(bytes.start)..place(bytes.end)
    }

    /// The bytes of its own page that a run of its garbage spoils.
    fn spoiled_by(&self, elements: Range<u32>) -> Vec<Range<u32>> {
        let Some(size) = self.format.element_bytes() else { return self.spoiled_in_blocks(elements) };
        std::iter::once(elements.start * size..elements.end * size).collect()
    }

    /// The exponents come first, and then the codes. An exponent that any element of data shares is data too.
    fn spoiled_in_blocks(&self, elements: Range<u32>) -> Vec<Range<u32>> {
        let is_garbage = |element| self.marks.find(element..element + 1).is_some();
        let blocks = elements.start / BLOCK..elements.end.div_ceil(BLOCK);
        let exponents = blocks.filter(|block| (block * BLOCK..(block + 1) * BLOCK).all(is_garbage));
        let per_byte = TILE_ELEMENTS / (self.format.tile_bytes() - EXPONENTS);
        let codes = EXPONENTS + elements.start / per_byte..EXPONENTS + elements.end.div_ceil(per_byte);
        exponents.map(|byte| byte..byte + 1).chain([codes]).collect()
    }
}

impl<'p> Area<'p> {
    /// Some bytes of a cell, which are to go to byte `at` of another page.
    pub fn piece(&mut self, cell: u32, bytes: Range<u32>, at: u32) -> Piece<'p> {
        let Self { format, page_bytes, .. } = *self;
        let elements = self.elements_touched(&bytes);
        Piece { contents: self.get(cell), marks: self.marks(cell), format, page_bytes, bytes, elements, at }
    }

    /// Replaces some bytes of a cell by `pieces`, which are in order. What they do not cover becomes `missing`.
    pub fn assemble(
        &mut self,
        cell: u32,
        bytes: Range<u32>,
        pieces: Vec<Piece<'p>>,
        missing: GarbageOrigin,
        math: &mut TileMath<'_>,
    ) {
        let covered = self.elements_covered(&bytes);
        self.marks_mut(cell).remove(covered);
        let mut done = bytes.start;
        for piece in pieces {
            self.mark_bytes(cell, done..piece.at, missing);
            done = piece.target().end;
            self.mark_piece(cell, &piece);
            self.put_piece(cell, piece, math);
        }
        self.mark_bytes(cell, done..bytes.end, missing);
    }

    fn is_whole(&self, piece: &Piece<'_>) -> bool {
        [piece.page_bytes, self.page_bytes] == [piece.bytes.len() as u32; 2]
    }

    fn mark_piece(&mut self, cell: u32, piece: &Piece<'_>) {
        // By way of its bytes, any garbage would spoil all of a block tile.
        let keeps_elements = piece.format == self.format && self.is_whole(piece);
        let len = self.elements;
        for (origin, bits) in piece.marks.layers() {
            for run in bits.runs(piece.elements.clone()) {
                if keeps_elements {
                    self.marks_mut(cell).insert(*origin, run, len);
                } else {
                    for spoiled in piece.spoiled_by(run) {
                        self.mark_bytes(cell, piece.target_of(spoiled), *origin);
                    }
                }
            }
        }
    }

    fn put_piece(&mut self, cell: u32, piece: Piece<'p>, math: &mut TileMath<'_>) {
        let to = piece.target();
        let is_whole = self.is_whole(&piece);
        let size = self.format.element_bytes();
        // Without data a page is known element by element, which carries over only between elements of one size.
        let are_alike = size.is_some_and(|size| {
            piece.format.element_bytes() == Some(size)
                && [to.start, to.end, piece.bytes.start].map(|at| at % size) == [0; 3]
        });
        let is_known = matches!(piece.contents, Contents::Known(..));
        match piece.contents {
            // Its marks say that it is garbage, so any bytes will do.
            Contents::Unwritten => {}
            contents if is_whole && (is_known || are_alike) => self.set(cell, contents),
            contents if are_alike || is_known && matches!(self.contents_mut(cell), Contents::Known(..)) => {
                self.put_part(cell, to, contents, piece.bytes, math);
            }
            _ if size.is_none() => self.set(cell, Contents::Unknown(None)),
            _ => self.set_elements(cell, self.elements_touched(&to), |_| Element::UNKNOWN),
        }
    }

    fn mark_bytes(&mut self, cell: u32, bytes: Range<u32>, origin: GarbageOrigin) {
        if !bytes.is_empty() {
            let elements = self.elements_touched(&bytes);
            let len = self.elements;
            self.marks_mut(cell).insert(origin, elements, len);
        }
    }

    /// The elements that have any of these bytes.
    fn elements_touched(&self, bytes: &Range<u32>) -> Range<u32> {
        self.format.element_bytes().map_or(0..self.elements, |size| bytes.start / size..bytes.end.div_ceil(size))
    }

    /// The elements that have no other bytes.
    pub(super) fn elements_covered(&self, bytes: &Range<u32>) -> Range<u32> {
        match self.format.element_bytes() {
            Some(size) => bytes.start.div_ceil(size)..(bytes.end / size).max(bytes.start.div_ceil(size)),
            None if bytes.len() == self.page_bytes as usize => 0..self.elements,
            None => 0..0,
        }
    }
}
