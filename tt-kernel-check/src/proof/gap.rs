//! A way to fail that the proof could not rule out, and the test of whether one launch fails that way.

use tt_kernel_ir::ir::{Axis, Fact, Loc, Side};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::{UNKNOWN, Word};

use super::algebra::{Atom, Atoms, Input, Poly, Valuation};
use super::summary::Event;
use crate::Witness;
use crate::sample::model::{BufferId, Model};
use crate::verdict::Obstacle;

/// The budget for trying launches against the gaps of a program.
const SEARCH_STEPS: u64 = 150_000;

/// What goes wrong. `N` is a number: a polynomial, or its value in one launch.
pub(crate) enum Breach<N> {
    /// The places are the producer's and the consumer's.
    Totals {
        pushed: N,
        popped: N,
    },
    /// The first place waits for the second's kernel, which has ended.
    Abandoned,
    /// Each place waits for the next one's kernel.
    Cycle,
    TooLarge {
        count: N,
        depth: N,
    },
    /// A push or a pop crosses the end.
    Crosses {
        slot: N,
        count: N,
        depth: N,
    },
    /// A window crosses the end. Whether the launch fails depends on how the window is used.
    Wraps,
    /// An end has two holders on a core, or none. The rows do not say when.
    Ends,
}

/// An operation of a kernel on a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) kernel: KernelId,
    pub(crate) buffer: BufferId,
    pub(crate) side: Side,
    pub(crate) loc: Loc,
}

impl Place {
    pub(super) fn of(kernel: KernelId, &Event { buffer, side, loc, .. }: &Event) -> Self {
        Self { kernel, buffer, side, loc }
    }
}

pub(crate) struct Gap {
    pub(super) breach: Breach<Poly>,
    pub(crate) places: Vec<Place>,
    /// The breach happens if all of these are at least 0, in some rounds of `loops`.
    pub(super) rows: Vec<Poly>,
    /// Counters with their numbers of rounds. An inner loop comes before the loops around it.
    pub(super) loops: Vec<(Atom, Poly)>,
}

impl Gap {
    pub(super) fn polys(&self) -> impl Iterator<Item = &Poly> {
        self.rows.iter().chain(self.loops.iter().map(|(_, count)| count))
    }

    pub(super) fn obstacle(&self, model: &Model<'_>, is_spent: bool) -> Obstacle {
        let first = &self.places[0];
        let function = model.kernels[first.kernel].function;
        let buffer = model.buffers[first.buffer].name;
        let mut names: Vec<_> = self.places.iter().map(|place| &*model.kernels[place.kernel].function.name).collect();
        names.dedup();
        let kernels = format!("`{}`", names.join("` and `"));
        let claim = match self.breach {
            Breach::Totals { .. } => format!("as many pages of `{buffer}` are popped as are pushed"),
            Breach::Abandoned => format!("`{}` gets all that it waits for in `{buffer}`", function.name),
            Breach::Cycle if names.len() == 1 => format!("{kernels} never waits for itself on `{buffer}`"),
            Breach::Cycle => format!("{kernels} never wait for each other"),
            Breach::TooLarge { .. } => format!("this window fits in `{buffer}`"),
            Breach::Crosses { .. } | Breach::Wraps => format!("these pages never cross the end of `{buffer}`"),
            Breach::Ends => format!("`{buffer}` has one producer and one consumer on each core that uses it"),
        };
        let (reason, help) = if is_spent {
            (
                format!("the proof's budget ended before it showed that {claim}"),
                "give the kernels fewer branches, or split the program",
            )
        } else {
            (
                format!("the proof cannot show that {claim}"),
                "compute the counts alike on both sides, and state what they rely on in `#[requires]`",
            )
        };
        Obstacle::new(function, first.loc, reason, help)
    }
}

/// The gaps of a proof, with the atoms that they are written in.
pub(crate) struct Gaps {
    atoms: Atoms,
    gaps: Vec<Gap>,
}

impl Gaps {
    pub(super) fn new(atoms: Atoms, mut gaps: Vec<Gap>) -> Self {
        atoms.grant(SEARCH_STEPS);
        gaps.retain(|gap| !matches!(gap.breach, Breach::Ends));
        Self { atoms, gaps }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.gaps.is_empty() || self.atoms.steps() == 0
    }

    /// Gives the search a new budget.
    pub(crate) fn renew(&self) {
        self.atoms.grant(SEARCH_STEPS);
    }

    /// The magnitude of each number in the gaps.
    pub(crate) fn constants(&self) -> Vec<Word> {
        let polys = || self.gaps.iter().flat_map(Gap::polys);
        let inner = self.atoms.within(polys()).into_iter().flat_map(|atom| &self.atoms.definition(atom).operands);
        polys().chain(inner).flat_map(Poly::terms).map(|term| term.factor.abs()).collect()
    }

    /// The first gap that the launch falls into, on a core that runs the kernels that `is_placed` names.
    pub(crate) fn breach(
        &self,
        witness: &Witness,
        is_placed: &dyn Fn(KernelId) -> bool,
    ) -> Option<(&Gap, Breach<Word>)> {
        let input = |input: &Input| {
            let word = match input {
                Input::Word(name, at) => *witness.values.iter().find(|(known, _)| known == name)?.1.get(*at)?,
                Input::Fact(name, fact) => witness.facts.iter().rfind(|known| known.0 == *name && known.1 == *fact)?.2,
                Input::Banks => witness.facts.iter().find(|known| known.1 == Fact::Banks)?.2,
                Input::Core(Axis::X) => witness.core.x.into(),
                Input::Core(Axis::Y) => witness.core.y.into(),
            };
            (word != UNKNOWN).then_some(word)
        };
        let mut valuation = Valuation { atoms: &self.atoms, input: &input, variables: Vec::new() };
        let mut gaps = self.gaps.iter().filter(|gap| gap.places.iter().all(|place| is_placed(place.kernel)));
        gaps.find_map(|gap| Some((gap, in_some_round(&mut valuation, gap, &gap.loops)?)))
    }
}

/// Tries the first and the last two rounds of each loop. The smallest launch that fails mostly does so in a last round.
fn in_some_round(valuation: &mut Valuation<'_>, gap: &Gap, loops: &[(Atom, Poly)]) -> Option<Breach<Word>> {
    let Some(((counter, count), inner)) = loops.split_last() else { return numbers(valuation, gap) };
    let count = valuation.of(count)?;
    let mut rounds = vec![0, 1.min(count - 1), (count - 2).max(1), count - 1];
    rounds.retain(|round| (0..count).contains(round));
    rounds.dedup();
    rounds.into_iter().find_map(|round| {
        valuation.variables.push((*counter, round));
        let found = in_some_round(valuation, gap, inner);
        valuation.variables.pop();
        found
    })
}

fn numbers(valuation: &mut Valuation<'_>, gap: &Gap) -> Option<Breach<Word>> {
    for row in &gap.rows {
        valuation.of(row).filter(|value| *value >= 0)?;
    }
    let mut of = |poly| valuation.of(poly);
    Some(match &gap.breach {
        Breach::Totals { pushed, popped } => Breach::Totals { pushed: of(pushed)?, popped: of(popped)? },
        Breach::Abandoned => Breach::Abandoned,
        Breach::Cycle => Breach::Cycle,
        Breach::TooLarge { count, depth } => Breach::TooLarge { count: of(count)?, depth: of(depth)? },
        Breach::Crosses { slot, count, depth } => {
            Breach::Crosses { slot: of(slot)?, count: of(count)?, depth: of(depth)? }
        }
        Breach::Wraps => Breach::Wraps,
        Breach::Ends => Breach::Ends,
    })
}
