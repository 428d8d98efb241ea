//! The multiply-add without branches, so that its loops vectorise.
//!
//! Each shortcut gives a result, and says whether that is certain to be the definition's. A register is computed by the
//! cheapest shortcut that is certain of all its lanes. The last one is certain of everything but NaN, infinity and the
//! ends of the range, and those lanes go to the definition.
//!
//! The shortcuts of [`sizes`](super::sizes) come before them all.

use tt_kernel_ir::Arch;

use super::machine::Arithmetic;
use crate::mad::mad;
use crate::operation::{FRACTION, SIGN, field, flush};

/// The registers `x`, `y` and `z` of `x * y + z`.
pub(super) type Operands<'a, const N: usize> = [&'a [u32; N]; 3];

/// What is known of the operands from their registers alone.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// `y` is 1 or -1.
    Sum,
    /// `z` is +0.
    Product,
    Any,
}

/// A result, and a word whose top bit says that it may not be the definition's.
type Guess = (u32, u32);

/// `signs` are to be flipped in `x` and in `z`.
#[inline(always)]
pub(super) fn multiply_add<const N: usize>(
    arch: Arch,
    arithmetic: Arithmetic,
    form: Form,
    operands @ [x, y, z]: Operands<'_, N>,
    signs: [u32; 2],
    out: &mut [u32; N],
) {
    if arithmetic == Arithmetic::Definition {
        out.fill(UNDECIDED);
    } else {
        let is_fused = arithmetic == Arithmetic::FusedFloats;
        let is_done = match form {
            Form::Sum => attempt(operands, signs, out, lone_sum),
            Form::Product => attempt(operands, signs, out, lone_product),
            Form::Any => false,
        };
        if is_done
            || is_fused && suits_first_lanes(operands, signs, fused) && attempt(operands, signs, out, fused)
            || attempt(
                operands,
                signs,
                out,
                #[inline(always)]
                |x, y, z| in_integers(arch, x, y, z),
            )
        {
            return;
        }
    }
    for (lane, out) in out.iter_mut().enumerate().filter(|(_, out)| **out == UNDECIDED) {
        *out = mad(arch, x[lane] ^ signs[0], y[lane], z[lane] ^ signs[1]);
    }
}

/// A shortcut is first tried on so many lanes, which spares most attempts that would fail.
pub(super) const SAMPLED_LANES: usize = 16;

/// Stands for a result that `in_integers` is not certain of. It is certain of no NaN.
const UNDECIDED: u32 = u32::MAX;

/// Whether `shortcut` is certain of every lane.
#[inline(always)]
fn attempt<const N: usize>(
    [x, y, z]: Operands<'_, N>,
    signs: [u32; 2],
    out: &mut [u32; N],
    shortcut: impl Fn(u32, u32, u32) -> Guess,
) -> bool {
    let mut uncertain = 0;
    for lane in 0..N {
        let (result, flag) = shortcut(x[lane] ^ signs[0], y[lane], z[lane] ^ signs[1]);
        out[lane] = result;
        uncertain |= flag;
    }
    uncertain & SIGN == 0
}

/// Whether `shortcut` is certain of a sample.
#[inline(always)]
fn suits_first_lanes<const N: usize>(
    [x, y, z]: Operands<'_, N>,
    signs: [u32; 2],
    shortcut: impl Fn(u32, u32, u32) -> Guess,
) -> bool {
    let mut uncertain = 0;
    for lane in 0..N.min(SAMPLED_LANES) {
        uncertain |= shortcut(x[lane] ^ signs[0], y[lane], z[lane] ^ signs[1]).1;
    }
    uncertain & SIGN == 0
}

#[inline(always)]
fn guess(result: u32, is_certain: bool) -> Guess {
    (result, if is_certain { 0 } else { SIGN })
}

/// The bits of 2^exponent.
pub(super) const fn power(exponent: i32) -> u32 {
    ((127 + exponent) as u32) << 23
}

/// Whether a number is so far from the ends of the range that nothing near it underflows or overflows.
#[inline(always)]
fn is_ordinary(word: u32) -> bool {
    (word << 1).wrapping_sub(64 << 24) < 188 << 24
}

/// A sum is IEEE's if it is ordinary, since a denormal term is then too small to count. So is a +0, of two zeros or opposites.
#[inline(always)]
fn lone_sum(x: u32, y: u32, z: u32) -> Guess {
    let sum = (f32::from_bits(x ^ y & SIGN) + f32::from_bits(z)).to_bits();
    guess(sum, is_ordinary(sum) | (sum == 0))
}

/// A product is IEEE's unless it is tiny. With factors below 2^63, that of a denormal is.
#[inline(always)]
fn lone_product(x: u32, y: u32, _: u32) -> Guess {
    let product = (f32::from_bits(x) * f32::from_bits(y) + 0.0).to_bits();
    let size = product & !SIGN;
    let is_tiny = size.wrapping_sub(power(-62)) & size.wrapping_neg();
    (product, is_tiny | power(63).wrapping_sub((x & !SIGN).max(y & !SIGN)))
}

/// The chip keeps three bits below the larger term's last, and the lowest is sticky. That rounds as a true fused
/// multiply-add does if just one term loses bits, and the sum loses at most one place. So it does:
///
/// - if the product is less than half of the addend;
/// - if there is no addend;
/// - if the product fits in an `f32`, and the signs differ. With equal signs Wormhole may drop a bit.
#[inline(always)]
fn fused(x: u32, y: u32, z: u32) -> Guess {
    let [a, b, c] = [flush(x), flush(y), z].map(f32::from_bits);
    let product = a * b;
    let result = a.mul_add(b, c).to_bits();
    let is_minor = (product + product).abs() < c.abs();
    let is_exact = (a.mul_add(b, -product) == 0.0) & ((x ^ y ^ z) & SIGN != 0) & (field(z) < 252);
    let is_plain_zero = (z == 0) & ((a == 0.0) | (b == 0.0)) & (product == 0.0);
    guess(result, is_ordinary(result) & (is_minor | (z == 0) | is_exact) | is_plain_zero)
}

/// The definition's own steps. The conversion to a float normalises and rounds the sum.
#[inline(always)]
fn in_integers(arch: Arch, x: u32, y: u32, z: u32) -> Guess {
    let significand = |word: u32| word & FRACTION | 1 << 23;
    let whole = u64::from(significand(x)) * u64::from(significand(y));
    let product_exponent = (field(x) + field(y)) as i32 - 127;
    let vanishes = (field(x) == 0) | (field(y) == 0) | (product_exponent < 0);
    let product = if vanishes { 0 } else { (whole >> 20) as u32 | u32::from((whole as u32) << 12 != 0) };
    let product_exponent = if vanishes { 0 } else { product_exponent };
    let addend = if field(z) == 0 { 0 } else { significand(z) << 3 };

    let largest = product_exponent.max(field(z) as i32);
    let term = |sign: u32, magnitude: u32, exponent: i32| {
        let shift = (largest - exponent).min(31) as u32;
        let kept = magnitude.wrapping_shr(shift);
        let kept = (kept | u32::from((kept != 0) & (kept.wrapping_shl(shift) != magnitude))) as i32;
        if sign & SIGN == 0 { kept } else { -kept }
    };
    let sum = term(x ^ y, product, product_exponent) + term(z, addend, field(z) as i32);
    let is_wormhole = arch == Arch::Wormhole;
    let magnitude = if is_wormhole & (sum.abs() >= 1 << 28) { sum.abs() & !2 } else { sum.abs() };
    let rounded = (magnitude as f32).to_bits();
    let scale = largest - (127 + 26);
    let zero = if is_wormhole { 0 } else { (x ^ y) & z & SIGN };
    let result = if sum == 0 { zero } else { sum as u32 & SIGN | rounded.wrapping_add((scale << 23) as u32) };

    let is_finite = (field(x) != 255) & (field(y) != 255) & (largest < 255);
    let is_certain = is_finite & ((sum == 0) | (2..255).contains(&(field(rounded) as i32 + scale)));
    guess(if is_certain { result } else { UNDECIDED }, is_certain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sizes::{Sizes, multiply_add_moderate};

    fn by_sizes(form: Form, x: u32, y: u32, z: u32) -> Guess {
        let mut out = [0];
        let sizes = multiply_add_moderate(form, [&[x], &[y], &[z]], [x, y, z].map(Sizes::of_all), [0, 0], &mut out);
        assert!(sizes.is_none_or(|sizes| (sizes.least..=sizes.greatest).contains(&(out[0] & !SIGN))));
        guess(out[0], sizes.is_some())
    }

    /// Any bits; few bits at the ends of the range; or an addend that lies near the product, and may cancel it.
    fn operands(random: &mut fastrand::Rng) -> [u32; 3] {
        const EXPONENTS: [u32; 17] = [0, 1, 2, 24, 62, 63, 64, 65, 126, 127, 128, 190, 191, 251, 252, 254, 255];
        let kind = random.u8(..4);
        let [x, y, z] = [(); 3].map(|()| {
            let fraction = [random.u32(..), u32::MAX, 0][random.usize(..3)] << random.u32(..24) >> random.u32(..3);
            match kind {
                0 => random.u32(..),
                1 => random.u32(..) & SIGN | EXPONENTS[random.usize(..EXPONENTS.len())] << 23 | fraction & FRACTION,
                _ => random.u32(..) & SIGN | random.u32(90..160) << 23 | fraction & FRACTION,
            }
        });
        let product = (f32::from_bits(x) * f32::from_bits(y)).to_bits();
        let near = product.wrapping_add((random.i32(..) >> random.u32(3..32)) as u32) ^ z & SIGN;
        // A product within a step of a power of two, against twice that power, is where a sum may lose two places.
        let inverse = (1.0 / f32::from_bits(x)).to_bits().wrapping_add(random.i32(-2..=2) as u32);
        match random.u8(..6) {
            0 => [x, inverse, 2f32.to_bits() | z & SIGN],
            // Against that power itself, the sum is about twice its addend.
            3 => [x, inverse, 1f32.to_bits().wrapping_add(random.i32(-2..=2) as u32) | z & SIGN],
            1 | 2 => [x, y, near],
            _ => [x, y, z],
        }
    }

    #[test]
    fn what_a_shortcut_is_certain_of_is_the_definition() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut certain = [0; 7];
        for _ in 0..4_000_000 {
            let [x, y, z] = operands(&mut random);
            let unit = y & SIGN | 1f32.to_bits();
            for arch in [Arch::Wormhole, Arch::Blackhole] {
                let tries = [
                    (fused(x, y, z), y, z),
                    (by_sizes(Form::Any, x, y, z), y, z),
                    (by_sizes(Form::Sum, x, unit, z), unit, z),
                    (by_sizes(Form::Product, x, y, 0), y, 0),
                    (in_integers(arch, x, y, z), y, z),
                    (lone_sum(x, unit, z), unit, z),
                    (lone_product(x, y, 0), y, 0),
                ];
                for (shortcut, ((result, flag), y, z)) in tries.into_iter().enumerate() {
                    let is_certain = flag & SIGN == 0;
                    certain[shortcut] += usize::from(is_certain);
                    let is_right = !is_certain || result == mad(arch, x, y, z);
                    assert!(is_right, "shortcut {shortcut} on {arch}: {x:#x} * {y:#x} + {z:#x} is not {result:#x}");
                }
            }
        }
        assert!(certain.iter().all(|&count| count > 300_000), "{certain:?}");
    }
}
