//! Which of the mistakes of a run counts, and how the run ends.

use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::{Code, Diagnostic};
use tt_kernel_order::wording::Names;
use tt_kernel_order::{CoreId, Thread};

use super::{Ending, Fault, Run, Task};
use crate::Finding;
use crate::verdict::Obstacle;

/// What each core may spend after the first mistake, to show how far the launch gets.
const STEPS_AFTER_FAULT: u64 = 6000;

impl Names for Run<'_> {
    fn function(&self, thread: Thread) -> &Function {
        self.grid.model.kernels[self.kernel_of(thread)].function
    }

    fn core_name(&self, core: CoreId) -> String {
        format!("{}{}", self.position(core), self.of_chip(self.chip_of(core)))
    }
}

impl<'a> Run<'a> {
    /// Notes a mistake at a line of a thread. As at a launch, races come first, since they can cause the rest.
    pub(super) fn report(&mut self, thread: Thread, loc: Loc, mut error: Diagnostic) {
        self.trace.covers_too_much |= error.code == Code::OffGrid;
        let rank = |code| (code != Code::MissingOnCore, code != Code::SemaphoreRace, code != Code::DataRace);
        if self.fault.as_ref().is_some_and(|fault| rank(fault.finding.diagnostic.code) <= rank(error.code)) {
            return;
        }
        self.last_step = self.last_step.max(self.steps.saturating_sub(STEPS_AFTER_FAULT * self.cores.len() as u64));
        let others = std::mem::take(&mut error.labels);
        let mut finding = Finding::new(self.function(thread), loc, error);
        finding.diagnostic.labels[0].message = self.task_name(thread);
        finding.diagnostic.labels.extend(others);
        self.fault = Some(Fault { finding, kernel: self.kernel_of(thread), loc, core: thread.core() });
    }

    pub(super) fn report_unfit(&mut self, task: &Task<'a>, error: Diagnostic) {
        if self.is_allowed(task.kernel, error.code) {
            self.fault = None;
            self.is_ordered = false;
            return self.report(task.thread, task.loc, error);
        }
        let reason = format!("no launch that was tried gets past this line: {}", error.message);
        let help = "say which arguments and grids the program needs with `#[requires(..)]`";
        let obstacle = Obstacle::new(self.function(task.thread), task.loc, reason, help);
        self.unfit.get_or_insert(obstacle);
    }

    /// A mistake between cores involves more than the kernel at which it shows, so any kernel may allow it.
    fn is_allowed(&self, kernel: KernelId, code: Code) -> bool {
        let program = self.grid.model.program;
        let is_involved = |other: KernelId| other == kernel || Code::BETWEEN_CORES.contains(&code);
        let mut kernels = KernelId::enumerate(&program.kernels);
        program.allowed.contains(&code) || kernels.any(|(id, other)| is_involved(id) && other.allowed.contains(&code))
    }

    pub(super) fn ending(&mut self) -> Ending {
        match (self.unfit.take(), self.fault.take(), self.guess.take()) {
            (Some(unfit), ..) => Ending::Unfit(unfit),
            (None, Some(fault), _) if self.is_allowed(fault.kernel, fault.finding.diagnostic.code) => {
                self.trace.allowed = Some(fault.finding.diagnostic.code);
                Ending::Passed
            }
            (None, Some(_), Some(guess)) => Ending::Lost(guess),
            (None, Some(fault), None) => Ending::Failed(fault.into()),
            (None, None, _) => Ending::Passed,
        }
    }
}
