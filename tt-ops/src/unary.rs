//! Functions of each element, alone or in a chain.

use tt_kernel::vector::library;
use tt_runtime::{Code, DataFormat, Result};

use crate::elementwise::{Formula, Function, Number, Step, floats, function, integers, narrow};
use crate::error::{bad_format, error};
use crate::storage::is_narrow;
use crate::tensor::check_arithmetic;
use crate::{Layout, Precision, Tensor};

/// The most steps that one launch takes. Each adds to the kernel's code, for which a processor has little room.
const MAX_STEPS: usize = 32;

/// Declares the steps. Each row has the variant, its method with the names of its numbers, and its function of floats.
macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident $method:ident $(($($number:ident),*))? = [$($function:tt)*];)*) => {
        /// A step of [`Tensor::unary_chain`]. A test gives 1 where it holds and 0 elsewhere.
        ///
        /// Integers take `Abs`, `Negative`, `Relu`, `Square`, `Sign`, `Clamp`, `Not` and `BitNot`.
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
            /// An integer with all its bits inverted.
            BitNot,
            $($(#[$doc])* $name $(($(unary!(@f32 $number)),*))?,)*
        }

        impl Unary {
            /// Its function of floats, if it has one, and the numbers that it takes.
            fn function(self) -> Option<(Function, Vec<f32>)> {
                Some(match self {
                    Self::Add(number) => (function!(short narrow floats::add), vec![number]),
                    Self::Mul(number) => (function!(short narrow floats::multiply), vec![number]),
                    Self::Div(number) => (function!(narrow floats::divide), vec![number]),
                    Self::Rdiv(number) => (function!(narrow floats::divide_into), vec![number]),
                    Self::BitNot => return None,
                    $(Self::$name $(($($number),*))? => (function!($($function)*), vec![$($($number),*)?]),)*
                })
            }
        }

        impl Tensor {$(
            $(#[$doc])*
            pub fn $method(&self $($(, $number: f32)*)?) -> Result<Self> {
                self.unary_chain(&[Unary::$name $(($($number),*))?])
            }
        )*}
    };
    (@f32 $number:ident) => { f32 };
}

unary! {
    /// The absolute value.
    Abs abs = [short narrow floats::abs];
    /// `-x`.
    Negative negative = [short narrow floats::negative];
    /// -1, 0 or 1, or NaN for NaN.
    Sign sign = [short narrow floats::sign];
    /// `x * x`.
    Square square = [short narrow floats::square];
    /// `x`, but at least the first number and then at most the second. Either may be infinite.
    Clamp clamp(least, greatest) = [short narrow floats::clamp];
    /// `x` to the power of a number.
    Pow pow(exponent) = [library::pow];
    /// `1 / x`.
    Recip recip = [narrow narrow::recip];
    /// The square root.
    Sqrt sqrt = [narrow narrow::sqrt];
    /// One over the square root.
    Rsqrt rsqrt = [narrow narrow::rsqrt];
    /// The cube root.
    Cbrt cbrt = [narrow narrow::cbrt];

    /// `e^x`.
    Exp exp = [narrow narrow::exp];
    /// `2^x`.
    Exp2 exp2 = [narrow narrow::exp2];
    /// `e^x - 1`.
    Expm1 expm1 = [narrow narrow::expm1];
    /// The natural logarithm.
    Log log = [narrow narrow::log];
    /// The logarithm to base 2.
    Log2 log2 = [narrow narrow::log2];
    /// The logarithm to base 10.
    Log10 log10 = [narrow narrow::log10];
    /// The natural logarithm of `1 + x`.
    Log1p log1p = [narrow narrow::log1p];
    /// The error function.
    Erf erf = [narrow narrow::erf];
    /// `1 - erf(x)`.
    Erfc erfc = [library::erfc];

    /// The sine.
    Sin sin = [narrow narrow::sin];
    /// The cosine.
    Cos cos = [narrow narrow::cos];
    /// The tangent.
    Tan tan = [narrow narrow::tan];
    /// The inverse sine.
    Asin asin = [narrow narrow::asin];
    /// The inverse cosine.
    Acos acos = [narrow narrow::acos];
    /// The inverse tangent.
    Atan atan = [narrow narrow::atan];
    /// The hyperbolic sine.
    Sinh sinh = [narrow narrow::sinh];
    /// The hyperbolic cosine.
    Cosh cosh = [narrow narrow::cosh];
    /// The hyperbolic tangent.
    Tanh tanh = [narrow narrow::tanh];
    /// The inverse hyperbolic sine.
    Asinh asinh = [narrow narrow::asinh];
    /// The inverse hyperbolic cosine.
    Acosh acosh = [narrow narrow::acosh];
    /// The inverse hyperbolic tangent.
    Atanh atanh = [narrow narrow::atanh];

    /// `max(x, 0)`.
    Relu relu = [short narrow floats::relu];
    /// `x`, clamped to lie between 0 and 6.
    Relu6 relu6 = [short narrow narrow::relu6];
    /// `x`, times a number where it is negative.
    LeakyRelu leaky_relu(slope) = [narrow narrow::leaky_relu];
    /// `x`, or `alpha * (e^x - 1)` where it is negative.
    Elu elu(alpha) = [library::elu];
    /// `x`, or `alpha * (e^(x / alpha) - 1)` where it is negative.
    Celu celu(alpha) = [library::celu];
    /// The scaled exponential linear unit.
    Selu selu = [narrow narrow::selu];
    /// `1 / (1 + e^-x)`.
    Sigmoid sigmoid = [narrow narrow::sigmoid];
    /// The logarithm of the sigmoid.
    LogSigmoid log_sigmoid = [narrow narrow::log_sigmoid];
    /// `x / 6 + 1 / 2`, clamped to lie between 0 and 1.
    Hardsigmoid hardsigmoid = [narrow narrow::hardsigmoid];
    /// `x * sigmoid(x)`.
    Silu silu = [narrow narrow::silu];
    /// `x * hardsigmoid(x)`.
    Hardswish hardswish = [narrow narrow::hardswish];
    /// The Gaussian error linear unit, in its `erf` form.
    Gelu gelu = [narrow narrow::gelu];
    /// The Gaussian error linear unit, in its `tanh` form.
    GeluTanh gelu_tanh = [narrow narrow::gelu_tanh];
    /// `log(1 + e^x)`.
    Softplus softplus = [narrow narrow::softplus];
    /// `x * tanh(softplus(x))`.
    Mish mish = [narrow narrow::mish];
    /// `x / (1 + |x|)`.
    Softsign softsign = [narrow narrow::softsign];
    /// `x`, or 0 where its magnitude is at most a number.
    Hardshrink hardshrink(limit) = [library::hardshrink];
    /// `x`, moved toward 0 by a number and no further.
    Softshrink softshrink(limit) = [library::softshrink];
    /// `x`, or the second number where it is at most the first.
    Threshold threshold(limit, value) = [library::threshold];

    /// The nearest whole number below.
    Floor floor = [narrow narrow::floor];
    /// The nearest whole number above.
    Ceil ceil = [narrow narrow::ceil];
    /// The nearest whole number toward zero.
    Trunc trunc = [narrow narrow::trunc];
    /// The nearest whole number. Ties go to the even one, as in NumPy and PyTorch.
    Round round = [narrow narrow::round_ties_even];
    /// `x - trunc(x)`.
    Fract fract = [narrow narrow::fract];

    /// Whether `x` is 0.
    Not logical_not = [short narrow floats::is_zero];
    /// Whether `x` is NaN.
    IsNan is_nan = [short narrow library::is_nan];
    /// Whether `x` is infinite.
    IsInfinite is_infinite = [short narrow library::is_infinite];
    /// Whether `x` is neither infinite nor NaN.
    IsFinite is_finite = [short narrow library::is_finite];
}

/// The chip's own `relu`, which takes a NaN whose sign is set for a low number.
const FAST_RELU: Function = Function {
    name: "FAST_RELU",
    record: |_, dst, _| dst.slot_at(0).relu(),
    call: None,
    suits_narrow_dst: false,
    is_short: true,
};

impl Unary {
    pub(crate) fn of_floats(self, format: DataFormat, precision: Precision) -> Result<Vec<Step>> {
        let Some((function, numbers)) = self.function() else {
            return bad_format(
                format!("`{self:?}` takes integers, and is given {format}"),
                "use `logical_not` for a mask",
            );
        };
        Ok(match self {
            Self::Pow(2.0) => return Self::Square.of_floats(format, precision),
            Self::Pow(3.0) => vec![function!(short narrow narrow::cube).into()],
            Self::Elu(1.0) => vec![function!(narrow narrow::plain_elu).into()],
            Self::Relu if precision == Precision::Fast => vec![FAST_RELU.into()],
            _ => vec![Step { function, numbers: numbers.into_iter().map(Number::Float).collect() }],
        })
    }

    pub(crate) fn of_integers(self, format: DataFormat) -> Result<Vec<Step>> {
        let flip = Number::flip(format);
        let bound = |bound: f32| {
            Number::Integer(match format {
                DataFormat::I32 => bound as i32,
                DataFormat::U32 => (bound as u32).cast_signed(),
                _ => (bound as u16).into(),
            })
        };
        let is_whole = |bound: f32| bound.is_infinite() || bound.fract() == 0.0;
        let (function, numbers) = match self {
            Self::Abs => (function!(short integers::abs), vec![flip]),
            Self::Negative => (function!(short integers::negative), vec![]),
            Self::Relu => (function!(short integers::maximum), vec![Number::Integer(0), flip]),
            Self::Square => (function!(short integers::square), vec![]),
            Self::Sign => (function!(short integers::sign), vec![flip]),
            Self::Not => (function!(short integers::equal), vec![Number::Integer(0)]),
            Self::BitNot => (function!(short integers::xor), vec![Number::Integer(-1)]),
            Self::Clamp(least, greatest) if is_whole(least) && is_whole(greatest) => {
                (function!(short integers::clamp), vec![bound(least), bound(greatest), flip])
            }
            _ => {
                let help = "convert with `to_format` first. To stay with integers, put the number in a tensor of them";
                return bad_format(format!("`{self:?}` computes with floats, and is given {format}"), help);
            }
        };
        Ok(Step { function, numbers }.wrapped_to(format))
    }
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
        let format = self.format();
        if !format.is_integer() {
            check_arithmetic("unary", format)?;
        }
        // The rounding to a narrow format hides the last bit of the reciprocal.
        if let [Unary::Div(divisor)] = steps
            && is_narrow(format)
            && divisor.is_normal()
            && divisor.recip().is_normal()
        {
            return self.unary_chain(&[Unary::Mul(divisor.recip())]);
        }
        let mut expanded = Vec::new();
        for step in steps {
            if matches!(step, Unary::Clamp(least, greatest) if least.is_nan() || greatest.is_nan()) {
                let help = "give an infinity where there is no bound";
                return Err(error(Code::Assertion, "a bound of `clamp` is NaN", help));
            }
            expanded.push(match format.is_integer() {
                true => step.of_integers(format)?,
                false => step.of_floats(format, self.context.precision())?,
            });
        }
        let mut x = self.to_layout(Layout::Tile)?;
        let launches = steps.len().div_ceil(MAX_STEPS);
        for (index, part) in expanded.chunks(MAX_STEPS).enumerate() {
            let format = if index + 1 == launches || format.is_integer() { format } else { DataFormat::F32 };
            x = Formula::new("unary", &[&x], part.concat(), format).run()?;
        }
        Ok(x)
    }

    /// An integer with all its bits inverted.
    pub fn bit_not(&self) -> Result<Self> {
        self.unary_chain(&[Unary::BitNot])
    }

    /// The same values, NaN included, as `f32` tiles. The tensor must be tiled.
    pub(crate) fn widened(&self) -> Result<Self> {
        if self.format() == DataFormat::F32 {
            return Ok(self.clone());
        }
        check_arithmetic("unary", self.format())?;
        Formula { keeps_nan: true, ..Formula::new("unary", &[self], Vec::new(), DataFormat::F32) }.run()
    }

    /// The same values, with plus infinity for each NaN. The tensor must be tiled.
    pub(crate) fn with_nan_raised(&self) -> Result<Self> {
        check_arithmetic("unary", self.format())?;
        let format = if self.format() == DataFormat::F32 { DataFormat::F32 } else { DataFormat::Bf16 };
        let steps = vec![function!(short narrow floats::raise_nan).into()];
        Formula { keeps_nan: true, raises_nan: false, ..Formula::new("unary", &[self], steps, format) }.run()
    }
}
