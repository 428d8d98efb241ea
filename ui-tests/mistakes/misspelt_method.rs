use tt_kernel::prelude::*;

#[device]
pub struct Step(u32);

#[device]
impl Step {
    fn times(&self, n: u32) -> u32 {
        self.0 * n
    }
}

#[reader]
pub fn read(step: Step) {
    dprint!("{}", step.time(2));
}

fn main() {}
