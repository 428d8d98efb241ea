//! TT0201: `filter` may drop the window in an `Option`.

use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = (n > 0).then(|| a.wait(1));
    if let Some(window) = window.filter(|_| n > 1) {
        window.pop();
    }
}

fn main() {}
