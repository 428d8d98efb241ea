//! Address space that is handed out in lock-step: an allocation takes the same range in every bank.

use std::ops::Range;

/// The end of the address space that an allocator fills first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    BottomUp,
    TopDown,
}

/// A first-fit allocator for one bank, which stands for all of them.
#[derive(Debug)]
pub(crate) struct Allocator {
    space: Range<u64>,
    alignment: u64,
    fill: Fill,
    /// In order of address.
    taken: Vec<Range<u64>>,
}

impl Allocator {
    /// Both ends of `space` must be aligned.
    pub fn new(space: Range<u64>, alignment: u64, fill: Fill) -> Self {
        Self { space, alignment, fill, taken: Vec::new() }
    }

    /// The address of `bytes` bytes, unless no gap is that large.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let bytes = bytes.max(1).checked_next_multiple_of(self.alignment)?;
        let mut fitting = self.gaps().filter(|(_, gap)| gap.end - gap.start >= bytes);
        let (index, address) = match self.fill {
            Fill::BottomUp => fitting.next().map(|(index, gap)| (index, gap.start)),
            Fill::TopDown => fitting.next_back().map(|(index, gap)| (index, gap.end - bytes)),
        }?;
        drop(fitting);
        self.taken.insert(index, address..address + bytes);
        Some(address)
    }

    pub fn free(&mut self, address: u64) {
        self.taken.retain(|block| block.start != address);
    }

    pub fn capacity(&self) -> u64 {
        self.space.end - self.space.start
    }

    pub fn free_bytes(&self) -> u64 {
        self.gaps().map(|(_, gap)| gap.end - gap.start).sum()
    }

    pub fn largest_gap(&self) -> u64 {
        self.gaps().map(|(_, gap)| gap.end - gap.start).max().unwrap_or(0)
    }

    /// The free addresses below every allocation.
    pub fn bottom_gap(&self) -> Range<u64> {
        self.gap_before(0)
    }

    fn gap_before(&self, index: usize) -> Range<u64> {
        let start = index.checked_sub(1).map_or(self.space.start, |previous| self.taken[previous].end);
        start..self.taken.get(index).map_or(self.space.end, |block| block.start)
    }

    fn gaps(&self) -> impl DoubleEndedIterator<Item = (usize, Range<u64>)> {
        (0..=self.taken.len()).map(|index| (index, self.gap_before(index)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_fills_first() {
        let mut up = Allocator::new(64..1024, 32, Fill::BottomUp);
        assert_eq!([up.allocate(1), up.allocate(33), up.allocate(32)], [Some(64), Some(96), Some(160)]);
        let mut down = Allocator::new(64..1024, 32, Fill::TopDown);
        assert_eq!([down.allocate(1), down.allocate(33), down.allocate(u64::MAX)], [Some(992), Some(928), None]);
        assert_eq!(down.bottom_gap(), 64..928);
    }

    #[test]
    fn blocks_never_overlap_and_a_request_fails_only_without_a_gap() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let fill = if rng.bool() { Fill::BottomUp } else { Fill::TopDown };
            let mut allocator = Allocator::new(32..32 * 65, 32, fill);
            // The owner of each unit of 32 bytes.
            let mut owners = [None; 64];
            for _ in 0..200 {
                if let Some(address) = owners[rng.usize(..64)] {
                    allocator.free(address);
                    owners = owners.map(|owner| owner.filter(|&owner| owner != address));
                }
                let bytes = rng.u64(1..400);
                let units = bytes.div_ceil(32) as usize;
                let fits = owners.windows(units).any(|run| run.iter().all(Option::is_none));
                let address = allocator.allocate(bytes);
                assert_eq!(address.is_some(), fits, "seed {seed}");
                if let Some(address) = address {
                    assert_eq!(address % 32, 0);
                    for owner in &mut owners[address as usize / 32 - 1..][..units] {
                        assert_eq!(owner.replace(address), None, "seed {seed}");
                    }
                }
                assert_eq!(allocator.free_bytes(), 32 * owners.iter().filter(|owner| owner.is_none()).count() as u64);
            }
        }
    }
}
