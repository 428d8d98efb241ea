//! TT0201: a window in an `Option` that only some paths close.

use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = if n > 0 { Some(a.wait(1)) } else { None };
    if let Some(window) = window
        && n > 1
    {
        window.pop();
    }
}

fn main() {}
