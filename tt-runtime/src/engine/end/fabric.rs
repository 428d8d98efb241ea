//! What must hold of the fabric once no event is left.

use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::engine::setup::Setup;
use crate::engine::state::{Shared, Task};
use crate::error::Result;
use crate::order::wording;
use crate::order::wording::Names;

/// Fails if the routers are stuck.
pub(super) fn check_routers(shared: &Shared<'_>) -> Result<()> {
    let stuck: Vec<_> = shared.fabric.iter().flat_map(|fabric| fabric.routers.holding()).collect();
    let Some((chip, side)) = stuck.first() else { return Ok(()) };
    let message = format!("deadlock: {} hold packets that cannot move", fault::count(stuck.len() as u32, "router"));
    let error = Diagnostic::new(Code::FabricDeadlock, message)
        .note(format!(
            "the first is on the {side} side of {chip}; each waits for a slot in the next, round a full ring"
        ))
        .help("leave out `without_bubble_rule`: the rule keeps one slot of every ring free");
    Err(error.into())
}

/// Fails if a chip can end its launch before a packet for it has landed.
pub(super) fn check_received(setup: &Setup<'_>, shared: &Shared<'_>, tasks: &[Task<'_>]) -> Result<()> {
    let Some((fabric, chips)) = shared.fabric.as_ref().zip(setup.placed.chips.as_ref()) else { return Ok(()) };
    for (chip, last) in fabric.order.last_accesses() {
        let chip = &chips.each[chip];
        let [first, end] =
            [chip.cores.start, chip.cores.end].map(|core| tasks.partition_point(|task| task.core_id < core));
        if tasks[first..end].iter().any(|task| shared.channels.is_before(last, &task.clocks.main)) {
            continue;
        }
        let error = wording::not_received(&chip.id.to_string(), last);
        return Err(setup.label_access(error, last, "sends it").into());
    }
    Ok(())
}
