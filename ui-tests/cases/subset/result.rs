//! TT0101: `Result`.

use tt_kernel::prelude::*;

#[reader]
fn read(n: u32) {
    let _halved: Result<u32, ()> = Ok(n / 2);
}

fn main() {}
