//! What limits a launch.

use tt_kernel_ir::{Core, Direction};

use super::{Profile, RingProfile, TaskProfile, Unit, percent};
use crate::chip::{Noc0Coord, NocId};
use crate::fabric::ChipId;
use crate::noc::Cycle;

/// What is busy for this share of a launch limits it. A crowded link stays well short of all, as packets block it.
const SATURATED: f64 = 0.6;
/// A buffer that holds a kernel up for less of the launch than this is not to blame.
const NOTICEABLE: f64 = 0.1;

/// What limits a launch: the busiest part of the chip or, if no part is busy for 60% of the time, what kernels wait for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bottleneck {
    /// The bandwidth of DRAM.
    #[non_exhaustive]
    Dram {
        /// The busiest bank.
        bank: u32,
    },
    /// The bandwidth of a link.
    #[non_exhaustive]
    Link {
        /// Its NoC.
        noc: NocId,
        /// The tile that it leaves.
        from: Noc0Coord,
        /// The tile that it enters.
        to: Noc0Coord,
    },
    /// A router of the fabric, or its Ethernet link.
    #[non_exhaustive]
    Fabric {
        /// Its chip.
        chip: ChipId,
        /// The side that it serves.
        side: Direction,
    },
    /// The matrix and vector units.
    #[non_exhaustive]
    Math {
        /// The busiest core.
        core: Core,
    },
    /// The unpacker.
    #[non_exhaustive]
    Unpack {
        /// The busiest core.
        core: Core,
    },
    /// The packer.
    #[non_exhaustive]
    Pack {
        /// The busiest core.
        core: Core,
    },
    /// A kernel's own instructions, such as those that issue many small transfers.
    #[non_exhaustive]
    Instructions {
        /// The busiest core.
        core: Core,
    },
    /// A buffer is mostly empty: its producer is the slowest kernel, and waits rather than works.
    #[non_exhaustive]
    Starved {
        /// Its name.
        buffer: String,
        /// The core that ends last.
        core: Core,
    },
    /// A buffer is mostly full: its consumer is the slowest kernel, and waits rather than works.
    #[non_exhaustive]
    Full {
        /// Its name.
        buffer: String,
        /// The core that ends last.
        core: Core,
    },
    /// Round trips: kernels wait at barriers and semaphores, and no buffer holds them up.
    Latency,
}

impl Bottleneck {
    /// Its kind in a word or two, such as `DRAM` or `math`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Dram { .. } => "DRAM",
            Self::Link { .. } => "NoC",
            Self::Fabric { .. } => "fabric",
            Self::Math { .. } => "math",
            Self::Unpack { .. } => "unpacking",
            Self::Pack { .. } => "packing",
            Self::Instructions { .. } => "instructions",
            Self::Starved { .. } => "starved buffer",
            Self::Full { .. } => "full buffer",
            Self::Latency => "latency",
        }
    }
}

impl Profile {
    /// The bottleneck, and a sentence about it.
    pub fn bottleneck(&self) -> (Bottleneck, String) {
        self.saturated_part().or_else(|| self.slow_buffer()).unwrap_or_else(|| {
            (Bottleneck::Latency, "latency. Nothing is saturated: put more transfers under each barrier".into())
        })
    }

    fn saturated_part(&self) -> Option<(Bottleneck, String)> {
        let bank = (0..).zip(&self.banks).max_by_key(|(_, usage)| usage.busy);
        let bank = bank.map(|(bank, usage)| (usage.busy, Bottleneck::Dram { bank }, format!("DRAM. Bank {bank}")));
        let links = NocId::ALL.into_iter().filter_map(|noc| {
            let &((from, to), usage) = self.links[noc.index()].iter().max_by_key(|(_, usage)| usage.busy)?;
            let ends = format!("({}, {}) to ({}, {})", from.x, from.y, to.x, to.y);
            let subject = format!("a link. The one of NoC {} from tile {ends}", noc.index());
            Some((usage.busy, Bottleneck::Link { noc, from, to }, subject))
        });
        let units = [Unit::Processor, Unit::Unpack, Unit::Pack, Unit::Math].into_iter().filter_map(|unit| {
            let task = self.tasks.iter().rev().max_by_key(|task| task.busy[unit as usize])?;
            let (bottleneck, subject) = match unit {
                Unit::Processor => (Bottleneck::Instructions { core: task.core }, "instructions. The processor"),
                Unit::Unpack => (Bottleneck::Unpack { core: task.core }, "unpacking. The unpacker"),
                Unit::Math => (Bottleneck::Math { core: task.core }, "math. The math thread"),
                Unit::Pack => (Bottleneck::Pack { core: task.core }, "packing. The packer"),
            };
            let subject = format!("{subject} of `{}` on core {}", self.kernels[task.kernel].name, task.core);
            Some((task.busy[unit as usize], bottleneck, subject))
        });
        let router = self.fabric.as_ref().and_then(|fabric| fabric.busiest).map(|(chip, side, busy)| {
            (busy, Bottleneck::Fabric { chip, side }, format!("the fabric. A router on the {side} side of {chip}"))
        });
        let (busy, bottleneck, subject) =
            links.chain(bank).chain(router).chain(units).max_by_key(|(busy, ..)| *busy)?;
        let share = self.share(busy);
        (share >= SATURATED).then(|| (bottleneck, format!("{subject} is busy {} of the time", percent(share))))
    }

    /// On the core that ends last, the buffer by which its slowest kernel holds up another for longest.
    fn slow_buffer(&self) -> Option<(Bottleneck, String)> {
        let core = self.tasks.iter().max_by_key(|task| task.end)?.core;
        let rings = self.rings.iter().filter(|ring| ring.producer != ring.consumer);
        let rings: Vec<_> = rings.filter(|ring| self.task(ring.producer).core == core).collect();
        let own_time = |task: &&TaskProfile| {
            let starved: Cycle =
                rings.iter().filter(|ring| ring.consumer == task.thread).map(|ring| ring.starved).sum();
            let full: Cycle = rings.iter().filter(|ring| ring.producer == task.thread).map(|ring| ring.full).sum();
            task.end.saturating_sub(starved + full)
        };
        let slowest = self.tasks.iter().filter(|task| task.core == core).max_by_key(own_time)?;
        let wait = |ring: &RingProfile| match slowest.thread {
            thread if thread == ring.producer => ring.starved,
            thread if thread == ring.consumer => ring.full,
            _ => 0,
        };
        let ring = rings.iter().max_by_key(|ring| wait(ring)).filter(|ring| self.share(wait(ring)) >= NOTICEABLE)?;
        let name = &self.buffers[ring.buffer].name;
        let (bottleneck, state, waiter, verb) = if ring.producer == slowest.thread {
            (Bottleneck::Starved { buffer: name.clone(), core }, "starved", ring.consumer, "fill")
        } else {
            (Bottleneck::Full { buffer: name.clone(), core }, "full", ring.producer, "drain")
        };
        let [waiter, slowest] = [self.task(waiter), slowest].map(|task| &self.kernels[task.kernel].name);
        let wait = format!("`{waiter}` waits {} of the time", percent(self.share(wait(ring))));
        Some((bottleneck, format!("`{name}` is {state}. On core {core}, {wait} for `{slowest}` to {verb} it")))
    }
}
