//! How far a function's results lie from a reference.

use std::fmt;

use crate::function::{Compiled, Values};

const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// 2^128, which an infinity stands for when a result has overflowed.
const BEYOND_LARGEST: f64 = 2.0 * (1u128 << 127) as f64;

/// The worst result that a sweep found. `P` is a tuple of the function's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Accuracy<P> {
    /// Its error, in units of the last place of DST's format. A correctly rounded result has at most 0.5.
    ///
    /// It is infinite for a wrong NaN or infinity. Zero is right where the reference is a denormal, and nowhere else.
    pub worst_error: f64,
    /// Its parameters.
    pub input: P,
    /// The result itself.
    pub result: f32,
    /// What the reference gave.
    pub expected: f64,
    /// How many of all the results were a zero of the wrong sign.
    pub wrong_zero_signs: usize,
}

impl<P: fmt::Debug> fmt::Display for Accuracy<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { worst_error, input, result, expected, .. } = self;
        let input = format!("{input:?}").replace(",)", ")");
        write!(f, "{worst_error:.2} units of the last place: {input} gives {result:?} for {:?}", *expected as f32)
    }
}

impl<P: Values> Compiled<P, f32> {
    /// Compares its results for `inputs` with `reference`. There is no worst result if there are no inputs.
    pub fn measure(&self, inputs: &[P], reference: impl Fn(P) -> f64) -> Option<Accuracy<P>> {
        let fraction_bits = if self.routine.target.is_wide { 23 } else { 7 };
        let mut worst: Option<Accuracy<P>> = None;
        let mut wrong_zero_signs = 0;
        for (&input, result) in inputs.iter().zip(self.map(inputs)) {
            let expected = reference(input);
            let found = flushed(result.into());
            let are_zeros = found == 0.0 && flushed(expected) == 0.0;
            wrong_zero_signs += usize::from(are_zeros && found.is_sign_negative() != expected.is_sign_negative());
            let worst_error = error(found, expected, fraction_bits);
            if worst.is_none_or(|worst| worst_error > worst.worst_error) {
                worst = Some(Accuracy { worst_error, input, result, expected, wrong_zero_signs });
            }
        }
        worst.map(|worst| Accuracy { wrong_zero_signs, ..worst })
    }
}

impl Compiled<(f32,), f32> {
    /// Compares its results for all 65,536 `bf16` inputs with `reference`, which is given zero for a denormal.
    pub fn sweep_bf16(&self, reference: impl Fn(f64) -> f64) -> Accuracy<(f32,)> {
        self.sweep((0..=u32::MAX).step_by(1 << 16), reference)
    }

    /// The same for 2.2 million `f32` inputs: every `bf16`, its two neighbours, and every 2,143rd bit pattern.
    pub fn sweep_f32(&self, reference: impl Fn(f64) -> f64) -> Accuracy<(f32,)> {
        let near_bf16 = (0..=u32::MAX).step_by(1 << 16).flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]);
        let kept = if self.routine.target.is_wide { u32::MAX } else { 0xFFFF_0000 };
        self.sweep(near_bf16.chain((0..=u32::MAX).step_by(2143)).map(|bits| bits & kept), reference)
    }

    fn sweep(&self, bits: impl Iterator<Item = u32>, reference: impl Fn(f64) -> f64) -> Accuracy<(f32,)> {
        let inputs: Vec<_> = bits.map(|bits| (f32::from_bits(bits),)).collect();
        self.measure(&inputs, |(x,)| reference(flushed(x.into()))).expect("a sweep has inputs")
    }
}

fn flushed(value: f64) -> f64 {
    if value.abs() < SMALLEST_NORMAL { 0f64.copysign(value) } else { value }
}

fn error(found: f64, expected: f64, fraction_bits: u64) -> f64 {
    if found.is_nan() || expected.is_nan() || expected.abs() >= BEYOND_LARGEST {
        let is_right = if expected.is_nan() { found.is_nan() } else { found == f64::INFINITY.copysign(expected) };
        return if is_right { 0.0 } else { f64::INFINITY };
    }
    let binade = f64::from_bits(expected.abs().max(SMALLEST_NORMAL).to_bits() & f64::INFINITY.to_bits());
    let unit = binade / (1u64 << fraction_bits) as f64;
    let distance = (found.clamp(-BEYOND_LARGEST, BEYOND_LARGEST) - expected).abs() / unit;
    if found == 0.0 && flushed(expected) == 0.0 {
        0.0
    } else if found.is_infinite() && distance > 16.0 {
        f64::INFINITY
    } else {
        distance
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_count_steps_of_the_expected_value() {
        let rows = [
            (1.0, 1.0 + 1.0 / 256.0, 0.5),
            (1.0, 1.0 - 1.0 / 256.0, 1.0),
            (-3.0, 3.0, 384.0),
            (0.0, 1e-39, 0.0),
            (0.0, SMALLEST_NORMAL, 128.0),
            (SMALLEST_NORMAL, SMALLEST_NORMAL / 2.0, 64.0),
            (f64::INFINITY, 1e39, 0.0),
            (f64::INFINITY, 1.0, f64::INFINITY),
            (f64::NEG_INFINITY, f64::INFINITY, f64::INFINITY),
            (3e38, f64::INFINITY, f64::INFINITY),
            (f64::NAN, f64::NAN, 0.0),
            (f64::INFINITY, f64::NAN, f64::INFINITY),
            (f64::NAN, 1.0, f64::INFINITY),
        ];
        for (found, expected, steps) in rows {
            assert_eq!(error(found, expected, 7), steps, "{found} for {expected}");
        }
    }
}
