//! Cheaper forms, with larger errors. None of them keeps a NaN, and each says where it holds.

use std::f32::consts::{FRAC_1_PI, LOG2_E};

use super::*;
use crate::vector;

/// `e^x` within 0.18%.
#[vector]
pub fn fast_exp(x: f32) -> f32 {
    let t = (x * LOG2_E + 126.5).max(0.0);
    let field = round_to_u8(t);
    polynomial(t - sign_magnitude_to_f32(field), &[1.4148402, 0.9948257, 0.3371896]) * f32::from_bits(field << 23)
}

/// `1 / x` within 0.56%, for magnitudes from 10^-30 to 10^30.
#[vector]
pub fn fast_recip(x: f32) -> f32 {
    if is_blackhole() {
        return estimate_recip(x);
    }
    let y = float(0x7EF3_11C3 - bits(x));
    let error = 1.0 - x * y;
    y * (error * error + error) + y
}

/// `tanh(x)` within 0.5%.
#[vector]
pub fn fast_tanh(x: f32) -> f32 {
    let a = x.abs().min(3.25);
    (a * polynomial(a, &[1.0, 0.0201425, -0.46657595, 0.26428595, -0.06081851, 0.005190249])).copysign(x)
}

/// `sigmoid(x)` within 0.003.
#[vector]
pub fn fast_sigmoid(x: f32) -> f32 {
    fast_tanh(x * 0.5) * 0.5 + 0.5
}

/// `gelu(x)` within 0.003.
#[vector]
pub fn fast_gelu(x: f32) -> f32 {
    let a = x.abs().min(3.25);
    let excess = a * polynomial(a, &[0.40402403, -0.0012257975, -0.08918029, 0.030599726, -0.0031809357]);
    a * (excess - 0.5) + x.max(0.0)
}

/// The sine of `x - half_turns * π`, with its sign flipped if `rounded` is odd.
#[vector]
fn reduced_sine(x: f32, half_turns: f32, rounded: f32) -> f32 {
    // π in parts of few bits, whose products are exact.
    let rest = x - half_turns * 3.140625 - half_turns * 9.675026e-4 - half_turns * 1.509958e-7;
    let square = rest * rest;
    let tail = if is_wide() {
        polynomial(square, &[-0.1666666, 0.0083330665, -0.0001980944, 2.6051405e-6])
    } else {
        polynomial(square, &[-0.16611624, 0.00764863])
    };
    f32::from_bits((rest * (square * tail) + rest).to_bits() ^ rounded.to_bits() << 31)
}

/// `sin(x)` for `|x|` up to 10,000: within 2·10^-7, or in a 16-bit DST 2·10^-4.
#[vector]
pub fn fast_sin(x: f32) -> f32 {
    let rounded = x * FRAC_1_PI + ROUNDER;
    reduced_sine(x, rounded - ROUNDER, rounded)
}

/// `cos(x)`, in the same range and as accurate.
#[vector]
pub fn fast_cos(x: f32) -> f32 {
    let rounded = x * FRAC_1_PI + 0.5 + ROUNDER;
    reduced_sine(x, rounded - ROUNDER - 0.5, rounded)
}
