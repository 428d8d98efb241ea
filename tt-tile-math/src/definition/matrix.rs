//! How the matrix unit multiplies, aligns and rounds.

use tt_kernel_ir::Arch;

use super::{away, length, signed, up};
use crate::settings::{Phase, Settings};
use crate::word::{FRACTION, SIGN, exponent, is_negative, is_zero, significand};

/// An addend on its way to DST, worth `value * 2^(exponent - bias - 23)`.
#[derive(Clone, Copy, Default)]
pub struct Term {
    value: i64,
    exponent: i32,
}

/// `a + b`, with the smaller rounded to the 11-bit grid of the larger.
pub fn sum(a: u32, b: u32) -> Term {
    let largest = exponent(a).max(exponent(b));
    let aligned = |x| away(signed(is_negative(x), significand(x, 11)), largest - exponent(x));
    Term { value: (aligned(a) + aligned(b)) << 13, exponent: largest }
}

/// One phase of a sum of products, each rounded to the grid of the one with the largest exponent.
pub fn group<const N: usize>(settings: Settings, phase: Phase, pairs: [(u32, u32); N]) -> Term {
    let products = pairs.map(|(a, b)| {
        if is_zero(a) || is_zero(b) {
            return (0, 0);
        }
        let magnitude = phase.slice_a(significand(a, 11)) * phase.slice_b(significand(b, 11));
        (signed(is_negative(a ^ b), magnitude), exponent(a) + exponent(b) - settings.bias() - phase.offset())
    });
    let largest = products.iter().fold(0, |largest, &(_, exponent)| exponent.max(largest));
    if largest == 0 {
        return Term::default();
    }
    let value: i64 = products.iter().map(|&(product, exponent)| away(product, largest - exponent)).sum();
    Term { value: value << 13, exponent: largest }
}

/// Adds `terms` to the DST value `old`. It also says whether Wormhole's fault struck.
pub fn accumulate(settings: Settings, terms: &[Term], old: u32) -> (u32, bool) {
    let largest = terms.iter().fold(exponent(old), |largest, term| term.exponent.max(largest));
    // A 16-bit DST rounds every addend a second time.
    let coarse = if settings.wide_dst { 0 } else { 13 };
    let old = away(signed(is_negative(old), significand(old, 24)), largest - exponent(old));
    let terms = terms.iter().map(|term| up(up(term.value, largest - term.exponent), coarse));
    let sum = (away(old, coarse) + terms.sum::<i64>()) << coarse;
    if sum == 0 {
        return (0, false);
    }

    let precision = settings.precision() as i32;
    let mut exponent = largest + length(sum) - 24;
    let mut rounded = away(sum.abs(), length(sum) - precision);
    if rounded == 1 << precision {
        rounded /= 2;
        exponent += 1;
    }
    // A fault in Wormhole's normaliser.
    let struck = settings.arch == Arch::Wormhole && sum == -1;
    if struck {
        exponent += 27;
    }

    let sign = if sum < 0 { SIGN } else { 0 };
    let word = match settings.overflow() {
        _ if exponent <= 0 => 0,
        (limit, saturated) if exponent >= limit => sign | saturated,
        _ => sign | (exponent as u32) << 23 | (rounded as u32) << (24 - precision) & FRACTION,
    };
    (word, struck)
}
