//! Values that a card would not give as the model does.

use tt_kernel_ir::{Code, Diagnostic};

use crate::engine::address::AreaId;
use crate::engine::setup::Setup;
use crate::garbage::{GarbageOrigin, Site, Source};
use crate::math::Finding;
use crate::order::wording::Names;

const UNWRITTEN_TENSOR: &str =
    "`alloc` does not clear memory, and an `Output` starts empty; upload the tensor, or write all of the page first";

#[cold]
pub(in crate::engine) fn unwritten_page(setup: &Setup<'_>, area: AreaId, cell: u32) -> Diagnostic {
    let message = format!("this reads {}, which nothing has written", setup.cell_name(area, cell));
    Diagnostic::new(Code::Unwritten, message).help(UNWRITTEN_TENSOR)
}

pub(in crate::engine) fn unwritten_element(setup: &Setup<'_>, area: AreaId, cell: u32, element: u32) -> Diagnostic {
    let message = format!("this loads element {element} of {}, which nothing has written", setup.cell_name(area, cell));
    Diagnostic::new(Code::Unwritten, message)
        .help("memory holds whatever the last program left; write the element first, or clear the page with `noc.zero`")
}

/// The error for a `subject` that depends on garbage, with the lines at which that spread and was read.
pub(in crate::engine) fn garbage(setup: &Setup<'_>, subject: &str, origin: &GarbageOrigin) -> Diagnostic {
    let (code, what, note, help) = match origin.source {
        Source::Padding { tensor } => (
            Code::PaddingDependence,
            format!("the padding of `{}`", setup.placed.tensors[tensor].name),
            "on a card, padding holds whatever the last operation left there, even infinities and NaN",
            "overwrite it with `fill_padding` before a reduction or a matmul, or take it out with `mask` and a tile from\n\
             `fill_mask`; adding minus infinity does not remove it, nor does `mul_scalar` or a 32-bit `mul_slot` by zero",
        ),
        Source::Unwritten { area, cell } => (
            Code::Unwritten,
            format!("a part of {} that nothing has written", setup.cell_name(area, cell)),
            "on a card, it holds whatever the last program left there",
            match area {
                AreaId::Tensor(_) => UNWRITTEN_TENSOR,
                AreaId::Buffer(..) => "fill all of the page first, with `noc.zero` for the part that has no data",
            },
        ),
        Source::Stale { area, cell } => (
            Code::Unwritten,
            format!("what a popped page left in {}", setup.cell_name(area, cell)),
            "a reserved page starts as garbage, however it was filled the last time",
            "fill all of the page, and `pack` before the first `pack_add`;\n\
             to use the old contents on purpose, call `keep()` on the reserved window",
        ),
        Source::PartialMinimum => (
            Code::Unwritten,
            "what a minimum left beside its results".into(),
            "the vector unit reduces in place, and the packer zeroes only some of the other elements",
            "use only column 0 after `reduce_min_row`, and only row 0 after `reduce_min_col`",
        ),
        Source::BesideColumn => (
            Code::Unwritten,
            "what `call_vector_col` left beside column 0".into(),
            "it computes only that column of its results",
            "read the result with a `*_bcast_col` operation, or use `call_vector`",
        ),
        Source::Overwritten { area, cell, by } => (
            Code::Unwritten,
            format!(
                "what was written through `{}` over {}",
                setup.placed.buffers[by].name,
                setup.cell_name(area, cell)
            ),
            "the two buffers share memory, so a write to either takes the place of what the other held",
            "finish with the page before the other buffer is written;\n\
             to read the other's bytes on purpose, call `keep()` on the reserved window",
        ),
        Source::BelowShortTile => (
            Code::Unwritten,
            "the rows of DST below a short tile".into(),
            "an operation on a short tile defines only as many rows of its slot as the tile has",
            "pack the slot to a tile that is no taller",
        ),
        Source::Dst => (
            Code::Unwritten,
            "what an earlier section left in DST".into(),
            "on Blackhole, the vector unit finds it in row 16 after a column reduction into a fresh slot",
            "use only row 0 of the result, or `fill` the slot before the reduction",
        ),
    };
    let mut error = Diagnostic::new(code, format!("{subject} depends on {what}")).note(note).help(help);
    let read = origin.read.filter(|read| Some(*read) != origin.spread);
    for (site, action) in [(origin.spread, "spreads it to other elements here"), (read, "reads it here")] {
        if let Some(Site { thread, loc }) = site {
            error = setup.label_threads(error, &[thread], loc, action);
        }
    }
    error
}

/// The error for what the threads that do the math found.
pub(in crate::engine) fn arithmetic(setup: &Setup<'_>, finding: Finding) -> Diagnostic {
    let Finding { site: Site { thread, loc }, row, column, is_dst_fault, .. } = finding;
    let error = if is_dst_fault {
        let message =
            format!("Wormhole's DST fault makes the sum in row {row} and column {column} 2^27 times too large");
        Diagnostic::new(Code::DstFault, message)
            .note("a card does this when a sum in a 32-bit DST cancels to exactly minus one unit of its last place")
            .help(
                "sum in a 16-bit DST, with `pack_add` to an `f32` buffer for a long sum, or add on the vector unit;\n\
                 `Launch::allow_dst_fault` gives the card's wrong value instead",
            )
    } else {
        let message = format!("the matrix unit meets an infinity or a NaN, in row {row} and column {column} of a tile");
        Diagnostic::new(Code::NonFinite, message)
            .note("it knows no special values, and would take this one for a number near 2^128")
            .help("look for it in the operands, and for a sum that overflows; the vector unit does carry such values")
    };
    setup.function_of(thread).label(error, loc, setup.task_name(thread))
}
