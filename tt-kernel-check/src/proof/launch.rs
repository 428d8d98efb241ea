//! Any launch of a program, seen from one core: its requirements, depths and kernels as polynomials.

use tt_kernel_ir::ir::{ParamKind, Side, View};
use tt_kernel_ir::program::{Formula, KernelId};

use super::Gap;
use super::algebra::{Atom, Atoms, FLAG, Poly, Range, Scope, UNBOUNDED};
use super::summary::{Inputs, Sliced, Summary, summarise};
use crate::sample::model::{BufferId, Model};
use crate::slice::{Slice, slice};
use crate::verdict::Obstacle;

/// A requirement is solved for at most this many inputs.
const MAX_EQUATIONS: usize = 8;

/// A formula with its slice.
struct SlicedFormula<'a>(&'a Formula, Slice);

/// The formulas of a program, sliced once for all attempts.
pub(super) struct Formulas<'a> {
    whens: Vec<Option<SlicedFormula<'a>>>,
    /// Each with the kernel whose `when` says where it holds, unless it holds on every core.
    requirements: Vec<(Option<KernelId>, SlicedFormula<'a>)>,
    depths: Vec<Option<SlicedFormula<'a>>>,
}

impl<'a> Formulas<'a> {
    /// Of the requirements, it takes those that are `wanted`.
    pub(super) fn new(model: &'a Model<'a>, wanted: &dyn Fn(&Formula) -> bool) -> Self {
        let program = model.program;
        let sliced = |formula: &'a Formula| SlicedFormula(formula, slice(&formula.function));
        let mut requirements: Vec<_> =
            program.requires.iter().filter(|formula| wanted(formula)).map(|formula| (None, sliced(formula))).collect();
        for (id, kernel) in KernelId::enumerate(&program.kernels) {
            let place = kernel.when.is_some().then_some(id);
            requirements.extend(
                kernel.requires.iter().filter(|formula| wanted(formula)).map(|formula| (place, sliced(formula))),
            );
        }
        Self {
            whens: program.kernels.iter().map(|kernel| kernel.when.as_ref().map(sliced)).collect(),
            requirements,
            depths: model.buffers.iter().map(|buffer| buffer.decl.map(|decl| sliced(&decl.depth))).collect(),
        }
    }
}

pub(super) struct Launch<'a> {
    pub(super) model: &'a Model<'a>,
    /// What holds on every core.
    facts: Vec<Poly>,
    pub(super) depths: Vec<Poly>,
    pub(super) kernels: Vec<LaunchKernel>,
}

pub(super) struct LaunchKernel {
    /// The condition for it to run on the core.
    pub(super) when: Poly,
    /// What holds where it runs, and does not trap before its first event.
    facts: Vec<Poly>,
    /// What also holds if it comes to its end.
    pub(super) late_facts: Vec<Poly>,
    pub(super) summary: Summary,
}

/// The value of a formula, and what must hold for it to have one.
fn evaluate(
    atoms: &mut Atoms,
    inputs: &Inputs<'_>,
    formula: &SlicedFormula<'_>,
    facts: &[Poly],
    range: Range,
) -> (Poly, Vec<Poly>) {
    let sliced = Sliced { function: &formula.0.function, slice: &formula.1, buffers: &[] };
    match summarise(atoms, inputs, &[], sliced, facts) {
        Ok(Summary { result, facts, .. }) if !result.is_lost() => (result, facts),
        _ => (atoms.unknown(&[], range), Vec::new()),
    }
}

/// What a requirement says.
fn require(atoms: &mut Atoms, inputs: &Inputs<'_>, formula: &SlicedFormula<'_>, facts: &[Poly]) -> Vec<Poly> {
    let (holds, mut facts) = evaluate(atoms, inputs, formula, facts, FLAG);
    facts.extend(atoms.facts_of(&holds));
    facts
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        model: &'a Model<'a>,
        formulas: &Formulas<'_>,
        atoms: &mut Atoms,
        flags: &[(Atom, bool)],
    ) -> Result<Self, Obstacle> {
        let mut inputs = Inputs::new(model.program);
        for (flag, value) in flags {
            inputs.equate(atoms, *flag, i128::from(*value).into());
        }
        let mut facts = Vec::new();
        let everywhere = || formulas.requirements.iter().filter(|(kernel, _)| kernel.is_none());
        for (_, formula) in everywhere() {
            for _ in 0..MAX_EQUATIONS {
                let (holds, of_traps) = evaluate(atoms, &inputs, formula, &facts, FLAG);
                let Some(of_input) = inputs.solve(atoms, &holds) else { break };
                facts.extend(of_traps.into_iter().chain(of_input).filter(|fact| !fact.is_plainly_natural()));
            }
        }
        for (_, formula) in everywhere() {
            facts.extend(require(atoms, &inputs, formula, &facts));
        }
        if formulas.requirements.iter().any(|(_, formula)| model.program.names_launch(formula.0)) {
            facts.extend(inputs.core_in_launch(atoms));
        }

        let mut depths = Vec::new();
        let mut depth_facts = Vec::new();
        for formula in &formulas.depths {
            let (mut depth, of_traps) = match formula {
                Some(formula) => evaluate(atoms, &inputs, formula, &facts, UNBOUNDED),
                None => (atoms.unknown(&[], UNBOUNDED), Vec::new()),
            };
            // Shards differ from core to core, and every core gets the greatest depth.
            let mut params = formula.iter().flat_map(|formula| &formula.0.function.params);
            if params.any(|param| matches!(param.kind, ParamKind::Tensor(_, View::Shard, _))) {
                depth = depth + atoms.unknown(&[], UNBOUNDED);
            }
            depths.push(depth);
            depth_facts.push(of_traps);
        }

        let mut kernels = Vec::new();
        for (id, kernel) in KernelId::enumerate(&model.kernels) {
            let when = formulas.whens[id].as_ref();
            let when = when.map_or(1.into(), |when| evaluate(atoms, &inputs, when, &facts, FLAG).0);
            let mut known = [facts.clone(), atoms.facts_of(&when)].concat();
            for (_, formula) in formulas.requirements.iter().filter(|(kernel, _)| *kernel == Some(id)) {
                known.extend(require(atoms, &inputs, formula, &known));
            }
            for (param, buffer) in kernel.function.params.iter().zip(&kernel.buffers) {
                let Some(buffer) = *buffer else { continue };
                // A launch refuses a buffer with no pages.
                let is_there = (!param.optional).then(|| (&depths[buffer] - 1).tightened());
                for fact in depth_facts[buffer].iter().cloned().chain(is_there) {
                    known.extend((!fact.is_plainly_natural() && !known.contains(&fact)).then_some(fact));
                }
            }
            let sliced = Sliced { function: kernel.function, slice: &kernel.slice, buffers: &kernel.buffers };
            let summary = summarise(atoms, &inputs, &depths, sliced, &known)?;
            let (early, late) = summary.facts.split_at(summary.early_facts);
            known.extend_from_slice(early);
            let scope = Scope { atoms, facts: &known };
            let late_facts = late.iter().filter(|fact| !scope.shows(fact)).cloned().collect();
            kernels.push(LaunchKernel { when, facts: known.split_off(facts.len()), late_facts, summary });
        }
        Ok(Self { model, facts, depths, kernels })
    }

    /// What holds on a core that runs all of `kernels`, unless no core does.
    pub(super) fn facts_with(&self, atoms: &mut Atoms, kernels: &[KernelId]) -> Option<Vec<Poly>> {
        let mut facts = self.facts.clone();
        for fact in kernels.iter().flat_map(|kernel| &self.kernels[*kernel].facts) {
            if !facts.contains(fact) {
                facts.push(fact.clone());
            }
        }
        let placed: Vec<_> = kernels.iter().flat_map(|kernel| atoms.facts_of(&self.kernels[*kernel].when)).collect();
        (placed.is_empty() || !Scope { atoms, facts: &facts }.refutes(&placed)).then_some(facts)
    }

    pub(super) fn depths_of<'s>(&'s self, gap: &'s Gap) -> impl Iterator<Item = &'s Poly> {
        gap.places.iter().map(|place| &self.depths[place.buffer])
    }

    pub(super) fn holders(&self, buffer: BufferId, side: Side) -> Vec<KernelId> {
        self.model.buffers[buffer].holders(side).map(|user| user.kernel).collect()
    }
}
