//! Timing: when each unit of a core does its part of an effect.
//!
//! A task keeps its own time, and may run ahead of the event queue while it stays on its core. That is sound because
//! each push and pop carries its time to the other end. The NoCs are timed by [`crate::noc`], and the routers by
//! [`crate::fabric`]. This job decides nothing but cycles: it cannot block a kernel or find a mistake.

mod pipeline;
mod processor;

use tt_kernel_ir::ir::Loc;

use self::pipeline::Pipeline;
use crate::chip::CoreTiming;
use crate::launch::{KernelId, Placed};
use crate::noc::{Cycle, Times, TransferKind};
use crate::order::{ComputeSync, Thread};
use crate::profile::{Activity, Cause, LineId, Recorder, Span, Unit};

/// The clocks of a task's units, and what they are set up for.
pub(super) struct Timeline {
    costs: &'static CoreTiming,
    thread: Thread,
    /// How the threads of a compute kernel wait for each other. A reader or writer has none.
    sync: Option<ComputeSync>,
    /// Where the recorder counts this kernel's lines.
    first_line: LineId,
    /// When each unit is free. A reader or writer has only its processor.
    clocks: [Cycle; Unit::COUNT],
    /// How long each unit has worked.
    pub busy: [Cycle; Unit::COUNT],
    /// The part of math's work that is neither a call nor set-up.
    pub pure_math: Cycle,
    pipeline: Pipeline,
    /// The cycles that the unpacker has yet to lose to others that use L1.
    conflicts: Cycle,
    /// Whether it has stored to L1 since it last made sure that its stores had arrived.
    has_stored: bool,
    last_transfer: Option<TransferKind>,
    /// Whether its last two transfers had the same far end.
    is_streaming: bool,
}

impl Timeline {
    pub fn new(placed: &Placed<'_>, kernel: KernelId, thread: Thread, sync: Option<ComputeSync>) -> Self {
        Self {
            costs: &placed.device.chip().spec().core,
            thread,
            sync,
            first_line: Recorder::first_line(placed, kernel),
            clocks: [0; Unit::COUNT],
            busy: [0; Unit::COUNT],
            pure_math: 0,
            conflicts: 0,
            pipeline: Pipeline::new(
                placed.kernels[kernel].dst_mode(),
                placed.settings.fidelity,
                placed.uses_half_slots(&placed.kernels[kernel]),
            ),
            has_stored: false,
            last_transfer: None,
            is_streaming: false,
        }
    }

    #[inline]
    pub fn now(&self) -> Cycle {
        self.clocks[Unit::Processor as usize]
    }

    pub fn end(&self) -> Cycle {
        self.clocks.into_iter().fold(0, Cycle::max)
    }

    /// Later chips, and a shuffled schedule, start tasks late.
    #[inline]
    pub fn start_no_earlier_than(&mut self, time: Cycle) {
        self.clocks[Unit::Processor as usize] = self.now().max(time);
    }

    pub fn note_store(&mut self) {
        self.has_stored = true;
    }

    #[inline(always)]
    pub fn note_transfer(&mut self, kind: TransferKind) {
        self.is_streaming = match (self.last_transfer, kind) {
            // The common cases, spelled out so that they are inlined.
            (Some(TransferKind::Read { from: last }), TransferKind::Read { from }) => last == from,
            (Some(TransferKind::Write { to: last }), TransferKind::Write { to }) => last == to,
            (last, _) => last == Some(kind),
        };
        self.last_transfer = Some(kind);
    }

    /// Transfers that start before this time must be on the network before the task's next one.
    ///
    /// The slack lets a kernel issue a few in one turn. It is far below a transfer's latency, and the same on every run.
    #[inline]
    pub fn transfer_horizon(&self, is_shuffled: bool) -> Cycle {
        const SLACK: Cycle = 48;
        // Packets of one route, booked back to back, would keep others out of the gaps between them.
        if self.is_streaming || is_shuffled { self.now() } else { self.now().saturating_sub(SLACK) }
    }
}

/// Moves a timeline on, and counts the time for the line of one effect.
pub(super) struct Timer<'a> {
    timeline: &'a mut Timeline,
    recorder: &'a mut Recorder,
    line: LineId,
}

impl<'a> Timer<'a> {
    #[inline(always)]
    pub fn new(timeline: &'a mut Timeline, recorder: &'a mut Recorder, loc: Loc) -> Self {
        let line = timeline.first_line.plus(loc);
        Self { timeline, recorder, line }
    }

    #[inline(always)]
    fn clock(&mut self, unit: Unit) -> &mut Cycle {
        &mut self.timeline.clocks[unit as usize]
    }

    /// Keeps `unit` at work for `cycles`, from `start` or as soon after as it is free.
    #[inline(always)]
    fn occupy(&mut self, unit: Unit, start: Cycle, cycles: Cycle) {
        let start = start.max(*self.clock(unit));
        self.timeline.busy[unit as usize] += cycles;
        self.note(unit, Activity::Work, start, start + cycles);
    }

    /// Holds `unit` until `end`.
    #[inline(always)]
    fn stall(&mut self, unit: Unit, cause: Cause, end: Cycle) {
        let start = *self.clock(unit);
        if end > start {
            self.note(unit, Activity::Stall(cause), start, end);
        }
    }

    #[inline(always)]
    fn note(&mut self, unit: Unit, activity: Activity, start: Cycle, end: Cycle) {
        *self.clock(unit) = end;
        self.recorder.add(Span { thread: self.timeline.thread, line: self.line, unit, activity, start, end });
    }
}

/// The times of a stream of transfers that complete in order.
#[derive(Default)]
pub(super) struct StreamTimes {
    /// When its last transfer lands.
    pub landed: Cycle,
    /// When its barrier can pass.
    pub done: Cycle,
}

impl StreamTimes {
    /// Adds the source of a transfer, which is free once it is sent.
    #[inline(always)]
    pub fn add_source(&mut self, times: Times) {
        self.add(times.sent, times.sent);
    }

    /// Adds a transfer, which lands no earlier than the one before it.
    #[inline(always)]
    pub fn add(&mut self, landed: Cycle, acknowledged: Cycle) {
        self.landed = self.landed.max(landed);
        self.done = self.done.max(acknowledged).max(self.landed);
    }
}
