use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let mut w = a.wait(2);
    w.pop_first(1);
    w.pop();
}
