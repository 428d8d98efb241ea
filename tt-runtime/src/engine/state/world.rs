//! The state that the tasks of a run share.

use std::collections::HashMap;
use std::ops::Deref;

use tt_kernel_ir::Core;
use tt_kernel_ir::ir::{Far, Function, Op};

use super::events::Events;
use super::fabric::Fabric;
use super::faults::Faults;
use super::memory::Memory;
use super::parcel::Parcel;
use super::ring::Ring;
use super::semaphore::Semaphore;
use super::start::{Start, StatedLoad};
use crate::chip::Spec;
use crate::garbage::Origin;
use crate::launch::{Instance, Placed, PlacedKernel};
use crate::math::MathPool;
use crate::memory::Litter;
use crate::noc::{Cycle, Network};
use crate::order::{CORE_THREADS, Channels, LaterSignals, Thread, kernel_of};
use crate::profile::Recorder;
use crate::report::Printed;

/// What each thread runs, if its core has a kernel in that role.
pub(crate) struct Threads<'p>(Vec<Option<(&'p PlacedKernel, &'p Instance)>>);

impl<'p> Threads<'p> {
    pub fn kernel_of(&self, thread: Thread) -> &'p PlacedKernel {
        self.0[kernel_of(thread) as usize].expect("only a thread with a kernel does anything").0
    }

    pub fn function_of(&self, thread: Thread) -> &'p Function {
        self.kernel_of(thread).function()
    }
}

impl<'p> Deref for Threads<'p> {
    type Target = [Option<(&'p PlacedKernel, &'p Instance)>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub(crate) struct World<'p> {
    pub placed: &'p Placed<'p>,
    pub spec: &'static Spec,
    pub start: Start<'p>,
    pub threads: Threads<'p>,
    /// For each core of the grid, chip by chip and row by row, its position in the launch.
    positions: Vec<Option<u32>>,
    pub events: Events,
    /// By chip.
    pub networks: Vec<Network>,
    pub fabric: Option<Fabric<'p>>,
    pub memory: Memory<'p>,
    /// By position, then by buffer. A ring's pages are the area of memory with the same number.
    pub rings: Vec<Ring>,
    /// By position, then by semaphore.
    pub semaphores: Vec<Semaphore>,
    pub channels: Channels,
    pub parcels: Vec<Parcel<'p>>,
    pub math: MathPool<'p>,
    pub litter: Litter,
    pub faults: Faults,
    pub recorder: Recorder,
    pub printed: Vec<Printed>,
    pub steps_left: u64,
    /// How many more bytes the host is known to have room for.
    pub tested_bytes: u64,
    /// How many checks of arithmetic have been recorded.
    pub checks: u64,
    /// Whether any kernel can reach another core's buffers, so that what it knows of their cursors matters.
    pub has_remote_pages: bool,
    /// The garbage that kernels have loaded, by the number that its values carry, and the way back.
    pub loaded_garbage: Vec<Origin>,
    pub garbage_numbers: HashMap<Origin, u32>,
    /// The loads with a stated range whose values are unknown, by the number that those carry.
    pub stated: Vec<StatedLoad>,
}

impl<'p> World<'p> {
    pub fn new(placed: &'p Placed<'p>, start: Start<'p>, math: MathPool<'p>, later: Vec<LaterSignals>) -> Self {
        let mut world = Self {
            placed,
            spec: placed.device.chip().spec(),
            start,
            threads: Threads(vec![None; placed.cores.len() * CORE_THREADS as usize]),
            positions: vec![None; placed.chip_count() * placed.device.grid().len() as usize],
            events: Events::new(placed.settings.shuffle),
            networks: (0..placed.chip_count()).map(|_| Network::new(placed.device.chip())).collect(),
            fabric: placed.chips.as_ref().map(|chips| Fabric::new(&chips.tables)),
            memory: Memory::new(placed, start),
            rings: Vec::new(),
            semaphores: Vec::new(),
            channels: Channels::default(),
            parcels: Vec::new(),
            math,
            litter: if start.has_data { placed.device.swap_litter(Litter::default()) } else { Litter::default() },
            faults: Faults::default(),
            recorder: Recorder::new(placed),
            printed: Vec::new(),
            steps_left: placed.settings.step_limit,
            tested_bytes: 0,
            checks: 0,
            has_remote_pages: placed.kernels.iter().any(reaches_other_cores),
            loaded_garbage: Vec::new(),
            garbage_numbers: HashMap::new(),
            stated: Vec::new(),
        };
        for (position, core) in placed.cores.iter().enumerate() {
            let index = world.cluster_index(placed.chip_at(position as u32), *core);
            world.positions[index] = Some(position as u32);
        }
        for kernel in &placed.kernels {
            for instance in &kernel.instances {
                let thread = world
                    .position(kernel.chip, instance.core)
                    .map(|position| position * CORE_THREADS + kernel.kernel().role as u32);
                thread.into_iter().for_each(|thread| world.threads.0[thread as usize] = Some((kernel, instance)));
            }
        }
        world.rings = placed.cores.iter().flat_map(|_| &placed.buffers).map(|buffer| Ring::new(buffer.depth)).collect();
        let later = later.into_iter().chain(std::iter::repeat_with(LaterSignals::default));
        world.semaphores = later.take(placed.cores.len() * placed.semaphores.len()).map(Semaphore::new).collect();
        world
    }

    /// The number of a core of the grid.
    #[inline]
    pub fn grid_index(&self, core: Core) -> usize {
        (core.y * self.placed.device.grid().width() + core.x) as usize
    }

    fn cluster_index(&self, chip: u32, core: Core) -> usize {
        (chip * self.placed.device.grid().len()) as usize + self.grid_index(core)
    }

    /// The position in the launch of a core of the grid of chip number `chip`.
    pub fn position(&self, chip: u32, core: Core) -> Option<u32> {
        self.positions[self.cluster_index(chip, core)]
    }

    /// The number of the ring, and of the area of memory, of one buffer on the core at `position`.
    pub fn ring_index(&self, position: u32, buffer: usize) -> u32 {
        position * self.placed.buffers.len() as u32 + buffer as u32
    }

    /// When the kernels of chip number `chip` start.
    pub fn start_of(&self, chip: u32) -> Cycle {
        self.placed.chips.as_ref().map_or(0, |chips| u64::from(chip) * u64::from(chips.tables.topology().start_skew()))
    }

    /// A thread's core, for a message.
    pub fn core_of(&self, thread: Thread) -> String {
        self.placed.core_name(thread / CORE_THREADS)
    }

    pub fn function_of(&self, thread: Thread) -> &'p Function {
        self.threads.function_of(thread)
    }

    /// The threads of the core at `position` that have a kernel.
    pub fn kernels_at(&self, position: u32) -> impl Iterator<Item = (Thread, &'p PlacedKernel)> + use<'_, 'p> {
        (position * CORE_THREADS..(position + 1) * CORE_THREADS)
            .filter_map(|thread| Some((thread, self.threads[thread as usize]?.0)))
    }
}

fn reaches_other_cores(kernel: &PlacedKernel) -> bool {
    kernel.kernel().code.effects().iter().any(|effect| match &effect.op {
        Op::Read { from: far, .. } | Op::Write { to: far, .. } => matches!(far, Far::Core { .. }),
        op => matches!(op, Op::Multicast { .. } | Op::Fabric(_)),
    })
}
