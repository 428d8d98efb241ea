//! Follows garbage from DST to a page, and between rows and tiles.

use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, tile_index};

use super::{Compute, SlotValues};
use crate::engine::address::{AreaId, Extent};
use crate::engine::data::Areas;
use crate::garbage::{Mask, PageMarks, TileMarks};

impl<'p, A: Areas<'p>> Compute<'_, 'p, A> {
    /// Gives the page that a slot is packed to its garbage.
    #[inline(always)]
    pub fn pack_garbage(&mut self, slot: u32, to: &Extent, mode: PackMode) {
        if self.section.slot(slot).garbage.marks.is_empty() && mode != PackMode::Add {
            return self.areas.area(to.area).set_marks(to.first, PageMarks::default());
        }
        self.pack_some_garbage(slot, to.area, to.first, mode);
    }

    #[inline(never)]
    fn pack_some_garbage(&mut self, slot: u32, area: AreaId, cell: u32, mode: PackMode) {
        let arch = self.section.arch;
        let slot = self.section.slot(slot);
        let copied =
            if let SlotValues::Copied(from, _) = slot.values { Some(self.areas.area(from).format()) } else { None };
        let area = self.areas.area(area);
        let format = area.format();
        // A copy of a block format keeps its values in one that is as wide, whatever the exponent.
        let is_copy = copied.is_some_and(|from| from == format || from == DataFormat::Bfp4);
        let packed = slot.garbage.pack(arch, format.element_bytes().is_none() && !is_copy, self.site);
        let mut marks = if mode == PackMode::Add { area.tile_marks(cell) } else { PageMarks::default() };
        marks.read_at(self.site);
        packed.add_to(&mut marks);
        area.set_marks(cell, area.marks_from_tile(marks));
    }

    /// Gives the tiles that rows become their garbage.
    pub fn tilize_garbage(&mut self, rows: &Extent, tiles: &Extent) {
        let mut marks = vec![TileMarks::default(); tiles.count as usize];
        let area = self.areas.area(rows.area);
        let start = area.elements_in(&rows.bytes).start;
        for (row, cell) in rows.cells().enumerate() {
            for (origin, bits) in area.marks(cell).layers() {
                for (tile, marks) in (0..).zip(&mut marks) {
                    let first = start + tile * TILE_SIDE;
                    let columns = bits.runs(first..first + TILE_SIDE).flatten();
                    let mut mask = Mask::NONE;
                    mask.0[row] = columns.map(|column| 1 << (column - first)).sum();
                    marks.add(origin.read_at(self.site), mask);
                }
            }
        }
        let area = self.areas.area(tiles.area);
        let shares_exponents = tiles.format.element_bytes().is_none();
        for (cell, marks) in tiles.cells().zip(marks) {
            let marks = if shares_exponents { marks.moved(Mask::in_blocks) } else { marks };
            let mut page = PageMarks::default();
            marks.add_to(&mut page);
            area.set_marks(cell, page);
        }
    }

    /// Gives the rows that tiles become their garbage.
    pub fn untilize_garbage(&mut self, tiles: &Extent, rows: &Extent) {
        let area = self.areas.area(tiles.area);
        let marks: Vec<_> = tiles.cells().map(|cell| area.marks(cell)).collect();
        self.lay_garbage_in_rows(&marks, rows);
    }

    /// Gives the rows that the first slots are packed to their garbage.
    pub fn pack_rows_garbage(&mut self, slots: u32, rows: &Extent) {
        let mut marks = vec![PageMarks::default(); slots as usize];
        for (slot, page) in (0..).zip(&mut marks) {
            self.section.slot(slot).garbage.marks.add_to(page);
        }
        self.lay_garbage_in_rows(&marks, rows);
    }

    /// `marks` are those of tiles that lie side by side.
    fn lay_garbage_in_rows(&mut self, marks: &[PageMarks], rows: &Extent) {
        const FACE: u32 = TILE_SIDE / 2;
        let area = self.areas.area(rows.area);
        let len = area.page_elements();
        for (row, cell) in (0..).zip(rows.cells()) {
            let mut gathered = PageMarks::default();
            for (tile, marks) in (0..).zip(marks).filter(|(_, marks)| !marks.is_empty()) {
                for column in [0, FACE] {
                    let first = tile_index(row, column);
                    gathered.copy_part(tile * TILE_SIDE + column, len, (marks, first..first + FACE), self.site);
                }
            }
            area.set_marks(cell, gathered);
        }
    }
}
