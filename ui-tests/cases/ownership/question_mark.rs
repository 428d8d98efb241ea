//! TT0201: `?` leaves with a window open.

use tt_kernel::prelude::*;

#[device]
pub fn skip(a: &mut Consumer<Bf16>, left: u32) -> Option<u32> {
    let window = a.wait(1);
    let left = left.checked_sub(1)?;
    window.pop();
    Some(left)
}

fn main() {}
