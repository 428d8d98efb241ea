//! Row 15: layer norm and RMS norm of rows that fit L1, with a weight and a bias for each column.
//!
//! Only layer norm takes away the mean. RMS norm has no buffers for that, and goes on with the input's.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

const BLOCK: u32 = 2;
const EPSILON: f32 = 1.0 / 1024.0;

#[tt_kernel::program(
    args(is_centred: bool),
    buffers(
        ones = 1, epsilon = 1, weights = blocks * BLOCK, biases = blocks * BLOCK, input = blocks * BLOCK,
        means = if is_centred { 1 } else { 0 }, centred = if is_centred { blocks * BLOCK } else { 0 },
        squares = blocks * BLOCK, variances = 1, factors = 1, partial = 2 * BLOCK, output = 2 * BLOCK,
    )
)]
mod norm {
    use tt_kernel::prelude::*;

    use super::{BLOCK, EPSILON};
    use crate::steps::{emit, map_block, push_scaler, read_block, write_block};

    #[device]
    struct Filled {
        ones: Producer<Bf16>,
        epsilon: Producer<Bf16>,
        weights: Producer<Bf16>,
        biases: Producer<Bf16>,
        input: Producer<Bf16>,
    }

    #[reader]
    #[requires(blocks > 0)]
    fn read(noc: Noc0, x: Input<Bf16>, gamma: Input<Bf16>, beta: Input<Bf16>, blocks: u32, work: Span, mut to: Filled) {
        push_scaler(noc, 1.0, &mut to.ones);
        let mut epsilon = to.epsilon.reserve(1);
        for row in 0..32 {
            noc.store(&mut epsilon[0], tile_index(row, 0), EPSILON);
        }
        epsilon.push();
        for row in work {
            for block in 0..blocks {
                read_block(noc, x, (row * blocks + block) * BLOCK, BLOCK, BLOCK, &mut to.input);
            }
            // These are needed last, so compute starts without them.
            if row == work.start {
                for block in 0..blocks {
                    read_block(noc, gamma, block * BLOCK, BLOCK, BLOCK, &mut to.weights);
                    read_block(noc, beta, block * BLOCK, BLOCK, BLOCK, &mut to.biases);
                }
            }
        }
    }

    /// The mean of each row of the `width` tiles that `tiles` grows to, as they arrive.
    #[device]
    fn average(
        regs: &mut DstRegs,
        tiles: &mut Waited<'_, Bf16>,
        width: u32,
        ones: &Front<Bf16>,
        to: &mut Producer<Bf16>,
    ) {
        let dst = regs.acquire();
        for column in 0..width {
            tiles.grow_to(column + 1);
            dst[0].reduce_sum_row(&tiles[column], ones);
        }
        dst[0].mul_scalar(1.0 / (32 * width) as f32);
        emit(dst, to);
    }

    #[device]
    struct Buffers {
        ones: Consumer<Bf16>,
        epsilon: Consumer<Bf16>,
        weights: Consumer<Bf16>,
        biases: Consumer<Bf16>,
        input: Consumer<Bf16>,
        means: Option<Local<Bf16>>,
        centred: Option<Local<Bf16>>,
        squares: Local<Bf16>,
        variances: Local<Bf16>,
        factors: Local<Bf16>,
        partial: Local<Bf16>,
        output: Producer<Bf16>,
    }

    #[compute]
    fn normalize(mut regs: DstRegs, blocks: u32, work: Span, mut buffers: Buffers) {
        let regs = &mut regs;
        let width = blocks * BLOCK;
        let ones = buffers.ones.wait(1);
        let epsilon = buffers.epsilon.wait(1);
        let mut gamma = buffers.weights.wait(0);
        let mut beta = buffers.biases.wait(0);
        for _ in work {
            let source = if let (Some(means), Some(centred)) = (&mut buffers.means, &mut buffers.centred) {
                let mut x = buffers.input.wait(0);
                average(regs, &mut x, width, &ones[0], &mut means.producer);
                let mean = means.wait(1);
                for _ in 0..blocks {
                    map_block(regs, BLOCK, BLOCK, &mut centred.producer, |slot, i| slot.sub_bcast_col(&x[i], &mean[0]));
                    x.pop_first(BLOCK);
                }
                mean.pop();
                x.pop();
                &mut centred.consumer
            } else {
                &mut buffers.input
            };

            let mut x = source.wait(0);
            for block in 0..blocks {
                let first = block * BLOCK;
                x.grow_to(first + BLOCK);
                let squares = &mut buffers.squares.producer;
                map_block(regs, BLOCK, BLOCK, squares, |slot, i| slot.mul(&x[first + i], &x[first + i]));
            }
            let mut squares = buffers.squares.consumer.wait(0);
            average(regs, &mut squares, width, &ones[0], &mut buffers.variances.producer);
            squares.pop();

            let variance = buffers.variances.wait(1);
            let dst = regs.acquire();
            dst[0].add(&variance[0], &epsilon[0]);
            dst[0].rsqrt();
            emit(dst, &mut buffers.factors.producer);
            variance.pop();

            let factor = buffers.factors.wait(1);
            let partial = &mut buffers.partial;
            for block in 0..blocks {
                let first = block * BLOCK;
                map_block(regs, BLOCK, BLOCK, &mut partial.producer, |slot, i| {
                    slot.mul_bcast_col(&x[first + i], &factor[0]);
                });
                gamma.grow_to(gamma.len().max(first + BLOCK));
                let normal = partial.consumer.wait(BLOCK);
                map_block(regs, BLOCK, BLOCK, &mut partial.producer, |slot, i| {
                    slot.mul_bcast_row(&normal[i], &gamma[first + i]);
                });
                normal.pop();
                beta.grow_to(beta.len().max(first + BLOCK));
                let weighted = partial.consumer.wait(BLOCK);
                map_block(regs, BLOCK, BLOCK, &mut buffers.output, |slot, i| {
                    slot.add_bcast_row(&weighted[i], &beta[first + i]);
                });
                weighted.pop();
            }
            factor.pop();
            x.pop();
        }
        beta.pop();
        gamma.pop();
        epsilon.pop();
        ones.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, blocks: u32, work: Span, mut output: Consumer<Bf16>) {
        for block in work.start * blocks..work.end * blocks {
            write_block(noc, y, block * BLOCK, BLOCK, BLOCK, &mut output);
        }
        noc.write_barrier();
    }
}

fn run(device: &Device, is_centred: bool) -> Result<Export> {
    let [rows, columns] = [96, 128];
    let values: Vec<_> = floats(15, rows * columns).iter().map(|x| x + 1.0).collect();
    let weights = floats(16, columns);
    let biases = floats(17, columns);
    let x = &device.upload(&values, [rows, columns])?;
    let gamma = &device.upload(&weights, [1, columns])?;
    let beta = &device.upload(&biases, [1, columns])?;
    let mut y = device.alloc([rows, columns])?;
    let blocks = x.page_columns() / BLOCK;
    let args = norm::Args { x, gamma, beta, y: &mut y, is_centred, blocks, work: split(x.page_rows()) };
    let export = record(device, args.on(Cores::grid(2, 1)))?;

    let mut reference = Vec::new();
    for row in values.chunks(columns) {
        let row = row.iter().copied().map(f64::from);
        let mean = if is_centred { row.clone().sum::<f64>() / columns as f64 } else { 0.0 };
        let variance = row.clone().map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64;
        let normal = row.map(|x| (x - mean) / (variance + f64::from(EPSILON)).sqrt());
        let affine = weights.iter().zip(&biases);
        reference.extend(normal.zip(affine).map(|(x, (&weight, &bias))| x * f64::from(weight) + f64::from(bias)));
    }
    assert_close(&device.download(&y)?, &reference, 0.06);
    Ok(export)
}

pub fn layer(device: &Device) -> Result<Export> {
    run(device, true)
}

pub fn rms(device: &Device) -> Result<Export> {
    run(device, false)
}
