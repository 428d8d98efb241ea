//! Runs a routine's instructions on the host.
//!
//! No instruction that the compiler uses moves a value between lanes. So the model need not group the elements as the
//! chip does: it gives its registers as many lanes as suit the host, and each way a run of neighbouring elements.

mod fast_mad;
mod machine;
mod sizes;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use self::machine::{Arithmetic, Job};
use crate::instruction::{Half, Instruction};
use crate::routine::{LANES, Routine, VECTORS};

/// The elements of a tile.
pub const ELEMENTS: usize = LANES * VECTORS;
/// The lanes of a register on the fast paths. All registers then fit in the host's first cache.
const FAST_LANES: usize = 256;
const BF16_VALUES: usize = 1 << 16;

/// What a parameter is given.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// The elements of a slot, in the order of a page.
    Slot(&'a [u32; ELEMENTS]),
    /// The same bits in every lane.
    Scalar(u32),
}

/// A way to run instructions. All give the same bits.
#[derive(Clone, Copy, Debug)]
pub enum Path {
    /// The definition, one element at a time.
    Scalar,
    /// Loops that the compiler vectorises for any CPU.
    Portable,
    /// The same loops, compiled for AVX2 or AVX-512.
    #[cfg(target_arch = "x86_64")]
    X86(x86::InstructionSet),
    /// The same loops, with NEON's fused multiply-add.
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
}

impl Path {
    /// The paths that this CPU can run, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let paths = [Self::Scalar, Self::Portable].into_iter();
        #[cfg(target_arch = "x86_64")]
        let paths = paths.chain(x86::InstructionSet::detect().map(Self::X86));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
        let paths = paths.chain([Self::Neon]);
        paths
    }

    /// The last of them.
    pub fn fastest() -> Self {
        Self::available().last().expect("every CPU has the portable path")
    }
}

/// The result for every `bf16`, of a routine that has run often enough to pay for working them all out.
#[derive(Default)]
pub(crate) struct Table {
    tiles_run: AtomicUsize,
    results: OnceLock<Box<[u16; BF16_VALUES]>>,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Table")
    }
}

impl Routine {
    /// Applies it to a tile. There is an input for each parameter, of the kind that it was compiled for, and an output
    /// for each result.
    pub fn run(&self, path: Path, inputs: &[Input<'_>], outputs: &mut [[u32; ELEMENTS]]) {
        if let ([Input::Slot(input)], [output]) = (inputs, &mut *outputs)
            && let Some(table) = self.table(path)
        {
            for (output, input) in output.iter_mut().zip(*input) {
                *output = u32::from(table[(input >> 16) as usize]) << 16;
            }
        } else {
            self.execute(path, Job { routine: self, inputs, outputs, elements: ELEMENTS });
        }
    }

    /// The results for the first element of a tile.
    pub(crate) fn run_one(&self, params: &[u32]) -> Vec<u32> {
        let slots: Vec<_> = params.iter().map(|&bits| [bits; ELEMENTS]).collect();
        let inputs: Vec<_> = slots.iter().map(Input::Slot).collect();
        let mut outputs = vec![[0; ELEMENTS]; self.source.results.len()];
        self.execute(Path::Scalar, Job { routine: self, inputs: &inputs, outputs: &mut outputs, elements: 1 });
        outputs.iter().map(|output| output[0]).collect()
    }

    fn execute(&self, path: Path, job: Job<'_>) {
        match path {
            Path::Scalar => job.run::<1>(Arithmetic::Definition),
            Path::Portable => job.run::<FAST_LANES>(Arithmetic::Integers),
            #[cfg(target_arch = "x86_64")]
            Path::X86(set) => set.run(job),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Path::Neon => job.run::<FAST_LANES>(Arithmetic::FusedFloats),
        }
    }

    /// The table of a routine with one parameter and one result, if it has one by now.
    fn table(&self, path: Path) -> Option<&[u16; BF16_VALUES]> {
        if matches!(path, Path::Scalar) {
            return None;
        } else if let Some(results) = self.table.results.get() {
            return Some(results);
        }
        let reads_position = |instruction: &Instruction| {
            matches!(
                instruction,
                Instruction::Lane { .. } | Instruction::LoadImmediate { half: Half::Vector { .. }, .. }
            )
        };
        let is_bf16 = self.is_bf16(self.source.params[0]) && self.is_bf16(self.source.results[0]);
        if !is_bf16
            || self.table.tiles_run.fetch_add(1, Ordering::Relaxed) < BF16_VALUES / ELEMENTS
            || self.body.iter().any(reads_position)
        {
            return None;
        }
        Some(self.table.results.get_or_init(|| {
            let mut results = Box::new([0; BF16_VALUES]);
            for (tile, entries) in results.chunks_mut(ELEMENTS).enumerate() {
                let input = std::array::from_fn(|index| ((tile * ELEMENTS + index) as u32) << 16);
                let mut outputs = [[0; ELEMENTS]];
                let inputs = &[Input::Slot(&input)];
                self.execute(path, Job { routine: self, inputs, outputs: &mut outputs, elements: ELEMENTS });
                for (entry, word) in entries.iter_mut().zip(outputs[0]) {
                    *entry = (word >> 16) as u16;
                }
            }
            results
        }))
    }
}
