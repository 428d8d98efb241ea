//! Functions of two tensors, element by element.

use tt_kernel::builder::TileOp;
use tt_kernel::device;
use tt_kernel::vector::library;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;
use crate::elementwise::{Domain, Formula, Function, Number, Step, floats, function, integers};
use crate::error::bad_format;
use crate::storage::is_block;
use crate::tensor::check_arithmetic;
use crate::view::{View, Walk, in_tiles, matrix_size};

/// A function for [`Tensor::binary`]. A comparison gives 1 where it holds and 0 elsewhere.
///
/// Integers wrap, and their quotients and remainders are 0 where `b` is, as in NumPy.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`. Of integers it is an `f32`.
    Div,
    /// The greater, or NaN if either is.
    Max,
    /// The lesser, or NaN if either is.
    Min,
    /// `a == b`.
    Eq,
    /// `a != b`.
    Ne,
    /// `a < b`.
    Lt,
    /// `a <= b`.
    Le,
    /// `a > b`.
    Gt,
    /// `a >= b`.
    Ge,
    /// `a` to the power `b`. A negative power of an integer is 0, unless that is 1 or -1.
    Pow,
    /// The remainder with the sign of `b`, which is `%` in NumPy and PyTorch.
    Rem,
    /// The remainder with the sign of `a`, which is `%` in Rust.
    Fmod,
    /// The angle of the point whose `y` is `a` and whose `x` is `b`.
    Atan2,
    /// The quotient of integers, rounded down, which is `//` in NumPy and PyTorch.
    FloorDiv,
    /// The quotient of integers, rounded toward zero, which is `/` in Rust.
    TruncDiv,
    /// `a & b`, of integers.
    BitAnd,
    /// `a | b`, of integers.
    BitOr,
    /// `a ^ b`, of integers.
    BitXor,
    /// `a << b`, of integers.
    ShiftLeft,
    /// `a >> b`, of integers. It keeps the sign of an `i32`.
    ShiftRight,
}

impl Binary {
    pub(crate) fn of_floats(self, format: DataFormat) -> Result<Function> {
        Ok(match self {
            Self::Add => function!(short narrow floats::add),
            Self::Sub => function!(short narrow floats::subtract),
            Self::Mul => function!(short narrow floats::multiply),
            Self::Div => function!(narrow floats::divide),
            Self::Max => function!(short narrow floats::maximum),
            Self::Min => function!(short narrow floats::minimum),
            Self::Eq => function!(short narrow floats::equal),
            Self::Ne => function!(short narrow floats::not_equal),
            Self::Lt => function!(short narrow floats::less),
            Self::Le => function!(short narrow floats::at_most),
            Self::Gt => function!(short narrow floats::greater),
            Self::Ge => function!(short narrow floats::at_least),
            Self::Pow => function!(library::pow),
            Self::Rem => function!(library::remainder),
            Self::Fmod => function!(library::fmod),
            Self::Atan2 => function!(library::atan2),
            Self::FloorDiv
            | Self::TruncDiv
            | Self::BitAnd
            | Self::BitOr
            | Self::BitXor
            | Self::ShiftLeft
            | Self::ShiftRight => {
                let message = format!("`Binary::{self:?}` takes integers, and is given {format}");
                return bad_format(message, "convert with `to_format` first");
            }
        })
    }

    pub(crate) fn of_integers(self, format: DataFormat) -> Step {
        let ordered = |function| Step { function, numbers: vec![Number::flip(format)] };
        let is_signed = format == DataFormat::I32;
        match self {
            Self::Add => function!(short integers::add).into(),
            Self::Sub => function!(short integers::subtract).into(),
            Self::Mul => function!(short integers::multiply).into(),
            Self::Max => ordered(function!(short integers::maximum)),
            Self::Min => ordered(function!(short integers::minimum)),
            Self::Eq => function!(short integers::equal).into(),
            Self::Ne => function!(short integers::not_equal).into(),
            Self::Lt => ordered(function!(short integers::less)),
            Self::Le => ordered(function!(short integers::at_most)),
            Self::Gt => ordered(function!(short integers::greater)),
            Self::Ge => ordered(function!(short integers::at_least)),
            Self::Pow => ordered(integers::POWER),
            Self::Rem if is_signed => function!(integers::floor_remainder).into(),
            Self::Fmod if is_signed => function!(integers::remainder).into(),
            Self::Rem | Self::Fmod => function!(integers::remainder_unsigned).into(),
            Self::FloorDiv if is_signed => function!(integers::floor_quotient).into(),
            Self::TruncDiv if is_signed => function!(integers::quotient).into(),
            Self::FloorDiv | Self::TruncDiv => function!(integers::quotient_unsigned).into(),
            Self::BitAnd => function!(short integers::and).into(),
            Self::BitOr => function!(short integers::or).into(),
            Self::BitXor => function!(short integers::xor).into(),
            Self::ShiftLeft => function!(short integers::shift_left).into(),
            Self::ShiftRight if is_signed => function!(short integers::shift_right).into(),
            Self::ShiftRight => function!(short integers::shift_right_unsigned).into(),
            Self::Div | Self::Atan2 => unreachable!("their result is a float"),
        }
    }

    fn on_matrix_unit(self) -> Option<TileOp> {
        [(Self::Add, TileOp::Add), (Self::Sub, TileOp::Sub), (Self::Mul, TileOp::Mul)]
            .into_iter()
            .find_map(|(function, op)| (function == self).then_some(op))
    }
}

/// The format in which two tensors meet: that of floats if only one has them, and otherwise the finer.
fn common_format(operation: &str, a: &Tensor, b: &Tensor) -> Result<DataFormat> {
    let formats = [a.format(), b.format()];
    for format in formats.into_iter().filter(|format| !format.is_integer()) {
        check_arithmetic(operation, format)?;
    }
    if formats.contains(&DataFormat::I32) && formats.contains(&DataFormat::U32) {
        let message = format!("`{operation}` is given i32 and u32, and no format holds the values of both");
        return bad_format(message, "convert one of them with `to_format`");
    }
    Ok(std::cmp::max_by_key(formats[0], formats[1], |format| (!format.is_integer(), format.tile_bytes())))
}

impl Tensor {
    /// Applies `function` to the elements of two tensors, which broadcast as in NumPy.
    ///
    /// The result has the finer of their formats, except that a maximum or minimum of `bfp8` or `bfp4` is `bf16`. If
    /// only one holds floats, it has that one's format. The operators `+`, `-`, `*` and `/` call this, and
    /// give a `Result`.
    ///
    /// ```
    /// use tt_ops::{Binary, Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let column = Tensor::from_slice(&context, &[1.0, 5.0], [2, 1], Bf16)?;
    /// let row = Tensor::from_slice(&context, &[2.0, 4.0, 6.0], [3], Bf16)?;
    /// assert_eq!(column.binary(Binary::Max, &row)?.to_vec::<f32>()?, [2.0, 4.0, 6.0, 5.0, 5.0, 6.0]);
    /// assert_eq!(((&column * &row)? + 1.0)?.to_vec::<f32>()?, [3.0, 5.0, 7.0, 11.0, 21.0, 31.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn binary(&self, function: Binary, other: &Self) -> Result<Self> {
        let format = match common_format("binary", self, other)? {
            format if format.is_integer() && matches!(function, Binary::Div | Binary::Atan2) => DataFormat::F32,
            // Winners from both sides would be rounded to one exponent.
            format if is_block(format) && matches!(function, Binary::Max | Binary::Min) => DataFormat::Bf16,
            format => format,
        };
        self.binary_as(function, other, format)
    }

    /// The element of `then` where this tensor is not 0, and that of `otherwise` where it is. It is `where` in NumPy and
    /// PyTorch.
    ///
    /// All three broadcast. This tensor may hold floats or integers. The format of the result follows from the other
    /// two, as for [`Binary::Max`].
    ///
    /// ```
    /// use tt_ops::{Binary, Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 5.0, 3.0], [3], Bf16)?;
    /// let limit = Tensor::from_slice(&context, &[2.0], [], Bf16)?;
    /// let y = x.binary(Binary::Gt, &limit)?.select(&x, &limit.negative()?)?;
    /// assert_eq!(y.to_vec::<f32>()?, [-2.0, 5.0, 3.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn select(&self, then: &Self, otherwise: &Self) -> Result<Self> {
        common_format("select", self, self)?;
        let format = common_format("select", then, otherwise)?;
        let format = if is_block(format) { DataFormat::Bf16 } else { format };
        let function = if format.is_integer() {
            function!(short integers::select)
        } else {
            function!(short narrow floats::select)
        };
        let mut formula = Formula::new("select", &[self, then, otherwise], vec![function.into()], format);
        formula.operands[0].1 = Domain::Floats;
        formula.run()
    }

    pub(crate) fn binary_as(&self, function: Binary, other: &Self, format: DataFormat) -> Result<Self> {
        let (steps, on_matrix_unit) = match format.is_integer() {
            true => (function.of_integers(format).wrapped_to(format), None),
            false => (vec![function.of_floats(format)?.into()], function.on_matrix_unit()),
        };
        for x in [self, other].into_iter().filter(|x| !x.format().is_integer()) {
            check_arithmetic("binary", x.format())?;
        }
        Formula { on_matrix_unit, ..Formula::new("binary", &[self, other], steps, format) }.run()
    }

    /// The `f32` sum with a mask. Where that is NaN this gives plus infinity, which spoils a softmax just as well.
    pub(crate) fn masked_scores(&self, mask: &Self) -> Result<Self> {
        for x in [self, mask] {
            check_arithmetic("softmax", x.format())?;
        }
        let sum =
            Formula::new("binary", &[self, mask], vec![function!(short narrow floats::add).into()], DataFormat::F32);
        Formula { keeps_nan: true, raises_nan: true, ..sum }.run()
    }

    /// This tensor as an operand that a reader broadcasts to `shape`, and how the reader does that.
    pub(crate) fn repeated(&self, operation: &str, shape: &[usize]) -> Result<(Self, Repeat)> {
        let (own, full) = (matrix_size(&self.shape), matrix_size(shape));
        let tensor = self.operand(operation)?.addressable_if(own != full)?;
        let tiles = View::repeating(&in_tiles(&self.shape), &in_tiles(shape)).walk()?;
        Ok((tensor, Repeat { tiles, spread: (own[0] != full[0], own[1] != full[1]) }))
    }
}

#[device]
#[derive(Clone, Copy)]
pub struct Repeat {
    /// The operand's tile for each tile of the full shape.
    pub tiles: Walk,
    /// Whether a tile's first row is repeated down it, and its first column across it.
    pub spread: (bool, bool),
}

#[device]
impl Repeat {
    /// Whether it broadcasts shape `from` to shape `to`. It looks at the first tiles only, which keeps a launch quick.
    pub fn suits(&self, from: (u32, u32, u32), to: (u32, u32, u32)) -> bool {
        from.1 == if self.spread.0 { 1 } else { to.1 }
            && from.2 == if self.spread.1 { 1 } else { to.2 }
            && from.0 >= self.tiles.end().div_ceil(from.1.div_ceil(32) * from.2.div_ceil(32))
            && self.keeps_places(from, to)
    }

    /// Whether each tile comes from its own row and column of a matrix, or from the only one.
    fn keeps_places(&self, from: (u32, u32, u32), to: (u32, u32, u32)) -> bool {
        let (rows, columns) = (from.1.div_ceil(32), from.2.div_ceil(32));
        let across = to.2.div_ceil(32);
        let mut keeps = true;
        for tile in 0..(to.0 * to.1.div_ceil(32) * across).min(32) {
            let place = tile / across % rows * columns + tile % columns;
            keeps &= self.tiles.position(tile) % (rows * columns) == place;
        }
        keeps
    }
}
