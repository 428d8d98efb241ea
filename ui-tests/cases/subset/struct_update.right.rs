use tt_kernel::prelude::*;

#[reader]
fn read(peer: Core) {
    let m = Core { x: 0, y: peer.y };
    dprint!("{m}");
}
