//! Sending a packet: its writes and its increment, on each chip that it is for.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{self, Far, Packet, Route, RouteKind};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Core, fault};

use super::{Outlet, chip_id, chips, follow_routers, this_chip};
use crate::chip::NocId;
use crate::engine::address::{AreaId, Extent, Place};
use crate::engine::data::{self, ParcelId};
use crate::engine::effects::access::record;
use crate::engine::effects::shared::port::add_source;
use crate::engine::effects::shared::remote;
use crate::engine::effects::shared::semaphore::record_signal;
use crate::engine::effects::shared::transfer::{move_garbage, moves_anything, resolver};
use crate::engine::events::Event;
use crate::engine::halt::{Flow, fail};
use crate::engine::protocol::Via;
use crate::engine::state::{Arrival, Cargo, Fabric, SemaphoreAt, World};
use crate::engine::turn::Turn;
use crate::fabric::{Command, Destination, RouterId};
use crate::launch::{Binding, ChipIndex, SemaphoreId, TensorId};
use crate::memory::Bank;
use crate::order::{Change, Clock, Signal, wording};

/// One write of a packet.
struct Chunk {
    from: Place,
    /// As it would be on this chip.
    to: Place,
}

#[derive(Clone, Copy)]
struct Increment {
    semaphore: SemaphoreId,
    core: Core,
    amount: u32,
    /// Whether the router first waits for its writes to land.
    flushes: bool,
}

pub(super) fn send<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    Outlet { router, side, .. }: Outlet,
    packet: &Packet<Reg>,
) -> Flow {
    let tables = &chips(turn).tables;
    let targets = tables.targets(this_chip(turn), side, &destination(turn, &packet.route)?)?;
    if targets.is_empty() {
        return Ok(());
    }
    let source = packet.from.as_ref().map(|from| resolver(turn, world).local(from)).transpose()?;
    let chunks = match &source {
        Some(source) => chunks(turn, world, source, &packet.to)?,
        None => SmallVec::new(),
    };
    let increment = packet.increment.as_ref().map(|increment| find_increment(turn, world, increment)).transpose()?;

    let clock = turn.task.clocks.release();
    let mut arrivals = SmallVec::new();
    for chip in targets.iter().map(|chip| tables.index_of(*chip)) {
        let targets = chunks.iter().map(|chunk| write(turn, world, router, chip, chunk)).collect::<Flow<_>>()?;
        let increment = increment.map(|increment| signal(turn, world, router, chip, increment, &clock)).transpose()?;
        arrivals.push(Arrival { chip, targets, increment });
    }
    let parcels = move_bytes(turn, world, &chunks, &arrivals);
    let command = Command {
        writes: chunks.iter().map(|chunk| (chunk.to.bank, chunk.from.size())).collect(),
        increment: increment.map(|increment| (increment.core, increment.flushes)),
        cargo: Cargo { arrivals, parcels: parcels.clone() },
    };

    turn.timer().store_fence();
    let shared = &mut world.shared;
    let sender = (&mut shared.networks[turn.task.kernel.chip], noc, turn.task.core);
    let routers = &mut Fabric::of(&mut shared.fabric).routers;
    let times = routers.inject(turn.task.timeline.now(), sender, router, targets, command);
    follow_routers(shared);
    for parcel in parcels {
        shared.events.push(times.sent, Event::Send(parcel));
    }
    turn.timer().issue(times);

    let access = add_source(turn, &mut shared.channels, Via::plain(noc), times);
    source.map_or(Ok(()), |source| record(turn, world, &source.extent, access))
}

fn destination(turn: &Turn<'_, '_>, Route { kind, operands }: &Route<Reg>) -> Flow<Destination> {
    let task = &turn.task;
    Ok(match RouteKind::ALL[task.number(*kind)? as usize] {
        RouteKind::Rectangle => Destination::Rectangle(chip_id(turn, &operands[..3])?, chip_id(turn, &operands[3..])?),
        RouteKind::Hops => Destination::Hops(task.number(operands[0])?..task.number(operands[1])?),
        RouteKind::Sparse => Destination::Sparse(task.number(operands[0])?),
    })
}

fn chunks<'p>(turn: &Turn<'_, 'p>, world: &World<'p>, source: &Place, to: &[Far<Reg>]) -> Flow<SmallVec<[Chunk; 2]>> {
    let is_scattered = to.len() > 1;
    if is_scattered && source.extent.count != to.len() as u32 {
        let message = format!("this scatters {} to {} places", fault::count(source.extent.count, "page"), to.len());
        return fail(Code::SizeMismatch, message, "give each page one place; cut the payload with `[a..b]`");
    }
    let resolver = resolver(turn, world);
    let mut chunks = SmallVec::<[Chunk; 2]>::new();
    for (index, far) in (0..).zip(to) {
        let mut from = source.clone();
        if is_scattered {
            from.extent.first += index;
            from.extent.count = 1;
            from.address += u64::from(index * source.stride);
        }
        let to = match far {
            // That core need not be in the launch on this chip.
            Far::Core { region, x, y } if matches!(turn.task.binding(region.resource)?, Binding::Buffer(_)) => {
                let core = resolver.core(*x, *y)?;
                let mut place = resolver.local(region)?;
                place.bank = Bank::L1(core);
                place
            }
            _ => resolver.far(far)?,
        };
        if moves_anything(turn, &from, &to, false)? {
            check_aligned(turn, &from)?;
            chunks.push(Chunk { from, to });
        }
    }
    let bytes: u32 = chunks.iter().map(|chunk| chunk.from.size()).sum();
    let limit = chips(turn).tables.topology().max_payload();
    if bytes > limit {
        return fail(
            Code::SizeMismatch,
            format!("this packet has {bytes} bytes of payload, and a slot holds {limit}"),
            "send it in several packets, or raise `Topology::with_max_payload`",
        );
    }
    Ok(chunks)
}

/// A payload passes through the routers' slots, and starts at an aligned address in each.
fn check_aligned(turn: &Turn<'_, '_>, from: &Place) -> Flow {
    let alignment = u64::from(turn.setup.spec.l1_alignment);
    let offset = from.address % alignment;
    if offset == 0 {
        return Ok(());
    }
    fail(
        Code::Misaligned,
        format!(
            "a packet's payload must start at a multiple of {alignment} bytes, and this one starts {offset} past one"
        ),
        "send the part from the multiple before it",
    )
}

fn find_increment<'p>(turn: &Turn<'_, 'p>, world: &World<'p>, increment: &ir::Increment<Reg>) -> Flow<Increment> {
    Ok(Increment {
        semaphore: turn.task.semaphore(increment.semaphore)?,
        core: resolver(turn, world).core(increment.x, increment.y)?,
        amount: turn.task.number(increment.amount)?,
        flushes: turn.task.number(increment.flush)? != 0,
    })
}

/// Records the write of a chunk on one chip, and returns where it goes there.
fn write<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    router: RouterId,
    chip: ChipIndex,
    chunk: &Chunk,
) -> Flow<Extent> {
    let area = match (chunk.to.extent.area, chunk.to.bank) {
        (AreaId::Buffer(_, buffer), Bank::L1(core)) => resolver(turn, world).buffer_on(chip, core, buffer)?,
        (AreaId::Buffer(..), Bank::Dram(_)) => unreachable!("a buffer lies in L1"),
        (AreaId::Tensor(tensor), _) => AreaId::Tensor(tensor_on(turn, chip, tensor)?),
    };
    let extent = Extent { area, ..chunk.to.extent.clone() };

    let order = &mut Fabric::of(&mut world.shared.fabric).order;
    let is_persistent = matches!(area, AreaId::Tensor(tensor) if turn.setup.placed.tensors[tensor].raw.is_persistent);
    let there = &chips(turn).each[chip];
    if !is_persistent && !order.knows_started(router, chip, &there.cores, &turn.task.clocks.main) {
        let page = turn.setup.cell_name(area, extent.first);
        return Err(wording::early_write(&page, &there.id.to_string()).into());
    }
    let access = order.add(&mut world.shared.channels, router, chip, None, turn.site());
    remote::check_write(turn, world, &extent);
    record(turn, world, &extent, access)?;
    move_garbage(turn, world, &chunk.from.extent, &extent, true);
    Ok(extent)
}

/// The tensor of another chip that a write to one of this chip's reaches. A packet carries the address that it has here.
fn tensor_on(turn: &Turn<'_, '_>, chip: ChipIndex, ours: TensorId) -> Flow<TensorId> {
    let placed = turn.setup.placed;
    let chips = chips(turn);
    if let Some(odd) = chips.laid_out_differently(ours) {
        let name = &placed.tensors[chips.tensor_on(ChipIndex::new(0), ours)].name;
        let message = format!("this writes `{name}` on another chip, but on {odd} it is laid out differently");
        return fail(Code::Shape, message, "give it one shape, format and placement on all chips");
    }
    let theirs = chips.tensor_on(chip, ours);
    if placed.tensors[theirs].access == ir::Access::Input {
        let message = format!("this writes {}, which that chip takes as an `Input`", placed.tensor_name(theirs));
        return fail(Code::TensorAccess, message, "make it an `Output` or `InOut` of a kernel there");
    }
    let [here, there] = [ours, theirs].map(|tensor| placed.tensors[tensor].raw.address());
    if here != there {
        let name = placed.tensor_name(theirs);
        return fail(
            Code::RemoteAddress,
            format!("this writes {name} at {here:#x}, its address on this chip, but there it is at {there:#x}"),
            "allocate it with `Cluster::alloc_as`, or allocate and drop the same tensors in the same order on all chips",
        );
    }
    Ok(theirs)
}

/// Records an increment on one chip. Returns the semaphore there, and the amount.
fn signal<'p>(
    turn: &Turn<'_, 'p>,
    world: &mut World<'p>,
    router: RouterId,
    chip: ChipIndex,
    Increment { semaphore, core, amount, flushes }: Increment,
    clock: &Clock,
) -> Flow<(SemaphoreAt, u32)> {
    let at = resolver(turn, world).semaphore_on(chip, core, semaphore)?;
    let order = &mut Fabric::of(&mut world.shared.fabric).order;
    let channels = &mut world.shared.channels;
    let access = order.add(channels, router, chip, Some((at.core, at.semaphore)), turn.site());
    let behind = order.behind(channels, (router, chip), &access, flushes);
    record_signal(turn, world, at, Signal { change: Change::Add(amount), access, clock: clock.clone(), behind })?;
    Ok((at, amount))
}

/// Moves a packet's bytes now or, under a shuffled schedule, makes a parcel of each chunk.
fn move_bytes<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    chunks: &[Chunk],
    arrivals: &[Arrival],
) -> SmallVec<[ParcelId; 4]> {
    let mut parcels = SmallVec::new();
    for (index, Chunk { from, .. }) in chunks.iter().enumerate() {
        let targets = arrivals.iter().map(|arrival| &arrival.targets[index]);
        if world.shared.events.is_shuffled() {
            parcels.push(world.shared.parcels.add(from.extent.clone(), targets.cloned().collect()));
        } else {
            for to in targets {
                data::copy_bytes(world, &from.extent, to, &mut turn.host.math);
            }
        }
    }
    parcels
}
