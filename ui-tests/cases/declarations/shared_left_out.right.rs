mod library {
    use tt_kernel::prelude::*;

    #[writer]
    pub fn signal(done: Semaphore) {
        done.set(1);
    }
}

#[tt_kernel::program]
mod example {
    use tt_kernel::prelude::*;

    #[writer]
    pub use super::library::signal;

    #[reader]
    fn read(done: Semaphore) {
        done.set(1);
    }
}
