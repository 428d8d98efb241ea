//! A launch in TT-Metalium's terms. The passes rewrite it, and the printers only spell it.

mod call;
mod import;
mod kernel;
mod limits;
mod mesh;
mod parameters;
mod setup;
mod size;
mod text;
pub(crate) mod tree;
mod vector;

use tt_kernel_ir::ir::{Access, Expr, Loc};
use tt_kernel_ir::scalar::{BinOp, Ty, Word, to_float};
use tt_kernel_ir::{Core, DataFormat, Fidelity, PageShape};
use tt_runtime::__private::{ComputeSync, Placed, RawTensor, TensorId as LaunchTensorId};
use tt_runtime::{Board, Placement, Result};

pub(crate) use self::call::{CallValue, MetaliumOp, TileCall};
pub(crate) use self::kernel::{Argument, FactValues, Handle, HandleId, MetalKernel, evaluate};
pub(crate) use self::limits::{check_format, place, refuse};
pub(crate) use self::mesh::{LINK_WORDS, MeshChip, packet_of};
pub(crate) use self::parameters::Parameter;
pub(crate) use self::setup::{ReduceAxis, Relayout, Setup, SetupBuffer, Sources};
use crate::ExportOptions;

tt_kernel_ir::id! {
    /// An index into [`MetalProgram::buffers`], which is Metalium's index of the circular buffer.
    pub(crate) struct BufferId;
    /// An index into [`MetalProgram::tensors`].
    pub(crate) struct TensorId;
    /// An index into [`MetalProgram::semaphores`], which is Metalium's id of the semaphore.
    pub(crate) struct SemaphoreId;
    /// An index into [`MetalProgram::parameters`].
    pub(crate) struct ParameterId;
}

/// One launch of a program. Its shapes and arguments are fixed, unless they are marked as dynamic.
#[derive(Clone, Debug)]
pub(crate) struct MetalProgram {
    pub name: String,
    pub board: Board,
    pub cores: Vec<Core>,
    /// The circular buffers, by their index.
    pub buffers: Vec<Buffer>,
    /// If some buffers share addresses: each of the launch's buffers with its cores, from the lowest address up.
    pub shared_l1: Vec<(BufferId, Vec<Core>)>,
    pub tensors: Vec<Tensor>,
    pub parameters: Vec<Parameter>,
    /// The names of the semaphores, by their id.
    pub semaphores: Vec<String>,
    pub kernels: Vec<MetalKernel>,
    pub fidelity: Fidelity,
    pub bfp8_precise: bool,
    /// The number of DRAM banks, if a kernel addresses a tensor by bank.
    pub banks: Option<u32>,
    /// The readers and writers need Metalium's dynamic NoC mode.
    pub shares_nocs: bool,
    /// Its chip, if it is part of a launch on a mesh.
    pub mesh: Option<MeshChip>,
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
    pub fn of(tensor: &RawTensor) -> Self {
        let (format, shape, stride) = tensor.page_layout();
        Self { format, shape, stride }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub name: String,
    pub pages: Pages,
    pub depth: u32,
    /// The bytes of the memory that it lies in, which may be more than its pages take.
    pub bytes: u32,
    pub memory: Memory,
}

impl Buffer {
    /// One that fills its memory.
    pub fn new(name: String, pages: Pages, depth: u32, memory: Memory) -> Self {
        Self { name, pages, depth, bytes: depth * pages.stride, memory }
    }

    /// Whether its kernels must cut its memory into pages themselves, since Metalium spreads them over all of it.
    pub fn needs_layout(&self) -> bool {
        self.bytes != self.depth * self.pages.stride
    }
}

/// What lies behind the index of a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    /// L1 of its own.
    Own,
    /// This core's shard of a tensor.
    Shard(TensorId),
    /// The start of the memory of another buffer, which the program declares it to share.
    Within(BufferId),
    /// The pages of another buffer.
    Alias(BufferId),
    /// The words that remote sets are sent from.
    Staging,
}

#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    /// The name of its first parameter.
    pub name: String,
    /// Its index among the tensors of the launch.
    pub source: LaunchTensorId,
    pub shape: Vec<usize>,
    pub pages: Pages,
    pub placement: Placement,
    pub access: Access,
    /// Whether its pages are rows whose width is dynamic, so that `pages` is only an example.
    pub has_any_width: bool,
}

/// What a kernel can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Buffer(BufferId),
    Tensor(TensorId),
    Semaphore(SemaphoreId),
}

impl MetalProgram {
    /// Translates a launch whose compute threads wait for each other as `sync` says. No pass has run on the result.
    pub fn import(placed: &Placed<'_>, sync: ComputeSync) -> Result<Self> {
        limits::check_launch(placed)?;
        Ok(import::import(placed, sync))
    }

    /// Runs the passes. Fails if the program then needs more than Metalium or the chip has.
    pub fn rewrite(&mut self, placed: &Placed<'_>, options: ExportOptions) -> Result<()> {
        for kernel in &mut self.kernels {
            kernel.reports_loads = !options.allow_clamped_loads;
        }
        crate::passes::run(self)?;
        limits::check_program(self, placed)?;
        size::check_variables(self)?;
        if options.allow_large_code { Ok(()) } else { size::check_code(self) }
    }

    /// Fails unless its buffers fit L1, beside what the export adds there.
    pub fn check_l1(&self, placed: &Placed<'_>) -> Result<()> {
        limits::check_l1(self, placed)
    }

    pub fn has_shards(&self) -> bool {
        self.buffers.iter().any(|buffer| matches!(buffer.memory, Memory::Shard(_)))
    }

    /// The buffer that remote sets are sent from.
    pub fn staging(&self) -> BufferId {
        let position = self.buffers.iter().position(|buffer| buffer.memory == Memory::Staging);
        BufferId::new(position.expect("the pass `nocs` adds it if a kernel sets a remote semaphore"))
    }

    /// The number of DRAM banks, for a kernel that addresses a tensor by bank.
    pub fn bank_count(&self) -> u32 {
        self.banks.expect("the import records it if a parameter is viewed by bank")
    }

    /// The columns and rows of cores, from `(0, 0)`, that hold a kernel, a buffer or a shard.
    pub fn extent(&self) -> (u32, u32) {
        let shards = self.tensors.iter().filter_map(|tensor| match tensor.placement {
            Placement::Sharded(sharding) => Some((sharding.cores.x.end, sharding.cores.y.end)),
            Placement::Dram | Placement::DramSharded(_) | Placement::L1 => None,
        });
        let corners = self.cores.iter().map(|core| (core.x + 1, core.y + 1)).chain(shards);
        let corners = corners.chain(self.mesh.as_ref().map(|chip| chip.extent));
        corners.fold((1, 1), |(width, height), (x, y)| (width.max(x), height.max(y)))
    }
}

/// What every operator holds in place of its source, so that equal expressions compare equal.
pub(crate) const NO_LOC: Loc = Loc::new(0);

/// The bytes of one element. A tile of a block format is never cut, so its offsets are 0 and any size will do.
pub(crate) fn element_bytes(format: DataFormat) -> u32 {
    format.element_bytes().unwrap_or(1)
}

/// The type of an element's value, as a kernel loads and stores it.
pub(crate) fn element_type(format: DataFormat) -> Ty {
    match format {
        DataFormat::I32 => Ty::I32,
        DataFormat::U32 => Ty::U32,
        DataFormat::U16 => Ty::U16,
        DataFormat::U8 => Ty::U8,
        DataFormat::Bf16 | DataFormat::F32 | DataFormat::F16 | DataFormat::Bfp8 | DataFormat::Bfp4 => Ty::F32,
    }
}

/// An operator on two values of type `ty`. Adding 0 and multiplying by 1 are left out.
pub(crate) fn binary(op: BinOp, ty: Ty, a: Expr, b: Expr) -> Expr {
    match (op, a.constant(), b.constant()) {
        (BinOp::Add, Some(0), _) | (BinOp::Mul, Some(1), _) => b,
        (BinOp::Add, _, Some(0)) | (BinOp::Mul, _, Some(1)) => a,
        _ => Expr::Binary(op, ty, Box::new([a, b]), NO_LOC),
    }
}

/// The 32-bit words that carry `values`, the low one first.
pub(crate) fn words(ty: Ty, values: &[Word]) -> Vec<u32> {
    let split = |&value: &Word| match ty {
        Ty::F32 => vec![(to_float(value) as f32).to_bits()],
        _ if ty.bits() == 64 => vec![value as u32, (value >> 32) as u32],
        _ => vec![value as u32],
    };
    values.iter().flat_map(split).collect()
}
