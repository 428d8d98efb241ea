use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Consumer<Bf16>) -> (u32, Waited<'_, Bf16>) {
    (1, a.wait(1))
}

#[writer]
fn write(mut a: Consumer<Bf16>) {
    let (pages, w) = take(&mut a);
    dprint!("{pages} of {}", w.len());
    w.pop();
}
