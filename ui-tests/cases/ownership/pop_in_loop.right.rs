use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, tiles: u32) {
    let mut w = a.wait(tiles);
    for _ in 0..tiles {
        w.pop_first(1);
    }
    w.pop();
}
