//! Functions of two tensors, element by element.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::error::bad_shape;
use crate::storage::is_block;
use crate::view::{View, broadcast, in_tiles, matrix_size};
use crate::{Precision, Tensor};

/// A function for [`Tensor::binary`]. A comparison gives 1 where it holds and 0 elsewhere.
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

impl Binary {
    /// The arm of the kernel's `match`.
    fn encode(self) -> u32 {
        match self {
            Self::Add => 0,
            Self::Sub => 1,
            Self::Mul => 2,
            Self::Div => 3,
            Self::Max => 4,
            Self::Min => 5,
            Self::Eq => 6,
            Self::Ne => 7,
            Self::Lt => 8,
            Self::Le => 9,
            Self::Gt => 10,
            Self::Ge => 11,
        }
    }
}

/// The arm of the kernel's `match` for [`Tensor::masked_scores`].
const ADD_AND_RAISE_NAN: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    /// The fastest, but it only adds, subtracts and multiplies, keeps 10 fraction bits, and knows no infinity.
    MatrixUnit,
    /// IEEE arithmetic, in which the NaN of a narrow operand is infinity.
    VectorUnit,
    /// IEEE arithmetic throughout. A narrow result has plus infinity for NaN, which a later maximum cannot miss.
    KeepingNan,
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
        let is_simple = matches!(function, Binary::Add | Binary::Sub | Binary::Mul);
        let narrow = ![self.format(), other.format(), format].contains(&DataFormat::F32);
        let method = match self.context.precision() {
            Precision::Full => Method::KeepingNan,
            Precision::Fast if is_simple && narrow => Method::MatrixUnit,
            Precision::Fast => Method::VectorUnit,
        };
        self.combine(function.encode(), other, format, method)
    }

    /// The `f32` sum with a mask. Where that is NaN this gives plus infinity, which spoils a softmax just as well.
    pub(crate) fn masked_scores(&self, mask: &Self) -> Result<Self> {
        self.combine(ADD_AND_RAISE_NAN, mask, DataFormat::F32, Method::KeepingNan)
    }

    fn combine(&self, function: u32, other: &Self, format: DataFormat, method: Method) -> Result<Self> {
        let Some(shape) = broadcast(&self.shape, &other.shape) else {
            return bad_shape(
                format!("shapes {:?} and {:?} do not broadcast", self.shape, other.shape),
                "counting from the last, each pair of dimensions must be equal or hold a 1",
            );
        };
        let (left, right) = (Repeated::new(self, "binary", &shape)?, Repeated::new(other, "binary", &shape)?);
        let (a, b) = (left.tensor.tiles()?, right.tensor.tiles()?);
        let wide = [a.format(), b.format()].map(|format| format == DataFormat::F32);
        left.tensor.result(&shape, format, |y| {
            let (work, cores) = (split(y.pages()), self.context.cores_for(y.pages()));
            let args = elementwise::Args {
                a,
                b,
                y,
                work,
                a_tiles: left.tiles.walk()?,
                b_tiles: right.tiles.walk()?,
                a_spread: left.spread,
                b_spread: right.spread,
                function,
                probed: method == Method::KeepingNan && wide != [true; 2],
                raises: method == Method::KeepingNan && format != DataFormat::F32,
            };
            let launch = match wide {
                _ if method == Method::MatrixUnit => args.on::<true, false, false>(cores),
                [false, false] => args.on::<false, false, false>(cores),
                [false, true] => args.on::<false, false, true>(cores),
                [true, false] => args.on::<false, true, false>(cores),
                [true, true] => args.on::<false, true, true>(cores),
            };
            self.context.run_operation("binary", launch)
        })
    }
}

/// An operand that a reader broadcasts.
pub(crate) struct Repeated {
    pub tensor: Tensor,
    /// Its tile for each tile of the full shape.
    pub tiles: View,
    /// Whether a tile's first row is repeated down it, and its first column across it.
    pub spread: (bool, bool),
}

impl Repeated {
    pub fn new(tensor: &Tensor, operation: &str, shape: &[usize]) -> Result<Self> {
        let (own, full) = (matrix_size(&tensor.shape), matrix_size(shape));
        Ok(Self {
            tensor: tensor.operand(operation)?.addressable_if(own != full)?,
            tiles: View::repeating(&in_tiles(&tensor.shape), &in_tiles(shape)),
            spread: (own[0] != full[0], own[1] != full[1]),
        })
    }
}

#[tt_kernel::program(buffers(left = 2, right = 2, probes = 1, output = 2))]
mod elementwise {
    use tt_kernel::prelude::*;

    use crate::helpers::{push_slot, spread, write_tiles};
    use crate::nan::{load_with_nan, push_probe, raise_nan, replace_where_nan};
    use crate::view::{Walk, position};

    #[reader]
    fn read<A: Plain, B: Plain>(
        noc: Noc0,
        a: Input<A>,
        b: Input<B>,
        work: Span,
        a_tiles: Walk,
        b_tiles: Walk,
        a_spread: (bool, bool),
        b_spread: (bool, bool),
        mut left: Producer<A>,
        mut right: Producer<B>,
    ) {
        for page in work {
            let (mut first, mut second) = (left.reserve(1), right.reserve(1));
            noc.read(a.page(position(&a_tiles, page)), &mut first[0]);
            noc.read(b.page(position(&b_tiles, page)), &mut second[0]);
            noc.read_barrier();
            spread(noc, &mut first[0], a_spread);
            spread(noc, &mut second[0], b_spread);
            first.push();
            second.push();
        }
    }

    /// The greater or the lesser of the first two slots. The other of the two shows a NaN that it would miss.
    #[device]
    fn choose(dst: &Dst<'_>, greater: bool) {
        if greater {
            dst[2].fill(f32::NEG_INFINITY);
            dst[2].max(&dst[0]);
            dst[2].max(&dst[1]);
            dst[0].min(&dst[1]);
        } else {
            dst[2].fill(f32::INFINITY);
            dst[2].min(&dst[0]);
            dst[2].min(&dst[1]);
            dst[0].max(&dst[1]);
        }
        replace_where_nan(&dst[0], &dst[2], &dst[3], f32::NAN);
    }

    #[compute]
    fn apply<A: Plain, B: Plain, Y: Format, const ON_MATRIX_UNIT: bool, const A_WIDE: bool, const B_WIDE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        function: u32,
        probed: bool,
        raises: bool,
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
                match function {
                    0 => dst[0].add(&first[0], &second[0]),
                    1 => dst[0].sub(&first[0], &second[0]),
                    _ => dst[0].mul(&first[0], &second[0]),
                }
            } else {
                load_with_nan::<A, A_WIDE>(&dst[0], &dst[2], &first[0], &probe[..]);
                load_with_nan::<B, B_WIDE>(&dst[1], &dst[2], &second[0], &probe[..]);
                match function {
                    0 => dst[0].add_slot(&dst[1]),
                    1 => dst[0].sub_slot(&dst[1]),
                    2 => dst[0].mul_slot(&dst[1]),
                    3 => dst[0].div_slot(&dst[1]),
                    4 | 5 => choose(&dst, function == 4),
                    6 => dst[0].eq(&dst[1]),
                    7 => dst[0].ne(&dst[1]),
                    8 => dst[0].lt(&dst[1]),
                    9 => dst[0].le(&dst[1]),
                    10 => dst[0].gt(&dst[1]),
                    11 => dst[0].ge(&dst[1]),
                    _ => {
                        dst[0].add_slot(&dst[1]);
                        raise_nan(&dst);
                    }
                }
                if raises {
                    raise_nan(&dst);
                }
            }
            push_slot(dst, &mut output);
            first.pop();
            second.pop();
        }
        probe.pop();
    }

    #[writer]
    fn write<Y: Format>(
        noc: Noc1,
        y: Output<Y>,
        work: Span,
        probed: bool,
        mut probes: Producer<Bf16>,
        mut output: Consumer<Y>,
    ) {
        if probed {
            push_probe(noc, &mut probes, 32);
        }
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
