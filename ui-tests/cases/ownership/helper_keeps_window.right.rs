use tt_kernel::prelude::*;

#[device]
pub fn store(noc: Noc1, y: Output<Bf16>, w: Waited<'_, Bf16>) {
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
    w.pop();
}
