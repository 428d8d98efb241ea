//! The constants of the timing model, in cycles unless named otherwise.
//!
//! "ISA" is Tenstorrent's `tt-isa-documentation`. "Measured" is the slope between two of the durations that TT-Metalium
//! publishes in `noc_latencies.yaml`. "Fitted" is chosen to bring the model close to the rows in `xtask/measurements`,
//! without every fourth row. "Estimated" has no measurement behind it.

#[derive(Debug)]
pub(crate) struct NocTiming {
    /// From one router to the next (ISA, `NoC/README.md`).
    pub hop: u64,
    /// From a tile into its router, or back (ISA, `NoC/README.md`).
    pub port: u64,
    /// The work of the two network interfaces on a packet, L1 access included (fitted).
    pub interface: u64,
    /// RISC-V time to issue one packet of a read, less the four instructions of a loop around it (measured).
    pub issue_read: u64,
    /// RISC-V time to issue one packet of a write, atomic or multicast, likewise (measured for writes).
    pub issue_write: u64,
    /// RISC-V time to issue a packet that gives only its two addresses (estimated from the registers that it writes).
    pub issue_with_state: u64,
    /// RISC-V time to set the state for such packets, or the virtual channel of reads (estimated likewise).
    pub set_state: u64,
    /// RISC-V time of a barrier or flush, after the last thing it waits for (fitted).
    pub barrier: u64,
    /// The pause after each packet that a core writes (measured).
    pub write_gap: u64,
    /// The pace at which L1 answers reads, in bytes per thousand cycles (measured).
    pub l1_read_rate: u64,
    /// What a DRAM bank sustains, in bytes per thousand cycles (ISA, `DRAMTile/README.md`; on Blackhole, the
    /// `dramratebench` data of the wolfpine package).
    pub dram_rate: u64,
    /// What a bank loses by turning its bus round, in percent of the time of its reads or of its writes, whichever are
    /// fewer, while it has both to do (fitted to TT-NN's streaming operations).
    pub dram_turnaround: u64,
    /// The least that a read takes its bank (measured, with all cores reading 64 bytes at a time).
    pub dram_shortest_read: u64,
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

/// What a packet costs a link beyond its own flits. All but the first are in sixteenths of the time concerned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocking {
    /// The cycles from its tail to the head of the next packet on its virtual channel.
    pub handover: u64,
    /// Of the time that it lies in the link while its head waits farther on. It stays below 16, so that waits
    /// cannot feed each other round a ring.
    pub stall: u64,
    /// Of its own length: so much of the wait for a delayed packet is too short for another to use.
    pub gap: u64,
    /// Of the extra time that a source slower than the link takes over it.
    pub slow_source: u64,
}

impl Blocking {
    /// For a packet that has waited for its whole route before it is booked.
    pub const NONE: Self = Self { handover: 0, stall: 0, gap: 0, slow_source: 0 };
}

const WRITE_BLOCKING: Blocking = Blocking { handover: 2, stall: 15, gap: 16, slow_source: 0 };
const RESPONSE_BLOCKING: Blocking = Blocking { handover: 0, stall: 0, gap: 11, slow_source: 3 };

pub(super) const WORMHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    interface: 15,
    issue_read: 21,
    issue_write: 18,
    issue_with_state: 12,
    set_state: 10,
    barrier: 2,
    write_gap: 7,
    l1_read_rate: 28_700,
    dram_rate: 22_200,
    dram_turnaround: 100,
    dram_shortest_read: 9,
    dram_latency: 112,
    reserve_per_hop: 16,
    buffer_flits: 16,
    write_blocking: WRITE_BLOCKING,
    response_blocking: RESPONSE_BLOCKING,
};

pub(super) const BLACKHOLE: NocTiming = NocTiming {
    hop: 9,
    port: 5,
    interface: 23,
    issue_read: 31,
    issue_write: 19,
    issue_with_state: 12,
    set_state: 10,
    barrier: 2,
    write_gap: 3,
    l1_read_rate: 61_900,
    dram_rate: 47_100,
    dram_turnaround: 75,
    dram_shortest_read: 17,
    dram_latency: 104,
    reserve_per_hop: 16,
    buffer_flits: 16,
    write_blocking: WRITE_BLOCKING,
    response_blocking: RESPONSE_BLOCKING,
};

/// The processors and the compute units of one core. A scalar instruction takes one cycle.
#[derive(Debug)]
pub(crate) struct CoreTiming {
    /// From the end of one launch to the start of the next one's kernels, when a trace replays them (fitted to the
    /// matmul times in Metalium's report `GEMM_FLOPS`).
    pub launch: u64,
    /// From then until a kernel's first instruction: fetching its code, and reading its arguments and the addresses of
    /// its buffers. A profiler on a card counts it as the kernel's time (fitted to TT-NN's shortest operations).
    pub start_up: u64,
    /// A wait, reserve, push or pop, or a look at a semaphore, that does not block (estimated).
    pub handshake: u64,
    /// A load from L1 (ISA, as the wolfpine package quotes it; assumed for Blackhole).
    pub load: u64,
    /// A store of a word to L1, which Blackhole merges with its neighbours (the same source).
    pub store: u64,
    /// Bytes that the two unpackers together read in a cycle (ISA, `UNPACR_Regular.md`; on Blackhole, the least that
    /// the `tensixbench` data of the wolfpine package allow).
    pub unpack_rate: u64,
    /// The bytes that the NoC and the packers move through L1 for each cycle that the unpackers lose to them, in
    /// conflicts for its banks (ISA, `L1.md`; fitted to the matmul times).
    pub bytes_per_conflict: u64,
    /// Setting up the unpacker for the four faces of a tile (ISA, `UNPACR_Regular.md`).
    pub unpack_setup: u64,
    /// One fidelity phase of a tile product (Metalium's report `GEMM_FLOPS`).
    pub matmul_phase: u64,
    /// One pass of the matrix unit over a tile's elements (Metalium's report `matrix_engine`).
    pub elementwise_pass: u64,
    /// One phase of a reduction (Metalium's report `matrix_engine`).
    pub reduce_phase: u64,
    /// What the math thread adds to each call, and a block matmul makes one for each step of its inner dimension
    /// (measured on Blackhole: `tensixbench`).
    pub math_call: u64,
    /// The elements that the vector unit works on at once (ISA, `VectorUnit.md`).
    pub vector_lanes: u64,
    /// Starting the vector unit on a tile and stepping through its faces (estimated).
    pub vector_call: u64,
    /// Bytes that the packers read from DST in a cycle (estimated).
    pub dst_read_rate: u64,
    /// Bytes that they write to L1 in a cycle (ISA, `L1.md`; assumed for Blackhole).
    pub pack_rate: u64,
    /// Bytes that they add to L1 in a cycle (ISA, `L1.md`; assumed for Blackhole).
    pub accumulate_rate: u64,
    /// Setting up the packer for a tile (estimated).
    pub pack_setup: u64,
    /// Handing DST from math to the packer, or back (estimated).
    pub dst_handover: u64,
    /// The most tiles that a fast tilize or untilize takes through DST at a time (Metalium's headers).
    pub fast_layout_tiles: u32,
    /// The init that a change of operation needs (estimated).
    pub init: u64,
    /// Setting the unpacker or the packer to other formats, or turning accumulation on or off (estimated).
    pub reconfigure: u64,
}

pub(super) const WORMHOLE_CORE: CoreTiming = CoreTiming {
    launch: 2200,
    start_up: 400,
    handshake: 4,
    load: 8,
    store: 5,
    unpack_rate: 64,
    bytes_per_conflict: 512,
    unpack_setup: 8,
    matmul_phase: 16,
    elementwise_pass: 8,
    reduce_phase: 4,
    math_call: 19,
    vector_lanes: 32,
    vector_call: 32,
    dst_read_rate: 128,
    pack_rate: 64,
    accumulate_rate: 32,
    pack_setup: 8,
    dst_handover: 16,
    fast_layout_tiles: 8,
    init: 40,
    reconfigure: 30,
};

pub(super) const BLACKHOLE_CORE: CoreTiming =
    CoreTiming { launch: 2800, start_up: 200, store: 1, unpack_rate: 128, fast_layout_tiles: 4, ..WORMHOLE_CORE };
