//! TT0505: a sum cancels to minus one unit of its last place.

use tt_runtime::{Cores, Device, Result};

#[tt_kernel::program(buffers(pair = 2))]
mod example {
    use tt_kernel::prelude::*;

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, mut pair: Producer<Bf16>) {
        let mut tiles = pair.reserve(2);
        noc.read(x.page(0), &mut tiles[0]);
        fill_scaler(noc, &mut tiles[1], 1.0);
        noc.read_barrier();
        tiles.push();
    }

    #[compute]
    fn reduce(mut regs: DstRegs<Acc32>, mut pair: Consumer<Bf16>) {
        let tiles = pair.wait(2);
        let dst = regs.acquire();
        dst[0].reduce_sum_row(&tiles[0], &tiles[1]);
        dst.commit().release();
        tiles.pop();
    }
}

pub fn launch(device: &Device) -> Result<()> {
    let mut row = [0.0; 32];
    (row[0], row[8], row[16]) = (-1.0, -f32::EPSILON, 1.0);
    let x = &device.upload(&row, [1, 32])?;
    device.run(example::Args { x }.on(Cores::grid(1, 1)))?;
    Ok(())
}
