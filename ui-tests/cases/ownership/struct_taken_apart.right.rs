use tt_kernel::prelude::*;

#[tt_kernel::program(buffers(a = 2))]
pub mod program {
    use super::{Bf16, Consumer, Producer, Waited, dprint};

    #[device]
    struct Held<'a> {
        window: Waited<'a, Bf16>,
        tag: u32,
    }

    #[device]
    fn finish(held: Held<'_>) {
        let Held { tag, window } = held;
        window.pop();
        dprint!("{}", tag);
    }

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        a.reserve(1).push();
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        finish(Held { window: a.wait(1), tag: 7 });
    }
}
