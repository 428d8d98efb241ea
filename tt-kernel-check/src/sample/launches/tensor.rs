//! A tensor of a launch that is tried, and how to change it so that it meets a requirement.

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Access, Fact, Loc};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::Word;

use crate::sample::space::TensorSize;

/// A requirement that asks for more would make the run too long.
const MAX_PAGES: u64 = 1 << 16;
const MAX_SIDE: u32 = 1 << 18;

tt_kernel_ir::id! {
    /// An index into the tensors of a launch, which are in the order of the program's arguments.
    pub(super) struct TensorId;
}

#[derive(Clone, PartialEq)]
pub(super) struct Tensor {
    pub(super) name: String,
    /// What the kernels together may do with it.
    pub(super) access: Access,
    /// A parameter that names it.
    pub(super) declared: (KernelId, Loc),
    pub(super) is_optional: bool,
    pub(super) is_present: bool,
    pub(super) size: TensorSize,
    /// The DRAM banks of the board.
    pub(super) banks: u32,
}

impl Tensor {
    pub(super) fn facts(&self) -> Vec<(Fact, Word)> {
        let mut facts = vec![(Fact::Present, self.is_present.into())];
        if self.is_present {
            facts.push((Fact::Banks, self.banks.into()));
            facts.extend(self.size.facts());
        }
        facts
    }

    /// Gives it this value of a fact or, if `may_exceed`, a greater one. It keeps as much of its shape as it can.
    /// Returns `None` if no tensor of its kind has that value.
    pub(super) fn meet(&mut self, fact: Fact, value: u32, may_exceed: bool) -> Option<()> {
        if fact == Fact::Present {
            self.is_present = value != 0;
            return (self.is_optional || self.is_present).then_some(());
        } else if value == 0 || value > MAX_SIDE {
            return None;
        }
        let old = self.size;
        let side = if old.is_row { 1 } else { TILE_SIDE };
        // The last tile stays as full as it was.
        let elements = |pages: u32, len: u32| (pages - 1) * side + (len - 1) % side + 1;
        let with_rows = |rows: u32| match old.rows_in_batch() {
            in_batch if may_exceed || rows.is_multiple_of(in_batch) => {
                TensorSize { batches: rows.div_ceil(in_batch), ..old }
            }
            _ => TensorSize { batches: 1, height: elements(rows, old.height), ..old },
        };
        self.size = match fact {
            Fact::Batches => TensorSize { batches: value, ..old },
            Fact::Height => TensorSize { height: value, ..old },
            Fact::FullWidth => TensorSize { width: value, ..old },
            Fact::Width if old.is_row => TensorSize { width: value, ..old },
            Fact::Columns | Fact::Stride if !old.is_row => TensorSize { width: elements(value, old.width), ..old },
            Fact::Rows => with_rows(value),
            Fact::Pages | Fact::Slots if may_exceed || value.is_multiple_of(old.columns()) => {
                with_rows(value.div_ceil(old.columns()))
            }
            Fact::Pages | Fact::Slots => {
                TensorSize { batches: 1, height: elements(1, old.height), width: elements(value, old.width), ..old }
            }
            _ => return None,
        };
        let pages = [self.size.batches, self.size.rows_in_batch(), self.size.columns()].map(u64::from);
        if pages.iter().product::<u64>() > MAX_PAGES {
            self.size = old;
            return None;
        }
        Some(())
    }
}
