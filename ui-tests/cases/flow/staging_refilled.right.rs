use tt_kernel::prelude::*;

#[reader]
fn read(noc: Noc0, x: Input<Bf16>, y: Output<Bf16>, work: Span, mut stage: Scratch<Bf16>) {
    for tile in work {
        noc.read(x.page(tile), &mut stage[0]);
        noc.read_barrier();
        noc.write(&stage[0], y.page(tile));
        noc.flush();
    }
    noc.write_barrier();
}
