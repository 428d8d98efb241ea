//! Gathering and scattering single elements.
//!
//! The axis is made the last of a row-major tensor, whose rows [the kernels](super::element_kernels) take.

use tt_kernel::split;
use tt_runtime::{DataFormat, Result};

use super::Bounds;
use super::element_kernels::{MAX_BATCH, Merge, Steps, gather, scatter};
use crate::error::{bad_shape, word};
use crate::movement::{Route, copy_into};
use crate::storage::{Pages, is_block};
use crate::tensor::check_arithmetic;
use crate::{Binary, Layout, Storage, Tensor};

/// `verify` follows an index into at most 4,096 elements. A stretch starts on a multiple of 32, so that it is aligned.
const MAX_STRETCH: u32 = 4064;

impl Tensor {
    /// For each element of `indices`, the element at the same place but at that index along `axis`. It is PyTorch's
    /// `gather` and ONNX's `GatherElements`.
    ///
    /// `indices` has this tensor's rank, and along the other axes it may be shorter. A negative index counts from the end,
    /// and one outside the axis is an error. `bfp8` and `bfp4` give `bf16`.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat::I32, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[1, 2, 3, 4, 5, 6], [2, 3], I32)?;
    /// let indices = Tensor::from_slice(&context, &[2, 0], [2, 1], I32)?;
    /// let picked = x.gather(1, &indices)?;
    /// assert_eq!(picked.to_vec::<i32>()?, [3, 4]);
    /// assert_eq!(x.scatter_add(1, &indices, &picked)?.to_vec::<i32>()?, [1, 2, 6, 8, 5, 6]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn gather(&self, axis: isize, indices: &Self) -> Result<Self> {
        const NAME: &str = "gather";
        let axis = self.axis(NAME, axis)?;
        let reach = self.reach_of(NAME, indices, axis)?;
        let bounds = Bounds::new(NAME, indices, self.shape[axis])?;
        let storage = Storage { format: plain(self.format()), ..self.storage_for(indices.shape()) };
        if indices.is_empty() {
            return Self::empty(&self.context, indices.shape(), storage);
        }
        let (x, ids) = (self.lines(NAME, &reach, axis)?, indices.lines(NAME, indices.shape(), axis)?);
        let mut y = self.context.allocate_rows(x.format(), ids.shape(), x.placement())?;
        // Few rows are cut into batches that are short enough to give each processor one.
        let processors = 2 * self.context.device().grid().len() as usize;
        let batches = ids.width().div_ceil(MAX_BATCH as usize).max(processors / ids.shape[0]);
        let batch = ids.width().div_ceil(batches).next_multiple_of(32);
        let items = word(ids.shape[0] * ids.width().div_ceil(batch))?;
        let steps = Steps { bounds, stretch: bounds.len.min(MAX_STRETCH), batch: word(batch)? };
        let args = gather::Args { x: x.rows()?, ids: ids.rows()?, y: &mut y, work: split(items), steps };
        let launched = self.context.run_operation(NAME, args.on(self.context.cores_for(items)));
        launched.map_err(|cause| bounds.explain(NAME, indices, cause))?;
        let lines = Self::from_rows(&self.context, y);
        Self::assemble(NAME, &[(&lines, from_lines(indices.shape(), indices.shape(), axis))], indices.shape(), storage)
    }

    /// A copy in which each element of `values` stands at its own place but at its index along `axis`. It is PyTorch's
    /// `scatter` and ONNX's `ScatterElements`.
    ///
    /// `indices` is as for [`gather`](Self::gather), and `values` is at least as long along every axis. Where two go to
    /// one place, the later one stays.
    pub fn scatter(&self, axis: isize, indices: &Self, values: &Self) -> Result<Self> {
        self.scatter_as("scatter", axis, indices, values, Merge::Replace)
    }

    /// [`scatter`](Self::scatter), with each value added to what is there. Floats are added in `f32`, and integers wrap.
    pub fn scatter_add(&self, axis: isize, indices: &Self, values: &Self) -> Result<Self> {
        const NAME: &str = "scatter_add";
        self.check_same_format(NAME, values)?;
        let (wide, merge) = match self.format() {
            DataFormat::U16 => (DataFormat::U32, Merge::AddIntegers),
            format if format.is_integer() => (format, Merge::AddIntegers),
            format => check_arithmetic(NAME, format).map(|()| (DataFormat::F32, Merge::AddFloats))?,
        };
        let mut sums = self.to_format(wide)?.scatter_as(NAME, axis, indices, &values.to_format(wide)?, merge)?;
        if self.format() == DataFormat::U16 {
            // Integers wrap, and the conversion would saturate.
            sums = sums.binary(Binary::BitAnd, &Self::from_slice(&self.context, &[u16::MAX], [], wide)?)?;
        }
        sums.to_with_room(Storage { format: plain(self.format()), ..self.storage() })
    }

    fn scatter_as(&self, name: &str, axis: isize, indices: &Self, values: &Self, merge: Merge) -> Result<Self> {
        let axis = self.axis(name, axis)?;
        let reach = self.reach_of(name, indices, axis)?;
        let bounds = Bounds::new(name, indices, self.shape[axis])?;
        self.check_device(name, [("tensor of values", Some(values))])?;
        self.check_same_format(name, values)?;
        if values.rank() != indices.rank() || indices.shape.iter().zip(&values.shape).any(|(wanted, has)| wanted > has)
        {
            let message = format!(
                "`{name}` is given values of shape {:?} for indices of shape {:?}",
                values.shape, indices.shape
            );
            return bad_shape(message, "give a value for each index");
        }
        let storage = Storage { format: plain(self.format()), ..self.storage() };
        if indices.is_empty() {
            return self.to_with_room(storage);
        }
        let x = self.lines(name, &reach, axis)?;
        let (ids, values) = (indices.lines(name, indices.shape(), axis)?, values.lines(name, indices.shape(), axis)?);
        let mut y = self.context.allocate_rows(x.format(), x.shape(), x.placement())?;
        let stretch = bounds.len.min(MAX_STRETCH);
        let items = word(x.shape[0] * x.width().div_ceil(stretch as usize))?;
        let args = scatter::Args {
            x: x.rows()?,
            ids: ids.rows()?,
            values: values.rows()?,
            y: &mut y,
            work: split(items),
            steps: Steps { bounds, stretch, batch: word(ids.width())?.min(MAX_BATCH) },
            merge,
        };
        let launched = self.context.run_operation(name, args.on(self.context.cores_for(items)));
        launched.map_err(|cause| bounds.explain(name, indices, cause))?;

        let mut pages =
            Pages::allocate(self.context.device(), &self.shape, self.context.with_room(&self.shape, storage))?;
        if reach != self.shape {
            copy_into(name, &[(self, Route::whole(&self.shape))], &mut pages)?;
        }
        copy_into(name, &[(&Self::from_rows(&self.context, y), from_lines(&reach, &self.shape, axis))], &mut pages)?;
        Ok(Self::new(&self.context, pages))
    }

    /// The shape of the part of this tensor that `indices` can name.
    fn reach_of(&self, name: &str, indices: &Self, axis: usize) -> Result<Vec<usize>> {
        self.check_device(name, [("tensor of indices", Some(indices))])?;
        let is_longer = |other: usize| other != axis && indices.shape[other] > self.shape[other];
        if indices.rank() != self.rank() || (0..self.rank()).any(is_longer) {
            let message = format!("`{name}` is given indices of shape {:?} for shape {:?}", indices.shape, self.shape);
            return bad_shape(message, format!("give them the same rank, and make them longer only along axis {axis}"));
        }
        let mut reach = indices.shape.clone();
        reach[axis] = self.shape[axis];
        Ok(reach)
    }

    /// The elements within `reach` as a row-major matrix, whose rows go along `axis`.
    fn lines(&self, name: &str, reach: &[usize], axis: usize) -> Result<Self> {
        let shape = [reach.iter().product::<usize>() / reach[axis], reach[axis]];
        let storage = self.storage_in(Layout::RowMajor).interleaved();
        if reach == self.shape && axis + 1 == self.rank() && storage == self.storage() {
            return self.reshape(shape);
        }
        Self::assemble(name, &[(self, from_lines(reach, &self.shape, axis).reversed())], &shape, storage)
    }
}

fn plain(format: DataFormat) -> DataFormat {
    if is_block(format) { DataFormat::Bf16 } else { format }
}

/// From the matrix of the lines along `axis` that lie within `reach`, to their places in `shape`.
fn from_lines(reach: &[usize], shape: &[usize], axis: usize) -> Route {
    let last = |shape: &[usize]| [&shape[..axis], &shape[axis + 1..], &[shape[axis]]].concat();
    let mut places = Route::overlap(reach, shape);
    places.axes[axis..].rotate_left(1);
    for (place, line) in places.axes.iter_mut().zip(Route::whole(&last(reach)).axes) {
        place.from = line.from;
    }
    places
}
