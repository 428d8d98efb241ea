//! A launch in TT-Metalium's terms. The passes rewrite it, and the printers only spell it.

mod import;
mod kernel;
mod limits;
mod parameters;
mod setup;
mod size;
pub(crate) mod tree;

use tt_kernel_ir::ir::{Access, Expr};
use tt_kernel_ir::scalar::{BinOp, Ty, Word};
use tt_kernel_ir::{Core, DataFormat, Fidelity, PageShape};
use tt_runtime::__private::{Placed, RawTensor};
use tt_runtime::{Board, Placement, Result};

pub(crate) use self::kernel::{Argument, Kernel, Named};
pub(crate) use self::limits::{place, refuse};
pub(crate) use self::parameters::Parameter;
pub(crate) use self::setup::{Axis, Operand, Relayout, Setup, Sources};

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub name: String,
    pub board: Board,
    pub cores: Vec<Core>,
    /// The circular buffers, by their index.
    pub buffers: Vec<Buffer>,
    /// If some buffers share addresses: each of the launch's buffers with its cores, from the lowest address up.
    pub shared_l1: Vec<(usize, Vec<Core>)>,
    pub tensors: Vec<Tensor>,
    pub parameters: Vec<Parameter>,
    /// The names of the semaphores, by their id.
    pub semaphores: Vec<String>,
    pub kernels: Vec<Kernel>,
    pub fidelity: Fidelity,
    pub bfp8_precise: bool,
    /// The number of DRAM banks, if a kernel addresses a tensor by bank.
    pub banks: Option<u32>,
    /// The readers and writers need Metalium's dynamic NoC mode.
    pub shares_nocs: bool,
}

/// How the pages of a buffer or tensor are encoded and spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pages {
    pub format: DataFormat,
    pub shape: PageShape,
    /// Bytes from one page to the next.
    pub stride: u32,
}

impl Pages {
    /// For memory whose encoding does not matter.
    pub const PLACEHOLDER: Self = Self { format: DataFormat::Bf16, shape: PageShape::Tile, stride: 2048 };

    fn of(tensor: &RawTensor) -> Self {
        let (format, shape, stride) = tensor.page_layout();
        Self { format, shape, stride }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub name: String,
    pub pages: Pages,
    pub depth: u32,
    pub memory: Memory,
}

/// What lies behind the index of a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    /// L1 of its own.
    Own,
    /// This core's shard of a tensor.
    Shard(usize),
    /// The memory of another buffer.
    Alias(usize),
    /// The words that remote sets are sent from.
    Staging,
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    /// The name of its first parameter.
    pub name: String,
    /// Its index among the tensors of the launch.
    pub source: usize,
    pub shape: Vec<usize>,
    pub pages: Pages,
    pub placement: Placement,
    pub access: Access,
}

/// An index into one of the lists of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Buffer(usize),
    Tensor(usize),
    Semaphore(usize),
}

impl Program {
    /// Translates a launch, and has `rewrite` prepare it for printing.
    pub fn new(placed: &Placed<'_>, rewrite: impl FnOnce(&mut Self)) -> Result<Self> {
        limits::check_launch(placed)?;
        let mut program = import::import(placed);
        rewrite(&mut program);
        limits::check_program(&program, placed)?;
        size::check_variables(&program)?;
        Ok(program)
    }

    /// Fails if, by an estimate, the kernels make more code than Metalium can load.
    pub fn check_code_size(&self) -> Result<()> {
        size::check_code(self)
    }

    /// The columns and rows of cores, from `(0, 0)`, that hold a kernel, a buffer or a shard.
    pub fn extent(&self) -> (u32, u32) {
        let shards = self.tensors.iter().filter_map(|tensor| match tensor.placement {
            Placement::Sharded(sharding) => Some((sharding.cores.x.end, sharding.cores.y.end)),
            _ => None,
        });
        let corners = self.cores.iter().map(|core| (core.x + 1, core.y + 1)).chain(shards);
        corners.fold((1, 1), |(width, height), (x, y)| (width.max(x), height.max(y)))
    }
}

/// The constant that stands for `handle`.
pub(crate) fn handle_expr(handle: Handle) -> Expr {
    Expr::Const(handle as Word, Ty::Resource)
}

/// An operator on two values of type `ty`. Adding 0 and multiplying by 1 are left out.
pub(crate) fn binary(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
    match (op, a.constant(), b.constant()) {
        (BinOp::Add, Some(0), _) | (BinOp::Mul, Some(1), _) => b,
        (BinOp::Add, _, Some(0)) | (BinOp::Mul, _, Some(1)) => a,
        _ => Expr::Binary(op, ty, Box::new([a, b]), tt_kernel_ir::ir::Loc::new(0)),
    }
}

/// An index into [`Kernel::handles`]: what a constant of type [`Ty::Resource`] holds.
pub(crate) type Handle = usize;
