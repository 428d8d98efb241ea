//! TT0101: `@` in a pattern.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    match n {
        m @ 1..=4 => dprint!("{m}"),
        _ => dprint!("many"),
    }
}

fn main() {}
