//! The greatest score of a row, with all the bits of an `f32`.

use tt_kernel::prelude::*;

use crate::helpers::{push_maxima, push_slot};

/// Leaves each row's maximum, which is the sum of `parts`, in all its columns of `slot`. It overwrites `spare`.
#[device]
pub(super) fn spread_maximum(slot: &Slot, spare: &Slot, parts: &Front<[F32]>, zero: &Front<Bf16>) {
    slot.add_bcast_col(zero, &parts[0]);
    for i in 1..parts.len() {
        spare.add_bcast_col(zero, &parts[i]);
        slot.add_slot(spare);
    }
}

/// Pushes each row's greatest score, or its `former` maximum if that is greater, in `parts` that add up to it.
/// A reduction keeps 11 of an `f32`'s 24 bits, so each round takes the maximum of what the earlier ones left.
#[device]
pub(super) fn push_exact_maximum(
    regs: &mut DstRegs<Acc32>,
    (scores, former): (&Front<[F32]>, &Front<[F32]>),
    (ones, zero): (&Front<F32>, &Front<Bf16>),
    parts: u32,
    rest: &mut Local<F32>,
    maxima: &mut Local<F32>,
) {
    for part in 0..parts {
        let mut known = maxima.consumer.wait(part);
        let dst = regs.acquire();
        dst[0].fill(f32::MIN);
        for i in 0..scores.len() {
            dst[1].copy_direct(&scores[i]);
            dst[0].max(&dst[1]);
        }
        for i in 0..former.len() {
            dst[1].copy_direct(&former[i]);
            dst[0].max(&dst[1]);
        }
        if part > 0 {
            spread_maximum(&dst[1], &dst[2], &known[..], zero);
            dst[0].sub_slot(&dst[1]);
        }
        push_slot(dst, &mut rest.producer);
        known.truncate(0);
        known.pop();

        let left = rest.wait(1);
        push_maxima(regs.acquire(), &left[..], ones, maxima);
        left.pop();
    }
}
