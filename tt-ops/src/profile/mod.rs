//! The predicted time of a run of operations, and the ways to show it.

mod labels;
mod launch;
mod page;
mod totals;
mod trace;

use std::cmp::Reverse;
use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tt_runtime::__private::save_report;
use tt_runtime::Result;

pub use self::labels::LabelGuard;
pub(crate) use self::labels::OpenLabels;
pub use self::launch::LaunchTime;
use self::page::Page;
use self::totals::group_by;

/// The predicted device time of a run of operations, without the host's time between launches.
///
/// It prints as a table by operation. [`save_html`](Self::save_html) and [`save_trace`](Self::save_trace) also show the
/// [labels](crate::Context::label), and each launch's bottleneck and its distance from its roofline.
///
/// On a [`Mesh`](crate::Mesh), all but the trace is about the chip that took longest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    chips: Vec<ChipLaunches>,
    /// The one that took longest, if there are any.
    longest: Option<usize>,
    operations: Vec<OperationTime>,
}

/// What one chip ran, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChipLaunches {
    pub name: String,
    pub launches: Vec<LaunchTime>,
}

impl ChipLaunches {
    fn time(&self) -> Duration {
        self.launches.iter().map(|launch| launch.time).sum()
    }
}

/// All the launches of one operation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperationTime {
    /// Its name, such as `matmul`.
    pub name: String,
    /// How often it was launched.
    pub launches: u64,
    /// Their cycles together.
    pub cycles: u64,
    /// Their time together.
    pub time: Duration,
    /// The times of their [rooflines](crate::Roofline) together.
    pub roofline: Duration,
}

impl Profile {
    pub(crate) fn new(chips: Vec<ChipLaunches>) -> Self {
        let longest = (0..chips.len()).max_by_key(|chip| chips[*chip].time());
        let mut profile = Self { chips, longest, operations: Vec::new() };
        let groups = group_by(profile.launches(), |launch| launch.operation.as_str());
        let operations = groups.into_iter().map(|(name, launches)| OperationTime {
            name: name.into(),
            launches: launches.len() as u64,
            cycles: launches.iter().map(|launch| launch.cycles).sum(),
            time: launches.iter().map(|launch| launch.time).sum(),
            roofline: launches.iter().map(|launch| launch.roofline.time()).sum(),
        });
        profile.operations = operations.collect();
        profile.operations.sort_by_key(|operation| Reverse(operation.cycles));
        profile
    }

    /// The operations, the longest first.
    pub fn operations(&self) -> &[OperationTime] {
        &self.operations
    }

    /// The launches, in the order in which they ran.
    pub fn launches(&self) -> &[LaunchTime] {
        self.longest.map_or(&[], |chip| &self.chips[chip].launches)
    }

    /// The time of them all.
    pub fn time(&self) -> Duration {
        self.operations.iter().map(|operation| operation.time).sum()
    }

    /// What the card takes to start them all, on top of [`time`](Self::time).
    pub fn launch_overhead(&self) -> Duration {
        self.launches().iter().map(|launch| launch.overhead).sum()
    }

    /// The times of their [rooflines](crate::Roofline) together.
    pub fn roofline(&self) -> Duration {
        self.operations.iter().map(|operation| operation.roofline).sum()
    }

    /// Writes one self-contained HTML page: the time by operation, by label and by kind of launch.
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(Page(self).to_string().as_bytes())?;
        out.flush()
    }

    /// Writes every launch, inside its labels, as Chrome trace JSON, which opens in [Perfetto](https://ui.perfetto.dev).
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        trace::write(&self.chips, out)
    }

    /// [`write_html`](Self::write_html) to a file. A failure leaves the old file.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        save_report(path.as_ref(), |out| self.write_html(out))
    }

    /// [`write_trace`](Self::write_trace) to a file. A failure leaves the old file.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        save_report(path.as_ref(), |out| self.write_trace(out))
    }
}

/// Joins profiles that were taken one after another from the same context or mesh.
impl FromIterator<Self> for Profile {
    fn from_iter<I: IntoIterator<Item = Self>>(profiles: I) -> Self {
        let mut chips: Vec<ChipLaunches> = Vec::new();
        for chip in profiles.into_iter().flat_map(|profile| profile.chips) {
            match chips.iter_mut().find(|earlier| earlier.name == chip.name) {
                Some(earlier) => earlier.launches.extend(chip.launches),
                None => chips.push(chip),
            }
        }
        Self::new(chips)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let microseconds = |time: Duration| time.as_secs_f64() * 1e6;
        let total = microseconds(self.time());
        writeln!(f, "{:<14} {:>8} {:>12} {:>6}", "operation", "launches", "time (us)", "share")?;
        for OperationTime { name, launches, time, .. } in &self.operations {
            let time = microseconds(*time);
            writeln!(f, "{name:<14} {launches:>8} {time:>12.1} {:>5.1}%", 100.0 * time / total)?;
        }
        let launches = self.launches().len();
        write!(f, "{:<14} {launches:>8} {total:>12.1}", "total")
    }
}
