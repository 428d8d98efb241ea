//! Pooling over windows.

use tt_runtime::Result;

use super::{Combine, Pass, Rule};
use crate::Tensor;
use crate::error::{bad_shape, word};
use crate::window::Windows;

/// The windows of a pooling layer over `[batch, height, width, channels]` images, as in PyTorch's `MaxPool2d` and
/// `AvgPool2d`. Results are row-major, and placed as those of [`Conv2d`](crate::Conv2d) are.
///
/// ```
/// use tt_ops::{Board, Context, DataFormat::Bf16, Pool2d, Tensor};
///
/// let context = Context::open(Board::N150)?;
/// let image = Tensor::from_slice(&context, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], [1, 2, 4, 1], Bf16)?;
/// let pool = Pool2d::new([2, 2]);
/// assert_eq!(pool.max(&image)?.to_vec::<f32>()?, [6.0, 8.0]);
/// assert_eq!(pool.average(&image)?.to_vec::<f32>()?, [3.5, 5.5]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "a pool does nothing until it is applied"]
pub struct Pool2d {
    windows: Windows,
    counts_padding: bool,
}

impl Pool2d {
    /// Windows of a height and width that lie side by side, without padding.
    pub fn new(size: [usize; 2]) -> Self {
        Self { windows: Windows { stride: size, ..Windows::new(size) }, counts_padding: true }
    }

    /// Sets the rows and columns from one window to the next.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { windows: Windows { stride, ..self.windows }, ..self }
    }

    /// Sets the rows and columns of padding on each side. A maximum ignores it, and an average takes it for zeros.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        self.uneven_padding(padding.map(|pixels| [pixels; 2]))
    }

    /// Sets the padding as `[[above, below], [left, right]]`.
    pub fn uneven_padding(self, padding: [[usize; 2]; 2]) -> Self {
        Self { windows: Windows { padding, ..self.windows }, ..self }
    }

    /// Sets the rows and columns from one tap to the next.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { windows: Windows { dilation, ..self.windows }, ..self }
    }

    /// Keeps a last window that reaches past the padding, unless it starts after the image.
    pub fn ceil_mode(self) -> Self {
        Self { windows: Windows { rounds_up: true, ..self.windows }, ..self }
    }

    /// Averages only the pixels of the image, as PyTorch's `count_include_pad=False` does.
    pub fn exclude_padding(self) -> Self {
        Self { counts_padding: false, ..self }
    }

    /// The greatest element of each window, or NaN if it holds one.
    ///
    /// # Errors
    ///
    /// If the images do not have four dimensions or a format that arithmetic takes, if the window is larger than the
    /// padded image, or if the padding on a side is as large as the window.
    pub fn max(&self, images: &Tensor) -> Result<Tensor> {
        self.apply("max_pool2d", images, Combine::Maximum)
    }

    /// The mean of each window. It fails as [`max`](Self::max) does.
    pub fn average(&self, images: &Tensor) -> Result<Tensor> {
        self.apply("avg_pool2d", images, Combine::Sum)
    }

    fn apply(&self, operation: &str, images: &Tensor, combine: Combine) -> Result<Tensor> {
        let [_, height, width, _] = images.image_shape(operation)?;
        let axes = self.windows.over(operation, [height, width])?;
        let pass = |index: usize| {
            let (axis, [before, after]) = (axes[index], self.windows.padding[index]);
            if before.max(after) >= axis.reach() as usize {
                let message =
                    format!("`{operation}` has padding {:?}, which holds a whole window", self.windows.padding);
                return bad_shape(message, "keep the padding on each side smaller than the window");
            }
            let counted = if self.counts_padding { word(before + axis.len as usize + after)? } else { 0 };
            Ok(Pass { axis, rule: Rule::Window { counted } })
        };
        images.resample(operation, [pass(0)?, pass(1)?], combine)
    }
}
