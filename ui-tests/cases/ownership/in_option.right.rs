use tt_kernel::prelude::*;

#[compute]
fn math(n: u32, mut a: Consumer<Bf16>) {
    let window = if n > 0 { Some(a.wait(1)) } else { None };
    if let Some(window) = window {
        window.pop();
    }
}
