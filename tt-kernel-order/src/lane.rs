//! The increments of a semaphore, and what a wait for their sum proves.
//!
//! Each sender's increments land in order, so the state of a semaphore is one prefix of each sender's *lane*. A wait
//! bounds the sum of those prefixes. An amount of 2^31 or more counts down, so the bound may be from either side.

use std::ops::RangeInclusive;

use crate::channel::{Access, ChannelId, Channels};
use crate::clock::{Clock, Thread};
use crate::signals::Signal;

/// A lane that goes both up and down is searched this far. Past that, it proves less.
const SEARCH_LIMIT: usize = 256;

/// Whether a sum is bounded from below (1) or from above (-1).
pub(crate) type Sign = i64;

/// The increments from one sender.
#[derive(Clone, Debug)]
pub(crate) struct Lane {
    pub channel: Option<ChannelId>,
    pub signals: Vec<Signal>,
    /// The sum of each prefix, the empty one first.
    sums: Vec<i64>,
    least: i64,
    greatest: i64,
    rises: bool,
    pub falls: bool,
}

impl Lane {
    pub fn new(channel: Option<ChannelId>) -> Self {
        Self { channel, signals: Vec::new(), sums: vec![0], least: 0, greatest: 0, rises: false, falls: false }
    }

    pub fn push(&mut self, amount: u32, signal: Signal) {
        let amount = i64::from(amount as i32);
        let sum = self.sums[self.signals.len()] + amount;
        self.signals.push(signal);
        self.sums.push(sum);
        self.least = self.least.min(sum);
        self.greatest = self.greatest.max(sum);
        self.rises |= amount > 0;
        self.falls |= amount < 0;
    }

    /// The sum of all its increments, as the semaphore's word wraps it.
    pub fn total(&self) -> u32 {
        self.sums[self.signals.len()] as u32
    }

    /// At least the greatest of `sign` times the sum of each of these prefixes.
    fn most(&self, sign: Sign, prefixes: RangeInclusive<usize>) -> i64 {
        let sums = &self.sums[prefixes];
        if !(self.rises && self.falls) {
            (sign * sums[0]).max(sign * sums[sums.len() - 1])
        } else if sums.len() <= SEARCH_LIMIT {
            sums.iter().fold(i64::MIN, |most, sum| most.max(sign * sum))
        } else {
            (sign * self.least).max(sign * self.greatest)
        }
    }

    /// How many of these prefixes, at least, come before the first for which `sign` times the sum reaches `need`.
    fn short_of(&self, sign: Sign, need: i64, prefixes: RangeInclusive<usize>) -> usize {
        let sums = &self.sums[prefixes];
        let is_short = |sum: &i64| sign * sum < need;
        if self.rises && self.falls {
            sums.iter().take(SEARCH_LIMIT).take_while(|sum| is_short(sum)).count()
        } else if is_short(&sums[0]) {
            sums.partition_point(is_short)
        } else {
            0
        }
    }
}

/// The prefixes of a lane that a wait may find landed.
pub(crate) struct Prefixes<'a> {
    pub lane: &'a Lane,
    /// How many increments the waiter knows to have landed.
    pub landed: usize,
    /// How many are not known to come after the wait.
    pub possible: usize,
}

impl<'a> Prefixes<'a> {
    pub fn new(lane: &'a Lane, wait: &Access, clock: &Clock, channels: &Channels) -> Self {
        let landed = lane.signals.partition_point(|signal| channels.is_before(&signal.access, clock));
        let possible = lane.signals.partition_point(|signal| !channels.is_before(wait, &signal.clock));
        Self { lane, landed, possible: possible.max(landed) }
    }

    /// At least the greatest of `sign` times their sums.
    pub fn most(&self, sign: Sign) -> i64 {
        self.lane.most(sign, self.landed..=self.possible)
    }

    /// The sum once all have landed.
    pub fn last(&self) -> i64 {
        self.lane.sums[self.possible]
    }

    fn first(&self) -> i64 {
        self.lane.sums[self.landed]
    }

    /// The most that the increments can add whose sender knew no epoch of `thread` after `epoch`.
    fn gain_unaware(&self, sign: Sign, thread: Thread, epoch: u32) -> i64 {
        let open = &self.lane.signals[self.landed..self.possible];
        let is_unaware = |signal: &Signal| signal.clock.get(thread) <= epoch;
        let count = if open.last().is_none_or(is_unaware) { open.len() } else { open.partition_point(is_unaware) };
        self.lane.most(sign, self.landed..=self.landed + count) - sign * self.first()
    }
}

/// Given that `sign` times the sum of the lanes has reached `need`, joins what every way to that has in common into
/// `clock`. Returns each lane's channel with the last of its increments that is newly certain.
pub(crate) fn prove(
    lanes: &[Prefixes<'_>],
    sign: Sign,
    need: i64,
    clock: &mut Clock,
) -> impl Iterator<Item = (Option<ChannelId>, usize)> {
    let spare = lanes.iter().map(|each| each.most(sign)).sum::<i64>() - need;
    let missing = need - lanes.iter().map(|each| sign * each.first()).sum::<i64>();
    if missing > 0 && spare > 0 && lanes.len() > 1 {
        join_common(lanes, sign, missing, clock);
    }
    // A sender's increments are certain as far as the others together fall short.
    lanes.iter().filter_map(move |each| {
        let short = each.lane.short_of(sign, each.most(sign) - spare, each.landed..=each.possible);
        (short > 0).then(|| (each.lane.channel, each.landed + short - 1))
    })
}

/// For each thread, raises `clock` to the epoch that even the least informed increments that add `missing` know.
fn join_common(lanes: &[Prefixes<'_>], sign: Sign, missing: i64, clock: &mut Clock) {
    let last_clocks =
        || lanes.iter().filter_map(|each| each.lane.signals[..each.possible].last()).map(|last| &last.clock);
    for thread in (0..last_clocks().map(Clock::thread_count).fold(0, usize::max)).map(Thread::new) {
        let is_enough = |epoch| {
            let mut sum = 0;
            lanes.iter().any(|each| {
                sum += each.gain_unaware(sign, thread, epoch);
                sum >= missing
            })
        };
        let mut too_early = clock.get(thread);
        if is_enough(too_early) {
            continue;
        }
        let mut enough = last_clocks().map(|clock| clock.get(thread)).fold(0, u32::max);
        while too_early + 1 < enough {
            let middle = too_early.midpoint(enough);
            if is_enough(middle) { enough = middle } else { too_early = middle }
        }
        clock.raise(thread, enough);
    }
}
