//! What is wrong before any kernel runs: who shares a core, and whether the buffers fit.

use std::collections::BTreeSet;

use tt_kernel_ir::fault::{self, Claim};
use tt_kernel_ir::ir::{End, Loc, ParamKind, Side, View};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Core, DataFormat, Diagnostic};

use super::model::{Buffer, Fault, Model};
use crate::finding::Finding;
use crate::witness::constant;

/// Every chip starts a page of a buffer at a multiple of this, at least.
const LEAST_ALIGNMENT: u64 = 32;

impl Model<'_> {
    /// What is wrong whatever the arguments are.
    pub(super) fn fixed_faults(&self) -> Vec<Fault> {
        let everywhere: Vec<_> =
            self.program.kernels.iter().map(|kernel| kernel.when.is_none().then_some(true)).collect();
        if let Some(conflict) = self.conflict(&everywhere, None) {
            return vec![conflict];
        }
        let sizes = self.buffers.iter().map(|Buffer { decl, .. }| {
            [decl.map(|decl| &decl.depth), decl.and_then(|decl| decl.width.as_ref())]
                .map(|size| size.and_then(constant))
        });
        let sizes: Vec<_> = sizes.collect();
        let buffers = (0..self.buffers.len())
            .filter_map(|buffer| self.missing_end(buffer).or_else(|| self.empty(buffer, sizes[buffer])));
        buffers.chain(self.too_many()).chain(self.over_budget(&sizes)).collect()
    }

    /// Two of the `placed` kernels that need the same thing.
    pub(super) fn conflict(&self, placed: &[Option<bool>], core: Option<Core>) -> Option<Fault> {
        let mut claims: Vec<(Claim<&str>, usize, Loc)> = Vec::new();
        for (index, kernel) in self.program.kernels.iter().enumerate().filter(|(index, _)| placed[*index] == Some(true))
        {
            let function = &kernel.function;
            let params = function
                .params
                .iter()
                .flat_map(|param| Claim::of(&param.kind, &*param.name).map(|claim| (claim, param.loc)));
            for (claim, loc) in [(Claim::Processor(kernel.role), function.loc)].into_iter().chain(params) {
                if let Some(&(_, first, first_loc)) = claims.iter().find(|(known, ..)| *known == claim) {
                    let other = self.kernels[first].function;
                    let error = fault::shared(claim, [&other.name, &function.name], core);
                    let finding = Finding::new(function, loc, error).also(other, first_loc, "the other one");
                    return Some(Fault { finding, kernels: vec![first, index], buffers: Vec::new() });
                }
                claims.push((claim, index, loc));
            }
        }
        None
    }

    fn missing_end(&self, index: usize) -> Option<Fault> {
        let buffer = &self.buffers[index];
        let &(kernel, param, _) =
            buffer.users.first().filter(|(.., end)| *end != End::Scratch && self.program.wired_by_name)?;
        let missing = [Side::Front, Side::Back].into_iter().find(|side| buffer.holders(*side).next().is_none())?;
        let function = self.kernels[kernel].function;
        let finding = Finding::new(function, function.params[param].loc, fault::missing_end(buffer.name, missing));
        Some(Fault { finding, kernels: vec![kernel], buffers: Vec::new() })
    }

    fn empty(&self, index: usize, [depth, width]: [Option<Word>; 2]) -> Option<Fault> {
        let decl = self.buffers[index].decl?;
        let (what, size) = match (depth, width) {
            (Some(0), _) => ("depth", &decl.depth),
            (_, Some(0)) => ("width", decl.width.as_ref()?),
            _ => return None,
        };
        let error =
            Diagnostic::new(Code::Declaration, format!("`{}` has a {what} of 0", decl.name)).help("make it at least 1");
        Some(Fault {
            finding: Finding::new(&size.function, size.function.loc, error),
            kernels: Vec::new(),
            buffers: Vec::new(),
        })
    }

    fn too_many(&self) -> Option<Fault> {
        let arch = self.program.limits.arch();
        let (mut buffers, mut semaphores) = (BTreeSet::new(), BTreeSet::new());
        for (index, kernel) in self.kernels.iter().enumerate() {
            for param in &kernel.function.params {
                // Metalium reaches a shard through a circular buffer that lies over it.
                let (what, names, limit) = match param.kind {
                    ParamKind::Buffer(..) | ParamKind::Tensor(_, View::Shard, _) => {
                        ("buffers and shards", &mut buffers, arch.buffers_per_core())
                    }
                    ParamKind::Semaphore => {
                        ("semaphores", &mut semaphores, self.program.limits.arch().semaphores_per_core())
                    }
                    _ => continue,
                };
                names.insert(&param.name);
                if names.len() > limit as usize {
                    let message =
                        format!("`{}` is one too many: {} has room for {limit} {what}", param.name, self.core_name());
                    let error = Diagnostic::new(Code::TooManyResources, message)
                        .help("reuse one for stages that do not overlap");
                    return Some(Fault {
                        finding: Finding::new(kernel.function, param.loc, error),
                        kernels: vec![index],
                        buffers: Vec::new(),
                    });
                }
            }
        }
        None
    }

    fn core_name(&self) -> String {
        self.program
            .limits
            .board
            .as_ref()
            .map_or("a core of the largest chip".into(), |board| format!("a core of the {}", board.name))
    }

    /// What is unknown about a buffer counts as its least.
    pub(super) fn over_budget(&self, sizes: &[[Option<Word>; 2]]) -> Option<Fault> {
        let arch = self.program.limits.arch();
        // A size that is no `u32` is for rustc to report.
        let known = |size: Option<Word>| u64::from(size.and_then(|size| u32::try_from(size).ok()).unwrap_or(1));
        let parts = self.buffers.iter().zip(sizes).filter_map(|(buffer, [depth, width])| {
            let decl = buffer.decl?;
            let bytes = match (&decl.width, buffer.page.format) {
                (None, format) => format.unwrap_or(DataFormat::Bfp4).tile_bytes().into(),
                (Some(_), format) => known(*width) * u64::from(format.and_then(DataFormat::element_bytes).unwrap_or(2)),
            };
            let (depth, stride) = (known(*depth), bytes.next_multiple_of(LEAST_ALIGNMENT));
            Some((decl, depth, stride, depth.saturating_mul(stride)))
        });
        let needed = parts.clone().map(|(.., bytes)| bytes).fold(0, u64::saturating_add);
        let free = u64::from(arch.l1_bytes() - arch.l1_base());
        if needed <= free {
            return None;
        }
        let message = format!("the buffers need {needed} bytes of L1, and {} has {free} for them", self.core_name());
        let mut error = Diagnostic::new(Code::L1Budget, message)
            .help(format!("save {} bytes with smaller blocks or fewer pages", needed - free));
        for (decl, depth, stride, bytes) in parts.clone() {
            error = error.note(format!("`{}`: {} of {stride} bytes = {bytes}", decl.name, fault::count(depth, "page")));
        }
        let largest = &parts.rev().max_by_key(|(.., bytes)| *bytes)?.0.depth.function;
        Some(Fault {
            finding: Finding::new(largest, largest.loc, error),
            kernels: Vec::new(),
            buffers: (0..sizes.len()).collect(),
        })
    }
}
