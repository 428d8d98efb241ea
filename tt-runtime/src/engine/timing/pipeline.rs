//! The time of a compute kernel, whose unpacker, math and packer overlap.
//!
//! The processor runs one call ahead of the unpacker, and the unpacker one tile ahead of math. Math and the packer
//! meet only at DST. Set-up is charged where the exported kernel does it: at a change of operation or of formats.
//!
//! The NoC and the packer use the same banks of L1 as the unpacker. Their bytes add up to cycles of conflict, which the
//! unpacker loses in its next calls, unless it has time to spare.

use tt_kernel_ir::ir::Sort;
use tt_kernel_ir::{Arch, DataFormat, DstMode, Fidelity, PackMode, TILE_ELEMENTS, TILE_SIDE, TileOp, Work};
use tt_vector::__private::{Routine, SlotPart};

use super::Timer;
use crate::chip::CoreTiming;
use crate::noc::Cycle;
use crate::profile::{Cause, Unit};

/// An init of the vector unit.
#[derive(Clone, Copy, PartialEq)]
enum VectorInit {
    Of(TileOp),
    /// All vector functions share one, since each loads its own constants.
    Routines,
    Sort,
}

/// The vector unit's cycles in Metalium's routines, counted from their instructions, of which a swap takes two.
const SORT_COLUMNS_CYCLES: Cycle = 4290;
const SORT_PAIRS_CYCLES: Cycle = 330;

/// The format and the rows of a tile.
type TileSize = (DataFormat, u32);

#[inline(always)]
fn bytes_of((format, rows): TileSize) -> u64 {
    (format.tile_bytes() * rows / TILE_SIDE).into()
}

/// The matrix unit takes this many rows at a time.
const MATRIX_ROWS: u32 = 8;

/// Conflicts in L1 add at most one cycle to this many of unpacking, since the unpacker wins half of them.
const CYCLES_PER_CONFLICT: Cycle = 4;

/// What the units are set up for, and who has DST.
pub(super) struct Pipeline {
    dst: DstMode,
    fidelity: Fidelity,
    /// Whether vector functions run on the upper half of a slot only.
    uses_half_slots: bool,
    /// The operation that the matrix unit is set up for.
    matrix: Option<TileOp>,
    /// The same for the vector unit.
    vector: Option<VectorInit>,
    unpacked: Option<[TileSize; 2]>,
    packed: Option<(TileSize, PackMode)>,
    /// When DST was released the last time, and the time before.
    released: [Cycle; 2],
}

impl Pipeline {
    pub fn new(dst: DstMode, fidelity: Fidelity, uses_half_slots: bool) -> Self {
        Self {
            dst,
            fidelity,
            uses_half_slots,
            matrix: None,
            vector: None,
            unpacked: None,
            packed: None,
            released: [0; 2],
        }
    }

    /// The math thread's cycles for one tile of `op`, without the call.
    #[inline]
    fn tile_cycles(&self, costs: &CoreTiming, op: TileOp) -> Cycle {
        let phases = self.fidelity as Cycle;
        match op.work() {
            Work::Pass => costs.elementwise_pass,
            Work::Product => costs.elementwise_pass * phases,
            Work::Matmul => costs.matmul_phase * phases,
            Work::Sum => costs.reduce_phase * phases,
            Work::Maximum => costs.reduce_phase,
            // An estimate from the moves that Metalium's routine makes.
            Work::Transposition => costs.elementwise_pass * if self.dst.wide { 8 } else { 4 },
            Work::Library => unreachable!("a function of the library is timed as its routine"),
            Work::Vector(cycles) => Cycle::from(cycles) * per(TILE_ELEMENTS.into(), costs.vector_lanes),
        }
    }
}

/// Copies and element-wise operations stay set up beside one of the vector unit; products and reductions do not.
#[inline]
fn spares_vector_unit(op: TileOp) -> bool {
    matches!(op.work(), Work::Pass | Work::Product)
}

/// `cost` if `setting` has to change to become `wanted`.
#[inline]
fn switch<T: Copy + PartialEq>(setting: &mut Option<T>, wanted: T, cost: Cycle) -> Cycle {
    if setting.replace(wanted) == Some(wanted) { 0 } else { cost }
}

/// The cycles for `amount` at `rate`, which is a power of two.
#[inline]
fn per(amount: u64, rate: u64) -> Cycle {
    debug_assert!(rate.is_power_of_two());
    amount >> rate.trailing_zeros()
}

impl Timer<'_> {
    /// Notes that the NoC or the packer has moved bytes through L1.
    #[inline(always)]
    pub fn share_l1(&mut self, bytes: u64) {
        self.timeline.conflicts += per(bytes, self.timeline.costs.bytes_per_conflict);
    }

    /// With half sync, math needs only the half that was released the time before last.
    #[inline(always)]
    pub fn acquire(&mut self) {
        let Pipeline { dst, released, .. } = self.timeline.pipeline;
        self.stall(Unit::Math, Cause::Dst, released[usize::from(!dst.full_sync)]);
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        let committed = *self.clock(Unit::Math) + self.timeline.costs.dst_handover;
        *self.clock(Unit::Pack) = committed.max(*self.clock(Unit::Pack));
    }

    #[inline(always)]
    pub fn release(&mut self) {
        let time = *self.clock(Unit::Pack) + self.timeline.costs.dst_handover;
        let released = &mut self.timeline.pipeline.released;
        *released = [time, released[0]];
    }

    /// One operation that unpacks nothing.
    #[inline]
    pub fn vector(&mut self, op: TileOp) {
        let cycles = self.timeline.pipeline.tile_cycles(self.timeline.costs, op);
        // Its init takes the place of any other of the matrix unit.
        self.timeline.pipeline.matrix.take_if(|_| op.work() == Work::Transposition);
        self.use_vector_unit(VectorInit::Of(op), cycles);
    }

    pub fn sort(&mut self, sort: Sort<bool>) {
        let cycles = match sort {
            Sort::Columns { .. } => SORT_COLUMNS_CYCLES,
            Sort::Pairs => SORT_PAIRS_CYCLES,
        };
        self.use_vector_unit(VectorInit::Sort, cycles);
    }

    /// One call of a vector function.
    #[inline]
    pub fn routine(&mut self, routine: &Routine, first_column: bool) {
        let cycles = routine.cycles_for(SlotPart { upper_half: self.timeline.pipeline.uses_half_slots, first_column });
        self.use_vector_unit(VectorInit::Routines, cycles.into());
    }

    #[inline]
    fn use_vector_unit(&mut self, init: VectorInit, cycles: Cycle) {
        let costs = self.timeline.costs;
        let pipeline = &mut self.timeline.pipeline;
        pipeline.matrix.take_if(|matrix| !spares_vector_unit(*matrix));
        let setup = switch(&mut pipeline.vector, init, costs.init);
        self.timeline.pure_math += cycles;
        self.occupy(Unit::Math, self.timeline.now(), setup + costs.vector_call + cycles);
    }

    /// `inner` calls of the matrix unit. Each unpacks `rows` tiles of the first format and `columns` of the second, if
    /// there is one, and reuses them for `rows * columns` results.
    #[inline(always)]
    pub fn matrix(&mut self, op: TileOp, formats: &[TileSize], shape: [u32; 3]) {
        let [rows, inner, columns] = shape.map(u64::from);
        let costs = self.timeline.costs;
        let pipeline = &mut self.timeline.pipeline;
        pipeline.vector.take_if(|init| !spares_vector_unit(op) || *init == VectorInit::Of(TileOp::TransposeSlot));
        let setup = switch(&mut pipeline.matrix, op, costs.init)
            + switch(&mut pipeline.unpacked, [formats[0], formats[formats.len() - 1]], costs.reconfigure);
        let left = bytes_of(formats[0]);
        let right = formats.get(1).map_or(0, |format| bytes_of(*format));
        // The two unpackers share L1's bandwidth, and one is set up while the other reads.
        let unpack = |rows: u64, columns: u64| {
            let alone = |tiles, bytes| tiles * (per(bytes, costs.unpack_rate) + costs.unpack_setup);
            per(rows * left + columns * right, costs.unpack_rate).max(alone(rows, left)).max(alone(columns, right))
        };
        let (_, height) = formats[0];
        let tile = per(pipeline.tile_cycles(costs, op) * u64::from(height.max(MATRIX_ROWS)), TILE_SIDE.into());
        let math = setup + inner * (costs.math_call + rows * columns * tile);

        self.timeline.pure_math += inner * rows * columns * tile;
        let unpacking = inner * unpack(rows, columns);
        let conflicts = self.timeline.conflicts.min(unpacking / CYCLES_PER_CONFLICT);
        self.timeline.conflicts -= conflicts;

        let start = self.timeline.now().max(*self.clock(Unit::Unpack));
        *self.clock(Unit::Processor) = start;
        self.occupy(Unit::Unpack, start, setup + unpacking + conflicts);
        let unpacked = *self.clock(Unit::Unpack);
        // The tiles that a block reuses hold the operand registers, so each call waits for its first pair (fitted).
        let fed = match rows * columns {
            1 => start + unpack(1, 1),
            _ => start.max(*self.clock(Unit::Math)) + inner * unpack(1, 1),
        };
        self.occupy(Unit::Math, fed.max((unpacked + tile).saturating_sub(math)), math);
        *self.clock(Unit::Unpack) = unpacked.max(*self.clock(Unit::Math) - tile - costs.math_call);
    }

    #[inline(always)]
    pub fn pack(&mut self, size @ (_, rows): TileSize, mode: PackMode) {
        let costs = self.timeline.costs;
        let pipeline = &mut self.timeline.pipeline;
        let setup = costs.pack_setup + switch(&mut pipeline.packed, (size, mode), costs.reconfigure);
        let read = per(u64::from(rows * TILE_SIDE) * if pipeline.dst.wide { 4 } else { 2 }, costs.dst_read_rate);
        let rate = if mode == PackMode::Add { costs.accumulate_rate } else { costs.pack_rate };
        self.occupy(Unit::Pack, 0, setup + read.max(per(bytes_of(size), rate)));
        // Adding to L1 reads it too.
        self.share_l1(bytes_of(size) << u32::from(mode == PackMode::Add));
    }

    /// The packer is set up for rows before, and for tiles after.
    pub fn pack_rows(&mut self, format: DataFormat, slots: u32) {
        self.occupy(Unit::Pack, 0, self.timeline.costs.init);
        for _ in 0..slots {
            self.pack((format, TILE_SIDE), PackMode::Plain);
        }
        self.occupy(Unit::Pack, 0, self.timeline.costs.init);
    }

    /// Tilize and untilize take each tile through DST. The fast ones hand DST over once for several.
    pub fn layout_change(&mut self, arch: Arch, from: DataFormat, to: DataFormat, tiles: u32, tilize: bool) {
        let dst = self.timeline.pipeline.dst;
        let is_fast =
            if tilize { dst.tilizes_fast(from, to, tiles) } else { dst.untilizes_fast(arch, from, to, tiles) };
        let batch = if is_fast { dst.capacity().min(self.timeline.costs.fast_layout_tiles) } else { 1 };
        self.timeline.pipeline.matrix = None;
        for first in (0..tiles).step_by(batch as usize) {
            let count = batch.min(tiles - first);
            self.acquire();
            self.matrix(TileOp::Copy, &[(from, TILE_SIDE)], [count, 1, 1]);
            self.commit();
            for _ in 0..count {
                self.pack((to, TILE_SIDE), PackMode::Plain);
            }
            self.release();
        }
        self.timeline.pipeline.matrix = None;
    }
}
