//! Writing one tensor into part of another: concatenation and the KV cache.

use tt_runtime::{DataFormat, Result};

use super::gather::Window;
use super::shape::tile_range;
use crate::error::{bad_format, bad_shape};
use crate::storage::{Pages, is_block};
use crate::view::{View, in_tiles};
use crate::{Layout, Storage, Tensor};

impl Tensor {
    /// Joins tensors of one format along `axis`. The result has the layout of the first.
    ///
    /// `bf16` can also be joined with `bfp8` and `bfp4`, which other movement may have widened to it.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::I32, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let left = Tensor::from_slice(&context, &[1, 4], [2, 1], I32)?;
    /// let right = Tensor::from_slice(&context, &[2, 3, 5, 6], [2, 2], I32)?;
    /// assert_eq!(Tensor::concat(&[&left, &right], -1)?.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn concat(parts: &[&Self], axis: isize) -> Result<Self> {
        let [first, ..] = parts else { return bad_shape("`concat` is given no tensor", "give it at least one") };
        let is_mixed = parts.iter().any(|part| part.format() != first.format());
        if is_mixed && parts.iter().all(|part| part.format() == DataFormat::Bf16 || is_block(part.format())) {
            let wide = parts.iter().map(|part| part.addressable_if(true)).collect::<Result<Vec<_>>>()?;
            return Self::concat(&wide.iter().collect::<Vec<_>>(), axis);
        }
        let axis = first.axis("concat", axis)?;
        let (mut shape, mut ranges) = (first.shape.clone(), Vec::new());
        shape[axis] = 0;
        for part in parts {
            first.check_joins("concat", part, axis)?;
            ranges.push(shape[axis]..shape[axis] + part.shape[axis]);
            shape[axis] += part.shape[axis];
        }
        let tiled = parts.iter().all(|part| part.layout() == Layout::Tile);
        let tiles: Option<Vec<_>> =
            ranges.iter().map(|range| tile_range(shape.len(), axis, range.clone()).filter(|_| tiled)).collect();

        let format = if tiles.is_none() && is_block(first.format()) { DataFormat::Bf16 } else { first.format() };
        // Elements that came to share an exponent would be rounded, so they stay `bf16`.
        let regroups = axis + 1 == shape.len() && ranges.iter().any(|range| range.start % 16 != 0);
        let storage = Storage { format, ..first.storage_for(&shape) };
        let mut pages = Pages::allocate(first.context.device(), &shape, storage)?;
        for (index, (part, range)) in parts.iter().zip(ranges).enumerate() {
            if let (Some(tiles), Pages::Tiles(y)) = (&tiles, &mut pages) {
                let to = View::of(&in_tiles(&shape)).slice(axis, tiles[index].clone());
                part.copy_tiles("concat", &View::of(&in_tiles(&part.shape)), y, &to)?;
            } else {
                let window = if index == 0 { Window::Only(axis, range) } else { Window::Over(axis, range) };
                part.addressable_if(true)?.gather("concat", &View::of(&part.shape), &mut pages, window)?;
            }
        }
        Self::new(&first.context, pages).to_format(if regroups { format } else { first.format() })
    }

    /// Overwrites rows of this `[.., capacity, features]` cache, from `position` on, with `[.., rows, features]`.
    ///
    /// Only the pages that hold those rows are touched, unless a clone or a reshape shares the cache, which is then
    /// copied first. `rows` is converted to the cache's format. A `bfp8` or `bfp4` cache is rewritten whole if its
    /// features are no multiple of 16.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::Bf16, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let mut keys = Tensor::zeros(&context, [3, 2], Bf16)?;
    /// keys.update_cache(1, &Tensor::from_slice(&context, &[7.0, 8.0], [1, 2], Bf16)?)?;
    /// assert_eq!(keys.to_vec::<f32>()?, [0.0, 0.0, 7.0, 8.0, 0.0, 0.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn update_cache(&mut self, position: usize, rows: &Self) -> Result<()> {
        const NAME: &str = "update_cache";
        self.check_rank(NAME, &["capacity", "features"])?;
        if self.update_block_cache(position, rows)? {
            return Ok(());
        }
        let axis = self.rank() - 2;
        let rows = rows.to_format(self.format())?;
        self.check_joins(NAME, &rows, axis)?;
        let (capacity, end) = (self.shape[axis], position.saturating_add(rows.shape[axis]));
        if end > capacity {
            let message = format!("cannot write rows {position}..{end} of a cache that has {capacity}");
            return bad_shape(message, "make the cache longer");
        }
        let tiled = self.layout() == Layout::Tile && rows.layout() == Layout::Tile;
        let tiles =
            tile_range(self.rank(), axis, position..end).filter(|_| tiled && (end % 32 == 0 || end == capacity));
        if tiles.is_none() && is_block(self.format()) {
            let mut wide = self.addressable_if(true)?;
            wide.update_cache(position, &rows)?;
            *self = wide.to_format(self.format())?;
            return Ok(());
        }
        let storage = self.storage();
        match (Pages::get_mut(&mut self.pages), tiles) {
            (Some(Pages::Tiles(y)), Some(tiles)) => {
                let to = View::of(&in_tiles(&self.shape)).slice(axis, tiles);
                rows.copy_tiles(NAME, &View::of(&in_tiles(&rows.shape)), y, &to)
            }
            (Some(pages), _) => rows.gather(NAME, &View::of(&rows.shape), pages, Window::Over(axis, position..end)),
            (None, _) => {
                *self = self.copy_to(storage)?;
                self.update_cache(position, &rows)
            }
        }
    }

    /// Fails unless `other` differs from this tensor only in its length along `axis`.
    fn check_joins(&self, operation: &str, other: &Self, axis: usize) -> Result<()> {
        let differs = |index| index != axis && self.shape[index] != other.shape[index];
        if self.rank() != other.rank() || (0..self.rank()).any(differs) {
            let message = format!("`{operation}` is given shapes {:?} and {:?}", self.shape, other.shape);
            return bad_shape(message, format!("they may differ only along axis {axis}"));
        }
        if self.format() != other.format() {
            let message = format!("`{operation}` is given {} and {}", self.format(), other.format());
            return bad_format(message, "convert one of them with `to_format`");
        }
        Ok(())
    }
}
