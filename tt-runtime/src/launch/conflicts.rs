//! What a core has only one of, or only so many of.

use tt_kernel_ir::ir::Access;
use tt_kernel_ir::layout::{self, Surplus};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::{Code, Diagnostic};

use super::{Binding, BufferId, Placed, PlacedKernel, PlacedTensor};
use crate::error::Result;

pub(super) fn check(placed: &Placed<'_>) -> Result<()> {
    let claims = layout::claims(placed.kernels.iter().map(PlacedKernel::kernel), |kernel, param| {
        if let Binding::Buffer(buffer) = placed.kernels[kernel].bindings[param] { Some(buffer) } else { None }
    });
    let cores = |kernel: KernelId| placed.kernels[kernel].instances.iter().map(|instance| instance.core);
    let name = |buffer: BufferId| placed.buffers[buffer].name.as_str();
    for (at, claim) in claims.iter().enumerate() {
        let function = placed.kernels[claim.kernel].function();
        let location = function.location(claim.loc);
        if let Some((rival, core)) = claim.rival(&claims[..at], cores) {
            let first = placed.kernels[rival.kernel].function();
            let error = claim.shared([&first.name, &function.name], Some(core), name);
            return Err(error.label(location, "").label(first.location(rival.loc), "also here").into());
        }
        if let Some(error) = claim.missing_end(&claims, name) {
            return Err(error.label(location, "its only end").into());
        }
    }
    check_aliases(placed)?;
    check_counts(placed)
}

/// Two handles to one allocation would each have their own pages in a run, and hide what one does from the other.
fn check_aliases(placed: &Placed<'_>) -> Result<()> {
    for written in placed.tensors.iter().filter(|tensor| tensor.access != Access::Input) {
        let is_alias = |other: &&PlacedTensor<'_>| !std::ptr::eq(*other, written) && other.raw.shares_with(written.raw);
        if let Some(other) = placed.tensors.iter().find(is_alias) {
            let message =
                format!("`{}` is written, and `{}` is another view of the same memory", written.name, other.name);
            let error = Diagnostic::new(Code::Launch, message).label(&written.location, "").label(&other.location, "");
            return Err(error.help("give both parameters the same tensor, or write to a new one").into());
        }
    }
    Ok(())
}

fn check_counts(placed: &Placed<'_>) -> Result<()> {
    let arch = placed.device.chip().arch();
    let params = placed.kernels.iter().flat_map(|kernel| kernel.function().params.iter().zip(&kernel.bindings));
    let present = params.filter(|(_, binding)| **binding != Binding::None);
    let Some(surplus) = layout::surplus(arch, present.map(|(param, binding)| (&param.kind, binding, ()))) else {
        return Ok(());
    };
    let Surplus { what, used, limit, .. } = surplus;
    Err(surplus.error(format!("`{}` has {used} {what}, and a {arch} core has room for {limit}", placed.name)).into())
}
