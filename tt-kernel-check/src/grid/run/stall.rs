//! What is wrong once no kernel can go on: a wait that never passes, or what shows only at the end.

use tt_kernel_ir::ir::{FabricAction, Loc, Op, Packet, ParamKind, Side};
use tt_kernel_ir::machine::{Reg, Stop};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic};
use tt_kernel_order::wording::{self, Names};
use tt_kernel_order::{AccessKind, CoreId, Predicate, Thread, WrongCursor};

use super::{EFFECT_STEPS, Run, Task};
use crate::grid::model::{Binding, MemoryId, SemaphoreId};

/// The effects, and the rounds of loops, that [`Run::look_ahead`] goes through.
const LOOK_AHEAD: u64 = 100;

/// A task that is blocked on a semaphore.
#[derive(Clone, Copy)]
struct Waiter<'t, 'a> {
    task: &'t Task<'a>,
    id: SemaphoreId,
    predicate: Predicate,
    /// The value that the semaphore has.
    value: u32,
}

impl<'a> Run<'a> {
    pub(super) fn check_end(&mut self, tasks: &[&Task<'a>]) {
        let waiters: Vec<_> = tasks.iter().filter_map(|task| self.waiter(task)).collect();
        for task in tasks.iter().filter(|task| task.pending.is_some() || task.has_failed) {
            let core = task.thread.core();
            if !self.cores[core].is_addressed && !self.trace.strays.contains(&self.position(core)) {
                self.trace.strays.push(self.position(core));
            }
        }
        // One core's kernels wait for each other in a chain, so a cause on that core explains all of them.
        let mut explained: Vec<_> = waiters.iter().map(|waiter| waiter.task.thread.core()).collect();
        explained.extend(tasks.iter().filter(|task| task.has_failed).map(|task| task.thread.core()));
        let on_buffers = tasks.iter().filter_map(|task| match task.pending?.op {
            Op::Open { buffer, side, .. } => Some((*task, buffer, side)),
            _ => None,
        });
        for (task, buffer, side) in on_buffers.clone() {
            if !explained.contains(&task.thread.core()) && self.check_other_end(task, buffer, side) {
                explained.push(task.thread.core());
            }
        }
        for (task, _, side) in on_buffers.filter(|(task, ..)| !explained.contains(&task.thread.core())) {
            let code = if side == Side::Front { Code::Starved } else { Code::NeverFreed };
            self.report_unfit(task, Diagnostic::new(code, "it waits for ever on a buffer"));
        }
        for &Waiter { task, id, predicate, .. } in &waiters {
            let core = task.thread.core();
            let access = task.clocks.access(AccessKind::Signal, task.loc);
            let signals = &self.cores[core].semaphores[id].signals;
            if self.is_ordered
                && let Some(race) = signals.lost_race(access, predicate, &task.clocks.main, &self.channels)
            {
                self.report_race(core, id, race, &access);
            }
        }
        // A wait whose senders are all done is the cause of the others. Failing that, one that has had some signals is.
        let cause = waiters.iter().min_by_key(|waiter| {
            let is_busy = |task: &&&Task<'a>| task.pending.is_some() && self.signal_line(task, waiter.id).is_some();
            (tasks.iter().any(|task| is_busy(&task)), waiter.value == 0, waiter.predicate.value == 1)
        });
        if let Some(cause) = cause {
            self.trace.shortfall = Some((cause.value, cause.predicate.value));
            let mut covered = cause.task.covered.iter().flat_map(|(cores, _)| cores.iter());
            self.trace.covers_too_much |= covered.any(|core| !self.launch.cores.contains(&core));
            if self.fault.is_none() {
                self.report_deadlock(cause, tasks, &waiters);
            }
        } else if self.fault.is_none() {
            self.check_cursors();
            self.check_received(tasks);
        }
    }

    /// Reports a wait or a reserve on a core that `when` has left without the other end. Returns whether it is one.
    fn check_other_end(&mut self, task: &Task<'a>, buffer: Reg, side: Side) -> bool {
        let Ok(binding @ Binding::Memory(memory)) = self.binding(task, buffer) else {
            unreachable!("a task blocks only on a buffer that it knows");
        };
        let holds_other_end = |kernel: KernelId| {
            let mut params = self.grid.model.kernels[kernel].function.params.iter().zip(&self.grid.bindings[kernel]);
            params.any(|(param, bound)| match param.kind {
                ParamKind::Buffer(end, _) if *bound == binding => {
                    if side == Side::Front {
                        end.produces()
                    } else {
                        end.consumes()
                    }
                }
                _ => false,
            })
        };
        let core = task.thread.core();
        if Thread::on(core).filter_map(|thread| self.kernels[thread]).any(holds_other_end) {
            return false;
        }
        let end = if side == Side::Front { "producer" } else { "consumer" };
        let kernel = &self.function(task.thread).name;
        let name = self.grid.memories[memory].name;
        let message = format!("`{kernel}` uses `{name}`, which has no {end} on core {}", self.core_name(core));
        let help = format!("place a {end} there too, or narrow `{kernel}` with `when`");
        self.report(task.thread, task.loc, Diagnostic::new(Code::MissingEnd, message).help(help));
        true
    }

    /// Runs a blocked task on without its effects, to see which cores it names.
    pub(super) fn look_ahead(&mut self, task: &mut Task<'a>) {
        let mut rounds = LOOK_AHEAD;
        for _ in 0..LOOK_AHEAD {
            let Stop::Effect(effect) = task.machine.run(&mut rounds) else { break };
            self.steps = self.steps.saturating_sub(EFFECT_STEPS);
            let named = match &effect.op {
                Op::SemaphoreSend { x, y, .. } => self.core(task, *x, *y).map(Cores::from),
                Op::SemaphoreMulticast { cores, .. } | Op::Multicast { cores, .. } => self.rectangle(task, cores),
                _ => continue,
            };
            self.trace.named.extend(named.into_iter().flat_map(Cores::iter));
        }
    }

    fn waiter<'t>(&self, task: &'t Task<'a>) -> Option<Waiter<'t, 'a>> {
        let Op::SemaphoreWait { semaphore, value, exact, field } = task.pending?.op else { return None };
        let id = self.semaphore(task, semaphore).ok()?;
        let predicate = task.predicate(value, exact, field).ok()?;
        let word = self.cores[task.thread.core()].semaphores[id].counter.value();
        Some(Waiter { task, id, predicate, value: predicate.field.of(word) })
    }

    /// A line at which a task's kernel sends a semaphore to other cores.
    fn signal_line(&self, task: &Task<'a>, id: SemaphoreId) -> Option<Loc> {
        let is_it = |operand: &Reg| self.semaphore(task, *operand).is_ok_and(|named| named == id);
        let effects = self.grid.model.kernels[task.kernel].outline.code.effects();
        let found = effects.iter().find(|effect| match &effect.op {
            Op::SemaphoreSend { semaphore, .. } | Op::SemaphoreMulticast { semaphore, .. } => is_it(semaphore),
            Op::Fabric(op) => {
                matches!(&op.action, FabricAction::Send(Packet { increment: Some(it), .. }) if is_it(&it.semaphore))
            }
            _ => false,
        });
        found.map(|effect| effect.loc)
    }

    fn describe(&self, Waiter { id, predicate, value, .. }: &Waiter<'_, 'a>) -> String {
        let bound = if predicate.exact { "" } else { "at least " };
        let subject = predicate.field.describe(self.grid.semaphores[*id]);
        format!("waits for {subject} to be {bound}{}, and it is {value}", predicate.value)
    }

    fn report_deadlock(
        &mut self,
        cause @ &Waiter { task, id, .. }: &Waiter<'_, 'a>,
        tasks: &[&Task<'a>],
        waiters: &[Waiter<'_, 'a>],
    ) {
        let name = self.grid.semaphores[id];
        let message = format!("`{}` waits for ever on the semaphore `{name}`", self.function(task.thread).name);
        let mut error = Diagnostic::new(Code::SemaphoreDeadlock, message)
            .note(format!("on core {} it {}", self.core_name(task.thread.core()), self.describe(cause)))
            .help("send this core as many signals as it waits for, and let no sender wait for it first");

        let senders: Vec<_> = tasks.iter().filter_map(|task| Some((*task, self.signal_line(task, id)?))).collect();
        let others = || senders.iter().filter(|(sender, _)| sender.thread != task.thread);
        let latest = self.cores[task.thread.core()].semaphores[id].signals.latest();
        let reached: Vec<_> = latest.map(|(access, _)| access).filter(|access| access.thread != task.thread).collect();
        if let Some(last) = reached.first() {
            let action = match reached.len() {
                1 => "signals it here, and no other kernel does".into(),
                count => format!("signals it here, as one of {count} kernels that do"),
            };
            error = self.label_access(error, last, &action);
        } else if let Some((sender, loc)) = others().next().or(senders.first()) {
            let function = self.function(sender.thread);
            error = function.label(
                error,
                *loc,
                format!("`{}` signals it here, but not in time or not on this core", function.name),
            );
        } else {
            error = error.note(format!("no kernel of this launch sends `{name}` to a core"));
        }
        let is_sender = |waiter: &&Waiter<'_, 'a>| others().any(|(sender, _)| sender.thread == waiter.task.thread);
        if let Some(blocked) = waiters.iter().find(is_sender) {
            let text = format!("{} {}", self.task_name(blocked.task.thread), self.describe(blocked));
            error = self.function(blocked.task.thread).label(error, blocked.task.loc, text);
        }
        if let Some((cores, loc)) = task.covered {
            let takes_part = |core: &Core| {
                let mut here = senders.iter().map(|(sender, _)| self.position(sender.thread.core()));
                *core == self.position(task.thread.core()) || here.any(|sender| sender == *core)
            };
            if let Some(core) = cores.iter().find(|core| !takes_part(core)) {
                let why = if self.launch.cores.contains(&core) {
                    "runs no kernel that signals"
                } else {
                    "is not in the launch"
                };
                error = self.function(task.thread).label(error, loc, format!("core {core} of this rectangle {why}"));
            }
        }
        self.report(task.thread, task.loc, error);
    }

    /// Reports a core that has pushed pages after a write that took its cursor to be elsewhere.
    fn check_cursors(&mut self) {
        for core in CoreId::all(&self.cores) {
            for memory in MemoryId::all(&self.grid.memories) {
                if let Some(wrong) = self.cores[core].areas[memory].ring.wrong_write() {
                    return self.report_cursor(core, memory, wrong);
                }
            }
        }
    }

    pub(super) fn report_cursor(&mut self, core: CoreId, memory: MemoryId, wrong: WrongCursor) {
        let ring = &self.cores[core].areas[memory].ring;
        let mut error = wording::wrong_cursor(self, (ring.name, core), ring.depth(), wrong);
        if let Some(last) = ring.last(wrong.side) {
            let text = format!("{} moves its cursor here", self.task_name(last.thread));
            error = self.function(last.thread).label(error, last.loc, text);
        }
        self.report(wrong.site.thread, wrong.site.loc, error);
    }

    /// Reports a chip that can end its launch before a packet for it has landed.
    fn check_received(&mut self, tasks: &[&Task<'a>]) {
        let late = self.fabric.last_accesses().find(|(chip, last)| {
            let mut there = tasks.iter().filter(|task| self.chip_of(task.thread.core()) == *chip);
            !there.any(|task| self.channels.is_before(last, &task.clocks.main))
        });
        if let Some((chip, &last)) = late {
            let error = wording::not_received(&format!("chip {}", self.launch.mesh.chip(chip)), &last);
            self.report(last.thread, last.loc, error);
        }
    }
}
