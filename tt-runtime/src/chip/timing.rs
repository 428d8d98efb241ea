//! The constants of the NoC and DRAM model, in cycles unless named otherwise.
//!
//! "ISA" is Tenstorrent's `tt-isa-documentation`. "Fitted" values are chosen to match published measurements.

#[derive(Debug)]
pub(crate) struct NocTiming {
    /// From one router to the next (ISA, `NoC/README.md`).
    pub hop: u64,
    /// From a tile into its router, or back (ISA, `NoC/README.md`).
    pub port: u64,
    /// RISC-V time to issue one packet of a read (fitted).
    pub issue_read: u64,
    /// RISC-V time to issue one packet of a write or an atomic (fitted).
    pub issue_write: u64,
    /// RISC-V time of a barrier or flush, after the last thing it waits for (fitted).
    pub barrier: u64,
    /// Latency of a DRAM access beyond that of L1 (fitted).
    pub dram_latency: u64,
    /// What a bank sustains, in bytes per thousand cycles (ISA, `DRAMTile/README.md`; fitted on Blackhole).
    pub dram_bytes_per_kilocycle: u64,
}

pub(super) const WORMHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    issue_read: 25,
    issue_write: 22,
    barrier: 48,
    dram_latency: 105,
    dram_bytes_per_kilocycle: 22_200,
};

pub(super) const BLACKHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    issue_read: 35,
    issue_write: 23,
    barrier: 58,
    dram_latency: 105,
    dram_bytes_per_kilocycle: 47_100,
};
