//! Convolutions.

mod filters;
mod kernels;
mod launch;
mod one_dimension;
mod rounds;
mod tiling;
mod windows;

use std::ops::RangeInclusive;

use ndarray::{ArrayRef, ArrayView4, Dimension, Ix4};
use tt_kernel::Fidelity;
use tt_runtime::{DataFormat, Result};

use self::filters::{Filters, PatchFilters};
use self::launch::Convolution;
pub use self::one_dimension::Conv1d;
use crate::error::bad_shape;
use crate::storage::is_block;
use crate::summation::Summation;
use crate::tensor::check_arithmetic;
use crate::window::Windows;
use crate::{Activation, Context, Tensor};

/// With up to this many channels, most of a tap's rows in the weights would be zeros.
const FEW_CHANNELS: usize = 8;
/// The widths of a window for which it pays to join such pixels first.
const PATCH_WIDTHS: RangeInclusive<usize> = 4..=64;

/// A convolution layer over `[batch, height, width, channels]` images, with its weights arranged on the device.
///
/// It is fastest on row-major images that are height-sharded over the whole grid, so that each core holds a run of
/// pixels. The result is then sharded over the same cores. Any other input works too, and gives an interleaved result.
///
/// ```
/// use tt_ops::{Board, Context, Conv2d, Cores, DataFormat::Bf16, Sharding, Storage, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let sharded = Storage::new(Bf16).row_major().placed(Sharding::height(Cores::grid(2, 1)));
/// let image = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0], [1, 2, 2, 1], sharded)?;
/// let blur = Conv2d::new(&Tensor::from_slice(&context, &[1.0; 3], [1, 1, 1, 3], Bf16)?)?.padding([0, 1]);
/// assert_eq!(blur.run(&image)?.to_vec::<f32>()?, [3.0, 3.0, 7.0, 7.0]);
/// assert_eq!(blur.run_with_residual(&image, &image)?.to_vec::<f32>()?, [4.0, 5.0, 10.0, 11.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a convolution does nothing until it is run"]
pub struct Conv2d {
    /// What errors and profiles call it.
    name: &'static str,
    filters: Filters,
    /// For a wide window of few channels, those that serve if the windows turn out not to overlap.
    patch_filters: Option<PatchFilters>,
    channels: usize,
    outputs: usize,
    windows: Windows,
    bias: Option<Tensor>,
    activation: Option<Activation>,
    fidelity: Fidelity,
    summation: Option<Summation>,
}

impl Conv2d {
    /// A layer with PyTorch's `[outputs, channels, height, width]` weights, a stride of 1 and no padding.
    ///
    /// The host arranges the weights, so this reads them back. [`from_ndarray`](Self::from_ndarray) spares that.
    ///
    /// # Errors
    ///
    /// If the weight does not have four dimensions, or is not of a format that arithmetic takes.
    pub fn new(weight: &Tensor) -> Result<Self> {
        Self::grouped(weight, 1)
    }

    /// A layer whose channels and outputs fall into `groups`, with `[outputs, channels / groups, height, width]` weights.
    /// With as many groups as channels, it is depthwise.
    pub fn grouped(weight: &Tensor, groups: usize) -> Result<Self> {
        let format = format_for("conv2d", weight)?;
        Self::from_ndarray(weight.context(), &weight.to_ndarray()?, groups, format)
    }

    /// [`grouped`](Self::grouped), for weights that are on the host. The device keeps them in `format`.
    pub fn from_ndarray<D: Dimension>(
        context: &Context,
        weight: &ArrayRef<f32, D>,
        groups: usize,
        format: DataFormat,
    ) -> Result<Self> {
        match weight.view().into_dimensionality::<Ix4>() {
            Ok(weight) if !weight.is_empty() => Self::arrange("conv2d", context, weight, groups, format),
            _ => {
                let message = format!("the weight of `conv2d` has shape {:?}", weight.shape());
                bad_shape(message, "give it shape [outputs, channels, height, width], of which none is 0")
            }
        }
    }

    fn arrange(
        name: &'static str,
        context: &Context,
        weight: ArrayView4<'_, f32>,
        groups: usize,
        format: DataFormat,
    ) -> Result<Self> {
        check_arithmetic(name, format)?;
        let (outputs, group_channels, height, width) = weight.dim();
        let may_take_patches = groups == 1 && group_channels <= FEW_CHANNELS && PATCH_WIDTHS.contains(&width);
        Ok(Self {
            name,
            filters: Filters::new(context, weight, groups, format)?,
            patch_filters: may_take_patches.then(|| PatchFilters::new(context, weight, format)).transpose()?,
            channels: group_channels * groups,
            outputs,
            windows: Windows::new([height, width]),
            bias: None,
            activation: None,
            fidelity: Fidelity::default(),
            summation: None,
        })
    }

    /// Adds one number to each output channel.
    pub fn bias(self, bias: &Tensor) -> Self {
        Self { bias: Some(bias.clone()), ..self }
    }

    /// Applies a function to the result.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation: Some(activation), ..self }
    }

    /// Sets the rows and columns from one window to the next.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { windows: Windows { stride, ..self.windows }, ..self }
    }

    /// Sets the rows and columns of zeros on each side of the image.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        self.uneven_padding(padding.map(|zeros| [zeros; 2]))
    }

    /// Sets the zeros as `[[above, below], [left, right]]`.
    pub fn uneven_padding(self, padding: [[usize; 2]; 2]) -> Self {
        Self { windows: Windows { padding, ..self.windows }, ..self }
    }

    /// Sets the rows and columns from one tap to the next.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { windows: Windows { dilation, ..self.windows }, ..self }
    }

    /// Sets the fidelity of the products. The default is `HiFi4`.
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    /// Sums as [`Matmul::sum_in_bf16`](crate::Matmul::sum_in_bf16) does, which is faster and less exact.
    pub fn sum_in_bf16(self) -> Self {
        Self { summation: Some(Summation::Narrow), ..self }
    }

    /// The `[batch, height, width, outputs]` result, row-major.
    ///
    /// # Errors
    ///
    /// If the shapes do not agree, or the window is larger than the padded image. Also if the matrix unit meets an
    /// infinity or NaN, which it cannot carry, or if Wormhole's fault strikes.
    pub fn run(&self, images: &Tensor) -> Result<Tensor> {
        self.convolve(images, None)
    }

    /// [`run`](Self::run), with a tensor of the result's shape added before the activation, in the same launch.
    pub fn run_with_residual(&self, images: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.convolve(images, Some(residual))
    }

    fn convolve(&self, images: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let Self { name, channels, outputs, .. } = *self;
        check_arithmetic(name, images.format())?;
        let others = [("input", Some(images)), ("bias", self.bias.as_ref()), ("residual", residual)];
        self.filters.matrices.check_device(name, others)?;
        if images.rank() != 4 || images.width() != channels {
            let message = format!("`{name}` has weights for {channels} channels, and is given {:?}", images.shape);
            return bad_shape(message, format!("give it shape [batch, height, width, {channels}]"));
        }
        let [batch, height, width, _] = images.image_shape(name)?;
        let [down, across] = self.windows.over(name, [height, width])?;
        let shape = [batch, down.outputs as usize, across.outputs as usize, outputs];
        let residual = residual.map(|residual| residual.as_residual(name, &shape)).transpose()?;
        let bias = self.bias.as_ref().map(|bias| bias.per_column(name, "bias", outputs)).transpose()?;

        if batch == 0 {
            return Tensor::empty(images.context(), &shape, images.storage_in(crate::Layout::RowMajor));
        }
        images.check_has_elements(&format!("`{name}`"))?;
        let source = images.whole_rows()?;
        let mut y = images.allocate_images(shape, source.format())?;
        let Self { activation, fidelity, summation, .. } = *self;
        let mut convolution = Convolution {
            name,
            filters: &self.filters,
            source,
            axes: [down, across],
            bias,
            residual,
            activation,
            fidelity,
            summation,
        };
        if let Some(patch_filters) = &self.patch_filters
            && across.stride >= across.reach()
        {
            convolution = convolution.on_joined_pixels(patch_filters)?;
        }
        convolution.run(&mut y)?;
        Ok(Tensor::from_rows(images.context(), y))
    }
}

/// The format in which a layer keeps `weight`. A block format would round it again, as other elements share exponents.
fn format_for(operation: &str, weight: &Tensor) -> Result<DataFormat> {
    check_arithmetic(operation, weight.format())?;
    Ok(if is_block(weight.format()) { DataFormat::Bf16 } else { weight.format() })
}

impl Tensor {
    /// The tensor in whole rows, if it has the `shape` of a result.
    fn as_residual(&self, operation: &str, shape: &[usize]) -> Result<Self> {
        check_arithmetic(operation, self.format())?;
        if self.shape != shape {
            let message = format!("the residual of `{operation}` has shape {:?}, and the result {shape:?}", self.shape);
            return bad_shape(message, "give both one shape, or add it with `+`, which broadcasts");
        }
        self.whole_rows()
    }
}
