//! A convolution's weights, as the matrices that its kernels multiply by.
//!
//! Groups are taken in *bundles*, each of which starts on a tile among both the channels and the outputs. A bundle is
//! one matrix, with zeros between its groups. So a depthwise convolution has a bundle for each 32 channels, and a plain
//! one has just one. The matrix has a column for each output, and `pitch` rows for each tap, of which the first are its
//! channels and the rest are zero.

use ndarray::{Array4, ArrayView4};
use tt_runtime::{DataFormat, Result};

use crate::error::{bad_shape, word};
use crate::host::reserve;
use crate::window::read_alignment;
use crate::{Context, Tensor};

#[derive(Clone, Debug)]
pub(super) struct Filters {
    /// `[bundles, taps * pitch, outputs]`, in whole tiles.
    pub(super) matrices: Tensor,
    pub(super) bundles: u32,
    /// The channels of a bundle, with the zeros that follow them. It is 16 or a multiple of 32.
    pub(super) pitch: u32,
    /// The taps of a window, and one more of zeros if that fills the last tile.
    pub(super) taps: u32,
    /// The columns of tiles in a bundle.
    pub(super) columns: u32,
}

impl Filters {
    /// Arranges `[outputs, channels of a group, height, width]` weights.
    pub(super) fn new(
        context: &Context,
        weight: ArrayView4<'_, f32>,
        groups: usize,
        format: DataFormat,
    ) -> Result<Self> {
        let (outputs, group_channels, height, width) = weight.dim();
        if groups == 0 || !outputs.is_multiple_of(groups) {
            let message = format!("a convolution with {outputs} outputs cannot have {groups} groups");
            return bad_shape(message, "choose a number of groups that divides the outputs");
        }
        let group_outputs = outputs / groups;
        let to_fill_tiles = |len: usize| 32 >> len.trailing_zeros().min(5);
        let bundled = groups.min(usize::max(to_fill_tiles(group_channels), to_fill_tiles(group_outputs)));
        let bundles = groups.div_ceil(bundled);

        let channels = bundled * group_channels;
        let least = read_alignment(context, DataFormat::Bf16) as usize;
        let pitch = if channels <= least { least } else { channels.next_multiple_of(32) };
        let rows = word((height * width).saturating_mul(pitch))?.next_multiple_of(32) as usize;
        let columns = (bundled * group_outputs).next_multiple_of(32);
        let len = word(bundles.saturating_mul(rows).saturating_mul(columns))? as usize;
        let mut values = reserve(len)?;
        values.resize(len, 0.0);
        for (output, filter) in weight.outer_iter().enumerate() {
            let group = output / group_outputs;
            let first_row = group / bundled * rows + group % bundled * group_channels;
            let column = output % (bundled * group_outputs);
            for (index, &value) in filter.iter().enumerate() {
                let (channel, tap) = (index / (height * width), index % (height * width));
                values[(first_row + tap * pitch + channel) * columns + column] = value;
            }
        }
        Ok(Self {
            matrices: Tensor::from_slice(context, &values, [bundles, rows, columns], format)?,
            bundles: word(bundles)?,
            pitch: word(pitch)?,
            taps: word(rows / pitch)?,
            columns: word(columns / 32)?,
        })
    }
}

/// The same weights as two convolutions, for windows of few channels that do not overlap.
///
/// One would multiply mostly zeros. So the first joins each window's width of pixels into one pixel, with weights of 0
/// and 1. The second has windows of one such pixel across.
#[derive(Clone, Debug)]
pub(super) struct PatchFilters {
    pub(super) joining: Filters,
    pub(super) joined: Filters,
}

impl PatchFilters {
    pub(super) fn new(context: &Context, weight: ArrayView4<'_, f32>, format: DataFormat) -> Result<Self> {
        let (outputs, channels, height, width) = weight.dim();
        let chooses = |(output, channel, _, tap)| f32::from(output == tap * channels + channel);
        let joining = Array4::from_shape_fn((width * channels, channels, 1, width), chooses);
        let by_column = weight.permuted_axes([0, 3, 1, 2]);
        let joined = by_column.to_shape((outputs, width * channels, height, 1)).expect("it has as many elements");
        Ok(Self {
            joining: Filters::new(context, joining.view(), 1, DataFormat::Bfp4)?,
            joined: Filters::new(context, joined.view(), 1, format)?,
        })
    }
}
