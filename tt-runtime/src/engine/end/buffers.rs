//! What must hold of the circular buffers once every kernel has ended.

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Code, Diagnostic, fault};

use crate::engine::messages;
use crate::engine::setup::Setup;
use crate::engine::state::CoreState;
use crate::error::Result;
use crate::garbage::Site;
use crate::launch::{BufferId, CoreId};

/// Fails if a core has pushed pages after a write that took its cursor to be elsewhere.
pub(super) fn check_remote_writes(setup: &Setup<'_>, cores: &[CoreState<'_>]) -> Result<()> {
    for (core, state) in CoreId::enumerate(cores) {
        for (id, buffer) in BufferId::enumerate(&state.buffers) {
            if let Some(write) = buffer.ring.wrong_write() {
                let error = messages::wrong_cursor(setup, core, id, write);
                return Err(setup.label_threads(error, &[write.site.thread], write.site.loc, "").into());
            }
        }
    }
    Ok(())
}

/// Fails if a page was pushed and never popped.
pub(super) fn check_consumed(setup: &Setup<'_>, cores: &[CoreState<'_>]) -> Result<()> {
    for (id, buffer) in BufferId::enumerate(&setup.placed.buffers) {
        let rings = cores.iter().map(|core| &core.buffers[id].ring).filter(|ring| ring.filled() > 0);
        let Some(ring) = rings.clone().next() else { continue };
        let pushes: Vec<_> = rings.map(|ring| ring.last(Side::Back).expect("a filled page was pushed")).collect();
        let Site { thread, loc } = pushes[0];
        let is_alike =
            |push: &&Site| push.loc == loc && std::ptr::eq(setup.function_of(push.thread), setup.function_of(thread));
        let threads: Vec<_> = pushes.iter().filter(is_alike).map(|push| push.thread).collect();

        let left = fault::count(ring.filled(), "page");
        let pushed = ring.progress(Side::Back).total;
        let popped = ring.progress(Side::Front).total;
        let message =
            format!("the launch ends with {left} left in `{}`: {pushed} pushed, {popped} popped", buffer.name);
        let error = Diagnostic::new(Code::Unconsumed, message).help(
            "pop every page that is pushed; a scaler or weights that stay for the whole kernel are popped at its end",
        );
        let mut error = setup.label_threads(error, &threads, loc, "pushes for the last time here");
        if let Some(pop) = ring.last(Side::Front) {
            error = setup.label_threads(error, &[pop.thread], pop.loc, "pops for the last time here");
        }
        error.notes.extend(setup.arguments_note(thread));
        return Err(error.into());
    }
    Ok(())
}
