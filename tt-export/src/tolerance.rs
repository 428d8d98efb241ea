//! Which outputs may differ from the model's, and by how much.
//!
//! The model gives the true value of a transcendental function, and Metalium an approximation. Everything else is
//! exact, so only the tensors that such a result can flow into get a tolerance.
//!
//! Each tensor and buffer has an [`Inaccuracy`]. Every transfer, pack and store joins that of its source into that of
//! its target, in all kernels, until nothing grows.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Expr, Far, Op};
use tt_kernel_ir::{DataFormat, PackMode, TileOp};

use crate::program::tree::{ops, unpacked};
use crate::program::{Memory, MetalKernel, MetalProgram, Resource};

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
        DataFormat::Bf16 | DataFormat::F16 | DataFormat::I32 | DataFormat::U32 | DataFormat::U16 => 7,
    })
}

/// The approximations that may have gone into some memory, and the coarsest rounding since, other than into it.
#[derive(Clone, Default, PartialEq)]
struct Inaccuracy {
    ops: BTreeSet<TileOp>,
    error: f64,
}

impl Inaccuracy {
    fn join(&mut self, other: &Self) {
        self.ops.extend(&other.ops);
        self.error = self.error.max(other.error);
    }
}

struct Analysis<'a> {
    program: &'a MetalProgram,
    /// The tensors, and then the buffers.
    places: Vec<Inaccuracy>,
}

impl Analysis<'_> {
    fn place(&self, resource: Resource) -> Option<usize> {
        match resource {
            Resource::Tensor(tensor) => Some(tensor.index()),
            Resource::Buffer(buffer) => match self.program.buffers[buffer].memory {
                Memory::Shard(tensor) => Some(tensor.index()),
                Memory::Alias(original) => self.place(Resource::Buffer(original)),
                Memory::Own | Memory::Staging => Some(self.program.tensors.len() + buffer.index()),
            },
            Resource::Semaphore(_) => None,
        }
    }

    fn places_of(&self, kernel: &MetalKernel, resource: &Expr) -> Vec<usize> {
        kernel
            .candidates(resource)
            .into_iter()
            .filter_map(|handle| self.place(kernel.handles[handle].resource))
            .collect()
    }

    fn read(&self, kernel: &MetalKernel, resource: &Expr, into: &mut Inaccuracy) {
        for place in self.places_of(kernel, resource) {
            into.join(&self.places[place]);
        }
    }

    /// Reads values to compute with, which may have been rounded the other way when they were stored.
    fn consume(&self, kernel: &MetalKernel, resource: &Expr, is_direct: bool, into: &mut Inaccuracy) {
        let mut inaccuracy = Inaccuracy::default();
        let format = kernel.pages(resource).format;
        self.read(kernel, resource, &mut inaccuracy);
        let is_whole = is_direct && format == DataFormat::F32;
        if !inaccuracy.ops.is_empty() && !is_whole {
            inaccuracy.error = inaccuracy.error.max(step(format));
        }
        into.join(&inaccuracy);
    }

    fn write(&mut self, kernel: &MetalKernel, resource: &Expr, inaccuracy: &Inaccuracy) {
        for place in self.places_of(kernel, resource) {
            self.places[place].join(inaccuracy);
        }
    }

    fn spread(&mut self, kernel: &MetalKernel) {
        let far = |far: &Far<Expr>| match far {
            Far::Local(region) | Far::Core { region, .. } => region.resource.clone(),
            Far::Page { tensor, .. } | Far::Bank { tensor, .. } => tensor.clone(),
        };
        let mut dst = Inaccuracy::default();
        let mut loaded = Inaccuracy::default();
        let mut released = false;
        for op in ops(&kernel.body) {
            let mut copy = |from: &Expr, to: &Expr| {
                let mut inaccuracy = Inaccuracy::default();
                self.read(kernel, from, &mut inaccuracy);
                self.write(kernel, to, &inaccuracy);
            };
            match op {
                Op::Read { from, to, .. } => copy(&far(from), &to.resource),
                Op::Write { from, to, .. } => copy(&from.resource, &far(to)),
                Op::Multicast { from, into: Some(to), .. } => copy(&from.resource, &to.resource),
                Op::Tilize { from, to } | Op::Untilize { from, to } => {
                    let mut inaccuracy = Inaccuracy::default();
                    self.consume(kernel, &from.resource, false, &mut inaccuracy);
                    self.write(kernel, &to.resource, &inaccuracy);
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
                    for resource in unpacked(op) {
                        self.consume(kernel, resource, is_direct, &mut dst);
                    }
                }
            }
            if let Op::Math { op, .. } = op
                && let Some(error) = approximation(*op, kernel.dst.wide)
            {
                let rounding = if kernel.dst.wide { 0.0 } else { step(DataFormat::Bf16) };
                dst.join(&Inaccuracy { ops: [*op].into(), error: error.max(rounding) });
            }
        }
    }
}

/// For each tensor, the relative error to allow, or 0 if it must be exact: the worst error or rounding on its way, once
/// for each kind of approximation and once more for the roundings that these tip over. The last rounding, to the
/// tensor's own format, is left to `run.py`, which knows each element's step.
pub(crate) fn tolerances(program: &MetalProgram) -> Vec<f64> {
    let mut analysis =
        Analysis { program, places: vec![Inaccuracy::default(); program.tensors.len() + program.buffers.len()] };
    loop {
        let before = analysis.places.clone();
        for kernel in &program.kernels {
            analysis.spread(kernel);
        }
        if analysis.places == before {
            break;
        }
    }
    analysis.places[..program.tensors.len()]
        .iter()
        .map(|inaccuracy| inaccuracy.error * (inaccuracy.ops.len() + 1) as f64)
        .collect()
}
