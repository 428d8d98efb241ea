//! Circular buffers: wait, reserve, push and pop.

use std::ops::Range;

use tt_kernel_ir::ir::{Region, Side};
use tt_kernel_ir::machine::Reg;

use super::Schedule;
use crate::engine::address::AreaId;
use crate::engine::data::Areas;
use crate::engine::halt::{Flow, UnknownOperand};
use crate::engine::messages;
use crate::engine::state::{Buffer, CoreState, Handover, OwnCore, TaskStatus, Wait};
use crate::engine::turn::Turn;
use crate::launch::BufferId;
use crate::order::{Channels, Thread};

/// `wait`, `reserve` and `grow_to`.
#[inline(always)]
pub(in crate::engine) fn open(
    turn: &mut Turn<'_, '_>,
    core: &mut CoreState<'_>,
    buffer: Reg,
    side: Side,
    count: Reg,
) -> Flow {
    let count = turn.task.number(count)?;
    let buffer = turn.task.buffer(buffer)?;
    let ring = &mut core.buffers[buffer].ring;

    ring.check_window(side, count)?;
    if turn.task.ports.hold_path() && ring.depends_on_other(side, count, turn.task.thread) {
        turn.task.ports.check_no_link("waits for another kernel")?;
    }
    if !ring.pass_or_wait(side, count, turn.task.thread) {
        return turn.block(TaskStatus::Blocked(Wait::Pages { buffer, side, count }));
    }

    let mut ready = 0;
    if let Some(handover) = ring.see(side, count) {
        turn.task.clocks.learn(side, &handover.clock);
        ready = handover.time;
    }
    if side == Side::Front && turn.task.is_compute {
        turn.timer().share_l1(std::mem::take(&mut core.noc_bytes));
    }
    turn.timer().open(buffer, side, ready);
    let buffer = &core.buffers[buffer];
    if side == Side::Front && buffer.starts[0] != buffer.starts[1] && count > 0 {
        return Err(messages::ends_apart(buffer).into());
    }
    Ok(())
}

/// `push` and `pop`. Returns the thread at the other end, if that can now go on.
#[inline(always)]
pub(in crate::engine) fn advance(
    turn: &mut Turn<'_, '_>,
    own: &mut OwnCore<'_, '_>,
    schedule: Schedule,
    buffer: Reg,
    side: Side,
    count: Reg,
) -> Flow<Option<Thread>> {
    let count = turn.task.number(count)?;
    let id = turn.task.buffer(buffer)?;
    if count == 0 {
        return Ok(None);
    }
    let buffer = &mut own.core.buffers[id];

    let slots = buffer.ring.check_advance(side, count)?.ok_or(UnknownOperand)?;
    schedule.catch_up()?;
    if !turn.task.ports.are_idle() {
        let verb = if side == Side::Front { "pops" } else { "pushes" };
        check_not_in_flight(turn, (id, buffer), own.channels, slots.clone(), (side, verb))?;
    }

    let time = turn.timer().advance(id, side, count);
    if side == Side::Front {
        if buffer.placed.is_shared {
            buffer.kept.retain(|slot| !slots.contains(slot));
        }
        buffer.storage.area.pop(slots);
    }
    let (thread, clock) = turn.task.clocks.publish(side);
    if turn.setup.has_remote_pages || buffer.placed.is_shared {
        buffer.history.add(side, thread, clock.get(thread), buffer.ring.progress(side).total, buffer.ring.depth());
    }
    Ok(buffer.ring.advance(side, count, turn.site(), Handover { time, clock }))
}

/// Checks that the kernel's own transfers are done with pages that it is about to push or pop.
#[inline(never)]
pub(super) fn check_not_in_flight(
    turn: &Turn<'_, '_>,
    (id, buffer): (BufferId, &Buffer<'_>),
    channels: &Channels,
    slots: Range<u32>,
    (side, verb): (Side, &str),
) -> Flow {
    let task = &turn.task;
    let found = buffer.storage.shadows.in_flight(slots, side, task.thread, &task.clocks.main, channels);
    let Some((slot, transfer)) = found else { return Ok(()) };
    Err(messages::in_flight(turn.setup, AreaId::Buffer(task.core_id, id), slot, verb, &transfer).into())
}

/// Makes what popped pages left in some slots count as data.
pub(in crate::engine) fn keep<'p>(turn: &mut Turn<'_, 'p>, own: &mut OwnCore<'_, 'p>, pages: &Region<Reg>) -> Flow {
    for index in 0..turn.task.number(pages.count)? {
        let page = turn.resolver(own.core).page_of_region(pages, index)?;
        own.area(page.area).keep(page.first, &page.bytes);
        if let AreaId::Buffer(_, id) = page.area
            && own.core.buffers[id].placed.is_shared
        {
            own.core.buffers[id].kept.insert(page.first);
        }
    }
    Ok(())
}
