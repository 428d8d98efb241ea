//! One kernel on one core.

use tt_kernel_ir::ir::{Loc, Role, Side};
use tt_kernel_ir::machine::{Effect, Machine};
use tt_kernel_ir::{Core, Cores};

use super::clocks::Packer;
use super::contents::DatumId;
use super::port::Port;
use super::section::Section;
use super::timeline::Timeline;
use super::world::World;
use crate::launch::{Binding, PlacedKernel};
use crate::order::{CORE_THREADS, Clock, Predicate, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Ready,
    Blocked(Wait),
    /// It waits for a router to have room. That comes, unless the fabric itself is stuck.
    NoSlot,
    Finished,
    Failed,
    /// It cannot go on without data.
    Undecided,
}

/// What a task is blocked on, on its own core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Pages { buffer: usize, side: Side, count: u32 },
    Semaphore { semaphore: usize, predicate: Predicate },
}

pub(crate) struct Task<'p> {
    pub thread: Thread,
    pub core: Core,
    pub kernel: &'p PlacedKernel,
    /// The kernel's, kept at hand.
    pub bindings: &'p [Binding],
    /// The ring of its core's first buffer.
    first_ring: u32,
    pub machine: Machine<'p>,
    pub state: State,
    /// The effect that the task stopped at, and tries again when it resumes.
    pub pending: Option<&'p Effect>,
    /// The effects that follow that one at once.
    pub queued: &'p [Effect],
    /// The effects that it has tried since its progress was last looked at.
    pub effects: u32,
    /// Whether it has been run ahead to see if it ends.
    pub has_looked_ahead: bool,
    /// Which of the launch's data its last load gave, if that is known and the value is not.
    pub loaded: Option<DatumId>,
    /// Whether it has stored to L1 since it last made sure that its stores had arrived.
    pub has_stored: bool,
    /// The last rectangle that it covered, and where. A deadlock report checks it against the launch.
    pub covered: Option<(Cores, Loc)>,
    pub clock: Clock,
    /// Only a compute kernel has one.
    pub(super) packer: Option<Packer>,
    pub timeline: Timeline,
    /// Its transfers on each NoC.
    pub ports: [Port; 2],
    /// What a compute kernel has done with DST.
    pub section: Section<'p>,
}

impl<'p> Task<'p> {
    pub fn new(world: &World<'p>, thread: Thread) -> Option<Self> {
        let (kernel, instance) = world.threads[thread as usize]?;
        Some(Self {
            thread,
            core: instance.core,
            kernel,
            bindings: &kernel.bindings,
            first_ring: world.ring_index(thread / CORE_THREADS, 0),
            machine: world.placed.machine((kernel.function(), &kernel.kernel().code), &kernel.bindings, instance),
            state: State::Ready,
            pending: None,
            queued: &[],
            effects: 0,
            has_looked_ahead: false,
            loaded: None,
            has_stored: false,
            covered: None,
            clock: Clock::new(thread),
            packer: (kernel.kernel().role == Role::Compute).then(|| Packer::new(thread, world.start.sync)),
            timeline: Timeline::new(world.placed, kernel),
            ports: Default::default(),
            section: Section::new(world.placed, kernel),
        })
    }

    pub fn is_compute(&self) -> bool {
        self.timeline.is_compute
    }

    /// [`World::ring_index`] on its own core.
    #[inline(always)]
    pub fn ring(&self, buffer: usize) -> u32 {
        self.first_ring + buffer as u32
    }

    /// The position of its core in the launch.
    pub fn position(&self) -> u32 {
        self.thread / CORE_THREADS
    }
}
