use tt_kernel::prelude::*;

#[vector]
fn twice(x: f32) -> f32 {
    x + x
}
