//! The last write to each byte of a page, and the reads since.

use std::ops::Range;

use smallvec::SmallVec;

use super::channel::{Access, ChannelId, Channels};
use super::clock::Clock;

/// What is known to come before a new access.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub channels: &'a Channels,
    /// That of the thread that makes the access.
    pub clock: &'a Clock,
    /// The access's own channel, if the memory takes that channel's transfers in order.
    pub queue: Option<ChannelId>,
}

impl Order<'_> {
    #[inline(always)]
    fn is_over(self, earlier: &Access) -> bool {
        self.channels.is_before(earlier, self.clock) || self.queue.is_some() && earlier.channel() == self.queue
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct History {
    write: Option<Access>,
    /// Only those that no later read is known to follow.
    reads: SmallVec<[Access; 1]>,
}

/// The history of a page: one for all of it, until an access to part of it splits it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shadow {
    whole: History,
    /// If not empty, the histories of consecutive parts, each with the byte at which it ends.
    parts: Vec<(u32, History)>,
}

impl History {
    /// Adds an access, or returns an earlier one that conflicts with it and is not over.
    #[inline(always)]
    fn record(&mut self, access: Access, order: Order<'_>) -> Result<(), Access> {
        if let Some(write) = &self.write
            && !order.is_over(write)
        {
            return Err(*write);
        }
        if access.kind.writes() {
            for read in &self.reads {
                if !order.is_over(read) {
                    return Err(*read);
                }
            }
            self.write = Some(access);
            self.reads.clear();
        } else if self.reads.is_empty() {
            self.reads.push(access);
        } else {
            self.add_read(access, order);
        }
        Ok(())
    }

    #[inline(never)]
    fn add_read(&mut self, access: Access, order: Order<'_>) {
        self.reads
            .retain(|read| !(order.is_over(read) || read.channel().is_some() && read.channel() == access.channel()));
        self.reads.push(access);
    }
}

impl Shadow {
    /// Adds an access to `bytes` of a page of `size` bytes, or returns an earlier one that races with it.
    #[inline(always)]
    pub fn record(&mut self, bytes: Range<u32>, size: u32, access: Access, order: Order<'_>) -> Result<(), Access> {
        if self.parts.is_empty() && bytes.end - bytes.start == size {
            return self.whole.record(access, order);
        }
        self.record_part(bytes, size, access, order)
    }

    #[inline(never)]
    fn record_part(&mut self, bytes: Range<u32>, size: u32, access: Access, order: Order<'_>) -> Result<(), Access> {
        if self.parts.is_empty() {
            self.parts.push((size, std::mem::take(&mut self.whole)));
        }
        let (first, end) = (self.split_at(bytes.start), self.split_at(bytes.end));
        self.parts[first..end].iter_mut().try_for_each(|(_, history)| history.record(access, order))?;
        // Joining equal neighbours keeps a run of stores, or a page that is written whole again, to one part.
        for index in (first.max(1)..=end.min(self.parts.len() - 1)).rev() {
            if self.parts[index - 1].1 == self.parts[index].1 {
                self.parts.remove(index - 1);
            }
        }
        if let [(_, history)] = &mut self.parts[..] {
            self.whole = std::mem::take(history);
            self.parts.clear();
        }
        Ok(())
    }

    /// Makes a part start at `byte`, and returns its index.
    fn split_at(&mut self, byte: u32) -> usize {
        let index = self.parts.partition_point(|(end, _)| *end <= byte);
        let start = index.checked_sub(1).map_or(0, |before| self.parts[before].0);
        if start == byte {
            return index;
        }
        self.parts.insert(index, (byte, self.parts[index].1.clone()));
        index + 1
    }

    /// Whether it is written, and has one history for all of it.
    #[inline(always)]
    pub fn is_written_whole(&self) -> bool {
        self.whole.write.is_some()
    }

    /// The first run of `bytes` that nothing has written.
    #[inline]
    pub fn unwritten(&self, bytes: Range<u32>) -> Option<Range<u32>> {
        if self.parts.is_empty() {
            return self.whole.write.is_none().then_some(bytes);
        }
        let first = self.parts.partition_point(|(end, _)| *end <= bytes.start);
        let mut start = bytes.start;
        for (end, history) in &self.parts[first..] {
            if start >= bytes.end {
                break;
            } else if history.write.is_none() {
                return Some(start..bytes.end.min(*end));
            }
            start = *end;
        }
        None
    }

    /// Every access that the page remembers.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        let histories = [&self.whole].into_iter().chain(self.parts.iter().map(|(_, history)| history));
        histories.flat_map(|history| history.write.iter().chain(&history.reads))
    }
}
