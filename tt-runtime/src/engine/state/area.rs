//! The pages of one buffer on one core, or of one tensor, during a run. Each has its shadow and its garbage.

use std::borrow::Cow;
use std::ops::Range;

use tt_kernel_ir::DataFormat;
use tt_kernel_ir::ir::Access;

use super::cells::Cells;
use super::contents::{Contents, DatumId, Element};
use super::start::Start;
use crate::garbage::{Origin, PageMarks, Source};
use crate::launch::{PlacedBuffer, PlacedTensor};
use crate::math::MathPool;
use crate::memory::{Bits, Layout, Page, PageList, Placement, padding};
use crate::order::Shadow;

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
pub(crate) struct Cell<'p> {
    /// Unless the run has written it, the page holds what its area began with.
    contents: Contents<'p>,
    marks: PageMarks,
    age: Age,
    pub shadow: Shadow,
}

pub(crate) struct Area<'p> {
    /// Its own number.
    number: u32,
    pub format: DataFormat,
    pub page_bytes: u32,
    /// The elements in a page.
    pub elements: u32,
    /// Whether no kernel can write it.
    pub is_read_only: bool,
    /// Whether its accesses are recorded, to find races.
    pub has_shadow: bool,
    pub is_in_dram: bool,
    /// Whether it is read-only, and no page of it holds garbage.
    pub is_clean: bool,
    /// Those of a sharded tensor are its slots, shard by shard.
    cells: Cells<Cell<'p>>,
    tensor: Option<Box<TensorArea<'p>>>,
}

struct TensorArea<'p> {
    index: usize,
    layout: &'p Layout,
    access: Access,
    has_data: bool,
    /// What it held. `verify` takes a tensor with nothing in it for a stand-in, of which every page is written.
    before: Option<&'p PageList>,
    /// For a sharded tensor, the page in each slot, and what a slot with none holds.
    slots: Option<(Vec<Option<u32>>, Page)>,
    /// The padding of each shape of page that has been read.
    padding: Vec<([usize; 2], PageMarks)>,
}

impl TensorArea<'_> {
    #[inline(always)]
    fn page(&self, cell: u32) -> Option<u32> {
        self.slots.as_ref().map_or(Some(cell), |(slots, _)| slots[cell as usize])
    }

    /// Whether a page of it holds nothing that this launch may read.
    fn lacks(&self, page: u32) -> bool {
        self.access == Access::Output || self.before.is_some_and(|before| before.get(page).is_none())
    }

    fn padding(&mut self, area: u32, page: Option<u32>) -> PageMarks {
        let size = page.map_or([0, 0], |page| self.layout.filled_size(page));
        if let Some((_, marks)) = self.padding.iter().find(|(known, _)| *known == size) {
            return marks.clone();
        }
        let marks = PageMarks::new(Source::Padding { area }, padding::elements(self.layout, page));
        self.padding.push((size, marks.clone()));
        marks
    }
}

impl<'p> Area<'p> {
    pub fn of_buffer(number: u32, buffer: &PlacedBuffer) -> Self {
        Self {
            number,
            format: buffer.format,
            page_bytes: buffer.page_bytes,
            elements: buffer.shape.elements(),
            is_read_only: false,
            has_shadow: true,
            is_in_dram: false,
            is_clean: false,
            cells: Cells::new(buffer.depth),
            tensor: None,
        }
    }

    pub fn of_tensor(number: u32, index: usize, tensor: &PlacedTensor<'p>, start: Start<'p>) -> Self {
        let layout = tensor.raw.layout();
        let slots = layout.shard_map().map(|map| {
            let pages = map.shards().flat_map(|shard| (0..map.slots()).map(move |slot| shard.page_in(slot)));
            (pages.collect::<Vec<_>>(), padding::page(layout, start.padding))
        });
        let cells = slots.as_ref().map_or(layout.page_count(), |(slots, _)| slots.len() as u32);
        let before = Some(&start.tensors[index]).filter(|pages| start.has_data || !pages.is_empty());
        let is_whole = before.is_none_or(|pages| pages.is_whole(layout.page_count()));
        let is_read_only = tensor.access == Access::Input;
        let access = tensor.access;
        Self {
            number,
            format: layout.format,
            page_bytes: layout.page_bytes,
            elements: layout.page_shape.elements(),
            is_read_only,
            has_shadow: !is_read_only,
            is_in_dram: layout.placement == Placement::Dram,
            is_clean: is_read_only && is_whole && !layout.has_padding() && cells == layout.page_count(),
            cells: Cells::new(cells),
            tensor: Some(Box::new(TensorArea {
                index,
                layout,
                access,
                has_data: start.has_data,
                before,
                slots,
                padding: Vec::new(),
            })),
        }
    }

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
        self.tensor.as_ref().map_or(Some(cell), |tensor| tensor.page(cell))
    }

    /// The bytes of an element. Those of a block format are never addressed, and count as one.
    pub fn element_bytes(&self) -> u32 {
        self.format.element_bytes().unwrap_or(1)
    }

    /// The elements in some bytes of a page.
    pub fn elements_in(&self, bytes: &Range<u32>) -> Range<u32> {
        self.format.element_bytes().map_or(0..self.elements, |size| bytes.start / size..bytes.end / size)
    }

    /// Whether a page of an output has elements that the run has not written. Padding need not be written.
    pub fn has_gaps(&self, cell: u32) -> bool {
        let has_gap = |cell: &Cell<'_>| cell.marks.layers().iter().any(|(origin, _)| origin.is_gap());
        self.cells.get(cell).is_none_or(|cell| cell.age == Age::Initial || has_gap(cell))
    }

    #[inline(always)]
    pub fn get(&self, cell: u32) -> Contents<'p> {
        match self.cells.get(cell).map(|cell| &cell.contents) {
            None | Some(Contents::Unwritten) => self.initial(cell),
            Some(contents) => contents.clone(),
        }
    }

    #[inline(always)]
    fn initial(&self, cell: u32) -> Contents<'p> {
        let Some(tensor) = self.tensor.as_ref().filter(|tensor| tensor.access != Access::Output) else {
            return Contents::Unwritten;
        };
        let Some(before) = tensor.before.filter(|_| tensor.has_data) else {
            return Contents::Unknown(Some(DatumId::new(tensor.index, u64::from(cell) * u64::from(self.elements))));
        };
        match (tensor.page(cell), &tensor.slots) {
            (Some(page), _) => {
                before.get(page).map_or(Contents::Unwritten, |page| Contents::Known(Cow::Borrowed(page)))
            }
            (None, Some((_, padding))) => padding.clone().into(),
            (None, None) => Contents::Unwritten,
        }
    }

    #[inline(always)]
    pub fn set(&mut self, cell: u32, contents: Contents<'p>) {
        self.cell(cell).contents = contents;
    }

    /// The contents of a cell, to change part of them.
    fn contents_mut(&mut self, cell: u32) -> &mut Contents<'p> {
        if matches!(self.cell(cell).contents, Contents::Unwritten) {
            let contents = match self.initial(cell) {
                Contents::Unwritten => Page::zeroed(self.page_bytes).into(),
                initial => initial,
            };
            self.set(cell, contents);
        }
        &mut self.cell(cell).contents
    }

    /// Sets some elements of a cell in a run without data. `element` is given the index of each among them.
    fn set_elements(&mut self, cell: u32, elements: Range<u32>, element: impl Fn(u32) -> Element) {
        // DRAM is too large to follow element by element.
        if self.is_in_dram {
            return self.set(cell, Contents::Unknown(None));
        }
        let (len, size) = (self.elements, self.element_bytes());
        let all = self.contents_mut(cell).elements_mut(len, size);
        for (index, target) in (0..).zip(&mut all[elements.start as usize..elements.end as usize]) {
            *target = element(index);
        }
    }

    /// Stores one value in some bytes of a cell.
    pub fn fill(&mut self, cell: u32, bytes: &Range<u32>, value: Element, math: &mut MathPool<'_>) {
        if bytes.len() == self.page_bytes as usize {
            let blank =
                if value.bits().is_some() { Page::zeroed(self.page_bytes).into() } else { Contents::Unknown(None) };
            self.set(cell, blank);
        }
        if bytes.len() == self.page_bytes as usize && value.bits().is_none_or(|bits| bits == 0) {
            return;
        }
        let size = self.element_bytes() as usize;
        match (self.contents_mut(cell), value.bits()) {
            (Contents::Known(page), Some(bits)) => {
                math.force(page);
                let bytes = &mut page.to_mut().make_mut()[bytes.start as usize..bytes.end as usize];
                bytes.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(&bits.to_le_bytes()[..size]));
            }
            (Contents::Unknown(None), None) => {}
            _ => self.set_elements(cell, self.elements_in(bytes), |_| value),
        }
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
            // Its marks say that it is garbage, so any bytes will do.
            Contents::Unwritten => {}
            _ if whole && to.len() == self.page_bytes as usize => self.set(cell, source),
            _ => self.put_part(cell, to.clone(), (source, from.clone()), math),
        }
    }

    #[inline(never)]
    fn put_part(
        &mut self,
        cell: u32,
        to: Range<u32>,
        (source, from): (Contents<'p>, Range<u32>),
        math: &mut MathPool<'_>,
    ) {
        match (self.contents_mut(cell), source) {
            (Contents::Known(page), Contents::Known(source)) => {
                let (from, to) = (from.start as usize..from.end as usize, to.start as usize..to.end as usize);
                if std::ptr::eq(math.force(&source), math.force(page)) {
                    // While the source shares the page, changing it would copy all of it.
                    drop(source);
                    page.to_mut().make_mut().copy_within(from, to.start);
                } else {
                    page.to_mut().make_mut()[to].copy_from_slice(&source.bytes()[from]);
                }
            }
            (Contents::Unknown(None), Contents::Unknown(None)) => {}
            (_, source) => {
                let size = self.element_bytes();
                self.set_elements(cell, self.elements_in(&to), |index| source.element(from.start / size + index, size));
            }
        }
    }

    /// Whether a cell is a page of a tensor of which nothing at all has been written.
    pub fn is_missing(&self, cell: u32) -> bool {
        let lacks = |tensor: &TensorArea<'_>| tensor.page(cell).is_some_and(|page| tensor.lacks(page));
        self.tensor.as_deref().is_some_and(lacks) && self.cells.get(cell).is_none_or(|cell| cell.age == Age::Initial)
    }

    /// The garbage in a cell.
    #[inline(always)]
    pub fn marks(&mut self, cell: u32) -> PageMarks {
        if self.is_clean {
            return PageMarks::default();
        }
        match self.cells.get(cell) {
            Some(Cell { marks, age: Age::Marked, .. }) => marks.clone(),
            _ if self.tensor.is_some() => self.initial_marks(cell),
            _ => self.marks_mut(cell).clone(),
        }
    }

    #[inline(never)]
    fn initial_marks(&mut self, cell: u32) -> PageMarks {
        let (area, elements) = (self.number, self.elements);
        let unwritten = Source::Unwritten { area, cell };
        let Some(tensor) = self.tensor.as_deref_mut() else { return PageMarks::new(unwritten, Bits::all(elements)) };
        let page = tensor.page(cell);
        let mut marks = tensor.padding(area, page);
        let gaps = match page {
            Some(page) if tensor.lacks(page) => Some(Bits::all(elements)),
            _ => tensor.before.zip(page).and_then(|(before, page)| before.gaps(page)).cloned(),
        };
        if let Some(gaps) = gaps {
            marks.add(Origin::new(unwritten), gaps);
        }
        marks
    }

    /// The garbage in a cell, to change part of it.
    #[inline(never)]
    pub fn marks_mut(&mut self, cell: u32) -> &mut PageMarks {
        match self.cell(cell).age {
            Age::Initial => self.cell(cell).marks = self.initial_marks(cell),
            Age::Marked => {}
            Age::Popped => {
                let stale = Origin::new(Source::Stale { area: self.number, cell });
                let all = Bits::all(self.elements);
                self.cell(cell).marks.add(stale, all);
            }
        }
        let cell = self.cell(cell);
        cell.age = Age::Marked;
        &mut cell.marks
    }

    /// Gives a cell the garbage of a page that overwrites all of it.
    #[inline(always)]
    pub fn set_marks(&mut self, cell: u32, marks: PageMarks) {
        let cell = self.cell(cell);
        cell.marks = marks;
        cell.age = Age::Marked;
    }

    /// Clears the garbage of some bytes of a cell, which are overwritten.
    pub fn clear_marks(&mut self, cell: u32, bytes: &Range<u32>) {
        if bytes.len() == self.page_bytes as usize {
            return self.set_marks(cell, PageMarks::default());
        }
        let elements = self.elements_in(bytes);
        self.marks_mut(cell).remove(elements);
    }

    /// Makes garbage of the pages in some slots.
    #[inline(always)]
    pub fn pop(&mut self, slots: Range<u32>) {
        for slot in slots {
            if let Some(cell @ Cell { age: Age::Marked, .. }) = self.cells.get_mut(slot) {
                cell.age = Age::Popped;
            }
        }
    }

    /// Makes what a popped page left in some bytes of a slot count as data.
    pub fn keep(&mut self, slot: u32, bytes: &Range<u32>) {
        let elements = self.elements_in(bytes);
        self.marks_mut(slot).keep_leftovers(elements);
    }

    /// The cells that hold garbage that the run has moved or partly overwritten.
    pub fn marked(&self) -> impl Iterator<Item = (u32, &PageMarks)> {
        self.cells.numbered().filter(|(_, cell)| !cell.marks.is_empty()).map(|(index, cell)| (index, &cell.marks))
    }

    /// The new contents of a tensor that kernels can write.
    pub fn into_pages(self) -> Option<PageList> {
        let tensor = self.tensor.filter(|tensor| tensor.has_data && tensor.access != Access::Input)?;
        let mut pages = if tensor.access == Access::Output { PageList::default() } else { tensor.before?.clone() };
        for (cell, Cell { contents, marks, age, .. }) in self.cells.into_numbered() {
            let Some(index) = tensor.page(cell).filter(|_| age != Age::Initial) else { continue };
            if let Contents::Known(page) = contents {
                pages.set(index, page.into_owned());
            }
            let gaps = marks.layers().iter().find(|(origin, _)| origin.is_gap());
            pages.set_gaps(index, gaps.map(|(_, bits)| bits.clone()));
        }
        Some(pages)
    }
}
