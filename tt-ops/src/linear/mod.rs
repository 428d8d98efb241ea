//! A linear layer with the steps that stand before and after it in a transformer.

mod cores;
mod kernels;

use tt_kernel::Fidelity;
use tt_runtime::DataFormat::{self, Bf16, F32};
use tt_runtime::{Code, Result};

use self::kernels::narrow;
use crate::error::bad_shape;
use crate::few_rows::SHORT;
use crate::storage::optional_tiles;
use crate::view::{batch_shape, matrix_size};
use crate::{Activation, Matmul, Tensor};

/// With fewer columns of tiles than this, a deep product leaves too many cores idle in the narrow kernel.
const FEW_COLUMNS: u32 = 8;
/// The tiles of a product that one core sums quickly enough even then.
const SHALLOW: u32 = 32;

/// `activation(norm(x) * weight^T + bias) * (norm(x) * up^T) + residual`, where every step but the first product is
/// optional.
///
/// Weights are `[outputs, features]`, as in PyTorch. Up to eight rows of `bf16`, as a decoder has, take one launch that
/// streams the weights. That is fastest if they are in [`DramSharding::height`](crate::DramSharding::height) over all
/// banks. More rows take a launch for each step.
///
/// ```
/// use tt_ops::{Activation, Board, Context, DataFormat::Bf16, Linear, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let x = Tensor::from_slice(&context, &[1.0, 2.0], [1, 2], Bf16)?;
/// let gate = Tensor::from_slice(&context, &[1.0, 1.0, 1.0, -1.0], [2, 2], Bf16)?;
/// let up = Tensor::from_slice(&context, &[0.0, 2.0, 2.0, 0.0], [2, 2], Bf16)?;
/// let y = Linear::new(&x, &gate).activation(Activation::Relu).gated(&up).residual(&x).run()?;
/// assert_eq!(y.to_vec::<f32>()?, [13.0, 2.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a linear layer does nothing until it is run"]
pub struct Linear<'a> {
    x: &'a Tensor,
    weight: &'a Tensor,
    norm: Option<(&'a Tensor, f32)>,
    bias: Option<&'a Tensor>,
    activation: Option<Activation>,
    up: Option<&'a Tensor>,
    residual: Option<&'a Tensor>,
}

/// What [`Matmul`] adds to the options of a linear layer.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub transposed: bool,
    pub fidelity: Fidelity,
    pub format: DataFormat,
    pub stepwise: bool,
}

impl<'a> Linear<'a> {
    /// The product of `[.., features]` and the transpose of `weight`.
    pub fn new(x: &'a Tensor, weight: &'a Tensor) -> Self {
        Self { x, weight, norm: None, bias: None, activation: None, up: None, residual: None }
    }

    /// First takes the [`rms_norm`](Tensor::rms_norm) of `x`.
    pub fn rms_norm(self, weight: &'a Tensor, epsilon: f32) -> Self {
        Self { norm: Some((weight, epsilon)), ..self }
    }

    /// Adds one number to each output.
    pub fn bias(self, bias: &'a Tensor) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Applies a function, after the bias.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// Multiplies by a second product, after the activation. With [`Activation::Silu`] this is SwiGLU.
    pub fn gated(self, up: &'a Tensor) -> Self {
        Self { up: Some(up), ..self }
    }

    /// Last adds a tensor of the result's shape.
    pub fn residual(self, residual: &'a Tensor) -> Self {
        Self { residual: Some(residual), ..self }
    }

    /// The result, `[.., outputs]` in the format of `x`.
    ///
    /// # Errors
    ///
    /// If the shapes do not agree, and as [`Matmul::run`].
    pub fn run(&self) -> Result<Tensor> {
        self.check()?;
        if self.x.is_empty() || self.weight.is_empty() {
            return self.run_in_steps();
        }
        let stepwise = self.x.context.long_sums_are_faulty();
        let arithmetic = Arithmetic { transposed: true, fidelity: Fidelity::HiFi4, format: self.x.format(), stepwise };
        match self.run_narrow(arithmetic) {
            Ok(Some(result)) => Ok(result),
            Ok(None) => self.run_in_steps(),
            // One launch squares and multiplies `x` before it is normalised, which may overflow where the steps do not.
            Err(error) if error.code() == Code::NonFinite && self.norm.is_some() => self.run_in_steps(),
            Err(error) => Err(error),
        }
    }

    fn check(&self) -> Result<()> {
        let others = [
            ("weight", Some(self.weight)),
            ("norm's weight", self.norm.map(|(weight, _)| weight)),
            ("bias", self.bias),
            ("second weight", self.up),
            ("residual", self.residual),
        ];
        self.x.check_device("linear", others)?;
        self.x.check_rank("linear", &["features"])?;
        let (x, weight) = (self.x.shape(), self.weight.shape());
        if weight.len() != 2 || weight[1] != self.x.width() {
            let message = format!("`linear` is given {x:?} and a weight of shape {weight:?}");
            return bad_shape(message, format!("give the weight the shape [outputs, {}]", self.x.width()));
        }
        let result = self.x.with_width(weight[0]);
        for (role, tensor, wanted) in [("second weight", self.up, weight), ("residual", self.residual, &result)] {
            if let Some(tensor) = tensor.filter(|tensor| tensor.shape() != wanted) {
                let message = format!("the {role} of `linear` has shape {:?}", tensor.shape());
                return bad_shape(message, format!("give it the shape {wanted:?}"));
            }
        }
        Ok(())
    }

    fn run_in_steps(&self) -> Result<Tensor> {
        let x = match self.norm {
            Some((weight, epsilon)) => self.x.rms_norm(Some(weight), epsilon)?,
            None => self.x.clone(),
        };
        let mut y = x.linear(self.weight, self.bias, self.activation)?;
        if let Some(up) = self.up {
            y = (y * Matmul::new(&x, up).transposed().run()?)?;
        }
        if let Some(residual) = self.residual {
            y = (y + residual)?;
        }
        y.to_format(self.x.format())
    }

    /// The result of one launch, if the narrow kernel suits these operands. Their shapes must agree.
    pub(crate) fn run_narrow(&self, arithmetic: Arithmetic) -> Result<Option<Tensor>> {
        let outputs = matrix_size(self.weight.shape())[usize::from(!arithmetic.transposed)];
        if !self.is_narrow(arithmetic.format, outputs) {
            return Ok(None);
        }
        let operand = |tensor: Option<&Tensor>| tensor.map(|tensor| tensor.operand("matmul")).transpose();
        let per_column = |tensor: Option<&Tensor>, operation, role, width| {
            tensor.map(|tensor| tensor.per_column(operation, role, width)?.addressable_if(true)).transpose()
        };
        let x = self.x.operand("matmul")?;
        let weight = self.weight.operand("matmul")?;
        let up = operand(self.up)?;
        let residual = operand(self.residual)?;
        let gamma = per_column(self.norm.map(|(weight, _)| weight), "rms_norm", "weight", x.width())?;
        let bias = per_column(self.bias, "matmul", "bias", outputs)?;

        let result = x.result(&x.with_width(outputs), arithmetic.format, |y| {
            let columns = y.page_columns();
            let depth = x.tiles()?.page_columns();
            let strides = if arithmetic.transposed { (1, depth) } else { (columns, 1) };
            let (cores, work) = cores::share_columns(&weight, columns, strides)?;
            let args = narrow::Args {
                x: x.tiles()?,
                w: weight.tiles()?,
                up: optional_tiles(up.as_ref())?,
                gamma: optional_tiles(gamma.as_ref())?,
                bias: optional_tiles(bias.as_ref())?,
                residual: optional_tiles(residual.as_ref())?,
                y,
                work,
                rows: x.matrix()?.0,
                depth,
                strides,
                matrices: 1 + u32::from(up.is_some()),
                epsilon: self.norm.map_or(0.0, |(_, epsilon)| epsilon),
                stepwise: arithmetic.stepwise,
                activation: self.activation,
            };
            let launch = if arithmetic.transposed { args.on::<true>(cores) } else { args.on::<false>(cores) };
            x.context.run_operation("matmul", launch.fidelity(arithmetic.fidelity).refuse_non_finite(true))
        })?;
        Ok(Some(result))
    }

    fn is_narrow(&self, format: DataFormat, outputs: usize) -> bool {
        let [rows, features] = matrix_size(self.x.shape());
        let is_one_matrix = |tensor: &Tensor| batch_shape(tensor.shape()).iter().all(|&side| side == 1);
        let depth = features.div_ceil(32);
        // `x`, the norm's weight and their product are short tiles, of at most 2 KB together.
        let fits = 2048 * depth as u64 + (256 << 10) <= self.x.context.free_l1();
        let is_busy = outputs.div_ceil(32) >= FEW_COLUMNS as usize || depth <= SHALLOW as usize;
        (1..=SHORT as usize).contains(&rows)
            && features > 0
            && outputs > 0
            && is_one_matrix(self.x)
            && self.weight.rank() <= self.x.rank().max(2)
            && is_one_matrix(self.weight)
            && self.x.format() == Bf16
            && [Bf16, F32].contains(&format)
            && self.up.is_none_or(|up| up.format() == self.weight.format())
            && self.residual.is_none_or(|residual| residual.format() == Bf16)
            // The norm's products would carry the padding of `x` into the sums.
            && (self.norm.is_none() || features.is_multiple_of(32))
            && fits
            && is_busy
    }
}

impl Tensor {
    /// Its shape, with another last dimension.
    pub(crate) fn with_width(&self, width: usize) -> Vec<usize> {
        [&self.shape[..self.rank() - 1], &[width]].concat()
    }
}
