use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    w.pop();
}
