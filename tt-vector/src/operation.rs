//! What each arithmetic instruction does to one lane. This is the definition, which the fast model must equal.
//!
//! It follows the functional models in Tenstorrent's ISA documentation. It is all `const`, since `cargo check` folds
//! constants with it.

use tt_kernel_ir::Arch;

use crate::mad::mad;

pub(crate) const SIGN: u32 = 1 << 31;
pub(crate) const EXPONENT: u32 = 0x7F80_0000;
pub(crate) const FRACTION: u32 = 0x007F_FFFF;
pub(crate) const ONE: u32 = 1f32.to_bits();

/// A function of up to three registers, `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `a * b + c`. Only Blackhole can negate the terms.
    MultiplyAdd {
        /// `-(a * b)` stands for the product.
        negates_product: bool,
        /// `-c` stands for the addend.
        negates_addend: bool,
    },
    /// `a`.
    Move,
    /// `a` with its sign bit flipped.
    Negate,
    /// `a` with its sign bit cleared.
    Abs,
    /// The magnitude of a two's complement integer.
    IntegerAbs,
    /// Every bit flipped.
    Not,
    /// The exponent field, less its bias of 127.
    Exponent,
    /// The 23 bits of the fraction.
    Fraction,
    /// The zeros above the highest one.
    LeadingZeros,
    /// A sign and a 31-bit magnitude as a float, ties to even.
    ToFloat,
    /// The nearest `bf16`, ties away from zero. A NaN becomes an infinity, and -0 becomes +0.
    RoundToBf16,
    /// The magnitude as the nearest integer, ties away from zero, and at most 255.
    RoundToU8,
    /// The same, and at most 65,535.
    RoundToU16,
    /// `1 / a` to seven bits. Only Blackhole has it.
    EstimateReciprocal,
    /// `a` with this exponent field.
    ReplaceExponent(u8),
    /// `a` plus an integer of 12 bits.
    AddImmediate(i16),
    /// `a` shifted left, or for a negative number right.
    ShiftBy(i8),
    /// `a` shifted left by `b`, or right by `-b`, modulo 32.
    Shift,
    /// `a` with the low byte of `b` as its exponent field.
    WithExponent,
    /// `a` with the sign bit of `b`.
    WithSign,
    /// The integer `a + b`.
    Add,
    /// The integer `a - b`.
    Subtract,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// The lesser by sign and magnitude.
    Min,
    /// The greater by sign and magnitude.
    Max,
}

impl Operation {
    /// How many operands it has.
    pub const fn arity(self) -> usize {
        use Operation::*;
        match self {
            MultiplyAdd { .. } => 3,
            Shift | WithExponent | WithSign | Add | Subtract | And | Or | Xor | Min | Max => 2,
            Move | Negate | Abs | IntegerAbs | Not | Exponent | Fraction | LeadingZeros | ToFloat | RoundToBf16
            | RoundToU8 | RoundToU16 | EstimateReciprocal | ReplaceExponent(_) | AddImmediate(_) | ShiftBy(_) => 1,
        }
    }

    /// The operand whose register must also take the result, since the instruction has no field for another.
    pub(crate) const fn tied_operand(self) -> Option<usize> {
        use Operation::*;
        match self {
            Shift | ShiftBy(_) | Min | Max => Some(0),
            WithExponent | WithSign | Add | Subtract | And | Or | Xor => Some(1),
            _ => None,
        }
    }

    /// Whether it is `SFPSWAP`, which also leaves the value that it did not choose in the register of `b`.
    pub(crate) const fn swaps(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    pub(crate) const fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::And | Self::Or | Self::Xor | Self::Min | Self::Max)
    }

    pub(crate) const fn needs_blackhole(self) -> bool {
        match self {
            Self::MultiplyAdd { negates_product, negates_addend } => negates_product || negates_addend,
            _ => matches!(self, Self::EstimateReciprocal),
        }
    }

    /// Its result. It ignores the operands that it does not have.
    #[inline(always)]
    pub const fn evaluate(self, arch: Arch, a: u32, b: u32, c: u32) -> u32 {
        match self {
            Self::MultiplyAdd { negates_product, negates_addend } => {
                mad(arch, a ^ (negates_product as u32) << 31, b, c ^ (negates_addend as u32) << 31)
            }
            Self::Move => a,
            Self::Negate => a ^ SIGN,
            Self::Abs => a & !SIGN,
            Self::IntegerAbs => (a as i32).unsigned_abs(),
            Self::Not => !a,
            Self::Exponent => field(a).wrapping_sub(127),
            Self::Fraction => a & FRACTION,
            Self::LeadingZeros => a.leading_zeros(),
            Self::ToFloat => a & SIGN | ((a & !SIGN) as i32 as f32).to_bits(),
            Self::RoundToBf16 => match field(a) {
                0 => 0,
                255 => a & !FRACTION,
                _ => (a + 0x8000) & 0xFFFF_0000,
            },
            Self::RoundToU8 => round_magnitude(a, 0xFF),
            Self::RoundToU16 => round_magnitude(a, 0xFFFF),
            Self::EstimateReciprocal => a & SIGN | estimate_reciprocal(a),
            Self::ReplaceExponent(exponent) => a & !EXPONENT | (exponent as u32) << 23,
            Self::AddImmediate(number) => a.wrapping_add(number as u32),
            Self::ShiftBy(places) => shift(a, places as i32),
            Self::Shift => shift(a, b as i32),
            Self::WithExponent => a & !EXPONENT | b << 23 & EXPONENT,
            Self::WithSign => a & !SIGN | b & SIGN,
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Min | Self::Max => {
                let chooses_a = (rank(a) < rank(b)) == matches!(self, Self::Min);
                if chooses_a { a } else { b }
            }
        }
    }
}

/// What `SFPSETCC` asks of the 32 bits of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Negative,
    NotNegative,
    Zero,
    NotZero,
}

impl Test {
    #[inline(always)]
    pub(crate) const fn holds(self, word: u32) -> bool {
        match self {
            Self::Negative => word & SIGN != 0,
            Self::NotNegative => word & SIGN == 0,
            Self::Zero => word == 0,
            Self::NotZero => word != 0,
        }
    }

    pub(crate) const fn opposite(self) -> Self {
        match self {
            Self::Negative => Self::NotNegative,
            Self::NotNegative => Self::Negative,
            Self::Zero => Self::NotZero,
            Self::NotZero => Self::Zero,
        }
    }
}

/// The exponent field.
#[inline(always)]
pub(crate) const fn field(word: u32) -> u32 {
    word >> 23 & 0xFF
}

/// A denormal as a zero of its sign.
#[inline(always)]
pub(crate) const fn flush(word: u32) -> u32 {
    if word & EXPONENT == 0 { word & SIGN } else { word }
}

/// A key for the order -NaN < -∞ < -0 < +0 < +∞ < +NaN.
#[inline(always)]
const fn rank(word: u32) -> i32 {
    (word ^ ((word as i32 >> 31) as u32 >> 1)) as i32
}

#[inline(always)]
const fn shift(word: u32, places: i32) -> u32 {
    if places >= 0 { word.wrapping_shl(places as u32) } else { word.wrapping_shr(places.unsigned_abs()) }
}

#[inline(always)]
const fn round_magnitude(word: u32, most: u32) -> u32 {
    let halves = (word & FRACTION | 1 << 23).wrapping_shr(149u32.wrapping_sub(field(word)));
    let rounded = (halves + 1) >> 1;
    if field(word) < 126 {
        0
    } else if field(word) >= 127 + 16 || rounded > most {
        most
    } else {
        rounded
    }
}

/// The chip's table has, for each of 128 intervals, the reciprocal of its middle, rounded to eight bits.
#[inline(always)]
const fn estimate_reciprocal(word: u32) -> u32 {
    let middle = (257 + 2 * (word >> 16 & 0x7F)) as i32 as f32;
    // Adding 2^23 leaves the nearest integer in the low bits.
    let fraction = (65536.0 / middle + 8_388_608.0).to_bits() & 0x7F;
    match field(word) {
        0 => EXPONENT,
        253.. => 0,
        exponent => (253 - exponent) << 23 | fraction << 16,
    }
}
