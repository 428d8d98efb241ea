//! Splitting features into attention heads, and joining them again.

use tt_runtime::Result;

use super::Route;
use crate::Tensor;
use crate::error::bad_shape;
use crate::storage::check_size;
use crate::view::{batch_shape, matrix_size};

impl Tensor {
    /// From `[.., tokens, heads * features]` to `[.., heads, tokens, features]`.
    pub fn split_heads(&self, heads: usize) -> Result<Self> {
        self.check_rank("split_heads", &["tokens", "heads * features"])?;
        let (batch, [tokens, width]) = (batch_shape(&self.shape), matrix_size(&self.shape));
        if heads == 0 || width % heads != 0 {
            let message = format!("cannot split {width} features into {heads} heads");
            return bad_shape(message, "choose a number of heads that divides the last dimension");
        }
        let (matrices, features) = (batch.iter().product(), width / heads);
        let shape = [batch, &[heads, tokens, features]].concat();
        check_size(&shape)?;
        let route = Route::permuted(&[matrices, tokens, heads, features], &[0, 2, 1, 3]);
        self.rearrange("split_heads", route, &shape, heads > 1 && features % 16 != 0)
    }

    /// From `[.., heads, tokens, features]` to `[.., tokens, heads * features]`.
    pub fn join_heads(&self) -> Result<Self> {
        self.check_rank("join_heads", &["heads", "tokens", "features"])?;
        let (batch, [tokens, features]) = (&self.shape[..self.rank() - 3], matrix_size(&self.shape));
        let (matrices, heads) = (batch.iter().product(), self.shape[batch.len()]);
        let route = Route::permuted(&[matrices, heads, tokens, features], &[0, 2, 1, 3]);
        let shape = [batch, &[tokens, heads * features]].concat();
        self.rearrange("join_heads", route, &shape, heads > 1 && features % 16 != 0)
    }
}
