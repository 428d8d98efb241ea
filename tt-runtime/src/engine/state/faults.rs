//! The mistakes that a run has found so far.

use crate::launch::PlacedKernel;
use crate::order::Thread;
use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::{Code, Diagnostic};

pub(crate) struct Fault {
    /// The kernel, by its address, and the line.
    pub place: (*const Function, Loc),
    /// As the first of `threads` met it.
    pub error: Diagnostic,
    pub threads: Vec<Thread>,
}

#[derive(Default)]
pub(crate) struct Faults {
    pub found: Vec<Fault>,
    pub undecided: Option<Diagnostic>,
}

impl Faults {
    pub fn add(&mut self, thread: Thread, kernel: &PlacedKernel, loc: Loc, error: Diagnostic) {
        let place = (std::ptr::from_ref(kernel.function()), loc);
        match self.found.iter_mut().find(|fault| fault.place == place && fault.error.code == error.code) {
            Some(fault) if fault.threads.contains(&thread) => {}
            Some(fault) => fault.threads.push(thread),
            None => self.found.push(Fault { place, error, threads: vec![thread] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether there is no point in going on.
    #[inline]
    pub fn is_fatal(&self) -> bool {
        self.found.last().is_some_and(|fault| fault.error.code == Code::StepLimit)
    }
}
