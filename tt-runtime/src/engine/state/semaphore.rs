//! A semaphore's value, and who waits for it.

use smallvec::SmallVec;

use crate::order::{LaterSignals, Predicate, Signals, Thread};

/// One semaphore on one core.
pub(crate) struct Semaphore {
    pub value: u32,
    pub signals: Signals,
    pub waiters: SmallVec<[(Thread, Predicate); 2]>,
}

impl Semaphore {
    pub fn new(later: LaterSignals) -> Self {
        Self { value: 0, signals: Signals::new(later), waiters: SmallVec::new() }
    }
}
