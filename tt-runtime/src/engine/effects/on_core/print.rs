//! `dprint!`, and the message of a kernel that stops. Printing checks nothing, so that it can show a mistake.

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Piece, Region};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::syntax::Style;

use super::Schedule;
use super::element::await_bytes;
use crate::engine::data::{Areas, show_page, show_scalar};
use crate::engine::halt::{Flow, fail};
use crate::engine::state::OwnCore;
use crate::engine::turn::Turn;
use crate::report::Printed;

/// A launch prints no more often, so that a kernel that prints for ever exhausts neither memory nor the terminal.
const MAX_LINES: usize = 20_000;

pub(in crate::engine) fn print<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    pieces: &[Piece<Reg>],
) -> Flow {
    if !turn.setup.start.has_data || turn.host.printed.len() >= MAX_LINES {
        return Ok(());
    }
    let text = text(turn, own, schedule, pieces)?;
    turn.host.math.recording.give_up();
    let placed = turn.setup.placed;
    let kernel = turn.task.kernel.function().name.clone();
    // A launch that is simulated again does not print its lines twice.
    let echoed = turn.setup.start.echoed.filter(|echoed| echoed.get() == turn.host.printed.len());
    if let Some(echoed) = echoed {
        echoed.set(echoed.get() + 1);
        eprintln!("{} {kernel}: {text}", placed.core_name(turn.task.core_id));
    }
    let chip = placed.chips.as_ref().map(|chips| chips.each[turn.task.kernel.chip].id);
    turn.host.printed.push(Printed { chip, core: turn.task.core, kernel, text });
    if echoed.is_some() && turn.host.printed.len() == MAX_LINES {
        eprintln!("`dprint!` has printed {MAX_LINES} times, and prints no more in this launch");
    }
    Ok(())
}

/// A failed assertion, or a panic.
pub(in crate::engine) fn stop<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    pieces: &[Piece<Reg>],
) -> Flow {
    let text = text(turn, own, schedule, pieces)?;
    fail(
        Code::Assertion,
        format!("`{}` stopped: {text}", turn.task.kernel.function().name),
        "a condition on the arguments alone can be a `#[requires(..)]`, which the launch checks first",
    )
}

fn text<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    schedule: Schedule,
    pieces: &[Piece<Reg>],
) -> Flow<String> {
    await_bytes(turn, schedule)?;
    let mut text = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(literal) => text += literal,
            Piece::Scalar(value, ty, style) => text += &show_scalar(turn.task.machine.get(*value), *ty, *style),
            Piece::Pages(region, style) => text += &show_pages(turn, own, region, *style)?,
        }
    }
    Ok(text)
}

fn show_pages<'p>(
    turn: &mut Turn<'_, 'p>,
    own: &mut OwnCore<'_, 'p>,
    region: &Region<Reg>,
    style: Style,
) -> Flow<String> {
    let Some((_, shape)) = turn.setup.placed.pages_of(turn.task.binding(region.resource)?) else {
        return Err(turn.task.unbound("buffer or shard"));
    };
    let count = turn.task.number(region.count)?;
    let mut text = String::new();
    for index in 0..count {
        let page = turn.resolver(own.core).page_of_region(region, index)?;
        let shown = show_page(own.area(page.area), &page, shape, style, &mut turn.host.math.pool);
        if count > 1 && !shown.starts_with('\n') {
            text.push('\n');
        }
        text += &shown;
    }
    Ok(text)
}
