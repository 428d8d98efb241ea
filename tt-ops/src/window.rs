//! Where the windows of a convolution or a pool lie.

use tt_kernel::prelude::*;
use tt_runtime::{Arch, DataFormat, Placement, Result, ShardScheme};

use crate::error::{bad_shape, word};
use crate::storage::Rows;
use crate::{Context, Tensor};

/// The windows along the height and the width of an image, as the user gave them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Windows {
    pub(crate) taps: [usize; 2],
    pub(crate) stride: [usize; 2],
    /// For each axis, before the image and after it.
    pub(crate) padding: [[usize; 2]; 2],
    pub(crate) dilation: [usize; 2],
    /// Whether a last window counts although it reaches past the padding.
    pub(crate) rounds_up: bool,
}

/// The windows along one axis.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The pixels of input.
    pub len: u32,
    pub outputs: u32,
    pub taps: u32,
    pub stride: u32,
    /// The padding before the first pixel.
    pub padding: u32,
    pub dilation: u32,
}

#[device]
impl Axis {
    /// The pixels from a window's first tap to its last.
    pub fn reach(&self) -> u32 {
        (self.taps - 1) * self.dilation + 1
    }

    /// The pixels from the first window's start to the last one's end, with their padding.
    pub fn extent(&self) -> u32 {
        (self.outputs - 1) * self.stride + self.reach()
    }

    /// The input pixel under `tap` of window `at`. In the padding it is `len` or more.
    pub fn under(&self, at: u32, tap: u32) -> u32 {
        (at * self.stride + tap * self.dilation).wrapping_sub(self.padding)
    }

    /// Whether any window meets the padding.
    pub fn is_padded(&self) -> bool {
        self.padding > 0 || self.extent() > self.len
    }
}

impl Axis {
    /// Windows of one pixel.
    pub(crate) fn identity(len: u32) -> Self {
        Self { len, outputs: len, taps: 1, stride: 1, padding: 0, dilation: 1 }
    }
}

impl Windows {
    /// Windows that lie one pixel apart, without padding.
    pub(crate) fn new(taps: [usize; 2]) -> Self {
        Self { taps, stride: [1; 2], padding: [[0; 2]; 2], dilation: [1; 2], rounds_up: false }
    }

    /// The windows down and across images of `sides`.
    pub(crate) fn over(&self, operation: &str, sides: [usize; 2]) -> Result<[Axis; 2]> {
        let Self { taps, stride, dilation, .. } = self;
        if [taps, stride, dilation].iter().any(|sizes| sizes.contains(&0)) {
            let message = format!("`{operation}` has window {taps:?}, stride {stride:?} and dilation {dilation:?}");
            return bad_shape(message, "make each at least 1");
        }
        Ok([self.axis(operation, 0, sides[0])?, self.axis(operation, 1, sides[1])?])
    }

    fn axis(&self, operation: &str, axis: usize, len: usize) -> Result<Axis> {
        let (taps, stride, dilation) = (self.taps[axis], self.stride[axis], self.dilation[axis]);
        let [before, after] = self.padding[axis];
        let padded = word(len.saturating_add(before).saturating_add(after))? as usize;
        let reach = dilation.saturating_mul(taps - 1).saturating_add(1);
        let overhang = if self.rounds_up { word(stride)? as usize - 1 } else { 0 };
        let Some(slack) = (padded + overhang).checked_sub(reach) else {
            let side = ["rows", "columns"][axis];
            let message =
                format!("the window of `{operation}` spans {reach} {side}, and the padded image has {padded}");
            return bad_shape(message, "add padding, or use a smaller window");
        };
        let mut outputs = slack / stride + 1;
        // PyTorch drops a last window that would start after the image.
        if self.rounds_up && outputs > 1 && (outputs - 1) * stride >= len + before {
            outputs -= 1;
        }
        word((outputs - 1) * stride + reach)?;
        Ok(Axis {
            len: word(len)?,
            outputs: word(outputs)?,
            taps: word(taps)?,
            stride: word(stride)?,
            padding: word(before)?,
            dilation: word(dilation)?,
        })
    }
}

impl Tensor {
    /// The four dimensions of images.
    pub(crate) fn image_shape(&self, operation: &str) -> Result<[usize; 4]> {
        self.shape[..].try_into().or_else(|_| {
            let message =
                format!("`{operation}` takes [batch, height, width, channels], and is given {:?}", self.shape);
            bad_shape(message, "add dimensions of 1 with `reshape`, and move the channels last with `permute`")
        })
    }

    /// Rows of `format` for images of `shape` that are made from these. Shards by height stay on their cores, and any
    /// other result is interleaved.
    pub(crate) fn allocate_images(&self, shape: [usize; 4], format: DataFormat) -> Result<Rows> {
        word(shape[..3].iter().fold(1, |pixels: usize, &side| pixels.saturating_mul(side)))?;
        let placement = match self.placement() {
            Placement::Sharded(mut sharding) if sharding.scheme == ShardScheme::Height => {
                sharding.shape = None;
                sharding.into()
            }
            _ => self.storage().interleaved().placement,
        };
        self.context.allocate_rows(format, &shape, placement)
    }
}

/// The elements of `format` at whose multiples a read from DRAM may land.
pub(crate) fn read_alignment(context: &Context, format: DataFormat) -> u32 {
    let bytes = match context.device().chip().arch() {
        Arch::Wormhole => 32,
        Arch::Blackhole => 64,
    };
    bytes / format.element_bytes().expect("rows have a plain format")
}
