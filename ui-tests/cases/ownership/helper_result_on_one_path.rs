//! TT0201: only one path pops a helper's window.

use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Consumer<Bf16>) -> Waited<'_, Bf16> {
    a.wait(1)
}

#[writer]
pub fn write(early: bool, mut a: Consumer<Bf16>) {
    let w = take(&mut a);
    if early {
        return;
    }
    w.pop();
}

fn main() {}
