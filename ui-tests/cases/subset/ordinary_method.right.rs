use tt_kernel::prelude::*;

#[device]
struct Size {
    rows: u32,
}

#[device]
impl Size {
    fn tiles(&self) -> u32 {
        self.rows / 32
    }
}

#[reader]
fn read(size: Size) {
    dprint!("{}", size.tiles());
}
