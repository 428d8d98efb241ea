//! What a core has only one of, or only so much of.
//!
//! The checks apply these rules to a sampled core, and the launch to each real one. The checks know a buffer by its
//! name and the launch by what the host bound to it, so the types here are generic over that identity, `B`.

use std::collections::HashMap;
use std::hash::Hash;

use crate::fault::count;
use crate::ir::{Loc, ParamId, ParamKind, Role, Side, View};
use crate::program::{Kernel, KernelId};
use crate::{Arch, Code, Core, Diagnostic};

/// Something that only one kernel of a core can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusive<B> {
    /// The processor of a role.
    Processor(Role),
    /// A NoC.
    Noc(u8),
    /// The DST registers.
    Dst,
    /// One end of a circular buffer.
    End(B, Side),
}

/// A kernel's need for something exclusive.
#[derive(Clone, Copy, Debug)]
pub struct Claim<B> {
    /// What it needs.
    pub what: Exclusive<B>,
    /// The kernel.
    pub kernel: KernelId,
    /// Its parameter or, for a processor, its name.
    pub loc: Loc,
}

/// The claims of all `kernels`, in order. `buffer` says which buffer a parameter names, unless that is absent.
pub fn claims<'k, B: Copy>(
    kernels: impl IntoIterator<Item = &'k Kernel>,
    buffer: impl Fn(KernelId, ParamId) -> Option<B>,
) -> Vec<Claim<B>> {
    let mut claims = Vec::new();
    for (index, Kernel { role, function, .. }) in kernels.into_iter().enumerate() {
        let kernel = KernelId::new(index);
        claims.push(Claim { what: Exclusive::Processor(*role), kernel, loc: function.loc });
        for (id, param) in ParamId::enumerate(&function.params) {
            let mut add = |what| claims.push(Claim { what, kernel, loc: param.loc });
            match (&param.kind, buffer(kernel, id)) {
                (ParamKind::Noc(noc), _) if *noc != ParamKind::GENERIC_NOC => add(Exclusive::Noc(*noc)),
                (ParamKind::Dst(_), _) => add(Exclusive::Dst),
                (ParamKind::Buffer(end, _), Some(buffer)) => {
                    for side in [Side::Back, Side::Front].into_iter().filter(|side| end.holds(*side)) {
                        add(Exclusive::End(buffer, side));
                    }
                }
                // Kernels can share all else.
                _ => {}
            }
        }
    }
    claims
}

impl<B: Copy + PartialEq> Claim<B> {
    /// One of the `earlier` claims for the same thing on the same core, and that core. `cores` lists those of a kernel.
    pub fn rival<'c, C: Eq + Hash, I: IntoIterator<Item = C>>(
        &self,
        earlier: &'c [Self],
        cores: impl Fn(KernelId) -> I,
    ) -> Option<(&'c Self, C)> {
        let rivals = earlier.iter().filter(|other| other.what == self.what);
        let taken: HashMap<_, _> =
            rivals.flat_map(|rival| cores(rival.kernel).into_iter().map(move |core| (core, rival))).collect();
        if taken.is_empty() {
            return None;
        }
        cores(self.kernel).into_iter().find_map(|core| Some((*taken.get(&core)?, core)))
    }

    /// The error for this claim and its rival, which the two `kernels` make on `core` or on every core.
    pub fn shared<'n>(&self, kernels: [&str; 2], core: Option<Core>, name: impl Fn(B) -> &'n str) -> Diagnostic {
        let [first, second] = kernels;
        let both = format!("`{first}` and `{second}` both");
        let core = core.map_or("each core".into(), |core| format!("core {core}"));
        let (code, message, help) = match self.what {
            Exclusive::End(buffer, side) => (
                Code::SharedEnd,
                format!(
                    "{both} {} `{}` on {core}",
                    if side == Side::Back { "produce" } else { "consume" },
                    name(buffer)
                ),
                "a buffer has one producer and one consumer on a core; add a second buffer",
            ),
            Exclusive::Processor(role) => (
                Code::SharedProcessor,
                format!("{both} run as the {role} of {core}"),
                "a core has one reader, one compute kernel and one writer; change a role, or place them apart with `when`",
            ),
            Exclusive::Noc(noc) => (
                Code::SharedProcessor,
                format!("{both} use NoC {noc} on {core}"),
                "give one `Noc0` and the other `Noc1`",
            ),
            Exclusive::Dst => {
                (Code::SharedProcessor, format!("`{first}` takes the DST registers twice"), "take one `DstRegs`")
            }
        };
        Diagnostic::new(code, message).help(help)
    }

    /// The error if this claim is for one end of a buffer, and none of `all` is for the other.
    pub fn missing_end<'n>(&self, all: &[Self], name: impl Fn(B) -> &'n str) -> Option<Diagnostic> {
        let Exclusive::End(buffer, side) = self.what else { return None };
        let (missing, end) = if side == Side::Back { (Side::Front, "Consumer") } else { (Side::Back, "Producer") };
        if all.iter().any(|other| other.what == Exclusive::End(buffer, missing)) {
            return None;
        }
        let buffer = name(buffer);
        Some(Diagnostic::new(Code::MissingEnd, format!("`{buffer}` has no {}", end.to_lowercase())).help(format!(
            "give another kernel `{buffer}: {end}<..>`, or take it as `Local` or `Scratch` if it is this kernel's own"
        )))
    }
}

/// More buffers or semaphores than a core has.
pub struct Surplus<P> {
    /// What there is too much of, in the plural.
    pub what: &'static str,
    /// How many the program has.
    pub used: usize,
    /// How many a core has.
    pub limit: usize,
    /// The parameter that is one too many.
    pub first: P,
}

/// Counts the buffers and then the semaphores among `params`. Each has its kind, its identity and a value to blame.
pub fn surplus<'p, B: PartialEq, P>(
    arch: Arch,
    params: impl Iterator<Item = (&'p ParamKind, B, P)>,
) -> Option<Surplus<P>> {
    let mut buffers = Vec::new();
    let mut semaphores = Vec::new();
    for (kind, identity, param) in params {
        let seen: &mut Vec<(B, P)> = match kind {
            // Metalium reaches a shard through a circular buffer that lies over it.
            ParamKind::Buffer(..) | ParamKind::Tensor(_, View::Shard, _) => &mut buffers,
            ParamKind::Semaphore => &mut semaphores,
            _ => continue,
        };
        if seen.iter().all(|(known, _)| *known != identity) {
            seen.push((identity, param));
        }
    }
    let over = |what, seen: Vec<(B, P)>, limit: u32| {
        let used = seen.len();
        let limit = limit as usize;
        seen.into_iter().nth(limit).map(|(_, first)| Surplus { what, used, limit, first })
    };
    over("buffers and shards", buffers, arch.buffers_per_core())
        .or_else(|| over("semaphores", semaphores, arch.semaphores_per_core()))
}

impl<P> Surplus<P> {
    /// The error, with its fix.
    pub fn error(&self, message: String) -> Diagnostic {
        Diagnostic::new(Code::TooManyResources, message).help("reuse one for stages that do not overlap")
    }
}

/// The L1 that one buffer takes.
#[derive(Clone, Copy, Debug)]
pub struct Footprint<'a> {
    /// The buffer's name.
    pub name: &'a str,
    /// Its pages.
    pub depth: u64,
    /// The bytes from one page to the next.
    pub stride: u64,
}

impl Footprint<'_> {
    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.depth.saturating_mul(self.stride)
    }
}

/// The error for the `buffers` of one core, which need `excess` bytes more than it has.
pub fn over_budget<'a>(message: String, buffers: impl IntoIterator<Item = Footprint<'a>>, excess: u64) -> Diagnostic {
    let mut error = Diagnostic::new(Code::L1Budget, message);
    for buffer in buffers {
        let Footprint { name, depth, stride } = buffer;
        error = error.note(format!("`{name}`: {} of {stride} bytes = {}", count(depth, "page"), buffer.bytes()));
    }
    error.help(format!("save {excess} bytes with smaller blocks or fewer pages"))
}
