//! The operators that the chip has no instruction for. `expand` calls these in their place.

use super::*;
use crate::vector;

/// Whether `x` is a constant from which every other number differs by more than a denormal.
#[vector]
fn is_plain_constant(x: f32) -> bool {
    is_constant(x.to_bits()) && (bits(x) << 1 == 0 || exponent(x) > -100 && exponent(x) < 128)
}

/// Whether the bits of `a` can be compared with those of `b` as integers.
#[vector]
fn is_magnitude_and_limit(a: f32, b: f32) -> bool {
    is_magnitude(a) && is_plain_constant(b) && bits(b) > 0
}

/// `x` with -0 and denormals as +0.
#[vector]
fn plain(x: f32) -> f32 {
    x + 0.0
}

#[vector]
fn are_ordered(a: f32, b: f32) -> bool {
    !(a.abs() + b.abs()).is_nan()
}

#[vector]
pub(crate) fn less(a: f32, b: f32) -> bool {
    if is_magnitude_and_limit(a, b) {
        is_below(a, b)
    } else if is_plain_constant(a) || is_plain_constant(b) {
        let difference = bits(b - a);
        // Each test passes half of all words, and both pass those from 1 to infinity.
        difference - 1 >= 0 && difference - (INFINITY_BITS + 1) < 0
    } else {
        let ordered = are_ordered(a, b);
        let right = plain(b);
        ordered && bits(plain(a).min(right)) != bits(right)
    }
}

#[vector]
pub(crate) fn less_or_equal(a: f32, b: f32) -> bool {
    if is_magnitude_and_limit(a, b) {
        bits(b) - bits(a) >= 0
    } else if is_plain_constant(a) || is_plain_constant(b) {
        // Only with a zero can the difference be -0.
        let has_zero = is_constant(a.to_bits()) && is_zero(a) || is_constant(b.to_bits()) && is_zero(b);
        let difference = bits(if has_zero && is_blackhole() { plain(b - a) } else { b - a });
        difference >= 0 && INFINITY_BITS - difference >= 0
    } else {
        let ordered = are_ordered(a, b);
        let left = plain(a);
        ordered && bits(left.min(plain(b))) == bits(left)
    }
}

#[vector]
fn equals_constant(x: f32, constant: f32) -> bool {
    if is_zero(constant) { is_zero(x) } else { !constant.is_nan() && bits(x) == bits(constant) }
}

#[vector]
pub(crate) fn equal(a: f32, b: f32) -> bool {
    if is_constant(b.to_bits()) {
        equals_constant(a, b)
    } else if is_constant(a.to_bits()) {
        equals_constant(b, a)
    } else {
        bits(plain(a)) == bits(plain(b)) && !a.is_nan()
    }
}

#[vector]
pub(crate) fn not_equal(a: f32, b: f32) -> bool {
    !equal(a, b)
}

/// A quotient that a float can hold comes out exact, in either width of DST.
#[vector]
pub(crate) fn divide(a: f32, b: f32) -> f32 {
    if is_plain_constant(b) && fraction(b) == 0 && !is_zero(b) && exponent(b) < 127 {
        return a * (1.0 / b);
    }
    let sign = float(bits(a) ^ bits(b));
    signed_keeping_nan(corrected_quotient(a, b, false), sign)
}

#[vector]
fn less_than_constant(a: i32, constant: i32) -> bool {
    if constant == 0 {
        has_top_bit(a)
    } else if has_top_bit(constant) {
        has_top_bit(a & (a - constant))
    } else {
        has_top_bit(a | (a - constant))
    }
}

#[vector]
pub(crate) fn less_signed(a: i32, b: i32) -> bool {
    if is_constant(b as u32) {
        less_than_constant(a, b)
    } else if is_constant(a as u32) {
        a != i32::MAX && !less_than_constant(b, a + 1)
    } else {
        // The sign of the difference, unless that has overflowed.
        let difference = a - b;
        has_top_bit(difference ^ (a ^ b) & (difference ^ a))
    }
}

#[vector]
pub(crate) fn less_unsigned(a: u32, b: u32) -> bool {
    less_signed((a ^ SIGN) as i32, (b ^ SIGN) as i32)
}

#[vector]
pub(crate) fn at_most_signed(a: i32, b: i32) -> bool {
    !less_signed(b, a)
}

#[vector]
pub(crate) fn at_most_unsigned(a: u32, b: u32) -> bool {
    !less_unsigned(b, a)
}

#[vector]
pub(crate) fn min_signed(a: i32, b: i32) -> i32 {
    if a < b { a } else { b }
}

#[vector]
pub(crate) fn min_unsigned(a: u32, b: u32) -> u32 {
    if a < b { a } else { b }
}

#[vector]
pub(crate) fn max_signed(a: i32, b: i32) -> i32 {
    if a < b { b } else { a }
}

#[vector]
pub(crate) fn max_unsigned(a: u32, b: u32) -> u32 {
    if a < b { b } else { a }
}

#[vector]
pub(crate) fn shift_left(a: u32, places: i32) -> u32 {
    shift(a, places & 31)
}

#[vector]
pub(crate) fn shift_right(a: u32, places: i32) -> u32 {
    shift(a, -(places & 31))
}

#[vector]
pub(crate) fn shift_right_signed(a: u32, places: i32) -> u32 {
    shift_right(a ^ SIGN, places) - shift_right(SIGN, places)
}

#[vector]
fn is_constant_power_of_two(n: u32) -> bool {
    is_constant(n) && n != 0 && n & (n - 1) == 0
}

/// The low 32 bits of the product, from pieces of 11 bits, whose products are exact in floats.
#[vector]
pub(crate) fn multiply(a: u32, b: u32) -> u32 {
    if is_constant_power_of_two(b) {
        return a << (31 - b.leading_zeros());
    }
    if is_constant_power_of_two(a) {
        return b << (31 - a.leading_zeros());
    }
    // Each sum starts at 2^23, so that its fraction is the integer.
    let a_low = sign_magnitude_to_f32(a & 0x7FF);
    let high = a_low * sign_magnitude_to_f32(b >> 22) + 8_388_608.0;
    let b_low = sign_magnitude_to_f32(b & 0x7FF);
    let b_middle = sign_magnitude_to_f32(b >> 11 & 0x7FF);
    let high = b_low * sign_magnitude_to_f32(a >> 22) + high;
    let a_middle = sign_magnitude_to_f32(a >> 11 & 0x7FF);
    let high = a_middle * b_middle + high;
    let middle = a_middle * b_low + (a_low * b_middle + 8_388_608.0);
    (high.to_bits() << 22) + (middle.to_bits() << 11) + fraction(a_low * b_low + 8_388_608.0)
}

/// Long division, a bit at a time. A divisor of zero gives all ones, and leaves the dividend.
#[vector]
fn long_division(dividend: u32, divisor: u32) -> (u32, u32) {
    if is_constant_power_of_two(divisor) {
        return (dividend >> (31 - divisor.leading_zeros()), dividend & (divisor - 1));
    }
    // The dividend's bits leave at the top of `digits`, and the quotient's enter at the bottom.
    let mut digits = dividend;
    let mut rest = 0u32;
    for step in 0..32 {
        rest = rest << 1 | digits >> 31;
        digits <<= 1;
        let reduced = rest - divisor;
        // Until the last step `rest` has no top bit.
        let fits = if step < 31 { !has_top_bit((reduced | divisor) as i32) } else { rest >= divisor };
        if fits {
            rest = reduced;
            digits += 1;
        }
    }
    (digits, rest)
}

#[vector]
pub(crate) fn quotient(a: u32, b: u32) -> u32 {
    let (quotient, _) = long_division(a, b);
    quotient
}

#[vector]
pub(crate) fn remainder_unsigned(a: u32, b: u32) -> u32 {
    let (_, rest) = long_division(a, b);
    rest
}

#[vector]
pub(crate) fn quotient_signed(a: i32, b: i32) -> i32 {
    let signs = a ^ b;
    let magnitude = quotient(a.abs() as u32, b.abs() as u32) as i32;
    if signs < 0 { -magnitude } else { magnitude }
}

#[vector]
pub(crate) fn remainder_signed(a: i32, b: i32) -> i32 {
    let magnitude = remainder_unsigned(a.abs() as u32, b.abs() as u32) as i32;
    if a < 0 { -magnitude } else { magnitude }
}

/// The whole part of `|x|`, if that is below 2^32.
#[vector]
fn whole_part(x: f32) -> u32 {
    let whole = shift(fraction(x) | 0x80_0000, exponent(x) - 23);
    if exponent(x) < 0 { 0 } else { whole }
}

#[vector]
pub(crate) fn float_to_unsigned(x: f32) -> u32 {
    let whole = whole_part(x);
    let saturated = if exponent(x) - 32 < 0 { whole } else { u32::MAX };
    if bits(x) >= 0 && INFINITY_BITS - bits(x) >= 0 { saturated } else { 0 }
}

#[vector]
pub(crate) fn float_to_signed(x: f32) -> i32 {
    let whole = whole_part(x);
    let magnitude = if exponent(x) - 31 < 0 { whole } else { i32::MAX as u32 + (x.to_bits() >> 31) } as i32;
    let signed = if bits(x) < 0 { -magnitude } else { magnitude };
    if x.is_nan() { 0 } else { signed }
}

#[vector]
pub(crate) fn signed_to_float(n: i32) -> f32 {
    let magnitude = n.abs();
    let converted = sign_magnitude_to_f32(magnitude as u32).copysign(float(n));
    if magnitude < 0 { -2_147_483_648.0 } else { converted }
}

#[vector]
pub(crate) fn unsigned_to_float(n: u32) -> f32 {
    // The lowest bit still decides a tie.
    let large = sign_magnitude_to_f32(n >> 1 | n & 1) * 2.0;
    let small = sign_magnitude_to_f32(n);
    if (n as i32) < 0 { large } else { small }
}
