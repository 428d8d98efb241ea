//! The few lines that a report prints.

use std::collections::BTreeMap;
use std::fmt;

use tt_kernel_ir::ir::Role;
use tt_kernel_ir::{Location, fault};

use super::{Cause, Profile, Unit, percent};
use crate::chip::NocId;
use crate::launch::KernelId;
use crate::noc::Cycle;

const SHOWN_STALLS: usize = 3;
/// Shorter stalls, as a share of the launch, are left out.
const LEAST_SHOWN: f64 = 0.01;

/// The cycles of one source line of a kernel, summed over the kernel's cores.
pub(super) struct SourceLine<'a> {
    pub kernel: KernelId,
    pub location: &'a Location,
    pub busy: Cycle,
    /// The longest first.
    pub stalls: Vec<(Cause, Cycle)>,
}

impl SourceLine<'_> {
    pub fn stalled(&self) -> Cycle {
        self.stalls.iter().map(|(_, cycles)| cycles).sum()
    }
}

impl Profile {
    /// By kernel, then in the order of the source.
    pub(super) fn source_lines(&self) -> Vec<SourceLine<'_>> {
        let mut merged = BTreeMap::new();
        for line in &self.lines {
            let kernel = line.kernel;
            let location = &line.location;
            let empty = SourceLine { kernel, location, busy: 0, stalls: Vec::new() };
            let source = merged.entry((kernel, &location.file, location.line)).or_insert(empty);
            source.busy += line.busy;
            let Some((cause, cycles)) = line.stall else { continue };
            match source.stalls.iter_mut().find(|(other, _)| *other == cause) {
                Some((_, total)) => *total += cycles,
                None => source.stalls.push((cause, cycles)),
            }
            source.stalls.sort_by_key(|(_, cycles)| std::cmp::Reverse(*cycles));
        }
        merged.into_values().collect()
    }

    /// How busy each kind of part is: the mean of the compute kernels and of the banks, and each NoC's busiest link.
    pub(super) fn utilisation(&self) -> Vec<(String, f64)> {
        let mean = |busy: Vec<Cycle>| self.share(busy.iter().sum()) / busy.len().max(1) as f64;
        let computes = || self.tasks.iter().filter(|task| self.kernels[task.kernel].role == Role::Compute);
        let units = [("unpack", Unit::Unpack), ("math", Unit::Math), ("pack", Unit::Pack)].into_iter();
        let units = units
            .filter(|_| computes().next().is_some())
            .map(|(name, unit)| (name.into(), mean(computes().map(|task| task.busy[unit as usize]).collect())));
        let dram = ("DRAM".into(), mean(self.banks.iter().map(|bank| bank.busy).collect()));
        let links = NocId::ALL.map(|noc| {
            let busiest = self.links[noc.index()].iter().map(|(_, usage)| usage.busy).max().unwrap_or(0);
            (format!("busiest link of NoC {}", noc.index()), self.share(busiest))
        });
        let router = self.fabric.as_ref().and_then(|fabric| fabric.busiest);
        units
            .chain([dram])
            .chain(links)
            .chain(router.map(|(.., busy)| ("busiest router".into(), self.share(busy))))
            .collect()
    }

    /// The cores, the board and the time.
    pub(super) fn headline(&self) -> String {
        let cores = fault::count(self.cores.len() as u32, "core");
        let board = self.chip.board();
        let board = self
            .fabric
            .as_ref()
            .map_or(board.to_string(), |fabric| format!("{}, the last of {} to end", fabric.chip, fabric.topology));
        let time = self.time(self.cycles);
        let launch = self.time(self.chip.spec().core.launch);
        format!("{cores} of {board}: {} cycles, {time:.1?}, and {launch:.1?} to launch", self.cycles)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "`{}` on {}", self.name, self.headline())?;
        let busy: Vec<_> =
            self.utilisation().iter().map(|(name, share)| format!("{name} {}", percent(*share))).collect();
        writeln!(f, "  busy:       {}", busy.join(", "))?;
        write!(f, "  bottleneck: {}", self.bottleneck().1)?;
        let mut lines = self.source_lines();
        let share = |line: &SourceLine<'_>| self.kernel_share(line.kernel, line.stalled());
        lines.retain(|line| share(line) >= LEAST_SHOWN);
        lines.sort_by(|a, b| share(b).total_cmp(&share(a)));
        for (rank, line) in lines.iter().take(SHOWN_STALLS).enumerate() {
            let label = if rank == 0 { "stalls:" } else { "" };
            let kernel = &self.kernels[line.kernel].name;
            let (Location { file, line: number, .. }, cause) = (line.location, self.describe(line.stalls[0].0));
            write!(f, "\n  {label:11} {:>3} {file}:{number}: `{kernel}` waits for {cause}", percent(share(line)))?;
        }
        Ok(())
    }
}
