//! Sums, means and maxima along axes.

use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;
use crate::error::{bad_shape, word};
use crate::view::in_tiles;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Max,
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
        self.reduce(Reduction::Sum, axes.as_ref(), self.format())
    }

    /// The means along `axes`, each of which stays as a dimension of 1.
    pub fn mean(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.reduce(Reduction::Mean, axes.as_ref(), self.format())
    }

    /// The maxima along `axes`, each of which stays as a dimension of 1.
    ///
    /// Along the last two axes, an `f32` is truncated to 10 fraction bits.
    pub fn max(&self, axes: impl AsRef<[isize]>) -> Result<Self> {
        self.reduce(Reduction::Max, axes.as_ref(), self.format())
    }

    pub(crate) fn reduce(&self, reduction: Reduction, axes: &[isize], format: DataFormat) -> Result<Self> {
        let name = reduction.name();
        let mut sorted = axes.iter().map(|&axis| self.axis(name, axis)).collect::<Result<Vec<_>>>()?;
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return bad_shape(format!("`{name}` is given axes {axes:?}, which name one twice"), "name each axis once");
        }
        let mut x = self.operand(name)?;
        for (index, &axis) in sorted.iter().enumerate() {
            x = x.reduce_axis(reduction, axis, if index + 1 == axes.len() { format } else { DataFormat::F32 })?;
        }
        Ok(x)
    }

    fn reduce_axis(&self, reduction: Reduction, axis: usize, format: DataFormat) -> Result<Self> {
        let (len, tiles, within_tiles) = (word(self.shape[axis])?, in_tiles(&self.shape), axis + 2 >= self.rank());
        let (count, stride) = (word(tiles[axis])?, word(tiles[axis + 1..].iter().product())?);
        let maximum = reduction == Reduction::Max;
        let divisor = if reduction == Reduction::Mean { len } else { 1 };
        let mut shape = self.shape.clone();
        shape[axis] = 1;

        let source = self.addressable_if(within_tiles && len % 32 != 0)?;
        let x = source.tiles()?;
        self.result(&shape, format, |y| {
            let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
            let launch = if within_tiles {
                let (along_rows, stepwise) = (axis + 1 == self.rank(), self.context.long_sums_are_faulty());
                within::Args { x, y, work, count, stride, len, along_rows, maximum, divisor, stepwise }.on(cores)
            } else {
                let args = across::Args { x, y, work, count, stride, maximum, divisor };
                if x.format() == DataFormat::F32 { args.on::<true>(cores) } else { args.on::<false>(cores) }
            };
            self.context.run_operation(reduction.name(), launch)
        })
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

/// The first of the `count` tiles, `stride` apart, that reduce to tile `result`.
#[device]
fn first_tile(result: u32, count: u32, stride: u32) -> u32 {
    result / stride * count * stride + result % stride
}

/// Reduces one of the last two axes, on the matrix unit.
#[tt_kernel::program(buffers(input = 2, scaler = 1, output = 2))]
mod within {
    use tt_kernel::prelude::*;

    use super::first_tile;
    use crate::helpers::{add_sums, divide, in_last_tile, push_scaler, push_slot, write_tiles};

    #[reader]
    fn read<X: Plain<Value = f32>>(
        noc: Noc0,
        x: Input<X>,
        work: Span,
        count: u32,
        stride: u32,
        len: u32,
        along_rows: bool,
        maximum: bool,
        mut input: Producer<X>,
    ) {
        let neutral = if maximum { f32::NEG_INFINITY } else { 0.0 };
        for result in work {
            for i in 0..count {
                let mut tile = input.reserve(1);
                noc.read(x.page(first_tile(result, count, stride) + i * stride), &mut tile[0]);
                noc.read_barrier();
                if i + 1 == count {
                    let filled = if along_rows { (32, in_last_tile(len)) } else { (in_last_tile(len), 32) };
                    fill_padding(noc, &mut tile[0], filled, neutral);
                }
                tile.push();
            }
        }
    }

    #[compute]
    fn reduce<X: Plain<Value = f32>, Y: Format>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        along_rows: bool,
        maximum: bool,
        divisor: u32,
        stepwise: bool,
        mut input: Consumer<X>,
        mut scaler: Consumer<F32>,
        mut output: Producer<Y>,
    ) {
        let ones = scaler.wait(1);
        for _ in work {
            let dst = regs.acquire();
            for i in 0..count {
                let tile = input.wait(1);
                if maximum && along_rows {
                    dst[0].reduce_max_row(&tile[0], &ones[0]);
                } else if maximum {
                    dst[0].reduce_max_col(&tile[0], &ones[0]);
                } else {
                    add_sums(&dst, &tile[0], &ones[0], along_rows, stepwise && i > 0);
                }
                tile.pop();
            }
            if divisor > 1 {
                divide(&dst, divisor as f32);
            }
            push_slot(dst, &mut output);
        }
        ones.pop();
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, work: Span, mut scaler: Producer<F32>, mut output: Consumer<Y>) {
        push_scaler(noc, &mut scaler, 32);
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}

/// Reduces a leading axis, tile by tile on the vector unit.
#[tt_kernel::program(buffers(input = 2, output = 2))]
mod across {
    use tt_kernel::prelude::*;

    use super::first_tile;
    use crate::helpers::{divide, load, push_slot, push_tiles, write_tiles};

    #[reader]
    fn read<X: Format>(noc: Noc0, x: Input<X>, work: Span, count: u32, stride: u32, mut input: Producer<X>) {
        for result in work {
            for i in 0..count {
                push_tiles(noc, x, first_tile(result, count, stride) + i * stride, 1, &mut input);
            }
        }
    }

    #[compute]
    fn reduce<X: Format, Y: Format, const WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        count: u32,
        maximum: bool,
        divisor: u32,
        mut input: Consumer<X>,
        mut output: Producer<Y>,
    ) {
        for _ in work {
            let dst = regs.acquire();
            dst[0].fill(if maximum { f32::NEG_INFINITY } else { 0.0 });
            for _ in 0..count {
                let tile = input.wait(1);
                load::<X, WIDE>(&dst[1], &tile[0]);
                if maximum {
                    dst[0].max(&dst[1]);
                } else {
                    dst[0].add_slot(&dst[1]);
                }
                tile.pop();
            }
            if divisor > 1 {
                divide(&dst, divisor as f32);
            }
            push_slot(dst, &mut output);
        }
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, work: Span, mut output: Consumer<Y>) {
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
