use tt_kernel::prelude::*;

#[compute]
fn work(x: Shard<Input<Bf16>>, mut a: Consumer<Bf16>) {
    a.wait(x.pages()).pop();
}
