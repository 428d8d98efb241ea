//! What is wrong once no kernel can go on: a wait that never passes, or what shows only at the end.

use tt_kernel_ir::ir::{FabricAction, Loc, Op, Packet, Side};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic, fault};
use tt_kernel_order::wording::{self, Names};
use tt_kernel_order::{AccessKind, CoreId, Predicate, WrongCursor};

use super::{Run, Task};
use crate::grid::model::{MemoryId, SemaphoreId};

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
            let is_explained = waiters.iter().any(|waiter| waiter.task.thread.core() == core)
                || tasks.iter().any(|other| other.has_failed && other.thread.core() == core);
            if let Some(Op::Open { side, .. }) = task.pending.map(|effect| &effect.op).filter(|_| !is_explained) {
                let code = if *side == Side::Front { Code::Starved } else { Code::NeverFreed };
                self.report_unfit(task, Diagnostic::new(code, "it waits for ever on a buffer"));
            }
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
            if self.fault.is_none() {
                self.report_deadlock(cause, tasks, &waiters);
            }
        } else if self.fault.is_none() {
            self.check_cursors();
            self.check_received(tasks);
        }
    }

    fn waiter<'t>(&self, task: &'t Task<'a>) -> Option<Waiter<'t, 'a>> {
        let Op::SemaphoreWait { semaphore, value, exact } = task.pending?.op else { return None };
        let id = self.semaphore(task, semaphore).ok()?;
        let predicate = Predicate { value: task.machine.number(value)?, exact };
        Some(Waiter { task, id, predicate, value: self.cores[task.thread.core()].semaphores[id].counter.value() })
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
        format!("waits for `{}` to be {bound}{}, and it is {value}", self.grid.semaphores[*id], predicate.value)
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
            let action = format!("signals it here; {} did in all", fault::count(reached.len() as u32, "kernel"));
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
