//! The calls that prepare the unpacker, the math units and the packer for an operation.

use tt_kernel_ir::ir::Expr;
use tt_kernel_ir::{DataFormat, TileOp};

use super::{Handle, Pages};

/// A buffer in a set-up call. Such a call reads only how its pages are encoded, so buffers that agree in that are equal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub handle: Handle,
    pub pages: Pages,
    /// It is unpacked straight to DST.
    pub direct: bool,
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        (self.pages, self.direct) == (other.pages, other.direct)
    }
}

/// The buffers that feed the two operand registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sources {
    pub a: Operand,
    pub b: Operand,
    /// `a` goes to SrcB and `b` to SrcA.
    pub swapped: bool,
}

impl PartialEq for Sources {
    fn eq(&self, other: &Self) -> bool {
        let in_registers = |&Self { a, b, swapped }| if swapped { (b, a) } else { (a, b) };
        in_registers(self) == in_registers(other)
    }
}

/// What a reduction collapses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    Row,
    Column,
    Scalar,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::Row, Self::Column, Self::Scalar];

    /// Its name as a `ReduceDim`.
    pub fn metalium(self) -> &'static str {
        match self {
            Self::Row => "REDUCE_ROW",
            Self::Column => "REDUCE_COL",
            Self::Scalar => "REDUCE_SCALAR",
        }
    }

    /// The axis of `op`, if it is a reduction.
    pub fn of(op: TileOp) -> Option<Self> {
        use TileOp::*;
        let reductions =
            [[ReduceSumRow, ReduceMaxRow], [ReduceSumCol, ReduceMaxCol], [ReduceSumScalar, ReduceMaxScalar]];
        reductions.iter().position(|ops| ops.contains(&op)).map(|axis| Self::ALL[axis])
    }
}

/// A conversion between a row of tiles and 32 rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Relayout {
    pub to_tiles: bool,
    pub from: Operand,
    pub to: Operand,
    pub tiles: u32,
}

/// One set-up call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setup {
    /// Configures everything once, before any other call.
    Startup {
        sources: Sources,
        out: Operand,
    },
    /// Sets the formats of the operand registers.
    Formats(Sources),
    /// The init of an operation that reads tiles. Only a reduction uses `out`.
    Matrix {
        op: TileOp,
        sources: Sources,
        out: Operand,
    },
    /// The init of a block product. `shape` is its columns, rows and inner size.
    MatmulBlock {
        sources: Sources,
        transposed: bool,
        shape: [Expr; 3],
    },
    /// The init of an operation on the vector unit, with the formats of a typecast.
    Vector {
        op: TileOp,
        formats: Option<(DataFormat, DataFormat)>,
    },
    /// Sets the format that the packer writes.
    PackFormat(Operand),
    /// Lets the packer through only the results of a reduction, or with `None` everything.
    Mask(Option<Axis>),
    /// Makes the packer add to its page, or not.
    Accumulate(bool),
    /// Makes the packer write negative elements as zero, or not.
    Relu(bool),
    /// The init of a tilize or untilize. Nothing else may use the units until its `EndRelayout`.
    BeginRelayout(Relayout),
    EndRelayout(Relayout),
    /// Moves the read cursor of `alias`, a second index for the memory of `buffer`, to that of `buffer`.
    Follow {
        alias: Handle,
        buffer: Handle,
    },
    /// Holds the packer until the unpacker has come this far, or else the other way round. If it `drains`, that includes
    /// the work that the awaited thread has queued.
    Await {
        unpacker: bool,
        drains: bool,
    },
    /// In a reader or writer, waits until its stores have reached L1.
    SettleStores,
}

impl Setup {
    /// The run-time values that the call takes.
    pub fn operands(&self) -> &[Expr] {
        if let Self::MatmulBlock { shape, .. } = self { shape } else { &[] }
    }
}
