//! A closed form for a plan's time. It only has to be good enough to choose which plans are simulated.

use tt_runtime::__private::Rates;
use tt_runtime::{Arch, DataFormat};

use super::mapping::{Plan, Problem, Sharing};

/// Cycles from a read's issue to its barrier, beside the time on the wire.
const READ_LATENCY: f64 = 450.0;
/// Cycles of a multicast's handshake and path reservation.
const HANDSHAKE: f64 = 300.0;
/// Cycles that a link loses between two tiles.
const TILE_GAP: u64 = 3;
/// The share of a bank's rate that the cores get when they contend for it.
const BANK_SHARE: f64 = 15.0 / 16.0;
/// How much longer a pack takes than its bytes do, with its set-up and the share of packs that accumulate.
const PACK_OVERHEAD: f64 = 1.5;

/// The timing model's rates, less what a matmul loses of them.
struct Sustained {
    /// Bytes a cycle on a link.
    link: f64,
    /// Bytes a cycle from a DRAM bank.
    bank: f64,
    /// Bytes a cycle that the unpacker reads.
    unpack: f64,
    /// Cycles to pack a 32-bit tile.
    pack: f64,
    /// Cycles of one phase of a tile product.
    phase: f64,
}

impl Sustained {
    fn of(arch: Arch) -> Self {
        let rates = Rates::of(arch);
        let tile = u64::from(DataFormat::Bf16.tile_bytes());
        let wide_tile = u64::from(DataFormat::F32.tile_bytes());
        Self {
            link: (tile / (tile / rates.link + TILE_GAP)) as f64,
            bank: (rates.bank as f64 / 1000.0 * BANK_SHARE).round(),
            // The estimate is fitted with the slower unpacker on both chips.
            unpack: Rates::of(Arch::Wormhole).unpack as f64,
            pack: (wide_tile / rates.pack) as f64 * PACK_OVERHEAD,
            phase: rates.matmul_phase as f64,
        }
    }
}

impl Problem {
    /// How often a core waits for a pair of blocks.
    fn steps(&self, plan: &Plan) -> f64 {
        let [teams, down, across] = self.lanes(plan);
        let blocks = crate::matmul::rounds(self.size.into(), plan.block.into(), (down, across));
        [self.batches.div_ceil(teams), blocks, self.size[1].div_ceil(plan.block[1])].map(f64::from).iter().product()
    }

    /// The tiles of each operand that all cores together read.
    fn tiles_read(&self, plan: &Plan) -> [f64; 2] {
        let ([_, down, across], [m, k, n]) = (self.lanes(plan), self.size);
        let (left_shared, right_shared) = plan.sharing.operands();
        let left_times = n.div_ceil(plan.block[2] * if left_shared { across } else { 1 });
        let right_times = m.div_ceil(plan.block[0] * if right_shared { down } else { 1 });
        [(m, left_times), (n, right_times)]
            .map(|(side, times)| [self.batches, side, k, times].map(f64::from).iter().product())
    }

    pub(crate) fn estimate(&self, plan: &Plan) -> u64 {
        let Sustained { link, bank, unpack: unpack_rate, pack: pack_cycles, phase } = Sustained::of(self.arch);
        let phases = f64::from(self.fidelity as u8);
        let [left, right, result] = self.tensors.map(|(format, _)| f64::from(format.tile_bytes()));
        let ([m, k, n], [rows, columns]) = (plan.block.map(f64::from), plan.sub_block.map(f64::from));
        let (steps, inner_steps) = (self.steps(plan), f64::from(self.size[1].div_ceil(plan.block[1])));
        let depth = f64::from(self.size[1]) / inner_steps;

        let load = |k: f64| {
            let times = [m * k * left / link, k * n * right / link];
            match plan.sharing {
                Sharing::None => READ_LATENCY + times[0] + times[1],
                Sharing::Left => READ_LATENCY + HANDSHAKE + 2.0 * times[0] + times[1],
                Sharing::Right => READ_LATENCY + HANDSHAKE + times[0] + 2.0 * times[1],
                Sharing::Both => READ_LATENCY + HANDSHAKE + 2.0 * times[0].max(times[1]),
            }
        };
        let unpack = (m * (n / columns).ceil() * left + n * (m / rows).ceil() * right) * depth / unpack_rate;
        let pack = m * n * pack_cycles * k / f64::from(self.run(plan));
        let math = (m * depth * n * phases * phase).max(unpack).max(pack) + m * n * phase / inner_steps;

        // L1 is taken to serve four times what DRAM does.
        let rate = |tensor: usize| {
            f64::from(self.dram_banks) * bank * if self.tensors[tensor].1.is_in_dram() { 1.0 } else { 4.0 }
        };
        let [left_tiles, right_tiles] = self.tiles_read(plan);
        let reading = (left_tiles * left / rate(0) + right_tiles * right / rate(1)) / steps;
        let result_tiles: f64 = [self.batches, self.size[0], self.size[2]].map(f64::from).iter().product();
        let writing = (result_tiles * result / rate(2) * inner_steps / steps).max(m * n * result / link);

        let first = load(k).max(READ_LATENCY + reading);
        let steady = load(depth).max(reading).max(math);
        (first
            + (steps - inner_steps.recip() * steps) * steady
            + (steps / inner_steps - 1.0) * steady.max(writing)
            + math.max(writing)
            + READ_LATENCY) as u64
    }

    /// Roughly how many operations the simulation of a plan takes the host.
    pub(crate) fn simulation_cost(&self, plan: &Plan) -> f64 {
        let cores: u32 = self.lanes(plan).iter().product();
        let [m, k, n] = plan.block.map(f64::from);
        let [left, right] = <[bool; 2]>::from(plan.sharing.operands()).map(f64::from);
        let per_step = 24.0 + 2.0 * m * n * k / f64::from(self.run(plan)) + (left * m + right * n) * k / 2.0;
        f64::from(cores) * (100.0 + self.steps(plan) * per_step) + 4.0 * self.tiles_read(plan).iter().sum::<f64>()
    }
}
