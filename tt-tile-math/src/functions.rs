//! The transcendental functions: the true value, rounded as Metalium's routines round theirs.
//!
//! They use only IEEE `f64` arithmetic and `libm`, so every host gives the same bits. The ones that models lean on
//! have no branches, so that their loops vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E};

use crate::word::{BF16, QUIET_NAN, Words, flush, narrow};

macro_rules! functions {
    ($x:ident: $($name:ident => $value:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $($name,)*
        }

        impl Function {
            pub const COUNT: usize = [$(Self::$name),*].len();

            #[inline(always)]
            fn value(self, $x: f64) -> f64 {
                match self { $(Self::$name => $value,)* }
            }

            /// [`Self::rounded`] for a tile of a 32-bit DST, with the choice of function outside the loop.
            #[inline(always)]
            pub fn map_wide(self, words: &mut Words) {
                match self { $(Self::$name => words.map(#[inline(always)] |word| Self::$name.rounded(true, word)),)* }
            }
        }
    };
}

functions! { x:
    Exp => exp(x),
    Recip => 1.0 / x,
    Sqrt => x.sqrt(),
    Rsqrt => 1.0 / x.sqrt(),
    Log => libm::log(x),
    Tanh => tanh(x),
    Sigmoid => 1.0 / (1.0 + exp(-x)),
    Gelu => gelu(x),
    Silu => if x < -EXP_LIMIT { -0.0 } else { x / (1.0 + exp(-x)) },
    Sin => libm::sin(x),
    Cos => libm::cos(x),
    Erf => erf(x),
}

impl Function {
    /// The function of a DST value, as it is written back.
    #[inline(always)]
    pub fn rounded(self, wide_dst: bool, word: u32) -> u32 {
        let value = self.value(f32::from_bits(flush(word)).into()) as f32;
        let word = if value.is_nan() { QUIET_NAN } else { flush(value.to_bits()) };
        match self {
            _ if wide_dst => word,
            Self::Erf => word & BF16,
            _ => narrow(word, 7),
        }
    }
}

/// Beyond this an exponential is out of an `f32`'s range by a wide margin.
const EXP_LIMIT: f64 = 200.0;

#[inline(always)]
fn polynomial<const N: usize>(x: f64, ascending: [f64; N]) -> f64 {
    let mut sum = ascending[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum * x + ascending[power];
    }
    sum
}

/// A power of two `s` and a small `p` such that `e^x = s * (1 + p)`, to ten digits.
#[inline(always)]
fn split_exp(x: f64) -> (f64, f64) {
    // Adding this leaves the nearest integer, plus the exponent bias, in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64 + 1023.0;
    let x = x.clamp(-EXP_LIMIT, EXP_LIMIT);
    let shifted = x * LOG2_E + SHIFTER;
    let rest = x - (shifted - SHIFTER) * LN_2;
    let taylor =
        [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40320.0, 1.0 / 362880.0];
    (f64::from_bits(shifted.to_bits() << 52), rest * polynomial(rest, taylor))
}

#[inline(always)]
fn exp(x: f64) -> f64 {
    let (scale, excess) = split_exp(x);
    scale * (1.0 + excess)
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let (scale, excess) = split_exp(2.0 * x.abs());
    let exp_minus_one = scale * excess + (scale - 1.0);
    (exp_minus_one / (exp_minus_one + 2.0)).copysign(x)
}

/// The complementary error function of `|x|`, to ten digits for as long as an `f32` can hold it.
#[inline(always)]
fn tail(x: f64) -> f64 {
    // A least-squares fit of `erfc(x) * e^(x^2) / t` for x from 0 to 11.
    const FIT: [f64; 13] = [
        0.1692533171122506,
        0.16935641659979384,
        0.16038340596639103,
        0.15588574612075987,
        0.07700169849963588,
        0.2659013200456742,
        -0.3552619790673525,
        0.826966275449254,
        -1.0148782628927353,
        0.9611437443995078,
        -0.5746513103728701,
        0.1827720522382698,
        -0.023872424090378947,
    ];
    let t = 1.0 / (1.0 + 0.3 * x.abs());
    exp(-x * x) * t * polynomial(t, FIT)
}

#[inline(always)]
fn gelu(x: f64) -> f64 {
    let below = 0.5 * tail(x * FRAC_1_SQRT_2);
    if x < -EXP_LIMIT { -0.0 } else { x * if x < 0.0 { below } else { 1.0 - below } }
}

#[inline(always)]
fn erf(x: f64) -> f64 {
    // Near zero, one minus the tail would cancel.
    let taylor = FRAC_2_SQRT_PI * x * polynomial(x * x, [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0]);
    if x.abs() < 0.1 { taylor } else { (1.0 - tail(x)).copysign(x) }
}
