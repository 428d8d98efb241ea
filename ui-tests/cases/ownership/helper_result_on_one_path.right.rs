use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Consumer<Bf16>) -> Waited<'_, Bf16> {
    a.wait(1)
}

#[writer]
pub fn write(early: bool, mut a: Consumer<Bf16>) {
    let w = take(&mut a);
    if early {
        w.pop();
        return;
    }
    w.pop();
}
