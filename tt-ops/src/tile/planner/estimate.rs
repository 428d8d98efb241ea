//! A closed form for a plan's time. It only has to be good enough to choose which plans are simulated.

use tt_runtime::DataFormat;

use crate::plan::costs::{Costs, HANDSHAKE, L1_SPEEDUP, soft_maximum};
use crate::tile::axis::Axis;
use crate::tile::definition::Phase;
use crate::tile::geometry::Geometry;
use crate::tile::slots::{Code, Instruction};
use crate::tile::stages::{Source, Stage, Work};

/// The cycles for a tile of a short vector function and of a long one, with the call.
const SHORT_FUNCTION: f64 = 170.0;
const LONG_FUNCTION: f64 = 1100.0;
/// From the last pack of a stage to the first unpack of the next.
const STAGE_GAP: f64 = 150.0;
/// Reducing one tile with the writer's help.
const FINISH: f64 = 3800.0;
/// Repeating a row down a tile, and a column across it.
const SPREAD: [f64; 2] = [450.0, 2500.0];

/// Where the tensors of a launch are.
pub(super) struct Memories<'a> {
    pub loads_in_dram: &'a [bool],
    pub stores_in_dram: bool,
}

impl Geometry<'_> {
    /// The tiles of an average block along an axis, on a core with a full share.
    fn mean_extent(&self, axis: Axis) -> f64 {
        if axis.has_steps() {
            f64::from(self.analysis.part_len()) / f64::from(self.steps)
        } else if axis != Axis::ONE && self.analysis.parallel.contains(&axis) {
            f64::from(self.shares[self.dimension(axis)]) / f64::from(self.rounds[self.dimension(axis)])
        } else {
            f64::from(axis.tiles())
        }
    }

    fn mean_tiles(&self, axes: [Axis; 2]) -> f64 {
        self.mean_extent(axes[0]) * self.mean_extent(axes[1])
    }

    fn code_cycles(&self, costs: &Costs, code: &Code) -> f64 {
        let cycles = |instruction: &Instruction| match instruction {
            Instruction::Load { buffer, spare, .. } => {
                let copy = costs.copy(self.analysis.stages.buffers[*buffer].format, DataFormat::Bf16);
                if spare.is_some() { 2.0 * (copy + SHORT_FUNCTION) } else { copy }
            }
            Instruction::Call { function, .. } if !function.is_short => LONG_FUNCTION,
            _ => SHORT_FUNCTION,
        };
        code.instructions.iter().map(cycles).sum()
    }

    fn stage_cycles(&self, costs: &Costs, stage: &Stage) -> f64 {
        let stages = &self.analysis.stages;
        let tiles = self.mean_tiles(stage.axes);
        let pack = costs.copy(DataFormat::Bf16, stages.buffers[stage.target].format);
        STAGE_GAP
            + match &stage.work {
                Work::Map(code) => tiles * self.code_cycles(costs, code).max(pack),
                Work::Fold { code, axis, .. } => {
                    tiles * self.mean_extent(*axis) * (self.code_cycles(costs, code) + SHORT_FUNCTION)
                }
                Work::Finish { .. } => tiles * FINISH,
                Work::Product { left, right, inner, .. } => {
                    let [rows, columns] = stage.axes.map(|axis| self.extent(axis));
                    let run = if stages.arithmetic.is_stepwise { 1 } else { self.extent(*inner) };
                    let formats = [left, right].map(|buffer| stages.buffers[*buffer].format);
                    let adds = run < self.extent(*inner) || self.steps > 1;
                    let one_run = costs.run([rows, run, columns], self.sub_block(stage.axes), formats, adds);
                    one_run * tiles / (f64::from(rows) * f64::from(columns)) * self.mean_extent(*inner) / f64::from(run)
                }
            }
    }

    /// The tiles of a load that all cores together read.
    fn tiles_read(&self, load: usize, buffer: usize) -> f64 {
        let group = self.plan.loads[load].group.map_or(1, |[width, height]| width * height);
        let readers = f64::from(self.plan.busy_cores()) / f64::from(group);
        // The last lanes have less than a full share.
        let filled = |dimension: usize| match self.analysis.follows[load][dimension] {
            true => {
                f64::from(self.lens[dimension])
                    / (f64::from(self.shares[dimension]) * f64::from(self.plan.lanes[dimension]))
            }
            false => 1.0,
        };
        let own = self.load_count(load) as f64 * self.mean_tiles(self.analysis.stages.buffers[buffer].order);
        readers.max(1.0) * own * (0..3).map(filled).product::<f64>()
    }

    pub(super) fn estimate(&self, costs: &Costs, memories: &Memories<'_>) -> f64 {
        let analysis = self.analysis;
        let (rounds, steps) = (f64::from(self.round_count()), f64::from(self.steps));
        let rate = |is_in_dram: bool| if is_in_dram { costs.dram } else { costs.dram * L1_SPEEDUP };
        // For each phase: one turn of its math, its first loads, and its loads on average.
        let (mut math, mut first, mut steady) = ([0.0; 3], [0.0f64; 3], [0.0f64; 3]);
        for stage in &analysis.stages.stages {
            math[stage.phase as usize] += self.stage_cycles(costs, stage);
        }
        let mut reads = 0.0;
        for (load, index) in analysis.loads() {
            let (buffer, map) = (&analysis.stages.buffers[index], &analysis.definition.loads[load].map);
            let bytes = f64::from(buffer.format.tile_bytes());
            let spreads = |side: usize| map.block[side] == Axis::ONE && !map.is_spread;
            let spread = if spreads(1) { SPREAD[1] } else { SPREAD[0] * f64::from(spreads(0)) };
            let tiles = self.mean_tiles(buffer.order);
            let all = self.tiles_read(load, index) * bytes / rate(memories.loads_in_dram[load]);
            // A tensor of few tiles lies in few banks.
            let pages =
                map.digits.iter().filter(|digit| digit.stride != 0).map(|digit| digit.count as f64).product::<f64>();
            let all = all * (costs.banks / pages).max(1.0);
            let own = match self.plan.loads[load].group {
                Some(_) => HANDSHAKE + tiles * (2.0 * bytes / costs.link + spread),
                None => tiles * (bytes / costs.link + spread),
            };
            let phase = analysis.load_phases[load] as usize;
            first[phase] += own.max(all / self.load_count(load) as f64);
            steady[phase] += own / f64::from(self.period(load));
            reads += all;
        }
        for loads in first.iter_mut().chain(&mut steady).filter(|loads| **loads > 0.0) {
            *loads += costs.read_latency;
        }
        let (mut writes, mut writing) = (0.0, 0.0);
        for stage in &analysis.stages.stages {
            let buffer = &analysis.stages.buffers[stage.target];
            if let Source::Store(_) = buffer.source {
                let times = if stage.phase == Phase::Step { steps } else { 1.0 };
                let bytes = times * self.mean_tiles(stage.axes) * f64::from(buffer.format.tile_bytes());
                writing += bytes / costs.link;
                writes += bytes * rounds * f64::from(self.plan.busy_cores()) / rate(memories.stores_in_dram);
            }
        }
        let [before, step, after] = [Phase::Before, Phase::Step, Phase::After].map(|phase| phase as usize);
        let computing = math[before] + steps * math[step] + math[after];
        let loading = steady[before] + steps * steady[step];
        let round = computing.max(loading).max(writing + steady[after]);
        let last = computing
            .max(loading - steady[before] - steady[step] + math[step] + math[after])
            .max(first[after] + math[after]);
        let tail = (writing.max(writes / rounds)
            - if analysis.step_axis.is_some() { math[after] } else { math[before] })
        .max(0.0);
        let by_cores = first[before] + first[step] + (rounds - 1.0) * round + last + tail + costs.read_latency;
        let mixing = if rounds > 1.0 && memories.stores_in_dram { costs.turnaround * reads.min(writes) } else { 0.0 };
        soft_maximum(by_cores, reads + writes + mixing)
    }

    /// Roughly how many operations building and simulating the kernels takes the host.
    pub(super) fn simulation_cost(&self) -> f64 {
        const BUILDING_AN_INSTRUCTION: f64 = 1500.0;
        let analysis = self.analysis;
        let (mut building, mut round) = (0.0, 0.0);
        for stage in &analysis.stages.stages {
            let (instructions, terms) = match &stage.work {
                Work::Map(code) | Work::Finish { code, .. } => (code.instructions.len(), 1.0),
                Work::Fold { code, axis, .. } => (code.instructions.len(), self.mean_extent(*axis)),
                Work::Product { inner, .. } if analysis.stages.arithmetic.is_stepwise => {
                    (0, self.mean_extent(*inner) / 2.0)
                }
                Work::Product { .. } => (0, 0.5),
            };
            let times = if stage.phase == Phase::Step { f64::from(self.steps) } else { 1.0 };
            building += BUILDING_AN_INSTRUCTION * (instructions as f64 + 8.0);
            round += times * (12.0 + self.mean_tiles(stage.axes) * terms * (instructions as f64 + 4.0));
        }
        let transfers: f64 = analysis.loads().map(|(load, buffer)| self.tiles_read(load, buffer)).sum();
        building + f64::from(self.plan.cores()) * (100.0 + f64::from(self.round_count()) * round) + 4.0 * transfers
    }
}
