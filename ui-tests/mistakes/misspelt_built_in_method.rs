use tt_kernel::prelude::*;

#[reader]
pub fn read(mut a: Producer<Bf16>) {
    let w = a.reserv(1);
    w.push();
}

fn main() {}
