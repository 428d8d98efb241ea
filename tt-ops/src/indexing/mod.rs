//! Reading and writing at positions that a tensor holds.

mod element_kernels;
mod elements;
mod rows;

use tt_kernel::prelude::*;
use tt_runtime::{Code, DataFormat, Error, Result};

use crate::Tensor;
use crate::error::{bad_format, error, word};

/// The indices that an axis takes.
#[device]
#[derive(Clone, Copy)]
pub struct Bounds {
    pub len: u32,
    /// What a negative index has added to it. It is 0 for a format that has none.
    pub wrap: u32,
}

#[device]
impl Bounds {
    /// Element `at` of `indices`, counted from the start of the axis. The run fails if it lies outside.
    fn load<I: Plain>(&self, noc: Noc0, indices: &mut Back<Row<I>>, at: u32) -> u32 {
        if self.wrap > 0 {
            let index = indices.load_bits(at);
            noc.store_bits(indices, at, index.wrapping_add((index >> 31) * self.wrap));
        }
        indices.load_in(at, 0..self.len)
    }

    /// An index, counted from the start of the axis. One that lies outside gives `len` or more.
    fn absolute(&self, index: u32) -> u32 {
        index.min(index.wrapping_add(self.wrap))
    }

    /// Fails the run unless the greatest of some [`absolute`](Self::absolute) indices lies inside. It overwrites the
    /// first of `indices`.
    fn enforce<I: Plain, const N: u8>(&self, noc: Noc<N>, indices: &mut Back<Row<I>>, greatest: u32) {
        noc.store_bits(indices, 0, greatest);
        indices.load_in(0, 0..self.len);
    }
}

impl Bounds {
    /// Fails unless `indices` holds integers.
    fn new(operation: &str, indices: &Tensor, len: usize) -> Result<Self> {
        if !indices.format().is_integer() {
            let message = format!("the indices of `{operation}` are {}", indices.format());
            return bad_format(message, "give integers, or convert them with `to_format`");
        }
        let bounds = Self { len: word(len)?, wrap: if indices.format() == DataFormat::I32 { word(len)? } else { 0 } };
        if len == 0 {
            bounds.check(operation, indices)?;
        }
        Ok(bounds)
    }

    /// Names the first index that lies outside.
    fn check(self, operation: &str, indices: &Tensor) -> Result<()> {
        let len = i64::from(self.len);
        let values = indices.to_vec::<i64>()?;
        let Some(number) = values.iter().position(|index| !(-len..len).contains(index)) else { return Ok(()) };
        let message =
            format!("index number {number} of `{operation}` is {}, and the axis has {len} elements", values[number]);
        Err(error(Code::OutOfBounds, message, "count indices from 0, or from -1 for the last"))
    }

    /// The error of a launch in the caller's terms, if an index caused it. The kernel's own knows only the value.
    fn explain(self, operation: &str, indices: &Tensor, cause: Error) -> Error {
        if cause.code() == Code::OutOfBounds { self.check(operation, indices).err().unwrap_or(cause) } else { cause }
    }
}
