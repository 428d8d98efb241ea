use tt_kernel::prelude::*;

#[device]
trait Size {
    fn size(&self) -> u32;
}

#[device]
pub struct Step(u32);

#[device]
impl Step {
    fn times<T: Size>(&self, value: T) -> u32 {
        self.0 * value.size()
    }
}

#[reader]
pub fn read(step: Step, n: u32) {
    dprint!("{}", step.times(n));
}

fn main() {}
