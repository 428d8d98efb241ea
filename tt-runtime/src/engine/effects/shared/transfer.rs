//! Reads, writes, multicasts and zero fills.

use tt_kernel_ir::ir::{Far, Rect, Region, TransferMode, TransferWay};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{Code, unknown};

use super::port::{add_source, add_transfer, submit, take_turn_on_noc, via};
use super::traffic::{count_read, count_write};
use super::turns::{await_open_write, write_to_core};
use super::{remote, stateful};
use crate::chip::NocId;
use crate::engine::address::{AreaId, Extent, Place, Resolver};
use crate::engine::data::{self, Areas, Element, ParcelId, TileMath};
use crate::engine::effects::access::{check_written, record};
use crate::engine::events::Event;
use crate::engine::halt::{Flow, fail};
use crate::engine::protocol::{self, Destination, Traffic, Via};
use crate::engine::state::World;
use crate::engine::turn::Turn;
use crate::engine::{messages, progress};
use crate::memory::{Bank, Placement};
use crate::noc::{Cycle, TransferKind};
use crate::order::{Access, AccessKind};

/// What a read takes its source to hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// What it holds now.
    Present,
    /// What it held before a pop that nothing orders with the read.
    Unpopped,
    /// Unknown data: it only stands in for the real page.
    StandIn,
}

#[inline(always)]
pub(super) fn resolver<'a, 'p>(turn: &'a Turn<'_, 'p>, world: &'a World<'p>) -> Resolver<'a, 'p> {
    turn.resolver(&world.cores[turn.task.core_id])
}

#[inline(never)]
pub(in crate::engine) fn read<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    id: Option<Reg>,
    mode: &TransferMode<Reg>,
    from: &Far<Reg>,
    to: &Region<Reg>,
) -> Flow {
    take_turn_on_noc(turn, &world.shared.events)?;
    let via = via(turn, noc, id, mode.channel)?;
    if mode.uses_state {
        stateful::check(turn, world, via, TransferWay::Read, from)?;
    } else if mode.channel.is_some() {
        // The channel of reads is part of the state.
        let cycles = turn.setup.spec.noc.set_state;
        turn.timer().instructions(cycles);
    }
    match resolver(turn, world).whole_pages(from, to) {
        Some((from, to)) => start_read(turn, world, via, mode.uses_state, from, to, Reading::Present),
        None => read_any(turn, world, via, mode.uses_state, from, to),
    }
}

#[inline(never)]
fn read_any<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    via: Via,
    uses_state: bool,
    from: &Far<Reg>,
    to: &Region<Reg>,
) -> Flow {
    let (source, is_real) = far_or_stand_in(turn, world, from)?;
    let to = resolver(turn, world).local(to)?;
    let mut reading = if is_real { Reading::Present } else { Reading::StandIn };
    if let Far::Core { region, .. } = from
        && !source.extent.is_empty()
        && !remote::check_read(turn, world, region.side, &source.extent)?
    {
        reading = Reading::Unpopped;
    }
    start_read(turn, world, via, uses_state, source, to, reading)
}

/// Inlined, so that the copy for whole pages loses its loops.
#[inline(always)]
fn start_read<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    via: Via,
    uses_state: bool,
    from: Place,
    to: Place,
    reading: Reading,
) -> Flow {
    if !moves_anything(turn, &from, &to, true)? {
        return Ok(());
    }
    let times = submit(turn, &mut world.shared, via, uses_state, TransferKind::Read { from: from.bank }, from.size())?;
    count_read(turn, world, &from);
    count_write(turn, world, &to);
    let stream = (via, Traffic::Reads, Destination::NO_CORE);
    let (fetch, landed) = add_transfer(turn, &mut world.shared, stream, AccessKind::Fetch, times);

    if reading != Reading::StandIn {
        record(turn, world, &from.extent, fetch)?;
    }
    record(turn, world, &to.extent, Access { kind: AccessKind::Fill, ..fetch })?;

    if reading == Reading::StandIn {
        world.area(to.extent.area).overwrite(&to.extent, Element::UNKNOWN, &mut turn.host.math);
    } else {
        move_garbage(turn, world, &from.extent, &to.extent, reading == Reading::Present);
        move_bytes(turn, world, from.extent, times.sent, [(to.extent, landed)]);
    }
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn write<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    id: Option<Reg>,
    mode: &TransferMode<Reg>,
    from: &Region<Reg>,
    to: &Far<Reg>,
) -> Flow {
    await_open_write(turn)?;
    take_turn_on_noc(turn, &world.shared.events)?;
    let via = via(turn, noc, id, mode.channel)?;
    if mode.uses_state {
        stateful::check(turn, world, via, TransferWay::Write, to)?;
    }
    match resolver(turn, world).whole_pages(to, from) {
        Some((to, from)) => start_write(turn, world, via, mode.uses_state, from, to, true),
        None => write_any(turn, world, via, mode.uses_state, from, to),
    }
}

#[inline(never)]
fn write_any<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    via: Via,
    uses_state: bool,
    from: &Region<Reg>,
    to: &Far<Reg>,
) -> Flow {
    let from = resolver(turn, world).local(from)?;
    let (to, is_real) = far_or_stand_in(turn, world, to)?;
    if !to.extent.is_empty() {
        remote::check_write(turn, world, &to.extent);
    }
    start_write(turn, world, via, uses_state, from, to, is_real)
}

/// Inlined, as `start_read` is.
#[inline(always)]
fn start_write<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    via: Via,
    uses_state: bool,
    from: Place,
    to: Place,
    is_real: bool,
) -> Flow {
    if !moves_anything(turn, &from, &to, false)? {
        return Ok(());
    }
    progress::watch_host_memory(turn.host, from.size().into())?;
    let destination = sure_destination(turn, &to);
    let times = match to.bank {
        // A shuffled schedule posts the bytes at once, for which it needs the times.
        Bank::L1(core) if !world.shared.events.is_shuffled() => {
            write_to_core(turn, &mut world.shared, (via, destination), uses_state, core, from.size())?
        }
        bank => submit(turn, &mut world.shared, via, uses_state, TransferKind::Write { to: bank }, from.size())?,
    };
    count_read(turn, world, &from);
    count_write(turn, world, &to);
    let source = add_source(turn, &mut world.shared.channels, via, times);
    record(turn, world, &from.extent, source)?;

    let stream = (via, Traffic::Writes, destination);
    let (delivery, landed) = add_transfer(turn, &mut world.shared, stream, AccessKind::Deliver, times);
    if is_real {
        record(turn, world, &to.extent, delivery)?;
        move_garbage(turn, world, &from.extent, &to.extent, true);
        move_bytes(turn, world, from.extent, times.sent, [(to.extent, landed)]);
    }
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn multicast<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    from: &Region<Reg>,
    into: Option<&Region<Reg>>,
    cores: &Rect<Reg>,
    linked: bool,
) -> Flow {
    await_open_write(turn)?;
    take_turn_on_noc(turn, &world.shared.events)?;
    let here = turn.task.core;
    let resolver = resolver(turn, world);
    let source = resolver.local(from)?;
    let cores = resolver.cores(cores)?;
    let receivers = cores.iter().filter(|core| into.is_some() || *core != here);
    let targets = receivers.map(|core| resolver.region_on(into.unwrap_or(from), core)).collect::<Flow<Vec<_>>>()?;
    let Some(first) = targets.first() else { return Ok(()) };
    if world.area(first.extent.area).is_read_only {
        return fail(
            Code::TensorAccess,
            format!(
                "this overwrites the other cores' shards of the input `{}`",
                turn.setup.area_name(first.extent.area)
            ),
            "`multicast` writes to the source's own address; send to a buffer with `multicast_into`",
        );
    }
    if !moves_anything(turn, &source, first, false)? {
        return Ok(());
    }

    let kind = match targets[..] {
        [Place { bank, .. }] if bank == Bank::L1(here) => TransferKind::Write { to: bank },
        _ => TransferKind::Multicast { to: cores, include_self: into.is_some(), linked },
    };
    let via = Via::multicast(noc, cores);
    let times = submit(turn, &mut world.shared, via, false, kind, source.size())?;
    let access = add_source(turn, &mut world.shared.channels, via, times);
    record(turn, world, &source.extent, access)?;

    let mut arrivals = Vec::with_capacity(targets.len());
    count_read(turn, world, &source);
    for target in targets {
        count_write(turn, world, &target);
        let Place { extent, bank, .. } = target;
        let stream = (via, Traffic::Multicasts, turn.setup.destination(bank));
        let (delivery, landed) = add_transfer(turn, &mut world.shared, stream, AccessKind::Deliver, times);
        remote::check_write(turn, world, &extent);
        record(turn, world, &extent, delivery)?;
        move_garbage(turn, world, &source.extent, &extent, true);
        arrivals.push((extent, landed));
    }
    move_bytes(turn, world, source.extent, times.sent, arrivals);
    Ok(())
}

#[inline(never)]
pub(in crate::engine) fn zero<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    to: &Region<Reg>,
) -> Flow {
    take_turn_on_noc(turn, &world.shared.events)?;
    let to = resolver(turn, world).local(to)?;
    if to.extent.is_empty() {
        return Ok(());
    }
    let via = Via::plain(noc);
    let times = submit(turn, &mut world.shared, via, false, TransferKind::Read { from: to.bank }, to.size())?;
    let stream = (via, Traffic::Reads, Destination::NO_CORE);
    let (fill, _) = add_transfer(turn, &mut world.shared, stream, AccessKind::Fill, times);
    record(turn, world, &to.extent, fill)?;
    world.area(to.extent.area).overwrite(&to.extent, Element::known(0), &mut turn.host.math);
    Ok(())
}

/// The far end of a transfer, and whether it is the real one rather than a stand-in for an unknown page.
fn far_or_stand_in<'p>(turn: &mut Turn<'_, 'p>, world: &World<'p>, far: &Far<Reg>) -> Flow<(Place, bool)> {
    let Far::Page { tensor, page, offset, len } = *far else { return Ok((resolver(turn, world).far(far)?, true)) };
    if let Some(page) = turn.task.machine.number(page) {
        return Ok((resolver(turn, world).page_part(tensor, page, offset, len)?, true));
    }
    let id = turn.task.tensor(tensor)?;
    let pages = turn.setup.placed.tensors[id].raw.layout().page_count();
    let area = &world.shared.tensors[id].area;
    let (least, greatest) = unknown::bounds(turn.task.machine.get(page), Ty::U32);
    // Any page of such an input does as well as any other.
    let is_harmless = area.is_clean && greatest < pages.into() && turn.is_data(page);
    if !is_harmless {
        turn.host.faults.is_blind |= !area.is_read_only;
        turn.leave_unchecked("which page this is");
    }
    // Stand-ins are spread over the banks, for the sake of the predicted time.
    let [least, greatest] = [least, greatest].map(|bound| bound.min((pages - 1).into()) as u64);
    let stand_in = least + (turn.task.timeline.now() + turn.task.thread.index() as u64) % (greatest - least + 1);
    Ok((resolver(turn, world).page_part(tensor, stand_in as u32, offset, len)?, false))
}

/// Checks that a transfer's two ends fit each other, and returns whether they have any bytes.
#[inline(always)]
pub(super) fn moves_anything(turn: &Turn<'_, '_>, from: &Place, to: &Place, is_read: bool) -> Flow<bool> {
    match protocol::check_ends(turn.setup.spec, from, to, is_read) {
        Ok(()) => Ok(!from.extent.is_empty()),
        // Copies, so that the places themselves can stay in the host's registers.
        Err(mismatch) => Err(messages::mismatch(turn.setup, mismatch, from.clone(), to.clone()).into()),
    }
}

/// A place's core, unless a card may have it on another: Metalium shuffles the banks of interleaved L1.
#[inline(always)]
fn sure_destination(turn: &Turn<'_, '_>, place: &Place) -> Destination {
    if let (Bank::L1(_), AreaId::Tensor(tensor)) = (place.bank, place.extent.area)
        && turn.setup.placed.tensors[tensor].raw.layout().placement == Placement::L1
    {
        return Destination::NO_CORE;
    }
    turn.setup.destination(place.bank)
}

#[inline(always)]
pub(super) fn move_garbage<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    from: &Extent,
    to: &Extent,
    is_popped: bool,
) {
    check_written(turn, world, from);
    data::copy_garbage(world, from, to, is_popped, turn.site());
}

/// Moves a transfer's bytes now or, under a shuffled schedule, when it is `sent` and when it lands at each target.
#[inline(always)]
fn move_bytes<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    from: Extent,
    sent: Cycle,
    targets: impl IntoIterator<Item = (Extent, Cycle)>,
) {
    if world.shared.events.is_shuffled() {
        return post_parcel(world, from, sent, targets);
    }
    for (to, _) in targets {
        data::copy_bytes(world, &from, &to, &mut turn.host.math);
    }
}

#[cold]
#[inline(never)]
fn post_parcel(world: &mut World<'_>, from: Extent, sent: Cycle, targets: impl IntoIterator<Item = (Extent, Cycle)>) {
    let (targets, times): (Vec<_>, Vec<_>) = targets.into_iter().unzip();
    let parcel = world.shared.parcels.add(from, targets);
    world.shared.events.push(sent, Event::Send(parcel));
    for (target, landed) in (0..).zip(times) {
        world.shared.events.push(landed, Event::Deliver(parcel, target));
    }
}

pub(in crate::engine) fn send_parcel(world: &mut World<'_>, parcel: ParcelId) {
    let mut parcels = std::mem::take(&mut world.shared.parcels);
    parcels.send(parcel, world);
    world.shared.parcels = parcels;
}

pub(in crate::engine) fn deliver_parcel(world: &mut World<'_>, math: &mut TileMath<'_>, parcel: ParcelId, target: u32) {
    let mut parcels = std::mem::take(&mut world.shared.parcels);
    parcels.deliver(parcel, target, world, math);
    world.shared.parcels = parcels;
}
