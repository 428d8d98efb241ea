//! A register value as a 32-bit word: the sign, an 8-bit exponent field and a left-aligned fraction.
//!
//! That is the layout of an `f32`. An `f16` keeps its own bias, and an integer is just its bits.

use std::ops::{Deref, DerefMut};

use crate::layout::{ELEMENTS, SIDE};

pub const SIGN: u32 = 1 << 31;
pub const INFINITY: u32 = 0x7F80_0000;
pub const FRACTION: u32 = 0x007F_FFFF;
pub const SMALLEST_NORMAL: u32 = 0x0080_0000;
pub const QUIET_NAN: u32 = 0x7FC0_0000;
/// The bits that a `bf16` keeps.
pub const BF16: u32 = 0xFFFF_0000;
/// The bits that an operand register keeps.
pub const TF32: u32 = 0xFFFF_E000;

/// A tile of words in storage order, aligned for the widest vectors.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Words(pub [u32; ELEMENTS]);

impl Words {
    pub const ZERO: Self = Self([0; ELEMENTS]);

    /// The four faces, each as 16 rows.
    #[inline(always)]
    pub fn faces(&self) -> &[[[u32; 16]; 16]] {
        self.0.as_chunks().0.as_chunks().0
    }

    #[inline(always)]
    pub fn faces_mut(&mut self) -> &mut [[[u32; 16]; 16]] {
        self.0.as_chunks_mut().0.as_chunks_mut().0
    }

    /// The rows up to the last one that has any bit set.
    #[inline(always)]
    pub fn height(&self) -> usize {
        let faces = self.faces();
        // Many rows at once take no longer than a few do one by one.
        let most = if !are_clear(faces[2..].as_flattened()) {
            SIDE
        } else if are_clear(&faces[0][1..]) && are_clear(&faces[1][1..]) {
            1
        } else {
            SIDE / 2
        };
        for row in (0..most).rev() {
            let [left, right] = [&faces[row / 16 * 2][row % 16], &faces[row / 16 * 2 + 1][row % 16]];
            let mut bits = 0;
            for column in 0..16 {
                bits |= left[column] | right[column];
            }
            if bits != 0 {
                return row + 1;
            }
        }
        0
    }

    /// Replaces every word by `f` of it.
    #[inline(always)]
    pub fn map(&mut self, f: impl Fn(u32) -> u32) {
        for word in &mut self.0 {
            *word = f(*word);
        }
    }

    /// Replaces every word by `f` of it and its counterpart in `other`.
    #[inline(always)]
    pub fn merge(&mut self, other: &Self, f: impl Fn(u32, u32) -> u32) {
        for index in 0..ELEMENTS {
            self[index] = f(self[index], other[index]);
        }
    }

    /// Transposes the 32x32 matrix.
    #[inline(always)]
    pub fn transpose(&mut self) {
        let (mut shuffled, faces) = ([0; 256], self.0.as_chunks_mut::<256>().0);
        faces.swap(1, 2);
        // Four perfect shuffles transpose a face, and unlike a gather they vectorise well.
        for face in faces {
            for _ in 0..2 {
                interleave_halves(face, &mut shuffled);
                interleave_halves(&shuffled, face);
            }
        }
    }
}

#[inline(always)]
fn are_clear(rows: &[[u32; 16]]) -> bool {
    let mut bits = 0;
    for word in rows.as_flattened() {
        bits |= word;
    }
    bits == 0
}

#[inline(always)]
fn interleave_halves(from: &[u32; 256], to: &mut [u32; 256]) {
    for index in 0..128 {
        (to[2 * index], to[2 * index + 1]) = (from[index], from[128 + index]);
    }
}

impl Deref for Words {
    type Target = [u32; ELEMENTS];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Words {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

#[inline(always)]
pub fn exponent(word: u32) -> i32 {
    (word >> 23 & 0xFF) as i32
}

#[inline(always)]
pub fn is_negative(word: u32) -> bool {
    word & SIGN != 0
}

#[inline(always)]
pub fn is_nan(word: u32) -> bool {
    (word & !SIGN) as i32 > INFINITY as i32
}

#[inline(always)]
pub fn is_infinite(word: u32) -> bool {
    word & !SIGN == INFINITY
}

#[inline(always)]
pub fn is_non_finite(word: u32) -> bool {
    word & INFINITY == INFINITY
}

/// Whether arithmetic takes the word for zero, as it does a denormal.
#[inline(always)]
pub fn is_zero(word: u32) -> bool {
    word & INFINITY == 0
}

/// The hidden one and the fraction, cut to `bits` bits; 0 for a zero or a denormal.
#[inline(always)]
pub fn significand(word: u32, bits: u32) -> u32 {
    if is_zero(word) { 0 } else { (word & FRACTION | SMALLEST_NORMAL) >> (24 - bits) }
}

/// Turns a denormal into a zero of the same sign.
#[inline(always)]
pub fn flush(word: u32) -> u32 {
    if is_zero(word) { word & SIGN } else { word }
}

/// Turns a denormal or -0 into +0.
#[inline(always)]
pub fn flush_to_positive(word: u32) -> u32 {
    if is_zero(word) { 0 } else { word }
}

/// An operand plus zero on the matrix unit: NaN becomes infinity, and denormals and -0 become +0.
#[inline(always)]
pub fn plus_zero(word: u32) -> u32 {
    flush_to_positive(word & SIGN | (word & !SIGN).min(INFINITY))
}

/// Rounds to `bits` fraction bits, ties away from zero. NaN becomes infinity, and denormals and -0 become +0.
#[inline(always)]
pub fn narrow(word: u32, bits: u32) -> u32 {
    let dropped = FRACTION >> bits;
    flush_to_positive(word & SIGN | ((word & !SIGN).min(INFINITY) + dropped.div_ceil(2)) & !dropped)
}

/// Rounds the whole word, NaN or not, to a `bf16`, ties to even.
#[inline(always)]
pub fn round_to_even_bf16(word: u32) -> u32 {
    word.wrapping_add(0x7FFF + (word >> 16 & 1)) & BF16
}

/// A key that sorts by sign and magnitude: -NaN < -inf < -0 < +0 < +inf < +NaN.
#[inline(always)]
pub fn rank(word: u32) -> i32 {
    (word ^ (word as i32 >> 31) as u32 >> 1) as i32
}

#[inline(always)]
pub fn greater(x: u32, y: u32) -> u32 {
    if rank(x) > rank(y) { x } else { y }
}
