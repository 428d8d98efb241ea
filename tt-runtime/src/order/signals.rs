//! What a wait on a semaphore proves, and which operations on one race.
//!
//! A wait is ordered only after what every possible way of satisfying it has in common, never after whatever happened
//! to land first. Increments that are sent after a `wait_min` has passed, but are not ordered after it, are also such
//! ways. A run that meets any gathers them as [`Foresight`], and is repeated with it.

use std::collections::{HashMap, VecDeque};

use smallvec::SmallVec;

use super::channel::{Access, ChannelId, Channels, Mark};
use super::clock::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Set(u32),
    Add(u32),
}

/// A set or an increment.
#[derive(Clone, Debug)]
pub(crate) struct Signal {
    pub change: Change,
    pub access: Access,
    pub clock: Clock,
    /// The transfers that have landed when this has, itself among them.
    pub behind: SmallVec<[Mark; 2]>,
}

/// What a wait waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Predicate {
    pub value: u32,
    pub exact: bool,
}

impl Predicate {
    pub fn holds(self, value: u32) -> bool {
        if self.exact { value == self.value } else { value >= self.value }
    }
}

/// Two operations whose order decides the outcome.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Race {
    /// A set, and another set or an increment.
    Erases { set: Access, other: Access, change: Change },
    /// A wait, and a change that can take the value away before the wait has seen it.
    Misses { wait: Access, predicate: Predicate, other: Access, change: Change },
}

/// The increments from one sender, which land in order, each with the running total.
#[derive(Clone, Debug)]
struct Lane {
    channel: Option<ChannelId>,
    signals: Vec<(u64, Signal)>,
}

impl Lane {
    /// The sum of its first `count` increments.
    fn sum(&self, count: usize) -> u64 {
        count.checked_sub(1).map_or(0, |last| self.signals[last].0)
    }

    fn total(&self) -> u64 {
        self.sum(self.signals.len())
    }
}

/// The life of a semaphore from one set to the next.
#[derive(Debug, Default)]
struct Era {
    /// The set that began it. The first era has none, and starts from 0.
    set: Option<Signal>,
    base: u64,
    lanes: Vec<Lane>,
    /// A wait passed without knowing of an increment that could have helped to satisfy it.
    contested: bool,
}

/// For one semaphore, all the increments of each contested era of an earlier run.
#[derive(Debug, Default)]
pub(crate) struct Foresight(HashMap<u64, Vec<Lane>>);

impl Foresight {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The history of one semaphore on one core.
#[derive(Debug)]
pub(crate) struct Signals {
    /// Never empty.
    eras: VecDeque<Era>,
    /// The number of the first of `eras`.
    forgotten: u64,
    /// Each thread's latest wait of each kind.
    waits: SmallVec<[(Access, Predicate); 1]>,
    foresight: Foresight,
    contested: Foresight,
}

/// The increments of a lane that may or may not have landed.
struct Candidates<'a> {
    lane: &'a Lane,
    /// How many are known to have landed, and how many can have.
    landed: usize,
    possible: usize,
}

impl Signals {
    pub fn new(foresight: Foresight) -> Self {
        Self {
            eras: [Era::default()].into(),
            forgotten: 0,
            waits: SmallVec::new(),
            foresight,
            contested: Foresight::default(),
        }
    }

    /// What a second run needs to know.
    pub fn into_foresight(mut self) -> Foresight {
        self.forget(self.eras.len());
        self.contested
    }

    fn forget(&mut self, count: usize) {
        for era in self.eras.drain(..count) {
            self.contested.0.extend(era.contested.then_some((self.forgotten, era.lanes)));
            self.forgotten += 1;
        }
    }

    /// The last increment from each sender since the last set, or else that set.
    pub fn latest(&self) -> impl Iterator<Item = &Signal> {
        let era = &self.eras[self.eras.len() - 1];
        let increments = era.lanes.iter().filter_map(|lane| lane.signals.last()).map(|(_, signal)| signal);
        increments.chain(era.set.iter().filter(|_| era.lanes.is_empty()))
    }

    /// Adds a set or increment as it is issued.
    pub fn send(&mut self, signal: Signal, channels: &Channels) -> Result<(), Race> {
        let Signal { change, access, .. } = signal;
        let is_over = |earlier: &Access| {
            channels.is_before(earlier, &signal.clock) || signal.behind.iter().any(|mark| mark.covers(earlier))
        };
        let last = self.eras.len() - 1;
        let unordered = match change {
            Change::Set(_) => self
                .latest()
                .find(|earlier| !is_over(&earlier.access))
                .map(|other| (access, other.access, other.change)),
            Change::Add(_) => {
                self.eras[last].set.as_ref().filter(|set| !is_over(&set.access)).map(|set| (set.access, access, change))
            }
        };
        if let Some((set, other, change)) = unordered {
            return Err(Race::Erases { set, other, change });
        }
        let mut overtakes = false;
        for &(wait, predicate) in self.waits.iter().filter(|(wait, _)| !is_over(wait)) {
            match change {
                Change::Set(value) if predicate.holds(value) => {}
                Change::Add(amount) if amount == 0 || !predicate.exact => overtakes = true,
                _ => return Err(Race::Misses { wait, predicate, other: access, change }),
            }
        }
        match change {
            Change::Set(value) => self.eras.push_back(Era { set: Some(signal), base: value.into(), ..Era::default() }),
            Change::Add(amount) => {
                let era = &mut self.eras[last];
                let position =
                    era.lanes.iter().position(|lane| lane.channel == access.channel()).unwrap_or_else(|| {
                        era.lanes.push(Lane { channel: access.channel(), signals: Vec::new() });
                        era.lanes.len() - 1
                    });
                let total = era.lanes[position].total() + u64::from(amount);
                era.lanes[position].signals.push((total, signal));
                era.contested |= overtakes && era.lanes.len() > 1;
            }
        }
        Ok(())
    }

    /// Orders a wait after all that it proves. `alone` says that no other kernel of the core has the semaphore.
    pub fn wait(
        &mut self,
        wait: Access,
        predicate: Predicate,
        alone: bool,
        clock: &mut Clock,
        channels: &mut Channels,
    ) -> Result<(), Race> {
        let (known, chosen) = self.judge(wait, predicate, clock, channels)?;
        // A total that wrapped round satisfies no era; all that was sent has then landed.
        let (index, need) = chosen.unwrap_or((self.eras.len() - 1, u64::MAX));
        let era = &self.eras[index];
        let foreseen = self.foresight.0.get(&(self.forgotten + index as u64)).filter(|_| !predicate.exact);
        let lanes: SmallVec<[_; 8]> =
            foreseen.unwrap_or(&era.lanes).iter().map(|lane| candidates(lane, &wait, clock, channels)).collect();
        let possible: u64 = lanes.iter().map(|each| each.lane.sum(each.possible)).sum();
        let spare = possible.saturating_sub(need);
        if spare > 0 && lanes.len() > 1 {
            join_common(&lanes, need, clock);
        }
        // A sender's increments are certain as far as the others together fall short.
        let certain = lanes.iter().filter_map(|each| {
            let least = each.lane.sum(each.possible).checked_sub(spare).filter(|least| *least > 0)?;
            let sent = era.lanes.iter().find(|lane| lane.channel == each.lane.channel)?;
            sent.signals.get(sent.signals.partition_point(|(total, _)| *total < least)).map(|(_, signal)| signal)
        });
        for signal in era.set.iter().chain(certain) {
            clock.join(&signal.clock);
            signal.behind.iter().for_each(|mark| channels.observe(*mark, wait.thread, clock));
        }
        drop(lanes);
        self.waits.retain(|(earlier, kind)| earlier.thread != wait.thread || kind.exact != predicate.exact);
        self.waits.push((wait, predicate));
        self.forget(if alone { known } else { 0 });
        Ok(())
    }

    /// Finds the last era that the waiter knows to have begun, and from there the first that can satisfy it, with the
    /// sum of increments that it needs. Fails if the waiter can miss that value.
    pub fn judge(
        &self,
        wait: Access,
        predicate: Predicate,
        clock: &Clock,
        channels: &Channels,
    ) -> Result<(usize, Option<(usize, u64)>), Race> {
        let has_begun = |era: &Era| era.set.as_ref().is_none_or(|set| channels.is_before(&set.access, clock));
        let known = self.eras.iter().rposition(has_begun).unwrap_or(0);
        let value = u64::from(predicate.value);
        let misses = |signal: &Signal| Race::Misses { wait, predicate, other: signal.access, change: signal.change };
        for (index, era) in self.eras.iter().enumerate().skip(known) {
            let lanes = || era.lanes.iter().map(|lane| candidates(lane, &wait, clock, channels));
            let most = era.base + era.lanes.iter().map(Lane::total).sum::<u64>();
            if most > u32::MAX.into() {
                break;
            } else if most < value
                || predicate.exact && era.base + lanes().map(|each| each.lane.sum(each.landed)).sum::<u64>() > value
            {
                continue;
            }
            let overshoots =
                lanes().filter(|_| predicate.exact && most > value).find(|each| each.landed < each.possible);
            let mut later_sets = self
                .eras
                .iter()
                .skip(index + 1)
                .filter(|later| !predicate.holds(later.base as u32))
                .flat_map(|later| &later.set);
            return match overshoots.map(|each| &each.lane.signals[each.possible - 1].1).or_else(|| later_sets.next()) {
                Some(signal) => Err(misses(signal)),
                None => Ok((known, Some((index, value.saturating_sub(era.base))))),
            };
        }
        Ok((known, None))
    }
}

fn candidates<'a>(lane: &'a Lane, wait: &Access, clock: &Clock, channels: &Channels) -> Candidates<'a> {
    let landed = lane.signals.partition_point(|(_, signal)| channels.is_before(&signal.access, clock));
    let possible = lane.signals.partition_point(|(_, signal)| !channels.is_before(wait, &signal.clock));
    Candidates { lane, landed, possible }
}

/// Joins what all sets of increments that sum to `need` have in common: for each thread, the epoch that even the
/// least informed such set knows.
fn join_common(lanes: &[Candidates<'_>], need: u64, clock: &mut Clock) {
    let need = need.saturating_sub(lanes.iter().map(|each| each.lane.sum(each.landed)).sum());
    let mut open = Vec::new();
    for Candidates { lane, landed, possible } in lanes {
        let useful = (*landed..*possible).take_while(|index| lane.sum(*index) - lane.sum(*landed) < need);
        open.extend(useful.map(|index| (lane.sum(index + 1) - lane.sum(index), &lane.signals[index].1.clock)));
    }
    let mut epochs = Vec::with_capacity(open.len());
    for thread in 0..open.iter().map(|(_, clock)| clock.threads()).max().unwrap_or(0) {
        epochs.clear();
        epochs.extend(open.iter().map(|(amount, clock)| (clock.get(thread), *amount)));
        epochs.sort_unstable();
        let mut sum = 0;
        let reached = epochs.iter().find(|(_, amount)| {
            sum += amount;
            sum >= need
        });
        clock.raise(thread, reached.map_or(0, |(epoch, _)| *epoch));
    }
}
