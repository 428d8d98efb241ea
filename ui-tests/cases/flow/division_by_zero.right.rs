use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Producer<Bf16>, tiles: u32) {
    let per_block = 16_u32.div_ceil(32);
    a.reserve(tiles.div_ceil(per_block)).push();
}
