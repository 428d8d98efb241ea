//! The pages that a compute kernel unpacks and packs to: where they are, and whether it may touch them.

use std::borrow::Cow;

use tt_kernel_ir::ir::{Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, DataFormat};

use super::state::{Contents, Run};
use super::turn::{Flow, Turn, fail};
use crate::launch::Binding;
use crate::math::{Operand, Target};
use crate::memory::Page;
use crate::order::AccessKind;

impl<'p> Turn<'_, 'p> {
    #[inline(always)]
    pub fn tile(&self, tile: &Tile<Reg>, side: Side) -> Flow<Run> {
        let Run { area, first, bytes, .. } = match self.own_page(tile.resource, side, tile.index) {
            Some(place) => place.run,
            None => self.tiles(tile, side, 0, 1)?,
        };
        // Spelled out, so that loops over the run are compiled away.
        Ok(Run { area, first, step: 1, count: 1, bytes: 0..bytes.end })
    }

    #[inline(never)]
    pub fn tiles(&self, tile: &Tile<Reg>, side: Side, offset: u32, count: u32) -> Flow<Run> {
        Ok(self.pages(self.binding(tile.resource)?, side, self.number(tile.index)? + offset, count, None)?.run)
    }

    pub fn format_of(&self, run: &Run) -> DataFormat {
        self.world.memory.areas[run.area as usize].format
    }

    /// A page as an operand. Without data, there is none.
    #[inline(always)]
    pub fn operand(&self, area: u32, cell: u32) -> Option<Operand<'p>> {
        if !self.world.start.has_data {
            return None;
        }
        let area = &self.world.memory.areas[area as usize];
        Some(Operand(
            area.format,
            if let Contents::Known(page) = area.get(cell) { page } else { Cow::Owned(Page::zeroed(area.page_bytes)) },
        ))
    }

    pub fn operands(&self, run: &Run) -> Option<Vec<Operand<'p>>> {
        run.cells().map(|cell| self.operand(run.area, cell)).collect()
    }

    /// Checks and records the unpacker's read of some pages.
    #[inline(always)]
    pub fn unpack(&mut self, resource: Reg, run: &Run, direct: bool) -> Flow {
        if self.format_of(run) == DataFormat::F32 {
            self.check_one_path(self.binding(resource)?, direct)?;
        }
        self.task.note_unpack();
        self.record(run, self.access(AccessKind::Unpack))
    }

    /// An `f32` buffer is unpacked either straight to DST or not.
    #[inline(never)]
    fn check_one_path(&mut self, binding: Binding, direct: bool) -> Flow {
        if self.task.section.unpacked.contains(&(binding, !direct)) {
            let message = format!("`{}` is read both by `copy_direct` and by another operation", self.name_of(binding));
            return fail(
                Code::UnsupportedMath,
                message,
                "unpack-to-DST is a setting of the whole buffer; use one buffer for each",
            );
        } else if !self.task.section.unpacked.contains(&(binding, direct)) {
            self.task.section.unpacked.push((binding, direct));
        }
        Ok(())
    }

    /// Unpacks one tile.
    #[inline(always)]
    pub fn unpack_tile(&mut self, tile: &Tile<Reg>, direct: bool) -> Flow<Run> {
        let run = self.tile(tile, Side::Front)?;
        self.unpack(tile.resource, &run, direct)?;
        Ok(run)
    }

    /// Records the packer's write of some pages, which it reads first if it `adds`.
    #[inline(always)]
    pub fn record_pack(&mut self, run: &Run, adds: bool) -> Flow {
        self.task.note_pack();
        if adds {
            self.record(run, self.access_at(Side::Back, AccessKind::Accumulate))?;
        }
        self.record(run, self.access_at(Side::Back, AccessKind::Pack))?;
        self.task.section.has_packed = true;
        Ok(())
    }

    /// Gives a cell a new page, and returns that for the pool to fill. Without data, there is none.
    #[inline(always)]
    pub fn target(&mut self, area: u32, cell: u32) -> Option<Target> {
        let area = &mut self.world.memory.areas[area as usize];
        if !self.world.start.has_data {
            area.set(cell, Contents::Unknown(None));
            return None;
        }
        let (page, blank) = self.world.litter.pending_page();
        area.set(cell, page.into());
        Some(Target(area.format, blank))
    }
}
