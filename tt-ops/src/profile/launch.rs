//! What a profile keeps of one launch.

use std::fmt::Write;
use std::time::Duration;

use tt_runtime::{Bottleneck, Placement, Report, Roofline};

use super::labels::{LabelText, OpenLabels};

/// One launch of a [`Profile`](super::Profile).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchTime {
    /// The name of its operation, such as `matmul`.
    pub operation: String,
    /// Its tensors, such as `x 32x64 bf16, y 32x64 bf16 in L1`. Those that it writes over the NoC come last.
    pub tensors: String,
    /// How many cores it ran on.
    pub cores: u32,
    /// Its predicted cycles.
    pub cycles: u64,
    /// Those at the chip's clock.
    pub time: Duration,
    /// What the card takes to start it, on top of `time`.
    pub overhead: Duration,
    /// The least time that its work could take.
    pub roofline: Roofline,
    /// What limits it.
    pub bottleneck: Bottleneck,
    pub(super) labels: Vec<LabelText>,
    /// Whether all chips of a mesh ran it together.
    pub(super) is_collective: bool,
}

impl LaunchTime {
    pub(crate) fn new(operation: &str, report: &Report, labels: &OpenLabels) -> Self {
        Self {
            operation: operation.into(),
            tensors: describe_tensors(report),
            cores: report.cores().len() as u32,
            cycles: report.cycles(),
            time: report.time(),
            overhead: report.launch_overhead(),
            roofline: report.roofline(),
            bottleneck: report.bottleneck(),
            labels: labels.current(),
            is_collective: false,
        }
    }

    pub(crate) fn collective(self) -> Self {
        Self { is_collective: true, ..self }
    }

    /// The [labels](crate::Context::label) that it ran under, the outermost first.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().map(|label| &**label)
    }

    /// Its time as a multiple of its roofline's.
    pub fn roofline_distance(&self) -> f64 {
        self.time.div_duration_f64(self.roofline.time())
    }
}

fn describe_tensors(report: &Report) -> String {
    let mut text = String::new();
    let mut tensors: Vec<_> = report.tensors().iter().collect();
    tensors.sort_by_key(|tensor| tensor.bytes_written > 0);
    for tensor in tensors {
        let separator = if text.is_empty() { "" } else { ", " };
        let sides: Vec<_> = tensor.shape.iter().map(usize::to_string).collect();
        let shape = if sides.is_empty() { "scalar".into() } else { sides.join("x") };
        let place = match tensor.placement {
            Placement::Dram => "",
            Placement::DramSharded(_) => " sharded in DRAM",
            Placement::L1 => " in L1",
            Placement::Sharded(_) => " sharded",
        };
        write!(text, "{separator}{} {shape} {}{place}", tensor.name, tensor.format).expect("a string takes any text");
    }
    text
}
