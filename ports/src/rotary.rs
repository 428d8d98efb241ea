//! Row 13: the rotary embedding, `x * cos + rotated(x) * sin`.
//!
//! A product with one constant tile turns each pair `(a, b)` of neighbours into `(-b, a)`. A core takes some positions
//! of every head, and keeps their sines and cosines throughout.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

/// The tiles across a head.
const WIDTH: u32 = 2;

#[tt_kernel::program(
    args(most_rows: u32),
    buffers(
        rotation = 1, sines = most_rows * WIDTH, cosines = most_rows * WIDTH, input = 2 * most_rows * WIDTH,
        rotated = WIDTH, with_sines = WIDTH, with_cosines = WIDTH, output = 2 * WIDTH,
    )
)]
mod rotary_embedding {
    use tt_kernel::prelude::*;

    use super::WIDTH;
    use crate::steps::{map_block, read_page, write_block};

    #[device]
    struct Tables {
        matrix: Input<Bf16>,
        sin: Input<Bf16>,
        cos: Input<Bf16>,
    }

    #[device]
    struct Filled {
        rotation: Producer<Bf16>,
        sines: Producer<Bf16>,
        cosines: Producer<Bf16>,
        input: Producer<Bf16>,
    }

    /// A head has `height` rows of tiles, of which this core takes `work`.
    #[reader]
    #[requires(heads > 0, work.len() <= most_rows)]
    fn read(noc: Noc0, x: Input<Bf16>, tables: Tables, heads: u32, height: u32, work: Span, mut to: Filled) {
        read_page(noc, tables.matrix, 0, &mut to.rotation);
        for head in 0..heads {
            // The sines and cosines come with the first head, under its barriers.
            let angles = if head == 0 { WIDTH } else { 0 };
            for row in work {
                let mut input = to.input.reserve(WIDTH);
                let mut sines = to.sines.reserve(angles);
                let mut cosines = to.cosines.reserve(angles);
                for tile in 0..WIDTH {
                    noc.read(x.page((head * height + row) * WIDTH + tile), &mut input[tile]);
                    if head == 0 {
                        noc.read(tables.sin.page(row * WIDTH + tile), &mut sines[tile]);
                        noc.read(tables.cos.page(row * WIDTH + tile), &mut cosines[tile]);
                    }
                }
                noc.read_barrier();
                input.push();
                sines.push();
                cosines.push();
            }
        }
    }

    #[device]
    struct Buffers {
        rotation: Consumer<Bf16>,
        sines: Consumer<Bf16>,
        cosines: Consumer<Bf16>,
        input: Consumer<Bf16>,
        rotated: Local<Bf16>,
        with_sines: Local<Bf16>,
        with_cosines: Local<Bf16>,
        output: Producer<Bf16>,
    }

    #[compute]
    fn rotate(mut regs: DstRegs, heads: u32, work: Span, mut buffers: Buffers) {
        let regs = &mut regs;
        let matrix = buffers.rotation.wait(1);
        let sin = buffers.sines.wait(work.len() * WIDTH);
        let cos = buffers.cosines.wait(work.len() * WIDTH);
        for _ in 0..heads {
            for row in 0..work.len() {
                let first = row * WIDTH;
                let x = buffers.input.wait(WIDTH);
                map_block(regs, WIDTH, WIDTH, &mut buffers.rotated.producer, |slot, i| slot.matmul(&x[i], &matrix[0]));

                let rotated = buffers.rotated.wait(WIDTH);
                let with_sines = &mut buffers.with_sines.producer;
                map_block(regs, WIDTH, WIDTH, with_sines, |slot, i| slot.mul(&rotated[i], &sin[first + i]));
                rotated.pop();
                let with_cosines = &mut buffers.with_cosines.producer;
                map_block(regs, WIDTH, WIDTH, with_cosines, |slot, i| slot.mul(&x[i], &cos[first + i]));
                x.pop();

                let a = buffers.with_cosines.wait(WIDTH);
                let b = buffers.with_sines.wait(WIDTH);
                map_block(regs, WIDTH, WIDTH, &mut buffers.output, |slot, i| slot.add(&a[i], &b[i]));
                a.pop();
                b.pop();
            }
        }
        cos.pop();
        sin.pop();
        matrix.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, heads: u32, height: u32, work: Span, mut output: Consumer<Bf16>) {
        for head in 0..heads {
            for row in work {
                write_block(noc, y, (head * height + row) * WIDTH, WIDTH, WIDTH, &mut output);
            }
        }
        noc.write_barrier();
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [heads, positions, size] = [2, 96, 32 * WIDTH as usize];
    let values = floats(13, heads * positions * size);
    let angle = |index: usize| (index / size % positions) as f64 * 1e4f64.powf(-((index % size / 2 * 2) as f64) / 64.0);
    let table = |function: fn(f64) -> f64| {
        let entries: Vec<_> = (0..positions * size).map(|index| function(angle(index)) as f32).collect();
        device.upload(&entries, [positions, size])
    };
    let mut swap = vec![0.0; 32 * 32];
    for even in (0..32).step_by(2) {
        swap[32 * even + even + 1] = 1.0;
        swap[32 * (even + 1) + even] = -1.0;
    }

    let x = &device.upload(&values, [heads, positions, size])?;
    let matrix = &device.upload(&swap, [32, 32])?;
    let sin = &table(f64::sin)?;
    let cos = &table(f64::cos)?;
    let mut y = device.alloc([heads, positions, size])?;
    let args =
        rotary_embedding::Args { x, matrix, sin, cos, y: &mut y, heads: 2, height: 3, most_rows: 2, work: split(3) };
    let export = record(device, args.on(Cores::grid(2, 1)))?;

    let element = |index: usize| {
        let rotated = if index.is_multiple_of(2) { -values[index + 1] } else { values[index - 1] };
        f64::from(values[index]) * angle(index).cos() + f64::from(rotated) * angle(index).sin()
    };
    assert_close(&device.download(&y)?, &(0..values.len()).map(element).collect::<Vec<_>>(), 0.025);
    Ok(export)
}
