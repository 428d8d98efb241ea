//! What each operation does, for any [`Arithmetic`].
//!
//! Everything here is inlined into its caller, so that its loops are compiled for the caller's instruction set.

mod action;
mod elementwise;
mod matmul;
mod order;
mod pack;
mod reduce;
mod typecast;
mod unpack;
mod vector_unit;

pub use self::action::Action;
pub use self::matmul::matmul_by_dots;
pub use self::order::sort;
pub use self::pack::{pack, pack_short};
pub use self::unpack::unpack;
use crate::arithmetic::Arithmetic;
use crate::settings::Settings;
use crate::slot::{Axis, Inputs, Slot, Tile};
use crate::word::{Words, flush_to_positive, plus_zero};
pub use reduce::sum_short_rows;

/// Applies any action but a matrix product or a routine to `dst[index]`.
///
/// Slots out of range, and inputs of another kind than the action takes, leave DST as it is.
#[inline(always)]
pub fn apply(
    math: impl Arithmetic,
    settings: Settings,
    action: Action,
    dst: &mut [Slot],
    index: usize,
    inputs: Inputs,
) {
    if index >= dst.len() {
        return;
    }
    match action {
        Action::Copy => {
            let Inputs::Tile(tile) = inputs else { return };
            copy(settings, tile, dst[index].overwrite());
        }
        Action::CopyDirect => {
            let Inputs::Tile(tile) = inputs else { return };
            crate::layout::read_32(tile.bytes, &mut dst[index].overwrite().0, |word| word);
        }
        Action::Transpose => {
            let Inputs::Tile(tile) = inputs else { return };
            let words = dst[index].overwrite();
            copy(settings, tile, words);
            if !tile.format.is_integer() {
                words.map(flush_to_positive);
            }
            words.transpose();
        }
        Action::Broadcast(axis) => {
            let Inputs::Tile(tile) = inputs else { return };
            let words = dst[index].overwrite();
            unpack(settings, tile, words);
            // A row is moved, and a column or an element goes through the adder.
            if axis == Axis::Row {
                words.map(flush_to_positive);
            } else {
                words.map(plus_zero);
            }
            elementwise::repeat(axis, words);
        }
        Action::CopySlot => {
            let Inputs::Slot(other) = inputs else { return };
            let Some(other) = dst.get(other).map(|slot| slot.read().clone()) else { return };
            *dst[index].overwrite() = other;
        }
        Action::TransposeSlot => {
            let Inputs::None = inputs else { return };
            dst[index].update().transpose();
        }
        Action::Minimum(axis) => {
            let Inputs::None = inputs else { return };
            order::minimum(axis, &mut dst[index]);
        }
        Action::Combine(operator, broadcast) => {
            let Inputs::Tiles(a, b) = inputs else { return };
            elementwise::combine(math, settings, operator, broadcast, &mut dst[index], a, b);
        }
        Action::Reuse { operator, slot_first } => {
            let Inputs::Tile(tile) = inputs else { return };
            elementwise::reuse(math, settings, operator, &mut dst[index], tile, slot_first);
        }
        Action::Matmul { .. } => unreachable!("`Unit::apply` runs a product as a block of one tile"),
        Action::Library => unreachable!("`Unit::apply` runs a routine on the model of the vector unit"),
        Action::Reduce { axis, is_max } => {
            let Inputs::Tiles(a, b) = inputs else { return };
            reduce::reduce(math, settings, axis, is_max, &mut dst[index], a, b);
        }
        Action::Unary(unary) => {
            let Inputs::None = inputs else { return };
            vector_unit::unary(math, settings, unary, dst[index].update());
        }
        Action::WithScalar(action) => {
            let Inputs::Scalar(value) = inputs else { return };
            vector_unit::with_scalar(math, settings, action, &mut dst[index], value.to_bits());
        }
        Action::Binary(binary) => {
            let Inputs::Slot(other) = inputs else { return };
            let Some(other) = dst.get(other).map(|slot| slot.read().clone()) else { return };
            vector_unit::binary(math, settings, binary, dst[index].update(), other);
        }
        Action::Select => {
            let Inputs::Slots(then, otherwise) = inputs else { return };
            let (Some(then), Some(otherwise)) = (dst.get(then), dst.get(otherwise)) else { return };
            let chosen = vector_unit::select(dst[index].read(), then.read(), otherwise.read());
            *dst[index].update() = chosen;
        }
        Action::Typecast => {
            let Inputs::Formats(from, to) = inputs else { return };
            typecast::typecast(settings, from, to, dst[index].update());
        }
    }
}

#[inline(always)]
fn copy(settings: Settings, tile: Tile, out: &mut Words) {
    unpack(settings, tile, out);
    // A float reaches a 32-bit DST through the adder.
    if settings.wide_dst && !tile.format.is_integer() {
        out.map(plus_zero);
    }
}
