//! Pooling and upsampling. Each is separable, so it is one pass along the width and one along the height.

mod kernels;
mod pool;

use tt_kernel::prelude::{Acc16, Acc32};
use tt_kernel::{Launch, split};
use tt_runtime::{DataFormat, Result};

use self::kernels::{Rule, resample};
pub use self::pool::Pool2d;
use crate::error::{bad_shape, word};
use crate::storage::Rows;
use crate::tensor::check_arithmetic;
use crate::window::{Axis, read_alignment};
use crate::{Activation, Tensor};

/// The elements of a tile.
const TILE: u32 = 1024;

/// How [`Tensor::upsample`] makes a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// It copies pixel `floor(i * input / output)`, as PyTorch's `nearest` does.
    Nearest,
    /// It blends the four pixels around its centre, as `bilinear` does.
    Bilinear,
    /// The same with `align_corners`: the centres of the corner pixels stay where they are.
    BilinearAlignCorners,
}

/// What is done with the taps of a pixel.
#[derive(Clone, Copy, PartialEq)]
enum Combine {
    Maximum,
    /// With the weights that their rule gives.
    Sum,
    /// They are the parts of a split convolution.
    Parts(Option<Activation>),
}

/// What is done along one axis.
#[derive(Clone, Copy)]
struct Pass {
    axis: Axis,
    rule: Rule,
}

impl Pass {
    /// From `len` pixels to `outputs`, under a rule that needs no window.
    fn resizing(len: usize, outputs: usize, rule: impl Fn(u32, u32) -> Rule) -> Result<Self> {
        let (len, outputs) = (word(len)?, word(outputs)?);
        Ok(Self { axis: Axis { outputs, ..Axis::identity(len) }, rule: rule(len, outputs) })
    }

    fn changes_nothing(&self) -> bool {
        self.axis == Axis::identity(self.axis.len)
    }

    /// There are `inner` pixels from one position on the axis to the next.
    fn launch<'a>(self, x: &'a Tensor, inner: u32, combine: Combine, y: &'a mut Rows) -> Result<Launch<'a>> {
        let (Self { axis, rule }, context) = (self, x.context());
        let y_format = y.format();
        let peers = y.pages() / axis.outputs;
        let channels = word(x.width())?;
        let pitch = channels.next_multiple_of(read_alignment(context, DataFormat::Bf16)).min(TILE);
        let pieces = channels.div_ceil(pitch);
        // Tiles are left partly empty rather than cores idle.
        let for_each_core = y.pages().saturating_mul(pieces).div_ceil(context.device().grid().len());
        let in_tile = (TILE / pitch).min(for_each_core);
        let band = inner * (in_tile / inner).max(1);
        let counts = [peers.div_ceil(band), axis.outputs, band.div_ceil(in_tile), pieces];
        let items = word(counts.iter().map(|&count| count as usize).product())?;
        let args = resample::Args {
            x: x.rows()?,
            y,
            work: split(items),
            axis,
            rule,
            peers,
            inner,
            in_tile,
            pitch,
            channels,
            takes_maximum: combine == Combine::Maximum,
            activation: if let Combine::Parts(activation) = combine { activation } else { None },
        };
        let cores = context.cores_for(items);
        Ok(match (combine, x.format(), y_format) {
            (_, DataFormat::F32, DataFormat::F32) => args.on::<Acc32, true>(cores),
            // A 16-bit DST keeps the NaN of a narrow tile.
            (Combine::Maximum, ..) => args.on::<Acc16, false>(cores),
            // The terms of a narrow result need only the 10 fraction bits that a plain copy keeps.
            (Combine::Sum | Combine::Parts(_), ..) => args.on::<Acc32, false>(cores),
        })
    }
}

impl Tensor {
    /// Resizes `[batch, height, width, channels]` images to a height and width, as PyTorch's `interpolate` does. They may
    /// also shrink, without antialiasing. The result is row-major.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Interpolation, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let image = Tensor::from_slice(&context, &[0.0, 4.0], [1, 1, 2, 1], Bf16)?;
    /// assert_eq!(image.upsample([1, 4], Interpolation::Nearest)?.to_vec::<f32>()?, [0.0, 0.0, 4.0, 4.0]);
    /// assert_eq!(image.upsample([1, 4], Interpolation::Bilinear)?.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn upsample(&self, size: [usize; 2], interpolation: Interpolation) -> Result<Self> {
        self.resize("upsample", size, |len, outputs| match interpolation {
            Interpolation::Nearest => Rule::Nearest,
            Interpolation::Bilinear => Rule::Between {
                slope: 2 * len,
                offset: len.cast_signed() - outputs.cast_signed(),
                denominator: 2 * outputs,
            },
            Interpolation::BilinearAlignCorners => {
                Rule::Between { slope: len - 1, offset: 0, denominator: (outputs - 1).max(1) }
            }
        })
    }

    /// Averages `[batch, height, width, channels]` images down to a height and width, as PyTorch's `adaptive_avg_pool2d`
    /// does. The result is row-major.
    pub fn adaptive_avg_pool2d(&self, size: [usize; 2]) -> Result<Self> {
        self.resize("avg_pool2d", size, |_, _| Rule::Share)
    }

    /// The mean of each channel of each image, as `[batch, 1, 1, channels]`.
    pub fn global_avg_pool2d(&self) -> Result<Self> {
        self.adaptive_avg_pool2d([1, 1])
    }

    fn resize(&self, operation: &str, size: [usize; 2], rule: impl Fn(u32, u32) -> Rule) -> Result<Self> {
        let [_, height, width, _] = self.image_shape(operation)?;
        if [size, [height, width]].as_flattened().contains(&0) {
            let message = format!("`{operation}` cannot turn images of {height}x{width} into {}x{}", size[0], size[1]);
            return bad_shape(message, "make each side at least 1");
        }
        let passes = [Pass::resizing(height, size[0], &rule)?, Pass::resizing(width, size[1], &rule)?];
        self.resample(operation, passes, Combine::Sum)
    }

    /// Makes the `passes` down and across images.
    fn resample(&self, operation: &str, passes: [Pass; 2], combine: Combine) -> Result<Self> {
        check_arithmetic(operation, self.format())?;
        let source = self.whole_rows()?;
        if self.is_empty() {
            let [height, width] = passes.map(|pass| pass.axis.outputs as usize);
            let shape = [self.shape[0], height, width, self.width()];
            if shape.contains(&0) {
                return Self::empty(&self.context, &shape, source.storage());
            }
        }
        self.check_has_elements(&format!("`{operation}`"))?;
        let format = source.format();
        // The images between the passes are the smaller of the two that are possible.
        let pixels_after = |axis: usize| u64::from(passes[axis].axis.outputs) * u64::from(passes[1 - axis].axis.len);
        let (first, second) = if pixels_after(0) <= pixels_after(1) { (0, 1) } else { (1, 0) };
        let make = |from: &Self, axis: usize, format| {
            let mut shape = from.image_shape(operation)?;
            shape[1 + axis] = passes[axis].axis.outputs as usize;
            let mut y = self.allocate_images(shape, format)?;
            let inner = if axis == 0 { word(shape[2])? } else { 1 };
            self.context.run_operation(operation, passes[axis].launch(from, inner, combine, &mut y)?)?;
            Ok(Self::from_rows(&self.context, y))
        };
        if passes[first].changes_nothing() {
            return make(&source, second, format);
        }
        if passes[second].changes_nothing() {
            return make(&source, first, format);
        }
        let only_chooses = combine == Combine::Maximum || matches!(passes[first].rule, Rule::Nearest);
        make(&make(&source, first, if only_chooses { format } else { DataFormat::F32 })?, second, format)
    }

    /// Writes the sum of the lines of one image to `y`, with `activation` applied.
    pub(crate) fn add_lines(&self, operation: &str, activation: Option<Activation>, y: &mut Rows) -> Result<()> {
        let [_, height, width, _] = self.image_shape(operation)?;
        let pass = Pass::resizing(height, 1, |_, _| Rule::All)?;
        self.context.run_operation(operation, pass.launch(self, word(width)?, Combine::Parts(activation), y)?)
    }
}
