//! What a wait on a semaphore proves, and which operations on one race.
//!
//! The life of a semaphore is a list of *eras*. Each starts when the semaphore is set, and holds the increments up to
//! the next set. Sets of the value that it already has start no era, since their order makes no difference.
//!
//! A wait is ordered only after what every possible way of satisfying it has in common, never after whatever happened
//! to land first. Signals that are sent after a wait has passed, but are not ordered after it, are also such ways. A
//! run that meets any gathers them as [`LaterSignals`], and is repeated with those.

mod field;
mod load;
mod predicate;

use std::collections::{HashMap, VecDeque};

use smallvec::SmallVec;

pub use self::predicate::{BitField, Predicate};
use crate::channel::{Access, Channels, Mark};
use crate::clock::{Clock, Thread};
use crate::lane::{self, Lane, Prefixes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Set(u32),
    Add(u32),
}

/// A set or an increment.
#[derive(Clone, Debug)]
pub struct Signal {
    pub change: Change,
    pub access: Access,
    pub clock: Clock,
    /// The transfers that have landed when this has, itself among them.
    pub behind: SmallVec<[Mark; 2]>,
}

impl Signal {
    fn follows(&self, earlier: &Access, channels: &Channels) -> bool {
        channels.is_before(earlier, &self.clock) || self.behind.iter().any(|mark| mark.covers(earlier))
    }

    /// Orders a waiter after it.
    fn receive(&self, wait: &Access, clock: &mut Clock, channels: &mut Channels) {
        clock.join(&self.clock);
        for mark in &self.behind {
            channels.observe(*mark, wait.thread, clock);
        }
    }
}

/// Two operations whose order decides the outcome.
#[derive(Clone, Copy, Debug)]
pub enum Race {
    /// A set, and a set of another value or an increment.
    Erases { set: Access, other: Access, change: Change },
    /// A wait, and a change that can take the value away before the wait has seen it.
    Misses { wait: Access, predicate: Predicate, other: Access, change: Change },
    /// A load, and a change that can land before it or after.
    Load { load: Access, other: Access, change: Change },
    /// A wait for a field, and an increment that can carry into that field or out of it.
    Carries { wait: Access, field: BitField, other: Access, change: Change },
}

/// One sender's sets in an era.
#[derive(Clone, Debug)]
struct Sets {
    first: Signal,
    last: Access,
}

#[derive(Debug, Default)]
struct Era {
    /// The value that it starts from.
    base: u32,
    /// Whichever of these lands first begins it. The first era needs none.
    sets: SmallVec<[Sets; 1]>,
    /// The last operations of the era before, which all those sets must follow.
    follows: SmallVec<[(Access, Change); 1]>,
    lanes: Vec<Lane>,
    /// A wait passed without knowing of a signal that bears on it.
    is_contested: bool,
    /// The first wait that no earlier era could pass. Whoever knows of it knows that this era has begun.
    first_wait: Option<Access>,
}

impl Era {
    /// The last increment from each sender, or else each one's last set.
    fn latest(&self) -> impl Iterator<Item = (Access, Change)> {
        let increments = self.lanes.iter().filter_map(|lane| lane.signals.last());
        let sets = self.sets.iter().filter(|_| self.lanes.is_empty());
        increments.map(|last| (last.access, last.change)).chain(sets.map(|sets| (sets.last, sets.first.change)))
    }

    /// What the sender of each signal knew.
    fn clocks(&self) -> impl Iterator<Item = &Clock> {
        let increments = self.lanes.iter().flat_map(|lane| &lane.signals);
        self.sets.iter().map(|sets| &sets.first).chain(increments).map(|signal| &signal.clock)
    }

    fn knows_as_much_as(&self, other: &Self) -> bool {
        let is_alike = self.clocks().count() == other.clocks().count();
        is_alike && self.clocks().zip(other.clocks()).all(|(mine, theirs)| mine.covers(theirs))
    }
}

/// For one semaphore, each contested era of an earlier run, by number.
#[derive(Debug, Default)]
pub struct LaterSignals {
    eras: HashMap<usize, Era>,
    waiters: SmallVec<[Thread; 2]>,
    /// Whether the run was given none of them, or ones that knew more. It may then have proved too much.
    pub are_new: bool,
}

impl LaterSignals {
    /// Keeps of what their senders knew only which waits they follow. That proves less, but never too much.
    pub fn keep_only_waits(&mut self) {
        for era in self.eras.values_mut() {
            let increments = era.lanes.iter_mut().flat_map(|lane| &mut lane.signals);
            for signal in era.sets.iter_mut().map(|sets| &mut sets.first).chain(increments) {
                signal.clock = signal.clock.only_of(&self.waiters);
            }
        }
    }
}

/// The history of one semaphore on one core.
#[derive(Debug)]
pub struct Signals {
    /// Never empty.
    eras: VecDeque<Era>,
    /// The number of the first of `eras`.
    forgotten: usize,
    /// The number of the last era that starts lower than the one before, and of the last that starts otherwise at all.
    last_fall: usize,
    last_change: usize,
    /// Each thread's latest wait of each kind.
    waits: SmallVec<[(Access, Predicate); 1]>,
    /// Each thread's latest loads, with their values.
    loads: Vec<(Access, u32)>,
    /// Whether any kernel has begun to wait for it, or has loaded it. Until one does, the order of its changes does not matter.
    is_watched: bool,
    /// The first race before that, and the operation that it was found at.
    unwatched_race: Option<(Race, Access)>,
    given: LaterSignals,
    contested: LaterSignals,
}

/// The first era in which a wait can pass.
struct Passage<'a> {
    index: usize,
    /// The era, with the signals that are still to come if an earlier run found them.
    era: &'a Era,
    lanes: SmallVec<[Prefixes<'a>; 8]>,
    /// The least and the greatest sum of increments that lets it pass.
    sums: [i64; 2],
    /// A change that can land first and leave a value that does not.
    spoiler: Option<(Access, Change)>,
}

/// The first era in which a wait could have passed.
struct Passed {
    index: usize,
    /// Whether signals that are yet to be sent decide if the wait is safe.
    is_unsettled: bool,
}

impl Signals {
    pub fn new(given: LaterSignals) -> Self {
        Self {
            eras: [Era::default()].into(),
            forgotten: 0,
            last_fall: 0,
            last_change: 0,
            waits: SmallVec::new(),
            loads: Vec::new(),
            is_watched: false,
            unwatched_race: None,
            given,
            contested: LaterSignals::default(),
        }
    }

    /// What another run needs to know.
    pub fn into_later_signals(mut self) -> LaterSignals {
        self.forget(self.eras.len());
        self.contested.waiters = self.waits.iter().map(|(wait, _)| wait.thread).collect();
        self.contested
    }

    fn forget(&mut self, count: usize) {
        for era in self.eras.drain(..count) {
            let given = self.given.eras.get(&self.forgotten);
            if era.is_contested || given.is_some() {
                self.contested.are_new |= !given.is_some_and(|given| era.knows_as_much_as(given));
                self.contested.eras.insert(self.forgotten, era);
            }
            self.forgotten += 1;
        }
    }

    /// The last increment from each sender since the last set, or else each one's last set.
    pub fn latest(&self) -> impl Iterator<Item = (Access, Change)> {
        self.eras[self.eras.len() - 1].latest()
    }

    /// Notes that a kernel looks at it. Returns a race that matters from now on, and the operation that it was found at.
    #[inline]
    pub fn watch(&mut self) -> Option<(Race, Access)> {
        self.is_watched = true;
        self.unwatched_race.take()
    }

    /// Adds a set or increment as it is issued.
    pub fn send(&mut self, signal: Signal, channels: &Channels) -> Result<(), Race> {
        let Signal { change, access, .. } = signal;
        let last = self.eras.len() - 1;
        let repeats = change == Change::Set(self.eras[last].base) && self.eras[last].lanes.is_empty();
        match erasure(&self.eras[last], &signal, repeats, channels) {
            Some(race) if self.is_watched => return Err(race),
            Some(race) => self.unwatched_race = self.unwatched_race.or(Some((race, access))),
            None => {}
        }
        self.check_loads(&signal, channels)?;
        let mut overtakes = false;
        let mut overtaken_fields = Vec::new();
        for &(wait, predicate) in self.waits.iter().filter(|(wait, _)| !signal.follows(wait, channels)) {
            if predicate.field != BitField::WHOLE {
                overtaken_fields.push((wait, predicate.field));
            }
            match change {
                Change::Set(value) if predicate.holds(value) => overtakes = true,
                Change::Add(amount) if amount == 0 || !predicate.exact => overtakes = true,
                _ => return Err(Race::Misses { wait, predicate, other: access, change }),
            }
        }
        let era = &mut self.eras[last];
        match change {
            Change::Set(_) if repeats => {
                let sender = (access.thread, access.channel());
                match era.sets.iter_mut().find(|sets| (sets.last.thread, sets.last.channel()) == sender) {
                    Some(sets) => sets.last = access,
                    None => {
                        era.sets.push(Sets { first: signal, last: access });
                        era.is_contested |= overtakes && era.sets.len() > 1;
                    }
                }
            }
            Change::Set(base) => {
                let number = self.forgotten + last + 1;
                self.last_fall = if base < era.base { number } else { self.last_fall };
                self.last_change = if base != era.base { number } else { self.last_change };
                let follows = era.latest().collect();
                let sets = [Sets { first: signal, last: access }].into();
                self.eras.push_back(Era { base, sets, follows, ..Era::default() });
            }
            Change::Add(amount) => {
                let position =
                    era.lanes.iter().position(|lane| lane.channel == access.channel()).unwrap_or_else(|| {
                        era.lanes.push(Lane::new(access.channel()));
                        era.lanes.len() - 1
                    });
                era.lanes[position].push(amount, signal);
                era.is_contested |= overtakes && (era.lanes.len() > 1 || era.lanes[position].falls);
                for (wait, field) in overtaken_fields {
                    era.check_carry(wait, field)?;
                }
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
        let known = self.last_known(clock, channels);
        let passed = if predicate.field == BitField::WHOLE {
            self.learn(known, wait, predicate, clock, channels)?
        } else {
            let (history, of_field) = self.of_field(known, wait, predicate)?;
            history.learn(known, wait, of_field, clock, channels)?
        };
        if let Some(Passed { index, is_unsettled }) = passed {
            self.eras[index].is_contested |= is_unsettled;
            self.eras[index].first_wait.get_or_insert(wait);
        }
        let is_alike = |other: &Predicate| other.exact == predicate.exact && other.field == predicate.field;
        self.waits.retain(|(earlier, kind)| earlier.thread != wait.thread || !is_alike(kind));
        self.waits.push((wait, predicate));
        self.forget(if alone { known } else { 0 });
        Ok(())
    }

    /// Joins what a wait for the whole word proves into `clock`.
    fn learn(
        &self,
        known: usize,
        wait: Access,
        predicate: Predicate,
        clock: &mut Clock,
        channels: &mut Channels,
    ) -> Result<Option<Passed>, Race> {
        let Some(passage) = self.passage(known, &wait, predicate, clock, channels) else { return Ok(None) };
        let sent = &self.eras[passage.index];
        let is_unsettled = match passage.spoiler {
            // An increment that is yet to be sent may bring the value back.
            Some((_, Change::Add(_))) if !predicate.exact && std::ptr::eq(passage.era, sent) => true,
            Some((other, change)) => return Err(Race::Misses { wait, predicate, other, change }),
            None => false,
        };
        if self.forgotten + passage.index > 0 {
            receive_set(passage.era, sent, &wait, clock, channels);
        }
        for (sign, need) in [(1, passage.sums[0]), (-1, -passage.sums[1])] {
            let certain: SmallVec<[_; 8]> = lane::prove(&passage.lanes, sign, need, clock).collect();
            for (channel, index) in certain {
                let lane = sent.lanes.iter().find(|lane| lane.channel == channel);
                if let Some(signal) = lane.and_then(|lane| lane.signals.get(index)) {
                    signal.receive(&wait, clock, channels);
                }
            }
        }
        Ok(Some(Passed { index: passage.index, is_unsettled }))
    }

    /// For a wait that is stuck: the race that it lost, if its value came and went.
    pub fn lost_race(&self, wait: Access, predicate: Predicate, clock: &Clock, channels: &Channels) -> Option<Race> {
        let known = self.last_known(clock, channels);
        if predicate.field != BitField::WHOLE {
            return match self.of_field(known, wait, predicate) {
                Ok((history, of_field)) => history.lost_race(wait, of_field, clock, channels),
                Err(race) => Some(race),
            };
        }
        let passage = self.passage(known, &wait, predicate, clock, channels)?;
        passage.spoiler.map(|(other, change)| Race::Misses { wait, predicate, other, change })
    }

    /// The last era that whoever has `clock` knows to have begun.
    fn last_known(&self, clock: &Clock, channels: &Channels) -> usize {
        // Each era's sets follow the era before, so the search can stop at the first that is not known.
        let has_begun = |era: &Era| era.sets.iter().any(|sets| channels.is_before(&sets.first.access, clock));
        let (mut known, mut unknown) = (0, self.eras.len());
        if has_begun(&self.eras[unknown - 1]) {
            return unknown - 1;
        }
        while known + 1 < unknown {
            let middle = known.midpoint(unknown);
            if has_begun(&self.eras[middle]) { known = middle } else { unknown = middle }
        }
        known
    }

    fn passage(
        &self,
        known: usize,
        wait: &Access,
        predicate: Predicate,
        clock: &Clock,
        channels: &Channels,
    ) -> Option<Passage<'_>> {
        (known..self.eras.len()).find_map(|index| {
            let era = self.given.eras.get(&(self.forgotten + index)).unwrap_or(&self.eras[index]);
            let lanes: SmallVec<[_; 8]> =
                era.lanes.iter().map(|lane| Prefixes::new(lane, wait, clock, channels)).collect();
            let base = i64::from(era.base);
            let [greatest, least] =
                [1, -1].map(|sign| base + sign * lanes.iter().map(|each| each.most(sign)).sum::<i64>());
            let sums = predicate.within(least, greatest)?.map(|total| total - base);
            let last = base + lanes.iter().map(Prefixes::last).sum::<i64>();
            let spoiler = if predicate.holds(last as u32) { None } else { overshoot(&lanes, last - base < sums[0]) };
            let spoiler = self.spoiling_set(index, predicate).or(spoiler);
            Some(Passage { index, era, lanes, sums, spoiler })
        })
    }

    /// A set after era `index` of a value that does not satisfy a wait.
    fn spoiling_set(&self, index: usize, predicate: Predicate) -> Option<(Access, Change)> {
        // After this era, each satisfies the wait if the one before does.
        let steady = if predicate.exact { self.last_change } else { self.last_fall }.saturating_sub(self.forgotten);
        let mut later = self.eras.iter().take(steady.max(index + 1) + 1).skip(index + 1);
        let set = &later.find(|era| !predicate.holds(era.base))?.sets.first()?.first;
        Some((set.access, set.change))
    }
}

/// An operation of the present era that a new signal is not ordered after, and must be.
fn erasure(era: &Era, signal: &Signal, repeats: bool, channels: &Channels) -> Option<Race> {
    let is_unordered = |earlier: &Access| !signal.follows(earlier, channels);
    let (other, change) = match signal.change {
        Change::Add(_) => {
            let set = era.sets.iter().map(|sets| sets.last).find(is_unordered)?;
            return Some(Race::Erases { set, other: signal.access, change: signal.change });
        }
        Change::Set(_) if !repeats => era.latest().find(|(earlier, _)| is_unordered(earlier))?,
        Change::Set(_) if !era.sets.iter().all(|sets| is_unordered(&sets.first.access)) => return None,
        Change::Set(_) => *era.follows.iter().find(|(earlier, _)| is_unordered(earlier))?,
    };
    Some(Race::Erases { set: signal.access, other, change })
}

/// An increment to blame for a sum that ends too low, or else too high.
fn overshoot(lanes: &[Prefixes<'_>], is_too_low: bool) -> Option<(Access, Change)> {
    let open = lanes.iter().filter(|each| each.landed < each.possible);
    let each = open.min_by_key(|each| each.lane.falls != is_too_low)?;
    let signal = &each.lane.signals[each.possible - 1];
    Some((signal.access, signal.change))
}

/// Orders a wait after the start of an era. If several senders may have started it, that is only what all of them knew.
fn receive_set(whole: &Era, sent: &Era, wait: &Access, clock: &mut Clock, channels: &mut Channels) {
    let firsts = whole.sets.iter().map(|sets| &sets.first);
    let possible: SmallVec<[_; 2]> = firsts.filter(|set| !channels.is_before(wait, &set.clock)).collect();
    // A set that follows another cannot be the first to land.
    let leads = |set: &&&Signal| {
        possible.iter().all(|other| other.access == set.access || other.follows(&set.access, channels))
    };
    if possible.first().filter(leads).is_some() {
        return sent.sets[0].first.receive(wait, clock, channels);
    }
    let Some(known_to_all) = possible.iter().map(|set| set.clock.thread_count()).min() else { return };
    for thread in (0..known_to_all).map(Thread::new) {
        clock.raise(thread, possible.iter().map(|set| set.clock.get(thread)).fold(u32::MAX, u32::min));
    }
}
