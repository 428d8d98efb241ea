//! Which operations the hardware defines. Nothing here looks at data.

use std::fmt;

use tt_kernel_ir::ir::VectorFunction;
use tt_kernel_ir::scalar::Ty;
use tt_kernel_ir::{DataFormat, Effect, Operands, PackMode, TileOp};

use crate::settings::Settings;
use crate::slot::Axis;

/// Why an operation has no defined result, and what to do instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// What is wrong.
    pub reason: String,
    /// How to mend the kernel.
    pub fix: String,
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.reason, self.fix)
    }
}

impl std::error::Error for Unsupported {}

/// Returns [`Unsupported`] if the condition holds. Both texts are format strings.
macro_rules! refuse_if {
    ($condition:expr, $reason:literal, $fix:literal) => {
        if $condition {
            return Err(Unsupported { reason: format!($reason), fix: format!($fix) });
        }
    };
}

mod whole_slots;

/// What sort of values a slot holds. The default is what `acquire` yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotKind {
    contents: Contents,
    /// Only the results of this reduction are defined.
    pub(crate) reduced: Option<Axis>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Contents {
    /// Zeros to the matrix unit and the packer, which heed the flags that `acquire` clears.
    #[default]
    Blank,
    Floats,
    /// The same float in every element.
    Uniform,
    /// Floats that nothing but this reduction has written.
    Running(TileOp),
    Integers(DataFormat),
    /// A `u16` tile copied to a 32-bit DST. It lies in the low halves, and the packer reads the high ones.
    WidenedU16,
}

impl Contents {
    fn of(format: DataFormat) -> Self {
        if format.is_integer() { Self::Integers(format) } else { Self::Floats }
    }

    fn can_be_read_as(self, format: DataFormat) -> bool {
        match self {
            Self::Blank => true,
            Self::Floats | Self::Uniform | Self::Running(_) => !format.is_integer(),
            Self::Integers(held) => held == format,
            Self::WidenedU16 => format == DataFormat::U16,
        }
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank => f.write_str("zeros"),
            Self::Floats | Self::Uniform | Self::Running(_) => f.write_str("floats"),
            Self::WidenedU16 => f.write_str("u16 integers"),
            Self::Integers(format) => write!(f, "{format} integers"),
        }
    }
}

/// What a slot holds for a parameter or a result of a vector function. A `bool` is 1.0 or 0.0.
fn format_in_dst(ty: Ty) -> DataFormat {
    match ty {
        Ty::I32 => DataFormat::I32,
        Ty::U32 => DataFormat::U32,
        _ => DataFormat::F32,
    }
}

impl Settings {
    /// Checks `op` on a slot of kind `slot`, and returns the kind that it leaves there.
    ///
    /// `formats` are those of its tiles, or the two of a typecast; `others` are the kinds of its other slots. A block
    /// product is a [`TileOp::Matmul`] on each of its slots.
    pub fn check_op(
        &self,
        op: TileOp,
        formats: &[DataFormat],
        slot: SlotKind,
        others: &[SlotKind],
    ) -> Result<SlotKind, Unsupported> {
        let name = op.method();
        let axis = Axis::of(op);
        let on_matrix_unit = matches!(op.operands(), Operands::Tile | Operands::Tiles);
        refuse_if!(
            self.half && (axis.is_some() || !on_matrix_unit),
            "`{name}` is not modeled in a kernel whose buffers are f16",
            "use bf16 buffers, as TT-NN does"
        );
        formats.iter().try_for_each(|&format| self.check_format(format))?;

        match (op, others) {
            (TileOp::CopySlot, &[other]) => return other.check_whole(name).map(|()| other),
            (TileOp::TransposeSlot | TileOp::ReduceMinRow | TileOp::ReduceMinCol, _) => slot.check_whole(name)?,
            _ => {}
        }
        refuse_if!(
            !on_matrix_unit
                && op.effect() != Effect::Overwrites
                && others.iter().chain([&slot]).any(|kind| kind.contents == Contents::Blank),
            "`{name}` reads a slot that nothing has written, where the vector unit sees stale data rather than zeros",
            "load the slot first, or `fill(0.0)` it"
        );

        match (op, formats) {
            (TileOp::Typecast, &[from, to]) => return self.check_typecast(from, to, slot),
            (TileOp::CopyDirect, &[format]) => {
                refuse_if!(
                    format.element_bytes() != Some(4),
                    "`copy_direct` moves 32-bit elements, and this tile is {format}",
                    "use `copy`, which loses nothing of a {format} tile"
                );
                refuse_if!(!self.wide_dst, "`copy_direct` needs a 32-bit DST", "use a 32-bit DST, or `copy`");
            }
            (TileOp::Copy, [DataFormat::U16]) if self.wide_dst => {
                return Ok(SlotKind { contents: Contents::WidenedU16, reduced: None });
            }
            (TileOp::Transpose, &[format]) => self.check_moves_through_dst(name, format)?,
            (TileOp::CopyBcastRow, &[format]) if self.wide_dst => {
                refuse_if!(
                    format != DataFormat::F32,
                    "`{name}` writes the elements of a {format} tile as 16 bits, which spoils a 32-bit DST",
                    "use an f32 tile or a 16-bit DST, or `add_bcast_row` the tile to one of zeros"
                );
            }
            (TileOp::TransposeSlot, _) => return Ok(slot),
            (TileOp::Copy, _) => {}
            _ => {
                for format in formats {
                    refuse_if!(
                        format.is_integer(),
                        "`{name}` runs on the matrix unit, which cannot compute with {format} tiles",
                        "`copy` the tile, `typecast` it to a float format and pack it first"
                    );
                }
            }
        }

        if op == TileOp::CopyBcastScalar {
            return Ok(SlotKind { contents: Contents::Uniform, reduced: None });
        } else if op.effect() == Effect::Overwrites {
            let contents = formats.first().map_or(Contents::Floats, |&format| Contents::of(format));
            return Ok(SlotKind { contents, reduced: None });
        }
        for SlotKind { contents, .. } in others.iter().chain([&slot]) {
            refuse_if!(
                !contents.can_be_read_as(DataFormat::F32),
                "`{name}` computes with floats, and a slot that it reads holds {contents}",
                "`typecast` that slot to a float format first"
            );
        }
        refuse_if!(
            axis.is_some() && slot.reduced.is_some() && slot.reduced != axis,
            "`{name}` would continue a reduction along another axis",
            "reduce into a slot of its own"
        );
        let contents = match slot.contents {
            Contents::Blank if axis.is_some() => Contents::Running(op),
            // Its scratch space then starts with the maximum so far, which does no harm.
            Contents::Uniform if op == TileOp::ReduceMaxScalar => Contents::Running(op),
            Contents::Running(running) if running == op => slot.contents,
            _ => Contents::Floats,
        };
        refuse_if!(
            contents == Contents::Floats && op == TileOp::ReduceMaxScalar,
            "`{name}` uses its slot as scratch space, so it can continue only from its own results",
            "load the maximum so far with `copy_bcast_scalar`, or reduce into a fresh slot"
        );
        refuse_if!(
            contents == Contents::Floats && (op == TileOp::ReduceMaxRow || axis == Some(Axis::Scalar)),
            "`{name}` uses its slot as scratch space, so it can continue only from its own results",
            "reduce into a fresh slot, and combine that with the other afterwards"
        );
        refuse_if!(
            others.iter().any(|other| other.reduced.is_some() && other.reduced != slot.reduced),
            "`{name}` reads all of a slot that holds a reduction, where only the results are defined",
            "pack the reduction, which zeroes the rest, and read it back with `copy` or a broadcast"
        );
        Ok(SlotKind { contents, reduced: axis.or(slot.reduced) })
    }

    /// Checks that a vector function can read a slot of kind `slot` as its parameter number `param`.
    pub fn check_vector_input(
        &self,
        function: &VectorFunction,
        param: usize,
        slot: SlotKind,
    ) -> Result<(), Unsupported> {
        let name = function.name;
        let contents = slot.contents;
        let format = format_in_dst(function.params[param]);
        refuse_if!(
            contents == Contents::Blank,
            "`{name}` reads a slot that nothing has written, where the vector unit sees stale data rather than zeros",
            "load the slot first, or `fill(0.0)` it"
        );
        refuse_if!(
            !contents.can_be_read_as(format),
            "`{name}` takes {format} values, and the slot that it is given holds {contents}",
            "`typecast` that slot first, or change the type of the parameter"
        );
        Ok(())
    }

    /// Checks that it can write its result number `result` to a slot of kind `slot`, and returns the kind that it leaves.
    ///
    /// `sources` are the kinds of the slots that the result is computed from.
    pub fn check_vector_output(
        &self,
        function: &VectorFunction,
        result: usize,
        slot: SlotKind,
        sources: &[SlotKind],
    ) -> Result<SlotKind, Unsupported> {
        let name = function.name;
        let format = format_in_dst(function.results[result]);
        refuse_if!(
            self.half,
            "`{name}` is not modeled in a kernel whose buffers are f16",
            "use bf16 buffers, as TT-NN does"
        );
        self.check_format(format)?;
        refuse_if!(
            sources.iter().any(|source| source.reduced.is_some() && source.reduced != slot.reduced),
            "`{name}` reads all of a slot that holds a reduction, where only the results are defined",
            "write the result to that slot; or pack the reduction, which zeroes the rest, and read it back"
        );
        refuse_if!(
            slot.reduced.is_some() && sources.iter().all(|source| source.reduced.is_none()),
            "`{name}` writes to a slot that holds a reduction, of which a pack would still keep only the results",
            "write to another slot, or `fill` this one first"
        );
        Ok(SlotKind { contents: Contents::of(format), ..slot })
    }

    /// Checks a pack of a slot of kind `slot` to a page of `format`.
    pub fn check_pack(&self, format: DataFormat, mode: PackMode, slot: SlotKind) -> Result<(), Unsupported> {
        self.check_format(format)?;
        let contents = slot.contents;
        refuse_if!(
            !contents.can_be_read_as(format),
            "the slot holds {contents}, which the packer cannot convert to {format}",
            "`typecast` the slot to {format} first"
        );
        refuse_if!(
            contents == Contents::WidenedU16,
            "a u16 tile copied to a 32-bit DST packs as zeros",
            "use a 16-bit DST, or `typecast` the slot to u32 and back"
        );
        refuse_if!(
            mode == PackMode::Add && !matches!(format, DataFormat::Bf16 | DataFormat::F32),
            "the packer cannot add to a {format} page",
            "accumulate in a bf16 or f32 buffer, and convert the total"
        );
        refuse_if!(
            mode == PackMode::Relu && format.is_integer(),
            "the packer's ReLU works on floats, and this page is {format}",
            "apply `relu` before the `typecast`, and use a plain `pack`"
        );
        Ok(())
    }

    /// Checks a conversion of rows of format `from` to tiles of format `to`.
    pub fn check_tilize(&self, from: DataFormat, to: DataFormat) -> Result<(), Unsupported> {
        self.check_layout_change("tilize", from, from, to)
    }

    /// Checks a conversion of tiles of format `from` to rows of format `to`.
    pub fn check_untilize(&self, from: DataFormat, to: DataFormat) -> Result<(), Unsupported> {
        self.check_layout_change("untilize", to, from, to)
    }

    fn check_layout_change(
        &self,
        name: &str,
        rows: DataFormat,
        from: DataFormat,
        to: DataFormat,
    ) -> Result<(), Unsupported> {
        refuse_if!(rows.element_bytes().is_none(), "{rows} exists only as tiles, not as rows", "use bf16 rows");
        refuse_if!(
            Contents::of(from) != Contents::of(to),
            "`{name}` cannot convert {from} to {to}",
            "keep the format here, and `typecast` the tiles in a step of their own"
        );
        self.check_moves_through_dst(name, from)?;
        self.check_format(from)?;
        self.check_format(to)
    }

    fn check_moves_through_dst(&self, name: &str, format: DataFormat) -> Result<(), Unsupported> {
        refuse_if!(
            format == DataFormat::U16 && self.wide_dst,
            "`{name}` cannot move u16 through a 32-bit DST",
            "use a 16-bit DST"
        );
        Ok(())
    }

    fn check_typecast(&self, from: DataFormat, to: DataFormat, slot: SlotKind) -> Result<SlotKind, Unsupported> {
        use DataFormat::{Bf16, F32, U16};
        let contents = slot.contents;
        refuse_if!(
            !contents.can_be_read_as(from),
            "`typecast` converts from {from}, and the slot holds {contents}",
            "name the format that the slot was loaded from"
        );
        if from == to {
            return Ok(slot);
        }
        refuse_if!(
            !self.wide_dst && matches!((from, to), (F32, Bf16) | (U16, F32)),
            "`typecast` from {from} to {to} needs a 32-bit DST",
            "use a 32-bit DST, or name bf16 in place of f32: that is what a 16-bit DST holds"
        );
        refuse_if!(
            self.wide_dst && from == U16 && to.element_bytes() != Some(4),
            "`typecast` from u16 to {to} needs a 16-bit DST",
            "use a 16-bit DST, or `typecast` to f32 and let the pack convert that to {to}"
        );
        refuse_if!(
            self.wide_dst && contents == Contents::Integers(U16),
            "in a 32-bit DST the result of a `typecast` to u16 can only be packed",
            "`typecast` to u32 instead"
        );
        Ok(SlotKind { contents: Contents::of(to), ..slot })
    }

    #[inline(always)]
    fn check_format(&self, format: DataFormat) -> Result<(), Unsupported> {
        refuse_if!(
            format == DataFormat::U8,
            "tile math on u8 is not modeled",
            "widen the elements to u16 in the reader, with `load` and `store`"
        );
        let is_half = format == DataFormat::F16;
        refuse_if!(
            is_half && self.wide_dst,
            "f16 does not work with a 32-bit DST",
            "use a 16-bit DST, or bf16 buffers"
        );
        refuse_if!(
            is_half != self.half,
            "a compute kernel cannot mix f16 with other formats, whose exponents have another bias",
            "make all of its buffers f16, or none"
        );
        refuse_if!(
            matches!(format, DataFormat::I32 | DataFormat::U32) && !self.wide_dst,
            "{format} does not fit a 16-bit DST",
            "use a 32-bit DST"
        );
        Ok(())
    }
}
