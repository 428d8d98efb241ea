//! TT0209: the first round of a loop subtracts from 0.

use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, tiles: u32) {
    for tile in 0..tiles {
        let mut w = a.reserve(1);
        noc.read(x.page(tile - 1), &mut w[0]);
        noc.read_barrier();
        w.push();
    }
}

fn main() {}
