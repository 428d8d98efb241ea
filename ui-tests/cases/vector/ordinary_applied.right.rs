use tt_kernel::prelude::*;

#[vector]
fn half(x: f32) -> f32 {
    x * 0.5
}

#[device]
fn halve(slot: &Slot) {
    slot.apply_vector(half);
}
