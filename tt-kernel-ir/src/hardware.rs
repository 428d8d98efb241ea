//! The facts about the hardware that both the compile-time checks and the runtime rely on.

use std::fmt;

use crate::DataFormat;

/// One of the two networks on a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum NocId {
    /// Packets go east, then south.
    Noc0,
    /// Packets go north, then west.
    Noc1,
}

impl NocId {
    /// Both networks.
    pub const ALL: [Self; 2] = [Self::Noc0, Self::Noc1];

    /// 0 or 1.
    #[doc(hidden)]
    #[inline]
    pub const fn index(self) -> usize {
        self as usize
    }
}

impl fmt::Display for NocId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NoC {}", self.index())
    }
}

/// A chip architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// Wormhole B0: the n150 and n300 cards.
    Wormhole,
    /// Blackhole A0: the p100a and p150 cards.
    Blackhole,
}

impl Arch {
    /// The semaphores that a core has.
    pub const fn semaphores_per_core(self) -> u32 {
        16
    }

    /// The size of a core's L1.
    pub const fn l1_bytes(self) -> u32 {
        match self {
            Self::Wormhole => 1464 * 1024,
            Self::Blackhole => 1536 * 1024,
        }
    }

    /// The first address of L1 that is left to buffers and tensors.
    #[doc(hidden)]
    pub const fn l1_base(self) -> u32 {
        // Metalium's default room for kernel binaries and arguments follows the firmware's `MEM_MAP_END`.
        let kernel_config = 69 * 1024;
        match self {
            Self::Wormhole => 35_168 + kernel_config,
            Self::Blackhole => 41_088 + kernel_config,
        }
    }

    /// The circular buffers that a core can have.
    pub const fn buffers_per_core(self) -> u32 {
        match self {
            Self::Wormhole => 32,
            Self::Blackhole => 64,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Wormhole => "Wormhole",
            Self::Blackhole => "Blackhole",
        })
    }
}

/// A card that a program or a host can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    /// Its name, such as `n150`.
    pub name: &'static str,
    /// The architecture of its chip.
    pub arch: Arch,
    /// The width and height of its live cores. Programs get fewer, unless dispatch is moved off them.
    pub largest_grid: (u32, u32),
    /// Its DRAM banks.
    pub dram_banks: u32,
}

impl Product {
    /// One Wormhole.
    pub const N150: Self = Self { name: "n150", arch: Arch::Wormhole, largest_grid: (8, 9), dram_banks: 12 };
    /// One of the two Wormholes of an n300.
    pub const N300: Self = Self { name: "n300", arch: Arch::Wormhole, largest_grid: (8, 8), dram_banks: 12 };
    /// One Blackhole with 7 DRAM banks.
    pub const P100A: Self = Self { name: "p100a", arch: Arch::Blackhole, largest_grid: (12, 10), dram_banks: 7 };
    /// One Blackhole with 8 DRAM banks.
    pub const P150: Self = Self { name: "p150", arch: Arch::Blackhole, largest_grid: (12, 10), dram_banks: 8 };
    /// The p150 as launched, with no column harvested.
    pub const P150_FULL: Self =
        Self { name: "p150-full", arch: Arch::Blackhole, largest_grid: (14, 10), dram_banks: 8 };
    /// Every product.
    pub const ALL: [Self; 5] = [Self::N150, Self::N300, Self::P100A, Self::P150, Self::P150_FULL];
    /// The one with the most cores, L1 and buffers.
    pub const LARGEST: Self = Self::P150_FULL;

    /// The product with exactly this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|product| product.name == name)
    }
}

/// How many of the matrix unit's four multiplier phases a product runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fidelity {
    /// One phase: the top 5 bits of one operand and the top 7 of the other.
    LoFi = 1,
    /// Two phases.
    HiFi2,
    /// Three phases.
    HiFi3,
    /// All four phases.
    #[default]
    HiFi4,
}

/// The set-up of the DST registers, which is fixed for a compute kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DstMode {
    /// Elements are 32 bits wide rather than 16.
    pub wide: bool,
    /// Math and pack take turns on all of DST rather than overlapping on its halves.
    pub full_sync: bool,
}

impl DstMode {
    /// Tiles that one `acquire` yields.
    pub const fn capacity(self) -> u32 {
        (if self.full_sync { 16 } else { 8 }) / (if self.wide { 2 } else { 1 })
    }

    /// Whether a tilize of a row of so many `tiles` is Metalium's fast one, which is wherever that works and gives the
    /// bits of the plain one. With a 32-bit DST, Blackhole's would round a change of format in another way.
    pub fn tilizes_fast(self, from: DataFormat, to: DataFormat, tiles: u32) -> bool {
        use DataFormat::{Bf16, Bfp4, Bfp8, F32};
        let converts = matches!((from, to), (Bf16 | F32, Bf16 | Bfp8 | Bfp4)) && !self.wide;
        !self.full_sync && tiles < 256 && (converts || (from, to) == (Bf16, Bf16))
    }

    /// The same for an untilize. Only Blackhole has a fast one.
    pub fn untilizes_fast(self, arch: Arch, from: DataFormat, to: DataFormat, tiles: u32) -> bool {
        use DataFormat::{Bf16, Bfp4, Bfp8};
        arch == Arch::Blackhole && !self.full_sync && tiles > 1 && matches!((from, to), (Bf16 | Bfp8 | Bfp4, Bf16))
    }
}
