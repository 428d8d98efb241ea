//! Accesses that nothing orders.

use tt_kernel_ir::Diagnostic;

use crate::engine::address::AreaId;
use crate::engine::setup::Setup;
use crate::engine::state::SemaphoreAt;
use crate::order::{Access, Race, wording};

/// A kernel `verb`s a page that one of its own transfers is still using.
#[cold]
pub(in crate::engine) fn in_flight(
    setup: &Setup<'_>,
    area: AreaId,
    cell: u32,
    verb: &str,
    transfer: &Access,
) -> Diagnostic {
    wording::in_flight(setup, &setup.cell_name(area, cell), verb, transfer)
}

#[cold]
pub(in crate::engine) fn data_race(
    setup: &Setup<'_>,
    area: AreaId,
    cell: u32,
    later: &Access,
    earlier: &Access,
) -> Diagnostic {
    wording::data_race(setup, &setup.cell_name(area, cell), later, earlier)
}

/// A race on a semaphore, found at the operation `found`.
pub(in crate::engine) fn semaphore_race(setup: &Setup<'_>, at: SemaphoreAt, race: Race, found: &Access) -> Diagnostic {
    wording::semaphore_race(setup, (&setup.placed.semaphores[at.semaphore], at.core), race, found)
}
