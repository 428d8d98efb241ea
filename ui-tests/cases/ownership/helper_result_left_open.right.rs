use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Consumer<Bf16>) -> Waited<'_, Bf16> {
    a.wait(1)
}

#[writer]
fn write(noc: Noc1, y: Output<Bf16>, mut a: Consumer<Bf16>) {
    let w = take(&mut a);
    noc.write(&w[0], y.page(0));
    noc.write_barrier();
    w.pop();
}
