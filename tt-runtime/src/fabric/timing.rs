//! The constants of the fabric's model. Times are in cycles of the chip.
//!
//! "Fitted" is chosen to bring the model close to the latencies and bandwidths in TT-Metalium's fabric benchmarks.

use tt_kernel_ir::Arch;

use super::topology::Topology;
use crate::noc::Cycle;

#[derive(Debug)]
pub(super) struct FabricSpec {
    /// What a link carries each way, in bytes per microsecond (`tt-isa-documentation`).
    pub link_rate: u64,
    /// From the last byte leaving to the far router seeing it (fitted).
    pub link_latency: Cycle,
    /// A router's work to put one packet on its link. One processor does this and `receive` (fitted).
    pub send: Cycle,
    /// Its work to take one packet from its link and pass it on (fitted).
    pub receive: Cycle,
    /// The part of each of those that comes after the packet has moved: credits and pointers (fitted).
    pub bookkeeping: Cycle,
    /// What two-dimensional routing adds to each of those (fitted).
    pub turns: Cycle,
    /// The most that the payload of a packet can be set to (TT-NN, `ccl_common.cpp`).
    pub payload_limit: u32,
}

/// An Ethernet frame's largest payload (Metalium's `BasicEthernetGuide.md`).
const FRAME_BYTES: u32 = 1500;
/// Ethernet's own 50 bytes for each frame (the same guide), and the link's header (`TT-Fabric-Architecture.md`).
const FRAME_OVERHEAD: u32 = 50 + 16;

/// A packet's header, which holds its route (`fabric_edm_packet_header.hpp`). Of the four sizes for two dimensions this
/// takes the second, and it assumes that a line of more than 64 hops needs no more than one of 64.
pub(super) fn header_bytes(topology: &Topology) -> u32 {
    let longest = topology.meshes.iter().flat_map(|mesh| mesh.size).max().unwrap_or(1);
    match (topology.one_dimensional, longest - 1) {
        (true, ..=16) => 48,
        (true, _) => 64,
        (false, _) => 96,
    }
}

impl FabricSpec {
    pub fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Wormhole => &Self {
                link_rate: 12_500,
                link_latency: 110,
                send: 200,
                receive: 210,
                bookkeeping: 95,
                turns: 58,
                payload_limit: 7616,
            },
            Arch::Blackhole => &Self {
                link_rate: 50_000,
                link_latency: 170,
                send: 178,
                receive: 150,
                bookkeeping: 95,
                turns: 30,
                payload_limit: 15_232,
            },
        }
    }

    /// How long a packet of `bytes`, header included, occupies a link.
    pub fn wire_cycles(&self, bytes: u32, clock_mhz: u32) -> Cycle {
        let framed = bytes + bytes.div_ceil(FRAME_BYTES) * FRAME_OVERHEAD;
        (u64::from(framed) * u64::from(clock_mhz)).div_ceil(self.link_rate)
    }
}
