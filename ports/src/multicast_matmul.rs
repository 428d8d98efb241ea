//! Row 18: `relu(x * y + bias)` on a grid. Blocks of `x` go along its rows, and those of `y` and the bias down its
//! columns. The packer adds up the steps in the memory of the output.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result};

use crate::blocks::{Blocks, product, small_floats};
use crate::common::{assert_close, record};

#[tt_kernel::program(buffers(
    a = 2 * blocks.height * blocks.inner,
    b = 2 * blocks.inner * blocks.width,
    biases = blocks.width,
    output = blocks.parts() * blocks.part(),
    sums(depth = blocks.parts() * blocks.part(), shares = output),
))]
#[requires(blocks.is_valid(), grid == launch)]
mod grid_matmul {
    use tt_kernel::prelude::*;

    use crate::blocks::{Blocks, load, store};

    #[reader(when = core.x == 0)]
    fn send_x(
        noc: Noc0,
        x: Input<Bf16>,
        grid: Cores,
        blocks: Blocks,
        mut a: Producer<Bf16>,
        a_ready: Semaphore,
        a_sent: Semaphore,
    ) {
        let Blocks { height, steps, inner, .. } = blocks;
        let row = noc.here().y;
        let receivers = noc.cover(Cores::row(row, 0..grid.width()));
        for step in 0..steps {
            let mut block = a.reserve(height * inner);
            load(noc, x, (row * height, step * inner), (height, inner), &mut block);
            send_block(noc, &block, receivers, a_ready, a_sent);
            block.push();
        }
        noc.write_barrier();
    }

    #[device]
    fn receive<const N: u8>(
        noc: Noc<N>,
        buffer: &mut Producer<Bf16>,
        tiles: u32,
        sender: NocCoord<N>,
        (ready, sent): (Semaphore, Semaphore),
    ) {
        let block = buffer.reserve(tiles);
        receive_block(noc, &block, sender, ready, sent);
        block.push();
    }

    #[reader(when = core.x > 0)]
    fn receive_x(noc: Noc0, blocks: Blocks, mut a: Producer<Bf16>, a_ready: Semaphore, a_sent: Semaphore) {
        let sender = noc.locate(Core::new(0, noc.here().y));
        for _ in 0..blocks.steps {
            receive(noc, &mut a, blocks.height * blocks.inner, sender, (a_ready, a_sent));
        }
        noc.atomic_barrier();
    }

    #[writer(when = core.y == 0)]
    fn send_y(
        noc: Noc1,
        y: Input<Bf16>,
        bias: Input<Bf16>,
        z: Output<Bf16>,
        grid: Cores,
        blocks: Blocks,
        mut b: Producer<Bf16>,
        mut biases: Producer<Bf16>,
        mut output: Consumer<Bf16>,
        b_ready: Semaphore,
        b_sent: Semaphore,
    ) {
        let Blocks { width, steps, inner, .. } = blocks;
        let left = noc.here().x * width;
        let receivers = noc.cover(Cores::column(noc.here().x, 0..grid.height()));
        for step in 0..steps {
            let mut block = b.reserve(inner * width);
            load(noc, y, (step * inner, left), (inner, width), &mut block);
            send_block(noc, &block, receivers, b_ready, b_sent);
            block.push();
        }
        let mut block = biases.reserve(width);
        load(noc, bias, (0, left), (1, width), &mut block);
        send_block(noc, &block, receivers, b_ready, b_sent);
        block.push();
        store(noc, z, (0, left), &mut output, blocks);
        noc.write_barrier();
    }

    #[writer(when = core.y > 0)]
    fn receive_y(
        noc: Noc1,
        z: Output<Bf16>,
        blocks: Blocks,
        mut b: Producer<Bf16>,
        mut biases: Producer<Bf16>,
        mut output: Consumer<Bf16>,
        b_ready: Semaphore,
        b_sent: Semaphore,
    ) {
        let here = noc.here();
        let sender = noc.locate(Core::new(here.x, 0));
        for _ in 0..blocks.steps {
            receive(noc, &mut b, blocks.inner * blocks.width, sender, (b_ready, b_sent));
        }
        receive(noc, &mut biases, blocks.width, sender, (b_ready, b_sent));
        store(noc, z, (here.y * blocks.height, here.x * blocks.width), &mut output, blocks);
        noc.atomic_barrier();
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        blocks: Blocks,
        mut a: Consumer<Bf16>,
        mut b: Consumer<Bf16>,
        mut biases: Consumer<Bf16>,
        mut sums: Local<Bf16>,
        mut output: Producer<Bf16>,
    ) {
        let Blocks { height, width, steps, inner, part_height, part_width } = blocks;
        let shape = MatmulBlock { rows: part_height, inner, columns: part_width, b_stride: width };
        for step in 0..steps {
            let (left, right) = (a.wait(height * inner), b.wait(inner * width));
            for part in 0..blocks.parts() {
                let (top, first) = blocks.corner(part);
                let dst = regs.acquire();
                dst.matmul_block(&left[top * inner..], &right[first..], shape);
                let dst = dst.commit();
                let mut pages = sums.reserve(blocks.part());
                if step == 0 {
                    for slot in 0..blocks.part() {
                        dst[slot].pack(&mut pages[slot]);
                    }
                } else {
                    pages.keep();
                    for slot in 0..blocks.part() {
                        dst[slot].pack_add(&mut pages[slot]);
                    }
                }
                dst.release();
                pages.push();
            }
            if step + 1 < steps {
                for _ in 0..blocks.parts() {
                    sums.wait(blocks.part()).pop();
                }
            }
            left.pop();
            right.pop();
        }

        let bias = biases.wait(width);
        for part in 0..blocks.parts() {
            let (_, first) = blocks.corner(part);
            let totals = sums.wait(blocks.part());
            let dst = regs.acquire();
            for slot in 0..blocks.part() {
                dst[slot].add_bcast_row(&totals[slot], &bias[first + slot % part_width]);
            }
            let dst = dst.commit();
            totals.pop();
            let mut pages = output.reserve(blocks.part());
            for slot in 0..blocks.part() {
                dst[slot].pack_relu(&mut pages[slot]);
            }
            dst.release();
            pages.push();
        }
        bias.pop();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    const ROWS: usize = 128;
    const INNER: usize = 192;
    const COLUMNS: usize = 256;
    let grid = Cores::grid(2, 2);
    let blocks = Blocks { height: 2, width: 4, steps: 3, inner: 2, part_height: 1, part_width: 4 };
    let left = small_floats(1, ROWS * INNER);
    let right = small_floats(2, INNER * COLUMNS);
    let biases = small_floats(3, COLUMNS);
    let x = &device.upload(&left, [ROWS, INNER])?;
    let y = &device.upload(&right, [INNER, COLUMNS])?;
    let bias = &device.upload(&biases, [1, COLUMNS])?;
    let mut z = device.alloc([ROWS, COLUMNS])?;
    let export = record(device, grid_matmul::Args { x, y, bias, z: &mut z, grid, blocks }.on(grid))?;

    let sums = product(&left, &right, INNER).into_iter().zip(biases.iter().cycle());
    let reference: Vec<_> = sums.map(|(sum, bias)| (sum + f64::from(*bias)).max(0.0)).collect();
    assert_close(&device.download(&z)?, &reference, 0.03);
    Ok(export)
}
