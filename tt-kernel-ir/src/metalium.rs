//! How TT-Metalium 0.81 spells a tile operation, as data. The exporter prints both C++ and MLIR from it.

/// The calls of one operation.
///
/// No call sets formats: `reconfig_data_format` comes before the init, with the one buffer of a one-tile operation in
/// both places. [`crate::TileOp::CopyDirect`] differs from a copy only in the host's `UnpackToDestFp32` for its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metalium {
    /// The header to include, after `api/compute/compute_kernel_api.h`, which some headers rely on.
    pub header: &'static str,
    /// What must run before the first call, and again after another operation's init.
    pub init: Call,
    /// The operation itself.
    pub call: Call,
    /// What must run after the slot is packed, and before any other slot is.
    pub uninit: Option<Call>,
    /// `a` goes to SrcB and `b` to SrcA, so formats are set with `SrcOrder::Reverse`.
    pub swapped: bool,
}

impl Metalium {
    pub(crate) const fn new(header: &'static str, init: Call, call: Call) -> Self {
        Self { header, init, call, uninit: None, swapped: false }
    }
}

/// `function<template..>(arguments..)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The name of the function.
    pub function: &'static str,
    /// Its template arguments.
    pub template: &'static [TemplateArgument],
    /// Its arguments.
    pub arguments: &'static [CallArgument],
}

/// What a call is given at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallArgument {
    /// The buffer of the first tile.
    A,
    /// The buffer of the second tile.
    B,
    /// The index of the first tile, from the front of its buffer.
    I,
    /// The index of the second tile.
    J,
    /// The operation's own slot.
    Dst,
    /// Its first other slot.
    X,
    /// Its second other slot.
    Y,
    /// The buffer that the slot will be packed to.
    Out,
    /// The bits of the `f32` operand, as a `uint32_t`.
    Bits,
    /// 1, for a flag that transposes the second tile.
    Transposed,
}

/// What a call is given at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateArgument {
    /// The slot is the left operand.
    DstToSrcA,
    /// The slot is the right operand.
    DstToSrcB,
    /// A reduction adds.
    PoolSum,
    /// A reduction takes the maximum.
    PoolMax,
    /// A reduction takes the minimum.
    PoolMin,
    /// It collapses each row.
    ReduceRow,
    /// It collapses each column.
    ReduceCol,
    /// It collapses the whole tile.
    ReduceScalar,
    /// The format of DST: `Float32` if that is 32 bits wide, else `Float16_b`.
    DstFormat,
    /// The unsigned format that is as wide as DST, in which bits move unchanged.
    DstBits,
    /// Whether DST is 32 bits wide.
    DstIsWide,
    /// Row 0 is repeated.
    BroadcastRow,
    /// Column 0 is repeated.
    BroadcastCol,
    /// The first element is repeated.
    BroadcastScalar,
    /// The format that a typecast converts from.
    FromFormat,
    /// The format that a typecast converts to.
    ToFormat,
}
