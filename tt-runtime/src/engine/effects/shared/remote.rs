//! Whether a page of a circular buffer is the same page on another core. A kernel names it by its own cursor.

use tt_kernel_ir::ir::Side;

use crate::engine::address::{AreaId, Extent};
use crate::engine::halt::Flow;
use crate::engine::messages;
use crate::engine::protocol::WrongCursor;
use crate::engine::state::{Buffer, World};
use crate::engine::turn::Turn;
use crate::launch::{BufferId, CoreId};

/// The core and the buffer of an area, if that is a circular buffer of another core.
fn remote_ring(turn: &Turn<'_, '_>, area: AreaId) -> Option<(CoreId, BufferId)> {
    let AreaId::Buffer(core, buffer) = area else { return None };
    (core != turn.task.core_id && !turn.setup.placed.buffers[buffer].scratch).then_some((core, buffer))
}

/// How far the task knows an end of a buffer to have come.
fn known_total(turn: &Turn<'_, '_>, buffer: &Buffer<'_>, side: Side) -> u64 {
    buffer.history.known_total(side, &turn.task.clocks.main, buffer.ring.progress(side).total)
}

fn check_cursor(
    turn: &Turn<'_, '_>,
    world: &mut World<'_>,
    (core, id): (CoreId, BufferId),
    side: Side,
    extent: &Extent,
) -> Result<(), WrongCursor> {
    let ours = world.cores[turn.task.core_id].buffers[id].ring.progress(side);
    let buffer = &mut world.cores[core].buffers[id];
    let theirs = known_total(turn, buffer, side);
    buffer.ring.check_remote(side, extent.first..extent.first + extent.count, turn.site(), ours, theirs)
}

/// Checks a read of `extent`. Returns whether a pop of its pages, if there has been one, is known to come first.
pub(super) fn check_read(turn: &Turn<'_, '_>, world: &mut World<'_>, side: Side, extent: &Extent) -> Flow<bool> {
    let Some((core, id)) = remote_ring(turn, extent.area) else { return Ok(true) };
    if let Err(wrong) = check_cursor(turn, world, (core, id), side, extent) {
        return Err(messages::wrong_cursor(turn.setup, core, id, wrong).into());
    }
    let buffer = &world.cores[core].buffers[id];
    Ok(buffer.ring.is_popped_within(extent.first, known_total(turn, buffer, Side::Front)))
}

/// The same for a write. Whether that is a mistake shows only at the end of the launch.
pub(super) fn check_write(turn: &Turn<'_, '_>, world: &mut World<'_>, extent: &Extent) {
    if let Some((core, id)) = remote_ring(turn, extent.area)
        && let Err(wrong) = check_cursor(turn, world, (core, id), Side::Back, extent)
    {
        world.cores[core].buffers[id].ring.note_wrong_write(wrong);
    }
}
