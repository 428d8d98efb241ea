//! A kernel's side of the fabric: connecting to a router, and waiting for a slot. And what the routers then do.

mod packet;

use tt_kernel_ir::ir::{Channel, FabricAction, FabricOp, TransferWay};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{ChipCoord, Code, Diagnostic, Direction, MeshId};

use crate::chip::NocId;
use crate::engine::events::Event;
use crate::engine::halt::{Flow, fail};
use crate::engine::state::{Cargo, Fabric, Shared, TaskStatus, World};
use crate::engine::turn::Turn;
use crate::fabric::{ChipId, Notice, RouterId};
use crate::launch::Chips;
use crate::order::wording::Names;
use crate::order::{AccessKind, Change};

/// A router of the task's own chip.
#[derive(Clone, Copy)]
struct Outlet {
    router: RouterId,
    side: Direction,
    plane: u32,
}

pub(in crate::engine) fn apply<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    op: &FabricOp<Reg>,
) -> Flow {
    turn.catch_up(&world.shared.events)?;
    turn.task.ports.check_no_link("uses the fabric")?;
    for way in [TransferWay::Read, TransferWay::Write] {
        turn.task.commands.overwrite(noc, way, turn.loc);
    }
    let fabric = Fabric::of(&mut world.shared.fabric);
    let outlet = find_outlet(turn, fabric, &op.channel)?;
    match &op.action {
        FabricAction::Connect => connect(turn, &mut world.shared, outlet)?,
        FabricAction::Slot => {
            let Some(free) = fabric.routers.free_slot(outlet.router) else {
                fabric.clients[outlet.router].waiter = Some(turn.task.thread);
                return turn.block(TaskStatus::NoSlot);
            };
            turn.timer().slot(free);
        }
        FabricAction::Send(packet) => packet::send(turn, world, noc, outlet, packet)?,
        FabricAction::Close => {
            fabric.clients[outlet.router].close(turn.task.clocks.access(AccessKind::Signal, turn.loc))
        }
    }
    Ok(())
}

fn chips<'p>(turn: &Turn<'_, 'p>) -> &'p Chips {
    turn.setup.placed.chips.as_ref().expect("only a cluster launches kernels that take the fabric")
}

fn this_chip(turn: &Turn<'_, '_>) -> ChipId {
    chips(turn).each[turn.task.kernel.chip].id
}

/// The chip that three operands name: its mesh, row and column.
fn chip_id(turn: &Turn<'_, '_>, address: &[Reg]) -> Flow<ChipId> {
    let coord = ChipCoord::new(turn.task.number(address[1])?, turn.task.number(address[2])?);
    Ok(ChipId::new(MeshId::new(turn.task.number(address[0])?), coord))
}

fn find_outlet(turn: &Turn<'_, '_>, fabric: &Fabric<'_>, channel: &Channel<Reg>) -> Flow<Outlet> {
    let tables = fabric.tables;
    let here = this_chip(turn);
    let plane = turn.task.number(channel.plane)?;
    let side = match Direction::ALL.get(turn.task.number(channel.side)? as usize) {
        Some(side) => *side,
        None => tables.first_hop(here, chip_id(turn, &channel.chip)?)?,
    };
    tables.check_plane(plane)?;
    if tables.neighbour(here, side).is_none() {
        return fail(
            Code::NoRoute,
            format!("{here} has no link on its {side} side in {}", tables.topology()),
            "connect only where there is a neighbour; test `fabric.has_neighbour(side)` first",
        );
    }
    Ok(Outlet { router: fabric.routers.id(here, side, plane), side, plane })
}

fn connect(turn: &Turn<'_, '_>, shared: &mut Shared<'_>, Outlet { router, side, plane }: Outlet) -> Flow {
    let client = &mut Fabric::of(&mut shared.fabric).clients[router];
    let clocks = &turn.task.clocks;
    let rival = client.last.filter(|last| client.is_open || !shared.channels.is_before(last, &clocks.main));
    let Some(rival) = rival else {
        client.connect(clocks.access(AccessKind::Signal, turn.loc));
        return Ok(());
    };
    let message = format!("two connections share the {side} router of plane {plane} on {}", this_chip(turn));
    let error = Diagnostic::new(Code::SharedChannel, message)
        .note("a router keeps one client's place in its slots; with two, packets are lost and the fabric hangs")
        .help("give each its own plane, or connect only after a semaphore says that the other has closed");
    let action = if client.is_open { "connects here" } else { "closes here, but nothing makes that come first" };
    Err(turn.setup.label_access(error, &rival, action).into())
}

/// Lets a router do the next thing that it can.
pub(in crate::engine) fn wake_router(shared: &mut Shared<'_>, router: RouterId) {
    Fabric::of(&mut shared.fabric).routers.wake(shared.events.now, router, &mut shared.networks);
    follow_routers(shared);
}

/// Turns what the routers have done into events.
fn follow_routers(Shared { fabric, events, .. }: &mut Shared<'_>) {
    let Fabric { tables, routers, clients, .. } = Fabric::of(fabric);
    for notice in routers.notices.drain(..) {
        match notice {
            Notice::Wake(time, router) => {
                let delay = events.jitter();
                events.push(time + delay, Event::Router(router));
            }
            Notice::SlotFreed(time, router) => {
                if let Some(thread) = clients[router].waiter.take() {
                    events.push(time, Event::Resume(thread));
                }
            }
            Notice::Landed(chip, command, times) => {
                let Cargo { arrivals, parcels } = &command.cargo;
                let chip = tables.index_of(chip);
                for (target, arrival) in (0..).zip(arrivals).filter(|(_, arrival)| arrival.chip == chip) {
                    for (parcel, time) in parcels.iter().zip(&times) {
                        events.push(*time, Event::Deliver(*parcel, target));
                    }
                    if let Some((semaphore, amount)) = arrival.increment {
                        let time = times.last().expect("an increment is the last thing that a packet does");
                        events.push(*time, Event::Signal(semaphore, Change::Add(amount)));
                    }
                }
            }
        }
    }
}
