//! Whether a compute kernel has any use for the lower halves of its slots.

use tt_kernel_ir::PageShape;
use tt_kernel_ir::ir::{Access, Op, ParamKind, View};

use super::{Placed, PlacedKernel};
use crate::garbage::Rule;

impl Placed<'_> {
    /// Whether a kernel's vector functions can leave out the lower 16 rows of each slot: it packs only short tiles, and
    /// nothing that it does in DST takes elements to other rows.
    pub fn uses_half_slots(&self, kernel: &PlacedKernel) -> bool {
        let params = kernel.function().params.iter().zip(&kernel.bindings);
        let targets = params.filter(|(param, _)| match param.kind {
            ParamKind::Buffer(end, _) => end.produces(),
            ParamKind::Tensor(access, View::Shard, _) => access != Access::Input,
            _ => false,
        });
        let shapes: Vec<_> = targets.filter_map(|(_, binding)| self.pages_of(*binding)).collect();
        let are_short = shapes.iter().all(|(_, shape)| matches!(shape, PageShape::ShortTile(_)));
        !shapes.is_empty() && are_short && !kernel.kernel().code.effects().iter().any(|effect| mixes_rows(&effect.op))
    }
}

fn mixes_rows<E>(op: &Op<E>) -> bool {
    match op {
        Op::Math { op, .. } => Rule::of(*op).mixes_rows_of_slots(),
        _ => matches!(op, Op::Sort(_)),
    }
}
