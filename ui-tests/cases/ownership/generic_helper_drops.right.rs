use tt_kernel::prelude::*;

#[device]
pub fn first<T>(a: T, _b: T) -> T {
    a
}

#[writer]
pub fn write(mut a: Consumer<Bf16>, mut b: Consumer<Bf16>) {
    a.wait(first(1, 2)).pop();
    b.wait(1).pop();
}
