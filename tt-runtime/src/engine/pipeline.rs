//! The time of a compute kernel, whose unpacker, math and packer overlap.
//!
//! The processor runs one call ahead of the unpacker, and the unpacker one tile ahead of math. Math and the packer
//! meet only at DST. Set-up is charged where the exported kernel does it: at a change of operation or of formats.

use tt_kernel_ir::{DataFormat, PackMode, TILE_ELEMENTS, TileOp, Work};

use super::state::Pipeline;
use super::turn::Turn;
use crate::chip::CoreTiming;
use crate::noc::Cycle;
use crate::profile::{Cause, Unit};

impl Pipeline {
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

impl Turn<'_, '_> {
    /// With half sync, math needs only the half that was released the time before last.
    #[inline]
    pub fn time_acquire(&mut self) {
        let Pipeline { dst, released, .. } = self.task.timeline.pipeline;
        self.stall(Unit::Math, Cause::Dst, released[usize::from(!dst.full_sync)]);
    }

    #[inline]
    pub fn time_commit(&mut self) {
        let committed = *self.clock(Unit::Math) + self.task.timeline.costs.dst_handover;
        *self.clock(Unit::Pack) = committed.max(*self.clock(Unit::Pack));
    }

    #[inline]
    pub fn time_release(&mut self) {
        let time = *self.clock(Unit::Pack) + self.task.timeline.costs.dst_handover;
        let released = &mut self.task.timeline.pipeline.released;
        *released = [time, released[0]];
    }

    /// One operation that unpacks nothing.
    #[inline]
    pub fn time_vector(&mut self, op: TileOp) {
        let (costs, now, pipeline) =
            (self.task.timeline.costs, self.task.timeline.now(), &mut self.task.timeline.pipeline);
        pipeline.operation.take_if(|matrix| !spares_vector_unit(*matrix));
        let init = switch(&mut pipeline.vector, op, costs.init);
        let cycles = init + costs.vector_call + pipeline.tile_cycles(costs, op);
        self.occupy(Unit::Math, now, cycles);
    }

    /// `inner` calls of the matrix unit. Each unpacks `rows` tiles of the first format and `columns` of the second, if
    /// there is one, and reuses them for `rows * columns` results.
    #[inline(always)]
    pub fn time_block(&mut self, op: TileOp, formats: &[DataFormat], shape: [u32; 3]) {
        let [rows, inner, columns] = shape.map(u64::from);
        let (costs, now, pipeline) =
            (self.task.timeline.costs, self.task.timeline.now(), &mut self.task.timeline.pipeline);
        pipeline.vector.take_if(|_| !spares_vector_unit(op));
        let setup = switch(&mut pipeline.operation, op, costs.init)
            + switch(&mut pipeline.unpacked, [formats[0], formats[formats.len() - 1]], costs.reconfigure);
        let [left, right] = [0, 1].map(|index| formats.get(index).map_or(0, |format| u64::from(format.tile_bytes())));
        // The two unpackers share L1's bandwidth, and one is set up while the other reads.
        let unpack = |rows: u64, columns: u64| {
            let alone = |tiles, bytes| tiles * (per(bytes, costs.unpack_rate) + costs.unpack_setup);
            per(rows * left + columns * right, costs.unpack_rate).max(alone(rows, left)).max(alone(columns, right))
        };
        let tile = pipeline.tile_cycles(costs, op);
        let math = setup + inner * (costs.math_call + rows * columns * tile);

        let start = now.max(*self.clock(Unit::Unpack));
        *self.clock(Unit::Processor) = start;
        self.occupy(Unit::Unpack, start, setup + inner * unpack(rows, columns));
        let unpacked = *self.clock(Unit::Unpack);
        // The tiles that a block reuses hold the operand registers, so each call waits for its first pair (fitted).
        let fed = match rows * columns {
            1 => start + unpack(1, 1),
            _ => start.max(*self.clock(Unit::Math)) + inner * unpack(1, 1),
        };
        self.occupy(Unit::Math, fed.max((unpacked + tile).saturating_sub(math)), math);
        *self.clock(Unit::Unpack) = unpacked.max(*self.clock(Unit::Math) - tile - costs.math_call);
    }

    #[inline]
    pub fn time_pack(&mut self, format: DataFormat, mode: PackMode) {
        let (costs, pipeline) = (self.task.timeline.costs, &mut self.task.timeline.pipeline);
        let setup = costs.pack_setup + switch(&mut pipeline.packed, (format, mode), costs.reconfigure);
        let read = per(u64::from(TILE_ELEMENTS) * if pipeline.dst.wide { 4 } else { 2 }, costs.dst_read_rate);
        let rate = if mode == PackMode::Add { costs.accumulate_rate } else { costs.pack_rate };
        self.occupy(Unit::Pack, 0, setup + read.max(per(format.tile_bytes().into(), rate)));
    }

    /// Tilize and untilize take each tile through DST.
    pub fn time_layout_change(&mut self, [from, to]: [DataFormat; 2], tiles: u32) {
        self.task.timeline.pipeline.operation = None;
        for _ in 0..tiles {
            self.time_acquire();
            self.time_block(TileOp::Copy, &[from], [1, 1, 1]);
            self.time_commit();
            self.time_pack(to, PackMode::Plain);
            self.time_release();
        }
        self.task.timeline.pipeline.operation = None;
    }
}
