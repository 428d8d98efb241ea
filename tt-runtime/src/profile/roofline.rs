//! The least time that the work of a launch could take.

use std::time::Duration;

use tt_kernel_ir::DataFormat;

use super::Profile;
use crate::memory::Placement;

/// The least time that any program could take for the work of a launch, on all the cores of its chip.
///
/// Each tensor is read once and written once, without its padding, at the full rate of its memory. A tensor that the
/// launch moves less than that of, as a slice does, counts with what it moves. The math is that of the launch, at its
/// fidelity, spread evenly and without any set-up. Moving and math overlap completely.
///
/// So reading an operand again, idle cores and waiting all add to [`Report::roofline_distance`](crate::Report::roofline_distance).
/// Math that a better algorithm would not do adds nothing. The links between chips are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roofline {
    /// The bytes that must be read from DRAM or written to it.
    pub dram_bytes: u64,
    /// The time to move those, or the tensors in L1 if that takes longer.
    pub memory: Duration,
    /// The time of the matrix and vector units.
    pub math: Duration,
    /// What any kernel takes before its first instruction.
    pub start_up: Duration,
}

impl Roofline {
    /// The start-up, and then the longer of moving and math.
    pub fn time(&self) -> Duration {
        self.start_up + self.memory.max(self.math)
    }
}

/// A tensor of a launch, and how much of it crossed the NoC.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorTraffic {
    /// The name of its first parameter.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// The format of its elements.
    pub format: DataFormat,
    /// Where it lies.
    pub placement: Placement,
    /// The bytes that kernels read from it. What two cores read counts twice.
    pub bytes_read: u64,
    /// The bytes that they wrote to it.
    pub bytes_written: u64,
}

impl TensorTraffic {
    /// What is left of its traffic if nothing moves twice and no padding moves.
    fn least_bytes(&self) -> u64 {
        let elements: u64 = self.shape.iter().map(|side| *side as u64).product();
        let bytes = (elements * u64::from(self.format.tile_bytes())).div_ceil(tt_kernel_ir::TILE_ELEMENTS.into());
        self.bytes_read.min(bytes) + self.bytes_written.min(bytes)
    }
}

impl Profile {
    pub fn roofline(&self) -> Roofline {
        let spec = self.chip.spec();
        let cores = u64::from(self.chip.grid().len());
        let bytes = |in_dram: bool| -> u64 {
            let tensors = self.tensors.iter().filter(|tensor| tensor.placement.is_in_dram() == in_dram);
            tensors.map(TensorTraffic::least_bytes).sum()
        };
        let dram_bytes = bytes(true);
        let dram = dram_bytes * 1000 / (spec.noc.dram_rate * u64::from(self.chip.dram_banks()));
        // Each core has a port on each of the two NoCs.
        let l1 = bytes(false) / (2 * cores * u64::from(spec.flit_bytes));
        let math = self.tasks.iter().map(|task| task.pure_math).sum::<u64>() / cores;
        Roofline {
            dram_bytes,
            memory: self.time(dram.max(l1)),
            math: self.time(math),
            start_up: self.time(spec.core.start_up),
        }
    }
}
