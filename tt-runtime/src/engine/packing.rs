//! Follows garbage from DST to a page, and between rows and tiles.

use tt_kernel_ir::{DataFormat, PackMode, TILE_SIDE, tile_index};

use super::state::{Run, Values};
use super::turn::Turn;
use crate::garbage::{Mask, PageMarks, TileMarks};

impl Turn<'_, '_> {
    /// Gives the page that a slot is packed to its garbage.
    #[inline(always)]
    pub fn pack_garbage(&mut self, slot: u32, to: &Run, mode: PackMode) {
        if self.task.section.slot(slot).garbage.marks.is_empty() && mode != PackMode::Add {
            return self.world.memory.areas[to.area as usize].set_marks(to.first, PageMarks::default());
        }
        self.pack_some_garbage(slot, (to.area, to.first), mode);
    }

    #[inline(never)]
    fn pack_some_garbage(&mut self, slot: u32, (area, cell): (u32, u32), mode: PackMode) {
        let (site, arch) = (self.site(), self.task.section.arch);
        let format = self.world.memory.areas[area as usize].format;
        let slot = self.task.section.slot(slot);
        // A copy of a block format keeps its values in one that is as wide, whatever the exponent.
        let is_copy = matches!(slot.values, Values::Copied(from, _) if from == format || from == DataFormat::Bfp4);
        let packed = slot.garbage.pack(arch, format.element_bytes().is_none() && !is_copy, site);
        let mut marks = if mode == PackMode::Add { self.read_marks(area, cell) } else { PageMarks::default() };
        marks.read_at(site);
        packed.add_to(&mut marks);
        self.world.memory.areas[area as usize].set_marks(cell, marks);
    }

    /// Gives the tiles that rows become their garbage.
    pub fn tilize_garbage(&mut self, rows: &Run, tiles: &Run) {
        let site = self.site();
        let mut marks = vec![TileMarks::default(); tiles.count as usize];
        for (row, cell) in rows.cells().enumerate() {
            let elements = self.world.memory.areas[rows.area as usize].elements_in(&rows.bytes);
            for (origin, bits) in self.read_marks(rows.area, cell).layers() {
                for (tile, marks) in (0..).zip(&mut marks) {
                    let first = elements.start + tile * TILE_SIDE;
                    let mut mask = Mask::NONE;
                    mask.0[row] =
                        bits.runs(first..first + TILE_SIDE).flatten().map(|column| 1 << (column - first)).sum();
                    marks.add(origin.read_at(site), mask);
                }
            }
        }
        let area = &mut self.world.memory.areas[tiles.area as usize];
        let shares_exponents = area.format.element_bytes().is_none();
        for (cell, marks) in tiles.cells().zip(marks) {
            let marks = if shares_exponents { marks.moved(Mask::in_blocks) } else { marks };
            let mut page = PageMarks::default();
            marks.add_to(&mut page);
            area.set_marks(cell, page);
        }
    }

    /// Gives the rows that tiles become their garbage.
    pub fn untilize_garbage(&mut self, tiles: &Run, rows: &Run) {
        const FACE: u32 = TILE_SIDE / 2;
        let site = self.site();
        let marks: Vec<_> = tiles.cells().map(|cell| self.read_marks(tiles.area, cell)).collect();
        let area = &mut self.world.memory.areas[rows.area as usize];
        for (row, cell) in (0..).zip(rows.cells()) {
            let mut gathered = PageMarks::default();
            for (tile, marks) in (0..).zip(&marks).filter(|(_, marks)| !marks.is_empty()) {
                for column in [0, FACE] {
                    let first = tile_index(row, column);
                    gathered.copy_part(tile * TILE_SIDE + column, area.elements, (marks, first..first + FACE), site);
                }
            }
            area.set_marks(cell, gathered);
        }
    }
}
