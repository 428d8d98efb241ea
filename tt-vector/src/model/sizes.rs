//! Multiply-adds of registers whose numbers are all of moderate size.
//!
//! Most tests of the other shortcuts are for denormals, underflow and overflow. Bounds on whole registers rule those out
//! at once, and each result comes with bounds of its own, so that a chain of steps measures only its inputs.

use super::fast_mad::{Form, Operands, SAMPLED_LANES, power};
use crate::operation::SIGN;

/// What doubling a float adds to its bits.
const DOUBLING: u32 = 1 << 23;

/// Bounds on the bits of every lane without its sign. A NaN is greater than any number.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub least: u32,
    pub greatest: u32,
}

impl Sizes {
    /// Those of a register that has `word` in every lane.
    #[inline(always)]
    pub fn of_all(word: u32) -> Self {
        Self { least: word & !SIGN, greatest: word & !SIGN }
    }

    #[inline(always)]
    pub fn measure<const N: usize>(lanes: &[u32; N]) -> Self {
        let mut sizes = Self { least: u32::MAX, greatest: 0 };
        for word in lanes {
            sizes.least = sizes.least.min(word & !SIGN);
            sizes.greatest = sizes.greatest.max(word & !SIGN);
        }
        sizes
    }

    fn are_small(self) -> bool {
        self.greatest < power(63)
    }

    /// The product of a denormal and a small number is too small to count beside a moderate one.
    fn are_moderate(self) -> bool {
        self.least >= power(-33) && self.are_small()
    }
}

/// Computes in the host's floats, and gives the sizes of the results if those are certain to be the chip's.
#[inline(always)]
pub(super) fn multiply_add_moderate<const N: usize>(
    form: Form,
    operands @ [x, y, z]: Operands<'_, N>,
    [x_sizes, y_sizes, z_sizes]: [Sizes; 3],
    signs: [u32; 2],
    out: &mut [u32; N],
) -> Option<Sizes> {
    match form {
        Form::Sum if x_sizes.are_moderate() && z_sizes.are_moderate() => {
            for lane in 0..N {
                let [a, b, c] = [x[lane] ^ signs[0], y[lane], z[lane] ^ signs[1]].map(f32::from_bits);
                out[lane] = a.mul_add(b, c).to_bits();
            }
            Some(Sizes { least: 0, greatest: x_sizes.greatest.max(z_sizes.greatest) + DOUBLING })
        }
        Form::Product if x_sizes.are_moderate() && y_sizes.are_moderate() => {
            let product = |a, b| (f32::from_bits(a) * f32::from_bits(b)).to_bits();
            for lane in 0..N {
                out[lane] = product(x[lane] ^ signs[0], y[lane]);
            }
            Some(Sizes {
                least: product(x_sizes.least, y_sizes.least),
                greatest: product(x_sizes.greatest, y_sizes.greatest),
            })
        }
        Form::Any if x_sizes.are_small() && y_sizes.are_small() && z_sizes.are_moderate() => {
            // With constant signs, the usual case has loops of its own.
            if signs == [0, 0] {
                any_form(operands, z_sizes, [0, 0], out)
            } else {
                any_form(operands, z_sizes, signs, out)
            }
        }
        Form::Sum | Form::Product | Form::Any => None,
    }
}

#[inline(always)]
fn any_form<const N: usize>(
    operands: Operands<'_, N>,
    addend: Sizes,
    signs: [u32; 2],
    out: &mut [u32; N],
) -> Option<Sizes> {
    if near_addend(operands, signs, out) {
        Some(Sizes { least: addend.least - DOUBLING, greatest: addend.greatest + DOUBLING })
    } else if exact_difference(operands, N.min(SAMPLED_LANES), signs, out) && exact_difference(operands, N, signs, out)
    {
        Some(Sizes::measure(out))
    } else {
        None
    }
}

/// A product and then a sum, and whether each product is exact and no sum larger than its addend, as when an argument
/// is reduced. The chip then does an ordinary subtraction.
#[inline(always)]
fn exact_difference<const N: usize>(
    [x, y, z]: Operands<'_, N>,
    lanes: usize,
    signs: [u32; 2],
    out: &mut [u32; N],
) -> bool {
    let mut lost = 0;
    let mut margins = 0;
    for lane in 0..lanes {
        let [a, b, c] = [x[lane] ^ signs[0], y[lane], z[lane] ^ signs[1]].map(f32::from_bits);
        let product = a * b;
        out[lane] = (product + c).to_bits();
        lost |= a.mul_add(b, -product).to_bits();
        margins |= (z[lane] & !SIGN).wrapping_sub(out[lane] & !SIGN);
    }
    lost & !SIGN | margins & SIGN == 0
}

/// A true fused multiply-add, and whether each result lies between half and twice its addend, as in most steps of a
/// polynomial. On the chip only the product then loses bits, and the sum at most one place, which rounds alike.
#[inline(always)]
fn near_addend<const N: usize>([x, y, z]: Operands<'_, N>, signs: [u32; 2], out: &mut [u32; N]) -> bool {
    let mut farthest = 0;
    for lane in 0..N {
        let addend = z[lane] ^ signs[1];
        let [a, b, c] = [x[lane] ^ signs[0], y[lane], addend].map(f32::from_bits);
        out[lane] = a.mul_add(b, c).to_bits();
        farthest = farthest.max(out[lane].wrapping_sub(addend).wrapping_add(DOUBLING - 1));
    }
    farthest < 2 * DOUBLING - 1
}
