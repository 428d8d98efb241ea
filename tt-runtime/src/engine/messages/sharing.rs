//! Buffers that share memory, or move in it.

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Code, Diagnostic};

use crate::engine::address::AreaId;
use crate::engine::setup::Setup;
use crate::engine::state::Buffer;
use crate::garbage::Site;
use crate::launch::{BufferId, CoreId};

/// A write through `written` falls on a live slot of `other`, which was last pushed at `push`.
#[cold]
pub(in crate::engine) fn live_overlap(
    setup: &Setup<'_>,
    core: CoreId,
    written: BufferId,
    (other, slot): (BufferId, u32),
    push: Site,
) -> Diagnostic {
    let page = setup.cell_name(AreaId::Buffer(core, other), slot);
    let [written, other] = [written, other].map(|buffer| &setup.placed.buffers[buffer].name);
    let error = Diagnostic::new(Code::LiveOverlap, format!("this writes `{written}` over {page}, which may be live"))
        .note("the two share memory, and a page is live from its push until the writer knows of its pop")
        .help(format!(
            "first `reserve` those slots of `{other}`, or wait for whatever else follows their pop;\n\
             the kernel that consumes `{other}` may write over the pages that it has waited for"
        ));
    setup.label_threads(error, &[push.thread], push.loc, &format!("pushes `{other}` here"))
}

/// The consumer of a buffer looks for its pages elsewhere than the producer put them.
#[cold]
pub(in crate::engine) fn ends_apart(buffer: &Buffer<'_>) -> Diagnostic {
    let size = buffer.placed.format.element_bytes().expect("only a buffer of whole elements has slack");
    let [front, back] = [Side::Front, Side::Back].map(|side| buffer.starts[side as usize] / size);
    let name = &buffer.placed.name;
    let message = format!("the producer of `{name}` pushed these pages at element {back}, and this end is at {front}");
    Diagnostic::new(Code::WrongMove, message).help("call `move_to` on both ends, between the same two pages")
}
