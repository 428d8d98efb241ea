//! Products of few rows, which need no plan.

use tt_runtime::Result;

use super::Matmul;
use crate::linear::Arithmetic;
use crate::summation::Summation;
use crate::view::{batch_shape, matrix_size};
use crate::{Linear, Storage, Tensor};

/// Matrices of up to this many rows are mostly padding, so a batch of them is worth stacking.
const FEW_ROWS: usize = 8;

impl Matmul<'_> {
    /// The result, if the left operand is a few rows or a batch of such. The shapes must agree.
    pub(super) fn run_narrow(&self) -> Result<Option<Tensor>> {
        let (left, right) = (self.left, self.right);
        if self.plan.is_some() || self.placement.is_some() || self.split_signs || right.rank() != 2 {
            return Ok(None);
        }
        let [rows, inner] = matrix_size(left.shape());
        let matrices: usize = batch_shape(left.shape()).iter().product();
        if rows <= FEW_ROWS && matrices > 1 {
            let left = left.operand("matmul")?;
            let stacked = left.addressable_if(true)?.reshape([matrices * rows, inner])?;
            let result = Matmul { left: &stacked, ..*self }.run()?;
            let shape = left.with_width(result.width());
            return result
                .reshape(&shape)?
                .to_with_room(Storage { format: self.format, ..left.storage_for(&shape) })
                .map(Some);
        }
        let mut layer = Linear::new(left, right);
        if let Some(bias) = self.bias {
            layer = layer.bias(bias);
        }
        if let Some(activation) = self.activation {
            layer = layer.activation(activation);
        }
        let stepwise = left.context.long_sums_are_faulty() && self.summation != Some(Summation::Wide);
        layer.run_narrow(Arithmetic {
            transposed: self.transposed,
            fidelity: self.fidelity,
            format: self.format,
            stepwise,
        })
    }
}
