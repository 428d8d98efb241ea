mod library {
    use tt_kernel::prelude::*;

    #[writer]
    pub fn drain(count: u32, mut a: Consumer<Bf16>) {
        for _ in 0..count {
            a.wait(1).pop();
        }
    }
}

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    pub use super::library::drain;

    #[reader]
    fn read(count: u32, mut a: Producer<Bf16>) {
        for _ in 0..count {
            a.reserve(1).push();
        }
    }
}
