use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    a.wait(1).pop();
}
