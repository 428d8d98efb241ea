//! Which operations the hardware defines. Nothing here looks at data.

use std::fmt;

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

/// What sort of values a slot holds. The default is what `acquire` yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotKind {
    contents: Contents,
    /// Only the results of this reduction are defined.
    reduced: Option<Axis>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Contents {
    /// Zeros, which are the same in every format.
    #[default]
    Blank,
    Floats,
    Integers(DataFormat),
}

impl Contents {
    fn of(format: DataFormat) -> Self {
        if format.is_integer() { Self::Integers(format) } else { Self::Floats }
    }

    fn can_be_read_as(self, format: DataFormat) -> bool {
        self == Self::Blank || self == Self::of(format)
    }
}

impl fmt::Display for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blank => f.write_str("zeros"),
            Self::Floats => f.write_str("floats"),
            Self::Integers(format) => write!(f, "{format} integers"),
        }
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

        match (op, formats) {
            (TileOp::Typecast, &[from, to]) => return check_typecast(from, to, slot),
            (TileOp::CopyDirect, &[format]) => {
                refuse_if!(
                    format.element_bytes() != Some(4),
                    "`copy_direct` moves 32-bit elements, and this tile is {format}",
                    "use `copy`, which loses nothing of a {format} tile"
                );
                refuse_if!(!self.wide_dst, "`copy_direct` needs a 32-bit DST", "use a 32-bit DST, or `copy`");
            }
            (TileOp::Copy | TileOp::Transpose, _) => {}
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

        if op.effect() == Effect::Overwrites {
            let contents = formats.first().map_or(Contents::Floats, |&format| Contents::of(format));
            return Ok(SlotKind { contents, reduced: None });
        }
        for SlotKind { contents, .. } in others.iter().chain([&slot]) {
            refuse_if!(
                matches!(contents, Contents::Integers(_)),
                "`{name}` computes with floats, and a slot that it reads holds {contents}",
                "`typecast` that slot to a float format first"
            );
        }
        refuse_if!(
            axis.is_some() && slot.reduced.is_some() && slot.reduced != axis,
            "`{name}` would continue a reduction along another axis",
            "reduce into a slot of its own"
        );
        refuse_if!(
            others.iter().any(|other| other.reduced.is_some() && other.reduced != slot.reduced),
            "`{name}` reads all of a slot that holds a reduction, where only the results are defined",
            "pack the reduction, which zeroes the rest, and read it back with `copy` or a broadcast"
        );
        Ok(SlotKind { contents: Contents::Floats, reduced: axis.or(slot.reduced) })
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
        self.check_format(from)?;
        self.check_format(to)
    }

    fn check_format(&self, format: DataFormat) -> Result<(), Unsupported> {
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

fn check_typecast(from: DataFormat, to: DataFormat, slot: SlotKind) -> Result<SlotKind, Unsupported> {
    let contents = slot.contents;
    refuse_if!(
        !contents.can_be_read_as(from),
        "`typecast` converts from {from}, and the slot holds {contents}",
        "name the format that the slot was loaded from"
    );
    Ok(SlotKind { contents: Contents::of(to), ..slot })
}
