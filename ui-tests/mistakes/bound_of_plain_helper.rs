use tt_kernel::prelude::*;

#[device]
trait Size {
    fn size(&self) -> u32;
}

#[device]
fn twice<T: Size>(value: T) -> u32 {
    2 * value.size()
}

#[reader]
pub fn read(n: u32) {
    dprint!("{}", twice(n));
}

fn main() {}
