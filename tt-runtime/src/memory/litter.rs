//! Pages that a launch has overwritten, which the next one packs to.
//!
//! Freeing them and allocating new ones would take a fifth of a light launch.

use super::page::{Blank, Page};
use super::page_list::PageList;

#[derive(Default)]
pub(crate) struct Litter {
    lists: Vec<PageList>,
    /// The next to be used.
    pages: Vec<Page>,
}

impl Litter {
    pub fn new(lists: Vec<PageList>) -> Self {
        Self { lists, pages: Vec::new() }
    }

    /// A page to fill. Each call uses or frees an old one, so old and new pages do not add up.
    #[inline]
    pub fn blank(&mut self) -> Blank {
        if self.pages.is_empty() && !self.lists.is_empty() {
            self.refill();
        }
        self.pages.pop().and_then(Page::recycle).unwrap_or_else(Blank::new)
    }

    #[inline(never)]
    fn refill(&mut self) {
        while self.pages.is_empty()
            && let Some(list) = self.lists.last_mut()
        {
            if !list.give_up_some(&mut self.pages) {
                self.lists.pop();
            }
        }
        // Fetched into the host's cache together, their misses overlap.
        for page in &self.pages {
            std::hint::black_box(page.is_ready());
        }
    }
}
