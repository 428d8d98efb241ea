//! TT0209: a divisor is rounded down to 0.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>, tiles: u32) {
    let per_block = 16_u32 / 32;
    a.reserve(tiles.div_ceil(per_block)).push();
}

fn main() {}
