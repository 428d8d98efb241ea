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
    /// Bytes that the unpackers read in a cycle.
    pub unpack: u64,
    /// Bytes that the packers write in a cycle.
    pub pack: u64,
    /// Cycles of one fidelity phase of a tile product.
    pub matmul_phase: u64,
}

impl Rates {
    /// Those that the engine times a chip of this architecture with.
    pub fn of(arch: Arch) -> Self {
        let spec = Spec::of(arch);
        Self {
            link: spec.flit_bytes.into(),
            bank: spec.noc.dram_rate,
            unpack: spec.core.unpack_rate,
            pack: spec.core.pack_rate,
            matmul_phase: spec.core.matmul_phase,
        }
    }
}
