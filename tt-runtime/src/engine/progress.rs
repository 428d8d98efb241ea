//! The step limit, which ends a kernel that never stops.
//!
//! The limit lies above the largest real work, which takes minutes and gigabytes to model. So once a loop looks endless,
//! the kernel's scalar code runs ahead by itself, which is quick, to see whether it would end in time.

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::{Code, Diagnostic};

use super::turn::{Flow, Halt, Turn};
use crate::memory::host;

/// The rounds after which a `while` or `loop` looks endless.
const PATIENCE: u64 = 10_000;
/// The effects of a task from one look at it to the next.
const INTERVAL: u32 = 1024;
/// What that many effects are taken to allocate, beside the pages that they write.
const BYTES_PER_INTERVAL: u64 = 1 << 20;
/// The bytes that a launch may allocate from one test of the host's memory to the next.
const BYTES_PER_TEST: u64 = 16 << 20;

impl Turn<'_, '_> {
    /// Comes before each effect.
    #[inline]
    pub fn watch_progress(&mut self) -> Flow {
        self.task.effects += 1;
        if self.task.effects < INTERVAL { Ok(()) } else { self.look_at_progress() }
    }

    /// Comes before the launch may allocate that many bytes on the host.
    #[inline]
    pub fn watch_host_memory(&mut self, bytes: u64) -> Flow {
        match self.world.tested_bytes.checked_sub(bytes) {
            Some(left) => self.world.tested_bytes = left,
            None => {
                host::check_headroom()?;
                self.world.tested_bytes = BYTES_PER_TEST;
            }
        }
        Ok(())
    }

    #[cold]
    fn look_at_progress(&mut self) -> Flow {
        self.task.effects = 0;
        self.watch_host_memory(BYTES_PER_INTERVAL)?;
        if self.runaway_loop().is_some() {
            // After a mistake, what the loop waits for may never come, and the mistake is the better report.
            if !self.world.faults.is_empty() {
                return Err(Halt::Undecided);
            } else if !std::mem::replace(&mut self.task.has_looked_ahead, true)
                && let Some(loc) = self.task.machine.endless_loop(self.world.steps_left, PATIENCE)
            {
                return self.halt_at(loc, self.step_limit().into());
            }
        }
        // A kernel that polls L1 never blocks, and would keep the one that it waits for from running.
        self.catch_up()
    }

    fn runaway_loop(&self) -> Option<Loc> {
        self.task.machine.runaway_loop(PATIENCE, self.world.placed.settings.step_limit)
    }

    /// Fails in the loop at `loc`, or in one around it that is more to blame.
    pub fn out_of_steps<T>(&mut self, loc: Loc) -> Flow<T> {
        self.halt_at(self.runaway_loop().unwrap_or(loc), self.step_limit().into())
    }

    fn step_limit(&self) -> Diagnostic {
        let (name, limit) = (&self.task.kernel.function().name, self.world.placed.settings.step_limit);
        Diagnostic::new(
            Code::StepLimit,
            format!("`{name}` is still in this loop after the launch's limit of {limit} steps"),
        )
        .note("a step is one round of any loop on any core")
        .help("make sure that the loop can end; if the work really is this long, raise `Launch::step_limit`")
    }
}
