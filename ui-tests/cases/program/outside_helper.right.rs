mod library {
    use tt_kernel::prelude::*;

    const BLOCK: u32 = 2;

    #[device]
    pub fn give<const BLOCKS: u32>(to: &mut Producer<Bf16>) {
        for _ in 0..BLOCKS {
            to.reserve(BLOCK).push();
        }
    }
}

#[tt_kernel::program(buffers(a = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(mut a: Producer<Bf16>) {
        super::library::give::<3>(&mut a);
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..6 {
            a.wait(1).pop();
        }
    }
}
