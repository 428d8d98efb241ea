//! Loads of a semaphore's value.
//!
//! A kernel may branch on the value, and one run follows one branch. So the value must be the same on every schedule:
//! each change must be ordered before the load or after it, unless it leaves the value as it is. A load proves nothing.

use super::{Change, Race, Signal, Signals};
use crate::channel::{Access, Channels};
use crate::clock::Clock;

impl Signals {
    /// The value that `load` gives, by a kernel whose clock is `clock`.
    pub fn load(&mut self, load: Access, clock: &Clock, channels: &Channels) -> Result<u32, Race> {
        let is_known = |access: &Access| channels.is_before(access, clock);
        let race = |signal: &Signal| Race::Load { load, other: signal.access, change: signal.change };
        let last = self.eras.len() - 1;
        let era = &self.eras[last];
        let has_begun = self.forgotten + last == 0
            || era.sets.iter().any(|sets| is_known(&sets.first.access))
            || era.first_wait.as_ref().is_some_and(is_known);
        if !has_begun {
            return Err(race(&era.sets[0].first));
        }
        let mut value = era.base;
        for lane in &era.lanes {
            let landed = lane.signals.partition_point(|signal| is_known(&signal.access));
            if let Some(open) = lane.signals[landed..].iter().find(|signal| signal.change != Change::Add(0)) {
                return Err(race(open));
            }
            value = value.wrapping_add(lane.total());
        }

        // A later signal that races with any load of this thread races with its last, or its last of another value.
        let is_own = |earlier: &Access| earlier.thread == load.thread;
        let other = self.loads.iter().rfind(|(earlier, loaded)| is_own(earlier) && *loaded != value).copied();
        self.loads.retain(|(earlier, _)| !is_own(earlier));
        self.loads.extend(other.into_iter().chain([(load, value)]));
        Ok(value)
    }

    /// Checks that a new signal cannot change what an earlier load gave.
    pub(super) fn check_loads(&self, signal: &Signal, channels: &Channels) -> Result<(), Race> {
        let change = signal.change;
        for &(load, value) in &self.loads {
            if change != Change::Add(0) && change != Change::Set(value) && !signal.follows(&load, channels) {
                return Err(Race::Load { load, other: signal.access, change });
            }
        }
        Ok(())
    }
}
