//! Effects that stay on their core.
//!
//! They get the task and that core. Of the shared state they see two things only: the core's own shards, which are kept
//! with their tensors, and whether a transfer is over.

pub(in crate::engine) mod buffer;
pub(in crate::engine) mod compute;
pub(in crate::engine) mod element;
pub(in crate::engine) mod moves;
pub(in crate::engine) mod print;
pub(in crate::engine) mod scalar;
pub(in crate::engine) mod vector;

use crate::engine::halt::{Flow, Halt};

/// All that such an effect learns of the other tasks.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Schedule {
    /// Whether the schedule is shuffled, and some event is earlier than the task. Bytes then move at their own times.
    pub is_ahead: bool,
}

impl Schedule {
    /// Comes before the task looks at bytes, or lets another kernel do so.
    #[inline(always)]
    fn catch_up(self) -> Flow {
        if self.is_ahead { Err(Halt::Yield) } else { Ok(()) }
    }
}
