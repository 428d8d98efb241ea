//! Pages that a launch has overwritten, which the next one packs to.
//!
//! Freeing them and allocating new ones would take a fifth of a light launch.

use super::page::{Blank, Page};
use super::page_list::PageList;

#[derive(Default)]
pub(crate) struct RecycledPages {
    lists: Vec<PageList>,
    /// The next to be used.
    ready: Vec<(Page, Blank)>,
}

impl RecycledPages {
    pub fn new(lists: Vec<PageList>) -> Self {
        Self { lists, ready: Vec::new() }
    }

    /// A pending page, and the blank that fills it. It is new only when the old ones are gone.
    #[inline]
    pub fn pending_page(&mut self) -> (Page, Blank) {
        while self.ready.is_empty() && !self.lists.is_empty() {
            self.recycle_chunk();
        }
        self.ready.pop().unwrap_or_else(Page::pending)
    }

    #[inline(never)]
    fn recycle_chunk(&mut self) {
        let Some(pages) = self.lists.last_mut().and_then(PageList::pop_chunk) else {
            self.lists.pop();
            return;
        };
        // Fetched into the host's cache together, their misses overlap.
        for page in &pages {
            std::hint::black_box(page.is_ready());
        }
        self.ready.extend(pages.into_iter().filter_map(Page::recycle));
    }
}
