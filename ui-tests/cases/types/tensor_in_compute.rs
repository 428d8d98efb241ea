//! TT0107: a compute kernel takes an interleaved tensor.

use tt_kernel::prelude::*;

#[compute]
fn work(x: Input<Bf16>, mut a: Consumer<Bf16>) {
    a.wait(x.pages()).pop();
}

fn main() {}
