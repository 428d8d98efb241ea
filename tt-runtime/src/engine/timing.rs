//! The time of a task: one clock for a reader or writer, and three for the threads of a compute kernel.

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{DataFormat, DstMode, Fidelity, Operands, TileOp};

use crate::noc::Cycle;

/// Bytes that the unpackers together read, or the packers write, in a cycle (`tt-isa-documentation`).
const L1_BYTES_PER_CYCLE: u64 = 64;
/// Cycles of one fidelity phase of a tile product (Metalium's report `GEMM_FLOPS`).
const MATMUL_PHASE: Cycle = 16;
/// Cycles of one pass of the matrix unit over a tile's elements (Metalium's report `matrix_engine`).
const ELEMENTWISE_PASS: Cycle = 8;
/// Cycles of one vector instruction over a tile (`tt-isa-documentation`).
const VECTOR_PASS: Cycle = 32;

pub(super) struct Timeline {
    is_compute: bool,
    full_sync: bool,
    /// The only clock of a reader or writer, and the unpacker's.
    front: Cycle,
    math: Cycle,
    /// The packer's.
    back: Cycle,
    /// When DST was released the last time, and the time before.
    released: [Cycle; 2],
}

impl Timeline {
    pub fn new(is_compute: bool, dst: DstMode) -> Self {
        Self { is_compute, full_sync: dst.full_sync, front: 0, math: 0, back: 0, released: [0; 2] }
    }

    pub fn now(&self) -> Cycle {
        self.front
    }

    pub fn end(&self) -> Cycle {
        self.front.max(self.math).max(self.back)
    }

    /// The threads of a compute kernel do not all wait when it blocks, so only a reader or writer moves on to `now`.
    pub fn resume(&mut self, now: Cycle) {
        if !self.is_compute {
            self.reach(Side::Front, now);
        }
    }

    /// Scalar instructions, which every thread of a kernel runs.
    pub fn execute(&mut self, instructions: u64) {
        self.front += instructions;
    }

    /// The clock of the thread that works on one side of a buffer.
    pub fn side(&mut self, side: Side) -> &mut Cycle {
        if self.is_compute && side == Side::Back { &mut self.back } else { &mut self.front }
    }

    pub fn reach(&mut self, side: Side, time: Cycle) {
        let clock = self.side(side);
        *clock = time.max(*clock);
    }

    pub fn acquire(&mut self) {
        self.math = self.math.max(self.released[usize::from(!self.full_sync)]);
    }

    pub fn commit(&mut self) {
        self.back = self.back.max(self.math);
    }

    pub fn release(&mut self) {
        self.released = [self.back, self.released[0]];
    }

    /// `count` operations, for which the unpackers read `tiles`.
    pub fn compute(&mut self, op: TileOp, count: u64, tiles: &[(DataFormat, u64)], fidelity: Fidelity) {
        let bytes: u64 = tiles.iter().map(|(format, tiles)| u64::from(format.tile_bytes()) * tiles).sum();
        let start = if bytes == 0 { self.math } else { self.math.max(self.front) };
        let cycles = match (op, op.operands()) {
            (TileOp::Matmul | TileOp::MatmulTransposed, _) => MATMUL_PHASE * fidelity as u64,
            (_, Operands::Tile | Operands::Tiles) => ELEMENTWISE_PASS * fidelity as u64,
            _ => VECTOR_PASS * 4,
        };
        self.math = start + (count * cycles).max(bytes / L1_BYTES_PER_CYCLE);
        if bytes > 0 {
            self.front = start + bytes / L1_BYTES_PER_CYCLE;
        }
    }

    pub fn pack(&mut self, format: DataFormat) {
        self.back += u64::from(format.tile_bytes()) / L1_BYTES_PER_CYCLE;
    }
}
