//! A call of the operation table with its arguments filled in, which is what both printers spell.

use tt_kernel_ir::ir::{Expr, Inputs};
use tt_kernel_ir::metalium::{Call, CallArgument, Metalium, TemplateArgument};
use tt_kernel_ir::{DataFormat, TileOp};

use super::{MetalKernel, SetupBuffer, Sources};

/// An operation that is still one after the import, which makes the others calls of vector functions.
pub(crate) trait MetaliumOp {
    /// How Metalium spells it.
    fn calls(self) -> Metalium;
}

impl MetaliumOp for TileOp {
    fn calls(self) -> Metalium {
        self.metalium().expect("the import has replaced the operations that are functions of the library")
    }
}

/// The init or the call of a tile operation.
pub(crate) struct TileCall {
    pub op: TileOp,
    pub call: Call,
    pub arguments: Vec<CallValue>,
    dst_format: DataFormat,
    typecast: Option<(DataFormat, DataFormat)>,
}

/// An argument of a [`TileCall`].
pub(crate) enum CallValue {
    Buffer(Expr),
    Number(Expr),
    /// An `f32`, of which Metalium takes the bits.
    Float(Expr),
}

impl TileCall {
    /// The call that does `op`.
    pub fn operation(kernel: &MetalKernel, op: TileOp, slot: &Expr, inputs: &Inputs<Expr>) -> Self {
        use CallArgument::{A, B, Bits, Dst, I, J, X, Y};
        let value = |argument| match (argument, inputs) {
            (Dst, _) => CallValue::Number(slot.clone()),
            (A, Inputs::Tile(tile) | Inputs::Tiles(tile, _)) | (B, Inputs::Tiles(_, tile)) => {
                CallValue::Buffer(tile.resource.clone())
            }
            (I, Inputs::Tile(tile) | Inputs::Tiles(tile, _)) | (J, Inputs::Tiles(_, tile)) => {
                CallValue::Number(tile.index.clone())
            }
            (X, Inputs::Slot(other) | Inputs::Slots(other, _)) | (Y, Inputs::Slots(_, other)) => {
                CallValue::Number(other.clone())
            }
            (Bits, Inputs::Scalar(value)) => CallValue::Float(value.clone()),
            _ => missing(op, argument),
        };
        Self::new(kernel, op, op.calls().call, kernel.typecast(inputs), value)
    }

    /// The init of an operation that reads tiles.
    pub fn matrix_init(kernel: &MetalKernel, op: TileOp, sources: &Sources, out: &SetupBuffer) -> Self {
        let value = |argument| match argument {
            CallArgument::A => CallValue::Buffer(sources.a.handle.expr()),
            CallArgument::B => CallValue::Buffer(sources.b.handle.expr()),
            CallArgument::Out => CallValue::Buffer(out.handle.expr()),
            CallArgument::Transposed => CallValue::Number(Expr::u32(1)),
            _ => missing(op, argument),
        };
        Self::new(kernel, op, op.calls().init, None, value)
    }

    /// The init of an operation on the vector unit.
    pub fn vector_init(kernel: &MetalKernel, op: TileOp, typecast: Option<(DataFormat, DataFormat)>) -> Self {
        Self::new(kernel, op, op.calls().init, typecast, |argument| missing(op, argument))
    }

    fn new(
        kernel: &MetalKernel,
        op: TileOp,
        call: Call,
        typecast: Option<(DataFormat, DataFormat)>,
        value: impl Fn(CallArgument) -> CallValue,
    ) -> Self {
        let arguments = call.arguments.iter().copied().map(value).collect();
        let dst_format = if kernel.dst.wide { DataFormat::F32 } else { DataFormat::Bf16 };
        Self { op, call, arguments, dst_format, typecast }
    }

    /// The format that a template argument stands for.
    pub fn format(&self, argument: TemplateArgument) -> DataFormat {
        match (argument, self.typecast) {
            (TemplateArgument::DstFormat, _) => self.dst_format,
            (TemplateArgument::DstBits, _) if self.dst_format == DataFormat::F32 => DataFormat::U32,
            (TemplateArgument::DstBits, _) => DataFormat::U16,
            (TemplateArgument::FromFormat, Some((format, _))) | (TemplateArgument::ToFormat, Some((_, format))) => {
                format
            }
            _ => missing(self.op, argument),
        }
    }
}

fn missing(op: TileOp, argument: impl std::fmt::Debug) -> ! {
    unreachable!("the table gives `{}` the argument {argument:?}, for which it has no operand", op.method())
}

impl MetalKernel {
    /// The two formats, if these are the inputs of a typecast.
    pub fn typecast(&self, inputs: &Inputs<Expr>) -> Option<(DataFormat, DataFormat)> {
        let Inputs::Formats(from, to) = inputs else { return None };
        Some((self.format(from), self.format(to)))
    }
}
