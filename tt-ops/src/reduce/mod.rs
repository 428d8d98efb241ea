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
    /// The distance between the tiles that reduce to one.
    stride: u32,
    /// The rows and columns in use in the last of those tiles, if the reader must clear the others.
    filled: Option<(u32, u32)>,
}

#[device]
impl Fold {
    fn divisor(&self) -> Option<f32> {
        (self.reduction == Reduction::Mean && self.len > 1).then(|| self.len as f32)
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
        self.reduce(Reduction::Sum, axes.as_ref(), self.format(), self.context.precision())
    }

    /// The means along `axes`, each of which stays as a dimension of 1.
    pub fn mean(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.reduce(Reduction::Mean, axes.as_ref(), self.format(), self.context.precision())
    }

    /// The maxima along `axes`, each of which stays as a dimension of 1. Each is one of the elements, or NaN if any is.
    ///
    /// Along any axis but the last, `bfp8` and `bfp4` give `bf16`: maxima that came to share an exponent would be
    /// rounded.
    pub fn max(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        let axes = axes.as_ref();
        let regroups = axes.iter().any(|&axis| self.axis("max", axis).is_ok_and(|axis| axis + 1 < self.rank()));
        let format = if regroups && is_block(self.format()) { DataFormat::Bf16 } else { self.format() };
        self.reduce(Reduction::Max, axes, format, self.context.precision())
    }

    pub(crate) fn reduce(
        &self,
        reduction: Reduction,
        axes: &[isize],
        format: DataFormat,
        precision: Precision,
    ) -> Result<Self> {
        let name = reduction.name();
        let mut sorted = axes.iter().map(|&axis| self.axis(name, axis)).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return bad_shape(format!("`{name}` is given axes {axes:?}, which name one twice"), "name each axis once");
        }
        let mut x = self.operand(name)?;
        // An `f32` on the way that the user never sees need not tell NaN from infinity.
        let keep_nan = precision == Precision::Full && (reduction == Reduction::Max || format == DataFormat::F32);
        for (index, &axis) in sorted.iter().enumerate() {
            let format = if index + 1 == axes.len() { format } else { DataFormat::F32 };
            x = x.reduce_axis(reduction, axis, format, precision, keep_nan)?;
        }
        Ok(x)
    }

    fn reduce_axis(
        &self,
        reduction: Reduction,
        axis: usize,
        format: DataFormat,
        precision: Precision,
        keep_nan: bool,
    ) -> Result<Self> {
        let tiles = in_tiles(&self.shape);
        let len = word(self.shape[axis])?;
        let count = word(tiles[axis])?;
        let stride = word(tiles[axis + 1..].iter().product())?;
        let (along, filled) = match self.rank() - axis {
            1 => (Along::Rows, (32, in_last_tile(len))),
            2 => (Along::Columns, (in_last_tile(len), 32)),
            _ => (Along::LeadingAxis, (32, 32)),
        };
        let ragged = filled != (32, 32);
        let mut shape = self.shape.clone();
        shape[axis] = 1;

        let source = self.addressable_if(ragged)?;
        let x = source.tiles()?;
        let wide = x.format() == DataFormat::F32;
        let probed = keep_nan && !wide;
        // The writer stores results one by one, which a block format does not allow.
        let stored = along != Along::LeadingAxis && precision == Precision::Full;
        let written = if stored && is_block(format) { DataFormat::Bf16 } else { format };
        // That writer skips the padding of a lone tile.
        let filled = (ragged && !(stored && count == 1)).then_some(filled);
        let fold = Fold { reduction, along, len, stride, filled };
        let result = self.result(&shape, written, |y| {
            let work = split(y.pages());
            let cores = self.context.cores_for(y.pages());
            let launch = if stored {
                let args = vector::within::Args { x, y, work, count, fold, probed };
                if wide { args.on::<true>(cores) } else { args.on::<false>(cores) }
            } else if along != Along::LeadingAxis {
                let stepwise = self.context.long_sums_are_faulty();
                matrix::within::Args { x, y, work, count, fold, stepwise }.on(cores)
            } else {
                let args = vector::leading::Args { x, y, work, count, fold, probed };
                if wide { args.on::<true>(cores) } else { args.on::<false>(cores) }
            };
            self.context.run_operation(reduction.name(), launch)
        })?;
        result.to_format(format)
    }
}

impl Reduction {
    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
        }
    }
}

/// Pushes the `count` tiles that reduce to each result. Their padding is made to change nothing.
#[reader]
pub fn read_terms<X: Plain<Value = f32>>(
    noc: Noc0,
    x: Input<X>,
    work: Span,
    count: u32,
    fold: Fold,
    mut input: Producer<X>,
) {
    let neutral = if fold.reduction == Reduction::Max { f32::NEG_INFINITY } else { 0.0 };
    for result in work {
        let first = result / fold.stride * count * fold.stride + result % fold.stride;
        for i in 0..count {
            let mut tile = input.reserve(1);
            noc.read(x.page(first + i * fold.stride), &mut tile[0]);
            noc.read_barrier();
            if i + 1 == count
                && let Some(filled) = fold.filled
            {
                fill_padding(noc, &mut tile[0], filled, neutral);
            }
            tile.push();
        }
    }
}
