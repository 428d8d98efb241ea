use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let mut w = a.wait(2);
    w.grow_to(4);
    w.pop();
}
