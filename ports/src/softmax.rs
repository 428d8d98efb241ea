//! Row 14: `softmax(scale * x + mask)` over rows that fit L1, with a mask of its own for each row of tiles.
//!
//! Tiles move in blocks. A row's last block is pushed whole even if it is short, which brings each cursor back to the
//! start of its buffer.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

const BLOCK: u32 = 2;

#[tt_kernel::program(buffers(
    ones = 1, factor = 1, input = 2 * BLOCK, masks = width.next_multiple_of(BLOCK),
    scaled = width.next_multiple_of(BLOCK), masked = width.next_multiple_of(BLOCK), maxima = 1,
    exps = width.next_multiple_of(BLOCK), inverses = 1, output = 2 * BLOCK,
))]
mod masked_softmax {
    use tt_kernel::prelude::*;
    use tt_kernel::vector::library::fast_exp;

    use super::BLOCK;
    use crate::steps::{emit, map_block, push_scaler, read_block, write_block};

    #[device]
    struct Filled {
        ones: Producer<Bf16>,
        factor: Producer<Bf16>,
        input: Producer<Bf16>,
        masks: Producer<Bf16>,
    }

    #[reader]
    #[requires(width > 0)]
    fn read(noc: Noc0, x: Input<Bf16>, mask: Input<Bf16>, scale: f32, width: u32, work: Span, mut to: Filled) {
        push_scaler(noc, 1.0, &mut to.ones);
        let mut factor = to.factor.reserve(1);
        noc.store(&mut factor[0], 0, scale);
        factor.push();
        for row in work {
            for first in (0..width).step_by(BLOCK as usize) {
                read_block(noc, x, row * width + first, BLOCK.min(width - first), BLOCK, &mut to.input);
            }
            // Every head has the same mask.
            let start = row % mask.page_rows() * width;
            for first in (0..width).step_by(BLOCK as usize) {
                read_block(noc, mask, start + first, BLOCK.min(width - first), BLOCK, &mut to.masks);
            }
        }
    }

    #[device]
    struct Buffers {
        ones: Consumer<Bf16>,
        factor: Consumer<Bf16>,
        input: Consumer<Bf16>,
        masks: Consumer<Bf16>,
        scaled: Local<Bf16>,
        masked: Local<Bf16>,
        maxima: Local<Bf16>,
        exps: Local<Bf16>,
        inverses: Local<Bf16>,
        output: Producer<Bf16>,
    }

    #[compute]
    fn normalize(mut regs: DstRegs, width: u32, work: Span, mut buffers: Buffers) {
        let regs = &mut regs;
        let padded = width.next_multiple_of(BLOCK);
        let ones = buffers.ones.wait(1);
        let factor = buffers.factor.wait(1);
        for _ in work {
            for first in (0..width).step_by(BLOCK as usize) {
                let x = buffers.input.wait(BLOCK);
                map_block(regs, BLOCK.min(width - first), BLOCK, &mut buffers.scaled.producer, |slot, i| {
                    slot.mul_bcast_scalar(&x[i], &factor[0]);
                });
                x.pop();
            }

            let mut mask = buffers.masks.wait(0);
            for first in (0..width).step_by(BLOCK as usize) {
                let x = buffers.scaled.wait(BLOCK);
                mask.grow_to(first + BLOCK);
                map_block(regs, BLOCK.min(width - first), BLOCK, &mut buffers.masked.producer, |slot, i| {
                    slot.add(&x[i], &mask[first + i]);
                });
                x.pop();
            }
            mask.pop();

            let x = buffers.masked.wait(padded);
            let dst = regs.acquire();
            for column in 0..width {
                dst[0].reduce_max_row(&x[column], &ones[0]);
            }
            emit(dst, &mut buffers.maxima.producer);
            let max = buffers.maxima.wait(1);
            for first in (0..width).step_by(BLOCK as usize) {
                map_block(regs, BLOCK.min(width - first), BLOCK, &mut buffers.exps.producer, |slot, i| {
                    slot.sub_bcast_col(&x[first + i], &max[0]);
                    slot.apply_vector(fast_exp);
                });
            }
            max.pop();
            x.pop();

            let exps = buffers.exps.wait(padded);
            let dst = regs.acquire();
            for column in 0..width {
                dst[0].reduce_sum_row(&exps[column], &ones[0]);
            }
            dst[0].recip();
            emit(dst, &mut buffers.inverses.producer);
            let inverse = buffers.inverses.wait(1);
            for first in (0..width).step_by(BLOCK as usize) {
                map_block(regs, BLOCK.min(width - first), BLOCK, &mut buffers.output, |slot, i| {
                    slot.mul_bcast_col(&exps[first + i], &inverse[0]);
                });
            }
            inverse.pop();
            exps.pop();
        }
        factor.pop();
        ones.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, width: u32, work: Span, mut output: Consumer<Bf16>) {
        for row in work {
            for first in (0..width).step_by(BLOCK as usize) {
                write_block(noc, y, row * width + first, BLOCK.min(width - first), BLOCK, &mut output);
            }
        }
        noc.write_barrier();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [heads, length] = [2, 96];
    let scale = 0.5;
    let values = floats(14, heads * length * length);
    let causal: Vec<_> = (0..length * length).map(|at| if at % length > at / length { -64.0 } else { 0.0 }).collect();
    let x = &device.upload(&values, [heads, length, length])?;
    let mask = &device.upload(&causal, [length, length])?;
    let mut y = device.alloc([heads, length, length])?;
    let args = masked_softmax::Args { x, mask, y: &mut y, scale, width: x.page_columns(), work: split(x.page_rows()) };
    let export = record(device, args.on(Cores::grid(2, 1)))?;

    // Each result is taken times the length of a row, so that the tolerance is relative for all that matter.
    let mut reference = Vec::new();
    for (row, mask) in values.chunks(length).zip(causal.chunks(length).cycle()) {
        let exps: Vec<_> = row.iter().zip(mask).map(|(&x, &mask)| f64::from(scale * x + mask).exp()).collect();
        let sum: f64 = exps.iter().sum();
        reference.extend(exps.iter().map(|exp| exp / sum * length as f64));
    }
    let results: Vec<_> = device.download(&y)?.iter().map(|result| result * length as f32).collect();
    assert_close(&results, &reference, 0.04);
    Ok(export)
}
