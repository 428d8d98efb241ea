use tt_kernel::prelude::*;

#[device]
pub struct Counter(u32);

#[device]
impl Counter {
    fn step(&mut self) {
        self.0 += 1;
    }
}

pub trait Show {
    fn show(&self) {}
}

impl Show for Counter {}

#[reader]
fn read(mut counter: Counter) {
    counter.step();
}
