//! The data and options that a run begins with.

use std::cell::Cell;

use super::contents::DatumId;
use crate::memory::PageList;
use crate::memory::padding::Padding;
use crate::order::ComputeSync;

/// What a run starts from.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    /// The contents of each tensor.
    pub tensors: &'a [PageList],
    /// Without data there is no tile math, and all that counts of the tensors is which parts are written.
    pub has_data: bool,
    /// What the slots of a shard that lie outside its tensor hold.
    pub padding: Padding,
    /// If `dprint!` writes to standard error as it goes, how many lines this and earlier attempts have written.
    pub echoed: Option<&'a Cell<usize>>,
    /// How the threads of a compute kernel wait for each other.
    pub sync: ComputeSync,
    /// Whether to look for garbage and for races on pages. A run that is only timed need not.
    pub checks_memory: bool,
    /// Whether every factor that could remove garbage is computed before the run goes on.
    pub computes_factors: bool,
    /// Without data, what some loads with a stated range are taken to give.
    pub assumed: &'a [(StatedLoad, u32)],
}

impl<'a> Start<'a> {
    /// A run with data, which prints nothing to standard error.
    pub fn new(tensors: &'a [PageList], padding: Padding) -> Self {
        let sync = ComputeSync::Free;
        Self {
            tensors,
            has_data: true,
            padding,
            echoed: None,
            sync,
            checks_memory: true,
            computes_factors: false,
            assumed: &[],
        }
    }
}

/// An element of a tensor that a kernel loads, with the least and greatest value that it states for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StatedLoad {
    pub datum: DatumId,
    pub least: u32,
    pub greatest: u32,
}
