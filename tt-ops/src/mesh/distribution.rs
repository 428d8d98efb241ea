//! Which part of a tensor each chip of a mesh holds.

use tt_runtime::{MeshAxis, Result};

use crate::error::bad_shape;

/// How a tensor is spread over a mesh. An axis of the tensor counts from 0, or from -1 for the last, and is cut into
/// equal parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Distribution {
    /// Every chip holds all of it.
    Replicate,
    /// One axis is cut among all the chips, row by row.
    Shard(isize),
    /// One axis is cut along an axis of the mesh, and the parts are repeated along the other.
    ShardAlong(MeshAxis, isize),
    /// The first axis is cut among the rows of the mesh, and the second among its columns.
    Shard2d(isize, isize),
}

impl Distribution {
    /// The axis of a tensor that is cut among the rows of a mesh, and the one that is then cut among its columns.
    pub(super) fn axes(self, shape: &[usize]) -> Result<[Option<usize>; 2]> {
        let [y, x] = match self {
            Self::Replicate => [None, None],
            Self::Shard(axis) => [Some(axis); 2],
            Self::ShardAlong(MeshAxis::Y, axis) => [Some(axis), None],
            Self::ShardAlong(MeshAxis::X, axis) => [None, Some(axis)],
            Self::Shard2d(y, x) => [Some(y), Some(x)],
        };
        let resolve = |axis: Option<isize>| axis.map(|axis| crate::tensor::axis_of("shard", shape, axis)).transpose();
        Ok([resolve(y)?, resolve(x)?])
    }
}

/// The length of each of `parts` equal parts of an axis.
pub(super) fn share(shape: &[usize], axis: usize, parts: u32) -> Result<usize> {
    if shape[axis].is_multiple_of(parts as usize) {
        return Ok(shape[axis] / parts as usize);
    }
    let message = format!("axis {axis} of a tensor of shape {shape:?} does not divide among {parts} chips");
    bad_shape(message, format!("pad it to {}, or cut another axis", shape[axis].next_multiple_of(parts as usize)))
}
