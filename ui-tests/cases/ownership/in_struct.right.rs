use tt_kernel::prelude::*;

#[device]
struct Pending<'a> {
    window: Waited<'a, Bf16>,
    index: u32,
}

#[compute]
fn math(mut a: Consumer<Bf16>) {
    let pending = Pending { window: a.wait(1), index: 0 };
    dprint!("{}", pending.index);
    pending.window.pop();
}
