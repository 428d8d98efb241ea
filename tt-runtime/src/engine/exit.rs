//! What must hold once every kernel has ended.

use tt_kernel_ir::ir::Access;
use tt_kernel_ir::{Code, Diagnostic, fault};

use super::state::World;
use crate::error::Result;

pub(super) fn check(world: &World<'_>) -> Result<()> {
    (0..world.placed.buffers.len()).try_for_each(|buffer| check_consumed(world, buffer))?;
    // A write to an unknown page may have been to any.
    if world.faults.undecided.is_none() {
        (0..world.placed.tensors.len()).try_for_each(|tensor| check_written(world, tensor))?;
    }
    Ok(())
}

fn check_consumed(world: &World<'_>, buffer: usize) -> Result<()> {
    let rings = world.rings.iter().skip(buffer).step_by(world.placed.buffers.len());
    let mut left = rings.filter(|ring| ring.filled() > 0).filter_map(|ring| Some((ring, ring.back.last?)));
    let Some((ring, (thread, loc))) = left.next() else { return Ok(()) };
    let alike = left
        .filter(|(_, (other, at))| *at == loc && std::ptr::eq(world.function_of(*other), world.function_of(thread)));
    let threads: Vec<_> = [thread].into_iter().chain(alike.map(|(_, (thread, _))| thread)).collect();
    let (name, pushed, popped) = (&world.placed.buffers[buffer].name, ring.back.done.total, ring.front.done.total);
    let message = format!(
        "the launch ends with {} left in `{name}`: {pushed} pushed, {popped} popped",
        fault::count(ring.filled(), "page")
    );
    let error = Diagnostic::new(Code::Unconsumed, message).help(
        "pop every page that is pushed; a scaler or weights that stay for the whole kernel are popped at its end",
    );
    let mut error = world.label_threads(error, &threads, loc, "pushes for the last time here");
    if let Some((consumer, loc)) = ring.front.last {
        error = world.label_threads(error, &[consumer], loc, "pops for the last time here");
    }
    error.notes.extend(world.arguments_note(thread));
    Err(error.into())
}

fn check_written(world: &World<'_>, index: usize) -> Result<()> {
    let tensor = &world.placed.tensors[index];
    if tensor.access != Access::Output {
        return Ok(());
    }
    let (layout, area) = (tensor.raw.layout(), &world.memory.areas[world.memory.tensor_area(index) as usize]);
    let lacks_elements = |page: &u32| area.has_gaps(layout.cell_of(*page));
    let mut missing = (0..layout.page_count()).filter(lacks_elements);
    let Some(first) = missing.next() else { return Ok(()) };
    let (name, count, columns) = (world.placed.tensor_name(index), missing.count() + 1, layout.page_grid[1]);
    let message = format!(
        "the output {name} has {count} of {} that no kernel wrote in full",
        fault::count(layout.page_count(), "page")
    );
    let error = Diagnostic::new(Code::OutputUnwritten, message)
        .label(&tensor.location, "")
        .note(format!(
            "the first is page {first}, in row {} and column {} of {}",
            first / columns,
            first % columns,
            layout.request()
        ))
        .help("check how the work is split among the cores; a tensor that is only partly written is an `InOut`");
    Err(error.into())
}
