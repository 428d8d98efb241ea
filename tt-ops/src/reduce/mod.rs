//! Sums, means and maxima along axes.

mod matrix;
mod vector;

use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::error::{bad_shape, word};
use crate::helpers::in_last_tile;
use crate::storage::is_block;
use crate::view::in_tiles;
use crate::{Precision, Tensor};

#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
}

/// What the elements that reduce to one lie along.
#[device]
#[derive(Clone, Copy, PartialEq, Eq)]
enum Along {
    Rows,
    Columns,
    LeadingAxis,
}

/// The reduction of one axis.
#[device]
#[derive(Clone, Copy)]
pub struct Fold {
    reduction: Reduction,
    along: Along,
    /// The elements along the axis.
    len: u32,
    /// How many tiles reduce to one, and the distance between them.
    count: u32,
    stride: u32,
    /// The rows and columns in use in the last of those tiles, if the reader must clear the others.
    filled: Option<(u32, u32)>,
    /// What a mean of several elements divides by.
    divisor: Option<f32>,
}

#[device]
impl Fold {
    /// Whether it reduces one of the last two axes of shape `x` to give shape `y`. `stores` says that the writer
    /// reduces the last tile, and so skips the padding of a lone one.
    fn is_within(&self, x: (u32, u32, u32), y: (u32, u32, u32), stores: bool) -> bool {
        let along_rows = self.along == Along::Rows;
        let last = in_last_tile(self.len);
        let filled = if along_rows { (32, last) } else { (last, 32) };
        self.along != Along::LeadingAxis
            && self.len == if along_rows { x.2 } else { x.1 }
            && self.count == self.len.div_ceil(32)
            && self.stride == if along_rows { 1 } else { x.2.div_ceil(32) }
            && y == if along_rows { (x.0, x.1, 1) } else { (x.0, 1, x.2) }
            && self.filled == (last < 32 && !(stores && self.count == 1)).then_some(filled)
    }
}

impl Tensor {
    /// The sums along `axes`, each of which stays as a dimension of 1, as with NumPy's `keepdims`.
    ///
    /// The result thus broadcasts to this tensor. Dropping one of the last two axes would move every element to another
    /// tile, so that is left to [`reshape`](Self::reshape). With no axes, nothing is summed.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3], DataFormat::Bf16)?;
    /// assert_eq!(x.sum([-1])?.to_vec::<f32>()?, [6.0, 15.0]);
    /// assert_eq!(x.sum([0, 1])?.shape(), [1, 1]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn sum(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        Reduction::Sum.of(self, axes.as_ref(), self.format(), self.context.precision())
    }

    /// The means along `axes`, each of which stays as a dimension of 1.
    pub fn mean(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        Reduction::Mean.of(self, axes.as_ref(), self.format(), self.context.precision())
    }

    /// The maxima along `axes`, each of which stays as a dimension of 1. Each is one of the elements, or NaN if any is.
    ///
    /// Along any axis but the last, `bfp8` and `bfp4` give `bf16`: maxima that came to share an exponent would be
    /// rounded.
    pub fn max(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        let axes = axes.as_ref();
        let regroups = axes.iter().any(|&axis| self.axis("max", axis).is_ok_and(|axis| axis + 1 < self.rank()));
        let format = if regroups && is_block(self.format()) { DataFormat::Bf16 } else { self.format() };
        Reduction::Max.of(self, axes, format, self.context.precision())
    }
}

impl Reduction {
    pub(crate) fn of(self, x: &Tensor, axes: &[isize], format: DataFormat, precision: Precision) -> Result<Tensor> {
        let name = self.name();
        let mut sorted = axes.iter().map(|&axis| x.axis(name, axis)).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return bad_shape(format!("`{name}` is given axes {axes:?}, which name one twice"), "name each axis once");
        }
        let mut result = x.operand(name)?;
        let exact = precision == Precision::Full;
        // An `f32` on the way that the user never sees need not tell NaN from infinity.
        let keep_nan = exact && (self == Self::Max || format == DataFormat::F32);
        for (index, &axis) in sorted.iter().enumerate() {
            let format = if index + 1 == axes.len() { format } else { DataFormat::F32 };
            result = self.of_axis(&result, axis, format, exact, keep_nan)?;
        }
        Ok(result)
    }

    fn of_axis(self, tensor: &Tensor, axis: usize, format: DataFormat, exact: bool, keep_nan: bool) -> Result<Tensor> {
        let tiles = in_tiles(&tensor.shape);
        let len = word(tensor.shape[axis])?;
        let count = word(tiles[axis])?;
        let stride = word(tiles[axis + 1..].iter().product())?;
        let (along, filled) = match tensor.rank() - axis {
            1 => (Along::Rows, (32, in_last_tile(len))),
            2 => (Along::Columns, (in_last_tile(len), 32)),
            _ => (Along::LeadingAxis, (32, 32)),
        };
        let ragged = filled != (32, 32);
        let mut shape = tensor.shape.clone();
        shape[axis] = 1;

        let source = tensor.addressable_if(ragged)?;
        let x = source.tiles()?;
        let wide = x.format() == DataFormat::F32;
        let probed = keep_nan && !wide;
        // The writer stores results one by one, which a block format does not allow.
        let stored = along != Along::LeadingAxis && exact;
        let written = if stored && is_block(format) { DataFormat::Bf16 } else { format };
        // That writer skips the padding of a lone tile.
        let filled = (ragged && !(stored && count == 1)).then_some(filled);
        let divisor = (self == Self::Mean && len > 1).then_some(len as f32);
        let fold = Fold { reduction: self, along, len, count, stride, filled, divisor };
        let result = tensor.result(&shape, written, |y| {
            let work = split(y.pages());
            let cores = tensor.context.cores_for(y.pages());
            let launch = if stored {
                let args = vector::within::Args { x, y, work, fold, probed };
                if wide { args.on::<true>(cores) } else { args.on::<false>(cores) }
            } else if along != Along::LeadingAxis {
                let stepwise = tensor.context.long_sums_are_faulty();
                matrix::within::Args { x, y, work, fold, stepwise }.on(cores)
            } else {
                let args = vector::leading::Args { x, y, work, fold, probed };
                if wide { args.on::<true>(cores) } else { args.on::<false>(cores) }
            };
            tensor.context.run_operation(self.name(), launch)
        })?;
        result.to_format(format)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
        }
    }
}

/// Pushes the tiles that reduce to each result. Their padding is made to change nothing.
#[reader]
pub fn read_terms<X: Plain<Value = f32>>(noc: Noc0, x: Input<X>, work: Span, fold: Fold, mut input: Producer<X>) {
    let neutral = if fold.reduction == Reduction::Max { f32::NEG_INFINITY } else { 0.0 };
    for result in work {
        let first = result / fold.stride * fold.count * fold.stride + result % fold.stride;
        for i in 0..fold.count {
            let mut tile = input.reserve(1);
            noc.read(x.page(first + i * fold.stride), &mut tile[0]);
            noc.read_barrier();
            if i + 1 == fold.count
                && let Some(filled) = fold.filled
            {
                fill_padding(noc, &mut tile[0], filled, neutral);
            }
            tile.push();
        }
    }
}
