//! TT0504: the sums take in the padding of a ragged tile.

#[tt_kernel::program(buffers(a = 1, ones = 1, c = 1), tensors(x.pages() == 1, y.shape() == (1, x.shape().1, 1)))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut a: Producer<Bf16>, mut ones: Producer<Bf16>) {
        let (mut tile, mut scaler) = (a.reserve(1), ones.reserve(1));
        fill_scaler(noc, &mut scaler[0], 1.0);
        noc.read(x.page(0), &mut tile[0]);
        noc.read_barrier();
        tile.push();
        scaler.push();
    }

    #[compute]
    fn sum(mut regs: DstRegs, mut a: Consumer<Bf16>, mut ones: Consumer<Bf16>, mut c: Producer<Bf16>) {
        let (tile, scaler, mut sums) = (a.wait(1), ones.wait(1), c.reserve(1));
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&tile[0], &scaler[0]);
        let dst = dst.commit();
        dst[0].pack(&mut sums[0]);
        dst.release();
        tile.pop();
        scaler.pop();
        sums.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut c: Consumer<Bf16>) {
        let sums = c.wait(1);
        noc.write(&sums[0], y.page(0));
        noc.write_barrier();
        sums.pop();
    }
}

fn main() {}
