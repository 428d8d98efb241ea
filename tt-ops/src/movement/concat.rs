//! Writing one tensor into part of another: concatenation and the KV cache.

use tt_runtime::Result;

use super::side::Side;
use super::{Route, copy_into};
use crate::Tensor;
use crate::error::{bad_format, bad_shape};
use crate::storage::{Pages, check_size, is_block, is_narrow};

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
        let axis = first.axis("concat", axis)?;
        let is_mixed = parts.iter().any(|part| part.format() != first.format());
        let widens = is_mixed && parts.iter().all(|part| is_narrow(part.format()));
        let mut shape = first.shape.clone();
        shape[axis] = 0;
        let mut starts = Vec::new();
        for part in parts {
            first.check_device("concat", [("part", Some(*part))])?;
            first.check_lines_up("concat", part, axis)?;
            if !widens {
                first.check_same_format("concat", part)?;
            }
            starts.push(shape[axis]);
            shape[axis] = shape[axis].saturating_add(part.shape[axis]);
        }
        check_size(&shape)?;
        let filled = parts.iter().zip(starts).filter(|(part, _)| !part.is_empty());
        let regroups = axis + 1 == shape.len() && filled.clone().any(|(_, start)| start % 16 != 0);
        let storage = first.storage_after_moving(&shape, widens || regroups);
        if shape.contains(&0) {
            return Self::empty(&first.context, &shape, storage);
        }
        let routes = filled.map(|(part, start)| (*part, Route::overlap(&part.shape, &shape).putting(axis, start)));
        Self::assemble("concat", &routes.collect::<Vec<_>>(), &shape, storage)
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
        self.check_device(NAME, [("tensor of rows", Some(rows))])?;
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
        if rows.is_empty() {
            return Ok(());
        }
        let route = Route::overlap(&rows.shape, &self.shape).putting(axis, position);
        let storage = self.storage();
        if is_block(storage.format) && rows.tile_copy(&route, Side::new(&self.shape, storage)).is_none() {
            let mut wide = self.addressable_if(true)?;
            wide.update_cache(position, &rows)?;
            *self = wide.to_format(storage.format)?;
            return Ok(());
        }
        match Pages::get_mut(&mut self.pages) {
            Some(pages) => copy_into(NAME, &[(&rows, route)], pages),
            None => {
                *self = self.copy_to(storage)?;
                self.update_cache(position, &rows)
            }
        }
    }

    /// Fails unless `other` differs from this tensor only in its length along `axis`.
    pub(crate) fn check_joins(&self, operation: &str, other: &Self, axis: usize) -> Result<()> {
        self.check_lines_up(operation, other, axis)?;
        self.check_same_format(operation, other)
    }

    fn check_lines_up(&self, operation: &str, other: &Self, axis: usize) -> Result<()> {
        let differs = |index| index != axis && self.shape[index] != other.shape[index];
        if self.rank() != other.rank() || (0..self.rank()).any(differs) {
            let message = format!("`{operation}` is given shapes {:?} and {:?}", self.shape, other.shape);
            return bad_shape(message, format!("they may differ only along axis {axis}"));
        }
        Ok(())
    }

    pub(crate) fn check_same_format(&self, operation: &str, other: &Self) -> Result<()> {
        if self.format() != other.format() {
            let message = format!("`{operation}` is given {} and {}", self.format(), other.format());
            return bad_format(message, "convert one of them with `to_format`");
        }
        Ok(())
    }
}
