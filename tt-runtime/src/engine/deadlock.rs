//! When no event is left and some kernel has not ended: who waits for whom, and which wait is the cause.

use tt_kernel_ir::ir::{FabricAction, Loc, Op, Packet, ParamKind, Side};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic, fault};

use super::state::{State, Task, Wait, World};
use crate::error::{Error, Result};
use crate::launch::{Binding, PlacedKernel};
use crate::order::{Access, AccessKind, Predicate, Stamp, Thread};

/// The groups of blocked kernels that a report shows.
const MAX_GROUPS: usize = 6;

struct Blocked<'t> {
    task: &'t Task<'t>,
    wait: Wait,
    loc: Loc,
    /// For a buffer, the kernel at its other end on this core.
    peer: Option<&'t Task<'t>>,
}

struct Deadlock<'t, 'p> {
    world: &'t World<'p>,
    tasks: &'t [Task<'t>],
    blocked: Vec<Blocked<'t>>,
}

pub(super) fn check(world: &World<'_>, tasks: &[Task<'_>]) -> Result<()> {
    let blocked = tasks.iter().filter_map(|task| match (task.state, task.pending) {
        (State::Blocked(wait), Some(effect)) => {
            Some(Blocked { task, wait, loc: effect.loc, peer: peer(tasks, task, wait) })
        }
        _ => None,
    });
    let deadlock = Deadlock { world, tasks, blocked: blocked.collect() };
    deadlock.blocked.iter().try_for_each(|blocked| deadlock.check_missed_value(blocked))?;
    // The first kind of wait that no other wait explains is the cause.
    let rank = |blocked: &Blocked<'_>| match deadlock.code(blocked) {
        Some(Code::SemaphoreDeadlock) => 2 + u8::from(!deadlock.senders_are_done(blocked)),
        Some(Code::WaitCycle) => 1,
        Some(_) => 0,
        None => 4,
    };
    deadlock
        .blocked
        .iter()
        .min_by_key(|blocked| rank(blocked))
        .map_or(Ok(()), |cause| Err(deadlock.explain(cause).into()))
}

/// Puts a wait that lost a race before the other mistakes, as a schedule in which it wins would.
pub(super) fn lead_with_missed_value(world: &World<'_>, tasks: &[Task<'_>], error: Error) -> Error {
    match check(world, tasks) {
        Err(race) if race.code() == Code::SemaphoreRace && error.code() != Code::SemaphoreRace => {
            race.and(error.diagnostics().iter().cloned())
        }
        _ => error,
    }
}

fn peer<'t>(tasks: &'t [Task<'t>], task: &Task<'_>, wait: Wait) -> Option<&'t Task<'t>> {
    let Wait::Pages { buffer, side, .. } = wait else { return None };
    tasks.iter().filter(|other| other.position() == task.position()).find(|other| {
        other.kernel.function().params.iter().zip(&other.kernel.bindings).any(|(param, binding)| {
            let holds = matches!(param.kind, ParamKind::Buffer(end, _) if if side == Side::Front { end.produces() } else { end.consumes() });
            holds && *binding == Binding::Buffer(buffer)
        })
    })
}

/// Whether a kernel has code that sends a semaphore to other cores.
fn signals(kernel: &PlacedKernel, task: &Task<'_>, semaphore: usize) -> bool {
    let is_it =
        |register: &Reg| usize::try_from(task.machine.get(*register)).ok().and_then(|param| kernel.bindings.get(param));
    kernel.kernel().code.effects().iter().any(|effect| match &effect.op {
        Op::SemaphoreSend { semaphore: sent, .. } | Op::SemaphoreMulticast { semaphore: sent, .. } => {
            is_it(sent) == Some(&Binding::Semaphore(semaphore))
        }
        Op::Fabric(op) => {
            matches!(&op.action, FabricAction::Send(Packet { increment: Some(increment), .. })
                if is_it(&increment.semaphore) == Some(&Binding::Semaphore(semaphore)))
        }
        _ => false,
    })
}

impl Deadlock<'_, '_> {
    fn find(&self, task: &Task<'_>) -> Option<&Blocked<'_>> {
        self.blocked.iter().find(|blocked| blocked.task.thread == task.thread)
    }

    /// A wait that is stuck because its value came and went lost a race, which another schedule would report as one.
    fn check_missed_value(&self, Blocked { task, wait, loc, .. }: &Blocked<'_>) -> Result<()> {
        let Wait::Semaphore { semaphore, predicate } = *wait else { return Ok(()) };
        let (world, index) = (self.world, self.world.semaphore_index(task.position(), semaphore));
        let access = Access {
            thread: task.thread,
            stamp: Stamp::Epoch(task.clock.get(task.thread)),
            loc: *loc,
            kind: AccessKind::Signal,
        };
        let signals = &world.semaphores[index as usize].signals;
        let Some(race) = signals.lost_race(access, predicate, &task.clock, &world.channels) else { return Ok(()) };
        let mut error = world.semaphore_race(index, race, &access);
        let others = std::mem::take(&mut error.labels);
        error = world.label_threads(error, &[task.thread], *loc, "waits here for ever");
        error.labels.extend(others);
        Err(error.into())
    }

    /// The kind of deadlock that a wait is, unless it only follows from another.
    fn code(&self, blocked: &Blocked<'_>) -> Option<Code> {
        let Wait::Pages { side, .. } = blocked.wait else { return Some(Code::SemaphoreDeadlock) };
        let next = |blocked: &Blocked<'_>| blocked.peer.and_then(|peer| self.find(peer));
        let is_back = |other: &Blocked<'_>| other.task.thread == blocked.task.thread;
        match next(blocked) {
            Some(first) if !is_back(first) => {
                std::iter::successors(Some(first), |other| next(other)).take(3).any(is_back).then_some(Code::WaitCycle)
            }
            _ => Some(if side == Side::Front { Code::Starved } else { Code::NeverFreed }),
        }
    }

    fn senders(&self, semaphore: usize) -> impl Iterator<Item = &Task<'_>> {
        self.tasks.iter().filter(move |task| signals(task.kernel, task, semaphore))
    }

    fn senders_are_done(&self, blocked: &Blocked<'_>) -> bool {
        matches!(blocked.wait, Wait::Semaphore { semaphore, .. } if self.senders(semaphore).all(|task| task.state == State::Finished))
    }

    /// What a task waits for, and whom.
    fn describe(&self, blocked: &Blocked<'_>) -> String {
        let (world, placed) = (self.world, self.world.placed);
        match blocked.wait {
            Wait::Pages { buffer, side, count } => {
                let ring = &world.rings[blocked.task.ring(buffer) as usize];
                let (name, pages) = (&placed.buffers[buffer].name, fault::count(count, "page"));
                let (need, end) = match side {
                    Side::Front => (format!("waits for {pages} of `{name}`, which has {}", ring.filled()), "producer"),
                    Side::Back => (
                        format!(
                            "needs room for {pages} in `{name}`, which has {} of {} free",
                            ring.depth - ring.filled(),
                            ring.depth
                        ),
                        "consumer",
                    ),
                };
                match blocked.peer {
                    None => format!("{need}; this core has no {end}"),
                    Some(peer) if peer.thread == blocked.task.thread => format!("{need}; it is its own {end}"),
                    Some(peer) if peer.state == State::Finished => {
                        format!("{need}; `{}` has finished", peer.kernel.function().name)
                    }
                    Some(peer) => format!("{need}; `{}` is blocked too", peer.kernel.function().name),
                }
            }
            Wait::Semaphore { semaphore, predicate: Predicate { value, exact } } => {
                let now = world.semaphores[world.semaphore_index(blocked.task.position(), semaphore) as usize].value;
                format!(
                    "waits for `{}` to be {}{value}; it is {now}",
                    placed.semaphores[semaphore],
                    if exact { "" } else { "at least " }
                )
            }
        }
    }

    fn explain(&self, cause: &Blocked<'_>) -> Diagnostic {
        let (world, code) = (self.world, self.code(cause).unwrap_or(Code::WaitCycle));
        let (kernel, subject) = (
            &cause.task.kernel.function().name,
            match cause.wait {
                Wait::Pages { buffer, .. } => &world.placed.buffers[buffer].name,
                Wait::Semaphore { semaphore, .. } => &world.placed.semaphores[semaphore],
            },
        );
        let peer = cause.peer.map_or(kernel, |peer| &peer.kernel.function().name);
        let (message, help): (_, String) = match code {
            Code::Starved => (format!("`{kernel}` waits for ever on `{subject}`"), "push as many pages as are waited for; a short last block needs `min`".into()),
            Code::NeverFreed => (format!("`{kernel}` waits for ever for room in `{subject}`"), format!("pop every page that is pushed, or make `{subject}` deep enough for all that stay")),
            Code::WaitCycle => (format!("`{kernel}` and `{peer}` wait for each other"), "use the buffers in the same order in both kernels, or make the full one deeper".into()),
            _ => (format!("`{kernel}` waits for ever on the semaphore `{subject}`"), "check that as many signals are sent to this core as it waits for, and that no sender waits for it first".into()),
        };
        let mut groups: Vec<(&Blocked<'_>, String, Vec<Thread>)> = Vec::new();
        let on_same_core =
            |blocked: &&Blocked<'_>| blocked.task.position() == cause.task.position() && !std::ptr::eq(*blocked, cause);
        let others = self
            .blocked
            .iter()
            .filter(on_same_core)
            .chain(self.blocked.iter().filter(|blocked| blocked.task.position() != cause.task.position()));
        for blocked in [cause].into_iter().chain(others) {
            let text = self.describe(blocked);
            let is_alike = |(first, known, _): &&mut (&Blocked<'_>, String, _)| {
                std::ptr::eq(first.task.kernel.function(), blocked.task.kernel.function())
                    && first.loc == blocked.loc
                    && *known == text
            };
            match groups.iter_mut().find(is_alike) {
                Some((.., threads)) => threads.push(blocked.task.thread),
                None => groups.push((blocked, text, vec![blocked.task.thread])),
            }
        }
        let mut error = Diagnostic::new(code, format!("deadlock: {message}")).help(help);
        for (first, text, threads) in groups.iter().take(MAX_GROUPS) {
            error = world.label_threads(error, threads, first.loc, text);
        }
        let hidden: usize = groups.iter().skip(MAX_GROUPS).map(|(.., threads)| threads.len()).sum();
        error
            .notes
            .extend((hidden > 0).then(|| format!("{} blocked as well", fault::count(hidden as u64, "more kernel"))));
        error = self.add_absent_cores(self.add_other_side(error, cause), cause);
        error.notes.extend(world.arguments_note(cause.task.thread));
        error
    }

    /// A sender that counts the cores of a rectangle waits in vain for those that the launch lacks.
    fn add_absent_cores(&self, error: Diagnostic, cause: &Blocked<'_>) -> Diagnostic {
        let task = cause.task;
        let (Wait::Semaphore { .. }, Some((cores, loc))) = (cause.wait, task.covered) else { return error };
        match cores.iter().filter(|core| self.world.position(task.kernel.chip, *core).is_none()).count() {
            0 => error,
            absent => {
                let message = format!("the launch lacks {absent} of these cores, {cores}, and they never signal");
                task.kernel.function().label(error, loc, message)
            }
        }
    }

    /// Adds what the kernels that should end the wait have done.
    fn add_other_side(&self, mut error: Diagnostic, cause: &Blocked<'_>) -> Diagnostic {
        let (world, position) = (self.world, cause.task.position());
        match cause.wait {
            Wait::Pages { buffer, side, .. } => {
                let ring = &world.rings[cause.task.ring(buffer) as usize];
                let (end, verb) = if side == Side::Front { (&ring.back, "pushed") } else { (&ring.front, "popped") };
                if let Some((thread, loc)) =
                    end.last.filter(|_| cause.peer.is_some_and(|peer| peer.state == State::Finished))
                {
                    error = world.label_threads(
                        error,
                        &[thread],
                        loc,
                        &format!("{verb} {} in all, the last here", fault::count(end.done.total, "page")),
                    );
                }
            }
            Wait::Semaphore { semaphore, .. } => {
                let signals = &world.semaphores[world.semaphore_index(position, semaphore) as usize].signals;
                let sources: Vec<_> = signals.latest().map(|(access, _)| access.thread).collect();
                let name = &world.placed.semaphores[semaphore];
                error.notes.push(match &sources[..] {
                    [] => format!("nothing has reached `{name}` on core {}", world.core_of(cause.task.thread)),
                    _ => format!(
                        "`{name}` on core {} was last changed from {}",
                        world.core_of(cause.task.thread),
                        world.show_threads(sources.into_iter())
                    ),
                });
                let kernels = &world.placed.kernels;
                let is_first = |index: &usize| {
                    kernels[..*index].iter().all(|other| !std::ptr::eq(other.function(), kernels[*index].function()))
                };
                for kernel in (0..kernels.len()).filter(is_first).map(|index| &kernels[index]) {
                    for (is_finished, state) in [(true, "has finished"), (false, "is blocked")] {
                        let alike = |task: &&Task<'_>| {
                            std::ptr::eq(task.kernel.function(), kernel.function())
                                && (task.state == State::Finished) == is_finished
                        };
                        let cores: Vec<_> = self.senders(semaphore).filter(alike).map(|task| task.thread).collect();
                        let note = || {
                            format!(
                                "`{}`, which signals it, {state} on {}",
                                kernel.function().name,
                                world.show_threads(cores.iter().copied())
                            )
                        };
                        error.notes.extend((!cores.is_empty()).then(note));
                    }
                }
            }
        }
        error
    }
}
