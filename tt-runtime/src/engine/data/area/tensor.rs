//! What a tensor holds when a run begins.

use std::borrow::Cow;

use tt_kernel_ir::ir::Access;

use crate::engine::address::AreaId;
use crate::engine::data::contents::{Contents, DatumId};
use crate::engine::setup::Start;
use crate::garbage::{GarbageOrigin, PageMarks, Source};
use crate::launch::TensorId;
use crate::memory::{Bits, Layout, Page, PageList, padding};
use crate::replay::PageName;

pub(super) struct TensorStart<'p> {
    pub id: TensorId,
    layout: &'p Layout,
    access: Access,
    has_data: bool,
    is_in_place: bool,
    /// What it held. `verify` takes a tensor with nothing in it for a stand-in, of which every page is written.
    before: Option<&'p PageList>,
    shards: Option<Shards>,
    /// The padding of each shape of page that has been read.
    padding: Vec<([usize; 2], PageMarks)>,
}

struct Shards {
    /// The page in each slot, shard by shard.
    pages: Vec<Option<u32>>,
    /// What a slot with none holds.
    filler: Page,
}

impl<'p> TensorStart<'p> {
    pub fn new(id: TensorId, layout: &'p Layout, access: Access, start: Start<'p>) -> Self {
        let shards = layout.shards().map(|map| Shards {
            pages: map.shards().flat_map(|shard| (0..map.slots()).map(move |slot| shard.page_in(slot))).collect(),
            filler: padding::page(layout, start.padding),
        });
        let before = Some(&start.tensors[id]).filter(|pages| start.is_in_place || !pages.is_empty());
        Self {
            id,
            layout,
            access,
            has_data: start.has_data,
            is_in_place: start.is_in_place,
            before,
            shards,
            padding: Vec::new(),
        }
    }

    pub fn cell_count(&self) -> u32 {
        self.shards.as_ref().map_or(self.layout.page_count(), |shards| shards.pages.len() as u32)
    }

    /// Whether it has no padding and no part that nothing wrote.
    pub fn is_all_data(&self) -> bool {
        let pages = self.layout.page_count();
        self.before.is_none_or(|before| before.is_whole(pages))
            && !self.layout.has_padding()
            && self.cell_count() == pages
    }

    /// The page in a cell, unless it is a slot of padding.
    #[inline(always)]
    pub fn page(&self, cell: u32) -> Option<u32> {
        self.shards.as_ref().map_or(Some(cell), |shards| shards.pages[cell as usize])
    }

    /// Whether a page of it holds nothing that this launch may read.
    pub fn lacks(&self, page: u32) -> bool {
        self.access == Access::Output || self.before.is_some_and(|before| before.get(page).is_none())
    }

    /// The bytes of a cell of `elements` elements.
    #[inline(always)]
    pub fn contents(&self, cell: u32, elements: u32) -> Contents<'p> {
        if self.access == Access::Output {
            return Contents::Unwritten;
        }
        let Some(before) = self.before.filter(|_| self.has_data) else {
            return Contents::Unknown(Some(DatumId::new(self.id, u64::from(cell) * u64::from(elements))));
        };
        let page = match &self.shards {
            None => cell,
            Some(shards) => match shards.pages[cell as usize] {
                Some(page) => page,
                None => return Contents::known(Cow::Owned(shards.filler.clone()), PageName::filler(self.id)),
            },
        };
        let name = PageName::initial(self.id, page);
        before.get(page).map_or(Contents::Unwritten, |page| Contents::known(Cow::Borrowed(page), name))
    }

    /// The garbage in a cell of `elements` elements.
    pub fn marks(&mut self, cell: u32, elements: u32) -> PageMarks {
        let page = self.page(cell);
        let mut marks = self.padding(page);
        let gaps = match page {
            Some(page) if self.lacks(page) => Some(Bits::all(elements)),
            Some(page) => self.before.and_then(|before| before.gaps(page)).cloned(),
            None => None,
        };
        if let Some(gaps) = gaps {
            marks.add(GarbageOrigin::new(Source::Unwritten { area: AreaId::Tensor(self.id), cell }), gaps);
        }
        marks
    }

    fn padding(&mut self, page: Option<u32>) -> PageMarks {
        let size = page.map_or([0, 0], |page| self.layout.filled_size(page));
        if let Some((_, marks)) = self.padding.iter().find(|(known, _)| *known == size) {
            return marks.clone();
        }
        let marks = PageMarks::new(Source::Padding { tensor: self.id }, padding::elements(self.layout, page));
        self.padding.push((size, marks.clone()));
        marks
    }

    /// The pages that a run's writes go on top of, unless it cannot have written any.
    pub fn pages_to_update(&self) -> Option<PageList> {
        match self.access {
            _ if !self.is_in_place => None,
            Access::Input => None,
            Access::Output => Some(PageList::default()),
            Access::InOut => self.before.cloned(),
        }
    }
}
