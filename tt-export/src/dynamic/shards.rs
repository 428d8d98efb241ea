//! Sharded tensors whose shapes are dynamic. They are cut evenly, so the size of a shard is dynamic too.
//!
//! A core's row and column among the shards never change. What it holds follows from those and from two grids of pages,
//! the tensor's and a whole shard's, so a kernel can work it out from four common arguments.

use tt_kernel_ir::Core;
use tt_kernel_ir::ir::{Expr, Fact};
use tt_kernel_ir::scalar::{BinOp, Ty};
use tt_runtime::Sharding;

use super::host::apply;

/// Rows and columns of pages, as expressions of one type.
#[derive(Clone)]
pub(crate) struct ShardGrids {
    pub ty: Ty,
    pub tensor: [Expr; 2],
    pub shard: [Expr; 2],
}

/// The row and column of the shard that a core holds, if the tensor is large enough.
/// For a core outside the sharding, they lie past the end of any tensor.
pub(super) fn place_of(sharding: Sharding, core: Core) -> [u32; 2] {
    let [down, across] = sharding.most_shards();
    sharding.position(core).map_or([down, across], |number| [number / across, number % across])
}

impl ShardGrids {
    pub fn even(ty: Ty, tensor: [Expr; 2], sharding: Sharding) -> Self {
        let most = sharding.most_shards();
        let shard =
            [0, 1].map(|axis| apply(BinOp::DivCeil, ty, tensor[axis].clone(), Expr::Const(most[axis].into(), ty)));
        Self { ty, tensor, shard }
    }

    pub fn slots(&self) -> Expr {
        apply(BinOp::Mul, self.ty, self.shard[0].clone(), self.shard[1].clone())
    }

    /// A fact about the shard at `place`, unless it is the same as for the whole tensor.
    pub fn fact(&self, fact: Fact, place: &[Expr; 2]) -> Option<Expr> {
        let with = |op, a: &Expr, b: &Expr| apply(op, self.ty, a.clone(), b.clone());
        let first = [0, 1].map(|axis| with(BinOp::Mul, &place[axis], &self.shard[axis]));
        let len = |axis: usize| {
            with(BinOp::Min, &self.shard[axis], &with(BinOp::SaturatingSub, &self.tensor[axis], &first[axis]))
        };
        let value = match fact {
            Fact::Slots => return Some(self.slots()),
            Fact::Pages => self.slots(),
            Fact::Rows => len(0),
            Fact::Columns => len(1),
            Fact::Stride => self.shard[1].clone(),
            Fact::FirstRow => first[0].clone(),
            Fact::FirstColumn => first[1].clone(),
            Fact::Batches | Fact::Height | Fact::FullWidth | Fact::Width | Fact::Banks | Fact::Present => return None,
        };
        let [down, across] = [0, 1].map(|axis| with(BinOp::Lt, &first[axis], &self.tensor[axis]));
        Some(Expr::select(Expr::and(down, across), value, Expr::Const(0, self.ty)))
    }
}
