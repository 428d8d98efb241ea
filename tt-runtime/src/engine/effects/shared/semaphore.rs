//! Semaphores: the signals that change them, and the waits on them.
//!
//! A signal's value arrives when it lands. What it proves is recorded when it is sent, since that holds on any schedule.

use smallvec::SmallVec;
use tt_kernel_ir::Core;
use tt_kernel_ir::ir::{Rect, VarId};
use tt_kernel_ir::machine::Reg;

use super::port::{add_source, add_transfer, submit};
use super::transfer::resolver;
use super::turns::await_open_write;
use crate::chip::NocId;
use crate::engine::events::Event;
use crate::engine::halt::Flow;
use crate::engine::messages;
use crate::engine::protocol::{Traffic, Via};
use crate::engine::state::{SemaphoreAt, TaskStatus, Wait, World};
use crate::engine::turn::Turn;
use crate::garbage::Site;
use crate::launch::Binding;
use crate::memory::Bank;
use crate::noc::{Times, TransferKind};
use crate::order::{AccessKind, Change, Clock, Predicate, Signal};

/// The bytes of a semaphore's word.
const WORD: u32 = 4;

/// Changes a semaphore's value, and resumes the tasks whose waits that ends.
pub(in crate::engine) fn land(world: &mut World<'_>, at: SemaphoreAt, change: Change) {
    let events = &mut world.shared.events;
    let counter = &mut world.cores[at.core].semaphores[at.semaphore].counter;
    counter.change(change, |waiter| events.push(events.now, Event::Resume(waiter)));
}

fn own_semaphore(turn: &Turn<'_, '_>, semaphore: Reg) -> Flow<SemaphoreAt> {
    Ok(SemaphoreAt { core: turn.task.core_id, semaphore: turn.task.semaphore(semaphore)? })
}

fn semaphore_on<'p>(turn: &Turn<'_, 'p>, world: &World<'p>, semaphore: Reg, core: Core) -> Flow<SemaphoreAt> {
    resolver(turn, world).semaphore_on(turn.task.kernel.chip, core, turn.task.semaphore(semaphore)?)
}

/// Notes that the task looks at a semaphore, which makes an earlier race on it a mistake.
fn watch(turn: &mut Turn<'_, '_>, world: &mut World<'_>, at: SemaphoreAt) -> Flow {
    let Some((race, found)) = world.cores[at.core].semaphores[at.semaphore].signals.watch() else { return Ok(()) };
    let error = messages::semaphore_race(turn.setup, at, race, &found);
    turn.host.faults.add(turn.setup, Site::of(&found), error);
    turn.block(TaskStatus::Failed)
}

pub(in crate::engine) fn load(turn: &mut Turn<'_, '_>, world: &mut World<'_>, to: VarId, semaphore: Reg) -> Flow {
    turn.catch_up(&world.shared.events)?;
    let at = own_semaphore(turn, semaphore)?;
    watch(turn, world, at)?;
    let access = turn.task.clocks.access(AccessKind::Signal, turn.loc);
    let signals = &mut world.cores[at.core].semaphores[at.semaphore].signals;
    let loaded = signals.load(access, &turn.task.clocks.main, &world.shared.channels);
    let value = loaded.map_err(|race| messages::semaphore_race(turn.setup, at, race, &access))?;
    turn.task.machine.set_var(to, value.into());
    turn.timer().load();
    Ok(())
}

pub(in crate::engine) fn wait(
    turn: &mut Turn<'_, '_>,
    world: &mut World<'_>,
    semaphore: Reg,
    predicate: Predicate,
) -> Flow {
    turn.catch_up(&world.shared.events)?;
    turn.task.ports.check_no_link("waits for a semaphore")?;
    let at = own_semaphore(turn, semaphore)?;
    watch(turn, world, at)?;
    let state = &mut world.cores[at.core].semaphores[at.semaphore];
    if !state.counter.pass_or_wait(turn.task.thread, predicate) {
        return turn.block(TaskStatus::Blocked(Wait::Semaphore { semaphore: at.semaphore, predicate }));
    }

    let holders =
        turn.setup.kernels_on(at.core).filter(|kernel| kernel.bindings.contains(&Binding::Semaphore(at.semaphore)));
    let is_alone = holders.count() == 1;
    let access = turn.task.clocks.access(AccessKind::Signal, turn.loc);
    let verdict =
        state.signals.wait(access, predicate, is_alone, &mut turn.task.clocks.main, &mut world.shared.channels);
    turn.timer().handshake();
    verdict.map_err(|race| messages::semaphore_race(turn.setup, at, race, &access).into())
}

/// Sets a semaphore of the task's own core.
pub(in crate::engine) fn set(turn: &mut Turn<'_, '_>, world: &mut World<'_>, semaphore: Reg, value: Reg) -> Flow {
    let change = Change::Set(turn.task.number(value)?);
    turn.catch_up(&world.shared.events)?;
    let at = own_semaphore(turn, semaphore)?;

    let access = turn.task.clocks.access(AccessKind::Signal, turn.loc);
    let clock = turn.task.clocks.release();
    record_signal(turn, world, at, Signal { change, access, clock, behind: SmallVec::new() })?;

    turn.task.timeline.note_store();
    world.shared.events.now = turn.task.timeline.now();
    land(world, at, change);
    Ok(())
}

/// Increments or sets a semaphore on any core.
pub(in crate::engine) fn send<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    via: Via,
    semaphore: Reg,
    [x, y]: [Reg; 2],
    change: Change,
) -> Flow {
    let core = resolver(turn, world).core(x, y)?;
    await_open_write(turn)?;
    turn.catch_up(&world.shared.events)?;
    let at = semaphore_on(turn, world, semaphore, core)?;
    let (kind, traffic) = match change {
        Change::Add(_) => (TransferKind::Atomic { to: core }, Traffic::Atomics),
        Change::Set(_) => (TransferKind::Write { to: Bank::L1(core) }, Traffic::Writes),
    };
    let times = submit(turn, &mut world.shared, via, false, kind, WORD)?;
    let sent = Sent { via, traffic, change, clock: turn.task.clocks.release(), times };
    add_signal(turn, world, &sent, core, at)
}

/// Sets a semaphore on the other cores of a rectangle, or if it `loops_back` on all of them.
pub(in crate::engine) fn multicast<'p>(
    turn: &mut Turn<'_, 'p>,
    world: &mut World<'p>,
    noc: NocId,
    semaphore: Reg,
    cores: &Rect<Reg>,
    value: Reg,
    loops_back: bool,
) -> Flow {
    let cores = resolver(turn, world).cores(cores)?;
    let change = Change::Set(turn.task.number(value)?);
    await_open_write(turn)?;
    turn.catch_up(&world.shared.events)?;
    let mut targets = Vec::new();
    for core in cores.iter().filter(|core| loops_back || *core != turn.task.core) {
        targets.push((core, semaphore_on(turn, world, semaphore, core)?));
    }
    let kind = match targets[..] {
        [] => return Ok(()),
        [(core, _)] if core == turn.task.core => TransferKind::Write { to: Bank::L1(core) },
        _ => TransferKind::Multicast { to: cores, include_self: loops_back, linked: false },
    };
    let via = Via::multicast(noc, cores);
    let times = submit(turn, &mut world.shared, via, false, kind, WORD)?;
    let sent = Sent { via, traffic: Traffic::Multicasts, change, clock: turn.task.clocks.release(), times };
    for (core, at) in targets {
        add_signal(turn, world, &sent, core, at)?;
    }
    Ok(())
}

/// A signal that is on the network.
struct Sent {
    via: Via,
    traffic: Traffic,
    change: Change,
    clock: Clock,
    times: Times,
}

/// Adds a signal to what is in flight to one core.
///
/// It lands after the kernel's earlier transfers of the same kind on the same route, and so tells of them. A flush adds
/// none, since it says nothing of the far end.
fn add_signal(turn: &mut Turn<'_, '_>, world: &mut World<'_>, sent: &Sent, core: Core, at: SemaphoreAt) -> Flow {
    let &Sent { via, traffic, change, mut times, .. } = sent;
    let to = turn.setup.destination(Bank::L1(core));
    for stream in turn.task.ports.on_route(via, traffic, to) {
        // The signal starts a batch of its own.
        world.shared.channels.mark(stream.channel);
        times.landed = times.landed.max(stream.times.landed);
    }
    if traffic != Traffic::Atomics {
        add_source(turn, &mut world.shared.channels, via, times);
    }
    let (access, landed) = add_transfer(turn, &mut world.shared, (via, traffic, to), AccessKind::Signal, times);

    let streams = turn.task.ports.on_route(via, traffic, to);
    let behind = streams.map(|stream| world.shared.channels.mark(stream.channel)).collect();
    record_signal(turn, world, at, Signal { change, access, clock: sent.clock.clone(), behind })?;
    world.shared.events.push(landed, Event::Signal(at, change));
    Ok(())
}

/// Adds a signal to the history of its semaphore, unless it races with an earlier operation.
pub(super) fn record_signal(turn: &Turn<'_, '_>, world: &mut World<'_>, at: SemaphoreAt, signal: Signal) -> Flow {
    let access = signal.access;
    let verdict = world.cores[at.core].semaphores[at.semaphore].signals.send(signal, &world.shared.channels);
    verdict.map_err(|race| messages::semaphore_race(turn.setup, at, race, &access).into())
}
