//! What must hold of the tensors once every kernel has ended.

use tt_kernel_ir::ir::Access;
use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::engine::messages;
use crate::engine::setup::Setup;
use crate::engine::state::{Faults, Storage};
use crate::error::Result;
use crate::garbage::{GarbageOrigin, Site};
use crate::launch::TensorId;
use crate::memory::padding;
use crate::order::wording::Names;

/// Fails if an output has elements that no kernel wrote.
pub(super) fn check_written(setup: &Setup<'_>, tensors: &[Storage<'_>]) -> Result<()> {
    for (id, tensor) in TensorId::enumerate(&setup.placed.tensors).filter(|(_, tensor)| tensor.access == Access::Output)
    {
        let layout = tensor.raw.layout();
        let mut missing = (0..layout.page_count()).filter(|page| tensors[id].area.has_gaps(layout.cell_of(*page)));
        let Some(first) = missing.next() else { continue };
        let name = setup.placed.tensor_name(id);
        let count = missing.count() + 1;
        let pages = fault::count(layout.page_count(), "page");
        let row = first / layout.page_grid[1];
        let column = first % layout.page_grid[1];
        let message = format!("the output {name} has {count} of {pages} that no kernel wrote in full");
        let error = Diagnostic::new(Code::OutputUnwritten, message)
            .label(&tensor.location, "")
            .note(format!("the first is page {first}, in row {row} and column {column} of {}", layout.request()))
            .help("check how the work is split among the cores; a tensor that is only partly written is an `InOut`");
        return Err(error.into());
    }
    Ok(())
}

/// An element of a tensor that depends on garbage.
struct Spoiled {
    tensor: TensorId,
    cell: u32,
    element: Vec<usize>,
    /// Its index in its page.
    place: u32,
    origin: GarbageOrigin,
}

/// Fails if garbage has reached an element of a tensor. Garbage that only may have leaves the run undecided.
pub(super) fn check_garbage(setup: &Setup<'_>, tensors: &[Storage<'_>], faults: &mut Faults) -> Result<()> {
    let all = TensorId::enumerate(tensors).flat_map(|(id, storage)| spoiled_in(setup, id, storage));
    let first = all.min_by_key(|found| (!found.origin.is_certain, found.tensor, found.element.clone()));
    let Some(Spoiled { tensor, cell, element, place, origin }) = first else { return Ok(()) };

    // A block format is written only as whole pages.
    let byte = setup.placed.tensors[tensor].raw.layout().format.element_bytes().map_or(0, |size| place * size);
    let write = tensors[tensor].shadows.write_at(cell, byte);
    let read = origin.read.filter(|read| write.is_none_or(|write| Site::of(&write) != *read));
    let subject = format!("element {element:?} of {}", setup.placed.tensor_name(tensor));
    let mut error = messages::garbage(setup, &subject, &GarbageOrigin { read, ..origin });
    if let Some(write) = write {
        error = setup.label_access(error, &write, "writes the element here");
    }
    if origin.is_certain || setup.start.computes_factors {
        return Err(error.into());
    }
    error.code = Code::Undecided;
    error.message = format!("{}, unless a factor on the way is zero, which depends on data", error.message);
    faults.undecided.get_or_insert(error.into());
    Ok(())
}

/// The first element that each layer of garbage in each page of a tensor reaches.
fn spoiled_in(setup: &Setup<'_>, tensor: TensorId, storage: &Storage<'_>) -> impl Iterator<Item = Spoiled> {
    let layout = setup.placed.tensors[tensor].raw.layout();
    storage.area.marked().flat_map(move |(cell, marks)| {
        let moved = marks.layers().iter().filter(|(origin, _)| !origin.is_gap());
        moved.filter_map(move |(origin, bits)| {
            let (element, place) = padding::first_element(layout, storage.area.tensor_page(cell)?, bits)?;
            Some(Spoiled { tensor, cell, element, place, origin: *origin })
        })
    })
}
