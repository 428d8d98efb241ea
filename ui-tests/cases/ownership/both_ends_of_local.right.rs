use tt_kernel::prelude::*;

#[compute]
fn work(mut sum: Local<F32>) {
    sum.reserve(1).push();
    let old = sum.consumer.wait(1);
    let new = sum.producer.reserve(1);
    old.pop();
    new.push();
    sum.wait(1).pop();
}
