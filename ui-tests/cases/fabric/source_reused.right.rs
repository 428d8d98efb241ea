use tt_kernel::prelude::*;

#[writer]
fn send(noc: Noc1, fabric: Fabric, x: Input<Bf16>, y: InOut<Bf16>, mut staging: Scratch<Bf16>) {
    let mut link = fabric.connect(noc, Direction::East, 0);
    for page in 0..2 {
        noc.read(x.page(page), &mut staging[0]);
        noc.read_barrier();
        link.slot().write(fabric.hops(1), &staging[0], y.page(page));
        noc.flush();
    }
    link.close();
}
