//! TT0201: `map` drops the window in an `Option`.

use tt_kernel::prelude::*;

#[compute]
fn math(mut a: Option<Consumer<Bf16>>) {
    let window = a.as_mut().map(|a| a.wait(1));
    let _ = window.map(|window| {
        dprint!("{}", window.len());
        1
    });
}

fn main() {}
