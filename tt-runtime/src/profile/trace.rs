//! The history of a launch in the JSON of Chrome's Trace Event Format, which Perfetto opens.
//!
//! Each core is a process, with a thread for each of its units and a counter for each buffer.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde_json::{Value, json};
use tt_kernel_ir::ir::Role;

use super::history::History;
use super::{Activity, Profile, Unit};
use crate::noc::Cycle;
use crate::order::Thread;

impl Profile {
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        let Some(history) = &self.history else {
            let message = "the launch recorded no timeline; ask for one with `Launch::trace(true)`";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        };
        let mut out = io::BufWriter::new(out);
        let about = json!({ "launch": self.name, "board": self.chip.board().to_string(), "cycles": self.cycles });
        write!(out, r#"{{"displayTimeUnit":"ns","otherData":{about},"traceEvents":["#)?;
        let cut = history.cut.map(|cut| {
            let name = "the timeline is full: later events are missing";
            json!({ "ph": "i", "s": "g", "name": name, "ts": self.microseconds(cut) })
        });
        let events = self.names(history).chain(self.slices(history)).chain(self.counters(history)).chain(cut);
        for (index, event) in events.enumerate() {
            write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }

    fn names(&self, history: &History) -> impl Iterator<Item = Value> {
        let processes = (self.first_core.index() + 1..).zip(&self.cores).map(|(pid, core)| {
            json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": format!("core {core}") } })
        });
        let tracks: BTreeMap<_, _> = history.spans.iter().map(|span| (track(span.thread, span.unit), span)).collect();
        processes.chain(tracks.into_iter().map(|((pid, tid), span)| {
            let kernel = &self.kernels[self.task(span.thread).kernel];
            let unit = match (span.unit, kernel.role) {
                (Unit::Processor, Role::Reader) => "reader",
                (Unit::Processor, Role::Compute) => "compute",
                (Unit::Processor, _) => "writer",
                (Unit::Unpack, _) => "unpack",
                (Unit::Math, _) => "math",
                (Unit::Pack, _) => "pack",
            };
            let name = format!("{unit}: {}", kernel.name);
            json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": { "name": name } })
        }))
    }

    fn slices(&self, history: &History) -> impl Iterator<Item = Value> {
        let locations: HashMap<_, _> = self.lines.iter().map(|line| (line.id, &line.location)).collect();
        history.spans.iter().filter_map(move |span| {
            let (location, (pid, tid)) = (locations.get(&span.line)?, track(span.thread, span.unit));
            let source = format!("{}:{}", location.file, location.line);
            let (category, name) = match span.activity {
                Activity::Work if location.text.is_empty() => ("work", source.clone()),
                Activity::Work => ("work", location.text.trim().into()),
                Activity::Stall(cause) => ("stall", format!("waits for {}", self.describe(cause))),
            };
            // From the rounded ends, so that neighbours never overlap.
            let duration = (self.nanoseconds(span.end) - self.nanoseconds(span.start)) as f64 / 1000.0;
            Some(json!({
                "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
                "ts": self.microseconds(span.start), "dur": duration,
                "args": { "source": source, "cycles": span.end - span.start },
            }))
        })
    }

    fn counters(&self, history: &History) -> impl Iterator<Item = Value> {
        self.rings.iter().flat_map(move |ring| {
            let mut handovers = history.handovers[ring.id].clone();
            handovers.retain(|(time, _)| history.cut.is_none_or(|cut| *time < cut));
            handovers.sort_by_key(|(time, _)| *time);
            let (name, (pid, _)) = (&self.buffers[ring.buffer].name, track(ring.producer, Unit::Processor));
            handovers.into_iter().scan(0, move |pages, (time, change)| {
                *pages += change;
                let time = self.microseconds(time);
                Some(json!({ "ph": "C", "name": name, "pid": pid, "ts": time, "args": { "pages": *pages } }))
            })
        })
    }

    fn nanoseconds(&self, cycles: Cycle) -> u64 {
        cycles * 1000 / u64::from(self.chip.clock_mhz())
    }

    fn microseconds(&self, cycles: Cycle) -> f64 {
        self.nanoseconds(cycles) as f64 / 1000.0
    }
}

/// The process and thread ids of a unit. Perfetto keeps 0 for itself, and takes a thread whose id is a process's for
/// that process's main thread.
fn track(thread: Thread, unit: Unit) -> (usize, usize) {
    const FIRST_THREAD_ID: usize = 100_000;
    (thread.core().index() + 1, FIRST_THREAD_ID + thread.index() * Unit::COUNT + unit as usize)
}
