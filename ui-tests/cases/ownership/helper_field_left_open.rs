//! TT0201: one field of a helper's tuple is closed.

use tt_kernel::prelude::*;

#[device]
fn take<'a>(a: &'a mut Producer<Bf16>, b: &'a mut Consumer<Bf16>) -> (Reserved<'a, Bf16>, Waited<'a, Bf16>) {
    (a.reserve(1), b.wait(1))
}

#[writer]
fn write(mut a: Producer<Bf16>, mut b: Consumer<Bf16>) {
    let both = take(&mut a, &mut b);
    both.0.push();
}

fn main() {}
