//! Setting a NoC's state, and holding a transfer to it.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Far, TransferWay};
use tt_kernel_ir::machine::Reg;

use super::transfer::resolver;
use crate::engine::address::AreaId;
use crate::engine::halt::{Flow, fail};
use crate::engine::protocol::{Command, Via};
use crate::engine::state::World;
use crate::engine::turn::Turn;
use crate::memory::Placement;

/// The state for a transfer whose far end is `far`.
fn command<'p>(turn: &Turn<'_, 'p>, world: &World<'p>, via: Via, far: &Far<Reg>) -> Flow<Command> {
    let place = resolver(turn, world).far(far)?;
    let area = place.extent.area;
    if let AreaId::Tensor(tensor) = area
        && turn.setup.placed.tensors[tensor].raw.layout().placement == Placement::L1
    {
        let name = turn.setup.area_name(area);
        let message = format!("`{name}` is interleaved in L1, so which of its pages share a core depends on the card");
        return fail(Code::WrongState, message, "use plain transfers, or shard the tensor");
    }
    let bytes = if place.extent.is_empty() { 0 } else { place.size() };
    Ok(Command { far: place.bank, bytes, virtual_channel: via.virtual_channel })
}

pub(in crate::engine) fn set<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &World<'p>,
    via: Via,
    way: TransferWay,
    far: &Far<Reg>,
) -> Flow {
    let command = command(turn, world, via, far)?;
    let spec = turn.setup.spec;
    if command.bytes > spec.packet_bytes {
        let message = format!("this state is for {} bytes, and a packet holds {}", command.bytes, spec.packet_bytes);
        return fail(Code::WrongState, message, "a stateful transfer is one packet; move fewer pages at a time");
    }
    turn.task.commands.set(via.noc, way, command, turn.loc);
    turn.timer().instructions(spec.noc.set_state);
    Ok(())
}

/// Checks a transfer that uses the state. An empty one does not start, and needs none.
#[inline(never)]
pub(super) fn check<'p>(turn: &Turn<'_, 'p>, world: &World<'p>, via: Via, way: TransferWay, far: &Far<Reg>) -> Flow {
    let wanted = command(turn, world, via, far)?;
    if wanted.bytes > 0 {
        turn.task.commands.check(via.noc, way, wanted, turn.task.kernel.function())?;
    }
    Ok(())
}
