//! TT0201: `wait` is called as in Metalium, for its effect alone.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    a.wait(1);
}

fn main() {}
