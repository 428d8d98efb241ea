//! What a compute kernel's units can do, given the formats of its operands and what each slot of DST holds.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{Bounded, VectorFunction, VectorInput};
use tt_kernel_ir::{Code, DataFormat, Diagnostic, PackMode, TILE_SIDE, TileOp};
use tt_tile_math::{Settings, SlotKind, Unsupported, check_short_block, check_short_operands, check_short_pack};
use tt_vector::__private::{MAX_VALUES, Routine};
use tt_vector::Target;

use crate::engine::address::AreaId;
use crate::engine::halt::{Flow, Halt, fail, past_end};

pub(in crate::engine) struct Dst {
    /// Only a compute kernel has any.
    settings: Option<Settings>,
    /// How many slots there are.
    capacity: u32,
    /// What each slot that has been used since `acquire` holds.
    kinds: SmallVec<[SlotKind; 16]>,
    /// The `f32` buffers that have been unpacked, and whether straight to DST.
    unpacked: Vec<(AreaId, bool)>,
}

fn unsupported(Unsupported { reason, fix }: Unsupported) -> Halt {
    Diagnostic::new(Code::UnsupportedMath, reason).help(fix).into()
}

/// Checks that an operation can read tiles of these formats and rows.
#[inline(always)]
pub(in crate::engine) fn check_heights(op: TileOp, tiles: &[(DataFormat, u32)]) -> Flow {
    if tiles.iter().all(|(_, rows)| *rows == TILE_SIDE) {
        return Ok(());
    }
    check_short_operands(op, tiles).map_err(unsupported)
}

/// The same for a block product, whose result has `rows` by `columns` tiles.
pub(in crate::engine) fn check_block_heights(
    op: TileOp,
    tiles: &[(DataFormat, u32); 2],
    [rows, columns]: [u32; 2],
) -> Flow {
    check_heights(op, tiles)?;
    let (_, height) = tiles[0];
    if height == TILE_SIDE { Ok(()) } else { check_short_block(rows, columns).map_err(unsupported) }
}

impl Dst {
    pub fn new(settings: Option<Settings>, capacity: u32) -> Self {
        Self { settings, capacity, kinds: SmallVec::new(), unpacked: Vec::new() }
    }

    #[inline(always)]
    fn settings(&self) -> Flow<Settings> {
        match self.settings {
            Some(settings) => Ok(settings),
            None => fail(Code::UnsupportedMath, "only a compute kernel has DST", "move this to a `#[compute]` kernel"),
        }
    }

    #[inline(always)]
    fn kind(&mut self, slot: u32) -> Flow<&mut SlotKind> {
        // Lowering checks each slot first, but a program from a file may lack that check.
        if slot >= self.capacity {
            return Err(past_end(&Bounded::Dst, slot.into(), self.capacity));
        }
        while slot as usize >= self.kinds.len() {
            self.kinds.push(SlotKind::default());
        }
        Ok(&mut self.kinds[slot as usize])
    }

    #[inline(always)]
    fn kinds_of<const N: usize>(&mut self, slots: [u32; N]) -> Flow<[SlotKind; N]> {
        let mut kinds = [SlotKind::default(); N];
        for (kind, slot) in kinds.iter_mut().zip(slots) {
            *kind = *self.kind(slot)?;
        }
        Ok(kinds)
    }

    /// Checks an operation on `slot` that reads tiles of `formats`, and some `others` of the slots.
    #[inline(always)]
    pub fn apply<const N: usize>(&mut self, op: TileOp, slot: u32, formats: &[DataFormat], others: [u32; N]) -> Flow {
        let settings = self.settings()?;
        let others = self.kinds_of(others)?;
        let kind = self.kind(slot)?;
        *kind = settings.check_op(op, formats, *kind, &others).map_err(unsupported)?;
        Ok(())
    }

    /// What this kernel's vector functions are compiled for.
    #[inline(always)]
    pub fn target(&self) -> Flow<Target> {
        Ok(self.settings()?.target())
    }

    /// Checks a call of a vector function.
    pub fn call_vector(
        &mut self,
        function: &VectorFunction,
        routine: &Routine,
        inputs: &[VectorInput<u32>],
        outputs: &[u32],
    ) -> Flow {
        let settings = self.settings()?;
        let mut read = SmallVec::<[_; MAX_VALUES]>::new();
        for (param, input) in inputs.iter().enumerate() {
            if let VectorInput::Slot(slot) = *input {
                let kind = *self.kind(slot)?;
                settings.check_vector_input(function, param, kind).map_err(unsupported)?;
                read.push((param, kind));
            }
        }
        for (result, &slot) in outputs.iter().enumerate() {
            if outputs[..result].contains(&slot) {
                let message = format!("two results of `{}` go to slot {slot}", function.name);
                return fail(Code::UnsupportedMath, message, "give each result a slot of its own");
            }
            let sources = read.iter().filter(|(param, _)| routine.depends(result, *param)).map(|(_, kind)| *kind);
            let sources: SmallVec<[_; MAX_VALUES]> = sources.collect();
            let kind = self.kind(slot)?;
            *kind = settings.check_vector_output(function, result, *kind, &sources).map_err(unsupported)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn check_pack(&mut self, slot: u32, (format, rows): (DataFormat, u32), mode: PackMode) -> Flow {
        let kind = *self.kind(slot)?;
        if rows != TILE_SIDE {
            check_short_pack(format, kind).map_err(unsupported)?;
        }
        self.settings()?.check_pack(format, mode, kind).map_err(unsupported)
    }

    pub fn check_sort(&mut self, name: &str) -> Flow {
        let kinds = self.kinds_of([0, 1, 2, 3])?;
        let sorted = self.settings()?.check_sort(name, kinds).map_err(unsupported)?;
        for (slot, kind) in (0..).zip(sorted) {
            *self.kind(slot)? = kind;
        }
        Ok(())
    }

    pub fn check_pack_rows(&mut self, slots: u32, format: DataFormat) -> Flow {
        let kinds = (0..slots).map(|slot| self.kind(slot).copied()).collect::<Flow<Vec<_>>>()?;
        self.settings()?.check_pack_rows(format, &kinds).map_err(unsupported)
    }

    pub fn check_layout_change(&self, from: DataFormat, to: DataFormat, tilize: bool) -> Flow {
        let check = if tilize { Settings::check_tilize } else { Settings::check_untilize };
        check(&self.settings()?, from, to).map_err(unsupported)
    }

    /// Notes how an `f32` buffer is unpacked: straight to DST, or not. Returns whether it always has been that way.
    #[inline(never)]
    pub fn unpack_f32(&mut self, area: AreaId, direct: bool) -> bool {
        match self.unpacked.iter().find(|(known, _)| *known == area) {
            Some((_, earlier)) => *earlier == direct,
            None => {
                self.unpacked.push((area, direct));
                true
            }
        }
    }

    #[inline]
    pub fn release(&mut self) {
        self.kinds.clear();
    }
}
