//! Row 7: the sum, the maximum and the minimum of each row.
//!
//! A `bf16` minimum runs on the vector unit. For other formats, production negates the tiles and takes their maximum,
//! which `negated` does for each whole matrix.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

const SUM: u32 = 0;
const MAX: u32 = 1;
const MIN: u32 = 2;
const ROWS: usize = 96;
const COLUMNS: usize = 128;

#[tt_kernel::program(buffers(scaler = 1, input = 2, output = 2))]
mod of_rows {
    use tt_kernel::prelude::*;

    use super::{MAX, MIN, SUM};
    use crate::steps::{emit, push_scaler, read_page, write_pages};

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, width: u32, work: Span, mut scaler: Producer<Bf16>, mut input: Producer<Bf16>) {
        push_scaler(noc, 1.0, &mut scaler);
        for row in work {
            for column in 0..width {
                read_page(noc, x, row * width + column, &mut input);
            }
        }
    }

    #[compute]
    #[requires(width > 0)]
    fn reduce<const KIND: u32>(
        mut regs: DstRegs,
        width: u32,
        work: Span,
        mut scaler: Consumer<Bf16>,
        mut input: Consumer<Bf16>,
        mut output: Producer<Bf16>,
    ) {
        let ones = scaler.wait(1);
        for _ in work {
            let dst = regs.acquire();
            for column in 0..width {
                let tile = input.wait(1);
                if KIND == SUM {
                    dst[0].reduce_sum_row(&tile[0], &ones[0]);
                } else if KIND == MAX {
                    dst[0].reduce_max_row(&tile[0], &ones[0]);
                } else if column == 0 {
                    dst[0].copy(&tile[0]);
                } else {
                    dst[1].copy(&tile[0]);
                    dst[0].min(&dst[1]);
                }
                tile.pop();
            }
            if KIND == MIN {
                dst[0].reduce_min_row();
            }
            emit(dst, &mut output);
        }
        ones.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

#[tt_kernel::program(buffers(scaler = 1, input = 2, opposite = 1, running = 1, output = 2))]
mod by_negation {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, push_scaler, read_page, write_pages};

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, tiles: u32, work: Span, mut scaler: Producer<Bf16>, mut input: Producer<Bf16>) {
        push_scaler(noc, 1.0, &mut scaler);
        for matrix in work {
            for tile in 0..tiles {
                read_page(noc, x, matrix * tiles + tile, &mut input);
            }
        }
    }

    #[device]
    fn negate(regs: &mut DstRegs, from: &mut Consumer<Bf16>, to: &mut Producer<Bf16>) {
        let tile = from.wait(1);
        let dst = regs.acquire();
        dst[0].copy(&tile[0]);
        dst[0].negative();
        tile.pop();
        emit(dst, to);
    }

    #[device]
    struct Locals {
        opposite: Local<Bf16>,
        running: Local<Bf16>,
    }

    #[compute]
    #[requires(tiles > 0)]
    fn reduce(
        mut regs: DstRegs,
        tiles: u32,
        work: Span,
        mut scaler: Consumer<Bf16>,
        mut input: Consumer<Bf16>,
        mut local: Locals,
        mut output: Producer<Bf16>,
    ) {
        let ones = scaler.wait(1);
        for _ in work {
            for index in 0..tiles {
                negate(&mut regs, &mut input, &mut local.opposite.producer);
                let dst = regs.acquire();
                if index > 0 {
                    let so_far = local.running.wait(1);
                    // A plain copy would leave zeros in the row that the reduction works in, and they would count.
                    dst[0].copy_bcast_scalar(&so_far[0]);
                    so_far.pop();
                }
                let tile = local.opposite.wait(1);
                dst[0].reduce_max_scalar(&tile[0], &ones[0]);
                tile.pop();
                emit(dst, &mut local.running.producer);
            }
            negate(&mut regs, &mut local.running.consumer, &mut output);
        }
        ones.pop();
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

/// Each row and column has an offset of its own, so that their extremes differ.
fn values() -> Vec<f32> {
    let offset = |index: usize| (index / COLUMNS % 7 + index % 5) as f32 / 4.0 - 1.25;
    floats(7, ROWS * COLUMNS).iter().enumerate().map(|(index, x)| x + offset(index)).collect()
}

fn reduce_rows<const KIND: u32>(device: &Device, fold: fn(f64, f64) -> f64, tolerance: f64) -> Result<Export> {
    let values = values();
    let x = &device.upload(&values, [ROWS, COLUMNS])?;
    let mut y = device.alloc([ROWS, 1])?;
    let args = of_rows::Args { x, y: &mut y, width: x.page_columns(), work: split(x.page_rows()) };
    let export = record(device, args.on::<KIND>(Cores::grid(2, 1)))?;

    let reference = values.chunks(COLUMNS).filter_map(|row| row.iter().copied().map(f64::from).reduce(fold));
    assert_close(&device.download(&y)?, &reference.collect::<Vec<_>>(), tolerance);
    Ok(export)
}

pub fn sum(device: &Device) -> Result<Export> {
    reduce_rows::<SUM>(device, |a, b| a + b, 0.1)
}

pub fn max(device: &Device) -> Result<Export> {
    reduce_rows::<MAX>(device, f64::max, 0.0)
}

pub fn min(device: &Device) -> Result<Export> {
    reduce_rows::<MIN>(device, f64::min, 0.0)
}

/// The first matrix is positive throughout, so that a stray zero would be its minimum.
pub fn negated(device: &Device) -> Result<Export> {
    const MATRICES: usize = ROWS / 32;
    const ELEMENTS: usize = 32 * COLUMNS;
    let values: Vec<_> =
        values().iter().enumerate().map(|(at, x)| if at < ELEMENTS { x.abs() + 0.5 } else { *x }).collect();
    let x = &device.upload(&values, [MATRICES, 32, COLUMNS])?;
    let mut y = device.alloc([MATRICES, 1, 1])?;
    let args = by_negation::Args { x, y: &mut y, tiles: x.page_columns(), work: split(MATRICES as u32) };
    let export = record(device, args.on(Cores::grid(2, 1)))?;

    let reference = values.chunks(ELEMENTS).filter_map(|matrix| matrix.iter().copied().map(f64::from).reduce(f64::min));
    assert_close(&device.download(&y)?, &reference.collect::<Vec<_>>(), 0.0);
    Ok(export)
}
