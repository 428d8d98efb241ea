use tt_kernel::prelude::*;

#[writer]
fn write(mut a: Consumer<Bf16>, mode: u32) {
    let w = a.wait(1);
    match mode {
        0 => w.pop(),
        _ => panic!("no such mode"),
    }
}
