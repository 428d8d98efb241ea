//! The ops of a run, in the order in which the engine came to them.

use super::op::{Lane, Op, PageName};
use crate::launch::TensorId;

/// A page that a launch leaves in a tensor.
pub(super) struct WrittenPage {
    pub tensor: TensorId,
    pub index: u32,
    pub name: PageName,
}

/// The default records nothing.
#[derive(Default)]
pub(crate) struct Recording {
    /// It is `None` if the run is not recorded, or no longer.
    limit: Option<usize>,
    bytes: usize,
    pub(super) ops: Vec<(Lane, Op)>,
    /// The bytes of each page that an op makes.
    pub(super) made: Vec<u32>,
    pub(super) written: Vec<WrittenPage>,
}

impl Recording {
    /// One that gives up once it takes more than `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    /// Whether it has all that the run has done.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.limit.is_some()
    }

    /// About the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[cold]
    pub fn give_up(&mut self) {
        *self = Self::default();
    }

    /// A name for a page of `bytes` bytes, which the next op makes.
    #[inline(always)]
    pub fn new_name(&mut self, bytes: u32) -> PageName {
        if !self.is_complete() {
            return PageName::Unrecorded;
        }
        self.bytes += size_of::<u32>();
        self.made.push(bytes);
        PageName::Made(self.made.len() as u32 - 1)
    }

    #[inline(always)]
    pub fn add(&mut self, lane: Lane, op: impl FnOnce() -> Op) {
        let Some(limit) = self.limit else { return };
        let op = op();
        self.bytes += op.bytes();
        if self.bytes > limit || self.ops.try_reserve(1).is_err() {
            return self.give_up();
        }
        self.ops.push((lane, op));
    }

    /// Notes that page number `index` of a tensor ends as `name`.
    pub fn add_written(&mut self, tensor: TensorId, index: u32, name: PageName) {
        let Some(limit) = self.limit else { return };
        self.bytes += size_of::<WrittenPage>();
        if self.bytes > limit {
            return self.give_up();
        }
        self.written.push(WrittenPage { tensor, index, name });
    }
}
