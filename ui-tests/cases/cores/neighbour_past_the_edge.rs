//! TT0405: the last core of a row signals a core that is not in the launch.

#[tt_kernel::program]
#[requires(width == launch.width())]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn pass(noc: Noc0, turn: Semaphore, width: u32) {
        let here = noc.here();
        if here.x > 0 {
            turn.wait_eq(1);
        }
        if here.x < width {
            noc.increment(turn, noc.locate(Core::new(here.x + 1, here.y)), 1);
        }
        noc.atomic_barrier();
    }
}

fn main() {}
