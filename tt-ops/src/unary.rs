//! Functions of each element, alone or in a chain.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use tt_kernel::builder::{Body, BuiltProgram, ProgramBuilder, TileOp, Value};
use tt_kernel::prelude::*;
use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use crate::context::lock;
use crate::helpers::{divide, push_tiles};
use crate::nan::{load_with_nan, raise_nan, relu_with_nan};
use crate::shared::write_probed;
use crate::{Precision, Tensor};

/// The most steps that one launch takes. Each adds to the kernel's code, for which a processor has little room.
const MAX_STEPS: usize = 32;
/// The most programs that are kept. A model has a few dozen chains.
const MAX_CACHED: usize = 1024;

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident $method:ident,)*) => {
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
            /// What the kernel does, and the number that it takes as an argument.
            fn split(self) -> (Step, Option<f32>) {
                match self {
                    Self::Add(number) => (Step::WithNumber(TileOp::AddScalar), Some(number)),
                    Self::Mul(number) => (Step::WithNumber(TileOp::MulScalar), Some(number)),
                    Self::Div(number) => (Step::Divide, Some(number)),
                    Self::Rdiv(number) => (Step::DivideNumber, Some(number)),
                    $(Self::$name => (Step::Function(TileOp::$name), None),)*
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
    Abs abs,
    /// `-x`.
    Negative negative,
    /// `max(x, 0)`.
    Relu relu,
    /// `x * x`.
    Square square,
    /// `e^x`.
    Exp exp,
    /// `1 / x`.
    Recip recip,
    /// The square root.
    Sqrt sqrt,
    /// One over the square root.
    Rsqrt rsqrt,
    /// The natural logarithm.
    Log log,
    /// The hyperbolic tangent.
    Tanh tanh,
    /// `1 / (1 + e^-x)`.
    Sigmoid sigmoid,
    /// The Gaussian error linear unit, in its `erf` form.
    Gelu gelu,
    /// `x * sigmoid(x)`.
    Silu silu,
    /// The error function.
    Erf erf,
    /// The sine.
    Sin sin,
    /// The cosine.
    Cos cos,
}

impl Tensor {
    /// Applies `steps` to each element, in order. Up to 32 run in one launch, and only the result is rounded.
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
            let part: Vec<_> = part.iter().map(|step| step.split()).collect();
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
        self.map_as(&[(Step::RaiseNan, None)], format, true)
    }

    fn map_as(&self, steps: &[(Step, Option<f32>)], format: DataFormat, keep_nan: bool) -> Result<Self> {
        let x = self.tiles()?;
        let chain = Chain {
            steps: steps.iter().map(|(step, _)| *step).collect(),
            is_wide: x.format() == DataFormat::F32,
            keep_nan,
            raises: keep_nan && format != DataFormat::F32,
        };
        let program = chain.program()?;
        self.result(&self.shape, format, |y| {
            let mut arguments = program.on(self.context.cores_for(x.pages())).input("x", x).output("y", y);
            arguments = arguments.per_core("work", split(x.pages())).value("probed", chain.is_probed());
            for (position, (_, number)) in steps.iter().enumerate() {
                if let Some(number) = number {
                    arguments = arguments.value(&number_name(position), *number);
                }
            }
            self.context.run_operation("unary", arguments.launch())
        })
    }
}

/// A step without its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Function(TileOp),
    WithNumber(TileOp),
    Divide,
    DivideNumber,
    RaiseNan,
}

/// All that the program of a launch depends on. Formats and numbers are left to the launch.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Chain {
    steps: Vec<Step>,
    /// Whether the input is `f32`.
    is_wide: bool,
    keep_nan: bool,
    /// Whether a NaN must become plus infinity, since the output cannot hold it.
    raises: bool,
}

/// The argument of the step at `position`.
fn number_name(position: usize) -> String {
    format!("number_{position}")
}

impl Chain {
    fn is_probed(&self) -> bool {
        self.keep_nan && !self.is_wide
    }

    fn program(&self) -> Result<BuiltProgram> {
        static PROGRAMS: LazyLock<Mutex<HashMap<Chain, BuiltProgram>>> = LazyLock::new(Mutex::default);
        if let Some(program) = lock(&PROGRAMS).get(self) {
            return Ok(program.clone());
        }
        let program = self.build()?;
        let mut programs = lock(&PROGRAMS);
        if programs.len() == MAX_CACHED {
            programs.clear();
        }
        programs.insert(self.clone(), program.clone());
        Ok(program)
    }

    fn build(&self) -> Result<BuiltProgram> {
        let program = ProgramBuilder::new("chain");
        program.buffer("input", 2);
        program.buffer("probes", 1);
        program.buffer("output", 2);
        program.requires(|f| f.argument::<bool>("probed").eq(self.is_probed()));
        program.share::<read<'_, Any>, _>(&[]);
        program.compute("apply", |k| self.compute(k));
        program.share::<write_probed<'_, Any>, _>(&[]);
        Ok(program.build()?)
    }

    fn compute(&self, k: Body<'_>) {
        let regs = k.param::<DstRegs<Acc32>>("regs");
        let input = k.param_in::<Consumer<Any>>("input", "X");
        let output = k.param_in::<Producer<Any>>("output", "Y");
        let probe = k.param::<Consumer<Bf16>>("probes").wait(u32::from(self.is_probed())).named("probe");
        k.for_each(k.argument::<Span>("work"), |_| {
            let tile = input.wait(1).named("tile");
            let dst = regs.acquire();
            if self.is_wide {
                dst.slot_at(0).copy_direct(tile.at(0));
            } else {
                k.call(load_with_nan::<Any, false>, &[&dst.slot_at(0), &dst.slot_at(1), &tile.at(0), &probe]);
            }
            for (position, step) in self.steps.iter().chain(self.raises.then_some(&Step::RaiseNan)).enumerate() {
                self.apply(k, dst, *step, position);
            }
            let dst = dst.commit();
            let result = output.reserve(1).named("result");
            dst.slot_at(0).pack(result.at(0));
            dst.release();
            result.push();
            tile.pop();
        });
        probe.pop();
    }

    /// Applies one step to the first slot.
    fn apply<'p>(&self, k: Body<'p>, dst: Value<'p>, step: Step, position: usize) {
        let (x, spare) = (dst.slot_at(0), dst.slot_at(1));
        let number = || k.argument::<f32>(&number_name(position));
        match step {
            Step::Function(TileOp::Relu) if self.keep_nan => _ = k.call(relu_with_nan, &[&x, &spare]),
            Step::Function(op) => x.apply(op, &[]),
            Step::WithNumber(op) => x.apply(op, &[&number()]),
            Step::Divide => _ = k.call(divide, &[&dst, &number()]),
            Step::DivideNumber => {
                spare.fill(number());
                spare.div_slot(x);
                // Nothing copies a slot.
                x.fill(1.0);
                x.mul_slot(spare);
            }
            Step::RaiseNan => _ = k.call(raise_nan, &[&dst]),
        }
    }
}

#[reader]
pub(crate) fn read<X: Format>(noc: Noc0, x: Input<X>, work: Span, mut input: Producer<X>) {
    for page in work {
        push_tiles(noc, x, page, 1, &mut input);
    }
}
