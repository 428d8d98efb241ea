//! TT0201: a window is bound to `_`.

use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let _ = a.wait(1);
}

fn main() {}
