//! Row 10: splits a fused projection into the heads of Q, K and V. Q and V go from the reader straight to the writer,
//! and K passes through compute, which transposes it.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(direct = 4, keys = 4, turned = 4))]
#[requires(sequence > 0)]
mod split_heads {
    use tt_kernel::prelude::*;

    use crate::steps::{read_page, transpose_tiles, write_block};

    #[device]
    #[derive(Clone, Copy)]
    pub struct Heads {
        pub queries: u32,
        /// Of keys, and so of values.
        pub keys: u32,
        /// The width of each, in tiles.
        pub width: u32,
    }

    /// An item of `work` is one row of tiles.
    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, heads: Heads, work: Span, mut direct: Producer<Bf16>, mut keys: Producer<Bf16>) {
        let mut page = work.start * x.page_columns();
        let mut forward = |count: u32, buffer: &mut Producer<Bf16>| {
            for _ in 0..count * heads.width {
                read_page(noc, x, page, buffer);
                page += 1;
            }
        };
        for _ in work {
            forward(heads.queries, &mut direct);
            forward(heads.keys, &mut keys);
            forward(heads.keys, &mut direct);
        }
    }

    #[compute]
    fn turn(mut regs: DstRegs, heads: Heads, work: Span, mut keys: Consumer<Bf16>, mut turned: Producer<Bf16>) {
        transpose_tiles(&mut regs, work.len() * heads.keys * heads.width, &mut keys, &mut turned);
    }

    /// `sequence` is the rows of tiles in one batch.
    #[writer]
    fn write(
        noc: Noc1,
        q: Output<Bf16>,
        k: Output<Bf16>,
        v: Output<Bf16>,
        heads: Heads,
        sequence: u32,
        work: Span,
        mut direct: Consumer<Bf16>,
        mut turned: Consumer<Bf16>,
    ) {
        for item in work {
            let batch = item / sequence;
            let row = item % sequence;
            // Within a head, this row of tiles starts at page `first`, and its tiles are `step` apart.
            let scatter = |y: Output<Bf16>, count: u32, first: u32, step: u32, buffer: &mut Consumer<Bf16>| {
                for head in batch * count..(batch + 1) * count {
                    for tile in 0..heads.width {
                        write_block(noc, y, head * sequence * heads.width + first + tile * step, 1, 1, buffer);
                    }
                }
            };
            scatter(q, heads.queries, row * heads.width, 1, &mut direct);
            scatter(k, heads.keys, row, sequence, &mut turned);
            scatter(v, heads.keys, row * heads.width, 1, &mut direct);
        }
        noc.write_barrier();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [batches, length, queries, keys, width] = [2, 96, 4, 2, 64];
    let fused = (queries + 2 * keys) * width;
    let values = floats(11, batches * length * fused);
    let x = &device.upload(&values, [batches, length, fused])?;
    let mut q = device.alloc([batches, queries, length, width])?;
    let mut k = device.alloc([batches, keys, width, length])?;
    let mut v = device.alloc([batches, keys, length, width])?;
    let heads = split_heads::Heads { queries: 4, keys: 2, width: 2 };
    let args = split_heads::Args { x, q: &mut q, k: &mut k, v: &mut v, heads, sequence: 3, work: split(6) };
    let export = record(device, args.on(Cores::grid(4, 1)))?;

    for (tensor, first_head, count, is_turned) in
        [(q, 0, queries, false), (k, queries, keys, true), (v, queries + keys, keys, false)]
    {
        let element = |index: usize| {
            let head = index / (length * width);
            let (token, channel) = if is_turned {
                (index % length, index / length % width)
            } else {
                (index / width % length, index % width)
            };
            f64::from(values[(head / count * length + token) * fused + (first_head + head % count) * width + channel])
        };
        let reference: Vec<_> = (0..batches * count * length * width).map(element).collect();
        assert_close(&device.download(&tensor)?, &reference, 0.0);
    }
    Ok(export)
}
