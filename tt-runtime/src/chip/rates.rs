//! The rates of the timing model that a planner needs for a rough estimate.

use tt_kernel_ir::Arch;

use super::spec::Spec;

/// What a chip's parts do at best.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// Bytes that a link of the NoC carries in a cycle.
    pub link: u64,
    /// Bytes that a DRAM bank sustains in a thousand cycles.
    pub bank: u64,
    /// What mixing reads and writes costs a bank, in percent of the time of whichever are fewer.
    pub turnaround: u64,
    /// Cycles from the issue of a short read of DRAM to its barrier, on an idle chip.
    pub read_latency: u64,
    /// Cycles before a kernel's first instruction.
    pub start_up: u64,
    /// Bytes that the unpackers read in a cycle.
    pub unpack: u64,
    /// Bytes that the packers write in a cycle.
    pub pack: u64,
    /// Cycles of one fidelity phase of a tile product.
    pub matmul_phase: u64,
    /// Cycles that each call of the matrix unit adds.
    pub math_call: u64,
    /// Cycles to set up the unpacker or the packer for a tile, whichever takes longer.
    pub tile_setup: u64,
    /// Cycles to hand DST to the packer and back.
    pub dst_round_trip: u64,
    /// Cycles from the end of one launch to the start of the next.
    pub launch: u64,
}

impl Rates {
    /// Those that the engine times a chip of this architecture with.
    pub fn of(arch: Arch) -> Self {
        let spec = Spec::of(arch);
        let noc = &spec.noc;
        // A round trip circles a row and a column.
        let travel = u64::from(spec.width + spec.height) * noc.hop + 2 * (2 * noc.port + noc.interface);
        Self {
            link: spec.flit_bytes.into(),
            bank: noc.dram_rate,
            turnaround: noc.dram_turnaround,
            read_latency: noc.issue_read + travel + noc.dram_latency + noc.barrier,
            start_up: spec.core.start_up,
            unpack: spec.core.unpack_rate,
            pack: spec.core.pack_rate,
            matmul_phase: spec.core.matmul_phase,
            math_call: spec.core.math_call,
            tile_setup: spec.core.unpack_setup.max(spec.core.pack_setup),
            dst_round_trip: 2 * spec.core.dst_handover,
            launch: spec.core.launch,
        }
    }
}
