//! A far longer search, to measure the planner against.
//!
//! It starts from every number of parts and of lanes, and not only from those that step by halves. It then takes the
//! fastest mappings in turn, and changes one thing at a time in every possible way until nothing gains.

use std::collections::{BTreeMap, BTreeSet};

use tt_runtime::Result;

use super::{ORDERS, Problem};
use crate::RankedPlan;
use crate::plan::search::Space;
use crate::tile::TilePlan;

/// How many of the fastest mappings are varied.
const VARIED: usize = 8;
/// A mapping is left out only if its estimate is this many times the fastest plan so far.
const HOPELESS: f64 = 1.5;

/// Each number of pieces, up to `most`, that leaves none of `len` empty.
pub(super) fn every_count(len: u32, most: u32) -> BTreeSet<u32> {
    (1..=most.min(len)).map(|pieces| len.div_ceil(len.div_ceil(pieces))).collect()
}

impl Problem {
    /// The plans that were simulated, fastest first.
    pub fn search_widely(
        &self,
        mut simulate: impl FnMut(&TilePlan) -> Result<u64>,
    ) -> Result<Vec<RankedPlan<TilePlan>>> {
        let mut times = BTreeMap::new();
        let mut time = |plan: &TilePlan| -> Result<u64> {
            if !times.contains_key(plan) {
                times.insert(plan.clone(), simulate(plan)?);
            }
            Ok(times[plan])
        };
        let mut starts = BTreeSet::new();
        for plan in self.every_mapping() {
            let least = starts.first().map_or(f64::INFINITY, |(cycles, _)| *cycles as f64);
            if self.estimate(&plan) as f64 <= HOPELESS * least {
                starts.insert((time(&plan)?, plan));
            }
        }
        for mut best in starts.into_iter().take(VARIED) {
            loop {
                let from = best.1.clone();
                for plan in self.neighbours(&from) {
                    best = best.min((time(&plan)?, plan));
                }
                if best.1 == from {
                    break;
                }
            }
        }
        let mut ranking: Vec<_> =
            times.into_iter().map(|(plan, cycles)| RankedPlan { plan, cycles, simulated: true }).collect();
        ranking.sort_by_key(|ranked| ranked.cycles);
        Ok(ranking)
    }

    /// Each with its best block by the estimate, the most hopeful first.
    fn every_mapping(&self) -> Vec<TilePlan> {
        let cores = self.setting.cores.len();
        let mut plans = Vec::new();
        for form in &self.forms {
            let lens = form.analysis.lens();
            for batch in every_count(lens[0], cores) {
                for first in every_count(lens[1], cores / batch) {
                    for second in every_count(lens[2], cores / (batch * first)) {
                        let mappings = self.mappings(form, [batch, first, second]);
                        plans
                            .extend(mappings.iter().filter_map(|mapping| self.sized(form, mapping).into_iter().next()));
                    }
                }
            }
        }
        plans.sort_by_cached_key(|plan| self.estimate(plan));
        plans
    }

    fn neighbours(&self, plan: &TilePlan) -> Vec<TilePlan> {
        let (form, geometry) = self.geometry(plan);
        let sizes =
            |len: u32| every_count(len, len).into_iter().map(move |pieces| len.div_ceil(pieces)).chain(1..=len.min(8));
        let [_, rows, columns] = plan.block;
        let mut plans: Vec<_> = sizes(form.analysis.part_len()).map(|step| TilePlan { step, ..plan.clone() }).collect();
        plans.extend(sizes(geometry.shares[1]).map(|rows| TilePlan { block: [1, rows, columns], ..plan.clone() }));
        plans.extend(sizes(geometry.shares[2]).map(|columns| TilePlan { block: [1, rows, columns], ..plan.clone() }));
        plans.extend(
            ORDERS[..3].iter().filter(|_| geometry.round_count() > 1).map(|&waves| TilePlan { waves, ..plan.clone() }),
        );
        let mut plans: Vec<_> = plans.into_iter().filter_map(|plan| self.hoisted(plan)).collect();
        plans.extend(self.variants(plan));
        plans
    }
}
