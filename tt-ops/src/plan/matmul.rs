//! The plans of a matmul, for [the search](super::search).

use std::collections::BTreeSet;

use tt_runtime::{Code, Result};

use super::mapping::{Plan, Problem, Sharing};
use super::search::{Effort, RankedPlan, Space, search};
use super::sizes::{blocks, core_counts, step_sizes};
use crate::error::error;

/// Up to this depth of a block every one is tried, since a short last block often gains.
const MAX_SWEPT_DEPTH: u32 = 16;
/// A sum is split only into parts of at least this many tiles.
const MIN_PART_DEPTH: u32 = 8;

/// The listed plans that fit and the variants that were tried, best first. There is at least one.
pub(crate) fn rank(problem: &Problem, simulate: impl FnMut(&Plan) -> Result<u64>) -> Result<Vec<RankedPlan>> {
    let ranking = search(problem, simulate)?;
    if ranking.is_empty() {
        let message = format!("no plan of this matmul fits the {} bytes of L1 that are free", problem.l1_budget);
        return Err(error(Code::L1Budget, message, "move some tensors from L1 to DRAM"));
    }
    Ok(ranking)
}

impl Space for Problem {
    type Plan = Plan;

    fn effort(&self) -> Effort {
        Effort { budget: 3e6, most: 160, explored: 24 }
    }

    fn candidates(&self) -> Vec<Plan> {
        candidates(self).into_iter().collect()
    }

    fn estimate(&self, plan: &Plan) -> u64 {
        Problem::estimate(self, plan)
    }

    fn simulation_cost(&self, plan: &Plan) -> f64 {
        Problem::simulation_cost(self, plan)
    }

    fn distance(a: &Plan, b: &Plan) -> f64 {
        let sizes =
            |plan: Plan| plan.grid.into_iter().chain(plan.block).chain([plan.parts]).map(|size| f64::from(size).log2());
        sizes(*a).zip(sizes(*b)).map(|(own, other)| (own - other).abs()).sum::<f64>()
            + if a.sharing == b.sharing { 0.0 } else { 4.0 }
            + if a.sub_block == b.sub_block { 0.0 } else { 0.1 }
    }

    fn mapping(&self, plan: &Plan) -> Vec<u32> {
        vec![plan.sharing as u32, plan.parts, self.size[0].div_ceil(plan.grid[0]), self.size[2].div_ceil(plan.grid[1])]
    }

    fn variants(&self, plan: &Plan) -> Vec<Plan> {
        variants(self, *plan).into_iter().filter(|plan| self.check(plan).is_ok() && self.fits(plan)).collect()
    }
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
        for depth in step_sizes(k) {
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

/// The sub-blocks that cover a block in the fewest rounds of DST.
fn sub_blocks(rows: u32, columns: u32, slots: u32) -> impl Iterator<Item = [u32; 2]> {
    let shapes = [1, 2, 4, slots].map(|height| [height.min(rows), (slots / height).min(columns)]);
    let rounds = move |[height, width]: [u32; 2]| rows.div_ceil(height) * columns.div_ceil(width);
    let fewest = shapes.map(rounds).into_iter().min();
    shapes.into_iter().filter(move |&shape| Some(rounds(shape)) == fewest)
}
