//! Address space that is handed out in lock-step: an allocation takes the same range in every bank.

mod gaps;

use std::collections::HashMap;
use std::ops::Range;

use self::gaps::Gaps;

/// The end of the address space that an allocator fills first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    BottomUp,
    TopDown,
}

/// A first-fit allocator for one bank, which stands for all of them.
///
/// It works in offsets, which count from the end that it fills first.
#[derive(Debug)]
pub(crate) struct Allocator {
    space: Range<u64>,
    alignment: u64,
    fill: Fill,
    gaps: Gaps,
    /// The offsets of the block at each address.
    taken: HashMap<u64, Range<u64>>,
    taken_bytes: u64,
}

impl Allocator {
    /// Both ends of `space` must be aligned.
    pub fn new(space: Range<u64>, alignment: u64, fill: Fill) -> Self {
        let gaps = Gaps::new(space.end - space.start);
        Self { space, alignment, fill, gaps, taken: HashMap::new(), taken_bytes: 0 }
    }

    /// The address of `bytes` bytes, unless no gap is that large.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        Self::allocate_together(&mut [self], bytes)
    }

    /// Takes `bytes` bytes at the first address where all of these allocators, which cover one space, have room.
    pub fn allocate_together(allocators: &mut [&mut Self], bytes: u64) -> Option<u64> {
        let first = allocators.first()?;
        let bytes = bytes.max(1).checked_next_multiple_of(first.alignment)?;
        let mut offset = 0;
        // Each in turn moves the offset on to its next fit, until all in a row have accepted it.
        let mut accepted = 0;
        for allocator in allocators.iter().cycle() {
            let fit = allocator.gaps.first_fit(offset, bytes)?;
            accepted = if fit == offset { accepted + 1 } else { 1 };
            offset = fit;
            if accepted == allocators.len() {
                break;
            }
        }
        let block = offset..offset + bytes;
        let address = match first.fill {
            Fill::BottomUp => first.space.start + block.start,
            Fill::TopDown => first.space.end - block.end,
        };
        for allocator in allocators {
            allocator.take(address, block.clone());
        }
        Some(address)
    }

    /// Takes `bytes` bytes at `address`, if they are free and aligned.
    pub fn allocate_at(&mut self, address: u64, bytes: u64) -> bool {
        let bytes = bytes.max(1).next_multiple_of(self.alignment);
        if !self.space.contains(&address) || !address.is_multiple_of(self.alignment) || bytes > self.space.end - address
        {
            return false;
        }
        let offset = match self.fill {
            Fill::BottomUp => address - self.space.start,
            Fill::TopDown => self.space.end - address - bytes,
        };
        let is_free = self.gaps.at_or_before(offset).is_some_and(|gap| offset + bytes <= gap.end);
        if is_free {
            self.take(address, offset..offset + bytes);
        }
        is_free
    }

    fn take(&mut self, address: u64, block: Range<u64>) {
        self.taken_bytes += block.end - block.start;
        self.gaps.take(block.clone());
        self.taken.insert(address, block);
    }

    pub fn free(&mut self, address: u64) {
        if let Some(block) = self.taken.remove(&address) {
            self.taken_bytes -= block.end - block.start;
            self.gaps.give(block);
        }
    }

    pub fn capacity(&self) -> u64 {
        self.space.end - self.space.start
    }

    pub fn free_bytes(&self) -> u64 {
        self.capacity() - self.taken_bytes
    }

    pub fn largest_gap(&self) -> u64 {
        self.gaps.longest()
    }

    /// The free addresses below every allocation.
    pub fn bottom_gap(&self) -> Range<u64> {
        let gap = match self.fill {
            Fill::BottomUp => self.gaps.at_or_before(0),
            Fill::TopDown => self.gaps.at_or_before(self.capacity()).filter(|gap| gap.end == self.capacity()),
        };
        self.space.start..self.space.start + gap.map_or(0, |gap| gap.end - gap.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_given_address_must_be_free_and_aligned() {
        let mut down = Allocator::new(64..1024, 32, Fill::TopDown);
        assert!(down.allocate_at(512, 33));
        assert_eq!(down.bottom_gap(), 64..512);
        for (address, bytes) in [(480, 33), (544, 1), (592, 1), (32, 1), (992, 33), (1024, 1)] {
            assert!(!down.allocate_at(address, bytes), "{bytes} bytes at {address}");
        }
        assert!(down.allocate_at(480, 32) && down.allocate_at(576, 448));
        down.free(512);
        assert_eq!(down.allocate(64), Some(512));
    }

    #[test]
    fn each_end_fills_first() {
        let mut up = Allocator::new(64..1024, 32, Fill::BottomUp);
        assert_eq!([up.allocate(1), up.allocate(33), up.allocate(32)], [Some(64), Some(96), Some(160)]);
        let mut down = Allocator::new(64..1024, 32, Fill::TopDown);
        assert_eq!([down.allocate(1), down.allocate(33), down.allocate(u64::MAX)], [Some(992), Some(928), None]);
        assert_eq!(down.bottom_gap(), 64..928);
    }

    #[test]
    fn a_request_gets_the_first_place_that_fits() {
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
                let mut fits = (0..=64 - units).filter(|&at| owners[at..at + units].iter().all(Option::is_none));
                let first = if fill == Fill::BottomUp { fits.next() } else { fits.next_back() };
                let address = allocator.allocate(bytes);
                assert_eq!(address, first.map(|at| 32 + 32 * at as u64), "seed {seed}");
                if let Some(address) = address {
                    for owner in &mut owners[address as usize / 32 - 1..][..units] {
                        assert_eq!(owner.replace(address), None, "seed {seed}");
                    }
                }
                assert_eq!(allocator.free_bytes(), 32 * owners.iter().filter(|owner| owner.is_none()).count() as u64);
                let gaps: Vec<_> = owners.split(Option::is_some).map(|gap| 32 * gap.len() as u64).collect();
                assert_eq!(allocator.bottom_gap(), 32..32 + gaps[0]);
                assert_eq!(Some(allocator.largest_gap()), gaps.into_iter().max());
            }
        }
    }

    #[test]
    fn several_allocators_agree_on_the_first_place_that_all_have() {
        let [mut a, mut b] = [[0, 1, 4, 6, 7, 8], [1, 2, 4, 5, 7, 8]].map(|holes| {
            let mut allocator = Allocator::new(0..10, 1, Fill::BottomUp);
            while allocator.allocate(1).is_some() {}
            for hole in holes {
                allocator.free(hole);
            }
            allocator
        });
        let addresses = [2, 2, 1, 1, 1].map(|bytes| Allocator::allocate_together(&mut [&mut a, &mut b], bytes));
        assert_eq!(addresses, [Some(7), None, Some(1), Some(4), None]);
        assert_eq!([a.allocate(1), b.allocate(1)], [Some(0), Some(2)]);
    }

    /// A search through the blocks or the holes would take minutes.
    #[test]
    fn many_holes_do_not_slow_it() {
        const BLOCKS: u64 = 200_000;
        let mut allocator = Allocator::new(0..1 << 30, 32, Fill::BottomUp);
        for block in 0..BLOCKS {
            assert_eq!(allocator.allocate(32), Some(32 * block));
        }
        for block in (0..BLOCKS).step_by(2) {
            allocator.free(32 * block);
        }
        for block in 0..BLOCKS / 2 {
            assert_eq!(allocator.allocate(64), Some(32 * BLOCKS + 64 * block));
        }
    }
}
