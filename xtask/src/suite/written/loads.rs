//! A program that its data steer, and that is safe because it states their ranges.

use tt_export::Export;
use tt_kernel::Core;
use tt_runtime::{Device, Result};

use super::floats;

#[tt_kernel::program(buffers(plans(depth = 1, width = 8), tiles = 2, sum = 1), allow(TT0312))]
mod bag {
    use tt_kernel::prelude::*;

    /// A plan is a count, and then that many page numbers.
    #[reader]
    fn gather(
        noc: Noc0,
        plan: Input<Row<U32>>,
        x: Input<Bf16>,
        mut plans: Producer<Row<U32>>,
        mut tiles: Producer<Bf16>,
    ) {
        let mut row = plans.reserve(1);
        noc.read(plan.page(0), &mut row[0]);
        noc.read_barrier();
        let count = row[0].load_in(0, 1..=4);
        let mut pages = [0; 4];
        for entry in 0..4 {
            pages[entry as usize] = row[0].load_in(1 + entry, 0..x.pages());
        }
        row.push();
        for entry in 0..count {
            let mut tile = tiles.reserve(1);
            noc.read(x.page(pages[entry as usize]), &mut tile[0]);
            noc.read_barrier();
            tile.push();
        }
    }

    #[compute]
    fn add(mut regs: DstRegs, mut plans: Consumer<Row<U32>>, mut tiles: Consumer<Bf16>, mut sum: Producer<Bf16>) {
        let row = plans.wait(1);
        let count = row[0].load_in(0, 1..=4);
        row.pop();
        let mut result = sum.reserve(1);
        let dst = regs.acquire();
        dst[0].fill(0.0);
        for _ in 0..count {
            let tile = tiles.wait(1);
            dst[0].add_tile(&tile[0]);
            tile.pop();
        }
        let dst = dst.commit();
        dst[0].pack(&mut result[0]);
        dst.release();
        result.push();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, mut sum: Consumer<Bf16>) {
        let tile = sum.wait(1);
        noc.write(&tile[0], y.page(0));
        noc.write_barrier();
        tile.pop();
    }
}

/// Ids that pick pages, and a count that two kernels share.
pub fn stated_ranges(device: &Device) -> Result<Export> {
    let values: Vec<_> = floats(6 * 1024).into_iter().map(|value| value.abs().ceil()).collect();
    let plan = device.upload(&[3, 5, 0, 2, 1, 0, 0, 0], [1, 8])?;
    let x = device.upload(&values, [6 * 32, 32])?;
    let mut y = device.alloc([32, 32])?;
    let (export, _) = Export::with_run(device, bag::Args { plan: &plan, x: &x, y: &mut y }.on(Core::new(0, 0)))?;
    let expected: Vec<f32> = (0..1024).map(|at| [5, 0, 2].iter().map(|page| values[1024 * page + at]).sum()).collect();
    assert_eq!(device.download(&y)?, expected);
    Ok(export)
}
