//! TT0101: a method whose `impl` lacks `#[device]`.

use tt_kernel::prelude::*;

#[device]
struct Size {
    rows: u32,
}

impl Size {
    fn tiles(&self) -> u32 {
        self.rows / 32
    }
}

#[reader]
fn read(size: Size) {
    dprint!("{}", size.tiles());
}

fn main() {}
