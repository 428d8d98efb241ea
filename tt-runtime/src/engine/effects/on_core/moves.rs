//! Moving a buffer within its memory.
//!
//! A producer moves only when it knows every page to be popped, so no access is under way and the shadows can stay with
//! their slots. Its move cuts the memory into pages anew. A consumer's move only says where it will look.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{End, ParamKind, Side};
use tt_kernel_ir::machine::Reg;

use super::Schedule;
use super::buffer::check_not_in_flight;
use super::element::await_bytes;
use crate::engine::address::AreaId;
use crate::engine::data::TileMath;
use crate::engine::halt::{Flow, fail};
use crate::engine::state::{Buffer, OwnCore};
use crate::engine::turn::Turn;
use crate::garbage::{GarbageOrigin, Source};
use crate::launch::{Binding, BufferId, PlacedBuffer};

/// `move_to`.
#[inline(never)]
pub(in crate::engine) fn move_to<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    buffer: Reg,
    side: Side,
    offset: Reg,
) -> Flow {
    let id = turn.task.buffer(buffer)?;
    let buffer = &mut own.core.buffers[id];
    check_one_end(turn, id)?;
    let start = first_byte(turn, buffer.placed, turn.task.number(offset)?)?;
    if side == Side::Back && start != buffer.starts[side as usize] {
        await_bytes(turn, schedule)?;
        for end in [Side::Front, Side::Back] {
            check_not_in_flight(turn, (id, buffer), own.channels, 0..buffer.placed.depth, (end, "moves"))?;
        }
        cut_anew(buffer, AreaId::Buffer(turn.task.core_id, id), start, &mut turn.host.math);
    }
    buffer.starts[side as usize] = start;
    turn.timer().handshake();
    Ok(())
}

/// A reader or writer has one record of where a buffer lies, which cannot serve two ends that move apart.
fn check_one_end(turn: &Turn<'_, '_>, id: BufferId) -> Flow {
    let kernel = turn.task.kernel;
    let params = kernel.function().params.iter().zip(&kernel.bindings);
    let taken = params.filter(|(_, binding)| **binding == Binding::Buffer(id));
    let ends = taken.map(|(param, _)| if matches!(param.kind, ParamKind::Buffer(End::Local, _)) { 2 } else { 1 });
    if turn.task.is_compute || ends.sum::<u32>() == 1 {
        return Ok(());
    }
    let name = &turn.setup.placed.buffers[id].name;
    let message = format!("a reader or writer that holds both ends of `{name}` cannot move it");
    fail(Code::WrongMove, message, "make it `Scratch`, and index that")
}

/// The byte of the buffer's memory at which an element lies, if its first slot can start there.
fn first_byte(turn: &Turn<'_, '_>, buffer: &PlacedBuffer, element: u32) -> Flow<u32> {
    let name = &buffer.name;
    // A block format has no slack, so any size will do.
    let size = buffer.format.element_bytes().unwrap_or(1);
    let slack = buffer.slack / size;
    if element > slack {
        let message = format!("this moves `{name}` to element {element}, and it has a slack of {slack}");
        return fail(Code::WrongMove, message, format!("declare it as `{name}(depth = .., slack = {element})`"));
    }
    let unit = turn.setup.spec.l1_alignment / size;
    if !element.is_multiple_of(unit) {
        let message = format!("this moves `{name}` to element {element}, where no page can start");
        return fail(Code::Misaligned, message, format!("move it by multiples of {unit} elements"));
    }
    Ok(element * size)
}

/// Gives each slot the bytes that it has once the first starts at `start`. Bytes that no slot has any more are lost.
fn cut_anew(buffer: &mut Buffer<'_>, area: AreaId, start: u32, math: &mut TileMath<'_>) {
    let placed = buffer.placed;
    let old_start = buffer.starts[Side::Back as usize];
    let whole = 0..placed.page_bytes;
    let mut pieces_of = |slot: u32| {
        let first = start + slot * placed.stride;
        let span = first.saturating_sub(old_start)..(first + placed.page_bytes).saturating_sub(old_start);
        let piece = |(old, bytes): (u32, std::ops::Range<u32>)| {
            let at = old_start + old * placed.stride + bytes.start - first;
            buffer.storage.area.piece(old, bytes, at)
        };
        placed.slots_in(span).map(piece).collect()
    };
    let pages: Vec<Vec<_>> = (0..placed.depth).map(&mut pieces_of).collect();
    for (cell, pieces) in (0..).zip(pages) {
        let missing = GarbageOrigin::new(Source::Unwritten { area, cell });
        buffer.storage.area.assemble(cell, whole.clone(), pieces, missing, math);
    }
}
