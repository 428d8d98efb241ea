//! The step limit, which ends a kernel that never stops.
//!
//! The limit lies above the largest real work, which takes minutes and gigabytes to model. So that an endless loop does
//! not take as long, its effects are charged extra once it looks endless.

use tt_kernel_ir::ir::{Loc, Op};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Diagnostic};

use super::state::Run;
use super::turn::{Flow, Halt, Turn};

/// The rounds after which a `while` or `loop` looks endless.
const PATIENCE: u64 = 10_000;
/// The steps that an effect costs in such a loop.
const SURCHARGE: u64 = 50;
/// The effects from one look at a task to the next. A prime, so that the looks meet every effect of a loop.
const INTERVAL: u32 = 1021;

impl Turn<'_, '_> {
    /// Comes before each effect.
    #[inline]
    pub fn watch_progress(&mut self, op: &Op<Reg>) -> Flow {
        self.task.effects += 1;
        if self.task.effects < INTERVAL { Ok(()) } else { self.look_at_progress(op) }
    }

    #[cold]
    fn look_at_progress(&mut self, op: &Op<Reg>) -> Flow {
        self.task.effects = 0;
        match self.runaway_loop() {
            // After a mistake, what the loop waits for may never come, and the mistake is the better report.
            Some(_) if !self.world.faults.is_empty() => return Err(Halt::Undecided),
            // A long scan of L1 is ordinary, and cheap.
            Some(loc) if !matches!(op, Op::Load { .. }) => {
                let Some(left) = self.world.steps_left.checked_sub(u64::from(INTERVAL) * SURCHARGE) else {
                    return self.out_of_steps(loc);
                };
                self.world.surcharged += self.world.steps_left - left;
                self.world.steps_left = left;
            }
            _ => {}
        }
        // A kernel that polls L1 never blocks, and would keep the one that it waits for from running.
        self.catch_up()
    }

    /// A write to a page of a tensor that the launch has not written yet is progress, which no endless loop keeps making.
    #[inline]
    pub fn refund_surcharge(&mut self, target: &Run) {
        let memory = &self.world.memory;
        let is_new = || {
            memory.areas[target.area as usize]
                .shadow(target.first)
                .is_none_or(|shadow| shadow.unwritten(target.bytes.clone()).is_some())
        };
        if self.world.surcharged > 0 && memory.tensor_of(target.area).is_some() && is_new() {
            self.world.steps_left += std::mem::take(&mut self.world.surcharged);
        }
    }

    fn runaway_loop(&self) -> Option<Loc> {
        self.task.machine.runaway_loop(PATIENCE, self.world.placed.settings.step_limit)
    }

    /// Fails in the loop at `loc`, or in one around it that is more to blame.
    pub fn out_of_steps<T>(&mut self, loc: Loc) -> Flow<T> {
        let (name, limit) = (&self.task.kernel.function().name, self.world.placed.settings.step_limit);
        let message = format!("`{name}` is still in this loop after the launch's limit of {limit} steps");
        let error = Diagnostic::new(Code::StepLimit, message)
            .note(format!(
                "a step is one round of any loop on any core; after {PATIENCE} rounds of one `while` or `loop`,\n\
                 each operation in it counts {SURCHARGE} more"
            ))
            .help("make sure that the loop can end; if the work really is this long, raise `Launch::step_limit`");
        self.halt_at(self.runaway_loop().unwrap_or(loc), error.into())
    }
}
