//! TT0101: `mem::forget`, which would hide a missing pop.

use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    mem::forget(w);
}

fn main() {}
