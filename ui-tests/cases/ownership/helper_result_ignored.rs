//! TT0201: a window from a helper is ignored.

use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Consumer<Bf16>) -> Waited<'_, Bf16> {
    a.wait(1)
}

#[writer]
fn write(mut a: Consumer<Bf16>) {
    take(&mut a);
}

fn main() {}
