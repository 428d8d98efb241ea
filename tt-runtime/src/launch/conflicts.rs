//! What a core has only one of, or only so many of.

use std::collections::HashMap;

use tt_kernel_ir::ir::{End, Function, Loc, ParamKind, Role, View};
use tt_kernel_ir::{Code, Core, Diagnostic};

use super::{Binding, Placed};
use crate::error::Result;

/// Something that one kernel of a core can hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Claim {
    Processor(Role),
    Noc(u8),
    Dst,
    Producer(usize),
    Consumer(usize),
}

pub(super) fn check(placed: &Placed<'_>) -> Result<()> {
    let mut claims: Vec<(Claim, usize, Loc)> = Vec::new();
    for (index, kernel) in placed.kernels.iter().enumerate() {
        claims.push((Claim::Processor(kernel.kernel().role), index, kernel.function().loc));
        for (param, binding) in kernel.function().params.iter().zip(&kernel.bindings) {
            let mut claim = |claim| claims.push((claim, index, param.loc));
            match (&param.kind, *binding) {
                (ParamKind::Noc(noc), _) => claim(Claim::Noc(*noc)),
                (ParamKind::Dst(_), _) => claim(Claim::Dst),
                (ParamKind::Buffer(end, _), Binding::Buffer(buffer)) if *end != End::Scratch => {
                    end.produces().then_some(Claim::Producer(buffer)).into_iter().for_each(&mut claim);
                    end.consumes().then_some(Claim::Consumer(buffer)).into_iter().for_each(&mut claim);
                }
                _ => {}
            }
        }
    }
    let mut holders: HashMap<(Claim, Core), (usize, Loc)> = HashMap::new();
    for &(claim, kernel, loc) in &claims {
        let function = placed.kernels[kernel].function();
        for instance in &placed.kernels[kernel].instances {
            if let Some((first, first_loc)) = holders.insert((claim, instance.core), (kernel, loc)) {
                let first = placed.kernels[first].function();
                let error = shared(placed, claim, [first, function], instance.core);
                return Err(error
                    .label(function.location(loc), "")
                    .label(first.location(first_loc), "also here")
                    .into());
            }
        }
        let (buffer, other, missing) = match claim {
            Claim::Producer(buffer) => (buffer, Claim::Consumer(buffer), "Consumer"),
            Claim::Consumer(buffer) => (buffer, Claim::Producer(buffer), "Producer"),
            _ => continue,
        };
        if claims.iter().all(|(claim, ..)| *claim != other) {
            let name = &placed.buffers[buffer].name;
            let help = format!(
                "give another kernel `{name}: {missing}<..>`, or take it as `Local` or `Scratch` if it is this kernel's own"
            );
            let error =
                Diagnostic::new(Code::MissingEnd, format!("`{name}` has no {}", missing.to_lowercase())).help(help);
            return Err(error.label(function.location(loc), "its only end").into());
        }
    }
    check_counts(placed)
}

fn shared(placed: &Placed<'_>, claim: Claim, [first, second]: [&Function; 2], core: Core) -> Diagnostic {
    let both = format!("`{}` and `{}` both", first.name, second.name);
    let end = |buffer: usize, verb: &str| {
        let message = format!("{both} {verb} `{}` on core {core}", placed.buffers[buffer].name);
        Diagnostic::new(Code::SharedEnd, message)
            .help("a buffer has one producer and one consumer on a core; add a second buffer")
    };
    let (message, help) = match claim {
        Claim::Producer(buffer) => return end(buffer, "produce"),
        Claim::Consumer(buffer) => return end(buffer, "consume"),
        Claim::Processor(role) => (format!("{both} run as the {role} of core {core}"), "place them on different cores"),
        Claim::Noc(noc) => (format!("{both} use NoC {noc} on core {core}"), "give one `Noc0` and the other `Noc1`"),
        Claim::Dst => (format!("`{}` takes the DST registers twice", first.name), "take one `DstRegs`"),
    };
    Diagnostic::new(Code::SharedProcessor, message).help(help)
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
