//! TT0105: both ends of a `Local` are opened through the whole.

use tt_kernel::prelude::*;

#[compute]
fn work(mut sum: Local<F32>) {
    sum.reserve(1).push();
    let old = sum.wait(1);
    let new = sum.reserve(1);
    old.pop();
    new.push();
    sum.wait(1).pop();
}

fn main() {}
