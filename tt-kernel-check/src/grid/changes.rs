//! Launches that may get round what went wrong in another.

use tt_kernel_ir::{Core, Cores};

use super::grids::with_area;
use super::inputs::Setting;
use super::launch::Launch;
use super::run::Trace;
use super::search::Search;

/// Some cores, row by row and each once.
fn in_order<'c>(cores: impl IntoIterator<Item = &'c Core>) -> Vec<Core> {
    let mut cores: Vec<_> = cores.into_iter().copied().collect();
    cores.sort_by_key(|core| (core.y, core.x));
    cores.dedup();
    cores
}

impl Search<'_> {
    pub(super) fn changes(&self, launch: &Launch, trace: &Trace) -> Vec<Launch> {
        let mut sets = Vec::new();
        let mut others = Vec::new();
        if !trace.missing.is_empty() {
            let cores = in_order(launch.cores.iter().chain(&trace.missing));
            sets.push(Cores::around(cores.iter().copied()).iter().collect());
            sets.push(cores);
        }
        if !trace.named.is_empty() {
            sets.push(in_order(launch.cores.iter().chain(&trace.named)));
            sets.push(in_order(&trace.named));
        }
        if !trace.strays.is_empty() {
            sets.push(in_order(launch.cores.iter().filter(|core| !trace.strays.contains(core))));
        }
        if let Some((reached @ 1.., wanted)) = trace.shortfall {
            // The host may pass the number of signals that come.
            for (at, _) in self.inputs.within(self.roles.one_sided) {
                let mut other = launch.clone();
                if let Setting::Number(number) = &mut other.choice[at] {
                    *number = reached.into();
                    others.push(other);
                }
            }
            // Or more cores may send them, with the waiting core among them or not.
            for waiting in [0, 1].into_iter().filter(|_| self.roles.one_sided == 0) {
                let signals = (launch.cores.len() as u64 - waiting) * u64::from(wanted);
                if signals.is_multiple_of(reached.into()) {
                    sets.extend(self.sets_of(signals / u64::from(reached) + waiting));
                }
            }
        }
        let sets = sets.into_iter().filter(|cores| !cores.is_empty());
        others.extend(sets.map(|cores| Launch { cores, ..launch.clone() }));
        others
    }

    /// The grids of `count` cores. If the chip has none, its first so many cores stand for them.
    fn sets_of(&self, count: u64) -> Vec<Vec<Core>> {
        let (width, height) = self.grid.model.program.limits.grid();
        let Some(count) = u32::try_from(count).ok().filter(|count| *count <= width * height) else { return Vec::new() };
        let grids = with_area(count).map(|(width, height)| Cores::grid(width, height));
        let mut sets: Vec<_> = grids.filter(|it| self.fits_chip(*it)).map(|it| it.iter().collect()).collect();
        if sets.is_empty() {
            sets.push(Cores::grid(width, height).iter().take(count as usize).collect());
        }
        sets
    }
}
