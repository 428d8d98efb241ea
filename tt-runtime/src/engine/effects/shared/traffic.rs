//! Counts the bytes at each end of a transfer: those of tensors for the roofline, and those of L1 for its conflicts.

use crate::engine::address::{AreaId, Place};
use crate::engine::state::{Moved, World};
use crate::engine::turn::Turn;
use crate::memory::Bank;

#[inline(always)]
pub(super) fn count_read(turn: &Turn<'_, '_>, world: &mut World<'_>, place: &Place) {
    count(turn, world, place, |moved| &mut moved.read);
}

#[inline(always)]
pub(super) fn count_write(turn: &Turn<'_, '_>, world: &mut World<'_>, place: &Place) {
    count(turn, world, place, |moved| &mut moved.written);
}

#[inline(always)]
fn count(turn: &Turn<'_, '_>, world: &mut World<'_>, place: &Place, counter: impl Fn(&mut Moved) -> &mut u64) {
    let bytes = u64::from(place.size());
    match place.extent.area {
        AreaId::Buffer(core, _) => world.cores[core].noc_bytes += bytes,
        AreaId::Tensor(tensor) => {
            *counter(&mut world.shared.moved[tensor]) += bytes;
            if let Bank::L1(core) = place.bank
                && let Some(core) = turn.setup.core_id(turn.task.kernel.chip, core)
            {
                world.cores[core].noc_bytes += bytes;
            }
        }
    }
}
