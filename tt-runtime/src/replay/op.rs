//! What a run does to bytes.

use std::ops::Range;

use crate::garbage::Mask;
use crate::launch::{AreaId, CoreId, TensorId};
use crate::math::{Formatted, Step};

/// Which page an op means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageName {
    /// A page that a tensor holds when the launch begins.
    Initial { tensor: u16, page: u32 },
    /// What a slot of a tensor's shard holds if it has no page.
    Filler { tensor: u16 },
    /// This many bytes of zeros.
    Zeros(u32),
    /// In a recording, the page of this number among all that ops make. On a tape, a slot of the op's own lane.
    Made(u32),
    /// On a tape, a page that another lane or the result needs.
    Shared(u32),
    /// A page of a run that is not recorded.
    Unrecorded,
}

impl PageName {
    /// The most tensors that a recorded launch has.
    pub const MAX_TENSORS: usize = 1 << u16::BITS;

    #[inline(always)]
    pub fn initial(tensor: TensorId, page: u32) -> Self {
        u16::try_from(tensor.index()).map_or(Self::Unrecorded, |tensor| Self::Initial { tensor, page })
    }

    pub fn filler(tensor: TensorId) -> Self {
        u16::try_from(tensor.index()).map_or(Self::Unrecorded, |tensor| Self::Filler { tensor })
    }
}

tt_kernel_ir::id! {
    /// Ops that are played in order, by one thread at a time: those of a core, or those on some pages of tensors.
    pub(crate) struct Lane;
}

impl Lane {
    /// The lanes that the pages of tensors are dealt to.
    const FOR_TENSORS: usize = 32;

    #[inline(always)]
    pub fn of_core(core: CoreId) -> Self {
        Self::new(Self::FOR_TENSORS + core.index())
    }

    /// The lane that changes a cell. All the parts of a page come together there, whichever cores send them.
    #[inline(always)]
    pub fn of_cell(area: AreaId, cell: u32) -> Self {
        match area {
            AreaId::Buffer(core, _) => Self::of_core(core),
            AreaId::Tensor(tensor) => Self::new((tensor.index() + cell as usize) % Self::FOR_TENSORS),
        }
    }
}

/// What some bytes of a page become.
#[derive(Clone, Copy)]
pub(crate) enum Change {
    /// Those of another page, from its byte `first`.
    Copy { from: PageName, first: u32 },
    /// Elements of `size` bytes with these bits.
    Fill { bits: u32, size: u32 },
}

pub(crate) enum Op {
    Math(Step<PageName, PageName>),
    /// Makes the page `new`, which is `old` with some bytes changed.
    Patch {
        old: PageName,
        new: PageName,
        bytes: Range<u32>,
        change: Change,
    },
    /// The element in some bytes of a page has these bits.
    ExpectBits {
        page: PageName,
        bytes: Range<u32>,
        bits: u32,
    },
    /// These elements of a tile are 1.
    ExpectOnes(Formatted<PageName>, Box<Mask>),
    /// On a tape, makes the page in a slot of the lane a shared one.
    Share {
        slot: u32,
        shared: u32,
    },
}

impl Op {
    /// The same op on other pages.
    pub(super) fn map(
        &self,
        mut read: impl FnMut(&PageName) -> PageName,
        mut write: impl FnMut(&PageName) -> PageName,
    ) -> Self {
        match self {
            Self::Math(step) => Self::Math(step.map(read, write)),
            Self::Patch { old, new, bytes, change } => {
                let change = match *change {
                    Change::Copy { from, first } => Change::Copy { from: read(&from), first },
                    fill @ Change::Fill { .. } => fill,
                };
                Self::Patch { old: read(old), new: write(new), bytes: bytes.clone(), change }
            }
            Self::ExpectBits { page, bytes, bits } => {
                Self::ExpectBits { page: read(page), bytes: bytes.clone(), bits: *bits }
            }
            Self::ExpectOnes(tile, elements) => Self::ExpectOnes(tile.map(read), elements.clone()),
            &Self::Share { slot, shared } => Self::Share { slot, shared },
        }
    }

    /// About the memory that it takes.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        let heap = match self {
            Self::Math(step) => step.heap_bytes(),
            Self::ExpectOnes(..) => size_of::<Mask>(),
            Self::Patch { .. } | Self::ExpectBits { .. } | Self::Share { .. } => 0,
        };
        size_of::<(Lane, Self)>() + heap
    }

    /// As [`Step::cost`].
    pub(super) fn cost(&self) -> usize {
        match self {
            Self::Math(step) => step.cost(),
            Self::ExpectOnes(..) => 20,
            Self::Patch { .. } | Self::ExpectBits { .. } | Self::Share { .. } => 1,
        }
    }
}

/// Gives each element of `size` bytes these bits.
pub(crate) fn fill_elements(bytes: &mut [u8], bits: u32, size: u32) {
    if bits == 0 {
        return bytes.fill(0);
    }
    for element in bytes.chunks_exact_mut(size as usize) {
        element.copy_from_slice(&bits.to_le_bytes()[..size as usize]);
    }
}
