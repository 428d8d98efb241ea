//! The sine, cosine and tangent, of any float.
//!
//! An angle is first turned into quarter turns and a rest, by the method of Payne and Hanek. With `x = m * 2^e`, the
//! bits of `2^e / 2π` above 2^22 add only whole turns, so a window of the bits below them is enough. The window and
//! `m` are cut into digits of 12 bits, whose products a float holds exactly. Lanes cannot skip work, so a small angle
//! takes as long as a large one. `fast_sin` and `fast_cos` are for angles that are known to be small.

use super::*;
use crate::vector;

/// The bits of 1 / 2π, from 2^22 down.
const TURN: [u32; 7] = [0x0000_0051, 0x7CC1_B727, 0x220A_94FE, 0x13AB_E8FA, 0x9A6E_E06D, 0xB14A_CC9E, 0x21C8_20FF];

/// The 32 bits of two words that start `places` into the first.
#[vector]
fn funnel(first: u32, second: u32, places: i32) -> u32 {
    shift(first, places) | shift(second >> 1, places - 31)
}

/// The bits of [`TURN`] for an exponent `e` from 0 to 127. The three words start 24 bits apart.
#[vector]
fn window(e: i32) -> (u32, u32, u32) {
    let (mut a, mut b, mut c, mut d) = (TURN[0], TURN[1], TURN[2], TURN[3]);
    if e - 32 >= 0 {
        (a, b, c, d) = (TURN[1], TURN[2], TURN[3], TURN[4]);
    }
    if e - 64 >= 0 {
        (a, b, c, d) = (TURN[2], TURN[3], TURN[4], TURN[5]);
    }
    if e - 96 >= 0 {
        (a, b, c, d) = (TURN[3], TURN[4], TURN[5], TURN[6]);
    }
    let places = e & 31;
    let first = funnel(a, b, places);
    let second = funnel(b, c, places);
    let third = funnel(c, d, places);
    (first, first << 24 | second >> 8, second << 16 | third >> 16)
}

#[vector]
fn first_digit(word: u32) -> f32 {
    sign_magnitude_to_f32(word >> 20)
}

#[vector]
fn second_digit(word: u32) -> f32 {
    sign_magnitude_to_f32(word << 12 >> 20)
}

/// `turns` less the nearest whole number.
#[vector]
fn less_whole(turns: f32) -> f32 {
    turns - (turns + ROUNDER - ROUNDER)
}

/// The product of `m = high + low / 4096` with all of a word, less that of `high` with its first digit.
#[vector]
fn last_product(high: f32, low: f32, word: u32) -> f32 {
    let rest = high * sign_magnitude_to_f32(word << 12 >> 1);
    low * sign_magnitude_to_f32(word >> 1) + rest
}

/// `|x|` as some quarter turns, in the low bits, and a rest in turns of at most about 1/8.
#[vector]
fn quarter_turns(x: f32) -> (u32, f32) {
    let (first, second, third) = window(if exponent(x) < 0 { 0 } else { exponent(x) });
    let m = if exponent(x) < 0 { x } else { with_exponent_field(x, 127) }.abs();
    // With `high` rounded up, the two products of each sum have opposite signs, and the sum is exact too.
    let high = high_part(float(bits(m) + 0xFFF));
    let low = (m - high) * 4096.0;

    let sum = low * first_digit(first);
    let digit = second_digit(first);
    let sum = high * digit + sum;
    let turns = less_whole(sum * 0.5);
    let sum = low * digit;
    let turns = turns + less_whole((high * first_digit(second) + sum) * const { unit(13) });
    if !is_wide() {
        let last = last_product(high, low, second);
        let (quarters, rest) = nearest_quarter(turns);
        return (quarters, last * const { unit(44) } + rest);
    }

    let sum = low * first_digit(second);
    let digit = second_digit(second);
    let coarse = high * digit + sum;
    let sum = low * digit;
    let fine = high * first_digit(third) + sum;
    let last = last_product(high, low, third);
    let (quarters, rest) = nearest_quarter(turns);
    // Each sum is exact until `rest` is too large for its rounding to matter.
    let rest = coarse * const { unit(25) } + rest;
    let rest = fine * const { unit(37) } + rest;
    (quarters, last * const { unit(68) } + rest)
}

#[vector]
fn nearest_quarter(turns: f32) -> (u32, f32) {
    let rounded = turns + ROUNDER / 4.0;
    (rounded.to_bits(), turns - (rounded - ROUNDER / 4.0))
}

/// 2^-places.
const fn unit(places: u32) -> f32 {
    f32::from_bits((127 - places) << 23)
}

/// The sine of some quarter turns and a rest.
#[vector]
fn sine_of_turns(quarters: u32, rest: f32) -> f32 {
    let square = rest * rest;
    let (sine, cosine) = if is_wide() {
        let sine = rest * 6.25 + rest * polynomial(square, &[0.033185285, -41.34166, 81.59202, -75.378006]);
        (sine, polynomial(square, &[1.0, -19.739208, 64.93915, -85.42452, 58.621056]))
    } else {
        (
            rest * polynomial(square, &[6.2831755, -41.330845, 79.79204]),
            polynomial(square, &[1.0, -19.729568, 63.037975]),
        )
    };
    let value = if ((quarters << 31) as i32) < 0 { cosine } else { sine };
    f32::from_bits(value.to_bits() ^ quarters << 30 & SIGN)
}

/// The value at `x` of an odd function that is `result` at `|x|`, `x` near zero, and undefined at infinity.
#[vector]
fn odd_and_periodic(x: f32, result: f32) -> f32 {
    let signed = f32::from_bits(result.to_bits() ^ x.to_bits() & SIGN);
    let signed = if x.abs() < TINY { x } else { signed };
    if x.is_finite() { signed } else { f32::NAN }
}

/// The sine.
#[vector]
pub fn sin(x: f32) -> f32 {
    let (quarters, rest) = quarter_turns(x);
    odd_and_periodic(x, sine_of_turns(quarters, rest))
}

/// The cosine.
#[vector]
pub fn cos(x: f32) -> f32 {
    let (quarters, rest) = quarter_turns(x);
    let cosine = sine_of_turns(quarters + 1, rest);
    if x.is_finite() { cosine } else { f32::NAN }
}

/// The tangent.
#[vector]
pub fn tan(x: f32) -> f32 {
    let (quarters, rest) = quarter_turns(x);
    let square = rest * rest;
    let excess = if is_wide() {
        polynomial(square, &[0.0331853, 82.68347, 1305.5951, 20907.977, 323257.25, 6677347.5, -4955979.5, 4243145500.0])
    } else {
        polynomial(square, &[0.032895308, 83.26115, 1131.4564, 36609.48])
    };
    let tangent = rest * 6.25 + rest * excess;
    let turned = inverse(tangent.abs()).copysign(-tangent);
    odd_and_periodic(x, if ((quarters << 31) as i32) < 0 { turned } else { tangent })
}
