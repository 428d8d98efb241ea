//! Predicted device time, by operation.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use tt_runtime::Report;

/// The predicted device time of a run of operations, without the host's time between launches. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile(Vec<OperationTime>);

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
}

impl Profile {
    /// The operations, the longest first.
    pub fn operations(&self) -> &[OperationTime] {
        &self.0
    }

    /// The time of them all.
    pub fn time(&self) -> Duration {
        self.0.iter().map(|operation| operation.time).sum()
    }

    pub(crate) fn record(&mut self, name: &str, report: &Report) {
        let index = self.0.iter().position(|operation| operation.name == name).unwrap_or_else(|| {
            self.0.push(OperationTime { name: name.into(), launches: 0, cycles: 0, time: Duration::ZERO });
            self.0.len() - 1
        });
        let operation = &mut self.0[index];
        operation.launches += 1;
        operation.cycles += report.cycles();
        operation.time += report.time();
        self.0.sort_by_key(|operation| Reverse(operation.cycles));
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let microseconds = |time: Duration| time.as_secs_f64() * 1e6;
        let total = microseconds(self.time());
        writeln!(f, "{:<14} {:>8} {:>12} {:>6}", "operation", "launches", "time (us)", "share")?;
        for OperationTime { name, launches, time, .. } in &self.0 {
            let time = microseconds(*time);
            writeln!(f, "{name:<14} {launches:>8} {time:>12.1} {:>5.1}%", 100.0 * time / total)?;
        }
        let launches: u64 = self.0.iter().map(|operation| operation.launches).sum();
        write!(f, "{:<14} {launches:>8} {total:>12.1}", "total")
    }
}
