use tt_kernel::prelude::*;

#[writer]
fn write(noc: Noc1, x: Shard<Input<Bf16>>, y: Output<Bf16>) {
    noc.write(&x[0], y.page(0));
    noc.write_barrier();
}
