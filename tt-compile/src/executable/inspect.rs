//! A compiled model as text.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;
use std::time::Duration;

use tt_runtime::__private::TensorSpec;
use tt_runtime::Chip;

use super::{Executable, MemoryUse};
use crate::error::printable;

/// The most rows of the chart of memory.
const CHART_ROWS: usize = 24;
const BAR_WIDTH: u64 = 20;

/// A part of what [`Executable::inspect`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Section {
    /// The board, the counts, and the predicted time by operation.
    Summary,
    /// The inputs and outputs, in the model and on the device.
    Signature,
    /// The graph after the compiler's passes.
    Graph,
    /// Each step: its nodes, what fused and why something did not, its plan, its launches and their predicted time.
    Steps,
    /// DRAM and L1 over time.
    Memory,
    /// Each distinct program on one line.
    Programs,
    /// Each distinct program with its kernels.
    Kernels,
}

impl Executable {
    /// One section, as lines of text for people. Its form may change.
    pub fn inspect(&self, section: Section) -> String {
        let text = Inspection { model: self, section }.to_string();
        // A file may hold any text.
        text.replace(|letter: char| letter.is_control() && letter != '\n', "?")
    }
}

struct Inspection<'a> {
    model: &'a Executable,
    section: Section,
}

impl Display for Inspection<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let model = self.model;
        match self.section {
            Section::Summary => summary(model, f),
            Section::Signature => signature(model, f),
            Section::Graph => f.write_str(&model.contents.manifest.graph),
            Section::Steps => steps(model, f),
            Section::Memory => memory(model, f),
            Section::Programs => programs(model, false, f),
            Section::Kernels => programs(model, true, f),
        }
    }
}

fn summary(model: &Executable, f: &mut Formatter<'_>) -> fmt::Result {
    let manifest = &model.contents.manifest;
    let launches = model.profile.launches().len();
    let peak = peak(&model.memory);
    writeln!(f, "board           {}", model.board)?;
    writeln!(f, "steps           {}", manifest.steps.len())?;
    writeln!(f, "launches        {launches}, of {} programs, all verified", manifest.programs.len())?;
    writeln!(f, "weights         {}", bytes(model.contents.weights.len() as u64))?;
    writeln!(f, "most DRAM       {}", bytes(peak.dram))?;
    writeln!(f, "predicted time  {}", microseconds(model.profile.time()))
}

fn signature(model: &Executable, f: &mut Formatter<'_>) -> fmt::Result {
    let manifest = &model.contents.manifest;
    for (input, keyword) in manifest.inputs.iter().zip(model.python_names()) {
        let spec = input.tensor.map(|tensor| &manifest.tensors[tensor].spec);
        let renamed = if keyword == input.name { String::new() } else { format!("; `{keyword}` in Python") };
        writeln!(f, "input `{}`: {}; {}{renamed}", printable(&input.name), input.ty, on_device(spec))?;
    }
    for (name, value) in &model.fixed_inputs {
        writeln!(f, "input `{}`: {}; fixed as {value:?}", printable(name), value.ty())?;
    }
    for (number, output) in manifest.outputs.iter().enumerate() {
        let spec = output.view.as_ref().map(|(_, spec)| spec);
        writeln!(f, "output {number}, `{}`: {}; {}", printable(&output.name), output.ty, on_device(spec))?;
    }
    Ok(())
}

fn on_device(spec: Option<&TensorSpec>) -> String {
    let Some(TensorSpec { shape, format, tile_rows, placement }) = spec else { return "empty".into() };
    format!("on the device {format}{shape:?} in {}, {placement}", if tile_rows.is_some() { "tiles" } else { "rows" })
}

/// The launches of each step, counted over all steps.
fn launch_ranges(model: &Executable) -> Vec<Range<usize>> {
    let lengths = model.contents.manifest.steps.iter().map(|step| step.launches.len());
    lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len)..*end)).collect()
}

fn steps(model: &Executable, f: &mut Formatter<'_>) -> fmt::Result {
    let manifest = &model.contents.manifest;
    for (number, (step, range)) in manifest.steps.iter().zip(launch_ranges(model)).enumerate() {
        let times = &model.profile.launches()[range.clone()];
        let cost = match times {
            [] => "no launch".into(),
            _ => microseconds(times.iter().map(|launch| launch.time).sum()),
        };
        writeln!(f, "step {number}: {}, {cost}", step.name)?;
        let mut origins: Vec<_> = step.origins.iter().map(String::as_str).collect();
        origins.dedup();
        if !origins.is_empty() {
            writeln!(f, "  from {}", origins.join(", "))?;
        }
        for line in step.nodes.iter().chain(&step.notes) {
            writeln!(f, "  {line}")?;
        }
        for ((launch, time), used) in step.launches.iter().zip(times).zip(&model.memory[range]) {
            let programs: Vec<_> = manifest.calls[launch.call].groups.iter().map(|it| it.program.to_string()).collect();
            let cores = if time.cores == 1 { "1 core".into() } else { format!("{} cores", time.cores) };
            write!(f, "  launch `{}`, program {}, on {cores}: ", time.operation, programs.join(" and "))?;
            writeln!(f, "{}, {} of buffers; {}", microseconds(time.time), bytes(used.l1_buffers), time.tensors)?;
        }
    }
    Ok(())
}

fn peak(uses: &[MemoryUse]) -> MemoryUse {
    let fullest = uses.iter().max_by_key(|used| used.l1_tensors + used.l1_buffers).copied().unwrap_or_default();
    MemoryUse { dram: uses.iter().map(|used| used.dram).fold(0, u64::max), ..fullest }
}

fn memory(model: &Executable, f: &mut Formatter<'_>) -> fmt::Result {
    let usable = u64::from(Chip::new(model.board).usable_l1_bytes());
    let most_dram = peak(&model.memory).dram.max(1);
    let bar = |mark: &str, part: u64, whole: u64| mark.repeat((part * BAR_WIDTH).div_ceil(whole) as usize);
    writeln!(f, "The most in each run of steps. A core has {} of L1: # is tensors, + buffers.", bytes(usable))?;
    writeln!(f, "{:<13} {:>12} {:>10} {:<20}  {:>10} {:>10}", "steps", "from", "DRAM", "", "L1 tensors", "L1 buffers")?;
    let mut ranges: Vec<_> = launch_ranges(model).into_iter().enumerate().collect();
    ranges.retain(|(_, launches)| !launches.is_empty());
    let mut start = Duration::ZERO;
    for run in ranges.chunks(ranges.len().div_ceil(CHART_ROWS).max(1)) {
        let ((first, opening), (last, closing)) = (&run[0], &run[run.len() - 1]);
        let launches = opening.start..closing.end;
        let MemoryUse { dram, l1_tensors, l1_buffers } = peak(&model.memory[launches.clone()]);
        let steps = if first == last { first.to_string() } else { format!("{first}-{last}") };
        write!(f, "{steps:<13} {:>12} {:>10} {:<20}", microseconds(start), bytes(dram), bar("#", dram, most_dram))?;
        write!(f, "  {:>10} {:>10} ", bytes(l1_tensors), bytes(l1_buffers))?;
        writeln!(f, "{}{}", bar("#", l1_tensors, usable), bar("+", l1_buffers, usable))?;
        start += model.profile.launches()[launches].iter().map(|launch| launch.time).sum();
    }
    Ok(())
}

fn programs(model: &Executable, with_kernels: bool, f: &mut Formatter<'_>) -> fmt::Result {
    let manifest = &model.contents.manifest;
    let mut counts = vec![0; manifest.programs.len()];
    for launch in manifest.steps.iter().flat_map(|step| &step.launches) {
        for group in &manifest.calls[launch.call].groups {
            counts[group.program] += 1;
        }
    }
    for (number, (program, count)) in model.contents.programs.iter().zip(counts).enumerate() {
        let kernels: Vec<_> = program.kernels.iter().map(|kernel| kernel.function.name.as_str()).collect();
        let launches = if count == 1 { "1 launch".into() } else { format!("{count} launches") };
        writeln!(f, "program {number}, `{}`, in {launches}: {}", program.name, kernels.join(", "))?;
        if with_kernels {
            for line in program.to_string().lines() {
                // A stored program has no lines of source to point at.
                let code = line.strip_suffix(":0").and_then(|line| line.rsplit_once(" // "));
                writeln!(f, "{}", code.map_or(line, |(code, _)| code.trim_end()))?;
            }
            writeln!(f)?;
        }
    }
    Ok(())
}

fn microseconds(time: Duration) -> String {
    format!("{:.1} us", time.as_secs_f64() * 1e6)
}

fn bytes(count: u64) -> String {
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| count >> shift > 0);
    unit.map_or(format!("{count} B"), |(shift, unit)| format!("{:.1} {unit}", count as f64 / (1_u64 << shift) as f64))
}
