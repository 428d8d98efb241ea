use tt_kernel::prelude::*;

#[vector]
fn negate(x: f32) -> f32 {
    -x
}
