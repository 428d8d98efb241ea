//! A closed form for a plan's time. It only has to be good enough to choose which plans are simulated.

use tt_runtime::DataFormat;

use super::costs::{Costs, HANDSHAKE, L1_SPEEDUP, cut, soft_maximum};
use super::mapping::{Plan, Problem, Sharing};

/// How often one core does each thing.
struct Counts {
    /// Blocks of the result.
    rounds: f64,
    /// Pairs of blocks that it multiplies for one of those.
    inner_steps: f64,
    /// Blocks of each operand that it waits for. A block that the next round needs too stays in L1.
    loads: [f64; 2],
}

impl Problem {
    fn counts(&self, plan: &Plan) -> Counts {
        let [teams, down, across] = self.lanes(plan);
        let products = f64::from(self.products(plan).div_ceil(teams));
        let rounds_down = f64::from(self.size[0].div_ceil(down).div_ceil(plan.block[0]));
        let rounds_across = f64::from(self.size[2].div_ceil(across).div_ceil(plan.block[2]));
        let inner_steps = f64::from(self.part_depth(plan).div_ceil(plan.block[1]));
        let rounds = products * rounds_down * rounds_across;
        let loads = if inner_steps > 1.0 {
            [rounds * inner_steps; 2]
        } else {
            [products * rounds_down, if rounds_across > 1.0 { rounds } else { products }]
        };
        Counts { rounds, inner_steps, loads }
    }

    /// The tiles of each operand that all cores together read.
    fn tiles_read(&self, plan: &Plan) -> [f64; 2] {
        let ([_, down, across], [m, k, n]) = (self.lanes(plan), self.size);
        let (left_shared, right_shared) = plan.sharing.operands();
        let rounds_down = m.div_ceil(down).div_ceil(plan.block[0]);
        let rounds_across = n.div_ceil(across).div_ceil(plan.block[2]);
        let whole = plan.block[1] >= self.part_depth(plan);
        let left_times = if whole { 1 } else { rounds_across } * if left_shared { 1 } else { across };
        let right_times =
            if whole && rounds_across == 1 { 1 } else { rounds_down } * if right_shared { 1 } else { down };
        [(m, left_times), (n, right_times)]
            .map(|(side, times)| [self.batches, side, k, times].map(f64::from).iter().product())
    }

    fn result_tiles(&self) -> f64 {
        [self.batches, self.size[0], self.size[2]].map(f64::from).iter().product()
    }

    pub(crate) fn estimate(&self, plan: &Plan) -> u64 {
        let costs = Costs::new(self.arch, self.dram_banks, self.fidelity);
        let Counts { rounds, inner_steps, loads } = self.counts(plan);
        let steps = rounds * inner_steps;
        let formats = [self.tensors[0].0, self.tensors[1].0, self.written_format(plan)];
        let [left, right, result] = formats.map(|format| f64::from(format.tile_bytes()));
        // A core's last blocks may be short, so these are averages.
        let [_, down, across] = self.lanes(plan);
        let row_blocks = cut(self.size[0].div_ceil(down), plan.block[0]);
        let column_blocks = cut(self.size[2].div_ceil(across), plan.block[2]);
        let count = |blocks: [(u32, u32); 2]| f64::from(blocks[0].0 + blocks[1].0);
        let m = f64::from(self.size[0].div_ceil(down)) / count(row_blocks);
        let n = f64::from(self.size[2].div_ceil(across)) / count(column_blocks);
        let k = f64::from(plan.block[1]);
        let depth = f64::from(self.part_depth(plan)) / inner_steps;

        let load = |left_depth: f64, right_depth: f64| {
            let times = [m * left_depth * left / costs.link, right_depth * n * right / costs.link];
            match plan.sharing {
                Sharing::None => costs.read_latency + times[0] + times[1],
                Sharing::Left => costs.read_latency + HANDSHAKE + 2.0 * times[0] + times[1],
                Sharing::Right => costs.read_latency + HANDSHAKE + times[0] + 2.0 * times[1],
                Sharing::Both => costs.read_latency + HANDSHAKE + 2.0 * times[0].max(times[1]),
            }
        };
        let run = self.run(plan);
        let adds = run < self.part_depth(plan);
        let mut one_run = 0.0;
        for (down, rows) in row_blocks {
            for (across, columns) in column_blocks {
                let share = f64::from(down) / count(row_blocks) * f64::from(across) / count(column_blocks);
                one_run += share * costs.run([rows, run, columns], plan.sub_block, [formats[0], formats[1]], adds);
            }
        }
        let reload = if adds { m * n * costs.copy(DataFormat::F32, formats[2]) } else { 0.0 };
        let math = one_run * depth / f64::from(run) + reload / inner_steps;

        let in_dram = [0, 1, 2].map(|tensor| self.tensors[tensor].1.is_in_dram() && (tensor < 2 || plan.parts == 1));
        let rate = |tensor: usize| match (in_dram[tensor], self.lies_on_its_cores(tensor, plan)) {
            (true, _) => costs.dram,
            (false, false) => costs.dram * L1_SPEEDUP,
            (false, true) => costs.link * f64::from(self.rectangle(plan).len()),
        };
        let [left_tiles, right_tiles] = self.tiles_read(plan);
        let reads = left_tiles * left / rate(0) + right_tiles * right / rate(1);
        let writes = self.result_tiles() * f64::from(plan.parts) * result / rate(2);
        let writing = (writes / rounds).max(m * n * result / costs.link);

        let first = load(k, k).max(costs.read_latency + reads / steps);
        let steady = load(depth * loads[0] / steps, depth * loads[1] / steps).max(reads / steps).max(math);
        let last = math.max(writing) + costs.read_latency;
        let by_cores = first + (steps - rounds) * steady + (rounds - 1.0) * steady.max(writing) + last;
        let mixing = if rounds > 1.0 && in_dram[2] { costs.turnaround * reads.min(writes) } else { 0.0 };
        let by_memory = reads + writes + mixing;
        soft_maximum(by_cores, by_memory) as u64 + self.adding_parts(plan, &costs) as u64
    }

    /// The launch that adds up the parts of a split sum.
    fn adding_parts(&self, plan: &Plan, costs: &Costs) -> f64 {
        if plan.parts == 1 {
            return 0.0;
        }
        let tiles = (self.result_tiles() / f64::from(self.cores.len())).ceil() * f64::from(plan.parts);
        costs.launch as f64 + tiles * 2.0 * f64::from(DataFormat::F32.tile_bytes()) / costs.link
    }

    /// Roughly how many operations the simulation of a plan takes the host.
    pub(crate) fn simulation_cost(&self, plan: &Plan) -> f64 {
        let cores: u32 = self.lanes(plan).iter().product();
        let Counts { rounds, inner_steps, .. } = self.counts(plan);
        let [m, k, n] = plan.block.map(f64::from);
        let [left, right] = <[bool; 2]>::from(plan.sharing.operands()).map(f64::from);
        let runs = k / f64::from(self.run(plan));
        let per_step = 24.0 + 2.0 * m * n * runs + (left * m + right * n) * k / 2.0;
        let transfers = self.tiles_read(plan).iter().sum::<f64>() + self.result_tiles() * f64::from(plan.parts);
        f64::from(cores) * (100.0 + rounds * inner_steps * per_step) + 4.0 * transfers
    }
}
