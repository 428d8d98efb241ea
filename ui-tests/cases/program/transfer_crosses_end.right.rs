#[tt_kernel::program(buffers(a = 3))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, mut a: Producer<Bf16>) {
        for _ in 0..2 {
            let mut w = a.reserve(2);
            noc.zero(&mut w[0]);
            noc.zero(&mut w[1]);
            noc.read_barrier();
            w.push_first(1);
            w.push();
        }
    }

    #[writer]
    fn write(mut a: Consumer<Bf16>) {
        for _ in 0..4 {
            a.wait(1).pop();
        }
    }
}
