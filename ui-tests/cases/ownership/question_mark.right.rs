use tt_kernel::prelude::*;

#[device]
pub fn skip(a: &mut Consumer<Bf16>, left: u32) -> Option<u32> {
    let left = left.checked_sub(1)?;
    let window = a.wait(1);
    window.pop();
    Some(left)
}
