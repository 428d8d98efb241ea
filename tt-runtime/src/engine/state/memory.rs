//! The pages of every buffer and tensor during a run, each with its shadow.
//!
//! Tensors are changed only in this copy, so a run that fails leaves them as they were.

use std::borrow::Cow;
use std::ops::Range;

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::Access;

use super::start::Start;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::{Layout, Page, PageList, padding};
use crate::order::Shadow;

/// Cells come in chunks of this many, so that one page of a huge tensor costs little.
const CHUNK: u32 = 1024;

#[derive(Clone, Debug, Default)]
pub(crate) enum Contents<'p> {
    #[default]
    Unwritten,
    /// Data that this run lacks.
    Unknown,
    /// A tensor's page is borrowed, which spares the host's threads from sharing its reference count.
    Known(Cow<'p, Page>),
}

impl From<Page> for Contents<'_> {
    fn from(page: Page) -> Self {
        Self::Known(Cow::Owned(page))
    }
}

#[derive(Default)]
pub(crate) struct Cell<'p> {
    /// Unless the run has written it, the page holds what its area began with.
    contents: Contents<'p>,
    pub shadow: Shadow,
}

/// One buffer on one core, or one tensor.
pub(crate) struct Area<'p> {
    pub format: DataFormat,
    pub page_bytes: u32,
    /// The elements in a page.
    pub elements: u32,
    /// In chunks, each grown as far as it is touched. Those of a sharded tensor are its slots, shard by shard.
    cells: Vec<Vec<Cell<'p>>>,
    tensor: Option<TensorArea<'p>>,
}

struct TensorArea<'p> {
    access: Access,
    /// Nothing, if the run has no data.
    before: Option<&'p PageList>,
    /// For a sharded tensor, the page in each slot, and what a slot with none holds.
    slots: Option<(Vec<Option<u32>>, Page)>,
}

/// Bytes `bytes` of `count` pages of an area, `step` apart.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub area: u32,
    pub first: u32,
    pub step: u32,
    pub count: u32,
    pub bytes: Range<u32>,
}

impl Run {
    pub fn cells(&self) -> impl Iterator<Item = u32> + use<> {
        let (first, step) = (self.first, self.step);
        (0..self.count).map(move |index| first + index * step)
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 || self.bytes.is_empty()
    }
}

impl<'p> Area<'p> {
    /// Whether no kernel can write it, so that it needs no shadow.
    pub fn is_read_only(&self) -> bool {
        self.tensor.as_ref().is_some_and(|tensor| tensor.access == Access::Input)
    }

    #[inline(always)]
    pub fn cell(&mut self, index: u32) -> &mut Cell<'p> {
        let (chunk, cell) = ((index / CHUNK) as usize, (index % CHUNK) as usize);
        if self.cells.get(chunk).is_none_or(|cells| cell >= cells.len()) {
            self.grow(chunk, cell);
        }
        &mut self.cells[chunk][cell]
    }

    #[inline(never)]
    fn grow(&mut self, chunk: usize, cell: usize) {
        self.cells.resize_with(self.cells.len().max(chunk + 1), Vec::new);
        self.cells[chunk].resize_with(cell + 1, Cell::default);
    }

    #[inline(always)]
    fn touched(&self, index: u32) -> Option<&Cell<'p>> {
        self.cells.get((index / CHUNK) as usize)?.get((index % CHUNK) as usize)
    }

    pub fn shadow(&self, index: u32) -> Option<&Shadow> {
        self.touched(index).map(|cell| &cell.shadow)
    }

    /// The tensor's page in a cell, unless it is a slot of padding.
    pub fn tensor_page(&self, cell: u32) -> Option<u32> {
        self.tensor
            .as_ref()
            .and_then(|tensor| tensor.slots.as_ref())
            .map_or(Some(cell), |(slots, _)| slots[cell as usize])
    }

    /// What a cell held when the run began.
    #[inline(always)]
    fn initial(&self, cell: u32) -> Contents<'p> {
        let Some(tensor) = self.tensor.as_ref().filter(|tensor| tensor.access != Access::Output) else {
            return Contents::Unwritten;
        };
        let Some(before) = tensor.before else { return Contents::Unknown };
        let page = match self.tensor_page(cell) {
            Some(page) => before.get(page).map(Cow::Borrowed),
            None => tensor.slots.as_ref().map(|(_, padding)| Cow::Owned(padding.clone())),
        };
        page.map_or(Contents::Unwritten, Contents::Known)
    }

    /// The first run of `bytes` of a cell that nothing has written.
    #[inline(always)]
    pub fn unwritten(&self, cell: u32, bytes: Range<u32>) -> Option<Range<u32>> {
        self.shadow(cell)
            .map_or(Some(bytes.clone()), |shadow| shadow.unwritten(bytes))
            .filter(|_| matches!(self.initial(cell), Contents::Unwritten))
    }

    #[inline(always)]
    pub fn get(&self, cell: u32) -> Contents<'p> {
        match self.touched(cell).map(|cell| &cell.contents) {
            None | Some(Contents::Unwritten) => self.initial(cell),
            Some(contents) => contents.clone(),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, cell: u32, contents: Contents<'p>) {
        self.cell(cell).contents = contents;
    }

    /// The bytes of a cell, to change some of them, unless they are unknown.
    pub fn bytes_mut(&mut self, cell: u32, math: &mut MathPool<'_>) -> Option<&mut [u8]> {
        if matches!(self.cell(cell).contents, Contents::Unwritten) {
            let contents = match self.get(cell) {
                Contents::Unwritten => Page::zeroed(self.page_bytes).into(),
                initial => initial,
            };
            self.set(cell, contents);
        }
        let Contents::Known(page) = &mut self.cell(cell).contents else { return None };
        math.force(page);
        Some(page.to_mut().make_mut())
    }

    /// Writes bytes `from` of `source` to bytes `to` of a cell.
    #[inline(always)]
    pub fn put(
        &mut self,
        cell: u32,
        to: &Range<u32>,
        (source, from): (Contents<'p>, &Range<u32>),
        whole: bool,
        math: &mut MathPool<'_>,
    ) {
        match source {
            Contents::Known(page) if !whole || to.len() != self.page_bytes as usize => {
                let source = &math.force(&page)[from.start as usize..from.end as usize];
                self.bytes_mut(cell, math)
                    .into_iter()
                    .for_each(|bytes| bytes[to.start as usize..to.end as usize].copy_from_slice(source));
            }
            // The read has been reported, and the run fails.
            Contents::Unwritten => {}
            contents => self.set(cell, contents),
        }
    }
}

pub(crate) struct Memory<'p> {
    /// The buffers of each core, and then the tensors.
    pub areas: Vec<Area<'p>>,
    first_tensor: usize,
}

impl<'p> Memory<'p> {
    pub fn new(placed: &'p Placed<'p>, start: Start<'p>) -> Self {
        let buffers = placed.cores.iter().flat_map(|_| &placed.buffers);
        let mut areas: Vec<_> = buffers
            .map(|buffer| Area {
                format: buffer.format,
                page_bytes: buffer.page_bytes,
                elements: buffer.shape.elements(),
                cells: Vec::new(),
                tensor: None,
            })
            .collect();
        let first_tensor = areas.len();
        for (index, tensor) in placed.tensors.iter().enumerate() {
            let layout @ &Layout { format, page_bytes, .. } = tensor.raw.layout();
            let slots = layout.shard_map().map(|map| {
                let pages = map.shards().flat_map(|shard| (0..map.slots()).map(move |slot| shard.page_in(slot)));
                (pages.collect(), padding::page(layout, start.padding))
            });
            let tensor =
                TensorArea { access: tensor.access, before: start.tensors.map(|tensors| &tensors[index]), slots };
            areas.push(Area {
                format,
                page_bytes,
                elements: layout.page_shape.elements(),
                cells: Vec::new(),
                tensor: Some(tensor),
            });
        }
        Self { areas, first_tensor }
    }

    pub fn tensor_area(&self, tensor: usize) -> u32 {
        (self.first_tensor + tensor) as u32
    }

    /// The tensor that an area is, if it is one.
    pub fn tensor_of(&self, area: u32) -> Option<usize> {
        (area as usize).checked_sub(self.first_tensor)
    }

    /// The pages of a run, as they are now.
    pub fn gather(&self, run: &Run) -> impl Iterator<Item = Contents<'p>> + use<'_, 'p> {
        let area = &self.areas[run.area as usize];
        run.cells().map(|cell| area.get(cell))
    }

    /// Writes page number `index` of what was gathered from `from` to its place in `to`.
    #[inline]
    pub fn scatter(&mut self, from: &Run, to: &Run, index: u32, contents: Contents<'p>, math: &mut MathPool<'_>) {
        let whole = from.bytes.len() == self.areas[from.area as usize].page_bytes as usize;
        self.areas[to.area as usize].put(to.first + index * to.step, &to.bytes, (contents, &from.bytes), whole, math);
    }

    #[inline(always)]
    pub fn copy(&mut self, from: &Run, to: &Run, math: &mut MathPool<'_>) {
        for (index, cell) in (0..).zip(from.cells()) {
            let contents = self.areas[from.area as usize].get(cell);
            self.scatter(from, to, index, contents, math);
        }
    }

    /// The new contents of each tensor that kernels can write.
    pub fn into_tensors(self) -> Vec<Option<PageList>> {
        let written = |mut area: Area<'_>| {
            let tensor = area.tensor.as_ref().filter(|_| !area.is_read_only())?;
            let (before, is_all_new) = (tensor.before?, tensor.access == Access::Output);
            let mut pages = if is_all_new { PageList::default() } else { before.clone() };
            let chunks = (0_u32..).zip(std::mem::take(&mut area.cells));
            for (cell, Cell { contents, .. }) in chunks.flat_map(|(chunk, cells)| (chunk * CHUNK..).zip(cells)) {
                if let (Some(index), Contents::Known(page)) = (area.tensor_page(cell), contents) {
                    pages.set(index, page.into_owned());
                }
            }
            Some(pages)
        };
        self.areas.into_iter().skip(self.first_tensor).map(written).collect()
    }
}
