use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let depth = a.depth();
    let w = a.wait(1);
    dprint!("1 of {depth}");
    w.pop();
}
