//! Listing the plans of a matmul, and ranking them.
//!
//! A closed form estimates every plan. The most promising are then simulated, one at a time, and each result corrects
//! the estimates of the plans that resemble it. Contention makes time jump with the sizes of blocks in ways that no
//! estimate follows, so the rest of the budget goes to variants of the fastest. The budget counts work, not time, so the
//! choice is reproducible.

use std::collections::BTreeSet;

use tt_runtime::{Code, Result};

use super::mapping::{Plan, Problem, Sharing};
use crate::error::error;

/// The simulation that one ranking may spend, in the units of [`Problem::simulation_cost`].
const BUDGET: f64 = 3e6;
/// The most plans that are simulated.
const MAX_SIMULATED: usize = 160;
/// After this many plans, or this share of the budget, variants come before the rest of the list.
const EXPLORED: usize = 24;
const EXPLORING_SHARE: f64 = 0.3;
/// Up to this depth of a block every one is tried, since a short last block often gains.
const MAX_SWEPT_DEPTH: u32 = 16;
/// Variants seldom gain more than this factor.
const WORTH_VARYING: f64 = 1.15;
/// A sum is split only into parts of at least this many tiles.
const MIN_PART_DEPTH: u32 = 8;

/// A plan and its predicted time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RankedPlan {
    /// The plan.
    pub plan: Plan,
    /// Its cycles.
    pub cycles: u64,
    /// Whether `cycles` comes from simulating the kernels, and so is what a run reports. Otherwise it is an estimate.
    pub simulated: bool,
}

/// The listed plans that fit and the variants that were tried, best first. There is at least one.
pub(crate) fn rank(problem: &Problem, mut simulate: impl FnMut(&Plan) -> Result<u64>) -> Result<Vec<RankedPlan>> {
    let mut open: Vec<Guess> = candidates(problem).into_iter().map(|plan| Guess::new(problem, plan)).collect();
    if open.is_empty() {
        let message = format!("no plan of this matmul fits the {} bytes of L1 that are free", problem.l1_budget);
        return Err(error(Code::L1Budget, message, "move some tensors from L1 to DRAM"));
    }
    let (mut ranking, mut budget) = (Vec::<RankedPlan>::new(), BUDGET);
    while ranking.len() < MAX_SIMULATED {
        let (listed, varied) = (most_hopeful(&open, &ranking), untried_variant(problem, &ranking));
        let exploring = ranking.len() < EXPLORED && budget > BUDGET * (1.0 - EXPLORING_SHARE);
        let next = if exploring { listed.or(varied) } else { varied.or(listed) };
        let Some(tried) = next.map(|plan| Guess::new(problem, plan)).filter(|next| next.cost <= budget) else { break };
        let cycles = simulate(&tried.plan)?;
        budget -= tried.cost;
        open.retain(|guess| guess.plan != tried.plan);
        open.iter_mut().for_each(|guess| guess.learn(&tried, cycles));
        let place = ranking.partition_point(|ranked| ranked.cycles <= cycles);
        ranking.insert(place, RankedPlan { plan: tried.plan, cycles, simulated: true });
    }
    let estimated = |guess: &Guess| RankedPlan { plan: guess.plan, cycles: guess.cycles() as u64, simulated: false };
    ranking.extend(open.iter().map(estimated));
    ranking.sort_by_key(|ranked| (!ranked.simulated, ranked.cycles));
    Ok(ranking)
}

/// The listed plan that may be fastest, if it may beat those that were simulated.
fn most_hopeful(open: &[Guess], simulated: &[RankedPlan]) -> Option<Plan> {
    let guess = open.iter().min_by(|a, b| a.hope().total_cmp(&b.hope()))?;
    simulated.first().is_none_or(|best| guess.hope() <= best.cycles as f64).then_some(guess.plan)
}

/// A variant of the fastest plan among those that share operands and work alike, from the fastest that has one untried.
fn untried_variant(problem: &Problem, simulated: &[RankedPlan]) -> Option<Plan> {
    let (mut mappings, best) = (BTreeSet::new(), simulated.first()?.cycles as f64);
    let share = |plan: &Plan| [problem.size[0].div_ceil(plan.grid[0]), problem.size[2].div_ceil(plan.grid[1])];
    let close = simulated.iter().take_while(|ranked| ranked.cycles as f64 <= best * WORTH_VARYING);
    let leaders = close.filter(|ranked| mappings.insert((ranked.plan.sharing, ranked.plan.parts, share(&ranked.plan))));
    let is_new = |plan: &Plan| simulated.iter().all(|ranked| ranked.plan != *plan);
    leaders
        .flat_map(|leader| variants(problem, leader.plan))
        .find(|plan| is_new(plan) && problem.check(plan).is_ok() && problem.fits(plan))
}

/// The plans near `plan`, those that most often gain first.
fn variants(problem: &Problem, plan: Plan) -> Vec<Plan> {
    let ([_, down, across], [m, k, n]) = (problem.lanes(&plan), plan.block);
    let lengths = [problem.size[0].div_ceil(down), problem.part_depth(&plan), problem.size[2].div_ceil(across)];
    let sized = |block: [u32; 3], [rows, columns]: [u32; 2]| {
        let block = [0, 1, 2].map(|axis| block[axis].min(lengths[axis]));
        Plan { block, sub_block: [rows.min(block[0]), columns.min(block[2])], ..plan }
    };
    let ([height, width], half) = (plan.grid, |size: u32| size.div_ceil(2));
    let reshaped = [[m, 2 * k, half(n)], [half(m), 2 * k, n], [m, half(k), 2 * n], [2 * m, half(k), n]];
    let resized = [[m, 2 * k, n], [m, half(k), n], [m, k, half(n)], [half(m), k, n], [m, k, 2 * n], [2 * m, k, n]];
    // A spare row or column of cores moves the senders.
    let grids = [[height + 1, width], [height, width + 1], [height - 1, width], [height, width - 1]];
    let mut depths: Vec<u32> = (1..=lengths[1].min(MAX_SWEPT_DEPTH)).collect();
    depths.sort_by_key(|depth| depth.abs_diff(k));

    let mut plans = vec![plan.with_sub_block([1, 1])];
    plans.extend(reshaped.map(|block| sized(block, [2, 2])));
    plans.extend(grids.map(|grid| Plan { grid, ..plan }));
    plans.extend(resized.map(|block| sized(block, plan.sub_block)));
    plans.extend(depths.into_iter().map(|depth| sized([m, depth, n], plan.sub_block)));
    plans.extend([[2, 2], [2, 1], [1, 2], [4, 1], [1, 4], [2, 4], [4, 2]].map(|shape| sized(plan.block, shape)));
    plans.extend(reshaped.map(|block| sized(block, plan.sub_block)));
    plans
}

/// What is believed of a plan that has not been simulated.
struct Guess {
    plan: Plan,
    estimate: f64,
    cost: f64,
    /// Sums, over the simulated plans, of their likeness to this one and of that times the log of their estimates' error.
    weight: f64,
    error: f64,
}

impl Guess {
    /// The likeness that stands for trusting the estimate as it is.
    const PRIOR: f64 = 0.02;

    fn new(problem: &Problem, plan: Plan) -> Self {
        let (estimate, cost) = (problem.estimate(&plan) as f64, problem.simulation_cost(&plan));
        Self { plan, estimate, cost, weight: Self::PRIOR, error: 0.0 }
    }

    fn learn(&mut self, tried: &Self, cycles: u64) {
        let sizes =
            |plan: Plan| plan.grid.into_iter().chain(plan.block).chain([plan.parts]).map(|size| f64::from(size).log2());
        let distance = sizes(self.plan).zip(sizes(tried.plan)).map(|(own, other)| (own - other).abs()).sum::<f64>()
            + if self.plan.sharing == tried.plan.sharing { 0.0 } else { 4.0 }
            + if self.plan.sub_block == tried.plan.sub_block { 0.0 } else { 0.1 };
        let likeness = (-1.2 * distance).exp();
        self.weight += likeness;
        self.error += likeness * (cycles as f64 / tried.estimate).ln();
    }

    fn cycles(&self) -> f64 {
        self.estimate * (self.error / self.weight).exp()
    }

    /// The least that it may plausibly take: the further from any simulated plan, the lower.
    fn hope(&self) -> f64 {
        self.cycles() * (0.92 - 0.25 / (1.0 + 4.0 * self.weight))
    }
}

fn candidates(problem: &Problem) -> BTreeSet<Plan> {
    let ([m, k, n], cores) = (problem.size, problem.cores);
    let mut grids = BTreeSet::new();
    for down in core_counts(m, cores.height()).take(3) {
        grids.extend(core_counts(n, cores.width()).take(3).map(|across| (Sharing::Both, [down, across])));
    }
    grids.extend(core_counts(n, cores.len()).take(4).map(|across| (Sharing::Left, [1, across])));
    grids.extend(core_counts(m, cores.len()).take(4).map(|down| (Sharing::Right, [down, 1])));
    grids.extend(
        (0..3).filter_map(|tensor| problem.mapping_of_shards(tensor)).map(|(sharing, grid, _)| (sharing, grid)),
    );
    // A multicast needs someone to hear it.
    grids.retain(
        |(sharing, [down, across])| if *sharing == Sharing::Both { *down.min(across) > 1 } else { down * across > 1 },
    );
    let mut mappings: BTreeSet<_> = grids.into_iter().map(|(sharing, grid)| (sharing, grid, 1)).collect();
    // A sum is worth splitting only if it is deep, and the result too small to give each core a few sub-blocks.
    let is_small = u64::from(problem.batches) * u64::from(m) * u64::from(n) <= 4 * u64::from(cores.len());
    let most_parts = if is_small { (cores.len() / problem.batches).min(k / MIN_PART_DEPTH).max(1) } else { 1 };
    for parts in core_counts(k, most_parts) {
        let for_one_product = (cores.len() / problem.batches.saturating_mul(parts)).max(1);
        for down in core_counts(m, for_one_product) {
            let choices = core_counts(n, for_one_product / down).take(if parts == 1 { 3 } else { 1 });
            mappings.extend(choices.map(|across| (Sharing::None, [down, across], parts)));
        }
    }

    let mut plans = BTreeSet::new();
    for (sharing, grid, parts) in mappings {
        let k = k.div_ceil(parts);
        for depth in halvings(k.min(32)).map(|depth| k.div_ceil(k.div_ceil(depth))) {
            let fitting = blocks([m.div_ceil(grid[0]), n.div_ceil(grid[1])])
                .map(|[rows, columns]| {
                    let plan = move |sub_block| Plan { sharing, grid, block: [rows, depth, columns], sub_block, parts };
                    sub_blocks(rows, columns, problem.summation.slots()).map(plan).filter(|plan| problem.fits(plan))
                })
                .map(Vec::from_iter)
                .filter(|plans| !plans.is_empty());
            // Where an operand stays in L1, small blocks cost nothing and let reads and writes overlap.
            plans.extend(fitting.take(if depth == k { 6 } else { 3 }).flatten());
        }
    }
    plans
}

/// `most`, half of that, and so on down to 1.
fn halvings(most: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(most), |&count| (count > 1).then(|| count.div_ceil(2)))
}

/// Falling numbers of cores to share `tiles` among, each the fewest that leaves no core more to do.
fn core_counts(tiles: u32, most: u32) -> impl Iterator<Item = u32> {
    let counts: BTreeSet<u32> = halvings(most.min(tiles)).map(|cores| tiles.div_ceil(tiles.div_ceil(cores))).collect();
    counts.into_iter().rev()
}

/// A core's whole share of the result, and then ever smaller blocks of it, by halving the longer side.
fn blocks(share: [u32; 2]) -> impl Iterator<Item = [u32; 2]> {
    std::iter::successors(Some(share), |&[rows, columns]| match rows.max(columns) {
        1 => None,
        _ if rows >= columns => Some([rows.div_ceil(2), columns]),
        _ => Some([rows, columns.div_ceil(2)]),
    })
}

/// The sub-blocks that cover a block in the fewest rounds of DST.
fn sub_blocks(rows: u32, columns: u32, slots: u32) -> impl Iterator<Item = [u32; 2]> {
    let shapes = [1, 2, 4, slots].map(|height| [height.min(rows), (slots / height).min(columns)]);
    let rounds = move |[height, width]: [u32; 2]| rows.div_ceil(height) * columns.div_ceil(width);
    let fewest = shapes.map(rounds).into_iter().min();
    shapes.into_iter().filter(move |&shape| Some(rounds(shape)) == fewest)
}
