//! A semaphore's value, and who waits for it.

use smallvec::SmallVec;

use crate::{Change, Predicate, Thread};

#[derive(Default)]
pub struct Counter {
    value: u32,
    waiters: SmallVec<[(Thread, Predicate); 2]>,
}

impl Counter {
    #[inline]
    pub fn value(&self) -> u32 {
        self.value
    }

    /// Whether a wait passes now. If not, [`Self::change`] wakes its thread once it does.
    #[inline]
    pub fn pass_or_wait(&mut self, thread: Thread, predicate: Predicate) -> bool {
        let passes = predicate.holds(self.value);
        if !passes {
            self.waiters.push((thread, predicate));
        }
        passes
    }

    pub fn change(&mut self, change: Change, mut wake: impl FnMut(Thread)) {
        self.value = match change {
            Change::Set(value) => value,
            Change::Add(amount) => self.value.wrapping_add(amount),
        };
        self.waiters.retain(|(thread, predicate)| {
            let passes = predicate.holds(self.value);
            if passes {
                wake(*thread);
            }
            !passes
        });
    }
}
