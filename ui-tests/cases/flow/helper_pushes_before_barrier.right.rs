use tt_kernel::prelude::*;

#[device]
pub fn load(noc: Noc0, x: Input<Bf16>, mut w: Reserved<'_, Bf16>) {
    noc.read(x.page(0), &mut w[0]);
    noc.read_barrier();
    w.push();
}
