//! TT0101: a guard on a choice that binds a variable.

use tt_kernel::prelude::*;

#[reader]
fn read(size: (u32, u32)) {
    match size {
        (m, 1) | (1, m) if m > 4 => dprint!("{m}"),
        _ => dprint!("a matrix"),
    }
}

fn main() {}
