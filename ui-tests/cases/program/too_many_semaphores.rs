//! TT0311: a core has sixteen semaphores.

#[tt_kernel::program]
#[allow(clippy::too_many_arguments)]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(
        _s0: Semaphore, _s1: Semaphore, _s2: Semaphore, _s3: Semaphore,
        _s4: Semaphore, _s5: Semaphore, _s6: Semaphore, _s7: Semaphore,
        _s8: Semaphore, _s9: Semaphore, _s10: Semaphore, _s11: Semaphore,
        _s12: Semaphore, _s13: Semaphore, _s14: Semaphore, _s15: Semaphore,
        _s16: Semaphore,
    ) {
        dprint!("ready");
    }
}

fn main() {}
