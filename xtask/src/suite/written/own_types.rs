//! A program of structs, enums, options, traits, closures, slices and arrays of handles, with a shared kernel.

use tt_export::Export;
use tt_kernel::prelude::*;
use tt_kernel::{PerCore, TensorArg};
use tt_runtime::{Device, Result};

use super::{floats, record};

#[device]
pub trait Activation {
    fn apply(&self, slot: &Slot);
}

#[device]
#[derive(Clone, Copy)]
pub enum Step {
    Scale(f32),
    Affine { scale: f32, offset: f32 },
}

#[device]
impl Activation for Step {
    fn apply(&self, slot: &Slot) {
        match *self {
            Self::Scale(scale) => slot.mul_scalar(scale),
            Self::Affine { scale, offset } => {
                slot.mul_scalar(scale);
                slot.add_scalar(offset);
            }
        }
    }
}

/// One tile of the result, and where it comes from.
#[device]
#[derive(Clone, Copy)]
pub struct Pick {
    tensor: u8,
    page: Option<u32>,
    to: u32,
}

#[writer]
pub fn scatter<P: Page>(noc: Noc1, y: Output<P>, #[per_core] picks: &[Pick], mut c: Consumer<P>) {
    for pick in picks {
        let tile = c.wait(1);
        noc.write(&tile[0], y.page(pick.to));
        noc.write_barrier();
        tile.pop();
    }
}

#[tt_kernel::program(buffers(a = 2, b = if bias.is_some() { 1 } else { 0 }, c = 2))]
mod gather {
    use tt_kernel::prelude::*;

    pub use super::scatter;
    use super::{Activation, Pick};

    #[device]
    struct Tiles {
        a: Consumer<Bf16>,
        c: Producer<Bf16>,
    }

    #[device]
    impl Tiles {
        fn map_one(&mut self, regs: &mut DstRegs, math: impl Fn(&Slot, &Front<Bf16>)) {
            let tile = self.a.wait(1);
            let dst = regs.acquire();
            math(&dst[0], &tile[0]);
            let dst = dst.commit();
            let mut result = self.c.reserve(1);
            dst[0].pack(&mut result[0]);
            dst.release();
            result.push();
            tile.pop();
        }
    }

    #[device]
    fn fetch(noc: Noc0, from: Input<Bf16>, page: u32, to: &mut Producer<Bf16>) {
        let mut tile = to.reserve(1);
        noc.read(from.page(page), &mut tile[0]);
        noc.read_barrier();
        tile.push();
    }

    /// A reference that leaves a loop.
    #[allow(clippy::manual_find, reason = "kernels have no `find`")]
    #[device]
    fn first_from(picks: &[Pick], tensor: u8) -> Option<&Pick> {
        for pick in picks {
            if pick.tensor == tensor {
                return Some(pick);
            }
        }
        None
    }

    #[reader]
    fn read(
        noc: Noc0,
        xs: [Input<Bf16>; 2],
        bias: Option<Input<Bf16>>,
        #[per_core] picks: &[Pick],
        mut a: Producer<Bf16>,
        b: Option<Producer<Bf16>>,
    ) {
        if let (Some(bias), Some(mut b)) = (bias, b) {
            fetch(noc, bias, 0, &mut b);
        }
        for pick in picks {
            let page = pick.page.unwrap_or(first_from(picks, pick.tensor).map_or(0, |first| first.to));
            fetch(noc, xs[pick.tensor as usize], page, &mut a);
        }
    }

    #[compute]
    fn math<A: Activation + Data>(
        mut regs: DstRegs,
        #[per_core] picks: &[Pick],
        activation: A,
        mut tiles: Tiles,
        mut b: Option<Consumer<Bf16>>,
    ) {
        let bias = b.as_mut().map(|b| b.wait(1));
        for _ in picks {
            tiles.map_one(&mut regs, |slot, tile| {
                match &bias {
                    Some(bias) => slot.add(tile, &bias[0]),
                    None => slot.copy(tile),
                }
                activation.apply(slot);
            });
        }
        if let Some(bias) = bias {
            bias.pop();
        }
    }
}

fn gather_with(device: &Device, has_bias: bool, activation: Step) -> Result<Export> {
    let first = device.upload(&floats(3 * 1024), [96, 32])?;
    let second = device.upload(&floats(4 * 1024), [128, 32])?;
    let bias = device.upload(&floats(1024), [32, 32])?;
    let mut y = device.alloc([96, 32])?;
    let picks = PerCore::from_fn(|core| match core.x {
        0 => vec![Pick { tensor: 1, page: Some(3), to: 2 }, Pick { tensor: 0, page: None, to: 0 }],
        _ => vec![Pick { tensor: 1, page: None, to: 1 }],
    });
    let bias = has_bias.then_some(&bias as &dyn TensorArg<Bf16>);
    record(device, gather::Args { xs: [&first, &second], bias, picks, activation, y: &mut y }.on(Cores::grid(2, 1)))
}

pub fn with_bias(device: &Device) -> Result<Export> {
    gather_with(device, true, Step::Affine { scale: 0.5, offset: 3.0 })
}

pub fn without_bias(device: &Device) -> Result<Export> {
    gather_with(device, false, Step::Scale(-2.0))
}
