//! TT0101: an ordinary function applied to a slot.

use tt_kernel::prelude::*;

fn half(x: f32) -> f32 {
    x * 0.5
}

#[device]
fn halve(slot: &Slot) {
    slot.apply_vector(half);
}

fn main() {}
