//! What stays the same throughout a run: the launch, its data and options, and who runs where.

use std::cell::Cell;

use tt_kernel_ir::ir::{Far, Function, Op};
use tt_kernel_ir::{Core, Cores};

use super::data::StatedLoad;
use super::protocol::Destination;
use crate::chip::Spec;
use crate::launch::{ChipIndex, CoreId, Instance, KernelId, Placed, PlacedKernel};
use crate::memory::padding::Padding;
use crate::memory::{Bank, PageList};
use crate::noc::Cycle;
use crate::order::{CORE_THREADS, ComputeSync, Thread};

/// What a run starts from.
#[derive(Clone, Copy)]
pub(crate) struct Start<'a> {
    /// The contents of each tensor.
    pub tensors: &'a [PageList],
    /// Without data there is no tile math, and all that counts of the tensors is which parts are written.
    pub has_data: bool,
    /// Whether the tensors are the real ones: an empty one is no stand-in, and the run says which pages it writes.
    pub is_in_place: bool,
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
    /// The most bytes for a recording of the run, if it is to have one.
    pub recording_limit: Option<usize>,
}

impl<'a> Start<'a> {
    /// A run with data, which prints nothing to standard error.
    pub fn new(tensors: &'a [PageList], padding: Padding) -> Self {
        Self {
            tensors,
            has_data: true,
            is_in_place: true,
            padding,
            echoed: None,
            sync: ComputeSync::Free,
            checks_memory: true,
            computes_factors: false,
            assumed: &[],
            recording_limit: None,
        }
    }
}

pub(super) struct Setup<'p> {
    pub placed: &'p Placed<'p>,
    pub spec: &'static Spec,
    /// The cores of one chip.
    pub grid: Cores,
    pub start: Start<'p>,
    /// Whether any kernel can reach another core's buffers, so that what it knows of their cursors matters.
    pub has_remote_pages: bool,
    /// Whether any buffers share memory.
    pub has_shared_memory: bool,
    /// What each thread runs, if its core has a kernel in that role.
    instances: Vec<Option<(KernelId, &'p Instance)>>,
    /// For each core of the grid, chip by chip and row by row, which core of the launch it is.
    core_ids: Vec<Option<CoreId>>,
}

impl<'p> Setup<'p> {
    pub fn new(placed: &'p Placed<'p>, start: Start<'p>) -> Self {
        let grid = placed.device.grid();
        let mut setup = Self {
            placed,
            spec: placed.device.chip().spec(),
            grid,
            start,
            has_remote_pages: placed.kernels.iter().any(reaches_other_cores),
            has_shared_memory: placed.buffers.iter().any(|buffer| buffer.is_shared),
            instances: vec![None; placed.cores.len() * CORE_THREADS],
            core_ids: vec![None; placed.chip_count() * grid.len() as usize],
        };
        for (id, core) in CoreId::enumerate(&placed.cores) {
            let index = setup.cluster_index(placed.chip_of(id), *core);
            setup.core_ids[index] = Some(id);
        }
        for (id, kernel) in KernelId::enumerate(&placed.kernels) {
            for instance in &kernel.instances {
                let core = setup.core_id(kernel.chip, instance.core).expect("a kernel runs on cores of its launch");
                setup.instances[Thread::of(core, kernel.kernel().role)] = Some((id, instance));
            }
        }
        setup
    }

    #[inline]
    fn grid_index(&self, core: Core) -> usize {
        (core.y * self.grid.width() + core.x) as usize
    }

    fn cluster_index(&self, chip: ChipIndex, core: Core) -> usize {
        chip.index() * self.grid.len() as usize + self.grid_index(core)
    }

    /// Which core of the launch a core of a chip's grid is, if any.
    pub fn core_id(&self, chip: ChipIndex, core: Core) -> Option<CoreId> {
        self.core_ids[self.cluster_index(chip, core)]
    }

    /// Where a transfer to a bank goes, as far as its order is concerned.
    #[inline(always)]
    pub fn destination(&self, bank: Bank) -> Destination {
        match bank {
            Bank::L1(core) => Destination::core(self.grid_index(core)),
            Bank::Dram(_) => Destination::NO_CORE,
        }
    }

    /// When the kernels of a chip start.
    pub fn start_of(&self, chip: ChipIndex) -> Cycle {
        let skew = self.placed.chips.as_ref().map_or(0, |chips| chips.tables.topology().start_skew());
        self.spec.core.start_up + chip.index() as u64 * u64::from(skew)
    }

    /// The threads of all cores, with a kernel or without.
    pub fn threads(&self) -> impl Iterator<Item = Thread> + use<> {
        (0..self.instances.len()).map(Thread::new)
    }

    pub fn instance_of(&self, thread: Thread) -> Option<(KernelId, &'p Instance)> {
        self.instances[thread]
    }

    pub fn kernel_of(&self, thread: Thread) -> &'p PlacedKernel {
        let (kernel, _) = self.instances[thread.kernel()].expect("only a thread with a kernel does anything");
        &self.placed.kernels[kernel]
    }

    pub fn function_of(&self, thread: Thread) -> &'p Function {
        self.kernel_of(thread).function()
    }

    pub fn kernels_on(&self, core: CoreId) -> impl Iterator<Item = &'p PlacedKernel> + use<'_, 'p> {
        Thread::on(core).filter_map(|thread| self.instances[thread]).map(|(kernel, _)| &self.placed.kernels[kernel])
    }
}

fn reaches_other_cores(kernel: &PlacedKernel) -> bool {
    kernel.kernel().code.effects().iter().any(|effect| match &effect.op {
        Op::Read { from: far, .. } | Op::Write { to: far, .. } => matches!(far, Far::Core { .. }),
        op => matches!(op, Op::Multicast { .. } | Op::Fabric(_)),
    })
}
