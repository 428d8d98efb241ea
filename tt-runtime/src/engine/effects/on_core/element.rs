//! What a kernel's own processor does with elements: load and store them.

use tt_kernel_ir::ir::{ParamKind, Region, Side, VarId};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::{Ty, Word};
use tt_kernel_ir::unknown::{self, Origin, Unknown, is_unknown};

use super::Schedule;
use crate::engine::address::Extent;
use crate::engine::data::{Areas, Element, element_to_store, loaded_word};
use crate::engine::effects::access::{check_written, record};
use crate::engine::halt::Flow;
use crate::engine::messages;
use crate::engine::state::OwnCore;
use crate::engine::turn::Turn;
use crate::order::AccessKind;

/// Without data, an element whose index is unknown is taken to be all that it may be, if they are no more than this.
const MAX_CANDIDATES: Word = 4096;

/// Some elements of this core's L1.
struct Elements {
    extent: Extent,
    /// The bytes of each.
    size: u32,
    /// Whether they are only the candidates for one whose index is unknown.
    are_candidates: bool,
}

fn find_elements<'p>(turn: &mut Turn<'_, 'p>, own: &OwnCore<'_, 'p>, region: &Region<Reg>) -> Flow<Elements> {
    let resolver = turn.resolver(own.core);
    let binding = turn.task.binding(region.resource)?;
    let offset = turn.task.machine.get(region.offset);
    let (least, greatest) = unknown::bounds(offset, Ty::U32);
    let are_candidates =
        turn.is_data(region.offset) && greatest - least < MAX_CANDIDATES && turn.task.number(region.len)? == 1;
    let mut extent = match are_candidates {
        true => resolver.pages(binding, region.side, turn.task.number(region.first)?, 1, None)?.extent,
        false => resolver.local(region)?.extent,
    };
    let size = resolver.element_bytes(&extent)?;
    if are_candidates {
        let byte = |index: Word| (index * Word::from(size)).min(extent.page_bytes.into()) as u32;
        extent.bytes = byte(least)..byte(greatest + 1);
        if turn.host.faults.approximation.is_none() {
            let origin = Unknown::of(offset).map(|offset| offset.origin);
            turn.host.faults.approximation = Some(turn.unchecked("which element this is", origin));
        }
    }
    Ok(Elements { extent, size, are_candidates })
}

/// Makes sure that what the kernel is about to look at is there.
pub(super) fn await_bytes(turn: &mut Turn<'_, '_>, schedule: Schedule) -> Flow {
    turn.task.section.publish_packs(&mut turn.host.math.pool);
    schedule.catch_up()
}

pub(in crate::engine) fn load<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    to: VarId,
    from: &Region<Reg>,
    raw: bool,
) -> Flow {
    await_bytes(turn, schedule)?;
    let Elements { extent, are_candidates, .. } = find_elements(turn, own, from)?;

    let access = turn.task.clocks.access_at(from.side, AccessKind::Load, turn.loc);
    record(turn, own, &extent, access)?;
    if from.side == Side::Front {
        turn.task.clocks.note_unpack();
    }
    turn.timer().load();

    check_written(turn, own, &extent);
    let garbage = loaded_garbage(turn, own, &extent, are_candidates);
    let element = match are_candidates {
        true => Element::UNKNOWN,
        false => {
            let is_used = garbage.is_none();
            own.area(extent.area).element(extent.first, extent.bytes.start, is_used, &mut turn.host.math)
        }
    };
    let ty = turn.task.kernel.function().vars[to].ty;
    turn.task.loaded = element.datum();
    turn.task.machine.set_var(to, loaded_word(extent.format, element, garbage, ty, raw));
    Ok(())
}

/// The garbage that a load gives, if any. The value may go on into padding, but memory that nothing wrote has none.
fn loaded_garbage<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    extent: &Extent,
    are_candidates: bool,
) -> Option<Origin> {
    let (mut origin, element) = own.area(extent.area).find_garbage(extent.first, &extent.bytes)?;
    if origin.is_gap() && !are_candidates {
        turn.report(messages::unwritten_element(turn.setup, extent.area, extent.first, element));
    }
    origin.is_certain &= !are_candidates;
    let origin = origin.read_at(turn.site());
    Some(turn.host.scalars.add_garbage(origin))
}

pub(in crate::engine) fn store<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    to: &Region<Reg>,
    value: Reg,
    raw: bool,
) -> Flow {
    let value = turn.task.machine.get(value);
    await_bytes(turn, schedule)?;
    let Elements { extent, size, are_candidates } = find_elements(turn, own, to)?;
    if extent.is_empty() {
        return Ok(());
    }

    if are_candidates {
        // All candidates but one keep what they held.
        let read = turn.task.clocks.access(AccessKind::Load, turn.loc);
        record(turn, own, &extent, read)?;
    }
    let write = turn.task.clocks.access(AccessKind::Store, turn.loc);
    record(turn, own, &extent, write)?;
    let words = if are_candidates { 1 } else { u64::from(extent.count) * extent.bytes.len().div_ceil(4) as u64 };
    turn.timer().stores(words);

    let is_float = !raw && (!extent.format.is_integer() || is_any_format(turn, to.resource)?);
    let element = if is_unknown(value) && turn.setup.start.has_data {
        // Where there are data, an unknown value is garbage, and any bits will do.
        Element::known(0)
    } else if are_candidates {
        Element::UNKNOWN
    } else {
        element_to_store(extent.format, size, value, is_float)
    };
    let area = own.area(extent.area);
    if are_candidates {
        area.fill(extent.first, &extent.bytes, element, &mut turn.host.math);
    } else {
        area.overwrite(&extent, element, &mut turn.host.math);
    }
    if let Some(origin) = turn.host.scalars.garbage_in(value) {
        area.add_garbage(&extent, origin);
    }
    Ok(())
}

/// Whether a parameter's format is chosen at launch.
fn is_any_format(turn: &Turn<'_, '_>, resource: Reg) -> Flow<bool> {
    let param = &turn.task.kernel.function().params[turn.task.number(resource)? as usize];
    Ok(matches!(param.kind, ParamKind::Buffer(_, page) | ParamKind::Tensor(_, _, page) if page.any))
}
