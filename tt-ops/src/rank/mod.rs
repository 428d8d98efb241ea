//! The places of the greatest elements: `argmax`, `argmin`, `top_k` and sampling.

mod kernel;
mod sampling;

use tt_kernel::{U32, split};
use tt_runtime::{DataFormat, Result};

use self::kernel::{Order, select};
pub use self::sampling::Sampling;
use crate::error::{bad_shape, word};
use crate::{Layout, Tensor};

/// The most elements that `top_k` gives of a line.
const MAX_K: usize = 4096;

impl Tensor {
    /// The index of the greatest element along `axis`, which stays as a dimension of 1. The result is `u32` tiles.
    ///
    /// As in PyTorch, NaN counts as greatest, and of equal elements the first is taken.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1.0, 7.0, 7.0, 9.0, 2.0, 3.0], [2, 3], Bf16)?;
    /// assert_eq!(x.argmax(-1)?.to_vec::<u32>()?, [1, 0]);
    /// let (values, indices) = x.top_k(2, -1)?;
    /// assert_eq!(values.to_vec::<f32>()?, [7.0, 7.0, 9.0, 3.0]);
    /// assert_eq!(indices.to_vec::<u32>()?, [1, 2, 0, 2]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn argmax(&self, axis: isize) -> Result<Self> {
        Ok(self.rank_along("argmax", axis, 1, false)?.1)
    }

    /// [`argmax`](Self::argmax) for the least element. Here NaN counts as least.
    pub fn argmin(&self, axis: isize) -> Result<Self> {
        Ok(self.rank_along("argmin", axis, 1, true)?.1)
    }

    /// The `k` greatest elements along `axis` in falling order, and their indices. `k` is at most 4,096.
    ///
    /// The order is that of [`argmax`](Self::argmax). The values keep every bit, and are `bf16` for `bfp8` and `bfp4`.
    pub fn top_k(&self, k: usize, axis: isize) -> Result<(Self, Self)> {
        self.rank_along("top_k", axis, k, false)
    }

    fn rank_along(&self, name: &str, axis: isize, k: usize, reversed: bool) -> Result<(Self, Self)> {
        let len = self.shape[self.axis(name, axis)?];
        if k > len.min(MAX_K) {
            let message = format!("`{name}` cannot take {k} of the {len} elements along axis {axis}");
            return bad_shape(message, format!("take no more than there are or than {MAX_K}"));
        }
        if self.is_empty() || k == 0 {
            let values = self.to_layout(Layout::Tile)?.addressable_if(true)?.slice(axis, ..k)?;
            return Ok((values.clone(), values.to_format(DataFormat::U32)?));
        }
        let source = self.to_layout(Layout::Tile)?.addressable_if(true)?.transpose(axis, -1)?;
        let (values, indices) = source.rank_rows(name, None, k, reversed)?;
        // Only `top_k` needs its values.
        let values = if name == "top_k" { values.transpose(axis, -1)? } else { values };
        let indices = indices.transpose(axis, -1)?;
        if k < len {
            return Ok((values, indices));
        }
        let placement = self.storage_in(Layout::Tile).placement;
        let values = if name == "top_k" { values.to_placement(placement)? } else { values };
        Ok((values, indices.to_placement(placement)?))
    }

    /// The first `k` elements of each row in that order, and their columns or what `origins` has in those.
    ///
    /// A long row is cut into parts, whose winners are a shorter row for the next launch.
    fn rank_rows(&self, name: &str, origins: Option<&Self>, k: usize, reversed: bool) -> Result<(Self, Self)> {
        let context = self.context();
        let width = self.width();
        let lines = self.shape.iter().product::<usize>() / width;
        let for_each_core = lines.saturating_mul(width) / context.device().grid().len() as usize;
        // A part is under twice this long, and `verify` can follow one of up to about 2,000 elements.
        let wanted = for_each_core.clamp(256, 960).max(3 * k).next_multiple_of(32);
        let parts = (width / wanted).max(1);

        let shape = self.with_width(parts * k);
        let placement = self.storage().interleaved().placement;
        let mut values = context.device().alloc_as(self.format(), &shape, placement)?;
        let mut indices = context.device().alloc_in::<U32>(&shape, placement)?;
        let pieces = word(lines * parts)?;
        let args = select::Args {
            x: self.tiles()?,
            origins: origins.map(|origins| origins.tiles()?.as_type()).transpose()?,
            values: &mut values,
            indices: &mut indices,
            work: split(pieces),
            parts: word(parts)?,
            most_blocks: word(width / 32 / parts + 2)?,
            k: word(k)?,
            order: order(self.format(), reversed),
        };
        context.run_operation(name, args.on(context.cores_for(pieces)))?;
        let (values, indices) = (Self::from_tiles(context, values), Self::from_tiles(context, indices));
        if parts > 1 { values.rank_rows(name, Some(&indices), k, reversed) } else { Ok((values, indices)) }
    }
}

fn order(format: DataFormat, reversed: bool) -> Order {
    let reversal = if reversed { u32::MAX } else { 0 };
    Order {
        is_float: !format.is_integer(),
        shift: if format.element_bytes() == Some(2) { 16 } else { 0 },
        // The chip's `f16` has no NaN.
        infinity: if format == DataFormat::F16 { i32::MAX.unsigned_abs() } else { f32::INFINITY.to_bits() },
        flip: if matches!(format, DataFormat::U32 | DataFormat::U16) { reversal ^ 1 << 31 } else { reversal },
    }
}
