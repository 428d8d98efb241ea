use tt_kernel::prelude::*;

#[device]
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
