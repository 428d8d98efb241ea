//! TT0102: one name is scratch and a circular buffer.

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(_a: Scratch<Bf16>) {
        dprint!("ready");
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        a.wait(1).pop();
    }
}

fn main() {}
