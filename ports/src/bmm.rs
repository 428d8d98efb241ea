//! Row 4: a batched matrix product, one pair of tiles at a time. DST stays held while the operands stream past.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[tt_kernel::program(buffers(left = 2, right = 2, output = 2))]
mod batched_product {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, read_page, write_pages};

    /// `tiles` is the size of one product: its rows, its inner dimension and its columns.
    #[reader]
    fn read(
        noc: Noc0,
        a: Input<Bf16>,
        b: Input<Bf16>,
        tiles: (u32, u32, u32),
        work: Span,
        mut left: Producer<Bf16>,
        mut right: Producer<Bf16>,
    ) {
        let (rows, inner, columns) = tiles;
        for result in work {
            let row = result / columns;
            let batch = row / rows;
            for k in 0..inner {
                read_page(noc, a, row * inner + k, &mut left);
                read_page(noc, b, (batch * inner + k) * columns + result % columns, &mut right);
            }
        }
    }

    #[compute]
    fn multiply(
        mut regs: DstRegs,
        tiles: (u32, u32, u32),
        work: Span,
        mut left: Consumer<Bf16>,
        mut right: Consumer<Bf16>,
        mut output: Producer<Bf16>,
    ) {
        for _ in work {
            let dst = regs.acquire();
            for _ in 0..tiles.1 {
                let a = left.wait(1);
                let b = right.wait(1);
                dst[0].matmul(&a[0], &b[0]);
                a.pop();
                b.pop();
            }
            emit(dst, &mut output);
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let [batches, m, k, n] = [2, 64, 96, 64];
    let left: Vec<_> = floats(4, batches * m * k).iter().map(|x| x / 16.0).collect();
    let right = floats(5, batches * k * n);
    let a = &device.upload(&left, [batches, m, k])?;
    let b = &device.upload(&right, [batches, k, n])?;
    let mut y = device.alloc([batches, m, n])?;
    let work = split(y.pages());
    let export =
        record(device, batched_product::Args { a, b, y: &mut y, tiles: (2, 3, 2), work }.on(Cores::grid(3, 1)))?;

    let element = |index: usize| {
        let row = index / n;
        let term = |step| f64::from(left[row * k + step]) * f64::from(right[(row / m * k + step) * n + index % n]);
        (0..k).map(term).sum()
    };
    // A 16-bit DST rounds the sum eight times for each pair of tiles.
    assert_close(&device.download(&y)?, &(0..batches * m * n).map(element).collect::<Vec<f64>>(), 0.05);
    Ok(export)
}
