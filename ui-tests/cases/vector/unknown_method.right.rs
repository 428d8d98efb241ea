use tt_kernel::prelude::*;

#[vector]
fn length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}
