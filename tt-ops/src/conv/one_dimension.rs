//! Convolutions of sequences, which are images of one row.

use ndarray::{ArrayRef, Dimension, Ix3};
use tt_kernel::Fidelity;
use tt_runtime::{DataFormat, Result};

use super::{Conv2d, format_for};
use crate::error::bad_shape;
use crate::tensor::check_arithmetic;
use crate::{Activation, Context, Tensor};

/// A convolution layer over `[batch, length, channels]` sequences. It works and fails as [`Conv2d`] does.
///
/// ```
/// use tt_ops::{Board, Context, Conv1d, DataFormat::Bf16, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let sequence = Tensor::from_slice(&context, &[1.0, 4.0, 9.0], [1, 3, 1], Bf16)?;
/// let weight = Tensor::from_slice(&context, &[-1.0, 1.0], [1, 1, 2], Bf16)?;
/// let causal = Conv1d::new(&weight)?.uneven_padding([1, 0]);
/// assert_eq!(causal.run(&sequence)?.to_vec::<f32>()?, [1.0, 3.0, 5.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a convolution does nothing until it is run"]
pub struct Conv1d(Conv2d);

impl Conv1d {
    /// A layer with PyTorch's `[outputs, channels, taps]` weights, a stride of 1 and no padding.
    pub fn new(weight: &Tensor) -> Result<Self> {
        Self::grouped(weight, 1)
    }

    /// A layer whose channels and outputs fall into `groups`, with `[outputs, channels / groups, taps]` weights.
    pub fn grouped(weight: &Tensor, groups: usize) -> Result<Self> {
        let format = format_for("conv1d", weight)?;
        Self::from_ndarray(weight.context(), &weight.to_ndarray()?, groups, format)
    }

    /// [`grouped`](Self::grouped), for weights that are on the host. The device keeps them in `format`.
    pub fn from_ndarray<D: Dimension>(
        context: &Context,
        weight: &ArrayRef<f32, D>,
        groups: usize,
        format: DataFormat,
    ) -> Result<Self> {
        match weight.view().into_dimensionality::<Ix3>() {
            Ok(weight) if !weight.is_empty() => {
                Conv2d::arrange("conv1d", context, weight.insert_axis(ndarray::Axis(2)), groups, format).map(Self)
            }
            _ => {
                let message = format!("the weight of `conv1d` has shape {:?}", weight.shape());
                bad_shape(message, "give it shape [outputs, channels, taps], of which none is 0")
            }
        }
    }

    /// Adds one number to each output channel.
    pub fn bias(self, bias: &Tensor) -> Self {
        Self(self.0.bias(bias))
    }

    /// Applies a function to the result.
    pub fn activation(self, activation: Activation) -> Self {
        Self(self.0.activation(activation))
    }

    /// Sets the steps from one window to the next.
    pub fn stride(self, stride: usize) -> Self {
        Self(self.0.stride([1, stride]))
    }

    /// Sets the zeros at each end of the sequence.
    pub fn padding(self, padding: usize) -> Self {
        self.uneven_padding([padding; 2])
    }

    /// Sets the zeros before the sequence and after it.
    pub fn uneven_padding(self, padding: [usize; 2]) -> Self {
        Self(self.0.uneven_padding([[0; 2], padding]))
    }

    /// Sets the steps from one tap to the next.
    pub fn dilation(self, dilation: usize) -> Self {
        Self(self.0.dilation([1, dilation]))
    }

    /// Sets the fidelity of the products. The default is `HiFi4`.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self(self.0.fidelity(fidelity))
    }

    /// Sums as [`Matmul::sum_in_bf16`](crate::Matmul::sum_in_bf16) does, which is faster and less exact.
    pub fn sum_in_bf16(self) -> Self {
        Self(self.0.sum_in_bf16())
    }

    /// The `[batch, length, outputs]` result, row-major.
    pub fn run(&self, sequences: &Tensor) -> Result<Tensor> {
        self.convolve(sequences, None)
    }

    /// [`run`](Self::run), with a tensor of the result's shape added before the activation, in the same launch.
    pub fn run_with_residual(&self, sequences: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.convolve(sequences, Some(residual))
    }

    fn convolve(&self, sequences: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let images = as_images(sequences, "input", self.0.channels)?;
        let residual = residual.map(|residual| as_images(residual, "residual", self.0.outputs)).transpose()?;
        let result = self.0.convolve(&images, residual.as_ref())?;
        result.reshape([result.shape[0], result.shape[2], result.shape[3]])
    }
}

fn as_images(sequences: &Tensor, role: &str, channels: usize) -> Result<Tensor> {
    check_arithmetic("conv1d", sequences.format())?;
    match sequences.shape[..] {
        [batch, len, width] if width == channels => sequences.reshape([batch, 1, len, width]),
        _ => {
            let message = format!("the {role} of `conv1d` must have {channels} channels, and is {:?}", sequences.shape);
            bad_shape(message, format!("give it shape [batch, length, {channels}]"))
        }
    }
}
