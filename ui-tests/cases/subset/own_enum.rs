//! TT0101: an enum without `#[device]`.

use tt_kernel::prelude::*;

pub enum Mode {
    Sum,
    Scale(u32),
}

#[reader]
fn read(n: u32) {
    if let Mode::Scale(by) = Mode::Scale(n) {
        dprint!("{by}");
    }
}

fn main() {}
