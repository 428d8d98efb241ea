//! Launches on a real device, or on another simulator. The model verifies each one first.
//!
//! The host keeps a list of each tensor's pages all the same. After a launch there, the list is *stale*: it says which
//! pages are written, and its bytes mean nothing until they are fetched.
//!
//! A launch can fail there after it has begun to write. So the host first fetches each stale tensor that it may write.

use tt_kernel_ir::ir::{Access, Op};
use tt_kernel_ir::{Code, Diagnostic};

use crate::engine::{self, Outcome};
use crate::error::Result;
use crate::launch::{Placed, PlacedOnCluster, PlacedTensor, TensorId};
use crate::memory::padding::first_difference;
use crate::memory::{Layout, PageList, codec};
use crate::order::ComputeSync;
use crate::report::Report;
use crate::run::{contents, on_model};

/// What runs the launches of a device in place of the model. It knows each tensor by its key.
pub trait Backend: Send + Sync {
    /// Runs a launch that is known to be safe, and is predicted to take `cycles`. Returns the tensors that it has written.
    ///
    /// It must first copy each input whose version it does not have. If it fails, it has no version of any tensor that the
    /// launch may write.
    fn launch(&self, placed: &Placed<'_>, sync: ComputeSync, cycles: u64) -> Result<Vec<TensorId>>;

    /// The same for a launch on each chip of the cluster that its device is in. The tensors are those of `placed.whole`.
    fn launch_on_cluster(&self, placed: &PlacedOnCluster<'_>, sync: ComputeSync, cycles: u64) -> Result<Vec<TensorId>>;

    /// The first `len` bytes of a tensor that a launch has written.
    fn read(&self, key: u64, len: usize) -> Result<Vec<u8>>;

    /// No launch will name this tensor again.
    fn free(&self, key: u64);

    /// Whether the model runs each launch too, and the two must agree.
    fn compares(&self) -> bool;
}

pub(crate) fn run(backend: &dyn Backend, placed: &Placed<'_>) -> Result<Report> {
    run_with(backend, placed, |sync, cycles| backend.launch(placed, sync, cycles))
}

pub(crate) fn run_on_cluster(backend: &dyn Backend, placed: &PlacedOnCluster<'_>) -> Result<Report> {
    run_with(backend, &placed.whole, |sync, cycles| backend.launch_on_cluster(placed, sync, cycles))
}

fn run_with(
    backend: &dyn Backend,
    placed: &Placed<'_>,
    launch: impl FnOnce(ComputeSync, u64) -> Result<Vec<TensorId>>,
) -> Result<Report> {
    let Outcome { report, tensors: mut outputs, sync, .. } = check(backend, placed)?;
    for tensor in placed.tensors.iter().filter(|tensor| tensor.access != Access::Input) {
        tensor.raw.fetched_pages()?;
    }
    let mut written = Vec::new();
    for id in launch(sync, report.cycles())? {
        let modeled = outputs[id].take().expect("a run gives the pages of each tensor that it may write");
        placed.tensors[id].raw.replace_with_stale(modeled.clone());
        written.push((id, modeled));
    }
    if backend.compares() {
        for (id, modeled) in written {
            if let Some(error) = differs(placed, id, &modeled, &placed.tensors[id].raw.fetched_pages()?) {
                return Err(error.into());
            }
        }
    }
    Ok(report)
}

/// Verifies a launch or, if that is not enough, runs it on the model with its data.
fn check(backend: &dyn Backend, placed: &Placed<'_>) -> Result<Outcome> {
    let before = contents(placed);
    let is_partial = |(tensor, pages): (&PlacedTensor<'_>, &PageList)| {
        tensor.access == Access::InOut && !pages.is_whole(tensor.raw.layout().page_count())
    };
    // Data may decide which pages of such a tensor are written afterwards.
    let steers_writes =
        placed.tensors.iter().zip(&before).any(is_partial) && placed.has_op(|op| matches!(op, Op::Load { .. }));
    if !steers_writes && !backend.compares() && !placed.settings.check_padding {
        let outcome = engine::verify_in_place(placed, &before)?;
        // Where a skipped check would fail, the device gives a wrong value and says nothing.
        if outcome.undecided.is_none() && !outcome.skipped.any() {
            return Ok(outcome);
        }
    }
    on_model(placed)
}

fn differs(placed: &Placed<'_>, id: TensorId, modeled: &PageList, found: &PageList) -> Option<Diagnostic> {
    let tensor = &placed.tensors[id];
    let layout = tensor.raw.layout();
    let element = first_difference(layout, modeled, found)?;
    let [modeled, found] = [modeled, found].map(|pages| show_element(layout, pages, &element));
    let message = format!(
        "after `{}`, element {element:?} of {} is {found} on the device, and {modeled} in the model",
        placed.name,
        placed.tensor_name(id)
    );
    let error = Diagnostic::new(Code::DeviceDiffers, message)
        .label(&tensor.location, layout.request().to_string())
        .note("every earlier launch agreed, and the tensor now holds what the device gave");
    Some(error.help("report it with an export of this launch, since either the model or the export is wrong"))
}

fn show_element(layout: &Layout, pages: &PageList, element: &[usize]) -> String {
    let index = element.iter().zip(&layout.shape).fold(0, |index, (at, len)| index * len + at);
    codec::show(layout, pages, index)
}
