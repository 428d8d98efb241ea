//! Functions of each element, alone or in a chain.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::Tensor;

/// The most steps that one launch takes.
const MAX_STEPS: usize = 8;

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
        let (mut x, launches) = (self.operand("map")?, steps.len().div_ceil(MAX_STEPS));
        for (index, part) in steps.chunks(MAX_STEPS).enumerate() {
            x = x.map_as(part, if index + 1 == launches { self.format() } else { DataFormat::F32 })?;
        }
        Ok(x)
    }

    fn map_as(&self, part: &[Unary], format: DataFormat) -> Result<Self> {
        let steps = std::array::from_fn(|index| part.get(index).map_or((0, 0.0), |step| step.encode()));
        let x = self.tiles()?;
        self.result(&self.shape, format, |y| {
            let args = chain::Args { x, y, work: split(x.pages()), steps, count: part.len() as u32 };
            let cores = self.context.cores_for(x.pages());
            let launch = match (x.format() == DataFormat::F32, part.contains(&Unary::Cos)) {
                (false, false) => args.on::<false, false>(cores),
                (false, true) => args.on::<false, true>(cores),
                (true, false) => args.on::<true, false>(cores),
                (true, true) => args.on::<true, true>(cores),
            };
            self.context.run_operation("unary", launch)
        })
    }
}

#[tt_kernel::program(buffers(input = 2, output = 2))]
mod chain {
    use tt_kernel::prelude::*;

    use super::MAX_STEPS;
    use crate::helpers::{divide, load, push_slot, push_tiles, write_tiles};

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
        mut input: Consumer<X>,
        mut output: Producer<Y>,
    ) {
        for _ in work {
            let tile = input.wait(1);
            let dst = regs.acquire();
            load::<X, WIDE>(&dst[0], &tile[0]);
            for step in 0..count {
                let (function, value) = steps[step as usize];
                match function {
                    0 => dst[0].add_scalar(value),
                    1 => dst[0].mul_scalar(value),
                    2 => dst[0].abs(),
                    3 => dst[0].negative(),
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
                    _ if COSINE => dst[0].cos(),
                    _ => {}
                }
            }
            push_slot(dst, &mut output);
            tile.pop();
        }
    }

    #[writer]
    fn write<Y: Format>(noc: Noc1, y: Output<Y>, work: Span, mut output: Consumer<Y>) {
        write_tiles(noc, &mut output, y, work.start, work.len());
    }
}
