//! The step limit, which ends a kernel that never stops.
//!
//! The limit lies above the largest real work, which takes minutes and gigabytes to model. So once a loop looks endless,
//! the kernel's scalar code runs ahead by itself, which is quick, to see whether it would end in time.

use tt_kernel_ir::ir::Loc;
use tt_kernel_ir::{Code, Diagnostic};

use super::events::Events;
use super::halt::{Flow, Halt};
use super::state::HostState;
use super::turn::Turn;
use crate::memory;

/// The rounds after which a `while` or `loop` looks endless.
const SUSPECT_ROUNDS: u64 = 10_000;
/// The effects of a task from one look at it to the next.
const INTERVAL: u32 = 1024;
/// What that many effects are taken to allocate, beside the pages that they write.
const BYTES_PER_INTERVAL: u64 = 1 << 20;
/// The bytes that a launch may allocate from one test of the host's memory to the next.
const BYTES_PER_TEST: u64 = 16 << 20;

/// Comes before each effect.
#[inline]
pub(super) fn watch(turn: &mut Turn<'_, '_>, events: &Events) -> Flow {
    turn.task.effects += 1;
    if turn.task.effects < INTERVAL { Ok(()) } else { look(turn, events) }
}

/// Comes before the launch may allocate that many bytes on the host.
#[inline]
pub(super) fn watch_host_memory(host: &mut HostState<'_>, bytes: u64) -> Flow {
    match host.tested_bytes.checked_sub(bytes) {
        Some(left) => host.tested_bytes = left,
        None => {
            memory::host::check_headroom()?;
            host.tested_bytes = BYTES_PER_TEST;
        }
    }
    Ok(())
}

#[cold]
fn look(turn: &mut Turn<'_, '_>, events: &Events) -> Flow {
    turn.task.effects = 0;
    watch_host_memory(turn.host, BYTES_PER_INTERVAL)?;
    if runaway_loop(turn).is_some() {
        // After a mistake, what the loop waits for may never come, and the mistake is the better report.
        if !turn.host.faults.is_empty() {
            return Err(Halt::Undecided);
        }
        if !std::mem::replace(&mut turn.task.has_looked_ahead, true)
            && let Some(loc) = turn.task.machine.endless_loop(turn.host.steps_left, SUSPECT_ROUNDS)
        {
            return stop_at(turn, loc);
        }
    }
    // A kernel that polls L1 never blocks, and would keep the one that it waits for from running.
    turn.catch_up(events)
}

fn runaway_loop(turn: &Turn<'_, '_>) -> Option<Loc> {
    turn.task.machine.runaway_loop(SUSPECT_ROUNDS, turn.setup.placed.settings.step_limit)
}

/// Fails in the loop at `loc`, or in one around it that is more to blame.
pub(super) fn out_of_steps<T>(turn: &mut Turn<'_, '_>, loc: Loc) -> Flow<T> {
    let blamed = runaway_loop(turn).unwrap_or(loc);
    stop_at(turn, blamed)
}

fn stop_at<T>(turn: &mut Turn<'_, '_>, loc: Loc) -> Flow<T> {
    let name = &turn.task.kernel.function().name;
    let limit = turn.setup.placed.settings.step_limit;
    let message = format!("`{name}` is still in this loop after the launch's limit of {limit} steps");
    let error = Diagnostic::new(Code::StepLimit, message)
        .note("a step is one round of any loop on any core")
        .help("make sure that the loop can end; if the work really is this long, raise `Launch::step_limit`");
    turn.halt_at(loc, error.into())
}
