//! TT0101: a loop whose length differs from lane to lane.

use tt_kernel::prelude::*;

#[vector]
fn normalised(mut x: f32) -> f32 {
    while x > 1.0 {
        x *= 0.5;
    }
    x
}

fn main() {}
