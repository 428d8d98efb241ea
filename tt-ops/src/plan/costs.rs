//! What the estimates of tile programs, matmuls and convolutions charge, in cycles. They only have to rank plans.

use tt_kernel::Fidelity;
use tt_runtime::__private::Rates;
use tt_runtime::{Arch, DataFormat};

/// A multicast's handshake and path reservation.
pub(crate) const HANDSHAKE: f64 = 300.0;
/// How many times the rate of DRAM the cores get from each other's L1.
pub(crate) const L1_SPEEDUP: f64 = 4.0;
/// What a link loses between two tiles.
const TILE_GAP: u64 = 3;
/// The share of a bank's rate that the cores get when they contend for it.
const BANK_SHARE: f64 = 15.0 / 16.0;

/// How many whole pieces of `side` there are in `len` and how many short ones, each with their length.
pub(crate) fn cut(len: u32, side: u32) -> [(u32, u32); 2] {
    [(len / side, side), (u32::from(!len.is_multiple_of(side)), len % side)]
}

/// The time under two limits. Where both are near, neither is reached.
pub(crate) fn soft_maximum(first: f64, second: f64) -> f64 {
    let fourth_power = |cycles: f64| cycles * cycles * cycles * cycles;
    (fourth_power(first) + fourth_power(second)).sqrt().sqrt()
}

/// The timing model's rates, less what a product loses of them.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    /// Bytes a cycle on a link.
    pub(crate) link: f64,
    /// Bytes a cycle from all DRAM banks.
    pub(crate) dram: f64,
    pub(crate) banks: f64,
    /// What mixing reads and writes costs DRAM, as a share of the time of whichever are fewer.
    pub(crate) turnaround: f64,
    /// From a read's issue to its barrier, beside the time on the wire.
    pub(crate) read_latency: f64,
    /// From the end of one launch to the start of the next.
    pub(crate) launch: u64,
    /// From then to a kernel's first instruction.
    pub(crate) start_up: u64,
    /// Bytes a cycle that the unpacker reads, and that the packer writes.
    unpack: f64,
    pack: f64,
    /// All phases of a tile product.
    product: f64,
    /// A call of the matrix unit, setting up for a tile, and handing DST to the packer and back.
    math_call: f64,
    tile_setup: f64,
    handover: f64,
}

impl Costs {
    pub(crate) fn new(arch: Arch, dram_banks: u32, fidelity: Fidelity) -> Self {
        let rates = Rates::of(arch);
        let tile = u64::from(DataFormat::Bf16.tile_bytes());
        Self {
            link: (tile / (tile / rates.link + TILE_GAP)) as f64,
            dram: f64::from(dram_banks) * rates.bank as f64 / 1000.0 * BANK_SHARE,
            turnaround: rates.turnaround as f64 / 100.0,
            read_latency: rates.read_latency as f64,
            launch: rates.launch,
            start_up: rates.start_up,
            banks: dram_banks.into(),
            math_call: rates.math_call as f64,
            tile_setup: rates.tile_setup as f64,
            handover: rates.dst_round_trip as f64,
            unpack: rates.unpack as f64,
            pack: rates.pack as f64,
            product: (rates.matmul_phase * fidelity as u64) as f64,
        }
    }

    /// Taking a tile of `from` through DST to one of `to`.
    pub(crate) fn copy(&self, from: DataFormat, to: DataFormat) -> f64 {
        (f64::from(from.tile_bytes()) / self.unpack).max(f64::from(to.tile_bytes()) / self.pack) + 2.0 * self.tile_setup
    }

    /// One run of a `block` of rows, inner length and columns, a `sub_block` at a time. The packer `adds` it to a
    /// partial sum, or else just packs it.
    pub(crate) fn run(&self, block: [u32; 3], sub_block: [u32; 2], formats: [DataFormat; 2], adds: bool) -> f64 {
        let [left, right] = formats.map(|format| f64::from(format.tile_bytes()) / self.unpack);
        let wide_tile = f64::from(DataFormat::F32.tile_bytes()) / self.pack;
        let pack = self.tile_setup + if adds { 2.0 * wide_tile } else { wide_tile / 2.0 };
        let mut cycles = 0.0;
        for (down, rows) in cut(block[0], sub_block[0]) {
            for (across, columns) in cut(block[2], sub_block[1]) {
                let tiles = f64::from(rows * columns);
                let first_pair = if tiles > 1.0 { left + right } else { 0.0 };
                let unpack = f64::from(rows) * left + f64::from(columns) * right;
                let step = (self.math_call + tiles * self.product + first_pair).max(unpack);
                cycles += f64::from(down)
                    * f64::from(across)
                    * (f64::from(block[1]) * step + self.handover).max(tiles * pack);
            }
        }
        cycles
    }
}
