//! Row 3: converts a tensor to another format, in a 32-bit DST.

use tt_export::Export;
use tt_kernel::{Cores, split};
use tt_runtime::{Bf16, Device, I32, Result};

use crate::common::{floats, record};

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod convert_format {
    use tt_kernel::prelude::*;

    use crate::steps::{emit, read_page, write_pages};

    #[reader]
    fn read<F: Format>(noc: Noc0, x: Input<F>, work: Span, mut input: Producer<F>) {
        for page in work {
            read_page(noc, x, page, &mut input);
        }
    }

    #[compute]
    fn convert<F: Format, G: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        mut input: Consumer<F>,
        mut output: Producer<G>,
    ) {
        for _ in work {
            let dst = regs.acquire();
            let tile = input.wait(1);
            dst[0].copy(&tile[0]);
            dst[0].typecast::<F, G>();
            tile.pop();
            emit(dst, &mut output);
        }
    }

    #[writer]
    fn write<G: Format>(noc: Noc1, y: Output<G>, work: Span, mut output: Consumer<G>) {
        write_pages(noc, y, work, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let shape = [64, 160];
    let values: Vec<_> = floats(3, 64 * 160).iter().map(|x| x * 16.0).collect();
    let x = &device.upload::<Bf16>(&values, shape)?;
    let mut y = device.alloc::<I32>(shape)?;
    let export = record(device, convert_format::Args { x, y: &mut y, work: split(x.pages()) }.on(Cores::grid(2, 2)))?;

    let reference: Vec<_> = values.iter().map(|&x| f64::from(x).trunc()).collect();
    assert_eq!(device.download(&y)?.into_iter().map(f64::from).collect::<Vec<_>>(), reference);
    Ok(export)
}
