//! Starting a transfer of any kind, and the barriers that wait for it.

use tt_kernel_ir::ir::{Barrier, Bounded, TransferWay, VIRTUAL_CHANNELS};
use tt_kernel_ir::machine::Reg;

use super::turns::await_open_write;
use crate::chip::NocId;
use crate::engine::events::Events;
use crate::engine::halt::{Flow, Halt, past_end};
use crate::engine::protocol::{Destination, Traffic, Via};
use crate::engine::state::{Shared, Stream};
use crate::engine::timing::StreamTimes;
use crate::engine::turn::Turn;
use crate::noc::{Cycle, Times, Transfer, TransferKind};
use crate::order::{Access, AccessKind, Channels};

/// A NoC counts the transfers of this many transactions apart.
const TRANSACTION_IDS: u32 = 16;

/// Lets the transfers that start clearly before this task's next one go first.
#[inline(always)]
pub(super) fn take_turn_on_noc(turn: &Turn<'_, '_>, events: &Events) -> Flow {
    let horizon = turn.task.timeline.transfer_horizon(events.is_shuffled());
    if events.any_before(horizon) { Err(Halt::Yield) } else { Ok(()) }
}

#[inline(always)]
pub(in crate::engine) fn via(turn: &Turn<'_, '_>, noc: NocId, id: Option<Reg>, channel: Option<Reg>) -> Flow<Via> {
    let mut via = Via { id: id.map(|id| turn.task.number(id)).transpose()?, ..Via::plain(noc) };
    if let Some(id) = via.id.filter(|id| *id >= TRANSACTION_IDS) {
        return Err(past_end(&Bounded::TransactionId, id.into(), TRANSACTION_IDS));
    }
    if let Some(channel) = channel {
        let channel = turn.task.number(channel)?;
        if channel >= VIRTUAL_CHANNELS {
            return Err(past_end(&Bounded::VirtualChannel, channel.into(), VIRTUAL_CHANNELS));
        }
        via.virtual_channel = channel as u8;
    }
    Ok(via)
}

/// Puts a transfer on the network. The task must have had its turn there.
#[inline(always)]
pub(super) fn submit(
    turn: &mut Turn<'_, '_>,
    shared: &mut Shared<'_>,
    via: Via,
    uses_state: bool,
    kind: TransferKind,
    bytes: u32,
) -> Flow<Times> {
    let transfer = prepare(turn, via, uses_state, kind, bytes)?;
    let times = shared.networks[turn.task.kernel.chip].submit(turn.task.timeline.now(), transfer);
    turn.timer().issue(times);
    Ok(times.delayed(shared.events.jitter()))
}

/// What comes before the network sees a transfer.
#[inline(always)]
pub(super) fn prepare(
    turn: &mut Turn<'_, '_>,
    via: Via,
    uses_state: bool,
    kind: TransferKind,
    bytes: u32,
) -> Flow<Transfer> {
    let Via { noc, virtual_channel, .. } = via;
    if !uses_state {
        // Where a kernel has both NoCs, increments go through the command buffer of reads.
        let way = match kind {
            TransferKind::Read { .. } | TransferKind::Atomic { .. } => TransferWay::Read,
            TransferKind::Write { .. } | TransferKind::Multicast { .. } => TransferWay::Write,
        };
        turn.task.commands.overwrite(noc, way, turn.loc);
    }
    match kind {
        TransferKind::Multicast { to, include_self, linked } => {
            turn.task.ports.check_loopback(noc, include_self && to.contains(turn.task.core))?;
            turn.task.ports.start(noc, Some(to), linked, turn.loc)?;
        }
        TransferKind::Read { .. } | TransferKind::Write { .. } | TransferKind::Atomic { .. } => {
            turn.task.ports.start(noc, None, false, turn.loc)?;
        }
    }
    turn.timer().store_fence();
    turn.task.timeline.note_transfer(kind);
    Ok(Transfer { noc, initiator: turn.task.core, kind, bytes, virtual_channel, uses_state })
}

#[inline(always)]
fn join<'a>(
    turn: &'a mut Turn<'_, '_>,
    channels: &mut Channels,
    (via, traffic, to): (Via, Traffic, Destination),
    kind: AccessKind,
) -> (Access, &'a mut StreamTimes) {
    let new = || Stream { channel: channels.add(), times: StreamTimes::default() };
    let thread = turn.task.thread;
    let stream = turn.task.ports.add(via, traffic, to, turn.loc, new);
    (Access { thread, stamp: channels.stamp(stream.channel), loc: turn.loc, kind }, &mut stream.times)
}

/// Adds the source of a write to those in flight, and returns its access.
#[inline(always)]
pub(super) fn add_source(turn: &mut Turn<'_, '_>, channels: &mut Channels, via: Via, times: Times) -> Access {
    let (access, stream) = join(turn, channels, (via, Traffic::Sources, Destination::NO_CORE), AccessKind::Send);
    stream.add_source(times);
    access
}

/// Adds a transfer to its stream. Returns its access, and when it lands: not before `times` says, nor before the
/// stream's last.
#[inline(always)]
pub(super) fn add_transfer(
    turn: &mut Turn<'_, '_>,
    shared: &mut Shared<'_>,
    stream: (Via, Traffic, Destination),
    kind: AccessKind,
    times: Times,
) -> (Access, Cycle) {
    let (access, stream) = join(turn, &mut shared.channels, stream, kind);
    stream.add(times.landed + shared.events.jitter(), times.acked);
    (access, stream.landed)
}

#[inline(never)]
pub(in crate::engine) fn barrier(
    turn: &mut Turn<'_, '_>,
    channels: &mut Channels,
    noc: NocId,
    id: Option<Reg>,
    kind: Barrier,
) -> Flow {
    if kind != Barrier::Read {
        await_open_write(turn)?;
    }
    let via = via(turn, noc, id, None)?;
    let task = &mut *turn.task;
    let mut done = 0;
    task.ports.barrier(
        via,
        kind,
        #[inline(always)]
        |stream| {
            let mark = channels.mark(stream.channel);
            channels.observe(mark, task.thread, &task.clocks.main);
            done = stream.times.done.max(done);
        },
    );
    let cycles = turn.setup.spec.noc.barrier;
    turn.timer().barrier(kind, done, cycles);
    Ok(())
}
