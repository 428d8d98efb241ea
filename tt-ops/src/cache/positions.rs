//! Which tokens of which sequences a step of a decoder has.

use std::collections::HashSet;
use std::ops::Range;

use tt_runtime::{DataFormat, Result};

use crate::error::bad_shape;
use crate::{Context, Storage, Tensor};

/// The positions of the tokens in one step of a decoder. All layers can share them.
#[derive(Clone, Debug)]
pub struct Positions {
    ranges: Vec<Range<usize>>,
    /// The pages of each sequence, on the host and on the device.
    pages: Option<(Vec<Vec<u32>>, Tensor)>,
}

impl Positions {
    /// The new positions of each sequence, such as `0..7` for a prompt and then `7..8`. A range may be empty.
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self { ranges: ranges.into_iter().collect(), pages: None }
    }

    /// The new positions of the only sequence.
    pub fn single(range: Range<usize>) -> Self {
        Self::new(std::iter::once(range))
    }

    /// Gives each sequence a list of the cache's pages, whose rows must then be a multiple of 32.
    ///
    /// Sequences may share the pages of a common beginning.
    pub fn paged(self, context: &Context, pages: &[impl AsRef<[u32]>]) -> Result<Self> {
        let pages: Vec<Vec<u32>> = pages.iter().map(|list| list.as_ref().to_vec()).collect();
        if pages.len() != self.ranges.len() || pages.is_empty() {
            let message = format!("there are {} lists of pages for {} sequences", pages.len(), self.ranges.len());
            return bad_shape(message, "give one list for each sequence");
        }
        let width = pages.iter().map(Vec::len).fold(1, usize::max);
        let padded = pages.iter().flat_map(|list| list.iter().copied().chain(std::iter::repeat(0)).take(width));
        let storage = Storage::new(DataFormat::U32).row_major();
        let table = Tensor::from_slice(context, &padded.collect::<Vec<_>>(), [pages.len(), width], storage)?;
        Ok(Self { pages: Some((pages, table)), ..self })
    }

    /// The position of each token in order, as [`Rotation::new`](crate::Rotation::new) takes them.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.ranges.iter().cloned().flatten()
    }

    pub(super) fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub(super) fn table(&self) -> Option<&Tensor> {
        self.pages.as_ref().map(|(_, table)| table)
    }

    /// Fails unless a cache of this shape has room for all the sequences.
    pub(super) fn check(&self, cache: &[usize]) -> Result<()> {
        let (page_count, rows) = (cache[0], cache[2]);
        let lists = self.pages.as_ref().map(|(lists, _)| lists);
        if lists.is_none() && self.ranges.len() > page_count {
            let message = format!("there are {} sequences, and the cache has {page_count} pages", self.ranges.len());
            return bad_shape(message, "give the cache a page for each sequence");
        }
        if lists.is_some() && !rows.is_multiple_of(32) {
            return bad_shape(format!("the cache's pages have {rows} rows"), "make that a multiple of 32");
        }
        for (sequence, range) in self.ranges.iter().enumerate() {
            let list = lists.map(|lists| &lists[sequence]);
            if let Some(page) = list.into_iter().flatten().find(|&&page| page as usize >= page_count) {
                let message = format!("sequence {sequence} is given page {page}, and the cache has {page_count}");
                return bad_shape(message, "count the cache's pages from 0");
            }
            let room = rows * list.map_or(1, Vec::len);
            if range.end > room {
                let message = format!("sequence {sequence} has positions {range:?}, and room for {room}");
                return bad_shape(
                    message,
                    if list.is_some() { "give it another page" } else { "make the cache longer" },
                );
            }
        }
        Ok(())
    }

    /// The row of each token in a cache of this shape, counted through all pages and their padding.
    pub(super) fn slots(&self, cache: &[usize]) -> Result<Vec<u32>> {
        self.check(cache)?;
        let rows = cache[2];
        let mut slots = Vec::new();
        let mut taken = HashSet::new();
        for (sequence, range) in self.ranges.iter().enumerate() {
            for position in range.clone() {
                let page = self.pages.as_ref().map_or(sequence, |(lists, _)| lists[sequence][position / rows] as usize);
                let slot = page * rows.next_multiple_of(32) + position % rows;
                if !taken.insert(slot) {
                    let message = format!("two tokens would be stored in row {} of page {page}", position % rows);
                    return bad_shape(message, format!("give sequence {sequence} a page of its own there"));
                }
                slots.push(slot as u32);
            }
        }
        Ok(slots)
    }
}
