//! What a kernel knows to have happened. A compute kernel's unpacker and packer each know their own.

use tt_kernel_ir::ir::Side;

use super::task::Task;
use crate::order::{Clock, ComputeSync, Thread, packer_of};

/// The packer of a compute kernel. The task's own thread and clock are its unpacker's.
pub(crate) struct Packer {
    thread: Thread,
    clock: Clock,
    sync: ComputeSync,
    /// Whether the unpacker has read anything since `fed` was taken.
    has_unpacked: bool,
    /// The unpacker's clock as of the last tile that it gave to math, unless the packer has that already.
    fed: Option<Clock>,
}

impl Packer {
    pub fn new(unpacker: Thread, sync: ComputeSync) -> Self {
        let thread = packer_of(unpacker);
        Self { thread, clock: Clock::new(thread), sync, has_unpacked: false, fed: None }
    }

    #[inline(always)]
    fn feed(&mut self, unpacker: Thread, clock: &mut Clock) {
        if std::mem::take(&mut self.has_unpacked) {
            self.fed = Some(clock.release(unpacker));
        }
    }
}

impl Task<'_> {
    /// The thread that works at one side of a buffer, and its clock.
    #[inline(always)]
    pub fn thread_at(&self, side: Side) -> (Thread, &Clock) {
        match &self.packer {
            Some(packer) if side == Side::Back => (packer.thread, &packer.clock),
            _ => (self.thread, &self.clock),
        }
    }

    /// The clock of one of its threads.
    #[inline(always)]
    pub fn clock_of(&self, thread: Thread) -> &Clock {
        self.thread_at(if thread == self.thread { Side::Front } else { Side::Back }).1
    }

    /// Orders a wait or a reserve after the handover that it needed.
    #[inline(always)]
    pub fn learn(&mut self, side: Side, handover: &Clock) {
        let Some(packer) = &mut self.packer else { return self.clock.join(handover) };
        if side == Side::Front {
            packer.feed(self.thread, &mut self.clock);
        }
        if side == Side::Front || packer.sync == ComputeSync::Both {
            self.clock.join(handover);
        }
        if side == Side::Back || packer.sync != ComputeSync::Free {
            packer.clock.join(handover);
        }
    }

    /// The thread that pushes or pops, and what that tells the other end.
    #[inline(always)]
    pub fn publish(&mut self, side: Side) -> (Thread, Clock) {
        match (&mut self.packer, side) {
            (Some(packer), Side::Back) => {
                if packer.sync != ComputeSync::Free {
                    packer.clock.join(&self.clock.release(self.thread));
                }
                return (packer.thread, packer.clock.release(packer.thread));
            }
            (Some(packer), Side::Front) if packer.sync == ComputeSync::Both => {
                self.clock.join(&packer.clock.release(packer.thread));
            }
            _ => {}
        }
        (self.thread, self.clock.release(self.thread))
    }

    /// Notes that the unpacker gives math a tile, or all threads a value.
    #[inline(always)]
    pub fn note_unpack(&mut self) {
        if let Some(packer) = &mut self.packer {
            packer.has_unpacked = true;
        }
    }

    /// Orders a pack after all that math was given.
    #[inline(always)]
    pub fn note_pack(&mut self) {
        if let Some(packer) = &mut self.packer {
            packer.feed(self.thread, &mut self.clock);
            if let Some(fed) = packer.fed.take() {
                packer.clock.join(&fed);
            }
        }
    }
}
