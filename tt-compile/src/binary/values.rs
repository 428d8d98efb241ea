//! The stored form of the types and tensors that a manifest names.

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::PageType;
use tt_runtime::__private::TensorSpec;
use tt_runtime::{
    Code, Core, Cores, DataFormat, DramSharding, Fidelity, Orientation, Placement, ShardScheme, Sharding, Span,
};

use super::programs::MAX_ITEMS;
use super::words::{Parsed, Reader, Stored, Writer, ensure, stored_enum, stored_struct, stored_word};
use crate::graph::{MAX_ELEMENTS, MAX_RANK};
use crate::{Element, Type};

/// No chip's grid is nearly as wide or as high.
const MAX_COORDINATE: u32 = 64;

pub(super) fn is_tile_height(rows: u32) -> bool {
    rows == TILE_SIDE || PageType::SHORT_TILES.iter().any(|(_, short)| *short == rows)
}

/// An operation may add a few axes to those of the graph.
fn check_shape(shape: &[usize]) -> Parsed<()> {
    let count = shape.iter().fold(1_usize, |count, &side| count.saturating_mul(side.max(1)));
    ensure(shape.len() <= 2 * MAX_RANK && count <= MAX_ELEMENTS, "a shape is past the limits on rank and size")
}

fn check_type(ty: &Type) -> Parsed<()> {
    check_shape(&ty.shape)
}

fn check_spec(spec: &TensorSpec) -> Parsed<()> {
    ensure(spec.tile_rows.is_none_or(is_tile_height), "no tile has that many rows")?;
    check_shape(&spec.shape)
}

fn check_core(core: &Core) -> Parsed<()> {
    ensure(core.x < MAX_COORDINATE && core.y < MAX_COORDINATE, "a core lies on no chip")
}

fn check_span(span: &Span) -> Parsed<()> {
    ensure(span.start < span.end && span.end <= MAX_COORDINATE, "a rectangle of cores is empty, or lies on no chip")
}

stored_word! {
    Code as "an error code": Code::from, |word| Code::ALL.iter().copied().find(|code| code.to_string() == word);
}

stored_struct! {
    Type { element, shape } where check_type;
    TensorSpec { shape, format, tile_rows, placement } where check_spec;
    Core { x, y } where check_core;
    Cores { x, y };
    Span { start, end } where check_span;
}

stored_enum! {
    Element as "the type of an element" {
        "bool" => Bool, "i8" => I8, "u8" => U8, "i16" => I16, "u16" => U16, "i32" => I32, "u32" => U32,
        "i64" => I64, "u64" => U64, "bf16" => Bf16, "f16" => F16, "f32" => F32, "f64" => F64,
    }
    DataFormat as "a format" {
        "bf16" => Bf16, "f32" => F32, "f16" => F16, "bfp8" => Bfp8, "bfp4" => Bfp4,
        "i32" => I32, "u32" => U32, "u16" => U16, "u8" => U8,
    }
    Fidelity as "a fidelity" { "lofi" => LoFi, "hifi2" => HiFi2, "hifi3" => HiFi3, "hifi4" => HiFi4, }
    Placement as "a placement" {
        "dram" => Dram,
        "l1" => L1,
        "sharded" => Sharded(sharding),
        "dram_sharded" => DramSharded(sharding),
    }
    ShardScheme as "a way to shard" { "height" => Height, "width" => Width, "block" => Block, }
    Orientation as "an orientation" { "row_major" => RowMajor, "column_major" => ColumnMajor, }
}

impl Stored for Sharding {
    fn write(&self, out: &mut Writer) {
        self.scheme.write(out);
        out.list(self.rectangles());
        self.orientation.write(out);
        self.shape.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let scheme = Stored::read(from)?;
        let rectangles = Vec::<Cores>::read(from)?;
        ensure(rectangles.len() <= MAX_ITEMS, "a tensor is sharded over more rectangles than a chip has cores")?;
        let mut sharding = Self::over(scheme, rectangles).with_orientation(Stored::read(from)?);
        sharding.shape = Stored::read(from)?;
        Ok(sharding)
    }
}

impl Stored for DramSharding {
    fn write(&self, out: &mut Writer) {
        self.on_row_of_cores().scheme.write(out);
        self.banks().write(out);
        self.shape.write(out);
    }

    fn read(from: &mut Reader<'_>) -> Parsed<Self> {
        let mut sharding = match Stored::read(from)? {
            ShardScheme::Height => Self::height(Stored::read(from)?),
            ShardScheme::Width => Self::width(Stored::read(from)?),
            ShardScheme::Block => return Err("DRAM is not sharded in blocks".into()),
        };
        sharding.shape = Stored::read(from)?;
        Ok(sharding)
    }
}
