//! Row 9: adds one row to every row of a sharded tensor. Each tile of that row is fetched once, and serves a whole
//! column of the shard, so the results are packed out of order.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result, Sharding};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(row = block))]
#[requires(block > 0, x.page_columns() % block == 0, x.shape() == y.shape())]
mod add_row {
    use tt_kernel::prelude::*;

    use crate::steps::read_block;

    #[reader]
    fn read(noc: Noc0, x: Shard<Input<Bf16>>, bias: Input<Bf16>, block: u32, mut row: Producer<Bf16>) {
        for column in (0..x.page_columns()).step_by(block as usize) {
            read_block(noc, bias, x.first_column() + column, block, block, &mut row);
        }
    }

    #[compute]
    fn add(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>, mut row: Consumer<Bf16>) {
        let slots = regs.len();
        for column in 0..x.page_columns() {
            let addend = row.wait(1);
            for first in (0..x.page_rows()).step_by(slots as usize) {
                let count = slots.min(x.page_rows() - first);
                let dst = regs.acquire();
                for i in 0..count {
                    dst[i].add_bcast_row(&x[(first + i) * x.stride() + column], &addend[0]);
                }
                let dst = dst.commit();
                for i in 0..count {
                    dst[i].pack(&mut y[(first + i) * x.stride() + column]);
                }
                dst.release();
            }
            addend.pop();
        }
    }
}

pub fn run(device: &Device) -> Result<Export> {
    // Ten rows of tiles on each core: one full DST, and a short one.
    let [height, width] = [640, 256];
    let sharding = Sharding::block(Cores::grid(2, 2));
    let values = floats(9, height * width);
    let addends = floats(10, width);
    let x = &device.upload_to(&values, [height, width], sharding)?;
    let bias = &device.upload(&addends, [1, width])?;
    let mut y = device.alloc_in([height, width], sharding)?;
    let export = record(device, add_row::Args { x, bias, y: &mut y, block: 2 }.on(sharding.cores))?;

    let sums = values.iter().zip(addends.iter().cycle()).map(|(x, addend)| f64::from(*x) + f64::from(*addend));
    assert_close(&device.download(&y)?, &sums.collect::<Vec<_>>(), 1.0 / 256.0);
    Ok(export)
}
