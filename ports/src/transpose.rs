//! Row 5: swaps the last two dimensions. The reader goes down the columns of tiles, and compute turns each tile.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod swap_axes {
    use tt_kernel::prelude::*;

    use crate::steps::{read_page, transpose_tiles, write_pages};

    /// `rows` is the height of one matrix in tiles.
    #[reader]
    #[requires(rows > 0)]
    fn read(noc: Noc0, x: Input<Bf16>, rows: u32, work: Span, mut input: Producer<Bf16>) {
        let columns = x.page_columns();
        let mut row = work.start % rows;
        let mut column = work.start / rows % columns;
        let mut matrix = work.start - work.start % (rows * columns);
        for _ in work {
            read_page(noc, x, matrix + row * columns + column, &mut input);
            row += 1;
            if row == rows {
                row = 0;
                column += 1;
                if column == columns {
                    column = 0;
                    matrix += rows * columns;
                }
            }
        }
    }

    #[compute]
    fn turn(mut regs: DstRegs, work: Span, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
        transpose_tiles(&mut regs, work.len(), &mut input, &mut output);
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [batches, height, width] = [2, 64, 96];
    let values = floats(5, batches * height * width);
    let x = &device.upload(&values, [batches, height, width])?;
    let mut y = device.alloc([batches, width, height])?;
    let work = split(x.pages());
    let export = record(device, swap_axes::Args { x, y: &mut y, rows: 2, work }.on(Cores::grid(5, 1)))?;

    let element = |index: usize| {
        let matrix = index - index % (height * width);
        f64::from(values[matrix + index % height * width + index / height % width])
    };
    assert_close(&device.download(&y)?, &(0..values.len()).map(element).collect::<Vec<_>>(), 0.0);
    Ok(export)
}
