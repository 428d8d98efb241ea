//! The mistakes that a run has found so far.

use tt_kernel_ir::ir::{Function, Loc};
use tt_kernel_ir::{Code, Diagnostic};

use crate::engine::data::StatedLoad;
use crate::engine::setup::Setup;
use crate::garbage::Site;
use crate::order::Thread;

pub(in crate::engine) struct Fault {
    /// The kernel, by its address.
    function: *const Function,
    pub loc: Loc,
    /// As the first of `threads` met it.
    pub error: Diagnostic,
    pub threads: Vec<Thread>,
}

/// Something that could not be checked for lack of data.
#[derive(Clone)]
pub(crate) struct Unchecked {
    pub reason: Diagnostic,
    /// A load whose value would help.
    pub load: Option<StatedLoad>,
}

impl From<Diagnostic> for Unchecked {
    fn from(reason: Diagnostic) -> Self {
        Self { reason, load: None }
    }
}

#[derive(Default)]
pub(in crate::engine) struct Faults {
    pub found: Vec<Fault>,
    pub undecided: Option<Unchecked>,
    /// Whether lack of data has hidden any access to memory.
    pub is_blind: bool,
    /// The first access to an unknown element, which was taken to reach all that it may.
    pub approximation: Option<Unchecked>,
}

impl Faults {
    /// Records a mistake. Those with one code, at one line of one kernel, count as one.
    #[cold]
    pub fn add(&mut self, setup: &Setup<'_>, Site { thread, loc }: Site, error: Diagnostic) {
        let thread = thread.kernel();
        let function = std::ptr::from_ref(setup.function_of(thread));
        let is_alike =
            |fault: &&mut Fault| fault.function == function && fault.loc == loc && fault.error.code == error.code;
        match self.found.iter_mut().find(is_alike) {
            Some(fault) if fault.threads.contains(&thread) => {}
            Some(fault) => fault.threads.push(thread),
            None => self.found.push(Fault { function, loc, error, threads: vec![thread] }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Whether there is no point in going on.
    #[inline]
    pub fn is_fatal(&self) -> bool {
        self.found.last().is_some_and(|fault| matches!(fault.error.code, Code::StepLimit | Code::OutOfMemory))
    }
}
