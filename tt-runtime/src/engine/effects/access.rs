//! The checks that every access to memory passes, on whichever core that is.

use super::sharing;
use crate::engine::address::{AreaId, Extent};
use crate::engine::data::Areas;
use crate::engine::halt::Flow;
use crate::engine::messages;
use crate::engine::state::Memory;
use crate::engine::turn::Turn;
use crate::garbage::Site;
use crate::order::{Access, Conflict};

/// Records an access, and reports an earlier one that it races with.
#[inline(always)]
pub(super) fn record<'p>(
    turn: &mut Turn<'_, 'p>,
    memory: &mut impl Memory<'p>,
    extent: &Extent,
    access: Access,
) -> Flow {
    let (shadows, channels) = memory.shadows(extent.area);
    let clock = turn.task.clocks.of(access.thread);
    if let Err((cell, conflict)) =
        shadows.record(extent.cells(), (&extent.bytes, extent.page_bytes), access, clock, channels)
    {
        report_conflict(turn, extent.area, cell, conflict)?;
    }
    if turn.setup.has_shared_memory
        && let AreaId::Buffer(core, buffer) = extent.area
    {
        let (state, channels) = memory.core(core);
        // A copy, so that the extent itself can stay in the host's registers.
        return sharing::access(turn, state, channels, (core, buffer), extent.clone(), access);
    }
    Ok(())
}

#[cold]
#[inline(never)]
pub(super) fn report_conflict(turn: &mut Turn<'_, '_>, area: AreaId, cell: u32, conflict: Conflict) -> Flow {
    let Conflict { earlier, later } = conflict;
    if conflict.lacks_barrier() {
        return Err(messages::in_flight(turn.setup, area, cell, messages::verb(later.kind), &earlier).into());
    }
    // The kernel goes on, so that which of the two came second does not decide what else is found.
    let error = messages::data_race(turn.setup, area, cell, &later, &earlier);
    turn.host.faults.add(turn.setup, Site::of(&later), error);
    Ok(())
}

/// Reports the read of a tensor's page that nothing has written.
///
/// The kernel goes on: a write that races with the read may yet come, and is the better explanation.
#[inline(always)]
pub(super) fn check_written<'p>(turn: &mut Turn<'_, 'p>, areas: &mut impl Areas<'p>, extent: &Extent) {
    let AreaId::Tensor(_) = extent.area else { return };
    let area = areas.area(extent.area);
    if !area.is_clean
        && let Some(cell) = extent.cells().find(|cell| area.is_missing(*cell))
    {
        turn.report(messages::unwritten_page(turn.setup, extent.area, cell));
    }
}
