//! What a core has only one of, or only so many of.

use std::collections::HashMap;

use tt_kernel_ir::fault::{self, Claim};
use tt_kernel_ir::ir::{Access, Loc, ParamKind, Side, View};
use tt_kernel_ir::{Code, Diagnostic};

use super::{Binding, Placed, PlacedTensor};
use crate::error::Result;

pub(super) fn check(placed: &Placed<'_>) -> Result<()> {
    let mut claims: Vec<(Claim<Option<usize>>, usize, Loc)> = Vec::new();
    for (index, kernel) in placed.kernels.iter().enumerate() {
        claims.push((Claim::Processor(kernel.kernel().role), index, kernel.function().loc));
        for (param, binding) in kernel.function().params.iter().zip(&kernel.bindings) {
            let buffer = if let Binding::Buffer(buffer) = *binding { Some(buffer) } else { None };
            claims.extend(Claim::of(&param.kind, buffer).map(|claim| (claim, index, param.loc)));
        }
    }
    let mut holders: HashMap<_, (usize, Loc)> = HashMap::new();
    for &(claim, kernel, loc) in &claims {
        let function = placed.kernels[kernel].function();
        let is_contested = claims.iter().filter(|(other, ..)| *other == claim).count() > 1;
        for instance in placed.kernels[kernel].instances.iter().filter(|_| is_contested) {
            if let Some((first, first_loc)) = holders.insert((claim, instance.core), (kernel, loc)) {
                let first = placed.kernels[first].function();
                let error = fault::shared(named(placed, claim), [&first.name, &function.name], Some(instance.core));
                return Err(error
                    .label(function.location(loc), "")
                    .label(first.location(first_loc), "also here")
                    .into());
            }
        }
        let Claim::End(Some(buffer), side) = claim else { continue };
        let other = if side == Side::Back { Side::Front } else { Side::Back };
        if claims.iter().all(|(claim, ..)| *claim != Claim::End(Some(buffer), other)) {
            let error = fault::missing_end(&placed.buffers[buffer].name, other);
            return Err(error.label(function.location(loc), "its only end").into());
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

fn named<'p>(placed: &'p Placed<'_>, claim: Claim<Option<usize>>) -> Claim<&'p str> {
    match claim {
        Claim::Processor(role) => Claim::Processor(role),
        Claim::Noc(noc) => Claim::Noc(noc),
        Claim::Dst => Claim::Dst,
        Claim::End(buffer, side) => Claim::End(buffer.map_or("", |buffer| &placed.buffers[buffer].name), side),
    }
}

fn check_counts(placed: &Placed<'_>) -> Result<()> {
    // Metalium reaches a shard through a circular buffer that lies over it.
    let is_shard = |tensor: &usize| {
        let params = placed.kernels.iter().flat_map(|kernel| kernel.function().params.iter().zip(&kernel.bindings));
        params.into_iter().any(|(param, binding)| {
            *binding == Binding::Tensor(*tensor) && matches!(param.kind, ParamKind::Tensor(_, View::Shard, _))
        })
    };
    let (chip, buffers) =
        (placed.device.chip(), placed.buffers.len() + (0..placed.tensors.len()).filter(is_shard).count());
    let limits = [
        ("buffers and shards", buffers, chip.spec().buffers_per_core),
        ("semaphores", placed.semaphores.len(), chip.spec().semaphores_per_core),
    ];
    match limits.into_iter().find(|(_, used, limit)| *used > *limit as usize) {
        Some((what, used, limit)) => {
            let message =
                format!("`{}` has {used} {what}, and a {} core has room for {limit}", placed.name, chip.arch());
            Err(Diagnostic::new(Code::TooManyResources, message)
                .help("reuse one for stages that do not overlap")
                .into())
        }
        None => Ok(()),
    }
}
