//! The vector unit's multiply-add, which is nearly an IEEE fused multiply-add.

use tt_kernel_ir::Arch;

use crate::operation::{EXPONENT as INFINITY, FRACTION, SIGN, field};

const QUIET_NAN: u32 = 0x7FC0_0000;
const SMALLEST_NORMAL: u32 = 0x0080_0000;

/// `x * y + z`.
pub const fn mad(arch: Arch, x: u32, y: u32, z: u32) -> u32 {
    let is_blackhole = matches!(arch, Arch::Blackhole);
    let product_sign = (x ^ y) & SIGN;
    let invalid = is_nan(x) || is_nan(y) || (is_infinite(x) && field(y) == 0) || (is_infinite(y) && field(x) == 0);
    let infinite_factor = is_infinite(x) || is_infinite(y);
    let infinite = infinite_factor || field(x) + field(y) >= 255 + 127;
    let opposed = is_infinite(z) && z & SIGN != product_sign;
    let clash = opposed && if is_blackhole { infinite_factor } else { infinite };

    if invalid || clash || is_nan(z) {
        let sign = if invalid || clash { product_sign } else { z & SIGN };
        match (arch, finite(arch, x, y, z)) {
            (Arch::Blackhole, _) => QUIET_NAN,
            // The finite data path runs regardless, and its bits leak into the payload.
            (Arch::Wormhole, Ok(leaked)) => sign | INFINITY | 1 | leaked & !SIGN,
            (Arch::Wormhole, Err(_)) => sign | INFINITY | 1,
        }
    } else if is_infinite(z) {
        z
    } else if infinite {
        product_sign | INFINITY
    } else {
        let (Ok(word) | Err(word)) = finite(arch, x, y, z);
        word
    }
}

/// The result when every exponent is read as an ordinary one, or the infinity that it overflows to before rounding.
const fn finite(arch: Arch, x: u32, y: u32, z: u32) -> Result<u32, u32> {
    let mut product = odd(significand(x) * significand(y), 20);
    let mut product_exponent = (field(x) + field(y)) as i32 - 127;
    if product == 0 || product_exponent < 0 {
        (product, product_exponent) = (0, 0);
    } else if product_exponent > 255 {
        product_exponent = 255;
    }
    let addend_exponent = field(z) as i32;
    let largest = if product_exponent > addend_exponent { product_exponent } else { addend_exponent };
    let sum =
        aligned(x ^ y, product, largest - product_exponent) + aligned(z, 8 * significand(z), largest - addend_exponent);
    if sum == 0 {
        return Ok(if matches!(arch, Arch::Blackhole) { (x ^ y) & z & SIGN } else { 0 });
    }

    let sign = if sum < 0 { SIGN } else { 0 };
    let excess = length(sum) - 27;
    let exponent = largest + excess;
    if exponent >= 255 {
        return Err(sign | INFINITY);
    }
    let base = (exponent as i64 - 1) << 23;
    Ok(match arch {
        Arch::Wormhole => {
            // Only the lowest of the dropped bits is sticky.
            let normalised = if excess > 0 { sum.abs() >> excess | sum & 1 } else { sum.abs() << -excess };
            let magnitude = base + eighth_to_even(normalised);
            if magnitude < SMALLEST_NORMAL as i64 { 0 } else { sign | magnitude as u32 }
        }
        Arch::Blackhole if exponent > 0 => sign | (base + eighth_to_even(odd(sum.abs(), excess))) as u32,
        Arch::Blackhole => sign | eighth_to_even(odd(sum.abs(), excess + 1)) as u32 & SMALLEST_NORMAL,
    })
}

/// A term with the sign of `word`, shifted right. If that leaves nothing, it leaves no sticky bit either.
const fn aligned(word: u32, magnitude: i64, shift: i32) -> i64 {
    let kept = if shift >= length(magnitude) { 0 } else { odd(magnitude, shift) };
    if word & SIGN == 0 { kept } else { -kept }
}

const fn is_nan(word: u32) -> bool {
    word & !SIGN > INFINITY
}

const fn is_infinite(word: u32) -> bool {
    word & !SIGN == INFINITY
}

/// All 24 bits, or 0 for a denormal.
const fn significand(word: u32) -> i64 {
    if field(word) == 0 { 0 } else { (word & FRACTION | SMALLEST_NORMAL) as i64 }
}

/// The number of bits in the magnitude.
const fn length(n: i64) -> i32 {
    64 - n.unsigned_abs().leading_zeros() as i32
}

/// `n / 2^shift` rounded down, with the lowest bit set if that is inexact. A negative shift multiplies.
const fn odd(n: i64, shift: i32) -> i64 {
    if shift <= 0 { n << -shift } else { n >> shift | (n & ((1 << shift) - 1) != 0) as i64 }
}

/// `n / 8`, to nearest with ties to even.
const fn eighth_to_even(n: i64) -> i64 {
    (n + 3 + (n >> 3 & 1)) >> 3
}
