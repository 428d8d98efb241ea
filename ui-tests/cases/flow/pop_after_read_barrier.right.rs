use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
    w.pop();
}
