//! How the elements of each format compare, for a data-movement processor and for the vector unit.
//!
//! Both work on bits, so a denormal is not taken for zero, and NaN of either sign comes first.
//!
//! On the vector unit an element has a *distance*: an unsigned number that is least for the first in the order, in the
//! upper bits of 32. The vector unit compares floats much faster than integers, and sorts nothing else. So 16 bits of a
//! distance, above 14 bits of the element's place, make a *word*, which is a positive normal float. No two words of a line
//! are equal, and of equal elements the first has the least.

use tt_kernel::builder::{Body, Value};
use tt_kernel::prelude::*;
use tt_runtime::DataFormat;

/// The least word, and the bits of a word that hold a place.
pub(super) const FIRST_WORD: u32 = 0x2000_0000;
pub(super) const PLACE_BITS: u32 = 14;

/// How the bits of a format compare.
#[device]
#[derive(Clone, Copy)]
pub struct Order {
    pub is_float: bool,
    /// What moves the highest bit to bit 31.
    pub shift: u32,
    /// Greater magnitudes are NaN.
    pub infinity: u32,
    /// The bits to invert, for an unsigned format or a reversed order.
    pub flip: u32,
}

#[device]
impl Order {
    /// An element's rank above its place, so that no two are equal and the first of equal elements is the greatest.
    pub fn key(&self, bits: u32, place: u32) -> i64 {
        let bits = bits.wrapping_shl(self.shift);
        let rank = if self.is_float {
            let (magnitude, sign) = (bits & 0x7FFF_FFFF, ((bits as i32) >> 31) as u32);
            let signed = (magnitude ^ sign).wrapping_sub(sign) ^ self.flip;
            (signed as i32).max(i32::MIN.wrapping_sub(i32::from(magnitude > self.infinity)))
        } else {
            (bits ^ self.flip) as i32
        };
        join(rank as u32, !place)
    }
}

#[device]
pub fn join(high: u32, low: u32) -> i64 {
    (u64::from(high).wrapping_shl(32) | u64::from(low)) as i64
}

impl Order {
    /// The greatest first or, if it is `reversed`, the least.
    pub(super) fn new(format: DataFormat, reversed: bool) -> Self {
        let reversal = if reversed { u32::MAX } else { 0 };
        Self {
            is_float: !format.is_integer(),
            shift: if format.element_bytes() == Some(2) { 16 } else { 0 },
            // The chip's `f16` has no NaN.
            infinity: if format == DataFormat::F16 { i32::MAX.unsigned_abs() } else { f32::INFINITY.to_bits() },
            flip: if matches!(format, DataFormat::U32 | DataFormat::U16) { reversal ^ 1 << 31 } else { reversal },
        }
    }

    /// The bits of an element that comes after all others, or is equal to them.
    pub(super) fn last(&self) -> u32 {
        let sign = !self.flip & 1 << 31;
        (if self.is_float { sign | self.infinity } else { self.flip ^ 1 << 31 }) >> self.shift
    }

    pub(super) fn bits(&self) -> Bits {
        Bits { is_float: self.is_float, is_wide: self.shift == 0 }
    }
}

/// What a program depends on of an [`Order`], which is its argument `order`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bits {
    pub is_float: bool,
    /// Whether an element has 32 bits, and so needs two words.
    pub is_wide: bool,
}

impl Bits {
    /// The format as which kernels take the elements.
    pub fn format(self) -> DataFormat {
        if self.is_wide { DataFormat::I32 } else { DataFormat::U16 }
    }

    /// Moves the next tile of a buffer to a slot, as `i32`.
    pub fn take<'p>(self, dst: Value<'p>, slot: u32, from: Value<'p>) {
        let tile = from.wait(1).named("tile");
        dst.slot_at(slot).copy(tile.at(0));
        if !self.is_wide {
            dst.slot_at(slot).typecast(DataFormat::U16, DataFormat::I32);
        }
        tile.pop();
    }

    /// Puts the distances of one slot's elements in another, or in the same.
    pub fn find_distances<'p>(self, k: Body<'p>, dst: Value<'p>, from: u32, to: u32) {
        let order = k.argument::<Order>("order");
        let [shift, flip, infinity] = ["shift", "flip", "infinity"].map(|name| order.field(name));
        let [from, to] = [from, to].map(|slot| dst.slot_at(slot));
        if self.is_float {
            dst.call_vector(float_distance::FUNCTION, &[&from, &shift, &flip, &infinity], &[&to]);
        } else {
            dst.call_vector(integer_distance::FUNCTION, &[&from, &shift, &flip], &[&to]);
        }
    }
}

#[vector]
fn float_distance(bits: i32, shift: u32, flip: u32, infinity: u32) -> u32 {
    let bits = bits << shift;
    let magnitude = bits & i32::MAX;
    let signed = if bits ^ flip.cast_signed() < 0 { magnitude } else { -magnitude };
    if infinity.cast_signed() - magnitude < 0 { 0u32 } else { (signed ^ i32::MIN).cast_unsigned() }
}

#[vector]
fn integer_distance(bits: i32, shift: u32, flip: u32) -> u32 {
    (bits << shift).cast_unsigned() ^ flip ^ 0x7FFF_FFFFu32
}

/// The word of the upper half of `distance`.
#[vector]
pub(super) fn word(distance: u32, place: u32) -> f32 {
    f32::from_bits((distance >> 16u32 << PLACE_BITS) + FIRST_WORD + place)
}
