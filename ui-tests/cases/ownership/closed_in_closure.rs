//! TT0201: a window that only a closure would close.

use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = a.wait(1);
    (n > 0).then(|| window.pop());
}

fn main() {}
