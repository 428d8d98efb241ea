//! Runs one task until it has to stop, and hands each of its effects to the part of the engine that models it.

use std::slice;

use tt_kernel_ir::ir::{Bounded, Loc, Op, Side};
use tt_kernel_ir::machine::{Effect, Reg, Stop};
use tt_kernel_ir::unknown::{self, Origin};
use tt_kernel_ir::{Code, Diagnostic};

use super::state::{Event, State, StatedLoad, Task, Unchecked, World};
use crate::error::Error;
use crate::launch::Binding;
use crate::order::{Access, AccessKind, Change, Predicate, Stamp};

/// Why an effect did not complete.
pub(super) enum Halt {
    /// Earlier events come first. The effect has done nothing, and is tried again.
    Yield,
    /// Likewise, once what the task's state names has happened.
    Blocked,
    /// A mistake. The line of the effect is added to it.
    Fault(Box<Diagnostic>),
    /// An operand depends on data that this run lacks.
    Undecided,
}

pub(super) type Flow<T = ()> = Result<T, Halt>;

/// [`Halt::Undecided`] as a type of its own, which costs a result nothing.
pub(super) struct Unknown;

impl From<Unknown> for Halt {
    fn from(_: Unknown) -> Self {
        Self::Undecided
    }
}

impl From<Diagnostic> for Halt {
    #[cold]
    fn from(error: Diagnostic) -> Self {
        Self::Fault(Box::new(error))
    }
}

impl From<Error> for Halt {
    #[cold]
    fn from(error: Error) -> Self {
        error.diagnostics()[0].clone().into()
    }
}

#[cold]
pub(super) fn fail<T>(code: Code, message: impl Into<String>, help: impl Into<String>) -> Flow<T> {
    Err(Diagnostic::new(code, message).help(help).into())
}

pub(super) struct Turn<'t, 'p> {
    pub task: &'t mut Task<'p>,
    pub world: &'t mut World<'p>,
    /// The source of the current effect.
    pub loc: Loc,
}

impl<'t, 'p> Turn<'t, 'p> {
    pub fn new(task: &'t mut Task<'p>, world: &'t mut World<'p>) -> Self {
        Self { task, world, loc: Loc::new(0) }
    }

    pub fn run(mut self) {
        self.time_resume();
        self.task.state = match self.advance() {
            Ok(()) => State::Finished,
            Err(Halt::Yield) => {
                self.world.events.push(self.task.timeline.now(), Event::Resume(self.task.thread));
                State::Ready
            }
            Err(Halt::Blocked) => self.task.state,
            Err(Halt::Fault(error)) => {
                self.report(*error);
                State::Failed
            }
            Err(Halt::Undecided) => {
                self.leave_unchecked("what the kernel does next");
                self.world.faults.is_blind = true;
                State::Undecided
            }
        };
        self.publish_packs();
    }

    #[inline(never)]
    fn advance(&mut self) -> Flow {
        let (mut effect, mut queued) = match self.task.pending.take() {
            Some(effect) => (effect, self.task.queued.iter()),
            None => match self.compute_to_effect()? {
                Some(streak) => streak,
                None => return self.check_drained(),
            },
        };
        self.loc = effect.loc;
        loop {
            if let Err(halt) = self.attempt(&effect.op) {
                (self.task.pending, self.task.queued) = (Some(effect), queued.as_slice());
                return Err(halt);
            }
            if let Some(next) = queued.next() {
                effect = next;
                self.arrive(next.loc, 1);
            } else if let Some(streak) = self.compute_to_effect()? {
                (effect, queued) = streak;
            } else {
                return self.check_drained();
            }
        }
    }

    /// Runs the scalar code before the next effect, if the kernel has one left. Returns that effect, and those
    /// that follow it at once.
    #[inline(always)]
    fn compute_to_effect(&mut self) -> Flow<Option<(&'p Effect, slice::Iter<'p, Effect>)>> {
        let stop = self.task.machine.run(&mut self.world.steps_left);
        if let Some((loc, word)) = self.task.machine.unchecked {
            (self.loc, self.task.machine.unchecked) = (loc, None);
            self.leave_unchecked_for(
                "whether this arithmetic has a result",
                unknown::Unknown::of(word).map(|result| result.origin),
            );
        }
        let instructions = std::mem::take(&mut self.task.machine.executed);
        self.arrive(if let Stop::Effect(effect) = stop { effect.loc } else { self.loc }, instructions);
        match stop {
            Stop::Effect(effect) => Ok(Some((effect, self.task.machine.take_effects().iter()))),
            Stop::End => Ok(None),
            Stop::Trap(error, loc) => self.halt_at(loc, Halt::Fault(error)),
            Stop::Undecided(loc) => self.halt_at(loc, Halt::Undecided),
            Stop::OutOfSteps(loc) => self.out_of_steps(loc),
        }
    }

    /// Moves on to `loc`, which took this many instructions.
    #[inline(always)]
    fn arrive(&mut self, loc: Loc, instructions: u64) {
        self.loc = loc;
        let delay = self.world.events.jitter();
        self.time_instructions(instructions + delay);
    }

    /// Stops until the task is woken from `state`.
    pub fn block<T>(&mut self, state: State) -> Flow<T> {
        self.task.state = state;
        Err(Halt::Blocked)
    }

    pub fn halt_at<T>(&mut self, loc: Loc, halt: Halt) -> Flow<T> {
        self.loc = loc;
        Err(halt)
    }

    #[inline(always)]
    fn attempt(&mut self, op: &'p Op<Reg>) -> Flow {
        self.watch_progress()?;
        match op {
            // Each side gets its own copy of the code, without the other's branches.
            Op::Open { buffer, side: Side::Front, count } => self.open(*buffer, Side::Front, *count),
            Op::Open { buffer, side: Side::Back, count } => self.open(*buffer, Side::Back, *count),
            Op::Advance { buffer, side: Side::Front, count } => self.advance_ring(*buffer, Side::Front, *count),
            Op::Advance { buffer, side: Side::Back, count } => self.advance_ring(*buffer, Side::Back, *count),
            Op::Read { noc, id, from, to } => self.read(*noc, *id, from, to),
            Op::Write { noc, id, from, to } => self.write(*noc, *id, from, to),
            Op::Barrier { noc, id, kind } => self.barrier(*noc, *id, *kind),
            Op::Acquire => {
                self.time_acquire();
                Ok(())
            }
            Op::Commit => {
                self.time_commit();
                Ok(())
            }
            Op::Release => {
                self.release();
                Ok(())
            }
            Op::Math { op, slot, inputs } => self.math(*op, self.number(*slot)?, inputs),
            Op::Pack { slot, to, mode } => self.pack(self.number(*slot)?, to, *mode),
            Op::Multicast { noc, from, into, cores, linked } => {
                self.multicast(*noc, from, into.as_ref(), cores, *linked)
            }
            Op::Zero { noc, to } => self.zero(*noc, to),
            Op::Locate { x, y } => self.core(*x, *y).map(drop),
            Op::Cover(cores) => self.cores(cores).map(|cores| self.task.covered = Some((cores, self.loc))),
            Op::SemaphoreWait { semaphore, value, exact } => {
                self.wait_semaphore(*semaphore, Predicate { value: self.number(*value)?, exact: *exact })
            }
            Op::SemaphoreSet { semaphore, value } => self.set_semaphore(*semaphore, self.number(*value)?),
            Op::SemaphoreSend { noc, semaphore, x, y, value, increment } => {
                let change = if *increment { Change::Add } else { Change::Set }(self.number(*value)?);
                self.send_signal(*noc, *semaphore, self.core(*x, *y)?, change)
            }
            Op::SemaphoreMulticast { noc, semaphore, cores, value } => {
                self.multicast_signal(*noc, *semaphore, self.cores(cores)?, self.number(*value)?)
            }
            Op::Fabric(op) => self.use_fabric(op),
            Op::Load { to, from, raw } => self.load(*to, from, *raw),
            Op::Store { to, value, raw } => self.store(to, self.task.machine.get(*value), *raw),
            Op::Keep(pages) => self.keep(pages),
            Op::Matmul(block) => self.matmul_block(block),
            Op::Tilize { from, to } => self.change_layout(from, to, true),
            Op::Untilize { from, to } => self.change_layout(from, to, false),
            Op::Slice { what: what @ Bounded::Stated(_), start, end, len } => {
                self.state_range(what, [*start, *end, *len])
            }
            Op::Index { .. } | Op::Slice { .. } => match self.task.machine.check_bounds(op) {
                Some(verdict) => Ok(verdict?),
                None => {
                    self.leave_unchecked("this index");
                    Ok(())
                }
            },
            Op::Fail(pieces) => {
                let message = format!("`{}` stopped: {}", self.task.kernel.function().name, self.text(pieces)?);
                fail(
                    Code::Assertion,
                    message,
                    "a condition on the arguments alone can be a `#[requires(..)]`, which the launch checks first",
                )
            }
            Op::Print(pieces) => self.print(pieces),
            Op::Opaque { .. } => Err(Halt::Undecided),
        }
    }

    /// An operand that is a `u32`.
    #[inline(always)]
    pub fn number(&self, register: Reg) -> Result<u32, Unknown> {
        self.task.machine.number(register).ok_or(Unknown)
    }

    /// An operand that is a buffer, tensor or semaphore.
    #[inline(always)]
    pub fn binding(&self, register: Reg) -> Result<Binding, Unknown> {
        Ok(self.task.bindings[self.number(register)? as usize])
    }

    /// Lets everything happen that comes before this task's present.
    #[inline]
    pub fn catch_up(&self) -> Flow {
        if self.world.events.any_before(self.task.timeline.now()) { Err(Halt::Yield) } else { Ok(()) }
    }

    /// Lets the transfers that start clearly before this task's next one go first. The slack lets a kernel issue a
    /// few in one turn; it is far below a transfer's latency, and the same on every run.
    #[inline]
    pub fn take_turn_on_noc(&self) -> Flow {
        const SLACK: u64 = 48;
        // Packets of one route, booked back to back, would keep others out of the gaps between them.
        if self.task.timeline.is_streaming {
            return self.catch_up();
        }
        let slack = if self.world.events.is_shuffled() { 0 } else { SLACK };
        if self.world.events.any_before(self.task.timeline.now().saturating_sub(slack)) {
            Err(Halt::Yield)
        } else {
            Ok(())
        }
    }

    /// An access that the task makes itself, now.
    #[inline]
    pub fn access(&self, kind: AccessKind) -> Access {
        self.access_at(Side::Front, kind)
    }

    /// The same, by the thread that works at one side of a buffer.
    #[inline(always)]
    pub fn access_at(&self, side: Side, kind: AccessKind) -> Access {
        let (thread, clock) = self.task.thread_at(side);
        Access { thread, stamp: Stamp::Epoch(clock.get(thread)), loc: self.loc, kind }
    }

    /// Records a mistake at the current effect.
    #[cold]
    pub fn report(&mut self, error: Diagnostic) {
        self.world.faults.add(self.task.thread, self.task.kernel, self.loc, error);
    }

    /// Records that `what`, at the current effect, could not be checked, for lack of the value that was last needed.
    #[cold]
    pub fn leave_unchecked(&mut self, what: &str) {
        self.leave_unchecked_for(what, self.task.machine.take_needed());
    }

    #[cold]
    fn leave_unchecked_for(&mut self, what: &str, origin: Option<Origin>) {
        let garbage = origin.and_then(|origin| self.world.garbage_of(origin));
        if let Some(garbage) = garbage.filter(|garbage| self.world.is_certain(garbage)) {
            self.report(self.world.explain_garbage(what, &garbage));
        } else if self.world.faults.undecided.is_none() {
            self.world.faults.undecided = Some(self.explain_unchecked(what, origin));
        }
    }

    pub fn explain_unchecked(&self, what: &str, origin: Option<Origin>) -> Unchecked {
        let (function, core) = (self.task.kernel.function(), self.world.core_of(self.task.thread));
        let reason = Diagnostic::new(Code::Undecided, format!("{what} depends on data, which `verify` does not have"));
        let reason = function.label(reason, self.loc, format!("`{}` on core {core}", function.name)).help(
            "state the range of the loaded value with `load_in`; or run the launch, which checks what its data make it do",
        );
        let load = match origin {
            Some(Origin::Stated(number)) => Some(self.world.stated[number as usize]),
            // A stated value may have chosen this one, or have been stored in its place.
            _ => self.world.stated.iter().rev().copied().find(StatedLoad::has_few_values),
        };
        Unchecked { reason, load }
    }
}
