//! Which elements each tile operation reads.

use super::mask::{self, Axis, Mask};
use crate::TileOp;

/// Which elements of its operands each result of an operation depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Copy,
    Transpose,
    /// A copy of a tile's first row, column or element to the whole slot.
    Broadcast(Axis),
    CopySlot,
    TransposeSlot,
    /// A reduction of the slot itself.
    ReduceMin(Axis),
    /// A sum or difference of two tiles, the second perhaps broadcast.
    Sum(Option<Axis>),
    /// Their product, added to the slot.
    Product(Option<Axis>),
    /// The sum or difference of the slot and a tile.
    SlotSum,
    /// Their product.
    SlotProduct,
    Matmul {
        transposed: bool,
    },
    ReduceSum(Axis),
    ReduceMax(Axis),
    Fill,
    /// Each element from itself.
    Function,
    /// Each element from itself and that of another slot.
    Combine,
    /// `mul_slot`. With a 16-bit DST it tests for a zero factor; with a 32-bit one, zero times infinity is NaN.
    VectorProduct,
    Mask,
    Select,
}

impl Rule {
    #[inline(always)]
    pub fn of(op: TileOp) -> Self {
        use TileOp::*;
        match op {
            Copy | CopyDirect => Self::Copy,
            Transpose => Self::Transpose,
            CopyBcastRow => Self::Broadcast(Axis::Row),
            CopyBcastCol => Self::Broadcast(Axis::Column),
            CopyBcastScalar => Self::Broadcast(Axis::Scalar),
            CopySlot => Self::CopySlot,
            TransposeSlot => Self::TransposeSlot,
            ReduceMinRow => Self::ReduceMin(Axis::Row),
            ReduceMinCol => Self::ReduceMin(Axis::Column),
            Add | Sub => Self::Sum(None),
            AddBcastRow | SubBcastRow => Self::Sum(Some(Axis::Row)),
            AddBcastCol | SubBcastCol => Self::Sum(Some(Axis::Column)),
            AddBcastScalar | SubBcastScalar => Self::Sum(Some(Axis::Scalar)),
            Mul => Self::Product(None),
            MulBcastRow => Self::Product(Some(Axis::Row)),
            MulBcastCol => Self::Product(Some(Axis::Column)),
            MulBcastScalar => Self::Product(Some(Axis::Scalar)),
            AddTile | SubTile | SubFromTile => Self::SlotSum,
            MulTile => Self::SlotProduct,
            Matmul => Self::Matmul { transposed: false },
            MatmulTransposed => Self::Matmul { transposed: true },
            ReduceSumRow => Self::ReduceSum(Axis::Row),
            ReduceSumCol => Self::ReduceSum(Axis::Column),
            ReduceSumScalar => Self::ReduceSum(Axis::Scalar),
            ReduceMaxRow => Self::ReduceMax(Axis::Row),
            ReduceMaxCol => Self::ReduceMax(Axis::Column),
            ReduceMaxScalar => Self::ReduceMax(Axis::Scalar),
            Fill => Self::Fill,
            Abs | Negative | Relu | Sign | Square | Exp | Recip | Sqrt | Rsqrt | Log | Tanh | Sigmoid | Gelu | Silu
            | Sin | Cos | Erf | AddScalar | MulScalar | Typecast => Self::Function,
            AddSlot | SubSlot | DivSlot | Max | Min | Eq | Ne | Lt | Le | Gt | Ge => Self::Combine,
            MulSlot => Self::VectorProduct,
            Mask => Self::Mask,
            Select => Self::Select,
        }
    }

    /// Whether it multiplies on the matrix unit, where zero times anything is zero.
    #[inline(always)]
    pub fn multiplies(self) -> bool {
        self.kind() == Kind::MatrixProduct
    }

    /// Whether the matrix unit adds or multiplies, and so takes infinity for a number.
    pub fn computes_on_matrix_unit(self) -> bool {
        matches!(self.kind(), Kind::MatrixProduct | Kind::MatrixSum)
    }

    #[inline(always)]
    fn kind(self) -> Kind {
        match self {
            Self::Copy | Self::Transpose | Self::Fill | Self::ReduceMax(_) => Kind::Move,
            Self::Broadcast(_) | Self::CopySlot | Self::TransposeSlot | Self::ReduceMin(_) => Kind::Move,
            Self::Sum(_) | Self::SlotSum => Kind::MatrixSum,
            Self::Product(_) | Self::SlotProduct | Self::Matmul { .. } | Self::ReduceSum(_) => Kind::MatrixProduct,
            Self::Function | Self::Combine | Self::VectorProduct | Self::Mask | Self::Select => Kind::Vector,
        }
    }

    /// The elements that it reads of its second tile.
    pub fn second_operand(self) -> Mask {
        use Rule::*;
        match self {
            Sum(axis) | Product(axis) => mask::Mask::broadcast(axis),
            ReduceSum(axis) | ReduceMax(axis) => mask::Mask::packed(Axis::Column, axis != Axis::Row),
            Copy
            | Transpose
            | Broadcast(_)
            | CopySlot
            | TransposeSlot
            | ReduceMin(_)
            | SlotSum
            | SlotProduct
            | Matmul { .. }
            | Fill
            | Function
            | Combine
            | VectorProduct
            | Mask
            | Select => mask::Mask::ALL,
        }
    }

    /// Whether a row of its result may depend on another row of a slot.
    pub fn mixes_rows_of_slots(self) -> bool {
        use Rule::*;
        match self {
            TransposeSlot | ReduceMin(_) => true,
            Copy
            | Transpose
            | Broadcast(_)
            | CopySlot
            | Sum(_)
            | Product(_)
            | SlotSum
            | SlotProduct
            | Matmul { .. } => false,
            ReduceSum(_) | ReduceMax(_) | Fill | Function | Combine | VectorProduct | Mask | Select => false,
        }
    }

    /// Whether the slot is its first operand, and may lose garbage.
    pub fn replaces_marks(self) -> bool {
        matches!(self, Self::TransposeSlot | Self::SlotProduct | Self::VectorProduct | Self::Mask | Self::Select)
    }

    /// Whether the values of operand number `index` decide if the garbage of another gets through.
    pub fn is_gate(self, index: usize) -> bool {
        use Rule::*;
        match self {
            Mask => index == 1,
            Select => index == 0,
            Product(_) | SlotProduct | Matmul { .. } | ReduceSum(_) | VectorProduct => true,
            Copy | Transpose | Sum(_) | SlotSum | ReduceMax(_) | Fill | Function | Combine => false,
            Broadcast(_) | CopySlot | TransposeSlot | ReduceMin(_) => false,
        }
    }
}

/// What computes the results of a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Each is one of its operands' elements.
    Move,
    MatrixSum,
    MatrixProduct,
    Vector,
}
