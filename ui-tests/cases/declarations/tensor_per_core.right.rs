use tt_kernel::prelude::*;

#[reader]
fn read(x: Input<Bf16>) {
    dprint!("{}", x.pages());
}
