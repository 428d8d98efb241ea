//! The effects of a compute kernel.

use tt_kernel_ir::elements::Mask;
use tt_kernel_ir::ir::{Inputs, MatmulBlock, ParamKind, Region, Side, Tile, VectorCall, VectorInput};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic, PackMode, TILE_SIDE, TileOp};

use super::dst::{Blank, matrix_product, sum, transposed};
use super::memory::Extent;
use super::page::Page;
use super::set::Set;
use super::{Flow, Halt, MASK_STEPS, PAGE_STEPS, Step};

const SIDE: usize = TILE_SIDE as usize;
/// No DST has more slots. An index that could not be checked may name any.
const MAX_SLOTS: usize = 64;

impl Step<'_, '_> {
    fn slot(&self, slot: Reg) -> Flow<usize> {
        Some(self.number(slot)?).filter(|slot| *slot < MAX_SLOTS).ok_or(Halt::Unknown)
    }

    fn tile(&mut self, tile: &Tile<Reg>, offset: usize) -> Flow<Page> {
        let extent = self.pages(tile.resource, Side::Front, self.number(tile.index)? + offset, 1)?;
        Ok(self.page(&extent, 0))
    }

    fn blank(&self, name: &str, Blank(slot): Blank) -> Halt {
        if self.contents.is_blind {
            return Halt::Unknown;
        }
        let message = format!("`{name}` reads slot {slot} of DST, which nothing has written");
        self.mistake(Diagnostic::new(Code::UnsupportedMath, message).help("load the slot first, or `fill(0.0)` it"))
    }

    fn other_slot(&mut self, name: &str, slot: Reg) -> Flow<Page> {
        let slot = self.slot(slot)?;
        self.contents.dst.read(slot).map_err(|blank| self.blank(name, blank))
    }

    fn charge(&mut self, operands: &[Page]) {
        let is_mixed = operands.iter().any(|page| page.garbage.is_mixed() || page.live.is_mixed());
        self.contents.steps += if is_mixed { MASK_STEPS } else { PAGE_STEPS };
    }

    pub(super) fn math(&mut self, op: TileOp, slot: Reg, inputs: &Inputs<Reg>) -> Flow {
        let name = op.method();
        let operands = match inputs {
            Inputs::None | Inputs::Formats(..) => Vec::new(),
            Inputs::Tile(a) => vec![self.tile(a, 0)?],
            Inputs::Tiles(a, b) => vec![self.tile(a, 0)?, self.tile(b, 0)?],
            Inputs::Scalar(value) => vec![self.page_of(*value)],
            Inputs::Slot(a) => vec![self.other_slot(name, *a)?],
            Inputs::Slots(a, b) => vec![self.other_slot(name, *a)?, self.other_slot(name, *b)?],
        };
        self.charge(&operands);
        let slot = self.slot(slot)?;
        let mut params = self.site.model.kernels[self.site.kernel].function.params.iter();
        let is_wide = params.any(|param| matches!(param.kind, ParamKind::Dst(mode) if mode.wide));
        self.contents.dst.apply(op, slot, &operands, is_wide).map_err(|blank| self.blank(name, blank))
    }

    pub(super) fn matmul(&mut self, block: &MatmulBlock<Reg>) -> Flow {
        let rows = self.number(block.rows)?;
        let inner = self.number(block.inner)?;
        let columns = self.number(block.columns)?;
        let stride = self.number(block.b_stride)?;
        if rows * columns > MAX_SLOTS {
            return Err(Halt::Unknown);
        }
        for k in 0..inner {
            let left = (0..rows).map(|row| self.tile(&block.a, row * inner + k)).collect::<Flow<Vec<_>>>()?;
            for column in 0..columns {
                let right = self.tile(&block.b, k * stride + column)?;
                let right = if block.transposed { transposed(&right) } else { right };
                for (row, left) in left.iter().enumerate() {
                    self.charge(&[left.clone(), right.clone()]);
                    self.contents.dst.accumulate(row * columns + column, matrix_product(left, &right));
                }
            }
        }
        Ok(())
    }

    /// The macro does not see which results depend on which inputs.
    pub(super) fn vector(&mut self, call: &VectorCall<Reg>) -> Flow {
        for input in &call.inputs {
            if let VectorInput::Slot(slot) = input {
                self.other_slot("call_vector", *slot)?;
            }
        }
        for output in &call.outputs {
            let slot = self.slot(*output)?;
            self.contents.dst.update(slot, Page::UNKNOWN);
        }
        Ok(())
    }

    pub(super) fn pack(&mut self, slot: Reg, to: &Tile<Reg>, mode: PackMode) -> Flow {
        let target = self.pages(to.resource, Side::Back, self.number(to.index)?, 1)?;
        let slot = self.slot(slot)?;
        let packed = self.contents.dst.packed(slot);
        let page = match mode {
            PackMode::Plain => packed,
            PackMode::Add => sum(&self.page(&target, 0), &packed),
            PackMode::Relu => sum(&packed, &Page::UNKNOWN),
        };
        self.contents.memory.replace(&target, 0, page, self.place());
        Ok(())
    }

    /// Where an element goes depends on the data, so no place is certain to get garbage.
    pub(super) fn sort(&mut self) {
        for slot in 0..4 {
            self.contents.dst.update(slot, Page::UNKNOWN);
        }
    }

    /// 32 whole rows, and the tiles that they are wide.
    fn rows(&mut self, rows: &Region<Reg>) -> Flow<(Extent, usize)> {
        let rows = self.region(rows)?;
        let width = self.contents.memory.width(rows.area);
        if rows.pages.len() != SIDE || rows.elements.len() != width || !width.is_multiple_of(SIDE) {
            return Err(Halt::Unknown);
        }
        self.contents.steps += 2 * MASK_STEPS * (width / SIDE) as u64;
        Ok((rows, width / SIDE))
    }

    /// Overwrites `to` with `sources` in another layout. `regroup` does that for one set of each page.
    fn regroup(&mut self, sources: &[Page], to: &Extent, regroup: impl Fn(&[&Set]) -> Vec<Set>) {
        let garbage = regroup(&sources.iter().map(|page| &page.garbage).collect::<Vec<_>>());
        let live = regroup(&sources.iter().map(|page| &page.live).collect::<Vec<_>>());
        let origin = sources.iter().find_map(|page| page.origin);
        let has_data = sources.iter().any(|page| page.has_data);
        for (index, (garbage, live)) in garbage.into_iter().zip(live).enumerate() {
            let page = Page { garbage, origin, live, has_data, zeros: Set::None };
            self.contents.memory.replace(to, index, page, self.place());
        }
    }

    pub(super) fn tilize(&mut self, from: &Region<Reg>, to: &Region<Reg>) -> Flow {
        let (from, count) = self.rows(from)?;
        let to = Some(self.region(to)?).filter(|tiles| tiles.pages.len() == count).ok_or(Halt::Unknown)?;
        let rows: Vec<_> = (0..SIDE).map(|row| self.page(&from, row)).collect();
        self.regroup(&rows, &to, |rows| {
            (0..count).map(|tile| Mask(std::array::from_fn(|row| rows[row].row(tile * SIDE))).into()).collect()
        });
        Ok(())
    }

    pub(super) fn untilize(&mut self, from: &Region<Reg>, to: &Region<Reg>) -> Flow {
        let (to, count) = self.rows(to)?;
        let from = Some(self.region(from)?).filter(|tiles| tiles.pages.len() == count).ok_or(Halt::Unknown)?;
        let tiles: Vec<_> = (0..count).map(|tile| self.page(&from, tile)).collect();
        self.regroup(&tiles, &to, into_rows);
        Ok(())
    }

    pub(super) fn pack_rows(&mut self, to: &Region<Reg>) -> Flow {
        let (to, count) = self.rows(to)?;
        let tiles: Vec<_> = (0..count).map(|slot| self.contents.dst.packed(slot)).collect();
        self.regroup(&tiles, &to, into_rows);
        Ok(())
    }
}

fn into_rows(tiles: &[&Set]) -> Vec<Set> {
    let masks: Vec<_> = tiles.iter().map(|tile| tile.mask()).collect();
    (0..SIDE).map(|row| Set::of_rows(&masks.iter().map(|mask| mask.0[row]).collect::<Vec<_>>())).collect()
}
