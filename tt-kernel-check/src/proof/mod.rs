//! Proves that the buffers of a program are right for all arguments that meet its `#[requires]`.
//!
//! # The algorithm
//!
//! 1. `summary` executes each kernel with polynomials for values. Each operation on a buffer gives one event, which says
//!    in closed form how far all the kernel's cursors have come in any round of its loops.
//! 2. Each way to fail is a set of inequalities on those polynomials. `flow` writes them for totals and deadlocks, and
//!    `windows` for the sizes and places of windows.
//! 3. `algebra` shows that each set has no solution. A set that it cannot refute is a [`Gap`].
//! 4. If a gap depends on a `bool`, the claims that are left are tried again for each of its values.
//!
//! # Invariants
//!
//! - A proof covers every launch in which no kernel traps, and in which every wait for a semaphore passes.
//! - A solution of a gap is a launch that fails, unless its [`Breach`] says otherwise. Sampling looks for one.
//! - The budget counts steps, never time, so a program gets the same verdict on every machine.

mod algebra;
mod flow;
mod gap;
mod launch;
mod summary;
mod windows;

use tt_kernel_ir::ir::{ParamKind, Side};
use tt_kernel_ir::program::{Formula, KernelId};

use self::algebra::{Atom, Atoms, Kind, Poly};
pub(crate) use self::gap::{Breach, Gap, Gaps, Place};
use self::launch::{Formulas, Launch};
use crate::sample::model::{Buffer, BufferId, Model};
use crate::verdict::Obstacle;

/// The budget of a program. Macros run unoptimised, at every keystroke.
const PROOF_STEPS: u64 = 200_000;
/// Step 4 goes this deep.
const MAX_FLAGS: usize = 3;
const MAX_GAPS: usize = 8;

/// Why a program is not proved.
pub(crate) struct Unproved {
    pub(crate) obstacle: Obstacle,
    pub(crate) gaps: Gaps,
}

/// A part of the proof that stands by itself.
#[derive(Clone)]
enum Claim {
    /// The buffer has both ends wherever it is used, and as many pages are popped as are pushed.
    Totals(BufferId),
    /// No window outgrows or crosses the buffer.
    Windows(BufferId),
    /// These kernels never each wait for the next, and the last for the first.
    NoCycle(Vec<KernelId>),
}

pub(crate) fn prove(model: &Model<'_>) -> Result<(), Box<Unproved>> {
    let program = model.program;
    let formulas = Formulas::new(model, &|formula| !program.names_launch(formula));
    let mut prover = Prover { model, formulas, atoms: Atoms::new(PROOF_STEPS), gaps: Vec::new() };
    let buffers = || BufferId::all(&model.buffers);
    let of_buffers = buffers().map(Claim::Totals).chain(buffers().map(Claim::Windows));
    let claims: Vec<_> = of_buffers.chain(cycles(model).into_iter().map(Claim::NoCycle)).collect();
    let mut result = prover.attempt(&claims, &[]);
    // What a program says of its grid seldom bears on its buffers, and makes every question dearer.
    if result.is_err() && prover.atoms.steps() > 0 && program.formulas().any(|formula| program.names_launch(formula)) {
        let has_fabric =
            |formula: &Formula| formula.function.params.iter().any(|param| param.kind == ParamKind::Fabric);
        prover.formulas = Formulas::new(model, &|formula| !has_fabric(formula));
        result = prover.attempt(&claims, &[]).or(result);
    }
    result.map_err(|obstacle| Box::new(Unproved { obstacle, gaps: Gaps::new(prover.atoms, prover.gaps) }))
}

/// Each ring of kernels in which one shares a buffer with the next. A core has three kernels at most.
fn cycles(model: &Model<'_>) -> Vec<Vec<KernelId>> {
    let feeds = |from: KernelId, to: KernelId| {
        let holds = |buffer: &Buffer<'_>, side, kernel| buffer.holders(side).any(|user| user.kernel == kernel);
        model.buffers.iter().any(|buffer| holds(buffer, Side::Back, from) && holds(buffer, Side::Front, to))
    };
    let meet = |a, b| feeds(a, b) || feeds(b, a);
    let kernels = || KernelId::all(&model.kernels);
    let mut cycles = Vec::new();
    for first in kernels() {
        cycles.extend(feeds(first, first).then(|| vec![first]));
        for second in kernels().filter(|second| *second > first && meet(first, *second)) {
            cycles.push(vec![first, second]);
            let thirds = kernels().filter(|third| *third > first && *third != second);
            let thirds = thirds.filter(|third| meet(second, *third) && meet(*third, first));
            cycles.extend(thirds.map(|third| vec![first, second, third]));
        }
    }
    cycles
}

struct Prover<'a> {
    model: &'a Model<'a>,
    formulas: Formulas<'a>,
    atoms: Atoms,
    gaps: Vec<Gap>,
}

impl Prover<'_> {
    /// Proves `claims` for the launches in which each of `flags` has its value.
    fn attempt(&mut self, claims: &[Claim], flags: &[(Atom, bool)]) -> Result<(), Obstacle> {
        let launch = Launch::new(self.model, &self.formulas, &mut self.atoms, flags)?;
        let mut first_obstacle = None;
        for (at, claim) in claims.iter().enumerate() {
            let atoms = &mut self.atoms;
            let mut gaps = match claim {
                Claim::Totals(buffer) => launch.totals(atoms, *buffer),
                Claim::Windows(buffer) => launch.windows(atoms, *buffer),
                Claim::NoCycle(kernels) => launch.no_cycle(atoms, kernels).into_iter().collect(),
            };
            let Some(first) = gaps.first() else { continue };
            let obstacle = first.obstacle(self.model, self.atoms.steps() == 0);
            let flag = self.flag_in(first.polys().chain(launch.depths_of(first)));
            let earlier = self.gaps.len();
            for gap in &mut gaps {
                gap.rows.extend(
                    flags.iter().map(|&(flag, value)| if value { Poly::from(flag) - 1 } else { Poly::from(flag) * -1 }),
                );
            }
            self.gaps.extend(gaps);
            if let Some(flag) = flag.filter(|_| flags.len() < MAX_FLAGS && self.atoms.steps() > 0) {
                let results =
                    [true, false].map(|value| self.attempt(&claims[at..], &[flags, &[(flag, value)]].concat()));
                if results.iter().all(Result::is_ok) {
                    self.gaps.truncate(earlier);
                }
                let failure = results
                    .into_iter()
                    .find_map(Result::err)
                    .map(|inner| if self.atoms.steps() == 0 { obstacle } else { inner });
                return first_obstacle.or(failure).map_or(Ok(()), Err);
            }
            // The proof has failed, but a later gap may be the one that leads to a witness.
            first_obstacle.get_or_insert(obstacle);
            if self.atoms.steps() == 0 || self.gaps.len() >= MAX_GAPS {
                break;
            }
        }
        first_obstacle.map_or(Ok(()), Err)
    }

    /// An input that is 0 or 1.
    fn flag_in<'p>(&self, polys: impl Iterator<Item = &'p Poly>) -> Option<Atom> {
        let is_flag = |atom: &Atom| atom.is_flag() && matches!(self.atoms.definition(*atom).kind, Kind::Input(_));
        self.atoms.within(polys).into_iter().find(is_flag)
    }
}
