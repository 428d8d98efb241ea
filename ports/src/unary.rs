//! Row 1: a chain of functions that the host chooses, on each tile of an interleaved tensor.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_kernel::vector::library::softplus;
use tt_runtime::{Device, Result};

use crate::common::{assert_close, floats, record};

#[device]
pub trait Chain {
    fn apply(&self, slot: &Slot);
}

/// `scale * softplus(x)`.
#[device]
#[derive(Clone, Copy)]
pub struct ScaledSoftplus {
    scale: f32,
}

#[device]
impl Chain for ScaledSoftplus {
    fn apply(&self, slot: &Slot) {
        slot.apply_vector(softplus);
        slot.mul_scalar(self.scale);
    }
}

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod apply_chain {
    use tt_kernel::prelude::*;

    use super::Chain;
    use crate::steps::{emit, read_page, write_pages};

    #[reader]
    fn read(noc: Noc0, x: Input<Bf16>, work: Span, mut input: Producer<Bf16>) {
        for page in work {
            read_page(noc, x, page, &mut input);
        }
    }

    #[compute]
    fn apply<C: Chain>(mut regs: DstRegs, chain: C, work: Span, mut input: Consumer<Bf16>, mut output: Producer<Bf16>) {
        for _ in work {
            let dst = regs.acquire();
            let tile = input.wait(1);
            dst[0].copy(&tile[0]);
            chain.apply(&dst[0]);
            tile.pop();
            emit(dst, &mut output);
        }
    }

    #[writer]
    fn write(noc: Noc1, y: Output<Bf16>, work: Span, mut output: Consumer<Bf16>) {
        write_pages(noc, y, work, &mut output);
    }
}

pub fn run(device: &Device) -> Result<Export> {
    let shape = [96, 160];
    let values = floats(1, 96 * 160);
    let x = &device.upload(&values, shape)?;
    let mut y = device.alloc(shape)?;
    let args = apply_chain::Args { x, y: &mut y, chain: ScaledSoftplus { scale: 0.75 }, work: split(x.pages()) };
    let export = record(device, args.on(Cores::grid(2, 2)))?;

    let reference: Vec<_> = values.iter().map(|&x| 0.75 * f64::from(x).exp().ln_1p()).collect();
    assert_close(&device.download(&y)?, &reference, 0.012);
    Ok(export)
}
