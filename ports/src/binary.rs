//! Row 8: `relu(a) * b`, where `b` is one column that is repeated across `a`.
//!
//! The reader spreads the column over its tile, and compute holds that tile for the rest of the row. A core's work may
//! start and end in the middle of a row. The activation of `a` takes a pass of its own, through a local buffer.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(left = 2, right = 2, activated = 1, output = 2))]
mod broadcast_product {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, read_page, write_pages};

    /// The rows of tiles that `work` touches.
    #[device]
    fn rows(work: Span, width: u32) -> Span {
        let start = work.start / width;
        Span { start, end: if work.is_empty() { start } else { work.end.div_ceil(width) } }
    }

    /// The tiles of `work` in one of them.
    #[device]
    fn in_row(work: Span, width: u32, row: u32) -> Span {
        Span { start: work.start.max(row * width), end: work.end.min((row + 1) * width) }
    }

    #[reader]
    #[requires(width > 0)]
    fn read(
        noc: Noc0,
        a: Input<Bf16>,
        b: Input<Bf16>,
        width: u32,
        work: Span,
        mut left: Producer<Bf16>,
        mut right: Producer<Bf16>,
    ) {
        for row in rows(work, width) {
            let mut column = right.reserve(1);
            noc.read(b.page(row), &mut column[0]);
            noc.read_barrier();
            for line in 0..32 {
                let value = column[0].load(tile_index(line, 0));
                for face in 0..2 {
                    let first = tile_index(line, 16 * face);
                    noc.fill(&mut column[0][first..first + 16], value);
                }
            }
            column.push();
            for page in in_row(work, width, row) {
                read_page(noc, a, page, &mut left);
            }
        }
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        width: u32,
        work: Span,
        mut left: Consumer<Bf16>,
        mut right: Consumer<Bf16>,
        mut activated: Local<Bf16>,
        mut output: Producer<Bf16>,
    ) {
        for row in rows(work, width) {
            let repeated = right.wait(1);
            for _ in in_row(work, width, row) {
                let tile = left.wait(1);
                let dst = regs.acquire();
                dst[0].copy(&tile[0]);
                dst[0].relu();
                emit(dst, &mut activated.producer);
                tile.pop();

                let tile = activated.wait(1);
                let dst = regs.acquire();
                dst[0].mul(&tile[0], &repeated[0]);
                emit(dst, &mut output);
                tile.pop();
            }
            repeated.pop();
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [rows, columns] = [96, 160];
    let left = floats(8, rows * columns);
    let right = floats(9, rows);
    let a = &device.upload(&left, [rows, columns])?;
    let b = &device.upload(&right, [rows, 1])?;
    let mut y = device.alloc([rows, columns])?;
    let args = broadcast_product::Args { a, b, y: &mut y, width: a.page_columns(), work: split(a.pages()) };
    let export = record(device, args.on(Cores::grid(2, 2)))?;

    let element = |index: usize| f64::from(left[index]).max(0.0) * f64::from(right[index / columns]);
    assert_close(&device.download(&y)?, &(0..rows * columns).map(element).collect::<Vec<_>>(), 0.01);
    Ok(export)
}
