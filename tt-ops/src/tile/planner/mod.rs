//! The plans of a tile program, for [the search](crate::plan::search).
//!
//! The list goes through the parts, the lanes, their mappings to the grid and the blocks. It multicasts and hoists all that
//! it can, and keeps the few best of each mapping. Variants then try what an estimate cannot tell apart.

mod estimate;
mod wide;

use std::collections::BTreeSet;

use tt_runtime::Cores;

use self::estimate::Memories;
use super::axis::Kind;
use super::definition::Phase;
use super::geometry::{Analysis, Geometry};
use super::plan::{LoadPlan, TilePlan};
use crate::plan::costs::Costs;
use crate::plan::search::{Effort, Space};
use crate::plan::sizes::{blocks, core_counts, step_sizes};

/// Each multicast takes two of a core's 16 semaphores.
const MAX_MULTICASTS: usize = 8;
/// The plans of one mapping that stay on the list.
const KEPT_OF_EACH_MAPPING: usize = 6;
/// The steps are split only into parts of at least this many tiles.
const MIN_PART_LEN: u32 = 2;
/// The parts' results lie in L1 if they take no more than this on each core.
const MAX_PARTIAL_BYTES: u64 = 64 << 10;

const ORDERS: [[usize; 3]; 6] = [[2, 1, 0], [1, 2, 0], [0, 2, 1], [0, 1, 2], [2, 0, 1], [1, 0, 2]];

/// The numbers of parts that a problem has forms for, beside 1.
#[derive(Clone, Copy)]
pub(super) enum Parts {
    Only(u32),
    WorthTrying,
    All,
}

/// A program, whole or as the first of [the two of a split](super::split).
pub(super) struct Form {
    pub parts: u32,
    pub analysis: Analysis,
    /// The second program of a split, with its plan and its estimate.
    pub merge: Option<(Analysis, TilePlan, f64)>,
    /// The L1 that its buffers may take.
    pub budget: u64,
    pub stores_in_dram: bool,
}

/// All that the best plan depends on, beside the program.
#[derive(Clone)]
pub(super) struct Setting {
    pub cores: Cores,
    pub costs: Costs,
    pub budget: u64,
    pub max_buffers: usize,
    pub loads_in_dram: Vec<bool>,
    pub stores_in_dram: bool,
    /// In percent of the default.
    pub effort: u32,
}

pub(super) struct Problem {
    pub setting: Setting,
    pub forms: Vec<Form>,
}

impl Problem {
    pub fn new(whole: Analysis, setting: Setting, parts: Parts) -> Self {
        let [batch, first, second] = whole.lens().map(u64::from);
        let cores = u64::from(setting.cores.len());
        let len = whole.part_len();
        // Splitting pays only where the results are too few to keep the cores busy.
        let is_small = batch.saturating_mul(first).saturating_mul(second) <= 2 * cores;
        let most = if is_small { ((cores / batch) as u32).min(len / MIN_PART_LEN).max(1) } else { 1 };
        let counts: Vec<_> = match parts {
            Parts::Only(parts) => vec![parts],
            // Powers of two fill the rows of a grid, which halving another number may miss.
            Parts::WorthTrying => {
                let counts: BTreeSet<_> = core_counts(len, most).chain(core_counts(len, 1 << most.ilog2())).collect();
                counts.into_iter().rev().collect()
            }
            Parts::All => wide::every_count(len, (cores / batch).max(4) as u32).into_iter().collect(),
        };
        let is_even =
            |parts: &u32| *parts > 1 && len.div_ceil(len.div_ceil(*parts)) == *parts && whole.definition.can_split();
        let mut forms: Vec<_> =
            counts.into_iter().filter(is_even).filter_map(|parts| Self::split(&whole, &setting, parts)).collect();
        forms.push(Form {
            parts: 1,
            analysis: whole,
            merge: None,
            budget: setting.budget,
            stores_in_dram: setting.stores_in_dram,
        });
        Self { setting, forms }
    }

    fn split(whole: &Analysis, setting: &Setting, parts: u32) -> Option<Form> {
        let [first, second] =
            whole.definition.split(parts).map(|program| Analysis::new(program, whole.stages.arithmetic));
        let tiles_on_core = |map: &super::IndexMap| {
            let tiles = map.digits.iter().map(|digit| digit.count as u64).product::<u64>();
            tiles.div_ceil(setting.cores.len().into())
        };
        let partial_bytes =
            4096 * first.definition.stores.iter().map(|(access, _)| tiles_on_core(&access.map)).sum::<u64>();
        let stores_in_dram = partial_bytes > MAX_PARTIAL_BYTES.min(setting.budget / 4);
        let budget = setting.budget - if stores_in_dram { 0 } else { partial_bytes };
        if first.buffer_count().max(second.buffer_count()) > setting.max_buffers {
            return None;
        }
        let mut loads_in_dram = setting.loads_in_dram.clone();
        loads_in_dram.resize(second.definition.loads.len(), stores_in_dram);
        let mut merging = Self::new(second, Setting { budget, loads_in_dram, ..setting.clone() }, Parts::Only(1));
        let plan = merging.candidates().into_iter().min_by_key(|plan| merging.estimate(plan))?;
        let cycles = (merging.estimate(&plan) + setting.costs.launch) as f64;
        let merge = Some((merging.forms.pop()?.analysis, plan, cycles));
        Some(Form { parts, analysis: first, merge, budget, stores_in_dram })
    }

    pub fn form(&self, plan: &TilePlan) -> Option<&Form> {
        self.forms.iter().find(|form| form.parts == plan.parts)
    }

    fn geometry<'a: 'p, 'p>(&'a self, plan: &'p TilePlan) -> (&'a Form, Geometry<'p>) {
        let form = self.form(plan).expect("the plan is of this problem");
        (form, Geometry::new(&form.analysis, plan, form.budget))
    }

    /// Whether a plan suits the program and the chip.
    pub fn allows(&self, plan: &TilePlan) -> bool {
        let Some(form) = self.form(plan).filter(|form| form.analysis.follows.len() == plan.loads.len()) else {
            return false;
        };
        let (analysis, cores) = (&form.analysis, self.setting.cores);
        let is_series = analysis.step_axis.is_some_and(|axis| axis.kind == Kind::Series);
        let suits = |(load, own): (usize, &LoadPlan)| {
            let phase = analysis.load_phases[load];
            let shares = own
                .group
                .is_none_or(|group| phase != Phase::After && Some(group) == plan.largest_group(analysis.follows[load]));
            // The last part has fewer steps, which a ring of kept steps cannot hold.
            shares && !(own.is_hoisted && phase == Phase::Step && plan.parts > 1)
        };
        (1..=cores.width()).contains(&plan.width)
            && plan.lanes.iter().zip(analysis.lens()).all(|(lanes, len)| (1..=len).contains(lanes))
            && plan.block.iter().zip(analysis.lens()).all(|(block, len)| (1..=len).contains(block))
            && plan.height() <= cores.height()
            && (1..=if is_series { 1 } else { analysis.part_len() }).contains(&plan.step)
            && plan.loads.iter().enumerate().all(suits)
            && plan.loads.iter().filter(|load| load.group.is_some()).count() <= MAX_MULTICASTS
            && self.geometry(plan).1.bytes() <= form.budget
    }

    /// The work dealt out over the cores, one tile at a time, with nothing shared or kept.
    pub fn unplanned(&self) -> TilePlan {
        let analysis = &self.forms.last().expect("the whole program is the last").analysis;
        let mut spare = self.setting.cores.len();
        let lanes = analysis.lens().map(|len| {
            let lanes = len.div_ceil(len.div_ceil(spare));
            spare /= lanes;
            lanes
        });
        let loads = vec![LoadPlan::default(); analysis.follows.len()];
        let width = self.setting.cores.width();
        TilePlan { lanes, mapping: ORDERS[0], width, waves: ORDERS[0], block: [1; 3], step: 1, parts: 1, loads }
    }

    /// The ways to share the dimensions among cores that leave no core far more to do than it must.
    fn lanes(&self, lens: [u32; 3]) -> Vec<[u32; 3]> {
        let cores = self.setting.cores;
        let counts = |len: u32, most: u32| -> BTreeSet<u32> {
            let sides =
                [cores.width(), cores.height()].into_iter().flat_map(|side| core_counts(len, side.min(most)).take(1));
            core_counts(len, most).chain(sides).collect()
        };
        let mut all = Vec::new();
        for batch in counts(lens[0], cores.len()) {
            for first in counts(lens[1], cores.len() / batch) {
                all.extend(
                    core_counts(lens[2], cores.len() / (batch * first)).take(2).map(|second| [batch, first, second]),
                );
            }
        }
        let work = |lanes: &[u32; 3]| (0..3).map(|at| f64::from(lens[at].div_ceil(lanes[at]))).product::<f64>();
        let least = all.iter().map(work).fold(f64::INFINITY, f64::min);
        all.retain(|lanes| work(lanes) <= 2.0 * least);
        all
    }

    /// Plans with these lanes and one tile to a block: one without multicasts, and one for each mapping that has others.
    fn mappings(&self, form: &Form, lanes: [u32; 3]) -> Vec<TilePlan> {
        let (analysis, cores) = (&form.analysis, self.setting.cores);
        let private = TilePlan { lanes, parts: form.parts, ..self.unplanned() };
        let busy = private.busy_cores();
        let mut plans = vec![private.clone()];
        for mapping in ORDERS {
            let fastest = mapping.into_iter().map(|dimension| lanes[dimension]).find(|&lanes| lanes > 1).unwrap_or(1);
            for width in [fastest, busy.div_ceil(busy.div_ceil(cores.width())), cores.width().min(busy)] {
                let mut plan = TilePlan { mapping, width, ..private.clone() };
                let shared = analysis.loads().filter(|(load, _)| analysis.load_phases[*load] != Phase::After);
                let groups: Vec<_> =
                    shared.filter_map(|(load, _)| Some((load, plan.largest_group(analysis.follows[load])?))).collect();
                for (load, group) in groups.into_iter().take(MAX_MULTICASTS) {
                    plan.loads[load].group = Some(group);
                }
                let fits = width <= cores.width() && plan.height() <= cores.height();
                if fits && plans.iter().all(|other| other.loads != plan.loads) {
                    plans.push(plan);
                }
            }
        }
        plans
    }

    /// `plan` with all hoisted that is used again, if it fits so, or else without keeping steps.
    fn hoisted(&self, mut plan: TilePlan) -> Option<TilePlan> {
        let (form, geometry) = self.geometry(&plan);
        let analysis = &form.analysis;
        let is_reused: Vec<_> = (0..plan.loads.len())
            .map(|load| analysis.load_buffers[load].is_some() && geometry.reuse(load) > 1)
            .collect();
        for keeps_steps in [true, false] {
            for (load, own) in plan.loads.iter_mut().enumerate() {
                own.is_hoisted = is_reused[load] && (keeps_steps || analysis.load_phases[load] != Phase::Step);
            }
            if self.allows(&plan) {
                return Some(plan);
            }
        }
        None
    }

    /// The best few plans of one mapping.
    fn sized(&self, form: &Form, mapping: &TilePlan) -> Vec<TilePlan> {
        let analysis = &form.analysis;
        let shares = Geometry::new(analysis, mapping, form.budget).shares;
        let is_series = analysis.step_axis.is_some_and(|axis| axis.kind == Kind::Series);
        let mut plans = Vec::new();
        for step in step_sizes(if is_series { 1 } else { analysis.part_len() }) {
            let of_block = |[rows, columns]: [u32; 2]| {
                let plan = TilePlan { block: [1, rows, columns], step, ..mapping.clone() };
                let rounds = Geometry::new(analysis, &plan, form.budget).rounds;
                let busy_order =
                    |waves: &[usize; 3]| waves.iter().copied().filter(|&at| rounds[at] > 1).collect::<Vec<_>>();
                let orders = (0..3)
                    .filter(|&at| ORDERS[..at].iter().all(|earlier| busy_order(earlier) != busy_order(&ORDERS[at])));
                orders.filter_map(|at| self.hoisted(TilePlan { waves: ORDERS[at], ..plan.clone() })).collect::<Vec<_>>()
            };
            let fitting = blocks([shares[1], shares[2]]).map(of_block).filter(|plans| !plans.is_empty());
            plans.extend(fitting.flatten());
        }
        plans.sort_by_cached_key(|plan| self.estimate(plan));
        plans.truncate(KEPT_OF_EACH_MAPPING);
        plans
    }
}

impl Space for Problem {
    type Plan = TilePlan;

    fn effort(&self) -> Effort {
        let has_steps =
            self.forms.iter().any(|form| form.analysis.step_axis.is_some() && form.analysis.stages.has_product);
        let (budget, most, explored) = if has_steps { (6e6, 72, 24) } else { (2e5, 3, 3) };
        let percent = self.setting.effort as usize;
        // One simulation would have nothing to be compared with.
        let most = Some(most * percent / 100).filter(|&most| most > 1).unwrap_or(0);
        Effort { budget: budget * percent as f64 / 100.0, most, explored: (explored * percent / 100).max(2) }
    }

    fn candidates(&self) -> Vec<TilePlan> {
        let mut plans = Vec::new();
        for form in &self.forms {
            for lanes in self.lanes(form.analysis.lens()) {
                plans.extend(self.mappings(form, lanes).iter().flat_map(|mapping| self.sized(form, mapping)));
            }
        }
        plans
    }

    fn estimate(&self, plan: &TilePlan) -> u64 {
        let (form, geometry) = self.geometry(plan);
        let memories = Memories { loads_in_dram: &self.setting.loads_in_dram, stores_in_dram: form.stores_in_dram };
        let merging = form.merge.as_ref().map_or(0.0, |(.., cycles)| *cycles);
        (geometry.estimate(&self.setting.costs, &memories) + merging) as u64 + self.setting.costs.start_up
    }

    fn simulation_cost(&self, plan: &TilePlan) -> f64 {
        self.geometry(plan).1.simulation_cost()
    }

    fn distance(a: &TilePlan, b: &TilePlan) -> f64 {
        let sizes = |plan: &TilePlan| [plan.lanes, plan.block, [plan.step, plan.parts, 1]].concat();
        let apart = sizes(a).into_iter().zip(sizes(b)).map(|(a, b)| (f64::from(a) / f64::from(b)).log2().abs());
        let shares_otherwise = a.loads.iter().zip(&b.loads).filter(|(a, b)| a.group.is_some() != b.group.is_some());
        apart.sum::<f64>() + 2.0 * shares_otherwise.count() as f64 + if a.width == b.width { 0.0 } else { 0.5 }
    }

    fn mapping(&self, plan: &TilePlan) -> Vec<u32> {
        plan.lanes
            .into_iter()
            .chain([plan.parts])
            .chain(plan.loads.iter().map(|load| load.group.is_some().into()))
            .collect()
    }

    fn variants(&self, plan: &TilePlan) -> Vec<TilePlan> {
        let (form, Geometry { shares, .. }) = self.geometry(plan);
        let whole = form.analysis.part_len();
        let ([_, rows, columns], step) = (plan.block, plan.step);
        let half = |size: u32| size.div_ceil(2);
        let sizes = [
            [rows, columns, half(step)],
            [rows, columns, 2 * step],
            [rows, columns, step + 1],
            [rows, columns, step.max(2) - 1],
            [half(rows), columns, step],
            [rows, half(columns), step],
            [2 * rows, columns, step],
            [rows, 2 * columns, step],
            // Small blocks cost nothing if an operand is hoisted, and their writes overlap the next block.
            [rows, half(columns), whole],
            [half(rows), columns, whole],
            [half(rows), 2 * columns, step],
            [2 * rows, half(columns), step],
            [half(rows), columns, 2 * step],
            [rows, half(columns), 2 * step],
        ];
        // Each size takes the order of rounds that the estimate prefers.
        let resized = |[rows, columns, step]: [u32; 3]| {
            let block = [1, rows.min(shares[1]), columns.min(shares[2])];
            let orders = [plan.waves, ORDERS[0], ORDERS[1]].into_iter();
            let plans = orders.filter_map(|waves| self.hoisted(TilePlan { block, step, waves, ..plan.clone() }));
            plans.min_by_key(|plan| self.estimate(plan))
        };
        let mut plans: Vec<_> = sizes.into_iter().filter_map(resized).collect();
        for load in (0..plan.loads.len()).filter(|&load| plan.loads[load].group.is_some()) {
            let mut private = plan.clone();
            private.loads[load].group = None;
            plans.push(private);
        }
        plans
    }
}
