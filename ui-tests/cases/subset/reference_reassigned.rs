//! TT0101: a `&mut` that is pointed elsewhere.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let (mut low, mut high) = (0, n);
    let mut side = &mut low;
    if n > 1 {
        side = &mut high;
    }
    *side += 1;
    dprint!("{low} {high}");
}

fn main() {}
