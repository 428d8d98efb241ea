//! Element-wise operations on the matrix unit.

use tt_kernel_ir::DataFormat;

use super::unpack;
use crate::arithmetic::Arithmetic;
use crate::settings::Settings;
use crate::slot::{Axis, Slot, Tile};
use crate::word::{BF16, SIGN, TF32, Words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
}

/// Combines two tiles, after repeating the first row, column or element of `b`.
#[inline(always)]
pub fn combine(
    math: impl Arithmetic,
    settings: Settings,
    operator: Operator,
    broadcast: Option<Axis>,
    slot: &mut Slot,
    a: Tile,
    b: Tile,
) {
    let mut src_b = Words::ZERO;
    unpack(settings, b, &mut src_b);
    if let Some(axis) = broadcast {
        repeat(axis, &mut src_b);
    }
    if operator == Operator::Multiply {
        let mut src_a = Words::ZERO;
        unpack(settings, a, &mut src_a);
        let (sums, mishaps) = slot.accumulator();
        math.multiply(settings, &src_a, &src_b, sums, mishaps);
    } else {
        let words = slot.overwrite();
        unpack(settings, a, words);
        add(math, settings, operator, words, &mut src_b);
    }
}

/// Combines a tile with the slot, which moves to SrcA if `slot_first` and otherwise to SrcB.
#[inline(always)]
pub fn reuse(
    math: impl Arithmetic,
    settings: Settings,
    operator: Operator,
    slot: &mut Slot,
    tile: Tile,
    slot_first: bool,
) {
    let (words, mishaps) = slot.accumulator();
    if settings.wide_dst {
        let kept = if tile.format == DataFormat::F32 { TF32 } else { BF16 };
        words.map(|word| word & kept);
    }
    let mut src_b = Words::ZERO;
    unpack(settings, tile, &mut src_b);
    if !slot_first {
        std::mem::swap(words, &mut src_b);
    }
    if operator == Operator::Multiply {
        let src_a = std::mem::replace(words, Words::ZERO);
        math.multiply(settings, &src_a, &src_b, words, mishaps);
    } else {
        add(math, settings, operator, words, &mut src_b);
    }
}

#[inline(always)]
fn add(math: impl Arithmetic, settings: Settings, operator: Operator, a: &mut Words, b: &mut Words) {
    if operator == Operator::Subtract {
        b.map(|b| b ^ SIGN);
    }
    math.add(settings, a, b);
}

#[inline(always)]
pub fn repeat(axis: Axis, words: &mut Words) {
    let faces = words.faces_mut();
    // Backwards, so that each source is overwritten last.
    for face in (0..4).rev() {
        for row in (0..16).rev() {
            faces[face][row] = match axis {
                Axis::Row => faces[face % 2][0],
                Axis::Column => [faces[face & 2][row][0]; 16],
                Axis::Scalar => [faces[0][0][0]; 16],
            };
        }
    }
}
