//! Which routine does each operation. No match here has a wildcard, so an operation without one does not compile.

use tt_kernel_ir::TileOp;

use super::elementwise::Operator;
use super::vector_unit::{Binary, Unary, WithScalar};
use crate::slot::Axis;

#[derive(Clone, Copy)]
pub enum Action {
    Copy,
    CopyDirect,
    Transpose,
    Broadcast(Axis),
    CopySlot,
    TransposeSlot,
    Minimum(Axis),
    /// Two tiles, the second perhaps repeated along an axis.
    Combine(Operator, Option<Axis>),
    /// The slot and a tile.
    Reuse {
        operator: Operator,
        slot_first: bool,
    },
    Matmul {
        transposed: bool,
    },
    Reduce {
        axis: Axis,
        is_max: bool,
    },
    Unary(Unary),
    WithScalar(WithScalar),
    Binary(Binary),
    Select,
    Typecast,
    /// A routine of `tt-vector`.
    Library,
}

impl Action {
    #[inline(always)]
    pub fn of(op: TileOp) -> Self {
        use Operator::{Add, Multiply, Subtract};
        match op {
            TileOp::Copy => Self::Copy,
            TileOp::CopyDirect => Self::CopyDirect,
            TileOp::Transpose => Self::Transpose,
            TileOp::CopyBcastRow => Self::Broadcast(Axis::Row),
            TileOp::CopyBcastCol => Self::Broadcast(Axis::Column),
            TileOp::CopyBcastScalar => Self::Broadcast(Axis::Scalar),
            TileOp::CopySlot => Self::CopySlot,
            TileOp::TransposeSlot => Self::TransposeSlot,

            TileOp::Add => Self::Combine(Add, None),
            TileOp::AddBcastRow => Self::Combine(Add, Some(Axis::Row)),
            TileOp::AddBcastCol => Self::Combine(Add, Some(Axis::Column)),
            TileOp::AddBcastScalar => Self::Combine(Add, Some(Axis::Scalar)),
            TileOp::Sub => Self::Combine(Subtract, None),
            TileOp::SubBcastRow => Self::Combine(Subtract, Some(Axis::Row)),
            TileOp::SubBcastCol => Self::Combine(Subtract, Some(Axis::Column)),
            TileOp::SubBcastScalar => Self::Combine(Subtract, Some(Axis::Scalar)),
            TileOp::Mul => Self::Combine(Multiply, None),
            TileOp::MulBcastRow => Self::Combine(Multiply, Some(Axis::Row)),
            TileOp::MulBcastCol => Self::Combine(Multiply, Some(Axis::Column)),
            TileOp::MulBcastScalar => Self::Combine(Multiply, Some(Axis::Scalar)),

            TileOp::AddTile => Self::Reuse { operator: Add, slot_first: true },
            TileOp::SubTile => Self::Reuse { operator: Subtract, slot_first: true },
            TileOp::SubFromTile => Self::Reuse { operator: Subtract, slot_first: false },
            TileOp::MulTile => Self::Reuse { operator: Multiply, slot_first: true },

            TileOp::Matmul => Self::Matmul { transposed: false },
            TileOp::MatmulTransposed => Self::Matmul { transposed: true },
            TileOp::ReduceSumRow => Self::Reduce { axis: Axis::Row, is_max: false },
            TileOp::ReduceSumCol => Self::Reduce { axis: Axis::Column, is_max: false },
            TileOp::ReduceSumScalar => Self::Reduce { axis: Axis::Scalar, is_max: false },
            TileOp::ReduceMaxRow => Self::Reduce { axis: Axis::Row, is_max: true },
            TileOp::ReduceMaxCol => Self::Reduce { axis: Axis::Column, is_max: true },
            TileOp::ReduceMaxScalar => Self::Reduce { axis: Axis::Scalar, is_max: true },
            TileOp::ReduceMinRow => Self::Minimum(Axis::Row),
            TileOp::ReduceMinCol => Self::Minimum(Axis::Column),

            TileOp::Abs => Self::Unary(Unary::Abs),
            TileOp::Negative => Self::Unary(Unary::Negative),
            TileOp::Relu => Self::Unary(Unary::Relu),
            TileOp::Sign => Self::Unary(Unary::Sign),
            TileOp::Square => Self::Unary(Unary::Square),
            TileOp::Exp
            | TileOp::Recip
            | TileOp::Sqrt
            | TileOp::Rsqrt
            | TileOp::Log
            | TileOp::Tanh
            | TileOp::Sigmoid
            | TileOp::Gelu
            | TileOp::Silu
            | TileOp::Sin
            | TileOp::Cos
            | TileOp::Erf
            | TileOp::DivSlot => Self::Library,

            TileOp::AddScalar => Self::WithScalar(WithScalar::Add),
            TileOp::MulScalar => Self::WithScalar(WithScalar::Multiply),
            TileOp::Fill => Self::WithScalar(WithScalar::Fill),

            TileOp::AddSlot => Self::Binary(Binary::Add),
            TileOp::SubSlot => Self::Binary(Binary::Sub),
            TileOp::MulSlot => Self::Binary(Binary::Mul),
            TileOp::Max => Self::Binary(Binary::Max),
            TileOp::Min => Self::Binary(Binary::Min),
            TileOp::Eq => Self::Binary(Binary::Eq),
            TileOp::Ne => Self::Binary(Binary::Ne),
            TileOp::Lt => Self::Binary(Binary::Lt),
            TileOp::Le => Self::Binary(Binary::Le),
            TileOp::Gt => Self::Binary(Binary::Gt),
            TileOp::Ge => Self::Binary(Binary::Ge),
            TileOp::Mask => Self::Binary(Binary::Mask),
            TileOp::Select => Self::Select,
            TileOp::Typecast => Self::Typecast,
        }
    }
}
