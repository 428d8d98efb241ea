//! How matmuls and convolutions add up their products.
//!
//! DST sums a *run* of tile products. The packer adds all runs but the last to a partial sum in `f32`, and the last run
//! starts from that sum. So the length of a run, and the width of DST, decide both the speed and the rounding.

use tt_kernel::Fidelity;
use tt_kernel::prelude::*;
use tt_runtime::DataFormat;

use crate::Context;
use crate::activation::{Activation, activate};

/// The phases of products in a run in a 16-bit DST. Each rounds the sum twice, and with fewer the packer falls behind.
const NARROW_PHASES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Summation {
    /// Runs of one tile in a 32-bit DST, which keep clear of Wormhole's fault.
    TileByTile,
    /// Runs of a whole block in a 32-bit DST.
    Wide,
    /// Short runs in a 16-bit DST, which holds twice the tiles and never meets the fault.
    Narrow,
}

impl Summation {
    /// The way for a result of `format`, unless the user has `asked` for one.
    pub(crate) fn choose(context: &Context, fidelity: Fidelity, format: DataFormat, asked: Option<Self>) -> Self {
        let careful = if context.long_sums_are_faulty() { Self::TileByTile } else { Self::Wide };
        match asked {
            Some(Self::Narrow) | None if format == DataFormat::F32 => careful,
            Some(asked) => asked,
            // LoFi keeps 5 bits of an operand, so a sum of 8 bits loses less than the products already have.
            None if fidelity == Fidelity::LoFi && careful == Self::TileByTile => Self::Narrow,
            None => careful,
        }
    }

    /// The tiles that DST holds.
    pub(crate) fn slots(self) -> u32 {
        if self == Self::Narrow { 8 } else { 4 }
    }

    /// The length of the runs that a block of this `depth` is cut into.
    pub(crate) fn run(self, depth: u32, fidelity: Fidelity) -> u32 {
        match self {
            Self::TileByTile => 1,
            Self::Wide => depth,
            Self::Narrow => depth.div_ceil(depth.div_ceil(NARROW_PHASES.div_ceil(fidelity as u32))),
        }
    }
}

/// Adds the run in `slot` to a partial sum, or starts that sum if it is the `first`.
#[device]
pub(crate) fn pack_run(dst: &Dst<'_, Pack>, slot: u32, partial: &mut Back<F32>, first: bool) {
    if first {
        dst[slot].pack(partial);
    } else {
        dst[slot].pack_add(partial);
    }
}

/// Applies `activation` to the first `count` slots, and packs them. The packer applies ReLU at no cost.
#[device]
pub(crate) fn pack_activated<Y: Format>(dst: Dst<'_>, count: u32, activation: Option<Activation>, to: &mut Back<[Y]>) {
    let is_relu = matches!(activation, Some(Activation::Relu));
    if !is_relu {
        activate(&dst, count, activation);
    }
    let dst = dst.commit();
    for slot in 0..count {
        if is_relu {
            dst[slot].pack_relu(&mut to[slot]);
        } else {
            dst[slot].pack(&mut to[slot]);
        }
    }
    dst.release();
}
