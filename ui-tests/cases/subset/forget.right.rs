use tt_kernel::prelude::*;

#[reader]
fn read(mut a: Consumer<Bf16>) {
    let w = a.wait(1);
    w.pop();
}
