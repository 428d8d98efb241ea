//! TT0312: a count comes from data, with no stated range. The lint makes the warning an error.

#[deny(deprecated)]
#[tt_kernel::program(buffers(counts(depth = 1, width = 8), a = 4))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Row<U32>>, mut counts: Scratch<Row<U32>>, mut a: Local<Bf16>) {
        noc.read(x.page(0), &mut counts[0]);
        noc.read_barrier();
        let count = counts[0].load(0);
        a.reserve(count).push();
        a.wait(count).pop();
    }
}

fn main() {}
