//! What is wrong before any kernel runs: who shares a core, and whether the buffers fit.

use tt_kernel_ir::ir::ParamId;
use tt_kernel_ir::layout::{self, Claim, Exclusive, Footprint, Surplus};
use tt_kernel_ir::program::{Formula, KernelId};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Core, DataFormat, Diagnostic, TILE_SIDE};

use super::model::{Buffer, BufferId, Fault, Model, Setup, Size};
use crate::finding::Finding;
use crate::witness::constant;

/// Every chip starts a page of a buffer at a multiple of this, at least.
const LEAST_ALIGNMENT: u64 = 32;

impl Model<'_> {
    /// What is wrong whatever the arguments are.
    pub(super) fn fixed_faults(&self) -> Vec<Fault> {
        let size = |Buffer { decl, .. }: &Buffer<'_>| Size {
            depth: decl.and_then(|decl| constant(&decl.depth)),
            width: decl.and_then(|decl| constant(decl.width.as_ref()?)),
        };
        let everywhere = Setup {
            placed: self.program.kernels.iter().map(|kernel| kernel.when.is_none().then_some(true)).collect(),
            sizes: self.buffers.iter().map(size).collect(),
            assumed: None,
        };
        if let Some(conflict) = self.conflict(&everywhere, None) {
            return vec![conflict];
        }
        let of_buffers = BufferId::all(&self.buffers)
            .filter(|buffer| self.is_present(*buffer, &everywhere))
            .filter_map(|buffer| self.missing_end(buffer).or_else(|| self.empty(buffer, everywhere.sizes[buffer])));
        let mut faults: Vec<_> = of_buffers.collect();
        // The buffers of an array have one declaration and one parameter.
        faults.dedup_by(|later, first| later.finding.is_like(&first.finding));
        faults.extend(self.too_many(&everywhere));
        faults.extend(self.always_over_budget(everywhere));
        faults
    }

    /// Whether a buffer certainly exists.
    fn is_present(&self, buffer: BufferId, setup: &Setup) -> bool {
        !self.buffers[buffer].optional || setup.sizes[buffer].depth.is_some_and(|depth| depth != 0)
    }

    /// Whether the kernels and buffers of a core can share it.
    pub(crate) fn fits_core(&self, setup: &Setup) -> bool {
        self.conflict(setup, None).is_none() && self.over_budget(setup).is_none()
    }

    /// Two kernels on the core that need the same thing.
    pub(super) fn conflict(&self, setup: &Setup, core: Option<Core>) -> Option<Fault> {
        let cores = |kernel: KernelId| setup.is_placed(kernel).then_some(());
        for (at, claim) in self.claims.iter().enumerate() {
            if matches!(claim.what, Exclusive::End(buffer, _) if !self.is_present(buffer, setup)) {
                continue;
            }
            let Some((rival, ())) = claim.rival(&self.claims[..at], cores) else { continue };
            let first = self.kernels[rival.kernel].function;
            let second = self.kernels[claim.kernel].function;
            let error = claim.shared([&first.name, &second.name], core, |buffer| self.buffers[buffer].name);
            let finding = Finding::new(second, claim.loc, error).also(first, rival.loc, "the other one");
            return Some(Fault { finding, kernels: vec![rival.kernel, claim.kernel], buffers: Vec::new() });
        }
        None
    }

    fn missing_end(&self, buffer: BufferId) -> Option<Fault> {
        let is_its_end = |claim: &&Claim<BufferId>| matches!(claim.what, Exclusive::End(of, _) if of == buffer);
        let claim = self.claims.iter().find(is_its_end).filter(|_| self.program.wired_by_name)?;
        let error = claim.missing_end(&self.claims, |buffer| self.buffers[buffer].name)?;
        let finding = Finding::new(self.kernels[claim.kernel].function, claim.loc, error);
        Some(Fault { finding, kernels: vec![claim.kernel], buffers: Vec::new() })
    }

    fn empty(&self, buffer: BufferId, size: Size) -> Option<Fault> {
        let decl = self.buffers[buffer].decl?;
        let (what, formula) = match (size.depth, size.width) {
            (Some(0), _) => ("depth", &decl.depth),
            (_, Some(0)) => ("width", decl.width.as_ref()?),
            _ => return None,
        };
        let error =
            Diagnostic::new(Code::Declaration, format!("`{}` has a {what} of 0", decl.name)).help("make it at least 1");
        Some(Fault { finding: at_formula(formula, error), kernels: Vec::new(), buffers: Vec::new() })
    }

    fn too_many(&self, setup: &Setup) -> Option<Fault> {
        let mut present = Vec::new();
        for (id, kernel) in KernelId::enumerate(&self.kernels) {
            for (position, param) in ParamId::enumerate(&kernel.function.params) {
                if kernel.buffers[position].map_or(!param.optional, |buffer| self.is_present(buffer, setup)) {
                    present.push((&param.kind, &param.name, (id, param)));
                }
            }
        }
        let surplus = layout::surplus(self.program.limits.arch(), present.into_iter())?;
        let Surplus { what, limit, first: (kernel, param), .. } = surplus;
        let message = format!("`{}` is one too many: {} has room for {limit} {what}", param.name, self.core_name());
        let finding = Finding::new(self.kernels[kernel].function, param.loc, surplus.error(message));
        Some(Fault { finding, kernels: vec![kernel], buffers: Vec::new() })
    }

    fn core_name(&self) -> String {
        match self.program.limits.board {
            Some(board) => format!("a core of the {}", board.name),
            None => "a core of the largest chip".into(),
        }
    }

    /// A kernel with a `when` shares each of its cores with the kernels that have none, and perhaps with no other.
    fn always_over_budget(&self, mut setup: Setup) -> Option<Fault> {
        let choosy: Vec<_> = KernelId::all(&self.kernels).filter(|kernel| !setup.is_placed(*kernel)).collect();
        if choosy.is_empty() {
            return self.over_budget(&setup);
        }
        choosy.into_iter().find_map(|kernel| {
            setup.placed[kernel] = Some(true);
            let fault = self.over_budget(&setup);
            setup.placed[kernel] = None;
            fault
        })
    }

    /// The buffers of the kernels that certainly run on the core.
    pub(super) fn buffers_on_core(&self, setup: &Setup) -> Vec<BufferId> {
        let is_taken = |buffer: &BufferId| self.buffers[*buffer].users.iter().any(|user| setup.is_placed(user.kernel));
        BufferId::all(&self.buffers).filter(is_taken).collect()
    }

    /// The error if the buffers on the core do not fit its L1.
    pub(super) fn over_budget(&self, setup: &Setup) -> Option<Fault> {
        let buffers = self.buffers_on_core(setup);
        let present = buffers.iter().filter(|buffer| self.is_present(**buffer, setup));
        let parts: Vec<_> = present.filter_map(|buffer| self.footprint(*buffer, setup.sizes[*buffer])).collect();
        let needed = parts.iter().map(|(footprint, _)| footprint.bytes()).fold(0, u64::saturating_add);
        let arch = self.program.limits.arch();
        let free = u64::from(arch.l1_bytes() - arch.l1_base());
        if needed <= free {
            return None;
        }
        let message = format!("the buffers need {needed} bytes of L1, and {} has {free} for them", self.core_name());
        let error = layout::over_budget(message, parts.iter().map(|(footprint, _)| *footprint), needed - free);
        let (_, largest) = parts.iter().rev().max_by_key(|(footprint, _)| footprint.bytes())?;
        Some(Fault { finding: at_formula(largest, error), kernels: Vec::new(), buffers })
    }

    /// The L1 of a buffer that the program declares, and its depth. What is unknown about it counts as its least.
    fn footprint(&self, buffer: BufferId, size: Size) -> Option<(Footprint<'_>, &Formula)> {
        let Buffer { name, page, decl, .. } = self.buffers[buffer];
        // Memory that is shared counts once.
        let decl = decl.filter(|decl| decl.shares.is_none())?;
        // A size that is no `u32` is for rustc to report.
        let least = |size: Option<Word>| u64::from(size.and_then(|size| u32::try_from(size).ok()).unwrap_or(1));
        let page_bytes = match decl.width {
            None => (page.format.unwrap_or(DataFormat::Bfp4).tile_bytes() * page.tile_rows / TILE_SIDE).into(),
            Some(_) => least(size.width) * u64::from(page.format.and_then(DataFormat::element_bytes).unwrap_or(2)),
        };
        let stride = page_bytes.next_multiple_of(LEAST_ALIGNMENT);
        Some((Footprint { name, depth: least(size.depth), stride }, &decl.depth))
    }
}

fn at_formula(Formula { function, .. }: &Formula, error: Diagnostic) -> Finding {
    Finding::new(function, function.loc, error)
}
