//! When no event is left and some kernel has not ended: who waits for whom, and which wait is the cause.

use std::ptr;

use tt_kernel_ir::ir::{FabricAction, Function, Loc, Op, Packet, ParamKind, Side};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::engine::messages;
use crate::engine::setup::Setup;
use crate::engine::state::{SemaphoreAt, Task, TaskStatus, Wait, World};
use crate::error::{Error, Result};
use crate::launch::{Binding, BufferId, SemaphoreId};
use crate::order::{AccessKind, Predicate, Thread};

/// The groups of blocked kernels that a report shows.
const MAX_GROUPS: usize = 6;

struct Blocked<'t, 'p> {
    task: &'t Task<'p>,
    wait: Wait,
    loc: Loc,
    /// For a buffer, the kernel at its other end on this core.
    peer: Option<&'t Task<'p>>,
}

/// Tasks that wait at one line of one kernel, for the same thing.
struct Group<'p> {
    function: &'p Function,
    loc: Loc,
    text: String,
    threads: Vec<Thread>,
}

struct Deadlock<'t, 'p> {
    setup: &'t Setup<'p>,
    world: &'t World<'p>,
    tasks: &'t [Task<'p>],
    blocked: Vec<Blocked<'t, 'p>>,
}

pub(super) fn check<'p>(setup: &Setup<'p>, world: &World<'p>, tasks: &[Task<'p>]) -> Result<()> {
    let blocked = tasks.iter().filter_map(|task| {
        let TaskStatus::Blocked(wait) = task.status else { return None };
        let loc = task.pending.expect("a task blocks at an effect").loc;
        Some(Blocked { task, wait, loc, peer: peer(tasks, task, wait) })
    });
    let deadlock = Deadlock { setup, world, tasks, blocked: blocked.collect() };
    for blocked in &deadlock.blocked {
        deadlock.check_missed_value(blocked)?;
    }
    match deadlock.blocked.iter().min_by_key(|blocked| deadlock.rank(blocked)) {
        Some(cause) => Err(deadlock.explain(cause).into()),
        None => Ok(()),
    }
}

/// Puts a wait that lost a race before the other mistakes, as a schedule in which it wins would.
pub(super) fn lead_with_missed_value<'p>(
    setup: &Setup<'p>,
    world: &World<'p>,
    tasks: &[Task<'p>],
    error: Error,
) -> Error {
    match check(setup, world, tasks) {
        Err(race) if race.code() == Code::SemaphoreRace && error.code() != Code::SemaphoreRace => {
            race.and(error.diagnostics().iter().cloned())
        }
        _ => error,
    }
}

fn peer<'t, 'p>(tasks: &'t [Task<'p>], task: &Task<'_>, wait: Wait) -> Option<&'t Task<'p>> {
    let Wait::Pages { buffer, side, .. } = wait else { return None };
    let is_other_end = |kind: &ParamKind| match kind {
        ParamKind::Buffer(end, _) if side == Side::Front => end.produces(),
        ParamKind::Buffer(end, _) => end.consumes(),
        _ => false,
    };
    tasks.iter().filter(|other| other.core_id == task.core_id).find(|other| {
        let mut params = other.kernel.function().params.iter().zip(&other.kernel.bindings);
        params.any(|(param, binding)| *binding == Binding::Buffer(buffer) && is_other_end(&param.kind))
    })
}

/// Whether a task has code that sends a semaphore to other cores.
fn signals(task: &Task<'_>, semaphore: SemaphoreId) -> bool {
    let is_it = |register: &Reg| {
        let param = usize::try_from(task.machine.get(*register)).ok();
        param.and_then(|param| task.kernel.bindings.get(param)) == Some(&Binding::Semaphore(semaphore))
    };
    task.kernel.kernel().code.effects().iter().any(|effect| match &effect.op {
        Op::SemaphoreSend { semaphore, .. } | Op::SemaphoreMulticast { semaphore, .. } => is_it(semaphore),
        Op::Fabric(op) => {
            matches!(&op.action, FabricAction::Send(Packet { increment: Some(increment), .. }) if is_it(&increment.semaphore))
        }
        _ => false,
    })
}

impl<'t, 'p> Deadlock<'t, 'p> {
    /// A wait that is stuck because its value came and went lost a race, which another schedule would report as one.
    fn check_missed_value(&self, &Blocked { task, wait, loc, .. }: &Blocked<'_, '_>) -> Result<()> {
        let Wait::Semaphore { semaphore, predicate } = wait else { return Ok(()) };
        let at = SemaphoreAt { core: task.core_id, semaphore };
        let access = task.clocks.access(AccessKind::Signal, loc);
        let signals = &self.world.semaphore(at).signals;
        let Some(race) = signals.lost_race(access, predicate, &task.clocks.main, &self.world.shared.channels) else {
            return Ok(());
        };
        let mut error = messages::semaphore_race(self.setup, at, race, &access);
        let others = std::mem::take(&mut error.labels);
        error = self.setup.label_threads(error, &[task.thread], loc, "waits here for ever");
        error.labels.extend(others);
        Err(error.into())
    }

    /// The first kind of wait that no other wait explains is the cause.
    fn rank(&self, blocked: &Blocked<'t, 'p>) -> u8 {
        if let Wait::Semaphore { semaphore, .. } = blocked.wait {
            let are_done = self.senders(semaphore).all(|task| task.status == TaskStatus::Finished);
            return if are_done { 2 } else { 3 };
        }
        match self.code(blocked) {
            Some(Code::WaitCycle) => 1,
            Some(_) => 0,
            None => 4,
        }
    }

    /// The blocked task that a task waits for.
    fn next(&self, blocked: &Blocked<'t, 'p>) -> Option<&Blocked<'t, 'p>> {
        let peer = blocked.peer?;
        self.blocked.iter().find(|other| other.task.thread == peer.thread)
    }

    /// The kind of deadlock that a wait is, unless it only follows from another.
    fn code(&self, blocked: &Blocked<'t, 'p>) -> Option<Code> {
        let Wait::Pages { side, .. } = blocked.wait else { return Some(Code::SemaphoreDeadlock) };
        let is_back = |other: &Blocked<'_, '_>| other.task.thread == blocked.task.thread;
        match self.next(blocked) {
            Some(first) if !is_back(first) => {
                let chain = std::iter::successors(Some(first), |other| self.next(other));
                chain.take(3).any(is_back).then_some(Code::WaitCycle)
            }
            _ => Some(if side == Side::Front { Code::Starved } else { Code::NeverFreed }),
        }
    }

    fn senders(&self, semaphore: SemaphoreId) -> impl Iterator<Item = &'t Task<'p>> + use<'t, 'p> {
        self.tasks.iter().filter(move |task| signals(task, semaphore))
    }

    /// What a task waits for, and whom.
    fn describe(&self, blocked: &Blocked<'_, '_>) -> String {
        let core = &self.world.cores[blocked.task.core_id];
        let (buffer, side, count) = match blocked.wait {
            Wait::Pages { buffer, side, count } => (buffer, side, count),
            Wait::Semaphore { semaphore, predicate: Predicate { value, exact, field } } => {
                let subject = field.describe(&self.setup.placed.semaphores[semaphore]);
                let bound = if exact { "" } else { "at least " };
                let now = field.of(core.semaphores[semaphore].counter.value());
                return format!("waits for {subject} to be {bound}{value}; it is {now}");
            }
        };
        let ring = &core.buffers[buffer].ring;
        let name = ring.name;
        let pages = fault::count(count, "page");
        let free = ring.depth() - ring.filled();
        let need = match side {
            Side::Front => format!("waits for {pages} of `{name}`, which has {}", ring.filled()),
            Side::Back => format!("needs room for {pages} in `{name}`, which has {free} of {} free", ring.depth()),
        };
        let end = if side == Side::Front { "producer" } else { "consumer" };
        match blocked.peer {
            None => format!("{need}; this core has no {end}"),
            Some(peer) if peer.thread == blocked.task.thread => format!("{need}; it is its own {end}"),
            Some(peer) if peer.status == TaskStatus::Finished => {
                format!("{need}; `{}` has finished", peer.kernel.function().name)
            }
            Some(peer) => format!("{need}; `{}` is blocked too", peer.kernel.function().name),
        }
    }

    fn headline(&self, cause: &Blocked<'t, 'p>) -> Diagnostic {
        let kernel = &cause.task.kernel.function().name;
        let subject = match cause.wait {
            Wait::Pages { buffer, .. } => &self.setup.placed.buffers[buffer].name,
            Wait::Semaphore { semaphore, .. } => &self.setup.placed.semaphores[semaphore],
        };
        let code = self.code(cause).expect("every chain of waits ends in a cause, which ranks first");
        let error = |message: String| Diagnostic::new(code, format!("deadlock: {message}"));
        match (code, cause.peer) {
            (Code::Starved, _) => error(format!("`{kernel}` waits for ever on `{subject}`"))
                .help("push as many pages as are waited for; a short last block needs `min`"),
            (Code::NeverFreed, _) => error(format!("`{kernel}` waits for ever for room in `{subject}`"))
                .help(format!("pop every page that is pushed, or make `{subject}` deep enough for all that stay")),
            (Code::WaitCycle, Some(peer)) => {
                error(format!("`{kernel}` and `{}` wait for each other", peer.kernel.function().name))
                    .help("use the buffers in the same order in both kernels, or make the full one deeper")
            }
            _ => error(format!("`{kernel}` waits for ever on the semaphore `{subject}`")).help(
                "check that as many signals are sent to this core as it waits for, and that no sender waits for it first",
            ),
        }
    }

    /// All waits: the cause first, then the others on its core.
    fn groups(&self, cause: &Blocked<'t, 'p>) -> Vec<Group<'p>> {
        let mut all: Vec<_> = self.blocked.iter().collect();
        all.sort_by_key(|blocked| {
            (blocked.task.thread != cause.task.thread, blocked.task.core_id != cause.task.core_id)
        });
        let mut groups: Vec<Group<'p>> = Vec::new();
        for blocked in all {
            let function = blocked.task.kernel.function();
            let text = self.describe(blocked);
            let is_alike = |group: &&mut Group<'_>| {
                ptr::eq(group.function, function) && group.loc == blocked.loc && group.text == text
            };
            match groups.iter_mut().find(is_alike) {
                Some(group) => group.threads.push(blocked.task.thread),
                None => groups.push(Group { function, loc: blocked.loc, text, threads: vec![blocked.task.thread] }),
            }
        }
        groups
    }

    fn explain(&self, cause: &Blocked<'t, 'p>) -> Diagnostic {
        let mut error = self.headline(cause);
        let groups = self.groups(cause);
        for group in groups.iter().take(MAX_GROUPS) {
            error = self.setup.label_threads(error, &group.threads, group.loc, &group.text);
        }
        let hidden: usize = groups.iter().skip(MAX_GROUPS).map(|group| group.threads.len()).sum();
        if hidden > 0 {
            error = error.note(format!("{} blocked as well", fault::count(hidden as u64, "more kernel")));
        }
        error = match cause.wait {
            Wait::Pages { buffer, side, .. } => self.add_other_end(error, cause, buffer, side),
            Wait::Semaphore { semaphore, .. } => {
                let error = self.add_senders(error, SemaphoreAt { core: cause.task.core_id, semaphore });
                self.add_absent_cores(error, cause.task)
            }
        };
        error.notes.extend(self.setup.arguments_note(cause.task.thread));
        error
    }

    /// Adds how far the other end of a buffer came, if its kernel has finished.
    fn add_other_end(&self, error: Diagnostic, cause: &Blocked<'_, '_>, buffer: BufferId, side: Side) -> Diagnostic {
        let ring = &self.world.cores[cause.task.core_id].buffers[buffer].ring;
        let (other, verb) = if side == Side::Front { (Side::Back, "pushed") } else { (Side::Front, "popped") };
        let has_finished = cause.peer.is_some_and(|peer| peer.status == TaskStatus::Finished);
        let Some(last) = ring.last(other).filter(|_| has_finished) else { return error };
        let pages = fault::count(ring.progress(other).total, "page");
        self.setup.label_threads(error, &[last.thread], last.loc, &format!("{verb} {pages} in all, the last here"))
    }

    /// Adds what has reached a semaphore, and what the kernels that signal it are doing.
    fn add_senders(&self, mut error: Diagnostic, at: SemaphoreAt) -> Diagnostic {
        let placed = self.setup.placed;
        let name = &placed.semaphores[at.semaphore];
        let core = placed.core_name(at.core);
        let sources: Vec<_> = self.world.semaphore(at).signals.latest().map(|(access, _)| access.thread).collect();
        error = error.note(match sources.is_empty() {
            true => format!("nothing has reached `{name}` on core {core}"),
            false => format!("`{name}` on core {core} was last changed from {}", self.setup.cores_name(&sources)),
        });
        for (index, kernel) in placed.kernels.iter().enumerate() {
            let function = kernel.function();
            if placed.kernels[..index].iter().any(|earlier| ptr::eq(earlier.function(), function)) {
                continue;
            }
            for (is_finished, doing) in [(true, "has finished"), (false, "is blocked")] {
                let is_alike = |task: &&Task<'_>| {
                    ptr::eq(task.kernel.function(), function) && (task.status == TaskStatus::Finished) == is_finished
                };
                let threads: Vec<_> = self.senders(at.semaphore).filter(is_alike).map(|task| task.thread).collect();
                if !threads.is_empty() {
                    let cores = self.setup.cores_name(&threads);
                    error = error.note(format!("`{}`, which signals it, {doing} on {cores}", function.name));
                }
            }
        }
        error
    }

    /// A sender that counts the cores of a rectangle waits in vain for those that the launch lacks.
    fn add_absent_cores(&self, error: Diagnostic, task: &Task<'_>) -> Diagnostic {
        let Some((cores, loc)) = task.covered else { return error };
        let absent = cores.iter().filter(|core| self.setup.core_id(task.kernel.chip, *core).is_none()).count();
        if absent == 0 {
            return error;
        }
        let message = format!("the launch lacks {absent} of these cores, {cores}, and they never signal");
        task.kernel.function().label(error, loc, message)
    }
}
