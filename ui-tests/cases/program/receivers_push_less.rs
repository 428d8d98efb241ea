//! TT0301: the kernel of some cores pushes too few pages.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader(when = core.x == 0)]
    fn send(tiles: u32, mut a: Producer<Bf16>) {
        for _ in 0..tiles {
            a.reserve(1).push();
        }
    }

    #[reader(when = core.x > 0)]
    fn receive(tiles: u32, mut a: Producer<Bf16>) {
        for _ in 1..tiles {
            a.reserve(1).push();
        }
    }

    #[compute]
    fn sum(tiles: u32, mut a: Consumer<Bf16>) {
        for _ in 0..tiles {
            a.wait(1).pop();
        }
    }
}

fn main() {}
