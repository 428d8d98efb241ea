use tt_kernel::prelude::*;

#[device]
pub struct Step {
    pub size: u32,
}

#[reader]
pub fn read(step: Step) {
    dprint!("{}", step.size);
}
