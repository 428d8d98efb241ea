//! Row 17: a batched matmul whose running sums leave DST between steps, and wait in the memory of the output.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result};

use crate::blocks::{Blocks, product, small_floats};
use crate::common::{assert_close, record};

#[tt_kernel::program(buffers(
    a = 2 * blocks.height * blocks.inner,
    b = 2 * blocks.inner * blocks.width,
    output = blocks.parts() * blocks.part(),
    sums(depth = blocks.parts() * blocks.part(), shares = output),
))]
#[requires(blocks.is_valid())]
mod batched_matmul {
    use tt_kernel::prelude::*;

    use crate::blocks::{Blocks, load, store};

    #[reader]
    fn read(
        noc: Noc0,
        x: Input<Bf16>,
        y: Input<Bf16>,
        batches: u32,
        blocks: Blocks,
        mut a: Producer<Bf16>,
        mut b: Producer<Bf16>,
    ) {
        let Blocks { height, width, steps, inner, .. } = blocks;
        let here = noc.here();
        for batch in 0..batches {
            let top = batch * (x.page_rows() / batches) + here.y * height;
            for step in 0..steps {
                let mut left = a.reserve(height * inner);
                load(noc, x, (top, step * inner), (height, inner), &mut left);
                left.push();
                let mut right = b.reserve(inner * width);
                load(noc, y, ((batch * steps + step) * inner, here.x * width), (inner, width), &mut right);
                right.push();
            }
        }
    }

    #[device]
    fn emit(dst: Dst<'_>, tiles: u32, to: &mut Producer<Bf16>) {
        let dst = dst.commit();
        let mut pages = to.reserve(tiles);
        for slot in 0..tiles {
            dst[slot].pack(&mut pages[slot]);
        }
        dst.release();
        pages.push();
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        batches: u32,
        blocks: Blocks,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut sums: Local<Bf16>,
        mut output: Producer<Bf16>,
    ) {
        let Blocks { height, width, steps, inner, part_height, part_width } = blocks;
        for _ in 0..batches {
            for step in 0..steps {
                let (left, right) = (a.wait(height * inner), b.wait(inner * width));
                for part in 0..blocks.parts() {
                    let dst = regs.acquire();
                    if step > 0 {
                        let earlier = sums.wait(blocks.part());
                        for slot in 0..blocks.part() {
                            dst[slot].copy(&earlier[slot]);
                        }
                        earlier.pop();
                    }
                    let (top, first) = blocks.corner(part);
                    for row in 0..part_height {
                        for column in 0..part_width {
                            for k in 0..inner {
                                let factor = &right[k * width + first + column];
                                dst[row * part_width + column].matmul(&left[(top + row) * inner + k], factor);
                            }
                        }
                    }
                    if step + 1 == steps {
                        emit(dst, blocks.part(), &mut output);
                    } else {
                        if step == 0 {
                            // The writer may still be sending the last batch from these slots.
                            let mut free = output.reserve((part + 1) * blocks.part());
                            free.truncate(0);
                            free.push();
                        }
                        emit(dst, blocks.part(), &mut sums.producer);
                    }
                }
                left.pop();
                right.pop();
            }
        }
    }

    #[writer]
    fn write(noc: Noc1, z: Output<Bf16>, batches: u32, blocks: Blocks, mut output: Consumer<Bf16>) {
        let here = noc.here();
        for batch in 0..batches {
            let top = batch * (z.page_rows() / batches) + here.y * blocks.height;
            store(noc, z, (top, here.x * blocks.width), &mut output, blocks);
        }
    }
}

pub fn run(device: &Device) -> Result<Export> {
    const BATCHES: usize = 2;
    const ROWS: usize = 64;
    const INNER: usize = 96;
    const COLUMNS: usize = 256;
    let blocks = Blocks { height: 2, width: 4, steps: 3, inner: 1, part_height: 2, part_width: 2 };
    let left = small_floats(1, BATCHES * ROWS * INNER);
    let right = small_floats(2, BATCHES * INNER * COLUMNS);
    let x = &device.upload(&left, [BATCHES, ROWS, INNER])?;
    let y = &device.upload(&right, [BATCHES, INNER, COLUMNS])?;
    let mut z = device.alloc([BATCHES, ROWS, COLUMNS])?;
    let arguments = batched_matmul::Args { x, y, z: &mut z, batches: BATCHES as u32, blocks };
    let export = record(device, arguments.on(Cores::grid(2, 1)))?;

    let pairs = left.chunks(ROWS * INNER).zip(right.chunks(INNER * COLUMNS));
    let reference: Vec<_> = pairs.flat_map(|(x, y)| product(x, y, INNER)).collect();
    assert_close(&device.download(&z)?, &reference, 0.03);
    Ok(export)
}
