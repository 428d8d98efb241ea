use tt_kernel::prelude::*;

#[compute]
fn math(mut a: Option<Consumer<Bf16>>) {
    let window = a.as_mut().map(|a| a.wait(1));
    let _ = window.map(|window| {
        window.pop();
        1
    });
}
