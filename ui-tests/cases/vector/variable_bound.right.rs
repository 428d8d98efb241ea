use tt_kernel::prelude::*;

#[vector]
fn squared(mut x: f32, times: u32) -> f32 {
    for round in 0..4 {
        x *= if round < times { x } else { 1.0 };
    }
    x
}
