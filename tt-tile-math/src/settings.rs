//! The set-up of a compute kernel, as far as it changes values.

use tt_kernel_ir::{Arch, Fidelity};

/// Everything besides the operands that decides a result. It is fixed for a compute kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The chip.
    pub arch: Arch,
    /// DST holds 32-bit elements rather than 16-bit ones.
    pub wide_dst: bool,
    /// The kernel's buffers are `f16`.
    pub half: bool,
    /// How many phases a product runs.
    pub fidelity: Fidelity,
    /// The packer rounds to `bfp8` once rather than twice.
    pub bfp8_precise: bool,
}

impl Settings {
    /// Metalium's defaults: a 16-bit DST that holds `bf16`, and HiFi4.
    pub const fn new(arch: Arch) -> Self {
        Self { arch, wide_dst: false, half: false, fidelity: Fidelity::HiFi4, bfp8_precise: false }
    }

    /// What vector functions are compiled for.
    pub fn target(self) -> tt_vector::Target {
        tt_vector::Target { arch: self.arch, is_wide: self.wide_dst }
    }

    /// Significant bits of a value in DST.
    #[inline(always)]
    pub(crate) fn precision(self) -> u32 {
        match (self.wide_dst, self.half) {
            (true, _) => 24,
            (false, true) => 11,
            (false, false) => 8,
        }
    }

    /// The exponent bias of the operand registers and DST.
    #[inline(always)]
    pub(crate) fn bias(self) -> i32 {
        if self.half { 15 } else { 127 }
    }

    /// The first exponent that the matrix unit cannot write, and the magnitude it writes instead.
    #[inline(always)]
    pub(crate) fn overflow(self) -> (i32, u32) {
        if self.half { (32, 0x7FFF << 13) } else { (255, crate::word::INFINITY) }
    }

    /// The multiplier phases that a product runs, in order.
    #[inline(always)]
    pub(crate) fn phases(self) -> &'static [Phase] {
        &PHASES[..self.fidelity as usize]
    }
}

/// One pass of the 5-bit by 7-bit multiplier.
#[derive(Clone, Copy)]
pub struct Phase {
    /// The pass takes the lower slice of the SrcA operand.
    pub low_a: bool,
    /// The pass takes the lower slice of the SrcB operand.
    pub low_b: bool,
}

pub const PHASES: [Phase; 4] = [
    Phase { low_a: false, low_b: false },
    Phase { low_a: true, low_b: false },
    Phase { low_a: false, low_b: true },
    Phase { low_a: true, low_b: true },
];

impl Phase {
    /// The five bits of an 11-bit significand that enter from SrcA.
    #[inline(always)]
    pub fn slice_a(self, significand: u32) -> u32 {
        significand >> (if self.low_a { 1 } else { 6 }) & 0x1F
    }

    /// The seven bits of an 11-bit significand that enter from SrcB.
    #[inline(always)]
    pub fn slice_b(self, significand: u32) -> u32 {
        significand << 3 >> (if self.low_b { 0 } else { 7 }) & 0x7F
    }

    /// How far the product's exponent lies below that of the first phase.
    #[inline(always)]
    pub const fn offset(self) -> i32 {
        5 * self.low_a as i32 + 7 * self.low_b as i32
    }
}
