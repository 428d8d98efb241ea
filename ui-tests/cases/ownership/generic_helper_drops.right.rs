use tt_kernel::prelude::*;

#[device]
pub fn pick<T>(first: bool, a: T, b: T) -> T {
    if first { a } else { b }
}

#[writer]
pub fn write(first: bool, mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
    pick(first, &mut a, &mut b).wait(1).pop();
}
