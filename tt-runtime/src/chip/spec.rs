//! Wormhole and Blackhole as data. Positions are NoC 0 coordinates.
//!
//! Layouts and sizes are from TT-Metalium 0.81: `soc_descriptors/*.yaml`, `noc_parameters.h`, `dev_mem_map.h` and
//! `circular_buffer_constants.h`. The base addresses are those that its allocator reports.

use tt_kernel_ir::Arch;

use super::coord::Noc0Coord;
use super::timing::{self, CoreTiming, NocTiming};

/// What all chips of an architecture share.
#[derive(Debug)]
pub(crate) struct Spec {
    /// Columns of routers.
    pub width: u32,
    /// Rows of routers.
    pub height: u32,
    pub tensix_columns: &'static [u32],
    pub tensix_rows: &'static [u32],
    /// The translated coordinate of each live Tensix column, in logical order.
    pub translated_columns: &'static [u32],
    /// The translated coordinate of the first live Tensix row; the others follow it.
    pub first_translated_row: u32,
    pub harvest_unit: Line,
    pub max_harvested_lines: usize,
    pub can_harvest_dram: bool,
    /// For each bank, the tile that workers address on each NoC.
    pub dram_banks: &'static [[Noc0Coord; 2]],
    pub dram_bank_bytes: u64,
    /// The first address of a bank that Metalium leaves to tensors.
    pub dram_base: u64,
    /// A DRAM read needs both addresses to agree modulo this. Pages in DRAM and all allocations are aligned to it.
    pub dram_read_alignment: u32,
    pub dram_write_alignment: u32,
    /// In channel order.
    pub ethernet_tiles: &'static [Noc0Coord],
    pub l1_bytes: u32,
    /// The first address that firmware leaves to buffers and tensors.
    pub l1_base: u32,
    pub l1_alignment: u32,
    /// Bytes that a link carries in a cycle.
    pub flit_bytes: u32,
    /// Payload of the largest packet; longer transfers are split.
    pub packet_bytes: u32,
    pub clock_mhz: u32,
    pub noc: NocTiming,
    pub core: CoreTiming,
}

/// A line of Tensix tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    Row,
    Column,
}

impl Line {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Row => "rows",
            Self::Column => "columns",
        }
    }
}

impl Spec {
    pub const fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Wormhole => &WORMHOLE,
            Arch::Blackhole => &BLACKHOLE,
        }
    }

    pub fn tensix_lines(&self, line: Line) -> &'static [u32] {
        match line {
            Line::Row => self.tensix_rows,
            Line::Column => self.tensix_columns,
        }
    }
}

const fn at(x: u32, y: u32) -> Noc0Coord {
    Noc0Coord::new(x, y)
}

#[rustfmt::skip]
static WORMHOLE: Spec = Spec {
    width: 10,
    height: 12,
    tensix_columns: &[1, 2, 3, 4, 6, 7, 8, 9],
    tensix_rows: &[1, 2, 3, 4, 5, 7, 8, 9, 10, 11],
    translated_columns: &[18, 19, 20, 21, 22, 23, 24, 25],
    first_translated_row: 18,
    harvest_unit: Line::Row,
    max_harvested_lines: 2,
    can_harvest_dram: false,
    dram_banks: &[
        [at(0, 11); 2], [at(0, 1); 2], [at(0, 5); 2], [at(0, 7); 2], [at(5, 1); 2], [at(5, 11); 2],
        [at(5, 2); 2], [at(5, 9); 2], [at(5, 8); 2], [at(5, 3); 2], [at(5, 5); 2], [at(5, 7); 2],
    ],
    dram_bank_bytes: 1 << 30,
    dram_base: (1 << 20) + 64,
    dram_read_alignment: 32,
    dram_write_alignment: 16,
    ethernet_tiles: &[
        at(9, 0), at(1, 0), at(8, 0), at(2, 0), at(7, 0), at(3, 0), at(6, 0), at(4, 0),
        at(9, 6), at(1, 6), at(8, 6), at(2, 6), at(7, 6), at(3, 6), at(6, 6), at(4, 6),
    ],
    l1_bytes: Arch::Wormhole.l1_bytes(),
    l1_base: Arch::Wormhole.l1_base(),
    l1_alignment: 16,
    flit_bytes: 32,
    packet_bytes: 8192,
    clock_mhz: 1000,
    noc: timing::WORMHOLE,
    core: timing::WORMHOLE_CORE,
};

#[rustfmt::skip]
static BLACKHOLE: Spec = Spec {
    width: 17,
    height: 12,
    tensix_columns: &[1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16],
    tensix_rows: &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
    translated_columns: &[1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16],
    first_translated_row: 2,
    harvest_unit: Line::Column,
    max_harvested_lines: 13,
    can_harvest_dram: true,
    dram_banks: &[
        [at(0, 11), at(0, 1)], [at(0, 2), at(0, 10)], [at(0, 9), at(0, 4)], [at(0, 5), at(0, 7)],
        [at(9, 11), at(9, 1)], [at(9, 3), at(9, 10)], [at(9, 8), at(9, 4)], [at(9, 6), at(9, 7)],
    ],
    dram_bank_bytes: 4_278_190_080,
    dram_base: (1 << 20) + 128,
    dram_read_alignment: 64,
    dram_write_alignment: 16,
    ethernet_tiles: &[
        at(1, 1), at(16, 1), at(2, 1), at(15, 1), at(3, 1), at(14, 1), at(4, 1),
        at(13, 1), at(5, 1), at(12, 1), at(6, 1), at(11, 1), at(7, 1), at(10, 1),
    ],
    l1_bytes: Arch::Blackhole.l1_bytes(),
    l1_base: Arch::Blackhole.l1_base(),
    l1_alignment: 16,
    flit_bytes: 64,
    packet_bytes: 16_384,
    clock_mhz: 1350,
    noc: timing::BLACKHOLE,
    core: timing::BLACKHOLE_CORE,
};
