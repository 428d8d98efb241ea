use tt_kernel::prelude::*;

#[vector]
fn both(x: f32) -> (f32, f32) {
    let (same, negated) = (x, -x);
    (same, negated)
}
