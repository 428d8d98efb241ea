//! Sets of elements of a tile, and the search for those that are infinite or NaN.

use tt_kernel_ir::DataFormat;

use crate::host::decode_tile;
use crate::layout::{ELEMENTS, EXPONENT_BYTES};
use crate::slot::Tile;
use crate::word::is_non_finite;

/// Some elements of a tile: a word for each row, with bit `c` for column `c`. `None` is the empty set.
pub type Marks = Option<[u32; 32]>;

/// The elements of a slot at which the matrix unit has gone wrong.
#[derive(Clone, Debug, Default)]
pub struct Mishaps {
    /// Wormhole's fault struck.
    pub faults: Marks,
    /// A step added to an infinity.
    pub overflows: Marks,
}

impl Mishaps {
    /// Notes which of 16 sums, at `first + lane * stride`, are infinite. Then it runs `step` on them, which returns a
    /// bit for each that the fault struck.
    #[inline(always)]
    pub fn watch(
        &mut self,
        sums: &mut [u32; 16],
        (first, stride): (usize, usize),
        step: impl FnOnce(&mut [u32; 16]) -> u16,
    ) {
        let infinite = (0..16).fold(0, |lanes, lane| lanes | u32::from(is_non_finite(sums[lane])) << lane);
        mark_lanes(&mut self.overflows, infinite as u16, first, stride);
        mark_lanes(&mut self.faults, step(sums), first, stride);
    }
}

/// Adds the element that a tile stores at `index`.
#[cold]
pub fn mark(marks: &mut Marks, index: usize) {
    let row = index / 512 * 16 + index / 16 % 16;
    let column = index / 256 % 2 * 16 + index % 16;
    marks.get_or_insert([0; 32])[row] |= 1 << column;
}

/// Adds the element at `first + lane * stride` for each bit that is set in `lanes`.
#[inline(always)]
fn mark_lanes(marks: &mut Marks, lanes: u16, first: usize, stride: usize) {
    if lanes != 0 {
        for lane in (0..16).filter(|lane| lanes >> lane & 1 != 0) {
            mark(marks, first + lane * stride);
        }
    }
}

/// The elements, given in storage order, that pass `test`. It is fast when none does.
#[inline(always)]
pub fn find<T: Copy>(elements: &[T], test: impl Fn(T) -> bool) -> Marks {
    let mut marks = None;
    // Without an early exit the first pass vectorises.
    if elements.iter().fold(false, |found, &element| found | test(element)) {
        for index in (0..elements.len()).filter(|&index| test(elements[index])) {
            mark(&mut marks, index);
        }
    }
    marks
}

/// The elements of `tile` that are infinite or NaN: a word for each row, with bit `c` for column `c`.
///
/// The chip's `f16` and the integer formats have none, and neither has a page that is too short.
#[inline(always)]
pub fn non_finite(tile: Tile<'_>) -> Option<[u32; 32]> {
    let bytes = tile.bytes.get(..tile.format.tile_bytes() as usize)?;
    match tile.format {
        DataFormat::Bf16 => find(bytes.as_chunks().0, |bits| !u16::from_le_bytes(bits) & 0x7F80 == 0),
        DataFormat::F32 => find(bytes.as_chunks().0, |bits| !f32::from_le_bytes(bits).is_finite()),
        DataFormat::Bfp8 | DataFormat::Bfp4 if bytes[..EXPONENT_BYTES].contains(&0xFF) => {
            let mut values = [0.0; ELEMENTS];
            decode_tile(tile.format, bytes, &mut values);
            find(&values, |value| !value.is_finite())
        }
        _ => None,
    }
}
