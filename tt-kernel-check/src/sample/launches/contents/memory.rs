//! The pages of a run's buffers and tensors.

use std::collections::BTreeMap;
use std::ops::Range;

use tt_kernel_ir::elements::Mask;
use tt_kernel_ir::ir::{Access, Loc};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::{TILE_ELEMENTS, TILE_SIDE};

use super::page::{Origin, Page, Source};
use super::set::Set;
use crate::sample::launches::tensor::{Tensor, TensorId};
use crate::sample::model::BufferId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Area {
    Buffer(BufferId),
    Tensor(TensorId),
}

/// The same elements of some pages that follow each other. Those of a buffer are counted from its first slot, and wrap.
#[derive(Clone)]
pub(super) struct Extent {
    pub(super) area: Area,
    pub(super) pages: Range<usize>,
    pub(super) elements: Range<usize>,
}

pub(super) struct BufferPages {
    /// It is empty if the run does not follow the buffer.
    pub(super) slots: Vec<Page>,
    pub(super) width: usize,
}

/// A page of a tensor that the launch has written to.
pub(super) struct Written {
    pub(super) page: Page,
    /// The elements that it has not written.
    pub(super) gaps: Set,
    pub(super) last: (KernelId, Loc),
}

pub(super) struct TensorPages {
    pub(super) tensor: Tensor,
    pub(super) written: BTreeMap<usize, Written>,
    /// Whether it may have been written where the run could not follow.
    pub(super) is_lost: bool,
    /// Whether it may have been written by what the run has not run yet.
    pub(super) is_shared: bool,
    /// Whether the run keeps to the order in which the kernels of its core use it.
    pub(super) is_ordered: bool,
    /// The padding of a tile, by whether it lies in the last row, and in the last column.
    padding: [[Set; 2]; 2],
}

pub(super) struct Memory {
    pub(super) buffers: Vec<BufferPages>,
    pub(super) tensors: Vec<TensorPages>,
}

impl TensorPages {
    pub(super) fn new(tensor: &Tensor, is_alone: bool, is_ordered: bool) -> Self {
        let in_last = |len: u32, is_last: bool| if is_last { (len - 1) % TILE_SIDE + 1 } else { TILE_SIDE };
        let padding_of = |is_last_row, is_last_column| {
            let rows = in_last(tensor.size.height, is_last_row) as usize;
            let columns = in_last(tensor.size.width, is_last_column);
            let mut padding = Mask::ALL;
            padding.0[..rows].fill(u32::MAX.checked_shl(columns).unwrap_or(0));
            if tensor.size.is_row { Set::None } else { padding.into() }
        };
        Self {
            padding: [false, true].map(|row| [false, true].map(|column| padding_of(row, column))),
            written: BTreeMap::new(),
            is_lost: false,
            is_shared: !(is_alone && is_ordered) && tensor.access != Access::Input,
            is_ordered,
            tensor: tensor.clone(),
        }
    }

    pub(super) fn width(&self) -> usize {
        (if self.tensor.size.is_row { self.tensor.size.width } else { TILE_ELEMENTS }) as usize
    }

    fn padding(&self, page: usize) -> &Set {
        let size = self.tensor.size;
        let columns = size.columns() as usize;
        let rows = size.rows_in_batch() as usize;
        &self.padding[usize::from(page / columns % rows == rows - 1)][usize::from(page % columns == columns - 1)]
    }

    /// The first of `elements` of a page that is not padding.
    pub(super) fn first_real(&self, page: usize, elements: &Set) -> Option<usize> {
        match self.padding(page) {
            _ if matches!(elements, Set::None) => None,
            Set::None => elements.first(),
            padding => elements.and(&(!padding.mask()).into()).first(),
        }
    }

    /// What a page holds when the launch starts.
    fn at_start(&self, id: TensorId, page: usize) -> Page {
        match self.padding(page) {
            _ if self.tensor.access == Access::Output => Page::UNKNOWN,
            Set::None => Page::DATA,
            padding => {
                let origin = Origin { source: Source::Padding(id), read: None };
                Page { garbage: padding.clone(), origin: Some(origin), ..Page::DATA }
            }
        }
    }
}

impl Memory {
    pub(super) fn width(&self, area: Area) -> usize {
        match area {
            Area::Buffer(id) => self.buffers[id].width,
            Area::Tensor(id) => self.tensors[id].width(),
        }
    }

    /// A page, as the operation at `site` reads it.
    pub(super) fn read(&self, area: Area, page: usize, site: (KernelId, Loc)) -> Page {
        match area {
            Area::Buffer(id) => match &self.buffers[id].slots[..] {
                [] => Page::UNKNOWN,
                slots => slots[page % slots.len()].read_at(site),
            },
            Area::Tensor(id) => match &self.tensors[id] {
                pages if pages.is_lost || pages.is_shared => Page::DATA,
                pages => pages.written.get(&page).map_or_else(|| pages.at_start(id, page), |it| it.page.clone()),
            },
        }
    }

    /// Overwrites the elements of page number `index` of `to` with those of `source` from `first` on.
    pub(super) fn write(&mut self, to: &Extent, index: usize, source: &Page, first: usize, site: (KernelId, Loc)) {
        let width = self.width(to.area);
        let page = to.pages.start + index;
        let target = match to.area {
            Area::Buffer(id) => match &mut self.buffers[id].slots[..] {
                [] => return,
                slots => &mut slots[page % slots.len()],
            },
            Area::Tensor(id) => {
                let pages = &mut self.tensors[id];
                let fresh = Written { page: pages.at_start(id, page), gaps: Set::All, last: site };
                let written = pages.written.entry(page).or_insert(fresh);
                written.gaps.copy(to.elements.clone(), width, &Set::None, 0);
                written.last = site;
                &mut written.page
            }
        };
        target.copy(to.elements.clone(), width, source, first);
    }

    /// Overwrites the pages of `to` with one that is the same all over.
    pub(super) fn fill(&mut self, to: &Extent, value: &Page, site: (KernelId, Loc)) {
        for index in 0..to.pages.len() {
            self.write(to, index, value, 0, site);
        }
    }

    /// Replaces a whole page with one of the same width.
    pub(super) fn replace(&mut self, to: &Extent, index: usize, page: Page, site: (KernelId, Loc)) {
        match to.area {
            Area::Buffer(id) => match &mut self.buffers[id].slots[..] {
                [] => {}
                slots => slots[(to.pages.start + index) % slots.len()] = page,
            },
            Area::Tensor(id) => {
                self.tensors[id].written.insert(to.pages.start + index, Written { page, gaps: Set::None, last: site });
            }
        }
    }

    /// Any of its pages may have been written. Returns how many it had to visit.
    pub(super) fn forget(&mut self, area: Area) -> usize {
        match area {
            Area::Buffer(id) => {
                self.buffers[id].slots.fill(Page::UNKNOWN);
                self.buffers[id].slots.len()
            }
            Area::Tensor(id) => {
                self.tensors[id].is_lost = true;
                0
            }
        }
    }
}
