use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = a.wait(1);
    (n > 0).then(|| dprint!("{}", window.len()));
    window.pop();
}
