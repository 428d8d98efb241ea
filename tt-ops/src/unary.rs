//! Functions of each element, alone or in a chain.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::{Precision, Tensor};

/// The most steps that one launch takes.
const MAX_STEPS: usize = 8;
/// The arm of the kernel's `match` for [`Tensor::with_nan_raised`].
const RAISE_NAN: u32 = 20;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident $method:ident = $code:literal,)*) => {
        /// A step of [`Tensor::unary_chain`].
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Unary {
            /// `x` plus a number.
            Add(f32),
            /// `x` times a number.
            Mul(f32),
            /// `x` divided by a number.
            Div(f32),
            /// A number divided by `x`.
            Rdiv(f32),
            $($(#[$doc])* $name,)*
        }

        impl Unary {
            /// The arm of the kernel's `match`, and its operand.
            fn encode(self) -> (u32, f32) {
                match self {
                    Self::Add(value) => (0, value),
                    Self::Mul(value) => (1, value),
                    Self::Div(value) => (18, value),
                    Self::Rdiv(value) => (19, value),
                    $(Self::$name => ($code, 0.0),)*
                }
            }
        }

        impl Tensor {$(
            $(#[$doc])*
            pub fn $method(&self) -> Result<Self> {
                self.unary_chain(&[Unary::$name])
            }
        )*}
    };
}

unary! {
    /// The absolute value.
    Abs abs = 2,
    /// `-x`.
    Negative negative = 3,
    /// `max(x, 0)`.
    Relu relu = 4,
    /// `x * x`.
    Square square = 5,
    /// `e^x`.
    Exp exp = 6,
    /// `1 / x`.
    Recip recip = 7,
    /// The square root.
    Sqrt sqrt = 8,
    /// One over the square root.
    Rsqrt rsqrt = 9,
    /// The natural logarithm.
    Log log = 10,
    /// The hyperbolic tangent.
    Tanh tanh = 11,
    /// `1 / (1 + e^-x)`.
    Sigmoid sigmoid = 12,
    /// The Gaussian error linear unit, in its `erf` form.
    Gelu gelu = 13,
    /// `x * sigmoid(x)`.
    Silu silu = 14,
    /// The error function.
    Erf erf = 15,
    /// The sine.
    Sin sin = 16,
    /// The cosine.
    Cos cos = 17,
}

impl Tensor {
    /// Applies `steps` to each element, in order. Up to eight run in one launch, and only the result is rounded.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor, Unary};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[3.0, -4.0], [2], DataFormat::Bf16)?;
    /// assert_eq!(x.unary_chain(&[Unary::Square, Unary::Add(-9.0), Unary::Mul(0.5)])?.to_vec::<f32>()?, [0.0, 3.5]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn unary_chain(&self, steps: &[Unary]) -> Result<Self> {
        let mut x = self.operand("map")?;
        let launches = steps.len().div_ceil(MAX_STEPS);
        let keep_nan = self.context.precision() == Precision::Full;
        for (index, part) in steps.chunks(MAX_STEPS).enumerate() {
            let format = if index + 1 == launches { self.format() } else { DataFormat::F32 };
            let part: Vec<_> = part.iter().map(|step| step.encode()).collect();
            x = x.map_as(&part, format, keep_nan)?;
        }
        Ok(x)
    }

    /// The same values, NaN included, as `f32` tiles. The tensor must be tiled.
    pub(crate) fn widened(&self) -> Result<Self> {
        if self.format() == DataFormat::F32 { Ok(self.clone()) } else { self.map_as(&[], DataFormat::F32, true) }
    }

    /// The same values, with plus infinity for each NaN. The tensor must be tiled.
    pub(crate) fn with_nan_raised(&self) -> Result<Self> {
        let format = if self.format() == DataFormat::F32 { DataFormat::F32 } else { DataFormat::Bf16 };
        self.map_as(&[(RAISE_NAN, 0.0)], format, true)
    }

    fn map_as(&self, part: &[(u32, f32)], format: DataFormat, keep_nan: bool) -> Result<Self> {
        let steps = std::array::from_fn(|index| part.get(index).copied().unwrap_or_default());
        let x = self.tiles()?;
        let wide = x.format() == DataFormat::F32;
        self.result(&self.shape, format, |y| {
            let probed = keep_nan && !wide;
            let raises = keep_nan && format != DataFormat::F32;
            let count = part.len() as u32;
            let args = chain::Args { x, y, work: split(x.pages()), steps, count, keep_nan, probed, raises };
            let cores = self.context.cores_for(x.pages());
            let launch = match (wide, part.contains(&Unary::Cos.encode())) {
                (false, false) => args.on::<false, false>(cores),
                (false, true) => args.on::<false, true>(cores),
                (true, false) => args.on::<true, false>(cores),
                (true, true) => args.on::<true, true>(cores),
            };
            self.context.run_operation("unary", launch)
        })
    }
}

#[tt_kernel::program(buffers(input = 2, probes = 1, output = 2))]
mod chain {
    use tt_kernel::prelude::*;

    use super::MAX_STEPS;
    use crate::helpers::{divide, push_slot, push_tiles, write_tiles};
    use crate::nan::{load_with_nan, push_probe, raise_nan, relu_with_nan};

    #[reader]
    fn read<X: Format>(noc: Noc0, x: Input<X>, work: Span, mut input: Producer<X>) {
        for page in work {
            push_tiles(noc, x, page, 1, &mut input);
        }
    }

    /// Only chains that need the cosine hold it, since its 32-bit routine does not build with older compilers.
    #[compute]
    fn apply<X: Format, Y: Format, const WIDE: bool, const COSINE: bool>(
        mut regs: DstRegs<Acc32>,
        work: Span,
        steps: [(u32, f32); MAX_STEPS],
        count: u32,
        keep_nan: bool,
        probed: bool,
        raises: bool,
        mut input: Consumer<X>,
        mut probes: Consumer<Bf16>,
        mut output: Producer<Y>,
    ) {
        let probe = probes.wait(u32::from(probed));
        for _ in work {
            let tile = input.wait(1);
            let dst = regs.acquire();
            load_with_nan::<X, WIDE>(&dst[0], &dst[1], &tile[0], &probe[..]);
            for step in 0..count {
                let (function, value) = steps[step as usize];
                match function {
                    0 => dst[0].add_scalar(value),
                    1 => dst[0].mul_scalar(value),
                    2 => dst[0].abs(),
                    3 => dst[0].negative(),
                    4 if keep_nan => relu_with_nan(&dst[0], &dst[1]),
                    4 => dst[0].relu(),
                    5 => dst[0].square(),
                    6 => dst[0].exp(),
                    7 => dst[0].recip(),
                    8 => dst[0].sqrt(),
                    9 => dst[0].rsqrt(),
                    10 => dst[0].log(),
                    11 => dst[0].tanh(),
                    12 => dst[0].sigmoid(),
                    13 => dst[0].gelu(),
                    14 => dst[0].silu(),
                    15 => dst[0].erf(),
                    16 => dst[0].sin(),
                    18 => divide(&dst, value),
                    19 => {
                        dst[1].fill(value);
                        dst[1].div_slot(&dst[0]);
                        // Nothing copies a slot.
                        dst[0].fill(1.0);
                        dst[0].mul_slot(&dst[1]);
                    }
                    20 => raise_nan(&dst),
                    _ if COSINE => dst[0].cos(),
                    _ => {}
                }
            }
            if raises {
                raise_nan(&dst);
            }
            push_slot(dst, &mut output);
            tile.pop();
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
