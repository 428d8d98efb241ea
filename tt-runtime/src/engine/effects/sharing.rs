//! Accesses to a buffer that shares its memory with others.
//!
//! Each buffer keeps its own pages and its own shadows, as if it were alone. Three things join them:
//!
//! - An access is recorded in the shadows of the others too, so a race between two buffers is an ordinary race.
//! - A write must not fall on a live page of another buffer: one that is pushed, and that the writer does not know to
//!   be popped. The kernel that has waited for a page may write over it, which is how it hands the page on.
//! - A write leaves the others' copies of its bytes out of date. A read of such bytes fetches them from the buffer
//!   that wrote them if its page is kept, and finds garbage if not.

use std::ops::Range;

use tt_kernel_ir::ir::{ParamKind, Side};

use super::access::report_conflict;
use crate::engine::address::{AreaId, Extent};
use crate::engine::halt::Flow;
use crate::engine::messages;
use crate::engine::state::CoreState;
use crate::engine::turn::Turn;
use crate::garbage::{GarbageOrigin, Source};
use crate::launch::{Binding, BufferId, CoreId};
use crate::order::{Access, Channels};

/// Comes after the access has been recorded in its own buffer, and before its bytes move.
#[inline(never)]
pub(super) fn access<'p>(
    turn: &mut Turn<'_, 'p>,
    state: &mut CoreState<'p>,
    channels: &Channels,
    (core, id): (CoreId, BufferId),
    extent: Extent,
    access: Access,
) -> Flow {
    let buffers = &turn.setup.placed.buffers;
    let placed = &buffers[id];
    if !placed.is_shared || extent.is_empty() {
        return Ok(());
    }
    let span = placed.span(extent.first..extent.first + extent.count, &extent.bytes);
    for (other, theirs) in BufferId::enumerate(buffers).filter(|(other, it)| *other != id && it.memory == placed.memory)
    {
        for (slot, bytes) in theirs.slots_in(span.clone()) {
            if access.kind.writes() && is_live(turn, state, (core, other), slot, access) {
                let push = state.buffers[other].ring.last(Side::Back).expect("a live page was pushed");
                return Err(messages::live_overlap(turn.setup, core, id, (other, slot), push).into());
            }
            let shadows = &mut state.buffers[other].storage.shadows;
            let clock = turn.task.clocks.of(access.thread);
            let recorded = shadows.record(slot..slot + 1, (&bytes, theirs.page_bytes), access, clock, channels);
            if let Err((slot, conflict)) = recorded {
                report_conflict(turn, AreaId::Buffer(core, other), slot, conflict)?;
            }
        }
    }
    if access.kind.writes() {
        state.buffers[placed.memory].copies.write(span, id);
    } else {
        for slot in extent.cells() {
            update(turn, state, (core, id), slot, placed.span(slot..slot + 1, &extent.bytes));
        }
    }
    Ok(())
}

/// Whether a slot holds a page that the kernel which makes `access` must leave alone.
fn is_live(
    turn: &Turn<'_, '_>,
    state: &CoreState<'_>,
    (core, id): (CoreId, BufferId),
    slot: u32,
    access: Access,
) -> bool {
    let buffer = &state.buffers[id];
    let kernel = turn.task.kernel;
    let mut params = kernel.function().params.iter().zip(&kernel.bindings);
    let is_consumer = core == turn.task.core_id
        && params.any(|(param, binding)| {
            *binding == Binding::Buffer(id) && matches!(param.kind, ParamKind::Buffer(end, _) if end.consumes())
        });
    let done_with = if is_consumer {
        buffer.ring.waited()
    } else {
        let clock = turn.task.clocks.of(access.thread);
        buffer.history.known_total(Side::Front, clock, buffer.ring.progress(Side::Front).total)
    };
    buffer.ring.is_pushed_after(slot, done_with)
}

/// Brings a slot's copy of some bytes of the memory up to date, or makes garbage of what is not.
fn update<'p>(
    turn: &mut Turn<'_, 'p>,
    state: &mut CoreState<'p>,
    (core, id): (CoreId, BufferId),
    slot: u32,
    span: Range<u32>,
) {
    let buffers = &turn.setup.placed.buffers;
    let placed = &buffers[id];
    let outdated = state.buffers[placed.memory].copies.outdated(span, id);
    let is_kept = placed.scratch || state.buffers[id].kept.contains(&slot);
    let start = slot * placed.stride;
    for run in outdated.chunk_by(|(first, _), (second, _)| first.end == second.start) {
        let span = run[0].0.start..run[run.len() - 1].0.end;
        let mut pieces = Vec::new();
        if is_kept {
            for (written, writer) in run {
                for (source, bytes) in buffers[*writer].slots_in(written.clone()) {
                    let at = source * buffers[*writer].stride + bytes.start - start;
                    pieces.push(state.buffers[*writer].storage.area.piece(source, bytes, at).kept());
                }
            }
            state.buffers[placed.memory].copies.add(span.clone(), id);
            turn.task.section.publish_packs(&mut turn.host.math.pool);
        }
        let missing =
            GarbageOrigin::new(Source::Overwritten { area: AreaId::Buffer(core, id), cell: slot, by: run[0].1 });
        let bytes = span.start - start..span.end - start;
        state.buffers[id].storage.area.assemble(slot, bytes, pieces, missing, &mut turn.host.math);
    }
}
