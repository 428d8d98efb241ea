use tt_kernel::prelude::*;

pub trait Room {
    fn room(self) -> u32;
}

impl<P: Page> Room for Producer<P> {
    fn room(self) -> u32 {
        1
    }
}

#[reader]
pub fn show(tiles: Producer<Bf16>) {
    dprint!("{}", tiles.depth());
}
