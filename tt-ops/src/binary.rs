//! Functions of two tensors, element by element.

use tt_kernel::{device, split};
use tt_runtime::{DataFormat, Result};

use self::elementwise::Step;
use crate::error::bad_shape;
use crate::storage::is_block;
use crate::view::{View, Walk, broadcast, in_tiles, matrix_size};
use crate::{Precision, Tensor};

/// A function for [`Tensor::binary`]. A comparison gives 1 where it holds and 0 elsewhere.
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
    /// `a / b`.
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
}

impl Tensor {
    /// Applies `function` to the elements of two tensors, which broadcast as in NumPy.
    ///
    /// The result has the finer of their formats, except that a maximum or minimum of `bfp8` or `bfp4` is `bf16`. The
    /// operators `+`, `-`, `*` and `/` call this, and give a `Result`.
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
        let finer = std::cmp::max_by_key(self.format(), other.format(), |format| format.tile_bytes());
        // Winners from both sides would be rounded to one exponent.
        let regroups = matches!(function, Binary::Max | Binary::Min) && is_block(finer);
        self.binary_as(function, other, if regroups { DataFormat::Bf16 } else { finer })
    }

    pub(crate) fn binary_as(&self, function: Binary, other: &Self, format: DataFormat) -> Result<Self> {
        let keeps_nan = self.context.precision() == Precision::Full;
        // A narrow result has plus infinity for NaN, which a later maximum cannot miss.
        let raises = keeps_nan && format != DataFormat::F32;
        self.combine(Step { function, raises }, other, format, keeps_nan)
    }

    /// The `f32` sum with a mask. Where that is NaN this gives plus infinity, which spoils a softmax just as well.
    pub(crate) fn masked_scores(&self, mask: &Self) -> Result<Self> {
        self.combine(Step { function: Binary::Add, raises: true }, mask, DataFormat::F32, true)
    }

    /// Unless it `keeps_nan`, the NaN of a narrow operand is infinity.
    fn combine(&self, step: Step, other: &Self, format: DataFormat, keeps_nan: bool) -> Result<Self> {
        let Some(shape) = broadcast(&self.shape, &other.shape) else {
            let message = format!("shapes {:?} and {:?} do not broadcast", self.shape, other.shape);
            return bad_shape(message, "counting from the last, each pair of dimensions must be equal or hold a 1");
        };
        let (left, a_repeat) = self.repeated("binary", &shape)?;
        let (right, b_repeat) = other.repeated("binary", &shape)?;
        let (a, b) = (left.tiles()?, right.tiles()?);
        let wide = [a.format(), b.format()].map(|format| format == DataFormat::F32);
        let is_simple = matches!(step.function, Binary::Add | Binary::Sub | Binary::Mul);
        // The matrix unit is the fastest, but it keeps 10 fraction bits, and knows no infinity.
        let on_matrix_unit = is_simple && !keeps_nan && wide == [false; 2] && format != DataFormat::F32;
        left.result(&shape, format, |y| {
            let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
            let probed = keeps_nan && wide != [true; 2];
            let args = elementwise::Args { a, b, y, work, a_repeat, b_repeat, step, probed };
            let launch = match wide {
                _ if on_matrix_unit => args.on::<true, false, false>(cores),
                [false, false] => args.on::<false, false, false>(cores),
                [false, true] => args.on::<false, false, true>(cores),
                [true, false] => args.on::<false, true, false>(cores),
                [true, true] => args.on::<false, true, true>(cores),
            };
            self.context.run_operation("binary", launch)
        })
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

#[tt_kernel::program(buffers(left = 2, right = 2, probes = 1, output = 2), tensors(
    a_repeat.suits(a.shape(), y.shape()),
    b_repeat.suits(b.shape(), y.shape()),
    work.end <= y.pages()
))]
mod elementwise {
    use tt_kernel::prelude::*;

    use super::{Binary, Repeat};
    use crate::helpers::{push_slot, spread};
    use crate::nan::{load_with_nan, raise_nan, replace_where_nan};
    pub use crate::shared::write_probed;

    #[device]
    #[derive(Clone, Copy)]
    pub struct Step {
        pub function: Binary,
        /// Whether a NaN in the result becomes plus infinity.
        pub raises: bool,
    }

    #[reader]
    fn read<A: Plain, B: Plain>(
        noc: Noc0,
        a: Input<A>,
        b: Input<B>,
        work: Span,
        a_repeat: Repeat,
        b_repeat: Repeat,
        mut left: Producer<A>,
        mut right: Producer<B>,
    ) {
        for page in work {
            let (mut first, mut second) = (left.reserve(1), right.reserve(1));
            noc.read(a.page(a_repeat.tiles.position(page)), &mut first[0]);
            noc.read(b.page(b_repeat.tiles.position(page)), &mut second[0]);
            noc.read_barrier();
            spread(noc, &mut first[0], a_repeat.spread);
            spread(noc, &mut second[0], b_repeat.spread);
            first.push();
            second.push();
        }
    }

    /// The one of the first two slots that `keep` takes, from `start` on. The `other` shows a NaN that it would miss.
    #[device]
    fn choose(dst: &Dst<'_>, start: f32, keep: impl Fn(&Slot, &Slot), other: impl Fn(&Slot, &Slot)) {
        dst[2].fill(start);
        keep(&dst[2], &dst[0]);
        keep(&dst[2], &dst[1]);
        other(&dst[0], &dst[1]);
        replace_where_nan(&dst[0], &dst[2], &dst[3], f32::NAN);
    }

    #[compute]
    fn apply<A: Plain, B: Plain, Y: Format, const ON_MATRIX_UNIT: bool, const A_WIDE: bool, const B_WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        step: Step,
        probed: bool,
        mut left: Consumer<A>,
        mut right: Consumer<B>,
        mut probes: Consumer<Bf16>,
        mut output: Producer<Y>,
    ) {
        let probe = probes.wait(u32::from(probed));
        for _ in work {
            let (first, second) = (left.wait(1), right.wait(1));
            let dst = regs.acquire();
            if ON_MATRIX_UNIT {
                match step.function {
                    Binary::Add => dst[0].add(&first[0], &second[0]),
                    Binary::Sub => dst[0].sub(&first[0], &second[0]),
                    _ => dst[0].mul(&first[0], &second[0]),
                }
            } else {
                load_with_nan::<A, A_WIDE>(&dst[0], &dst[2], &first[0], &probe[..]);
                load_with_nan::<B, B_WIDE>(&dst[1], &dst[2], &second[0], &probe[..]);
                match step.function {
                    Binary::Add => dst[0].add_slot(&dst[1]),
                    Binary::Sub => dst[0].sub_slot(&dst[1]),
                    Binary::Mul => dst[0].mul_slot(&dst[1]),
                    Binary::Div => dst[0].div_slot(&dst[1]),
                    Binary::Max => choose(&dst, f32::NEG_INFINITY, |a, b| a.max(b), |a, b| a.min(b)),
                    Binary::Min => choose(&dst, f32::INFINITY, |a, b| a.min(b), |a, b| a.max(b)),
                    Binary::Eq => dst[0].eq(&dst[1]),
                    Binary::Ne => dst[0].ne(&dst[1]),
                    Binary::Lt => dst[0].lt(&dst[1]),
                    Binary::Le => dst[0].le(&dst[1]),
                    Binary::Gt => dst[0].gt(&dst[1]),
                    Binary::Ge => dst[0].ge(&dst[1]),
                }
                if step.raises {
                    raise_nan(&dst);
                }
            }
            push_slot(dst, &mut output);
            first.pop();
            second.pop();
        }
        probe.pop();
    }
}
