use tt_kernel::prelude::*;

#[writer]
fn send(noc: Noc1, fabric: Fabric, y: InOut<Bf16>, mut a: Consumer<Bf16>) {
    let next = fabric.locate(fabric.mesh(), ChipCoord::new(0, 1));
    let mut link = fabric.connect(noc, Direction::East, 0);
    for page in 0..y.pages() {
        let w = a.wait(1);
        link.slot().write(next, &w[0], y.page(page));
        noc.flush();
        w.pop();
    }
    link.close();
}
