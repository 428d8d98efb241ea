//! The matrix unit's roundings, exactly, in floats.
//!
//! The hardware rounds each addend to the grid of the largest exponent, and then adds exactly. A float accumulator does
//! just that if it starts at an *anchor*: a number so large that its last bit is one step of that grid. Floats tie to
//! even and the hardware ties away from zero, so an addend is made larger by a *sliver* that can only break a tie.
//!
//! This needs exponents well inside the range of a float: *moderate* ones. Other tiles go through `lanes`, and so
//! does a tile that Wormhole's fault strikes.

use tt_kernel_ir::Arch;

use super::simd::Simd;
use crate::settings::Phase;
use crate::word::{BF16, INFINITY, SIGN};

/// The exponent given to a group whose products are all zero. It is below that of every nonzero value in play.
pub const FLOOR: u32 = 40;
/// The least exponent of any other group: a phase lowers it by up to 12, and cancellation by 23 more.
pub const LEAST_GROUP: u32 = FLOOR + 1 + 12 + 23;
/// The greatest exponent of a group, and of DST: neither an anchor nor a sum can overflow.
pub const GREATEST: u32 = 230;
/// From a power of two `2^G` to its anchor `1.5 * 2^(G + 13)`, whose last bit is worth `2^(G - 10)`.
pub const TO_ANCHOR: u32 = 13 << 23 | 1 << 22;

/// Whether every value is zero or moderate enough to be accumulated to.
#[inline(always)]
pub fn is_moderate(dst: &[u32]) -> bool {
    Range::EMPTY.with(dst).lies_within(FLOOR + 1, GREATEST)
}

/// The least and the greatest of some magnitudes, zeros aside.
#[derive(Clone, Copy)]
pub struct Range {
    below_least: u32,
    greatest: u32,
}

impl Range {
    pub const EMPTY: Self = Self { below_least: u32::MAX, greatest: 0 };

    /// This range, widened to hold the magnitudes of some words.
    #[inline(always)]
    pub fn with(mut self, words: &[u32]) -> Self {
        for &word in words {
            self.include(word & !SIGN);
        }
        self
    }

    /// The range of sums of an exponent field from each.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let least = |range: Self| range.below_least.saturating_add(1) & INFINITY;
        let greatest = (self.greatest & INFINITY) + (other.greatest & INFINITY);
        Self { below_least: (least(self) + least(other)).saturating_sub(1), greatest }
    }

    #[inline(always)]
    pub fn include(&mut self, magnitude: u32) {
        self.below_least = self.below_least.min(magnitude.wrapping_sub(1));
        self.greatest = self.greatest.max(magnitude);
    }

    /// Whether their exponent fields lie from `least` to `greatest`.
    #[inline(always)]
    pub fn lies_within(self, least: u32, greatest: u32) -> bool {
        self.below_least >= (least << 23) - 1 && self.greatest >> 23 <= greatest
    }
}

/// The upper and the lower slice of operands for SrcA or SrcB, as floats that are both scaled as the upper is.
#[inline(always)]
pub fn slices<S: Simd, const SRC_A: bool>(simd: S, words: S::Lanes) -> [S::Lanes; 2] {
    let (upper_bits, used_bits, rescale) = if SRC_A { (!0 << 19, !0 << 14, 32.0) } else { (!0 << 17, !0, 128.0) };
    let upper = simd.and(words, simd.splat(upper_bits));
    [upper, simd.mul(simd.sub(simd.and(words, simd.splat(used_bits)), upper), simd.splat_float(rescale))]
}

/// Watches the sums of a 32-bit DST for -1, which Wormhole's normaliser gets wrong. Unsigned, that is the greatest word.
pub struct Watch<S: Simd>(S::Lanes);

impl<S: Simd> Watch<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd.splat(0))
    }

    /// Whether the fault struck, so that the steps gave other values than the chip does.
    #[inline(always)]
    pub fn saw_fault(&self, simd: S, arch: Arch) -> bool {
        let mut greatest = [0; 16];
        simd.store(self.0, &mut greatest);
        arch == Arch::Wormhole && greatest.contains(&u32::MAX)
    }
}

/// One accumulate step.
pub struct Step<S: Simd, const N: usize> {
    pub simd: S,
    pub phase: Phase,
    /// The anchor of the largest term.
    pub anchor: S::Lanes,
    /// Like the anchor, these have yet to be scaled down by the phase's offset.
    pub terms: [S::Lanes; N],
    pub old: S::Lanes,
}

impl<S: Simd, const N: usize> Step<S, N> {
    /// The new value of DST.
    #[inline(always)]
    pub fn run<const WIDE: bool>(self, watch: &mut Watch<S>) -> S::Lanes {
        if WIDE { self.into_f32(watch) } else { self.into_bf16() }
    }

    /// Two to the power of the largest exponent, which sets the grid.
    #[inline(always)]
    fn scale(&self) -> S::Lanes {
        let of_terms = self.simd.int_sub(self.anchor, self.simd.splat(TO_ANCHOR + self.offset()));
        self.simd.positive_max(of_terms, self.simd.and(self.old, self.simd.splat(INFINITY)))
    }

    /// The phase's offset, as an exponent field.
    #[inline(always)]
    fn offset(&self) -> u32 {
        (self.phase.offset() as u32) << 23
    }

    /// `2^bits / scale`, with `adjustment` added to its word.
    #[inline(always)]
    fn inverse(&self, bits: u32, adjustment: u32) -> S::Lanes {
        self.simd.int_sub(self.simd.splat(((254 + bits) << 23).wrapping_add(adjustment)), self.scale())
    }

    #[inline(always)]
    fn into_bf16(self) -> S::Lanes {
        // Floats near this count in ones.
        const ANCHOR: f32 = 1.5 * power_of_two(23);
        const SLIVER: u32 = 1 << 11;
        let simd = self.simd;
        let mut sum = simd.fma(self.old, self.inverse(10, SLIVER), simd.splat_float(ANCHOR));
        for term in self.terms {
            // A term is rounded twice, first to a grid 2^13 times as fine, which moves the tie by half a step of that.
            let half = simd.splat_float(0.5 + power_of_two(-14));
            sum = simd.add_floor(sum, simd.fma(term, self.inverse(10, self.offset().wrapping_neg()), half));
        }
        let sum = simd.fma(sum, simd.splat_float(power_of_two(-10)), simd.splat_float(-ANCHOR * power_of_two(-10)));
        simd.and(simd.int_add(simd.mul(sum, self.scale()), simd.splat(0x8000)), simd.splat(BF16))
    }

    #[inline(always)]
    fn into_f32(self, watch: &mut Watch<S>) -> S::Lanes {
        let simd = self.simd;
        // A full half would round an odd integer above 2^23 up.
        let almost_half = simd.or(simd.and(self.old, simd.splat(SIGN)), simd.splat_float(0.5f32.next_down()));
        let mut sum = simd.truncate_to_int(simd.fma(self.old, self.inverse(23, 0), almost_half));
        for term in self.terms {
            let steps = simd.fma(term, self.inverse(23, self.offset().wrapping_neg()), simd.splat_float(0.5));
            sum = simd.int_add(sum, simd.floor_to_int(steps));
        }
        watch.0 = simd.unsigned_max(watch.0, sum);
        // The conversion ties to even. Adding its error back, plus a sliver of the sum, ties away from zero.
        let nearest = simd.to_float(sum);
        let error = simd.to_float(simd.int_sub(sum, simd.truncate_to_int(nearest)));
        let rounded = simd.add(nearest, simd.fma(nearest, simd.splat_float(power_of_two(-32)), error));
        simd.mul(rounded, simd.int_sub(self.scale(), simd.splat(23 << 23)))
    }
}

pub const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}
