//! The pages of one tensor.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::bits::Bits;
use super::page::Page;

const CHUNK: usize = 256;

type Chunk = [Option<Page>; CHUNK];

/// For each page that was written in part, the elements that were not.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Gaps(Arc<BTreeMap<u32, Arc<Bits>>>);

impl Gaps {
    /// About the memory that they take.
    pub fn bytes(&self) -> usize {
        self.0.values().map(|bits| size_of::<Bits>() + size_of_val(bits.words())).sum()
    }
}

/// The pages of a tensor by number. Pages that were never written take no room, and a clone shares the others.
#[derive(Clone, Debug, Default)]
pub(crate) struct PageList {
    chunks: Vec<Option<Arc<Chunk>>>,
    /// The pages that are there.
    count: u32,
    gaps: Gaps,
}

impl PageList {
    /// `count` pages that share the bytes of one.
    pub fn repeat(page: &Page, count: u32) -> Self {
        let whole = Arc::new(std::array::from_fn(|_| Some(page.clone())));
        let mut list = Self { chunks: vec![Some(whole); count as usize / CHUNK], ..Self::default() };
        list.count = count - count % CHUNK as u32;
        for index in list.count..count {
            list.set(index, page.clone());
        }
        list
    }

    /// The page, unless it was never written.
    pub fn get(&self, index: u32) -> Option<&Page> {
        self.chunks.get(index as usize / CHUNK)?.as_ref()?[index as usize % CHUNK].as_ref()
    }

    pub fn set(&mut self, index: u32, page: Page) {
        let chunk = index as usize / CHUNK;
        if chunk >= self.chunks.len() {
            self.chunks.resize(chunk + 1, None);
        }
        let chunk = self.chunks[chunk].get_or_insert_with(|| Arc::new([const { None }; CHUNK]));
        let old = Arc::make_mut(chunk)[index as usize % CHUNK].replace(page);
        self.count += u32::from(old.is_none());
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether it has every element of `count` pages.
    pub fn is_whole(&self, count: u32) -> bool {
        self.count == count && self.gaps.0.is_empty()
    }

    /// The elements of a page that nothing wrote, if it was written in part.
    pub fn gaps(&self, index: u32) -> Option<&Bits> {
        self.gaps.0.get(&index).map(Arc::as_ref)
    }

    /// The first page that was written in part, with the elements that were not.
    pub fn first_gaps(&self) -> Option<(u32, &Bits)> {
        self.gaps.0.first_key_value().map(|(index, gaps)| (*index, gaps.as_ref()))
    }

    pub fn set_gaps(&mut self, index: u32, gaps: Option<Bits>) {
        if let Some(gaps) = gaps {
            Arc::make_mut(&mut self.gaps.0).insert(index, Arc::new(gaps));
        } else if self.gaps.0.contains_key(&index) {
            Arc::make_mut(&mut self.gaps.0).remove(&index);
        }
    }

    pub fn all_gaps(&self) -> Gaps {
        self.gaps.clone()
    }

    pub fn set_all_gaps(&mut self, gaps: Gaps) {
        self.gaps = gaps;
    }

    /// Hashes which elements of `count` pages it has, and not their values.
    pub fn hash_written(&self, count: u32, hasher: &mut impl Hasher) {
        (self.count, &self.gaps).hash(hasher);
        if self.count != count {
            for (index, _) in self.written() {
                index.hash(hasher);
            }
        }
    }

    /// Drops its last chunk, and returns the pages of that unless another list has it too.
    pub(super) fn pop_chunk(&mut self) -> Option<Vec<Page>> {
        Some(self.chunks.pop()?.and_then(Arc::into_inner).into_iter().flatten().flatten().collect())
    }

    /// The pages that were written, in order.
    pub fn written(&self) -> impl Iterator<Item = (u32, &Page)> {
        let chunks = self.chunks.iter().enumerate().filter_map(|(index, chunk)| Some((index, chunk.as_ref()?)));
        chunks
            .flat_map(|(index, chunk)| ((index * CHUNK) as u32..).zip(chunk.iter()))
            .filter_map(|(index, page)| Some((index, page.as_ref()?)))
    }
}

impl FromIterator<Page> for PageList {
    fn from_iter<I: IntoIterator<Item = Page>>(pages: I) -> Self {
        let mut list = Self::default();
        for (index, page) in (0..).zip(pages) {
            list.set(index, page);
        }
        list
    }
}
