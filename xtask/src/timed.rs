//! Predicting the time of operations without their data.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tt_ops::{Board, Context, Device, Launch, Report, Result};

/// A context that verifies each launch in place of running it, so that its results hold nothing.
pub struct Stopwatch {
    pub context: Context,
    reports: Arc<Mutex<Vec<Report>>>,
}

/// The launches of some operations.
pub struct Lap(pub Vec<Report>);

impl Stopwatch {
    pub fn open(board: Board) -> Result<Self> {
        Self::with_runner(board, |device, launch| device.verify(launch).into_result())
    }

    /// One that does run each launch, for operations whose data steer them.
    pub fn with_data(board: Board) -> Result<Self> {
        Self::with_runner(board, |device, launch| device.run(launch))
    }

    fn with_runner(board: Board, runner: fn(&Device, Launch<'_>) -> Result<Report>) -> Result<Self> {
        let reports = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&reports);
        let context = Context::with_runner(Device::open(board)?, move |device, _, launch| {
            let report = runner(device, launch)?;
            kept.lock().expect("nothing panics while it holds the reports").push(report.clone());
            Ok(report)
        });
        Ok(Self { context, reports })
    }

    /// The launches since the last call.
    pub fn lap(&self) -> Lap {
        Lap(std::mem::take(&mut self.reports.lock().expect("nothing panics while it holds the reports")))
    }
}

impl Lap {
    /// From the start of the first launch's kernels to the end of the last one's. So two launches pay for the gap
    /// between them.
    pub fn time(&self) -> Duration {
        let gaps: Duration = self.0.iter().skip(1).map(Report::launch_overhead).sum();
        self.0.iter().map(Report::time).sum::<Duration>() + gaps
    }
}

pub fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
