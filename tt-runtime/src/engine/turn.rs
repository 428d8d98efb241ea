//! What every effect is given: its task, its line, and the means to report.

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::unknown::{Origin, Unknown};
use tt_kernel_ir::{Code, Diagnostic};

use super::address::Resolver;
use super::events::Events;
use super::halt::{Flow, Halt};
use super::messages;
use super::setup::Setup;
use super::state::{CoreState, HostState, Task, TaskStatus, Unchecked};
use super::timing::Timer;
use crate::garbage::Site;
use crate::order::wording::Names;

/// One task, from when it is resumed until it stops. It holds nothing that another task can see.
pub(super) struct Turn<'t, 'p> {
    pub setup: &'t Setup<'p>,
    pub task: &'t mut Task<'p>,
    pub host: &'t mut HostState<'p>,
    /// The source of the current effect.
    pub loc: Loc,
}

impl<'t, 'p> Turn<'t, 'p> {
    pub fn new(setup: &'t Setup<'p>, task: &'t mut Task<'p>, host: &'t mut HostState<'p>) -> Self {
        Self { setup, task, host, loc: Loc::new(0) }
    }

    #[inline(always)]
    pub fn site(&self) -> Site {
        Site { thread: self.task.thread, loc: self.loc }
    }

    /// Charges time to the current effect.
    #[inline(always)]
    pub fn timer(&mut self) -> Timer<'_> {
        Timer::new(&mut self.task.timeline, &mut self.host.recorder, self.loc)
    }

    /// Finds the memory of operands. `core` is the task's own.
    #[inline(always)]
    pub fn resolver<'a>(&'a self, core: &'a CoreState<'p>) -> Resolver<'a, 'p> {
        Resolver::new(self.setup, self.task, core)
    }

    /// Stops until the task is woken from `status`.
    pub fn block<T>(&mut self, status: TaskStatus) -> Flow<T> {
        self.task.status = status;
        Err(Halt::Blocked)
    }

    pub fn halt_at<T>(&mut self, loc: Loc, halt: Halt) -> Flow<T> {
        self.loc = loc;
        Err(halt)
    }

    /// Lets everything happen that comes before this task's present.
    #[inline]
    pub fn catch_up(&self, events: &Events) -> Flow {
        if events.any_before(self.task.timeline.now()) { Err(Halt::Yield) } else { Ok(()) }
    }

    /// Whether an operand is unknown only because this run has no data.
    pub fn is_data(&self, operand: Reg) -> bool {
        let word = self.task.machine.get(operand);
        Unknown::of(word).is_some() && self.host.scalars.garbage_in(word).is_none()
    }

    /// Records a mistake at the current effect.
    #[cold]
    pub fn report(&mut self, error: Diagnostic) {
        let site = self.site();
        self.host.faults.add(self.setup, site, error);
    }

    /// Records that `what`, at the current effect, could not be checked, for lack of the value that was last needed.
    #[cold]
    pub fn leave_unchecked(&mut self, what: &str) {
        self.leave_unchecked_for(what, self.task.machine.take_needed());
    }

    /// The same for lack of a value from `origin`. If that is garbage for certain, it is a mistake.
    #[cold]
    pub fn leave_unchecked_for(&mut self, what: &str, origin: Option<Origin>) {
        let garbage = origin.and_then(|origin| self.host.scalars.garbage_of(origin));
        if let Some(garbage) = garbage.filter(|garbage| garbage.is_certain || self.setup.start.computes_factors) {
            self.report(messages::garbage(self.setup, what, &garbage));
        } else if self.host.faults.undecided.is_none() {
            self.host.faults.undecided = Some(self.unchecked(what, origin));
        }
    }

    pub fn unchecked(&self, what: &str, origin: Option<Origin>) -> Unchecked {
        let reason = Diagnostic::new(Code::Undecided, format!("{what} depends on data, which `verify` does not have"));
        let reason = self.task.kernel.function().label(reason, self.loc, self.setup.task_name(self.task.thread)).help(
            "state the range of the loaded value with `load_in`; or run the launch, which checks what its data make it do",
        );
        Unchecked { reason, load: self.host.scalars.load_behind(origin) }
    }
}
