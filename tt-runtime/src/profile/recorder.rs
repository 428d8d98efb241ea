//! What the engine counts as it runs. Without a history, that is a few additions for each effect.

use tt_kernel_ir::Location;
use tt_kernel_ir::ir::{Function, Loc, Side};

use super::Line;
use super::history::History;
use super::span::{Activity, Cause, LineId, RingId, Span};
use crate::launch::{BufferId, CoreId, KernelId, Placed, PlacedKernel};
use crate::noc::Cycle;
use crate::order::CORE_THREADS;

#[derive(Clone, Copy, Default)]
struct Counter {
    busy: Cycle,
    stalled: Cycle,
    /// The last one. An effect has several only if it chooses its buffer as it runs.
    cause: Option<Cause>,
}

pub(crate) struct Recorder {
    lines: Vec<Counter>,
    buffers: usize,
    /// By ring: how long it was starved, and how long full.
    waits: Vec<[Cycle; 2]>,
    history: Option<History>,
}

impl Recorder {
    pub fn new(placed: &Placed<'_>) -> Self {
        let rings = placed.cores.len() * placed.buffers.len();
        Self {
            lines: vec![Counter::default(); placed.kernels.iter().map(line_count).sum()],
            buffers: placed.buffers.len(),
            waits: vec![[0; 2]; rings],
            history: placed.settings.trace.then(|| History::new(placed.cores.len() * CORE_THREADS, rings)),
        }
    }

    /// A kernel's first line. All cores that run the kernel share its counters.
    pub fn first_line(placed: &Placed<'_>, kernel: KernelId) -> LineId {
        LineId::new(placed.kernels[..kernel.index()].iter().map(line_count).sum())
    }

    #[inline(always)]
    pub fn ring(&self, core: CoreId, buffer: BufferId) -> RingId {
        RingId::new(core.index() * self.buffers + buffer.index())
    }

    #[inline]
    pub fn add_instructions(&mut self, line: LineId, cycles: Cycle) {
        self.lines[line].busy += cycles;
    }

    #[inline(always)]
    pub fn add(&mut self, span: Span) {
        let counter = &mut self.lines[span.line];
        let cycles = span.end - span.start;
        match span.activity {
            Activity::Work => counter.busy += cycles,
            Activity::Stall(cause) => {
                counter.stalled += cycles;
                counter.cause = Some(cause);
                if let Cause::Starved(buffer) | Cause::Full(buffer) = cause {
                    let ring = self.ring(span.thread.core(), buffer);
                    self.waits[ring][usize::from(matches!(cause, Cause::Full(_)))] += cycles;
                }
            }
        }
        if let Some(history) = &mut self.history {
            history.add_span(span);
        }
    }

    /// A push or pop.
    #[inline(always)]
    pub fn add_pages(&mut self, core: CoreId, buffer: BufferId, side: Side, count: u32, time: Cycle) {
        let ring = self.history.is_some().then(|| self.ring(core, buffer));
        if let Some((history, ring)) = self.history.as_mut().zip(ring) {
            let change = if side == Side::Back { i64::from(count) } else { -i64::from(count) };
            history.add_pages(ring, time, change);
        }
    }

    /// How long one buffer of one core was starved, and how long full.
    pub fn waits(&self, ring: RingId) -> [Cycle; 2] {
        self.waits[ring]
    }

    /// The lines that took any time.
    pub fn lines(&self, placed: &Placed<'_>) -> Vec<Line> {
        let places = KernelId::enumerate(&placed.kernels)
            .flat_map(|(id, kernel)| Loc::all(&kernel.function().origins).map(move |loc| (id, kernel.function(), loc)));
        let counted =
            LineId::enumerate(&self.lines).zip(places).filter(|((_, counter), _)| counter.busy + counter.stalled > 0);
        let lines = counted.map(|((id, counter), (kernel, function, loc))| Line {
            id,
            kernel,
            location: own_location(function, loc).clone(),
            busy: counter.busy,
            stall: counter.cause.map(|cause| (cause, counter.stalled)),
        });
        lines.collect()
    }

    pub fn take_history(&mut self) -> Option<History> {
        self.history.take()
    }
}

fn line_count(kernel: &PlacedKernel) -> usize {
    kernel.function().origins.len()
}

/// The innermost of `loc` and the calls that led to it which lies in the kernel's own file.
fn own_location(function: &Function, loc: Loc) -> &Location {
    let file = &function.location(function.loc).file;
    let calls = std::iter::successors(Some(loc), |loc| function.origins[*loc].call);
    calls.map(|loc| function.location(loc)).find(|location| location.file == *file).unwrap_or(function.location(loc))
}
