//! TT0101: `..` in a struct.

use tt_kernel::prelude::*;

#[reader]
fn read(peer: Core) {
    let m = Core { x: 0, ..peer };
    dprint!("{m}");
}

fn main() {}
