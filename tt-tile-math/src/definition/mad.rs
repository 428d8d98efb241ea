//! The vector unit's multiply-add, which is nearly an IEEE fused multiply-add.

use tt_kernel_ir::Arch;

use super::{length, signed};
use crate::word::{
    INFINITY, QUIET_NAN, SIGN, SMALLEST_NORMAL, exponent, is_infinite, is_nan, is_negative, is_zero, significand,
};

/// `x * y + z`.
pub fn mad(arch: Arch, x: u32, y: u32, z: u32) -> u32 {
    let product_sign = (x ^ y) & SIGN;
    let invalid = is_nan(x) || is_nan(y) || (is_infinite(x) && is_zero(y)) || (is_infinite(y) && is_zero(x));
    let infinite_factor = is_infinite(x) || is_infinite(y);
    let infinite = infinite_factor || exponent(x) + exponent(y) - 127 >= 255;
    let opposed = is_infinite(z) && z & SIGN != product_sign;
    let clash = opposed && if arch == Arch::Blackhole { infinite_factor } else { infinite };

    if invalid || clash || is_nan(z) {
        let sign = if invalid || clash { product_sign } else { z & SIGN };
        match arch {
            Arch::Blackhole => QUIET_NAN,
            // The finite data path runs regardless, and its bits leak into the payload.
            Arch::Wormhole => sign | INFINITY | 1 | finite(arch, x, y, z).unwrap_or(0) & !SIGN,
        }
    } else if is_infinite(z) {
        z
    } else if infinite {
        product_sign | INFINITY
    } else {
        finite(arch, x, y, z).unwrap_or_else(|infinity| infinity)
    }
}

/// The result when every exponent is read as an ordinary one, or the infinity that it overflows to before rounding.
fn finite(arch: Arch, x: u32, y: u32, z: u32) -> Result<u32, u32> {
    let mut product = odd(i64::from(significand(x, 24)) * i64::from(significand(y, 24)), 20);
    let mut product_exponent = (exponent(x) + exponent(y) - 127).min(255);
    if product == 0 || product_exponent < 0 {
        (product, product_exponent) = (0, 0);
    }
    let largest = product_exponent.max(exponent(z));
    let align = |value, exponent| if largest - exponent >= length(value) { 0 } else { odd(value, largest - exponent) };
    let sum = signed(is_negative(x ^ y), align(product, product_exponent))
        + signed(is_negative(z), align(8 * i64::from(significand(z, 24)), exponent(z)));
    if sum == 0 {
        return Ok(if arch == Arch::Blackhole { (x ^ y) & z & SIGN } else { 0 });
    }

    let sign = if sum < 0 { SIGN } else { 0 };
    let excess = length(sum) - 27;
    let exponent = largest + excess;
    if exponent >= 255 {
        return Err(sign | INFINITY);
    }
    let magnitude = |normalised| (i64::from(exponent - 1) << 23) + eighth_to_even(normalised);
    Ok(match arch {
        Arch::Wormhole => {
            // Only the lowest of the dropped bits is sticky.
            let normalised = if excess > 0 { sum.abs() >> excess | sum & 1 } else { sum.abs() << -excess };
            let magnitude = magnitude(normalised);
            if magnitude < SMALLEST_NORMAL.into() { 0 } else { sign | magnitude as u32 }
        }
        Arch::Blackhole if exponent > 0 => sign | magnitude(odd(sum.abs(), excess)) as u32,
        Arch::Blackhole => sign | eighth_to_even(odd(sum.abs(), excess + 1)) as u32 & SMALLEST_NORMAL,
    })
}

/// `n / 2^shift` rounded down, with the lowest bit set if that is inexact. A negative shift multiplies.
fn odd(n: i64, shift: i32) -> i64 {
    if shift <= 0 { n << -shift } else { n >> shift | i64::from(n & ((1 << shift) - 1) != 0) }
}

/// `n / 8`, to nearest with ties to even.
fn eighth_to_even(n: i64) -> i64 {
    (n + 3 + (n >> 3 & 1)) >> 3
}
