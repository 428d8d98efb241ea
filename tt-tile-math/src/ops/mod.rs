//! What each operation does, for any [`Arithmetic`].
//!
//! Everything here is inlined into its caller, so that its loops are compiled for the caller's instruction set.

mod elementwise;

mod matmul;
mod pack;
mod reduce;
mod typecast;
mod unpack;
mod vector_unit;

use tt_kernel_ir::TileOp;

use self::elementwise::Operator::{Add, Multiply, Subtract};

pub use self::matmul::matmul_by_dots;
pub use self::pack::pack;
pub use self::unpack::unpack;
use crate::arithmetic::Arithmetic;
use crate::settings::Settings;
use crate::slot::{Axis, Inputs, Slot, Tile};
use crate::word::{Words, flush_to_positive, plus_zero};

/// Applies any `op` but a matrix product to `dst[index]`. Slots out of range leave DST as it is.
#[inline(always)]
pub fn apply(math: impl Arithmetic, settings: Settings, op: TileOp, dst: &mut [Slot], index: usize, inputs: Inputs) {
    match inputs {
        Inputs::Slot(other) => {
            let Some(other) = dst.get(other).map(|slot| slot.read().clone()) else { return };
            let Some(slot) = dst.get_mut(index) else { return };
            vector_unit::binary(math, settings, op, slot.update(), other);
        }
        Inputs::Slots(then, otherwise) => {
            let (Some(slot), Some(then), Some(otherwise)) = (dst.get(index), dst.get(then), dst.get(otherwise)) else {
                return;
            };
            let chosen = vector_unit::select(slot.read(), then.read(), otherwise.read());
            *dst[index].update() = chosen;
        }
        _ => {
            let Some(slot) = dst.get_mut(index) else { return };
            match inputs {
                Inputs::Tile(tile) => with_tile(math, settings, op, slot, tile),
                Inputs::Tiles(a, b) => with_tiles(math, settings, op, slot, a, b),
                Inputs::Scalar(value) => vector_unit::with_scalar(math, settings, op, slot, value.to_bits()),
                Inputs::Formats(from, to) => typecast::typecast(settings, from, to, slot.update()),
                _ => vector_unit::unary(math, settings, op, slot.update()),
            }
        }
    }
}

#[inline(always)]
fn with_tile(math: impl Arithmetic, settings: Settings, op: TileOp, slot: &mut Slot, tile: Tile) {
    let (operator, slot_first) = match op {
        TileOp::CopyDirect => return crate::layout::read_32(tile.bytes, &mut slot.overwrite().0, |word| word),
        TileOp::Copy => return copy(settings, tile, slot.overwrite()),
        TileOp::Transpose => {
            let words = slot.overwrite();
            copy(settings, tile, words);
            if !tile.format.is_integer() {
                words.map(flush_to_positive);
            }
            return words.transpose();
        }
        TileOp::AddTile => (Add, true),
        TileOp::SubTile => (Subtract, true),
        TileOp::SubFromTile => (Subtract, false),
        TileOp::MulTile => (Multiply, true),
        _ => return,
    };
    elementwise::reuse(math, settings, operator, slot, tile, slot_first);
}

#[inline(always)]
fn with_tiles(math: impl Arithmetic, settings: Settings, op: TileOp, slot: &mut Slot, a: Tile, b: Tile) {
    let (operator, broadcast) = match op {
        TileOp::Add => (Add, None),
        TileOp::Sub => (Subtract, None),
        TileOp::Mul => (Multiply, None),
        TileOp::AddBcastRow => (Add, Some(Axis::Row)),
        TileOp::AddBcastCol => (Add, Some(Axis::Column)),
        TileOp::AddBcastScalar => (Add, Some(Axis::Scalar)),
        TileOp::SubBcastRow => (Subtract, Some(Axis::Row)),
        TileOp::SubBcastCol => (Subtract, Some(Axis::Column)),
        TileOp::SubBcastScalar => (Subtract, Some(Axis::Scalar)),
        TileOp::MulBcastRow => (Multiply, Some(Axis::Row)),
        TileOp::MulBcastCol => (Multiply, Some(Axis::Column)),
        TileOp::MulBcastScalar => (Multiply, Some(Axis::Scalar)),
        _ => return reduce::reduce(math, settings, op, slot, a, b),
    };
    elementwise::combine(math, settings, operator, broadcast, slot, a, b);
}

#[inline(always)]
fn copy(settings: Settings, tile: Tile, out: &mut Words) {
    unpack(settings, tile, out);
    // A float reaches a 32-bit DST through the adder.
    if settings.wide_dst && !tile.format.is_integer() {
        out.map(plus_zero);
    }
}
