use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = (n > 0).then(|| a.wait(1));
    if let Some(window) = window {
        window.pop();
    }
}
