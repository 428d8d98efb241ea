use tt_kernel::prelude::*;

#[vector]
fn half(x: f32) -> f32 {
    x * 0.5
}

#[vector]
fn quarter(x: f32) -> f32 {
    half(x) * 0.5
}
