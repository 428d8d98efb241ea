//! The facts about the hardware that both the compile-time checks and the runtime rely on.

use std::fmt;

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
}
