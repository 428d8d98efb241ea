//! Writes to other cores, which may have to wait their turn for a route after their call has returned.
//!
//! The effect completes all the same, and its streams get their times when the network knows them. Until then the task
//! does nothing that needs those times: another write, a signal, or a barrier for writes.

use tt_kernel_ir::Core;

use super::port::prepare;
use crate::engine::events::Event;
use crate::engine::halt::Flow;
use crate::engine::protocol::{Destination, Traffic, Via};
use crate::engine::state::{Shared, Task, TaskStatus};
use crate::engine::turn::Turn;
use crate::launch::ChipIndex;
use crate::memory::Bank;
use crate::noc::{Progress, Times, TransferKind, Wake};

/// Stops the task until its last write has been booked.
#[inline(always)]
pub(super) fn await_open_write(turn: &mut Turn<'_, '_>) -> Flow {
    if turn.task.open_write.is_some() { turn.block(TaskStatus::OpenWrite) } else { Ok(()) }
}

/// Puts a write to `core` on the network, as `port::submit` does. `to` names its stream.
#[inline(never)]
pub(super) fn write_to_core(
    turn: &mut Turn<'_, '_>,
    shared: &mut Shared<'_>,
    (via, to): (Via, Destination),
    uses_state: bool,
    core: Core,
    bytes: u32,
) -> Flow<Times> {
    let transfer = prepare(turn, via, uses_state, TransferKind::Write { to: Bank::L1(core) }, bytes)?;
    let chip = turn.task.kernel.chip;
    let times = match shared.networks[chip].write_to_core(turn.task.timeline.now(), transfer, core, turn.task.thread) {
        Progress::Booked(times) => times,
        Progress::Open(times) => {
            turn.task.open_write = Some((via, to, turn.loc));
            times
        }
    };
    queue_wakes(shared, chip);
    turn.timer().issue(times);
    Ok(times)
}

pub(in crate::engine) fn wake(shared: &mut Shared<'_>, tasks: &mut [Option<Task<'_>>], chip: ChipIndex, wake: Wake) {
    let booked = shared.networks[chip].wake(shared.events.now, wake);
    queue_wakes(shared, chip);
    let Some((thread, times)) = booked else { return };

    let task = tasks[thread.index()].as_mut().expect("only a thread with a kernel writes");
    let (via, to, loc) = task.open_write.take().expect("the network finishes only a write that is open");
    // No barrier has ended these streams since, so adding to them again changes nothing but their times.
    let is_there = || unreachable!("the write has made its streams");
    task.ports.add(via, Traffic::Sources, Destination::NO_CORE, loc, is_there).times.add_source(times);
    task.ports.add(via, Traffic::Writes, to, loc, is_there).times.add(times.landed, times.acked);
    if task.status == TaskStatus::OpenWrite {
        shared.events.push(shared.events.now, Event::Resume(thread));
    }
}

fn queue_wakes(shared: &mut Shared<'_>, chip: ChipIndex) {
    for (time, wake) in shared.networks[chip].wakes() {
        shared.events.push(time, Event::Network(chip, wake));
    }
}
