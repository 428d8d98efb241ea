//! The checks of a kernel's own scalars: bounds, and the range that it states for a load.

use tt_kernel_ir::fault;
use tt_kernel_ir::ir::{Bounded, Op};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::unknown::{Origin, Unknown, is_unknown};

use crate::engine::data::StatedLoad;
use crate::engine::halt::Flow;
use crate::engine::turn::Turn;

#[inline(always)]
pub(in crate::engine) fn check_bounds(turn: &mut Turn<'_, '_>, op: &Op<Reg>) -> Flow {
    match turn.task.machine.check_bounds(op) {
        Some(verdict) => verdict?,
        None => turn.leave_unchecked("this index"),
    }
    Ok(())
}

/// Holds the value that was just loaded to the range from `least` to `greatest`.
pub(in crate::engine) fn state_range(
    turn: &mut Turn<'_, '_>,
    what: &Bounded,
    [least, value, greatest]: [Reg; 3],
) -> Flow {
    let least = turn.task.number(least)?;
    let greatest = turn.task.number(greatest)?;
    let word = turn.task.machine.get(value);
    if !is_unknown(word) || least > greatest {
        let word = if is_unknown(word) { least.into() } else { word };
        return Ok(fault::check_slice(what, least.into(), word, greatest.into())?);
    }
    if turn.host.scalars.garbage_in(word).is_some() {
        // Garbage is in no range. Asking for its value stops the kernel, and blames it.
        turn.task.number(value)?;
    }
    let load = turn.task.loaded.map(|datum| StatedLoad { datum, least, greatest });
    let word = match turn.setup.start.assumed.iter().find(|(assumed, _)| Some(*assumed) == load) {
        Some((_, value)) => (*value).into(),
        None => {
            let origin = load.map_or(Origin::Data, |load| turn.host.scalars.add_stated(load));
            Unknown { bounds: Some((least.into(), greatest.into())), ..Unknown::new(origin) }.word()
        }
    };
    turn.task.machine.refine(value, word);
    Ok(())
}
