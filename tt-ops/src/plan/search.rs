//! The planner: it ranks the plans of a tile program or of a matmul.
//!
//! A closed form estimates every plan. The most promising are then simulated, one at a time, and each result corrects
//! the estimates of the plans that resemble it. Contention makes time jump with the sizes of blocks in ways that no
//! estimate follows, so the rest of the budget goes to variants of the fastest. The budget counts work, not time, so the
//! choice is reproducible.

use std::collections::BTreeSet;

use tt_runtime::Result;

use super::Plan;

/// After this share of the budget, variants come before the rest of the list.
const EXPLORING_SHARE: f64 = 0.3;
/// Variants seldom gain more than this factor.
const WORTH_VARYING: f64 = 1.15;

/// A plan and its predicted time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RankedPlan<P = Plan> {
    /// The plan.
    pub plan: P,
    /// Its cycles.
    pub cycles: u64,
    /// Whether `cycles` comes from simulating the kernels, and so is what a run reports. Otherwise it is an estimate.
    pub simulated: bool,
}

/// What one ranking may spend.
pub(crate) struct Effort {
    /// In the units of [`Space::simulation_cost`].
    pub budget: f64,
    /// The most plans that are simulated, and how many of them before variants come first.
    pub most: usize,
    pub explored: usize,
}

/// The plans of one problem.
pub(crate) trait Space {
    type Plan: Clone + PartialEq;

    fn effort(&self) -> Effort;

    /// Plans that fit, each once.
    fn candidates(&self) -> Vec<Self::Plan>;

    fn estimate(&self, plan: &Self::Plan) -> u64;

    /// Roughly how many operations the simulation of a plan takes the host.
    fn simulation_cost(&self, plan: &Self::Plan) -> f64;

    /// How unlike two plans are. Doubling one size counts 1.
    fn distance(a: &Self::Plan, b: &Self::Plan) -> f64;

    /// What is the same for plans that share operands and work alike.
    fn mapping(&self, plan: &Self::Plan) -> Vec<u32>;

    /// The plans near `plan` that fit, those that most often gain first.
    fn variants(&self, plan: &Self::Plan) -> Vec<Self::Plan>;
}

/// The listed plans and the variants that were tried, best first.
pub(crate) fn search<S: Space>(
    space: &S,
    mut simulate: impl FnMut(&S::Plan) -> Result<u64>,
) -> Result<Vec<RankedPlan<S::Plan>>> {
    let effort = space.effort();
    let mut open: Vec<_> = space.candidates().into_iter().map(|plan| Guess::new(space, plan)).collect();
    let mut ranking = Vec::<RankedPlan<S::Plan>>::new();
    let mut budget = effort.budget;
    while ranking.len() < effort.most {
        let listed = most_hopeful(&open, &ranking);
        let varied = || untried_variant(space, &ranking);
        let exploring = ranking.len() < effort.explored && budget > effort.budget * (1.0 - EXPLORING_SHARE);
        let next = if exploring { listed.or_else(varied) } else { varied().or(listed) };
        let Some(tried) = next.map(|plan| Guess::new(space, plan)).filter(|next| next.cost <= budget) else { break };
        let cycles = simulate(&tried.plan)?;
        budget -= tried.cost;
        open.retain(|guess| guess.plan != tried.plan);
        for guess in &mut open {
            guess.learn(S::distance(&guess.plan, &tried.plan), cycles as f64 / tried.estimate);
        }
        let place = ranking.partition_point(|ranked| ranked.cycles <= cycles);
        ranking.insert(place, RankedPlan { plan: tried.plan, cycles, simulated: true });
    }
    ranking.extend(open.into_iter().map(|guess| RankedPlan {
        cycles: guess.cycles() as u64,
        plan: guess.plan,
        simulated: false,
    }));
    ranking.sort_by_key(|ranked| (!ranked.simulated, ranked.cycles));
    Ok(ranking)
}

/// The listed plan that may be fastest, if it may beat those that were simulated.
fn most_hopeful<P: Clone>(open: &[Guess<P>], simulated: &[RankedPlan<P>]) -> Option<P> {
    let (hope, guess) = open.iter().map(|guess| (guess.hope(), guess)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    simulated.first().is_none_or(|best| hope <= best.cycles as f64).then(|| guess.plan.clone())
}

/// A variant of the fastest plan of a mapping, from the fastest mapping that has one untried.
fn untried_variant<S: Space>(space: &S, simulated: &[RankedPlan<S::Plan>]) -> Option<S::Plan> {
    let best = simulated.first()?.cycles as f64;
    let mut mappings = BTreeSet::new();
    let close = simulated.iter().take_while(|ranked| ranked.cycles as f64 <= best * WORTH_VARYING);
    let leaders = close.filter(|ranked| mappings.insert(space.mapping(&ranked.plan)));
    leaders
        .flat_map(|leader| space.variants(&leader.plan))
        .find(|plan| simulated.iter().all(|ranked| ranked.plan != *plan))
}

/// What is believed of a plan that has not been simulated.
struct Guess<P> {
    plan: P,
    estimate: f64,
    cost: f64,
    /// Sums, over the simulated plans, of their likeness to this one and of that times the log of their estimates' error.
    weight: f64,
    error: f64,
}

impl<P> Guess<P> {
    /// The likeness that stands for trusting the estimate as it is.
    const PRIOR: f64 = 0.02;

    fn new(space: &impl Space<Plan = P>, plan: P) -> Self {
        let (estimate, cost) = (space.estimate(&plan) as f64, space.simulation_cost(&plan));
        Self { plan, estimate, cost, weight: Self::PRIOR, error: 0.0 }
    }

    /// Takes in a plan at `distance`, which took `ratio` times its estimate.
    fn learn(&mut self, distance: f64, ratio: f64) {
        let likeness = (-1.2 * distance).exp();
        self.weight += likeness;
        self.error += likeness * ratio.ln();
    }

    fn cycles(&self) -> f64 {
        self.estimate * (self.error / self.weight).exp()
    }

    /// The least that it may plausibly take: the further from any simulated plan, the lower.
    fn hope(&self) -> f64 {
        self.cycles() * (0.92 - 0.25 / (1.0 + 4.0 * self.weight))
    }
}
