use tt_kernel::prelude::*;

#[vector]
fn normalised(mut x: f32) -> f32 {
    for _ in 0..8 {
        x *= if x > 1.0 { 0.5 } else { 1.0 };
    }
    x
}
