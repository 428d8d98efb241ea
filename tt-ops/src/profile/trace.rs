//! A profile in the JSON of Chrome's Trace Event Format, which Perfetto opens.
//!
//! Each chip is a process with one thread, on which the labels nest around the launches. A chip's launches follow each
//! other after their overhead. A collective starts when the last chip has come to it.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::labels::LabelText;
use super::{ChipLaunches, LaunchTime};

pub(super) fn write(chips: &[ChipLaunches], out: impl Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut separator = "";
    for (pid, (chip, starts)) in (1..).zip(chips.iter().zip(start_times(chips))) {
        let name = json!({ "ph": "M", "name": "process_name", "args": { "name": chip.name } });
        let launches = chip.launches.iter().zip(&starts).map(|(launch, start)| launch_event(launch, *start));
        for mut event in [name].into_iter().chain(label_events(&chip.launches, &starts)).chain(launches) {
            event["pid"] = pid.into();
            event["tid"] = pid.into();
            write!(out, "{separator}\n{event}")?;
            separator = ",";
        }
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

/// For each chip, when the overhead of each launch begins.
fn start_times(chips: &[ChipLaunches]) -> Vec<Vec<Duration>> {
    let mut starts = vec![Vec::new(); chips.len()];
    let mut meeting = Duration::ZERO;
    // Each round takes every chip up to its next collective, and then all of them through that.
    while chips.iter().zip(&starts).any(|(chip, starts)| starts.len() < chip.launches.len()) {
        let round_start = meeting;
        for (chip, starts) in chips.iter().zip(&mut starts) {
            let mut clock = round_start;
            for launch in chip.launches[starts.len()..].iter().take_while(|launch| !launch.is_collective) {
                starts.push(clock);
                clock += launch.overhead + launch.time;
            }
            meeting = meeting.max(clock);
        }
        let collective_start = meeting;
        for (chip, starts) in chips.iter().zip(&mut starts) {
            if let Some(collective) = chip.launches.get(starts.len()) {
                starts.push(collective_start);
                meeting = meeting.max(collective_start + collective.overhead + collective.time);
            }
        }
    }
    starts
}

/// A slice for each run of launches under one use of a label. The outer ones come first.
fn label_events(launches: &[LaunchTime], starts: &[Duration]) -> Vec<Value> {
    let mut slices: Vec<(&LabelText, Duration, Duration)> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    for (launch, &start) in launches.iter().zip(starts) {
        let kept = open.iter().zip(&launch.labels).take_while(|(slice, label)| Arc::ptr_eq(slices[**slice].0, label));
        open.truncate(kept.count());
        for label in &launch.labels[open.len()..] {
            open.push(slices.len());
            slices.push((label, start, start));
        }
        for &slice in &open {
            slices[slice].2 = start + launch.overhead + launch.time;
        }
    }
    let event = |(label, start, end): (&LabelText, Duration, Duration)| json!({ "ph": "X", "cat": "label", "name": **label, "ts": microseconds(start), "dur": microseconds(end - start) });
    slices.into_iter().map(event).collect()
}

fn launch_event(launch: &LaunchTime, start: Duration) -> Value {
    json!({
        "ph": "X", "cat": "launch", "name": launch.operation,
        "ts": microseconds(start + launch.overhead), "dur": microseconds(launch.time),
        "args": {
            "tensors": launch.tensors,
            "cores": launch.cores,
            "bottleneck": launch.bottleneck.name(),
            "roofline_us": microseconds(launch.roofline.time()),
            "roofline_distance": (100.0 * launch.roofline_distance()).round() / 100.0,
        },
    })
}

fn microseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}
