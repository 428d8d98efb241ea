//! Where the time of a launch went, and the ways to show it.

mod bottleneck;
mod history;
mod page;
mod recorder;
mod roofline;
mod span;
mod summary;
mod trace;

use std::time::Duration;

use tt_kernel_ir::ir::Role;
use tt_kernel_ir::{Core, Direction, Location};

pub use bottleneck::Bottleneck;
use history::History;
pub(crate) use page::Page;
pub use page::{STYLE, Text};
pub(crate) use recorder::Recorder;
pub use roofline::{Roofline, TensorTraffic};
pub(crate) use span::{Activity, Cause, LineId, RingId, Span, Unit};

use crate::chip::{Chip, Noc0Coord};
use crate::fabric::ChipId;
use crate::launch::{BufferId, CoreId, KernelId};
use crate::noc::{Cycle, Usage};
use crate::order::Thread;

/// The tiles that a link leaves and enters, and what it carried.
pub(crate) type LinkUsage = ((Noc0Coord, Noc0Coord), Usage);

/// The counters of one launch, with the names that they need.
#[derive(Debug)]
pub(crate) struct Profile {
    pub name: String,
    pub chip: Chip,
    pub cores: Vec<Core>,
    /// Which core of the launch the first of `cores` is.
    pub first_core: CoreId,
    pub fabric: Option<FabricProfile>,
    /// Until the last kernel ends.
    pub cycles: Cycle,
    pub kernels: Vec<KernelProfile>,
    pub buffers: Vec<BufferProfile>,
    pub tensors: Vec<TensorTraffic>,
    pub semaphores: Vec<String>,
    /// In the order of their threads.
    pub tasks: Vec<TaskProfile>,
    pub rings: Vec<RingProfile>,
    /// For each NoC.
    pub links: [Vec<LinkUsage>; 2],
    pub banks: Vec<Usage>,
    /// In the order of their ids. One source line may appear several times.
    pub lines: Vec<Line>,
    /// What happened when, if the launch asked for it.
    pub history: Option<History>,
}

/// What a launch on a cluster adds.
#[derive(Debug)]
pub(crate) struct FabricProfile {
    pub topology: String,
    /// The chip that ends last, which the rest of the profile is about.
    pub chip: ChipId,
    /// The busiest router of any chip, and how long it worked.
    pub busiest: Option<(ChipId, Direction, Cycle)>,
}

#[derive(Debug)]
pub(crate) struct KernelProfile {
    pub name: String,
    pub role: Role,
    pub cores: u64,
}

#[derive(Debug)]
pub(crate) struct BufferProfile {
    pub name: String,
    pub depth: u32,
}

/// One kernel on one core.
#[derive(Debug)]
pub(crate) struct TaskProfile {
    pub thread: Thread,
    pub core: Core,
    pub kernel: KernelId,
    pub end: Cycle,
    /// By unit.
    pub busy: [Cycle; Unit::COUNT],
    /// The part of math's work that is neither a call nor set-up.
    pub pure_math: Cycle,
}

/// One buffer on one core that used it.
#[derive(Debug)]
pub(crate) struct RingProfile {
    pub id: RingId,
    pub buffer: BufferId,
    pub producer: Thread,
    pub consumer: Thread,
    /// How long the consumer waited for pages.
    pub starved: Cycle,
    /// How long the producer waited for room.
    pub full: Cycle,
}

/// The cycles of one effect of a kernel, summed over the kernel's cores.
#[derive(Debug)]
pub(crate) struct Line {
    pub id: LineId,
    pub kernel: KernelId,
    /// For an effect in a helper from another file, the call in the kernel's own.
    pub location: Location,
    pub busy: Cycle,
    pub stall: Option<(Cause, Cycle)>,
}

impl Profile {
    pub fn time(&self, cycles: Cycle) -> Duration {
        Duration::from_secs_f64(cycles as f64 / (f64::from(self.chip.clock_mhz()) * 1e6))
    }

    /// About the host's memory that it takes, without its history.
    pub fn bytes(&self) -> usize {
        let links: usize = self.links.iter().map(|links| links.capacity() * size_of::<LinkUsage>()).sum();
        let tasks = self.tasks.capacity() * size_of::<TaskProfile>();
        let rings = self.rings.capacity() * size_of::<RingProfile>();
        let lines = self.lines.capacity() * size_of::<Line>();
        size_of::<Self>() + links + tasks + rings + lines + size_of_val(&*self.kernels) + size_of_val(&*self.tensors)
    }

    /// Cycles as a share of the whole launch.
    fn share(&self, cycles: Cycle) -> f64 {
        cycles as f64 / self.cycles.max(1) as f64
    }

    /// Cycles that are summed over a kernel's cores, as a share of the launch on one of them.
    fn kernel_share(&self, kernel: KernelId, cycles: Cycle) -> f64 {
        self.share(cycles) / self.kernels[kernel].cores.max(1) as f64
    }

    /// When the last kernel of a core ends, if it has any.
    pub fn core_cycles(&self, core: Core) -> Option<Cycle> {
        self.tasks.iter().filter(|task| task.core == core).map(|task| task.end).max()
    }

    fn task(&self, thread: Thread) -> &TaskProfile {
        &self.tasks[self.tasks.partition_point(|task| task.thread < thread)]
    }

    /// What a kernel waits for, to follow "waits for".
    fn describe(&self, cause: Cause) -> String {
        match cause {
            Cause::Starved(buffer) => format!("pages in `{}`", self.buffers[buffer].name),
            Cause::Full(buffer) => format!("room in `{}`", self.buffers[buffer].name),
            Cause::Semaphore(semaphore) => format!("semaphore `{}`", self.semaphores[semaphore]),
            Cause::Barrier(kind) => format!("`{}`", kind.method()),
            Cause::Network => "the NoC to take a packet".into(),
            Cause::Slot => "a free slot in the router".into(),
            Cause::Dst => "the packer to release DST".into(),
            Cause::Thread => "another of the kernel's threads".into(),
        }
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
