//! Row 2: a function of each element of a sharded tensor. The pages are in place, so there is no reader and no writer.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result, ShardScheme, Sharding};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program]
mod map_shards {
    use tt_kernel::prelude::*;

    #[compute]
    #[requires(x.shape() == y.shape())]
    fn apply(mut regs: DstRegs, x: Shard<Input<Bf16>>, mut y: Shard<Output<Bf16>>) {
        for tile in 0..x.page_rows() * x.stride() {
            let dst = regs.acquire();
            dst[0].copy(&x[tile]);
            dst[0].sigmoid();
            let dst = dst.commit();
            dst[0].pack(&mut y[tile]);
            dst.release();
        }
    }
}

pub fn run(device: &Device) -> Result<Export> {
    // A row of cores and a part of the next, as TT-NN chooses for six shards. The last shard is short.
    let sharding = Sharding::over(ShardScheme::Height, [Cores::grid(4, 1), Cores::row(1, 0..2)]);
    let shape = [11 * 32, 64];
    let values = floats(2, shape[0] * shape[1]);
    let x = &device.upload_to(&values, shape, sharding)?;
    let mut y = device.alloc_in(shape, sharding)?;
    let export = record(device, map_shards::Args { x, y: &mut y }.on(sharding.rectangles()))?;

    let reference: Vec<_> = values.iter().map(|x| 1.0 / (1.0 + (-f64::from(*x)).exp())).collect();
    assert_close(&device.download(&y)?, &reference, 1.0 / 256.0);
    Ok(export)
}
