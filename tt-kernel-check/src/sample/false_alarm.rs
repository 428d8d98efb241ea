//! Faults that say more about the sample than about the program. They are left to the launch, which has real values.

use std::collections::BTreeSet;

use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Core};

use super::Witness;
use super::model::{Fault, Model};
use super::needs::Need;
use super::space::{Measure, Sample};
use crate::grid;

impl Model<'_> {
    pub(super) fn is_allowed(&self, fault: &Fault) -> bool {
        let by_kernels = fault.kernels.iter().flat_map(|kernel| &self.program.kernels[*kernel].allowed);
        by_kernels.chain(&self.program.allowed).any(|code| *code == fault.finding.diagnostic.code)
    }

    /// Whether the sample's core may lie beyond the part of the grid that the program is meant for.
    pub(super) fn is_off_launch(&self, fault: &Fault, sample: &[Word], witness: &Witness) -> bool {
        match fault.finding.diagnostic.code {
            _ if !grid::fits_a_launch(self.program, witness) => true,
            Code::MissingEnd => self.is_past_all_holders(fault, witness),
            Code::SharedEnd | Code::SharedProcessor => false,
            // An index such as `inbox[core.x]` says how many cores the program is meant for.
            Code::OutOfBounds | Code::DstOverflow | Code::Arithmetic | Code::Unwritten => {
                let mut values = self.space.dimensions.iter().zip(sample);
                values.any(|(dimension, value)| dimension.measure == Measure::Coordinate && *value > 0)
            }
            _ => self.is_past_a_count(fault, sample),
        }
    }

    /// Say two producers run `when = core.x == 0` and `when = core.x == 1`. No launch includes column 2, so its lack of
    /// a producer is no mistake. A core is only a gap if there is a producer beyond it.
    fn is_past_all_holders(&self, fault: &Fault, witness: &Witness) -> bool {
        let holders = &fault.kernels[1..];
        let Core { x, y } = witness.core;
        let is_held = |core| {
            let placed = self.placed(&Witness { core, ..witness.clone() });
            placed.is_ok_and(|placed| holders.iter().any(|holder| placed[*holder] != Some(false)))
        };
        holders.len() > 1 && !(1..=2).any(|step| is_held(Core::new(x + step, y)) || is_held(Core::new(x, y + step)))
    }

    /// A kernel that loops over `0..width` and compares with `core.x` expects `core.x < width`. Any of its counts may be
    /// that width, so a coordinate must lie below all of them. A real mistake shows again with larger counts.
    fn is_past_a_count(&self, fault: &Fault, sample: &[Word]) -> bool {
        let outlines = || fault.kernels.iter().map(|kernel| &self.kernels[*kernel].outline);
        let of = |measure| {
            let values = self.space.dimensions.iter().zip(sample).filter(move |(dimension, _)| {
                dimension.measure == measure && outlines().any(|outline| outline.reach.needs.contains(&dimension.need))
            });
            values.map(|(_, value)| *value)
        };
        let counts = of(Measure::Count).filter(|count| *count > 0);
        let least_count = counts.chain(outlines().filter_map(|outline| outline.shortest_loop)).min();
        of(Measure::Coordinate).max().zip(least_count).is_some_and(|(coordinate, count)| coordinate >= count)
    }

    /// Whether `fault`, first seen with `sample`, only shows that two kernels have to be placed apart, as in `passed`.
    pub(super) fn is_misplaced(&self, fault: &Fault, sample: &[Word], passed: &[Sample]) -> bool {
        let kernels = || fault.kernels.iter().map(|kernel| &self.kernels[*kernel]);
        match fault.finding.diagnostic.code {
            // Each kernel is placed by arguments of its own, such as two rectangles.
            Code::SharedEnd | Code::SharedProcessor => {
                let arguments = kernels()
                    .map(|kernel| kernel.placed_by.iter().filter(|need| **need != Need::Here).collect::<Vec<_>>());
                let arguments: BTreeSet<_> = arguments.collect();
                let core = self.space.witness(sample).core;
                // Every rectangle that is sampled holds the first core, so no sample can part two of them there.
                let is_compound = |need: &&Need| {
                    self.space.dimensions.iter().filter(|dimension| dimension.need == **need).count() > 1
                };
                let can_part = passed.iter().any(|other| self.space.witness(other).core == core);
                arguments.len() > 1 && (can_part || arguments.iter().flatten().any(is_compound))
            }
            _ => false,
        }
    }
}
