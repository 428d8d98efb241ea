use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>, one: bool) {
    for w in [a.wait(1), b.wait(1)] {
        w.pop();
        if one {
            dprint!("popped");
        }
    }
}
