//! What a kernel knows to have happened. A compute kernel's unpacker and packer each know their own.

use tt_kernel_ir::ir::{Loc, Side};

use crate::{Access, AccessKind, Clock, ComputeSync, Stamp, Thread};

pub struct KernelClocks {
    thread: Thread,
    /// In a compute kernel, that of the unpacker.
    pub main: Clock,
    /// Only a compute kernel has one.
    packer: Option<Packer>,
}

struct Packer {
    thread: Thread,
    clock: Clock,
    sync: ComputeSync,
    /// Whether the unpacker has read anything since `fed` was taken.
    has_unpacked: bool,
    /// The unpacker's clock as of the last tile that it gave to math, unless the packer has that already.
    fed: Option<Clock>,
}

impl Packer {
    fn new(thread: Thread, sync: ComputeSync) -> Self {
        Self { thread, clock: Clock::new(thread), sync, has_unpacked: false, fed: None }
    }

    #[inline(always)]
    fn feed(&mut self, unpacker: Thread, clock: &mut Clock) {
        if std::mem::take(&mut self.has_unpacked) {
            self.fed = Some(clock.release(unpacker));
        }
    }
}

impl KernelClocks {
    /// Only a compute kernel has a `sync`.
    pub fn new(thread: Thread, sync: Option<ComputeSync>) -> Self {
        Self { thread, main: Clock::new(thread), packer: sync.map(|sync| Packer::new(thread.packer(), sync)) }
    }

    /// The thread that works at one side of a buffer, and its clock.
    #[inline(always)]
    fn at(&self, side: Side) -> (Thread, &Clock) {
        match &self.packer {
            Some(packer) if side == Side::Back => (packer.thread, &packer.clock),
            _ => (self.thread, &self.main),
        }
    }

    /// The clock of one of its threads.
    #[inline(always)]
    pub fn of(&self, thread: Thread) -> &Clock {
        self.at(if thread == self.thread { Side::Front } else { Side::Back }).1
    }

    /// An access that the kernel makes itself, now.
    #[inline(always)]
    pub fn access(&self, kind: AccessKind, loc: Loc) -> Access {
        self.access_at(Side::Front, kind, loc)
    }

    /// The same, by the thread that works at one side of a buffer.
    #[inline(always)]
    pub fn access_at(&self, side: Side, kind: AccessKind, loc: Loc) -> Access {
        let (thread, clock) = self.at(side);
        Access { thread, stamp: Stamp::Epoch(clock.get(thread)), loc, kind }
    }

    /// What a signal that is sent now tells its receiver.
    #[inline]
    pub fn release(&mut self) -> Clock {
        self.main.release(self.thread)
    }

    /// Orders a wait or a reserve after the handover that it needed.
    #[inline(always)]
    pub fn learn(&mut self, side: Side, handover: &Clock) {
        let Some(packer) = &mut self.packer else { return self.main.join(handover) };
        if side == Side::Front {
            packer.feed(self.thread, &mut self.main);
        }
        if side == Side::Front || packer.sync == ComputeSync::Both {
            self.main.join(handover);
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
                    packer.clock.join(&self.main.release(self.thread));
                }
                return (packer.thread, packer.clock.release(packer.thread));
            }
            (Some(packer), Side::Front) if packer.sync == ComputeSync::Both => {
                self.main.join(&packer.clock.release(packer.thread));
            }
            (Some(_), Side::Front) | (None, _) => {}
        }
        (self.thread, self.main.release(self.thread))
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
            packer.feed(self.thread, &mut self.main);
            if let Some(fed) = packer.fed.take() {
                packer.clock.join(&fed);
            }
        }
    }
}
