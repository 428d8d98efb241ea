//! A tensor on each chip of a mesh.

use std::fmt;

use ndarray::{ArrayBase, ArrayD, ArrayViewD, Axis, IxDyn, RawData, Slice};
use tt_runtime::{ChipCoord, Code, Result};

use super::distribution::{Distribution, share};
use super::system::Mesh;
use crate::error::{bad_shape, error};
use crate::host::reserve;
use crate::{Element, Storage, Tensor};

/// One [`Tensor`] on each chip of a [`Mesh`], all of one shape and storage.
///
/// Any operation runs on every chip through [`map`](Self::map) or [`zip`](Self::zip), and the collectives move data
/// between chips.
///
/// ```
/// use tt_ops::{Collective, DataFormat::Bf16, Distribution, Mesh, MeshTensor, Topology};
///
/// let mesh = Mesh::open(Topology::n300())?;
/// let x = MeshTensor::from_slice(&mesh, &[1.0, 2.0, 3.0, 4.0], [2, 2], Bf16, Distribution::Shard(0))?;
/// let sum = x.map(|row| row * 10.0)?.all_reduce(Collective::all())?;
/// assert_eq!(sum.to_vec::<f32>(Distribution::Replicate)?, [40.0, 60.0]);
/// # Ok::<(), tt_ops::Error>(())
/// ```
#[derive(Clone)]
pub struct MeshTensor {
    mesh: Mesh,
    parts: Vec<Tensor>,
}

impl MeshTensor {
    /// Spreads row-major `values` over a mesh. `shape` is that of the whole.
    pub fn from_slice<T: Element>(
        mesh: &Mesh,
        values: &[T],
        shape: impl AsRef<[usize]>,
        storage: impl Into<Storage>,
        distribution: Distribution,
    ) -> Result<Self> {
        let (shape, storage) = (shape.as_ref(), storage.into());
        let whole = ArrayViewD::from_shape(shape, values).ok().filter(|whole| whole.len() == values.len());
        let Some(whole) = whole else {
            let message = format!("{} values do not make a tensor of shape {shape:?}", values.len());
            return bad_shape(message, "give the shape of the whole tensor, not that of one chip's part");
        };
        let axes = distribution.axes(shape)?;
        if let [Some(y), Some(x)] = axes
            && y == x
        {
            share(shape, y, mesh.size().iter().product())?;
        }
        let parts = mesh.chips().zip(mesh.contexts());
        let parts = parts
            .map(|(chip, context)| Tensor::from_ndarray(context, &part_of(whole.view(), mesh, chip, axes)?, storage));
        Self::from_parts(mesh, parts.collect::<Result<_>>()?)
    }

    /// Takes one tensor from each of [`Mesh::contexts`], in that order.
    pub fn from_parts(mesh: &Mesh, parts: Vec<Tensor>) -> Result<Self> {
        if !parts.iter().map(|part| part.context().device()).eq(mesh.cluster().devices()) {
            let message = format!("{} tensors are not one on each chip of {mesh:?}, row by row", parts.len());
            return Err(error(Code::ForeignTensor, message, "make one in each of `mesh.contexts()`"));
        }
        if let Some(odd) =
            parts.iter().find(|part| (part.shape(), part.storage()) != (parts[0].shape(), parts[0].storage()))
        {
            let message = format!("one chip holds {:?} and another {odd:?}", parts[0]);
            return bad_shape(message, "give the parts of a `MeshTensor` one shape and storage");
        }
        parts[0].check_has_elements("a `MeshTensor`")?;
        Ok(Self { mesh: mesh.clone(), parts })
    }

    /// The mesh that it is on.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// The tensor of each chip, row by row.
    pub fn parts(&self) -> &[Tensor] {
        &self.parts
    }

    /// The tensor of each chip, to change them in place. [`from_parts`](Self::from_parts) joins them again.
    ///
    /// ```
    /// use tt_ops::{DataFormat::Bf16, Distribution, Mesh, MeshTensor, Topology};
    ///
    /// let mesh = Mesh::open(Topology::n300())?;
    /// let cache = MeshTensor::from_slice(&mesh, &[0.0; 4], [2, 2, 1], Bf16, Distribution::Shard(0))?;
    /// let rows = MeshTensor::from_slice(&mesh, &[1.0, 2.0], [2, 1, 1], Bf16, Distribution::Shard(0))?;
    /// let mut parts = cache.into_parts();
    /// for (part, row) in parts.iter_mut().zip(rows.parts()) {
    ///     part.update_cache(1, row)?;
    /// }
    /// assert_eq!(MeshTensor::from_parts(&mesh, parts)?.to_vec::<f32>(Distribution::Shard(0))?, [0.0, 1.0, 0.0, 2.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn into_parts(self) -> Vec<Tensor> {
        self.parts
    }

    /// Runs operations on each chip's tensor.
    pub fn map(&self, operation: impl FnMut(&Tensor) -> Result<Tensor>) -> Result<Self> {
        Self::from_parts(&self.mesh, self.parts.iter().map(operation).collect::<Result<_>>()?)
    }

    /// Runs operations on each chip's parts of several tensors.
    pub fn zip<const N: usize>(
        tensors: [&Self; N],
        mut operation: impl FnMut([&Tensor; N]) -> Result<Tensor>,
    ) -> Result<Self> {
        let is_shared = |mesh: &&Mesh| tensors.iter().all(|tensor| tensor.mesh.cluster() == mesh.cluster());
        let Some(mesh) = tensors.first().map(|first| &first.mesh).filter(is_shared) else {
            let message = "`zip` is given no tensor, or tensors of different meshes";
            return Err(error(Code::ForeignTensor, message, "pass one or more, all made on the same `Mesh`"));
        };
        let parts = (0..mesh.contexts().len()).map(|chip| operation(tensors.map(|tensor| &tensor.parts[chip])));
        Self::from_parts(mesh, parts.collect::<Result<_>>()?)
    }

    /// Gathers the parts back on the host, as if `distribution` had cut them. Of repeated parts it takes the first.
    pub fn to_ndarray<T: Element>(&self, distribution: Distribution) -> Result<ArrayD<T>> {
        let axes = distribution.axes(self.parts[0].shape())?;
        let mut shape = self.parts[0].shape().to_vec();
        for (axis, chips) in axes.into_iter().zip(self.mesh.size()) {
            if let Some(axis) = axis {
                shape[axis] *= chips as usize;
            }
        }
        let first = self.parts[0].to_ndarray()?;
        if first.shape() == shape {
            return Ok(first);
        }
        let len = shape.iter().product();
        let mut values = reserve(len)?;
        values.resize(len, *first.first().expect("no tensor is empty"));
        let mut whole = ArrayD::from_shape_vec(shape, values).expect("the length is that of the shape");
        let mut first = Some(first);
        for (chip, part) in self.mesh.chips().zip(&self.parts) {
            let is_repeat = (axes[0].is_none() && chip.row > 0) || (axes[1].is_none() && chip.column > 0);
            if !is_repeat {
                let part = first.take().map_or_else(|| part.to_ndarray(), Ok)?;
                part_of(whole.view_mut(), &self.mesh, chip, axes)?.assign(&part);
            }
        }
        Ok(whole)
    }

    /// The elements of [`to_ndarray`](Self::to_ndarray), in row-major order.
    pub fn to_vec<T: Element>(&self, distribution: Distribution) -> Result<Vec<T>> {
        Ok(self.to_ndarray(distribution)?.into_raw_vec_and_offset().0)
    }
}

/// A chip's part of an array whose `axes` are cut among the rows and the columns of a mesh.
fn part_of<S: RawData>(
    mut array: ArrayBase<S, IxDyn>,
    mesh: &Mesh,
    chip: ChipCoord,
    axes: [Option<usize>; 2],
) -> Result<ArrayBase<S, IxDyn>> {
    for ((axis, position), chips) in axes.into_iter().zip([chip.row, chip.column]).zip(mesh.size()) {
        let Some(axis) = axis else { continue };
        let length = share(array.shape(), axis, chips)?;
        let start = position as usize * length;
        array.slice_axis_inplace(Axis(axis), Slice::from(start..start + length));
    }
    Ok(array)
}

impl fmt::Debug for MeshTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on each chip of {:?}", self.parts[0], self.mesh)
    }
}
