//! The constants of the NoC and DRAM model, in cycles unless named otherwise.
//!
//! "ISA" is Tenstorrent's `tt-isa-documentation`. "Measured" is the slope between two of the durations that TT-Metalium
//! publishes in `noc_latencies.yaml`. "Fitted" is chosen to bring the model close to those durations; the shares in
//! [`Blocking`] are also fitted to a flit-by-flit simulation of other sizes and patterns.

#[derive(Debug)]
pub(crate) struct NocTiming {
    /// From one router to the next (ISA, `NoC/README.md`).
    pub hop: u64,
    /// From a tile into its router, or back (ISA, `NoC/README.md`).
    pub port: u64,
    /// The work of the two network interfaces on a packet, L1 access included (fitted).
    pub interface: u64,
    /// RISC-V time to issue one packet of a read (measured).
    pub issue_read: u64,
    /// RISC-V time to issue one packet of a write, atomic or multicast (measured for writes).
    pub issue_write: u64,
    /// RISC-V time of a barrier or flush, after the last thing it waits for (fitted).
    pub barrier: u64,
    /// The pause after each packet that a core writes (measured).
    pub write_gap: u64,
    /// The pace at which L1 answers reads, in bytes per thousand cycles (measured).
    pub l1_read_rate: u64,
    /// What a DRAM bank sustains, in bytes per thousand cycles (ISA, `DRAMTile/README.md`; on Blackhole, the
    /// `dramratebench` data of the wolfpine package).
    pub dram_rate: u64,
    /// Latency of a DRAM access beyond that of L1 (fitted).
    pub dram_latency: u64,
    /// Reserving a multicast's path, for each hop to its farthest receiver (fitted).
    pub reserve_per_hop: u64,
    /// Flits that one virtual channel can buffer in a router (ISA, `DRAMTile/README.md`; assumed for Blackhole).
    pub buffer_flits: u32,
    /// Writes keep to one virtual channel (fitted).
    pub write_blocking: Blocking,
    /// Read responses may take a free virtual channel, and so pass each other more often (fitted).
    pub response_blocking: Blocking,
}

/// What a packet costs a link beyond its own flits, in sixteenths of the time concerned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocking {
    /// Of the time that it lies in the link while its head waits farther on.
    pub stall: u64,
    /// Of its own length: so much of the wait for a delayed packet is too short for another to use.
    pub gap: u64,
    /// Of the extra time that a source slower than the link takes over it.
    pub slow_source: u64,
}

const WRITE_BLOCKING: Blocking = Blocking { stall: 15, gap: 16, slow_source: 0 };
const RESPONSE_BLOCKING: Blocking = Blocking { stall: 1, gap: 11, slow_source: 3 };

pub(super) const WORMHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    interface: 19,
    issue_read: 25,
    issue_write: 22,
    barrier: 10,
    write_gap: 7,
    l1_read_rate: 28_700,
    dram_rate: 22_200,
    dram_latency: 104,
    reserve_per_hop: 16,
    buffer_flits: 16,
    write_blocking: WRITE_BLOCKING,
    response_blocking: RESPONSE_BLOCKING,
};

pub(super) const BLACKHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    interface: 23,
    issue_read: 35,
    issue_write: 23,
    barrier: 10,
    write_gap: 3,
    l1_read_rate: 61_900,
    dram_rate: 47_100,
    dram_latency: 104,
    reserve_per_hop: 16,
    buffer_flits: 16,
    write_blocking: WRITE_BLOCKING,
    response_blocking: RESPONSE_BLOCKING,
};
