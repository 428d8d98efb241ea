//! The workloads. A new one is a module here and a row of `WORKLOADS`.

mod all_to_all;
mod compute;
mod dram;
mod fabric;
pub mod matmul;
mod multicast;
mod stream;
pub mod streaming;

use std::path::Path;

use tt_examples::Result;
use tt_export::Export;
use tt_runtime::__private::Rates;
use tt_runtime::{Cluster, Core, Device, Launch, Report};

use crate::calibrate::parameters::Parameters;
use crate::calibrate::score::percentile;

/// Builds the program that a row's parameters describe, and times it.
pub type Workload = fn(&Parameters, Query<'_>) -> Result<Prediction>;

/// The workload of the rows that measure an operation of TT-NN.
pub const TTNN_OPERATION: &str = "ttnn_op";

const WORKLOADS: &[(&str, Workload)] = &[
    ("matmul_2d_mcast", matmul::predict),
    ("l1_read", stream::l1_read),
    ("l1_write", stream::l1_write),
    ("l1_multicast", multicast::predict),
    ("l1_all_to_all_write", all_to_all::predict),
    ("dram_read", dram::read),
    ("dram_write", dram::write),
    ("matmul_tiles_loop", compute::matmul_loop),
    ("sfpu_unary", compute::vector_operation),
    (TTNN_OPERATION, streaming::predict),
    ("fabric_unicast_ping", fabric::ping),
    ("fabric_stream", fabric::stream),
];

pub fn find(name: &str) -> Result<Workload> {
    let found = WORKLOADS.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
    found.map(|(_, workload)| *workload).ok_or_else(|| "no program is written for this workload".into())
}

/// What is asked of a workload.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub metric: &'a str,
    pub extras: Extras<'a>,
}

/// What is wanted of a workload's launches, besides their time.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// Whether they record a timeline.
    pub trace: bool,
    /// The folder that the last is exported to.
    pub export: Option<&'a Path>,
}

impl Query<'_> {
    fn verify(self, device: &Device, launch: Launch<'_>) -> Result<Report> {
        if let Some(folder) = self.extras.export {
            Export::new(device, &launch)?.write(folder)?;
        }
        Ok(device.verify(launch.trace(self.extras.trace)).into_result()?)
    }

    fn verify_on_chips<'a>(self, cluster: &Cluster, launches: impl Iterator<Item = Launch<'a>>) -> Result<Report> {
        if self.extras.export.is_some() {
            return Err("a program that spans chips cannot be exported; choose another row with `--only`".into());
        }
        Ok(cluster.verify(launches.map(|launch| launch.trace(self.extras.trace))).into_result()?)
    }
}

/// What a workload predicts, on the clock of its chip.
#[derive(Clone, Copy)]
pub enum Quantity {
    Cycles(f64),
    BytesPerCycle(f64),
}

pub struct Prediction {
    quantity: Quantity,
    clock_mhz: u32,
    /// Of its launch, or of the last if it had several.
    pub report: Report,
}

impl Prediction {
    fn new(quantity: Quantity, device: &Device, report: Report) -> Self {
        Self { quantity, clock_mhz: device.chip().clock_mhz(), report }
    }

    /// A metric of a launch in which each of `cores` moves `bytes`.
    fn of_transfers(query: Query<'_>, device: &Device, launch: Launch<'_>, cores: &[Core], bytes: u64) -> Result<Self> {
        let report = query.verify(device, launch)?;
        // These benchmarks start their clocks inside the kernel.
        let start_up = Rates::of(device.chip().arch()).start_up;
        let cycles = (report.cycles() - start_up) as f64;
        let ends: Vec<_> =
            cores.iter().filter_map(|core| Some((report.core_cycles(*core)? - start_up) as f64)).collect();
        let quantity = match query.metric {
            "duration" | "slowest_core_duration" => Quantity::Cycles(cycles),
            "median_core_duration" => Quantity::Cycles(percentile(&ends, 0.5)),
            "bandwidth" | "aggregate_bandwidth" => Quantity::BytesPerCycle(bytes as f64 * cores.len() as f64 / cycles),
            _ => return unknown_metric(query.metric),
        };
        Ok(Self::new(quantity, device, report))
    }

    pub fn in_unit(&self, unit: &str) -> Result<f64> {
        let cycles_per_ns = f64::from(self.clock_mhz) / 1000.0;
        match (self.quantity, unit.to_lowercase().as_str()) {
            (Quantity::Cycles(value), "cycles") | (Quantity::BytesPerCycle(value), "b/cycle") => Ok(value),
            (Quantity::Cycles(cycles), "ns") => Ok(cycles / cycles_per_ns),
            (Quantity::Cycles(cycles), "us" | "µs") => Ok(cycles / cycles_per_ns / 1e3),
            (Quantity::Cycles(cycles), "ms") => Ok(cycles / cycles_per_ns / 1e6),
            (Quantity::BytesPerCycle(bytes), "gb/s") => Ok(bytes * cycles_per_ns),
            _ => Err(format!("the metric cannot be given in `{unit}`").into()),
        }
    }
}

fn unknown_metric<T>(metric: &str) -> Result<T> {
    Err(format!("this workload has no metric `{metric}`").into())
}
