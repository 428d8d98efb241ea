//! The calls that prepare the unpacker, the math units and the packer for an operation.

use tt_kernel_ir::ir::{Expr, Printer};
use tt_kernel_ir::metalium::TemplateArgument;
use tt_kernel_ir::{DataFormat, TileOp};

use super::{HandleId, Pages};

/// A buffer in a set-up call. Such a call reads only how its pages are encoded, so buffers that agree in that are equal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SetupBuffer {
    pub handle: HandleId,
    pub pages: Pages,
    /// It is unpacked straight to DST.
    pub direct: bool,
}

impl PartialEq for SetupBuffer {
    fn eq(&self, other: &Self) -> bool {
        (self.pages, self.direct) == (other.pages, other.direct)
    }
}

/// The buffers that feed the two operand registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sources {
    pub a: SetupBuffer,
    pub b: SetupBuffer,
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
pub(crate) enum ReduceAxis {
    Row,
    Column,
    Scalar,
}

impl ReduceAxis {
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
        op.metalium()?.call.template.iter().find_map(|argument| match argument {
            TemplateArgument::ReduceRow => Some(Self::Row),
            TemplateArgument::ReduceCol => Some(Self::Column),
            TemplateArgument::ReduceScalar => Some(Self::Scalar),
            _ => None,
        })
    }
}

/// A conversion between a row of tiles and 32 rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Relayout {
    pub to_tiles: bool,
    /// Metalium's fast routine can do it.
    pub is_fast: bool,
    pub from: SetupBuffer,
    pub to: SetupBuffer,
    pub tiles: u32,
}

/// One set-up call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setup {
    /// Configures everything once, before any other call.
    Startup {
        sources: Sources,
        out: SetupBuffer,
    },
    /// Sets the formats of the operand registers.
    Formats(Sources),
    /// The init of an operation that reads tiles. Only a reduction uses `out`.
    Matrix {
        op: TileOp,
        sources: Sources,
        out: SetupBuffer,
    },
    /// The init of a block product. `shape` is its columns, rows and inner size.
    MatmulBlock {
        sources: Sources,
        transposed: bool,
        shape: [Expr; 3],
    },
    /// The init of an operation that reads no tile, with the formats of a typecast.
    Vector {
        op: TileOp,
        formats: Option<(DataFormat, DataFormat)>,
    },
    /// The one init of all vector functions. They overwrite the constants that other inits leave in the vector unit.
    Routines,
    /// The init of both sorts, which makes the vector unit move indices with their values.
    Sort,
    /// Sets the format that the packer writes.
    PackFormat(SetupBuffer),
    /// Lets the packer through only the results of a reduction, or with `None` everything.
    Mask(Option<ReduceAxis>),
    /// Makes the packer add to its page, or not.
    Accumulate(bool),
    /// Makes the packer write negative elements as zero, or not.
    Relu(bool),
    /// The init of a tilize or untilize. Nothing else may use the units until its `EndRelayout`.
    BeginRelayout(Relayout),
    EndRelayout(Relayout),
    /// Moves the read cursor of `alias`, a second index for the memory of `buffer`, to that of `buffer`.
    Follow {
        alias: HandleId,
        buffer: HandleId,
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
    /// The buffers that the call names.
    pub fn handles(&self) -> Vec<HandleId> {
        match self {
            Self::Startup { sources, out } | Self::Matrix { sources, out, .. } => {
                vec![sources.a.handle, sources.b.handle, out.handle]
            }
            Self::Formats(sources) | Self::MatmulBlock { sources, .. } => vec![sources.a.handle, sources.b.handle],
            Self::PackFormat(out) => vec![out.handle],
            Self::BeginRelayout(relayout) | Self::EndRelayout(relayout) => {
                vec![relayout.from.handle, relayout.to.handle]
            }
            Self::Follow { alias, buffer } => vec![*alias, *buffer],
            Self::Vector { .. }
            | Self::Routines
            | Self::Sort
            | Self::Mask(_)
            | Self::Accumulate(_)
            | Self::Relu(_)
            | Self::Await { .. }
            | Self::SettleStores => Vec::new(),
        }
    }

    /// The run-time values that the call takes.
    pub fn operands(&self) -> &[Expr] {
        if let Self::MatmulBlock { shape, .. } = self { shape } else { &[] }
    }

    pub fn operands_mut(&mut self) -> &mut [Expr] {
        if let Self::MatmulBlock { shape, .. } = self { shape } else { &mut [] }
    }

    /// The call in a kernel's text form.
    pub fn show(&self, printer: &Printer<'_>) -> String {
        let name = |handle: HandleId| printer.expr(&handle.expr());
        let pair = |Sources { a, b, swapped }: &Sources| {
            format!("{}, {}{}", name(a.handle), name(b.handle), if *swapped { " swapped" } else { "" })
        };
        let conversion = |Relayout { to_tiles, from, to, tiles, .. }: &Relayout| {
            let direction = if *to_tiles { "tilize" } else { "untilize" };
            format!("{direction} {} -> {}, {tiles} wide", name(from.handle), name(to.handle))
        };
        match self {
            Self::Startup { sources, out } => format!("startup {} -> {}", pair(sources), name(out.handle)),
            Self::Formats(sources) => format!("formats {}", pair(sources)),
            Self::Matrix { op, sources, out } if ReduceAxis::of(*op).is_some() => {
                format!("init {} {} -> {}", op.method(), pair(sources), name(out.handle))
            }
            Self::Matrix { op, sources, .. } => format!("init {} {}", op.method(), pair(sources)),
            Self::MatmulBlock { sources, transposed, shape } => {
                let [columns, rows, inner] = shape.each_ref().map(|size| printer.expr(size));
                let suffix = if *transposed { "_transposed" } else { "" };
                format!("init matmul_block{suffix} {}, {rows} x {inner} x {columns}", pair(sources))
            }
            Self::Vector { op, formats: Some((from, to)) } => format!("init {} {from} -> {to}", op.method()),
            Self::Vector { op, formats: None } => format!("init {}", op.method()),
            Self::Routines => "init vector functions".into(),
            Self::Sort => "init sort".into(),
            Self::PackFormat(out) => format!("pack format {}", name(out.handle)),
            Self::Mask(Some(axis)) => format!("mask {axis:?}"),
            Self::Mask(None) => "mask none".into(),
            Self::Accumulate(on) => format!("accumulate {on}"),
            Self::Relu(on) => format!("relu {on}"),
            Self::BeginRelayout(relayout) => format!("begin {}", conversion(relayout)),
            Self::EndRelayout(relayout) => format!("end {}", conversion(relayout)),
            Self::Follow { alias, buffer } => format!("{} follows {}", name(*alias), name(*buffer)),
            Self::Await { unpacker, drains } => {
                let thread = if *unpacker { "unpacker" } else { "packer" };
                format!("await {thread}{}", if *drains { " drained" } else { "" })
            }
            Self::SettleStores => "settle stores".into(),
        }
    }
}
