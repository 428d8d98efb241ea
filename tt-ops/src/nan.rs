//! What kernels do to keep NaN, which the chip loses in three ways.
//!
//! - A `copy` into a 32-bit DST turns NaN into infinity. Only an `f32` tile has a way round that, `copy_direct`.
//! - `max`, `min` and `relu` order by sign and magnitude, so to them a NaN with its sign set is just a low number.
//! - To the matrix unit infinity is the number 2^128, and a NaN is a number between that and 2^129.
//!
//! The third gives a way to find NaN in a narrow tile. Times a *probe* of just under 1, infinity becomes a finite
//! number, and only NaN overflows. A launch that uses a probe cannot refuse infinite operands.

use tt_kernel::prelude::*;

use crate::helpers::{load, push_weights};

/// The greatest `bf16` below 1. The least NaN is 2^128 * (1 + 2^-7), so its product with this still overflows.
pub(crate) const PROBE: f32 = 1.0 - 1.0 / 256.0;

/// Pushes a probe for the first `columns` columns of a tile. It finds nothing in the others.
#[device]
pub(crate) fn push_probe(noc: Noc1, to: &mut Producer<Bf16>, columns: u32) {
    push_weights(noc, to, columns, PROBE);
}

/// [`load()`], keeping the NaN of a narrow tile too if `probe` is not empty. It overwrites `spare`.
#[device]
pub(crate) fn load_with_nan<F: Format, const WIDE: bool>(
    slot: &Slot,
    spare: &Slot,
    tile: &Front<F>,
    probe: &Front<[Bf16]>,
) {
    load::<F, WIDE>(slot, tile);
    if !WIDE && !probe.is_empty() {
        spare.fill(0.0);
        spare.mul_bcast_row(tile, &probe[0]);
        spare.mul_scalar(0.0);
        slot.add_slot(spare);
    }
}

/// Makes `witness` hold `replacement` where it is NaN, and `value` elsewhere. It overwrites `spare`.
#[device]
pub(crate) fn replace_where_nan(witness: &Slot, value: &Slot, spare: &Slot, replacement: f32) {
    witness.eq(witness);
    spare.fill(replacement);
    witness.select(value, spare);
}

/// Turns each NaN of the first slot into plus infinity, which the matrix unit's maximum cannot miss. It overwrites the
/// next two slots.
#[device]
pub(crate) fn raise_nan(dst: &Dst<'_>) {
    dst[1].fill(f32::NEG_INFINITY);
    dst[1].max(&dst[0]);
    replace_where_nan(&dst[0], &dst[1], &dst[2], f32::INFINITY);
}

/// `max(x, 0)`, which keeps a NaN of either sign. It overwrites `spare`.
#[device]
pub(crate) fn relu_with_nan(slot: &Slot, spare: &Slot) {
    spare.fill(0.0);
    spare.ge(slot);
    spare.add_scalar(-1.0);
    slot.mask(spare);
}
