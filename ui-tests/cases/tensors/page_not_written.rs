//! TT0406: the writer skips the last page of each block.

#[tt_kernel::program(buffers(a = 8), tensors(y.shape() == x.shape(), work.end <= x.pages()))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut a: Producer<Bf16>) {
        for first in work.step_by(4) {
            let count = (work.end - first).min(4);
            let mut block = a.reserve(4);
            for i in 0..count {
                noc.read(x.page(first + i), &mut block[i]);
            }
            noc.read_barrier();
            block.push();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut a: Consumer<Bf16>) {
        for first in work.step_by(4) {
            let count = (work.end - first).min(4);
            let block = a.wait(4);
            for i in 0..count - 1 {
                noc.write(&block[i], y.page(first + i));
            }
            noc.write_barrier();
            block.pop();
        }
    }
}

fn main() {}
