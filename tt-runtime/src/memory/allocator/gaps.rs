//! The free ranges of an address space, indexed so that a search does not visit those that are too small.

use std::collections::BTreeMap;
use std::ops::Range;

/// Free ranges, no two of which touch.
#[derive(Debug)]
pub(super) struct Gaps {
    /// The end of the gap at each start.
    ends: BTreeMap<u64, u64>,
    lengths: Node,
    /// The starts that `lengths` covers.
    starts: Range<u64>,
}

/// A binary tree over a range of starts. Each child covers half of it, and exists only if a gap starts there.
#[derive(Debug, Default)]
struct Node {
    longest: u64,
    children: [Option<Box<Node>>; 2],
}

impl Gaps {
    /// All of `0..capacity`.
    pub fn new(capacity: u64) -> Self {
        let mut gaps = Self { ends: BTreeMap::new(), lengths: Node::default(), starts: 0..capacity };
        gaps.set(0..capacity);
        gaps
    }

    /// The lowest offset, from `from` on, at which `bytes` bytes are free.
    pub fn first_fit(&self, from: u64, bytes: u64) -> Option<u64> {
        if self.at_or_before(from).is_some_and(|gap| gap.end.saturating_sub(from) >= bytes) {
            return Some(from);
        }
        self.lengths.find(self.starts.clone(), from, bytes)
    }

    /// Takes a block that lies within one gap.
    pub fn take(&mut self, block: Range<u64>) {
        let gap = self.at_or_before(block.start).expect("the block is free");
        if block.end < gap.end {
            self.set(block.end..gap.end);
        }
        self.set(gap.start..block.start);
    }

    /// Gives a block back, and joins it with the gaps that it touches.
    pub fn give(&mut self, block: Range<u64>) {
        let before = self.at_or_before(block.start).filter(|gap| gap.end == block.start);
        let after = self.ends.get(&block.end).copied();
        self.set(before.map_or(block.start, |gap| gap.start)..after.unwrap_or(block.end));
        if after.is_some() {
            self.set(block.end..block.end);
        }
    }

    pub fn longest(&self) -> u64 {
        self.lengths.longest
    }

    /// The last gap that starts at or before `offset`.
    pub fn at_or_before(&self, offset: u64) -> Option<Range<u64>> {
        self.ends.range(..=offset).next_back().map(|(&start, &end)| start..end)
    }

    /// Replaces the gap with this start. An empty one removes it.
    fn set(&mut self, gap: Range<u64>) {
        if gap.is_empty() {
            self.ends.remove(&gap.start);
        } else {
            self.ends.insert(gap.start, gap.end);
        }
        self.lengths.set(self.starts.clone(), &gap);
    }
}

impl Node {
    fn set(&mut self, starts: Range<u64>, gap: &Range<u64>) {
        if starts.end - starts.start <= 1 {
            self.longest = gap.end - gap.start;
            return;
        }
        let [low, high] = halves(starts);
        let (side, half) = if low.contains(&gap.start) { (0, low) } else { (1, high) };
        self.children[side].get_or_insert_default().set(half, gap);
        self.children[side].take_if(|child| child.longest == 0);
        self.longest = self.children.iter().flatten().map(|child| child.longest).max().unwrap_or(0);
    }

    /// The first start, from `from` on, of a gap of at least `bytes` bytes.
    fn find(&self, starts: Range<u64>, from: u64, bytes: u64) -> Option<u64> {
        if self.longest < bytes || starts.end <= from {
            return None;
        }
        if starts.end - starts.start == 1 {
            return Some(starts.start);
        }
        self.children.iter().zip(halves(starts)).find_map(|(child, half)| child.as_ref()?.find(half, from, bytes))
    }
}

fn halves(range: Range<u64>) -> [Range<u64>; 2] {
    let middle = range.start.midpoint(range.end);
    [range.start..middle, middle..range.end]
}
