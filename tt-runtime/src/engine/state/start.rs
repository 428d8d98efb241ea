//! The data and options that a run begins with.

use crate::memory::PageList;
use crate::memory::padding::Padding;

/// What a run starts from.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    /// The contents of each tensor. Without them there is no tile math, and what tensors hold is unknown.
    pub tensors: Option<&'a [PageList]>,
    /// What the slots of a shard that lie outside its tensor hold.
    pub padding: Padding,
    /// Whether `dprint!` writes to standard error as it goes.
    pub echo: bool,
}
