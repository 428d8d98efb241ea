//! The pages of every buffer and tensor during a run, each with its shadow.
//!
//! Tensors are changed only in this copy, so a run that fails leaves them as they were.

use std::borrow::Cow;
use std::ops::Range;

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::Access;

use super::cells::Cells;
use super::start::Start;
use crate::launch::Placed;
use crate::math::MathPool;
use crate::memory::{Layout, Page, PageList, Placement, padding};
use crate::order::Shadow;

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

/// What a cell held when the run began.
enum Initial<'a, 'p> {
    Unwritten,
    Unknown,
    Page(&'p Page),
    Padding(&'a Page),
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
    /// Whether no kernel can write it, so that it needs no shadow.
    pub is_read_only: bool,
    pub is_in_dram: bool,
    /// Those of a sharded tensor are its slots, shard by shard.
    cells: Cells<Cell<'p>>,
    tensor: Option<Box<TensorArea<'p>>>,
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
    #[inline(always)]
    pub fn cell(&mut self, index: u32) -> &mut Cell<'p> {
        self.cells.touch(index)
    }

    #[inline(always)]
    pub fn shadow(&self, index: u32) -> Option<&Shadow> {
        self.cells.get(index).map(|cell| &cell.shadow)
    }

    /// The tensor's page in a cell, unless it is a slot of padding.
    #[inline(always)]
    pub fn tensor_page(&self, cell: u32) -> Option<u32> {
        self.tensor
            .as_ref()
            .and_then(|tensor| tensor.slots.as_ref())
            .map_or(Some(cell), |(slots, _)| slots[cell as usize])
    }

    #[inline(always)]
    fn initial(&self, cell: u32) -> Initial<'_, 'p> {
        let Some(tensor) = self.tensor.as_ref().filter(|tensor| tensor.access != Access::Output) else {
            return Initial::Unwritten;
        };
        let Some(before) = tensor.before else { return Initial::Unknown };
        match self.tensor_page(cell) {
            Some(page) => before.get(page).map_or(Initial::Unwritten, Initial::Page),
            None => tensor.slots.as_ref().map_or(Initial::Unwritten, |(_, padding)| Initial::Padding(padding)),
        }
    }

    /// A quick test that a cell is written, by the run or before it. One that was accessed in parts can fail it.
    #[inline(always)]
    pub fn is_written_whole(&self, cell: u32) -> bool {
        !self.is_read_only && self.shadow(cell).is_some_and(Shadow::is_written_whole)
            || !matches!(self.initial(cell), Initial::Unwritten)
    }

    /// How many cells the run has written and then not accessed in parts.
    pub fn count_written_whole(&self) -> usize {
        self.cells.iter().filter(|cell| cell.shadow.is_written_whole()).count()
    }

    /// The first run of `bytes` of a cell that nothing has written.
    #[inline]
    pub fn unwritten(&self, cell: u32, bytes: Range<u32>) -> Option<Range<u32>> {
        if self.is_written_whole(cell) {
            return None;
        }
        self.shadow(cell).map_or(Some(bytes.clone()), |shadow| shadow.unwritten(bytes))
    }

    #[inline(always)]
    pub fn get(&self, cell: u32) -> Contents<'p> {
        match self.cells.get(cell).map(|cell| &cell.contents) {
            None | Some(Contents::Unwritten) => match self.initial(cell) {
                Initial::Unwritten => Contents::Unwritten,
                Initial::Unknown => Contents::Unknown,
                Initial::Page(page) => Contents::Known(Cow::Borrowed(page)),
                Initial::Padding(page) => page.clone().into(),
            },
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
                self.put_part(cell, to.clone(), (page, from.clone()), math);
            }
            // The read has been reported, and the run fails.
            Contents::Unwritten => {}
            contents => self.set(cell, contents),
        }
    }

    #[inline(never)]
    fn put_part(
        &mut self,
        cell: u32,
        to: Range<u32>,
        (page, from): (Cow<'p, Page>, Range<u32>),
        math: &mut MathPool<'_>,
    ) {
        let source = &math.force(&page)[from.start as usize..from.end as usize];
        if let Some(bytes) = self.bytes_mut(cell, math) {
            bytes[to.start as usize..to.end as usize].copy_from_slice(source);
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
                is_read_only: false,
                is_in_dram: false,
                cells: Cells::new(buffer.depth),
                tensor: None,
            })
            .collect();
        let first_tensor = areas.len();
        for (index, tensor) in placed.tensors.iter().enumerate() {
            let layout @ &Layout { format, page_bytes, .. } = tensor.raw.layout();
            let slots = layout.shard_map().map(|map| {
                let pages = map.shards().flat_map(|shard| (0..map.slots()).map(move |slot| shard.page_in(slot)));
                (pages.collect::<Vec<_>>(), padding::page(layout, start.padding))
            });
            let slots_or_pages = slots.as_ref().map_or(layout.page_count(), |(slots, _)| slots.len() as u32);
            let tensor =
                TensorArea { access: tensor.access, before: start.tensors.map(|tensors| &tensors[index]), slots };
            areas.push(Area {
                format,
                page_bytes,
                elements: layout.page_shape.elements(),
                is_read_only: tensor.access == Access::Input,
                is_in_dram: layout.placement == Placement::Dram,
                cells: Cells::new(slots_or_pages),
                tensor: Some(Box::new(tensor)),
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

    /// [`Area::is_written_whole`] for each page of a run.
    #[inline(always)]
    pub fn is_written_whole(&self, run: &Run) -> bool {
        let area = &self.areas[run.area as usize];
        for cell in run.cells() {
            if !area.is_written_whole(cell) {
                return false;
            }
        }
        true
    }

    /// The pages of a run, as they are now.
    pub fn gather(&self, run: &Run) -> impl Iterator<Item = Contents<'p>> + use<'_, 'p> {
        let area = &self.areas[run.area as usize];
        run.cells().map(|cell| area.get(cell))
    }

    /// Writes page number `index` of what was gathered from `from` to its place in `to`.
    #[inline(always)]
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
            let tensor = area.tensor.as_ref().filter(|_| !area.is_read_only)?;
            let (before, is_all_new) = (tensor.before?, tensor.access == Access::Output);
            let mut pages = if is_all_new { PageList::default() } else { before.clone() };
            for (cell, Cell { contents, .. }) in std::mem::replace(&mut area.cells, Cells::new(0)).into_numbered() {
                if let (Some(index), Contents::Known(page)) = (area.tensor_page(cell), contents) {
                    pages.set(index, page.into_owned());
                }
            }
            Some(pages)
        };
        self.areas.into_iter().skip(self.first_tensor).map(written).collect()
    }
}
