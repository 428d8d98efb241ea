//! Puts the mistakes of a run into words, with the cores that made the same one grouped.

use std::collections::{BTreeMap, BTreeSet};

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic, fault};

use super::state::World;
use crate::error::{Error, Result};
use crate::order::{Access, CORE_THREADS, Thread, kernel_of};

/// More errors than this at once only hide the first.
const MAX_REPORTED: usize = 4;

impl World<'_> {
    /// Records a mistake at an access, which may be another task's.
    pub fn report_at(&mut self, access: &Access, error: Diagnostic) {
        self.faults.add(kernel_of(access.thread), self.threads.kernel_of(access.thread), access.loc, error);
    }

    /// Fails with the mistakes that the run has found, if any.
    pub fn check_faults(&self) -> Result<()> {
        // A read that came too early finds nothing written, which is the race again.
        let raced = self.faults.found.iter().any(|fault| fault.error.code == Code::DataRace);
        let mut found: Vec<_> =
            self.faults.found.iter().filter(|fault| !raced || fault.error.code != Code::Unwritten).collect();
        // Races come first: they can cause the rest.
        found.sort_by_key(|fault| (fault.error.code != Code::SemaphoreRace, fault.error.code != Code::DataRace));
        let mut errors = found.into_iter().map(|fault| {
            let mut error = fault.error.clone();
            let others = std::mem::take(&mut error.labels);
            let mut error = self.label_threads(error, &fault.threads, fault.place.1, "");
            error.labels.extend(others);
            error.notes.extend(self.arguments_note(fault.threads[0]));
            error
        });
        errors.next().map_or(Ok(()), |first| Err(Error::from(first).and(errors.take(MAX_REPORTED - 1))))
    }

    /// Adds a line of a kernel that some threads run, with their cores and what they do there.
    pub fn label_threads(&self, error: Diagnostic, threads: &[Thread], loc: Loc, action: &str) -> Diagnostic {
        let (function, cores) = (self.function_of(threads[0]), self.show_threads(threads.iter().copied()));
        function.label(
            error,
            loc,
            format!("`{}` on {cores}{}{action}", function.name, if action.is_empty() { "" } else { " " }),
        )
    }

    /// The cores of some threads. Chips with the same ones are grouped, as in `core (1, 2) of chip [0, 0], chip [0, 1]`.
    pub fn show_threads(&self, threads: impl Iterator<Item = Thread>) -> String {
        const MAX_CHIPS: usize = 4;
        let mut by_chip = BTreeMap::<_, Vec<_>>::new();
        for position in threads.map(|thread| thread / CORE_THREADS) {
            by_chip.entry(self.placed.chip_at(position)).or_default().push(self.placed.cores[position as usize]);
        }
        let Some(chips) = &self.placed.chips else { return show_cores(by_chip.into_values().flatten()) };
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for (chip, cores) in by_chip {
            alike.entry(show_cores(cores.into_iter())).or_default().push(chips.each[chip as usize].0.to_string());
        }
        let groups = alike.into_iter().map(|(cores, names)| match names.len() {
            count if count > 1 && count == chips.each.len() => format!("{cores} of every chip"),
            ..=MAX_CHIPS => format!("{cores} of {}", names.join(", ")),
            count => format!("{cores} of {} and {} more", names[..MAX_CHIPS].join(", "), count - MAX_CHIPS),
        });
        groups.collect::<Vec<_>>().join("; ")
    }

    pub fn arguments_note(&self, thread: Thread) -> Option<String> {
        let (kernel, instance) = self.threads[thread as usize]?;
        Some(format!(
            "on core {}, `{}` has {}",
            self.core_of(thread),
            kernel.function().name,
            instance.show(kernel.function())?
        ))
    }
}

/// `core (1, 2)`, or `24 cores (0..8, 0..2), (0..8, 5)`.
fn show_cores(cores: impl Iterator<Item = Core>) -> String {
    const MAX_RECTANGLES: usize = 3;
    let mut left: BTreeSet<_> = cores.map(|core| (core.y, core.x)).collect();
    let (count, mut rectangles) = (left.len() as u32, Vec::new());
    while let Some(&(y, x)) = left.first() {
        let width = (x..).take_while(|x| left.contains(&(y, *x))).count() as u32;
        let height = (y..).take_while(|y| (x..x + width).all(|x| left.contains(&(*y, x)))).count() as u32;
        let rectangle = Cores::new(x..x + width, y..y + height);
        left.retain(|(y, x)| !rectangle.contains(Core::new(*x, *y)));
        rectangles.push(rectangle.to_string());
    }
    let more = if rectangles.len() > MAX_RECTANGLES { ", ..." } else { "" };
    rectangles.truncate(MAX_RECTANGLES);
    format!("{} {}{more}", if count == 1 { "core".into() } else { fault::count(count, "core") }, rectangles.join(", "))
}
