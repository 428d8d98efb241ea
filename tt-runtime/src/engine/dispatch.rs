//! Runs one task until it has to stop, and hands each of its effects the state that it may see.

use std::slice;

use tt_kernel_ir::ir::{Bounded, Loc, Op, Side};
use tt_kernel_ir::machine::{Effect, Reg, Stop};
use tt_kernel_ir::unknown::Unknown;

use super::effects::on_core::{Schedule, buffer, compute, element, moves, print, scalar, vector};
use super::effects::shared::{fabric, port, semaphore, stateful, transfer};
use super::events::{Event, Events};
use super::halt::{Flow, Halt, past_end};
use super::progress;
use super::state::{TaskStatus, Wait, World};
use super::turn::Turn;
use crate::chip::NocId;
use crate::order::{BitField, Change, Predicate};
use crate::profile::Cause;

pub(super) fn resume<'p>(turn: &mut Turn<'_, 'p>, world: &mut World<'p>) {
    time_wait(turn, &world.shared.events);
    turn.task.status = match run_effects(turn, world) {
        Ok(()) => TaskStatus::Finished,
        Err(Halt::Yield) => {
            world.shared.events.push(turn.task.timeline.now(), Event::Resume(turn.task.thread));
            TaskStatus::Ready
        }
        Err(Halt::Blocked) => turn.task.status,
        Err(Halt::Fault(error)) => {
            turn.report(*error);
            TaskStatus::Failed
        }
        Err(Halt::Undecided) => {
            turn.leave_unchecked("what the kernel does next");
            turn.host.faults.is_blind = true;
            TaskStatus::Undecided
        }
    };
    turn.task.section.publish_packs(&mut turn.host.math.pool);
}

/// Charges the time since the task stopped to what it waited for.
#[inline]
fn time_wait(turn: &mut Turn<'_, '_>, events: &Events) {
    let cause = match turn.task.status {
        TaskStatus::Blocked(Wait::Pages { buffer, side, .. }) => Cause::buffer(buffer, side),
        TaskStatus::Blocked(Wait::Semaphore { semaphore, .. }) => Cause::Semaphore(semaphore),
        TaskStatus::NoSlot => Cause::Slot,
        // The effect that it tries again counts the wait, from the times of the write.
        TaskStatus::OpenWrite => return,
        TaskStatus::Ready => return turn.task.timeline.start_no_earlier_than(events.now),
        TaskStatus::Finished | TaskStatus::Failed | TaskStatus::Undecided => {
            unreachable!("nothing wakes a task that has ended")
        }
    };
    turn.loc = turn.task.pending.expect("a task blocks at an effect").loc;
    turn.timer().wake(cause, events.now);
}

#[inline(never)]
fn run_effects<'p>(turn: &mut Turn<'_, 'p>, world: &mut World<'p>) -> Flow {
    let (mut effect, mut queued) = match turn.task.pending.take() {
        Some(effect) => (effect, turn.task.queued.iter()),
        None => match run_scalar_code(turn, &mut world.shared.events)? {
            Some(effects) => effects,
            None => return end_kernel(turn),
        },
    };
    turn.loc = effect.loc;
    loop {
        if let Err(halt) = attempt(turn, world, &effect.op) {
            turn.task.pending = Some(effect);
            turn.task.queued = queued.as_slice();
            return Err(halt);
        }
        if let Some(next) = queued.next() {
            effect = next;
            arrive(turn, &mut world.shared.events, next.loc, 1);
        } else if let Some(effects) = run_scalar_code(turn, &mut world.shared.events)? {
            (effect, queued) = effects;
        } else {
            return end_kernel(turn);
        }
    }
}

/// Runs the scalar code before the next effect, if the kernel has one left. Returns that effect, and those that follow
/// it at once.
#[inline(always)]
fn run_scalar_code<'p>(
    turn: &mut Turn<'_, 'p>,
    events: &mut Events,
) -> Flow<Option<(&'p Effect, slice::Iter<'p, Effect>)>> {
    let stop = turn.task.machine.run(&mut turn.host.steps_left);
    if let Some((loc, word)) = turn.task.machine.unchecked {
        turn.task.machine.unchecked = None;
        turn.loc = loc;
        turn.leave_unchecked_for("whether this arithmetic has a result", Unknown::of(word).map(|result| result.origin));
    }
    let instructions = std::mem::take(&mut turn.task.machine.executed);
    let loc = if let Stop::Effect(effect) = stop { effect.loc } else { turn.loc };
    arrive(turn, events, loc, instructions);
    match stop {
        Stop::Effect(effect) => Ok(Some((effect, turn.task.machine.take_effects().iter()))),
        Stop::End => Ok(None),
        Stop::Trap(error, loc) => turn.halt_at(loc, Halt::Fault(error)),
        Stop::Undecided(loc) => turn.halt_at(loc, Halt::Undecided),
        Stop::OutOfSteps(loc) => progress::out_of_steps(turn, loc),
    }
}

/// Moves on to `loc`, which took this many instructions.
#[inline(always)]
fn arrive(turn: &mut Turn<'_, '_>, events: &mut Events, loc: Loc, instructions: u64) {
    turn.loc = loc;
    let delay = events.jitter();
    turn.timer().instructions(instructions + delay);
}

fn end_kernel(turn: &mut Turn<'_, '_>) -> Flow {
    match turn.task.ports.left_in_flight() {
        Some((loc, error)) => turn.halt_at(loc, error.into()),
        None => Ok(()),
    }
}

#[inline(always)]
fn attempt<'p>(turn: &mut Turn<'_, 'p>, world: &mut World<'p>, op: &'p Op<Reg>) -> Flow {
    progress::watch(turn, &world.shared.events)?;
    let core = turn.task.core_id;
    match op {
        // Effects on the kernel alone.
        Op::Acquire => compute::acquire(turn),
        Op::Commit => compute::commit(turn),
        Op::Release => compute::release(turn),
        Op::Slice { what: what @ Bounded::Stated(_), start, end, len } => {
            scalar::state_range(turn, what, [*start, *end, *len])
        }
        Op::Index { .. } | Op::Slice { .. } => scalar::check_bounds(turn, op),
        Op::Opaque { .. } => Err(Halt::Undecided),

        // Effects on its own core. Each side of a buffer gets its own copy of the code, without the other's branches.
        Op::Open { buffer, side: Side::Front, count } => {
            buffer::open(turn, &mut world.cores[core], *buffer, Side::Front, *count)
        }
        Op::Open { buffer, side: Side::Back, count } => {
            buffer::open(turn, &mut world.cores[core], *buffer, Side::Back, *count)
        }
        Op::Advance { buffer, side: Side::Front, count } => advance(turn, world, *buffer, Side::Front, *count),
        Op::Advance { buffer, side: Side::Back, count } => advance(turn, world, *buffer, Side::Back, *count),
        Op::Move { buffer, side, offset } => {
            let schedule = schedule(turn, world);
            moves::move_to(turn, &mut world.own_core(core), schedule, *buffer, *side, *offset)
        }
        Op::Keep(pages) => buffer::keep(turn, &mut world.own_core(core), pages),
        Op::Math { op, slot, inputs } => compute::math(turn, &mut world.own_core(core), *op, *slot, inputs),
        Op::Vector(call) => vector::call(turn, &mut world.own_core(core), call),
        Op::Matmul(block) => compute::matmul_block(turn, &mut world.own_core(core), block),
        Op::Pack { slot, to, mode } => compute::pack(turn, &mut world.own_core(core), *slot, to, *mode),
        Op::Sort(sort) => vector::sort(turn, &mut world.own_core(core), *sort),
        Op::PackRows(to) => compute::pack_rows(turn, &mut world.own_core(core), to),
        Op::Tilize { from, to } => compute::change_layout(turn, &mut world.own_core(core), from, to, true),
        Op::Untilize { from, to } => compute::change_layout(turn, &mut world.own_core(core), from, to, false),
        Op::Load { to, from, raw } => {
            let schedule = schedule(turn, world);
            element::load(turn, &mut world.own_core(core), schedule, *to, from, *raw)
        }
        Op::Store { to, value, raw } => {
            let schedule = schedule(turn, world);
            element::store(turn, &mut world.own_core(core), schedule, to, *value, *raw)
        }
        Op::Print(pieces) => {
            let schedule = schedule(turn, world);
            print::print(turn, &mut world.own_core(core), schedule, pieces)
        }
        Op::Fail(pieces) => {
            let schedule = schedule(turn, world);
            print::stop(turn, &mut world.own_core(core), schedule, pieces)
        }
        Op::Locate { x, y } => turn.resolver(&world.cores[core]).core(*x, *y).map(drop),
        Op::Cover(cores) => {
            let cores = turn.resolver(&world.cores[core]).cores(cores)?;
            turn.task.covered = Some((cores, turn.loc));
            Ok(())
        }

        // Effects that other cores can see.
        Op::Read { noc, id, mode, from, to } => transfer::read(turn, world, noc_id(*noc), *id, mode, from, to),
        Op::Write { noc, id, mode, from, to } => transfer::write(turn, world, noc_id(*noc), *id, mode, from, to),
        Op::SetState { noc, way, channel, far } => {
            stateful::set(turn, world, port::via(turn, noc_id(*noc), None, *channel)?, *way, far)
        }
        Op::Multicast { noc, from, into, cores, linked } => {
            transfer::multicast(turn, world, noc_id(*noc), from, into.as_ref(), cores, *linked)
        }
        Op::Zero { noc, to } => transfer::zero(turn, world, noc_id(*noc), to),
        Op::Barrier { noc, id, kind } => port::barrier(turn, &mut world.shared.channels, noc_id(*noc), *id, *kind),
        Op::SemaphoreWait { semaphore, value, exact, field } => {
            let field = match *field {
                Some([first, len]) => BitField { first: turn.task.number(first)?, len: turn.task.number(len)? },
                None => BitField::WHOLE,
            };
            let end = u64::from(field.first) + u64::from(field.len);
            if end > u32::BITS.into() {
                return Err(past_end(&Bounded::SemaphoreBits, end - 1, u32::BITS));
            }
            let predicate = Predicate { value: turn.task.number(*value)?, exact: *exact, field };
            semaphore::wait(turn, world, *semaphore, predicate)
        }
        Op::SemaphoreLoad { to, semaphore } => semaphore::load(turn, world, *to, *semaphore),
        Op::SemaphoreSet { semaphore, value } => semaphore::set(turn, world, *semaphore, *value),
        Op::SemaphoreSend { noc, channel, semaphore, x, y, value, increment } => {
            let value = turn.task.number(*value)?;
            let change = if *increment { Change::Add(value) } else { Change::Set(value) };
            semaphore::send(turn, world, port::via(turn, noc_id(*noc), None, *channel)?, *semaphore, [*x, *y], change)
        }
        Op::SemaphoreMulticast { noc, semaphore, cores, value, loops_back } => {
            semaphore::multicast(turn, world, noc_id(*noc), *semaphore, cores, *value, *loops_back)
        }
        Op::Fabric(op) => fabric::apply(turn, world, noc_id(op.noc), op),
    }
}

/// A push or pop, and the task that it wakes.
#[inline(always)]
fn advance<'p>(turn: &mut Turn<'_, 'p>, world: &mut World<'p>, buffer: Reg, side: Side, count: Reg) -> Flow {
    let schedule = schedule(turn, world);
    let own = &mut world.own_core(turn.task.core_id);
    if let Some(waiter) = buffer::advance(turn, own, schedule, buffer, side, count)? {
        world.shared.events.unblock(waiter);
    }
    Ok(())
}

#[inline(always)]
fn schedule(turn: &Turn<'_, '_>, world: &World<'_>) -> Schedule {
    let events = &world.shared.events;
    Schedule { is_ahead: events.is_shuffled() && events.any_before(turn.task.timeline.now()) }
}

#[inline(always)]
fn noc_id(noc: u8) -> NocId {
    NocId::ALL[usize::from(noc)]
}
