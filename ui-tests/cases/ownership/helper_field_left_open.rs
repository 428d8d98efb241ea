//! TT0201: one field of a helper's tuple is closed.

use tt_kernel::prelude::*;

#[device]
fn take(a: &mut Local<Bf16>) -> (Reserved<'_, Bf16>, Waited<'_, Bf16>) {
    (a.producer.reserve(1), a.consumer.wait(1))
}

#[writer]
fn write(mut a: Local<Bf16>) {
    let both = take(&mut a);
    both.0.push();
}

fn main() {}
