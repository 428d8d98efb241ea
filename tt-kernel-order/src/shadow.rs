//! The last write to each byte of a page, and the reads since.

use std::ops::Range;

use smallvec::SmallVec;

use crate::channel::{Access, AccessKind, ChannelId, Channels};
use crate::clock::Clock;

/// A larger page is split into blocks of this many bytes before it is split further, so that no list of parts is long.
const BLOCK: u32 = 4096;

/// What is known to come before a new access.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub channels: &'a Channels,
    /// That of the thread that makes the access.
    pub clock: &'a Clock,
    /// The access's own channel, if the memory takes that channel's transfers in order.
    pub queue: Option<ChannelId>,
    /// Whether the memory outlasts the launch. If not, the order of two writes matters only to a read.
    pub is_lasting: bool,
}

impl Order<'_> {
    #[inline(always)]
    fn is_over(self, earlier: &Access) -> bool {
        self.channels.is_before(earlier, self.clock) || self.queue.is_some() && earlier.channel() == self.queue
    }
}

/// Two accesses that nothing orders.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub earlier: Access,
    pub later: Access,
}

impl Conflict {
    /// Whether a kernel has met a transfer of its own. Two writes that can land in either order are a race instead,
    /// whoever makes them.
    pub fn lacks_barrier(&self) -> bool {
        let Self { earlier, later } = self;
        let are_both_remote = [earlier.kind, later.kind] == [AccessKind::Deliver; 2];
        earlier.thread == later.thread && earlier.kind.transfer_end().is_some() && !are_both_remote
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct History {
    write: Option<Access>,
    /// The reads since then that no later read is known to follow. Or else the earlier writes that it may not follow.
    others: SmallVec<[Access; 1]>,
    was_read: bool,
}

/// The history of a page: one for all of it, until an access to part of it splits it.
#[derive(Clone, Debug, Default)]
pub struct Shadow {
    whole: History,
    split: Option<Box<Split>>,
}

#[derive(Clone, Debug)]
enum Split {
    /// The histories of consecutive parts, each with the byte at which it ends.
    Parts(Vec<(u32, History)>),
    Blocks(Vec<Shadow>),
}

impl History {
    /// Adds an access, unless it conflicts with an earlier one.
    #[inline(always)]
    fn record(&mut self, access: Access, order: Order<'_>) -> Result<(), Conflict> {
        if let Some(write) = self.write
            && !order.is_over(&write)
        {
            return self.contest(write, access, order);
        }
        if access.kind.writes() {
            for other in &self.others {
                if !order.is_over(other) {
                    return self.contest(*other, access, order);
                }
            }
            self.write = Some(access);
            self.others.clear();
        } else if self.others.is_empty() {
            self.others.push(access);
            self.was_read = true;
        } else {
            return self.add_read(access, order);
        }
        Ok(())
    }

    /// Lets a write stand beside an unordered one while no read can tell them apart, as on a core that a multicast
    /// only passes through.
    #[cold]
    fn contest(&mut self, earlier: Access, later: Access, order: Order<'_>) -> Result<(), Conflict> {
        let is_remote = |access: &Access| matches!(access.kind, AccessKind::Deliver | AccessKind::Arrive);
        let lacks_barrier = earlier.thread == later.thread && !(is_remote(&earlier) && is_remote(&later));
        if order.is_lasting || self.was_read || !later.kind.writes() || lacks_barrier {
            return Err(Conflict { earlier, later });
        }
        self.others.extend(self.write.replace(later));
        self.others.retain(|other| !order.is_over(other));
        Ok(())
    }

    #[inline(never)]
    fn add_read(&mut self, access: Access, order: Order<'_>) -> Result<(), Conflict> {
        if let Some(later) = self.write.filter(|_| self.others[0].kind.writes()) {
            return Err(Conflict { earlier: self.others[0], later });
        }
        self.others
            .retain(|read| !(order.is_over(read) || read.channel().is_some() && read.channel() == access.channel()));
        self.others.push(access);
        Ok(())
    }
}

impl Shadow {
    /// Adds an access to `bytes` of a page of `size` bytes, unless it conflicts with an earlier one.
    #[inline(always)]
    pub fn record(&mut self, bytes: Range<u32>, size: u32, access: Access, order: Order<'_>) -> Result<(), Conflict> {
        if self.split.is_none() && bytes.end - bytes.start == size {
            return self.whole.record(access, order);
        }
        self.record_part(bytes, size, access, order)
    }

    #[inline(never)]
    fn record_part(&mut self, bytes: Range<u32>, size: u32, access: Access, order: Order<'_>) -> Result<(), Conflict> {
        let split = self.split.get_or_insert_with(|| {
            let whole = std::mem::take(&mut self.whole);
            Box::new(match size.div_ceil(BLOCK) {
                1 => Split::Parts(vec![(size, whole)]),
                blocks => Split::Blocks(vec![Self { whole, split: None }; blocks as usize]),
            })
        });
        match &mut **split {
            Split::Parts(parts) => {
                record_in_parts(parts, bytes, access, order)?;
                if let [(_, history)] = &mut parts[..] {
                    self.whole = std::mem::take(history);
                    self.split = None;
                }
            }
            Split::Blocks(blocks) => {
                for block in bytes.start / BLOCK..bytes.end.div_ceil(BLOCK) {
                    let start = block * BLOCK;
                    let within = bytes.start.saturating_sub(start)..(bytes.end - start).min(BLOCK);
                    blocks[block as usize].record(within, (size - start).min(BLOCK), access, order)?;
                }
            }
        }
        Ok(())
    }

    /// The last write to a byte.
    pub fn write_at(&self, byte: u32) -> Option<Access> {
        match self.split.as_deref() {
            None => self.whole.write,
            Some(Split::Parts(parts)) => parts.iter().find(|(end, _)| byte < *end)?.1.write,
            Some(Split::Blocks(blocks)) => blocks[(byte / BLOCK) as usize].write_at(byte % BLOCK),
        }
    }

    /// The first access that the page remembers for which `test` holds.
    pub fn find(&self, test: &impl Fn(&Access) -> bool) -> Option<Access> {
        let find = |history: &History| history.write.iter().chain(&history.others).copied().find(test);
        match self.split.as_deref() {
            None => find(&self.whole),
            Some(Split::Parts(parts)) => parts.iter().find_map(|(_, history)| find(history)),
            Some(Split::Blocks(blocks)) => blocks.iter().find_map(|block| block.find(test)),
        }
    }
}

fn record_in_parts(
    parts: &mut Vec<(u32, History)>,
    bytes: Range<u32>,
    access: Access,
    order: Order<'_>,
) -> Result<(), Conflict> {
    let first = split_at(parts, bytes.start);
    let end = split_at(parts, bytes.end);
    parts[first..end].iter_mut().try_for_each(|(_, history)| history.record(access, order))?;
    // Joining equal neighbours keeps a run of stores, or a page that is written whole again, to one part.
    for index in (first.max(1)..=end.min(parts.len() - 1)).rev() {
        if parts[index - 1].1 == parts[index].1 {
            parts.remove(index - 1);
        }
    }
    Ok(())
}

/// Makes a part start at `byte`, and returns its index.
fn split_at(parts: &mut Vec<(u32, History)>, byte: u32) -> usize {
    let index = parts.partition_point(|(end, _)| *end <= byte);
    let start = index.checked_sub(1).map_or(0, |before| parts[before].0);
    if start == byte {
        return index;
    }
    parts.insert(index, (byte, parts[index].1.clone()));
    index + 1
}
