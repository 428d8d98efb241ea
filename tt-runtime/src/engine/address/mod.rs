//! Where in memory an effect acts.

mod resolver;

use std::ops::Range;

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::{Core, DataFormat, TILE_SIDE};

pub(super) use self::resolver::Resolver;
use super::state::Buffer;
pub(super) use crate::launch::AreaId;
use crate::launch::TensorId;
use crate::memory::{Bank, Layout};

/// Bytes `bytes` of `count` cells of an area, `step` apart.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    pub area: AreaId,
    pub format: DataFormat,
    /// Of a whole page of the area.
    pub page_bytes: u32,
    pub first: u32,
    pub step: u32,
    pub count: u32,
    pub bytes: Range<u32>,
}

impl Extent {
    #[inline(always)]
    fn whole_pages(area: AreaId, format: DataFormat, page_bytes: u32, first: u32, count: u32) -> Self {
        Self { area, format, page_bytes, first, step: 1, count, bytes: 0..page_bytes }
    }

    #[inline(always)]
    pub fn cells(&self) -> impl Iterator<Item = u32> + use<> {
        let Self { first, step, .. } = *self;
        (0..self.count).map(move |index| first + index * step)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0 || self.bytes.is_empty()
    }

    /// The format and the rows of its pages, which are tiles.
    #[inline(always)]
    pub fn tile(&self) -> (DataFormat, u32) {
        let full = self.format.tile_bytes();
        (self.format, if self.page_bytes == full { TILE_SIDE } else { self.page_bytes * TILE_SIDE / full })
    }

    /// Whether it has all the bytes of its pages.
    #[inline(always)]
    pub fn is_whole(&self) -> bool {
        self.bytes.len() == self.page_bytes as usize
    }
}

/// One end of a transfer: an extent, and where the NoC finds it.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub extent: Extent,
    pub bank: Bank,
    /// Of its first byte. Only its alignment may matter, since the key of a [replay](crate::replay) has no more.
    pub address: u64,
    /// From one of its pages to the next.
    pub stride: u32,
    /// The elements in a whole page of its area.
    page_elements: u32,
}

impl Place {
    #[inline(always)]
    fn in_buffer(buffer: &Buffer<'_>, area: AreaId, slot: u32, count: u32, core: Core) -> Self {
        // A consumer that has pages is where its producer is.
        let start = buffer.starts[Side::Back as usize];
        let buffer = buffer.placed;
        Self {
            extent: Extent::whole_pages(area, buffer.format, buffer.page_bytes, slot, count),
            bank: Bank::L1(core),
            address: u64::from(buffer.address + start + slot * buffer.stride),
            stride: buffer.stride,
            page_elements: buffer.shape.elements(),
        }
    }

    #[inline(always)]
    fn in_tensor(layout: &Layout, tensor: TensorId, cell: u32, count: u32, (bank, address): (Bank, u64)) -> Self {
        Self {
            extent: Extent::whole_pages(AreaId::Tensor(tensor), layout.format, layout.page_bytes, cell, count),
            bank,
            address,
            stride: layout.page_stride,
            page_elements: layout.page_shape.elements(),
        }
    }

    /// The bytes that a transfer of it moves, gaps between pages included.
    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.extent.count.saturating_sub(1) * self.stride + self.extent.bytes.len() as u32
    }
}
