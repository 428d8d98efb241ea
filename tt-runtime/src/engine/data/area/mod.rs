//! The pages of one buffer on one core, or of one tensor, during a run. Each has its bytes and its garbage.
//!
//! A cell takes room only once the run touches it. Until then it holds what its area began with.

mod bytes;
mod marks;
mod pieces;
mod short;
mod tensor;

use std::ops::Range;

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::Access;

use self::tensor::TensorStart;
use super::contents::Contents;
use crate::engine::address::AreaId;
use crate::engine::setup::Start;
use crate::garbage::PageMarks;
use crate::launch::{PlacedBuffer, PlacedTensor, TensorId};
use crate::memory::{Page, PageList};
use crate::order::Cells;
use crate::replay::Recording;

/// What a cell's marks leave unsaid.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Age {
    /// It has the garbage that its area began with, and no marks yet.
    #[default]
    Initial,
    Marked,
    /// Its page was popped, so all of it is garbage.
    Popped,
}

#[derive(Default)]
struct Cell<'p> {
    /// Unless the run has written it, the page holds what its area began with.
    contents: Contents<'p>,
    marks: PageMarks,
    age: Age,
}

pub(in crate::engine) struct Area<'p> {
    id: AreaId,
    format: DataFormat,
    page_bytes: u32,
    /// The elements in a page.
    elements: u32,
    has_tiles: bool,
    /// The rows of a page, if that is a short tile.
    short_rows: Option<u32>,
    /// Whether no kernel can write it.
    pub is_read_only: bool,
    /// Whether its pages are taken to hold no garbage: it is a read-only tensor without any, or the run looks for none.
    pub is_clean: bool,
    is_in_dram: bool,
    cell_count: u32,
    /// Those of a sharded tensor are its slots, shard by shard.
    cells: Cells<Cell<'p>>,
    tensor: Option<Box<TensorStart<'p>>>,
}

impl<'p> Area<'p> {
    pub fn of_buffer(id: AreaId, buffer: &PlacedBuffer, follows_garbage: bool) -> Self {
        Self {
            id,
            format: buffer.format,
            page_bytes: buffer.page_bytes,
            elements: buffer.shape.elements(),
            has_tiles: buffer.shape.tile_rows().is_some(),
            short_rows: short::rows(buffer.shape),
            is_read_only: false,
            is_clean: !follows_garbage,
            is_in_dram: false,
            cell_count: buffer.depth,
            cells: Cells::new(buffer.depth),
            tensor: None,
        }
    }

    pub fn of_tensor(id: TensorId, tensor: &PlacedTensor<'p>, start: Start<'p>) -> Self {
        let layout = tensor.raw.layout();
        let is_read_only = tensor.access == Access::Input;
        let tensor = TensorStart::new(id, layout, tensor.access, start);
        Self {
            id: AreaId::Tensor(id),
            format: layout.format,
            page_bytes: layout.page_bytes,
            elements: layout.page_shape.elements(),
            has_tiles: layout.page_shape.tile_rows().is_some(),
            short_rows: short::rows(layout.page_shape),
            is_read_only,
            is_clean: !start.checks_memory || is_read_only && tensor.is_all_data(),
            is_in_dram: layout.placement.is_in_dram(),
            cell_count: tensor.cell_count(),
            cells: Cells::new(tensor.cell_count()),
            tensor: Some(Box::new(tensor)),
        }
    }

    pub fn cell_count(&self) -> u32 {
        self.cell_count
    }

    /// The tensor's page in a cell, unless it is a slot of padding.
    pub fn tensor_page(&self, cell: u32) -> Option<u32> {
        self.tensor.as_ref()?.page(cell)
    }

    /// The bytes of an element. Those of a block format are never addressed, and count as one.
    fn element_bytes(&self) -> u32 {
        self.format.element_bytes().unwrap_or(1)
    }

    /// The elements in some bytes of a page.
    pub(super) fn elements_in(&self, bytes: &Range<u32>) -> Range<u32> {
        self.format.element_bytes().map_or(0..self.elements, |size| bytes.start / size..bytes.end / size)
    }

    pub(super) fn format(&self) -> DataFormat {
        self.format
    }

    pub(super) fn page_bytes(&self) -> u32 {
        self.page_bytes
    }

    /// The elements in a page.
    pub(super) fn page_elements(&self) -> u32 {
        self.elements
    }

    /// The new contents of a tensor that kernels can write.
    pub fn into_pages(self, recording: &mut Recording) -> Option<PageList> {
        let tensor = self.tensor?;
        let mut pages = tensor.pages_to_update()?;
        let mut zeros = None;
        for (cell, Cell { contents, marks, age }) in self.cells.into_numbered() {
            let Some(index) = tensor.page(cell).filter(|_| age != Age::Initial) else { continue };
            match contents {
                Contents::Known(known, _) => {
                    recording.add_written(tensor.id, index, known.name);
                    pages.set(index, known.page.into_owned());
                }
                Contents::Unknown(_) | Contents::Mixed(_) => {
                    recording.give_up();
                    pages.set(index, zeros.get_or_insert_with(|| Page::zeroed(self.page_bytes)).clone());
                }
                Contents::Unwritten => {}
            }
            let gaps = marks.layers().iter().find(|(origin, _)| origin.is_gap());
            pages.set_gaps(index, gaps.map(|(_, bits)| bits.clone()));
        }
        Some(pages)
    }
}
