//! Sums, means, extremes and variances along axes.
//!
//! A launch reduces one of the last two axes, or some neighbouring axes before them. The vector unit merges whole tiles,
//! element by element, and that is all a leading axis needs. For the last two, the tile that is left must still be
//! [finished](plan::Finish). A long axis with few results is cut into parts, and a second launch reduces the parts' results.

mod functions;
mod kernels;
mod plan;
mod program;
mod scan;

use tt_kernel::prelude::*;
use tt_runtime::{DataFormat, Result};

use self::plan::Stage;
use crate::elementwise::{Formula, Number, Step, floats, function};
use crate::error::bad_shape;
use crate::storage::{is_block, is_narrow};
use crate::tensor::check_arithmetic;
use crate::{Layout, Pad, Precision, Storage, Tensor};

#[device]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

impl Tensor {
    /// The sums along `axes`, each of which stays as a dimension of 1, as with NumPy's `keepdims`.
    ///
    /// The result thus broadcasts to this tensor. Dropping one of the last two axes would move every element to another
    /// tile, so that is left to [`reshape`](Self::reshape). With no axes, nothing is summed. Sums of integers wrap,
    /// and those of `u16` are `i32`.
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
        Reduction::Sum.of(self, axes.as_ref(), format_of_sum(self.format()), self.context.precision())
    }

    /// The means along `axes`, each of which stays as a dimension of 1. The mean of no elements is NaN.
    pub fn mean(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        Reduction::Mean.of(self, axes.as_ref(), self.format(), self.context.precision())
    }

    /// The maxima along `axes`, each of which stays as a dimension of 1. Each is one of the elements, or NaN if any is.
    ///
    /// Along any axis but the last, `bfp8` and `bfp4` give `bf16`: maxima that came to share an exponent would be
    /// rounded.
    pub fn max(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.extreme(Reduction::Max, axes.as_ref())
    }

    /// The minima along `axes`, as [`max`](Self::max) gives the maxima.
    pub fn min(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.extreme(Reduction::Min, axes.as_ref())
    }

    /// The variances along `axes`, each of which stays as a dimension of 1.
    ///
    /// The squared distances from the mean are summed, and divided by their number less `correction`. That is 0 by
    /// default in NumPy, and 1 in PyTorch.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1001.0, 1003.0], [2], DataFormat::F32)?;
    /// assert_eq!(x.variance([0], 0)?.to_vec::<f32>()?, [1.0]);
    /// assert_eq!(x.variance([0], 1)?.to_vec::<f32>()?, [2.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn variance(&self, axes: impl AsRef<[isize]>, correction: usize) -> Result<Self> {
        const NAME: &str = "variance";
        let count: usize = self.sorted_axes(NAME, axes.as_ref())?.iter().map(|&axis| self.shape[axis]).product();
        let x = self.operand(NAME)?;
        let reduce = |reduction: Reduction, x| reduction.of(x, axes.as_ref(), DataFormat::F32, Precision::Full);
        let mean = reduce(Reduction::Mean, &x)?;
        let steps = vec![function!(short narrow floats::squared_difference).into()];
        let squares = Formula::new(NAME, &[&x, &mean], steps, DataFormat::F32).run()?;
        let divisor = Number::Float(count.saturating_sub(correction) as f32);
        let steps = vec![Step { function: function!(narrow floats::divide), numbers: vec![divisor] }];
        Formula::new(NAME, &[&reduce(Reduction::Sum, &squares)?], steps, self.format()).run()
    }

    fn extreme(&self, reduction: Reduction, axes: &[isize]) -> Result<Self> {
        let regroups = self.sorted_axes(reduction.name(), axes)?.iter().any(|axis| axis + 1 < self.rank());
        let format = if regroups && is_block(self.format()) { DataFormat::Bf16 } else { self.format() };
        reduction.of(self, axes, format, self.context.precision())
    }

    fn sorted_axes(&self, name: &str, axes: &[isize]) -> Result<Vec<usize>> {
        let mut sorted = axes.iter().map(|&axis| self.axis(name, axis)).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return bad_shape(format!("`{name}` is given axes {axes:?}, which name one twice"), "name each axis once");
        }
        Ok(sorted)
    }
}

/// `u16` is how files give booleans, and a count of those must not wrap.
fn format_of_sum(format: DataFormat) -> DataFormat {
    if format == DataFormat::U16 { DataFormat::I32 } else { format }
}

impl Reduction {
    /// `format` must hold integers if and only if `x` does.
    pub(crate) fn of(self, x: &Tensor, axes: &[isize], format: DataFormat, precision: Precision) -> Result<Tensor> {
        let axes = x.sorted_axes(self.name(), axes)?;
        if self == Self::Mean || !format.is_integer() {
            check_arithmetic(self.name(), x.format())?;
        }
        if x.is_empty() {
            return self.of_nothing(x, &axes, format);
        }
        let mut result = x.to_layout(Layout::Tile)?.to_format(format_of_sum(x.format()))?;
        let on_the_way = match self {
            _ if format.is_integer() => result.format(),
            Self::Max | Self::Min if is_narrow(format) && is_narrow(x.format()) => DataFormat::Bf16,
            _ => DataFormat::F32,
        };
        // An `f32` on the way that the user never sees need not tell NaN from infinity.
        let keeps_nan = precision == Precision::Full && (self.is_extreme() || format == DataFormat::F32);
        let axes: Vec<_> = axes.into_iter().filter(|&axis| x.shape[axis] > 1).collect();
        let runs: Vec<_> = axes.chunk_by(|first, second| first + 1 == *second && second + 2 < x.rank()).collect();
        for (index, run) in runs.iter().enumerate() {
            let is_last = index + 1 == runs.len() && !format.is_integer();
            let written = if is_last { format } else { on_the_way };
            let stage = Stage { reduction: self, format: written, on_the_way, keeps_nan, precision };
            result = stage.reduce(&result, run[0]..run[0] + run.len())?;
        }
        if runs.is_empty() && format == DataFormat::F32 {
            return result.widened();
        }
        result.to_format(format)
    }

    fn of_nothing(self, x: &Tensor, axes: &[usize], format: DataFormat) -> Result<Tensor> {
        let mut shape = x.shape.clone();
        for &axis in axes {
            if shape[axis] == 0 && self.is_extreme() {
                let message =
                    format!("`{}` is given axis {axis} of shape {:?}, which has no elements", self.name(), x.shape);
                return bad_shape(message, "ask `is_empty` first");
            }
            shape[axis] = 1;
        }
        let storage = Storage::new(format).placed(x.placement());
        if self == Self::Sum || shape.contains(&0) {
            return Tensor::zeros(&x.context, shape, storage);
        }
        let nothing = Tensor::empty(&x.context, &vec![0; shape.len()], storage)?;
        nothing.pad(shape.iter().map(|&len| [len, 0]).collect::<Vec<_>>(), Pad::Constant(f64::NAN))?.to_format(format)
    }

    fn is_extreme(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::Min => "min",
        }
    }
}
