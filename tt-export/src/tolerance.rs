//! Which outputs may differ from the model's, and by how much.
//!
//! The model gives the true value of a transcendental function, and Metalium an approximation. Everything else is
//! exact, so only the tensors that such a result can flow into get a tolerance.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Expr, Far, Op};
use tt_kernel_ir::{DataFormat, PackMode, TileOp};

use crate::program::tree::{ops, unpacked};
use crate::program::{Kernel, Memory, Program, Resource};

/// Metalium's relative error for an approximated operation, as docs/reference/numerics.md lists it.
fn approximation(op: TileOp, wide: bool) -> Option<f64> {
    use TileOp::*;
    let [narrow_error, wide_error] = match op {
        Erf => [0.0077, 0.0033],
        Gelu => [0.0047, 1.3e-4],
        Exp | Recip | Sqrt | Rsqrt | Log | Tanh | Sigmoid | Silu | Sin | Cos | DivSlot => [0.0057, 1.9e-7],
        _ => return None,
    };
    Some(if wide { wide_error } else { narrow_error })
}

/// The relative distance between neighbouring values. An `f32` operand keeps 10 fraction bits.
fn step(format: DataFormat) -> f64 {
    0.5_f64.powi(match format {
        DataFormat::F32 => 10,
        DataFormat::Bfp8 => 6,
        DataFormat::Bfp4 => 2,
        _ => 7,
    })
}

/// The approximations that may have gone into some memory, and the coarsest rounding since, other than into it.
#[derive(Clone, Default, PartialEq)]
struct Doubt {
    ops: BTreeSet<TileOp>,
    error: f64,
}

impl Doubt {
    fn join(&mut self, other: &Self) {
        self.ops.extend(&other.ops);
        self.error = self.error.max(other.error);
    }
}

struct Doubts<'a> {
    program: &'a Program,
    /// The tensors, and then the buffers.
    places: Vec<Doubt>,
}

impl Doubts<'_> {
    fn place(&self, resource: Resource) -> Option<usize> {
        match resource {
            Resource::Tensor(tensor) => Some(tensor),
            Resource::Buffer(buffer) => match self.program.buffers[buffer].memory {
                Memory::Shard(tensor) => Some(tensor),
                Memory::Alias(original) => self.place(Resource::Buffer(original)),
                _ => Some(self.program.tensors.len() + buffer),
            },
            Resource::Semaphore(_) => None,
        }
    }

    fn places_of(&self, kernel: &Kernel, resource: &Expr) -> Vec<usize> {
        kernel
            .candidates(resource)
            .into_iter()
            .filter_map(|handle| self.place(kernel.handles[handle].resource))
            .collect()
    }

    fn read(&self, kernel: &Kernel, resource: &Expr, into: &mut Doubt) {
        self.places_of(kernel, resource).into_iter().for_each(|place| into.join(&self.places[place]));
    }

    /// Reads values to compute with, which may have been rounded the other way when they were stored.
    fn consume(&self, kernel: &Kernel, resource: &Expr, is_direct: bool, into: &mut Doubt) {
        let (mut doubt, format) = (Doubt::default(), kernel.pages(resource).format);
        self.read(kernel, resource, &mut doubt);
        let is_whole = is_direct && format == DataFormat::F32;
        if !doubt.ops.is_empty() && !is_whole {
            doubt.error = doubt.error.max(step(format));
        }
        into.join(&doubt);
    }

    fn write(&mut self, kernel: &Kernel, resource: &Expr, doubt: &Doubt) {
        self.places_of(kernel, resource).into_iter().for_each(|place| self.places[place].join(doubt));
    }

    fn spread(&mut self, kernel: &Kernel) {
        let far = |far: &Far<Expr>| match far {
            Far::Local(region) | Far::Core { region, .. } => region.resource.clone(),
            Far::Page { tensor, .. } | Far::Bank { tensor, .. } => tensor.clone(),
        };
        let (mut dst, mut loaded, mut released) = (Doubt::default(), Doubt::default(), false);
        for op in ops(&kernel.body) {
            let mut copy = |from: &Expr, to: &Expr| {
                let mut doubt = Doubt::default();
                self.read(kernel, from, &mut doubt);
                self.write(kernel, to, &doubt);
            };
            match op {
                Op::Read { from, to, .. } => copy(&far(from), &to.resource),
                Op::Write { from, to, .. } => copy(&from.resource, &far(to)),
                Op::Multicast { from, into: Some(to), .. } => copy(&from.resource, &to.resource),
                Op::Tilize { from, to } | Op::Untilize { from, to } => {
                    let mut doubt = Doubt::default();
                    self.consume(kernel, &from.resource, false, &mut doubt);
                    self.write(kernel, &to.resource, &doubt);
                }
                Op::Load { from, .. } => self.consume(kernel, &from.resource, true, &mut loaded),
                Op::Store { to, .. } => self.write(kernel, &to.resource, &loaded),
                Op::Acquire if std::mem::take(&mut released) => dst = loaded.clone(),
                Op::Release => released = true,
                Op::Pack { to, mode, .. } => {
                    let mut packed = dst.clone();
                    if *mode == PackMode::Add {
                        self.write(kernel, &to.resource, &packed);
                        self.consume(kernel, &to.resource, true, &mut packed);
                    }
                    self.write(kernel, &to.resource, &packed);
                }
                _ => {
                    let is_direct = matches!(op, Op::Math { op: TileOp::CopyDirect, .. });
                    unpacked(op).into_iter().for_each(|resource| self.consume(kernel, resource, is_direct, &mut dst));
                }
            }
            if let Op::Math { op, .. } = op
                && let Some(error) = approximation(*op, kernel.dst.wide)
            {
                let rounding = if kernel.dst.wide { 0.0 } else { step(DataFormat::Bf16) };
                dst.join(&Doubt { ops: [*op].into(), error: error.max(rounding) });
            }
        }
    }
}

/// For each tensor, the relative error to allow, or 0 if it must be exact: the worst error or rounding on its way, once
/// for each kind of approximation and once more for the roundings that these tip over. The last rounding, to the
/// tensor's own format, is left to `run.py`, which knows each element's step.
pub(crate) fn tolerances(program: &Program) -> Vec<f64> {
    let mut doubts = Doubts { program, places: vec![Doubt::default(); program.tensors.len() + program.buffers.len()] };
    loop {
        let before = doubts.places.clone();
        program.kernels.iter().for_each(|kernel| doubts.spread(kernel));
        if doubts.places == before {
            break;
        }
    }
    doubts.places[..program.tensors.len()].iter().map(|doubt| doubt.error * (doubt.ops.len() + 1) as f64).collect()
}
