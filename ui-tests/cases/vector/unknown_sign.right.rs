use tt_kernel::prelude::*;

#[vector]
fn mask(x: f32) -> u32 {
    let bits = if x < 0.0 { 0xFF00_0000u32 } else { 0 };
    bits >> 4
}
