use tt_kernel::prelude::*;

#[device]
fn clear<F: Plain>(noc: Noc0, tile: &mut Back<F>) {
    noc.zero(tile);
    noc.read_barrier();
}

#[reader]
pub fn read(noc: Noc0, mut a: Producer<Bfp8>) {
    let mut tile = a.reserve(1);
    clear(noc, &mut tile[0]);
    tile.push();
}

fn main() {}
