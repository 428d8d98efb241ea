//! Row 23: a 3x3 convolution with a bias and ReLU, of an image that is sharded by height with its halo.
//!
//! A pixel's window is a row of three runs, one from each line of the image. The window below it has the last two of
//! them and one more. So after each line the buffer moves on by one run, and only the new run is read. The reader and
//! the writer each gather half of the core's lines, and the writer also shares the weights and the bias among the
//! cores.

use tt_export::Export;
use tt_runtime::{Cores, Device, Result, Sharding};

use crate::blocks::{product, small_floats};
use crate::common::{assert_close, record};

const CHANNELS: u32 = 32;
const FILTERS: u32 = 64;
/// The elements of a window that come from one line.
const RUN: u32 = 3 * CHANNELS;
/// The tiles of the product's inner side.
const INNER: u32 = 3 * RUN / 32;
const COLUMNS: u32 = FILTERS / 32;

#[tt_kernel::program(buffers(
    upper(depth = 32 * across.max(1), width = 3 * RUN, slack = lines.saturating_sub(1) * RUN),
    lower(depth = 32 * across.max(1), width = 3 * RUN, slack = lines.saturating_sub(1) * RUN),
    windows = (2 * lines * across).max(1) * INNER,
    filters = INNER * COLUMNS,
    biases = COLUMNS,
    sums = (2 * lines * across).max(1) * COLUMNS,
))]
// Each data mover gathers `lines` lines of the result, and a line fills `across` rows of tiles.
#[requires(lines == image.pages().saturating_sub(2) / 2, across == (image.width() / CHANNELS).saturating_sub(2) / 32)]
#[requires(cores == launch)]
mod convolution {
    use tt_kernel::prelude::*;

    use super::{CHANNELS, COLUMNS, INNER, RUN};
    use crate::blocks::load;
    use crate::steps::emit_block;

    /// `table` has the line of the shard at which the windows of each half start.
    #[device]
    fn gather<const N: u8>(
        noc: Noc<N>,
        image: &Shard<Input<Row<Bf16>>>,
        table: &Shard<Input<Row<U32>>>,
        half: u32,
        (lines, across): (u32, u32),
        rows: &mut Producer<Row<Bf16>>,
    ) {
        let top = table[0].load_in(half, 0..=lines);
        for line in 0..lines {
            rows.move_to(line * RUN);
            noc.set_read_state(&image[top][..RUN]);
            let first_new = if line == 0 { 0 } else { 2 };
            for first in (0..32 * across).step_by(32) {
                let mut block = rows.reserve(32);
                block.keep();
                for pixel in 0..32 {
                    let start = (first + pixel) * CHANNELS;
                    for run in first_new..3 {
                        let from = &image[top + line + run][start..start + RUN];
                        noc.read_with_state(from, &mut block[pixel][run * RUN..(run + 1) * RUN]);
                    }
                }
                noc.read_barrier();
                block.push();
            }
        }
    }

    #[reader]
    fn read(
        noc: Noc0,
        image: Shard<Input<Row<Bf16>>>,
        table: Shard<Input<Row<U32>>>,
        lines: u32,
        across: u32,
        mut upper: Producer<Row<Bf16>>,
    ) {
        gather(noc, &image, &table, 0, (lines, across), &mut upper);
    }

    #[writer(when = core.x == 0 && core.y == 0)]
    fn send(
        noc: Noc1,
        image: Shard<Input<Row<Bf16>>>,
        table: Shard<Input<Row<U32>>>,
        lines: u32,
        across: u32,
        weights: Input<Bf16>,
        bias: Input<Bf16>,
        cores: Cores,
        mut lower: Producer<Row<Bf16>>,
        mut filters: Producer<Bf16>,
        mut biases: Producer<Bf16>,
        ready: Semaphore,
        sent: Semaphore,
    ) {
        gather(noc, &image, &table, 1, (lines, across), &mut lower);
        let mut block = filters.reserve(INNER * COLUMNS);
        load(noc, weights, (0, 0), (INNER, COLUMNS), &mut block);
        send_block(noc, &block, noc.cover(cores), ready, sent);
        block.push();
        let mut block = biases.reserve(COLUMNS);
        load(noc, bias, (0, 0), (1, COLUMNS), &mut block);
        send_block(noc, &block, noc.cover(cores), ready, sent);
        block.push();
        noc.write_barrier();
    }

    #[writer(when = core.x > 0 || core.y > 0)]
    fn receive(
        noc: Noc1,
        image: Shard<Input<Row<Bf16>>>,
        table: Shard<Input<Row<U32>>>,
        lines: u32,
        across: u32,
        mut lower: Producer<Row<Bf16>>,
        mut filters: Producer<Bf16>,
        mut biases: Producer<Bf16>,
        ready: Semaphore,
        sent: Semaphore,
    ) {
        gather(noc, &image, &table, 1, (lines, across), &mut lower);
        let sender = noc.locate(Core::new(0, 0));
        let block = filters.reserve(INNER * COLUMNS);
        receive_block(noc, &block, sender, ready, sent);
        block.push();
        let block = biases.reserve(COLUMNS);
        receive_block(noc, &block, sender, ready, sent);
        block.push();
        noc.atomic_barrier();
    }

    /// Makes row number `row` of `tiles` from the next 32 windows.
    #[device]
    fn tilize(regs: &mut DstRegs, rows: &mut Consumer<Row<Bf16>>, tiles: &mut Back<[Bf16]>, row: u32) {
        let block = rows.wait(32);
        regs.tilize(&block, &mut tiles[row * INNER..(row + 1) * INNER]);
        block.pop();
    }

    #[compute]
    fn convolve(
        mut regs: DstRegs,
        lines: u32,
        across: u32,
        mut upper: Consumer<Row<Bf16>>,
        mut lower: Consumer<Row<Bf16>>,
        mut windows: Local<Bf16>,
        mut filters: Consumer<Bf16>,
        mut biases: Consumer<Bf16>,
        mut sums: Local<Bf16>,
        mut result: Shard<Output<Bf16>>,
    ) {
        let half = lines * across;
        let mut tiles = windows.reserve(2 * half * INNER);
        for line in 0..lines {
            upper.move_to(line * RUN);
            lower.move_to(line * RUN);
            for row in line * across..(line + 1) * across {
                tilize(&mut regs, &mut upper, &mut tiles, row);
                tilize(&mut regs, &mut lower, &mut tiles, half + row);
            }
        }
        tiles.push();

        let (left, right) = (windows.wait(2 * half * INNER), filters.wait(INNER * COLUMNS));
        for top in (0..2 * half).step_by(4) {
            let rows = (2 * half - top).min(4);
            let dst = regs.acquire();
            let shape = MatmulBlock { rows, inner: INNER, columns: COLUMNS, b_stride: COLUMNS };
            dst.matmul_block(&left[top * INNER..], &right, shape);
            emit_block(dst, rows * COLUMNS, rows * COLUMNS, &mut sums.producer);
        }
        left.pop();
        right.pop();

        let bias = biases.wait(COLUMNS);
        for top in (0..2 * half).step_by(4) {
            let count = (2 * half - top).min(4) * COLUMNS;
            let totals = sums.wait(count);
            let dst = regs.acquire();
            for slot in 0..count {
                dst[slot].add_bcast_row(&totals[slot], &bias[slot % COLUMNS]);
            }
            let dst = dst.commit();
            totals.pop();
            for slot in 0..count {
                dst[slot].pack_relu(&mut result[top * COLUMNS + slot]);
            }
            dst.release();
        }
        bias.pop();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    const CORES: usize = 2;
    const LINES: u32 = 2;
    const WIDTH: u32 = 64;
    let [lines, width, channels, filters] = [2 * LINES, WIDTH, CHANNELS, FILTERS].map(|size| size as usize);
    let cores = Cores::grid(CORES as u32, 1);
    let line = (width + 2) * channels;
    let pixels = small_floats(1, (CORES * lines + 2) * line);
    let factors = small_floats(2, 9 * channels * filters);

    let with_halo = |core: usize| &pixels[core * lines * line..][..(lines + 2) * line];
    let shards: Vec<_> = (0..CORES).flat_map(with_halo).copied().collect();
    let image = &device.upload_to(&shards, [CORES * (lines + 2), line], Sharding::height(cores))?;
    let table = &device.upload_to(&[0, LINES, 0, 0].repeat(CORES), [CORES, 4], Sharding::height(cores))?;
    let weights = &device.upload(&factors, [9 * channels, filters])?;
    let offsets = small_floats(3, filters);
    let bias = &device.upload(&offsets, [1, filters])?;
    let mut result = device.alloc_in([CORES * lines * width, filters], Sharding::height(cores))?;
    let arguments =
        convolution::Args { image, table, weights, bias, cores, lines: LINES, across: WIDTH / 32, result: &mut result };
    let export = record(device, arguments.on(cores))?;

    let mut windows = Vec::new();
    for pixel in 0..CORES * lines * width {
        for run in 0..3 {
            windows.extend(&pixels[(pixel / width + run) * line + pixel % width * channels..][..3 * channels]);
        }
    }
    let sums = product(&windows, &factors, 9 * channels).into_iter().zip(offsets.iter().cycle());
    let reference: Vec<_> = sums.map(|(sum, bias)| (sum + f64::from(*bias)).max(0.0)).collect();
    assert_close(&device.download(&result)?, &reference, 0.06);
    Ok(export)
}
