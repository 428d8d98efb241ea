//! Whether the two ends of a transfer fit each other.

use tt_kernel_ir::{Code, Diagnostic, fault};

use super::address::Place;
use super::state::{Run, World};
use super::turn::{Flow, Turn};
use crate::memory::Bank;

#[derive(Clone, Copy)]
enum Mismatch {
    Format,
    Size,
    Stride,
    /// The addresses must agree modulo this, in the transfer that the words name.
    Alignment(u32, &'static str),
}

impl Turn<'_, '_> {
    /// Checks that a transfer's two ends fit each other, and returns whether it moves anything.
    #[inline(always)]
    pub fn check_ends(&self, from: &Place, to: &Place, is_read: bool) -> Flow<bool> {
        let (areas, spec) = (&self.world.memory.areas, self.world.spec);
        let (alignment, memory) = match (from.bank, to.bank) {
            (Bank::Dram(_), _) => (spec.dram_read_alignment, "a read from DRAM"),
            (_, Bank::Dram(_)) => (spec.dram_write_alignment, "a write to DRAM"),
            _ => (spec.l1_alignment, if is_read { "a read from L1" } else { "a write to L1" }),
        };
        debug_assert!(alignment.is_power_of_two());
        let mismatch = if areas[from.run.area as usize].format != areas[to.run.area as usize].format {
            Mismatch::Format
        } else if from.run.count != to.run.count || from.run.bytes.len() != to.run.bytes.len() {
            Mismatch::Size
        } else if from.run.count > 1 && from.stride != to.stride {
            Mismatch::Stride
        } else if (from.address ^ to.address) & u64::from(alignment - 1) != 0 && !from.run.is_empty() {
            Mismatch::Alignment(alignment, memory)
        } else {
            return Ok(!from.run.is_empty());
        };
        // Copies, so that the places themselves can stay in the host's registers.
        Err(self.world.explain(mismatch, [from.clone(), to.clone()]).into())
    }
}

impl World<'_> {
    #[cold]
    #[inline(never)]
    fn explain(&self, mismatch: Mismatch, [from, to]: [Place; 2]) -> Diagnostic {
        let [source, target] = [&from, &to].map(|place| self.area_name(place.run.area));
        let [given, held] = [&from, &to].map(|place| self.memory.areas[place.run.area as usize].format);
        match mismatch {
            Mismatch::Format => {
                let message = format!("this moves {given} from `{source}` into `{target}`, which holds {held}");
                Diagnostic::new(Code::FormatMismatch, message)
                    .help("give both one format; compute converts formats as it unpacks and packs")
            }
            Mismatch::Size => {
                let size = |run: &Run| match given.element_bytes() {
                    Some(size) if from.run.count == to.run.count => {
                        fault::count(run.bytes.len() as u32 / size, "element")
                    }
                    _ => fault::count(run.count, "page"),
                };
                let message =
                    format!("this moves {} of `{source}` into {} of `{target}`", size(&from.run), size(&to.run));
                Diagnostic::new(Code::SizeMismatch, message)
                    .help("cut the larger end to size, with `[a..b]` in L1 or `.part(a..b)` on a tensor's page")
            }
            Mismatch::Stride => {
                let message = format!(
                    "pages are {} bytes apart in `{source}` and {} in `{target}`, so one transfer cannot move several",
                    from.stride, to.stride
                );
                Diagnostic::new(Code::Misaligned, message).help("move one page at a time")
            }
            Mismatch::Alignment(alignment, memory) => {
                let arch = self.placed.device.chip().arch();
                let [start, end] = [from, to].map(|place| place.address % u64::from(alignment));
                let message = format!("on {arch}, {memory} needs its two addresses to agree modulo {alignment} bytes");
                Diagnostic::new(Code::Misaligned, message)
                    .note(format!("here the source, in `{source}`, is {start} past a multiple, and the destination, in `{target}`, is {end} past one"))
                    .help("move it to the same offset of a `Scratch` row, and from there with a local read (modulo 16) or `load` and `store`")
            }
        }
    }
}
