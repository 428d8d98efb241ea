//! Turns a recording into a tape, which threads can play side by side.
//!
//! # Algorithm
//!
//! The first pass finds the last op that reads each page, and the pages that are *shared*: another lane reads them, or
//! they end in a tensor. It also gives each op a *stage*. That is the stage of the op before it in its lane, or one more
//! than that of an op in another lane whose page it reads. A *segment* is the ops of one lane in one stage.
//!
//! The second pass gives each page a slot of its lane, as a compiler gives out registers. A slot is free again after the
//! last read, so a core works in a few pages that stay in the host's cache. A patch of a page that nothing else will
//! read takes that page's slot, and copies nothing.
//!
//! # Invariants
//!
//! - Segments are in the order of their stages, so each waits only for earlier ones.
//! - No op writes a slot that it reads, but for such a patch.

use std::collections::HashMap;

use super::op::{Lane, Op, PageName};
use super::recording::{Recording, WrittenPage};

/// The most bytes in pages that pass between lanes. A replay keeps them until it ends, where the engine does not.
const MAX_PASSED_BYTES: u64 = 256 << 20;
/// About what the engine takes to come to an op, in the unit of [`Op::cost`].
const ENGINE_COST: usize = 10;

pub(super) struct Segment {
    pub ops: Vec<Op>,
    /// The segment of its lane that comes before it.
    pub follows: Option<usize>,
    pub is_last_of_lane: bool,
    /// The slots that its lane needs.
    pub slots: u32,
}

pub(super) struct Tape {
    pub segments: Vec<Segment>,
    pub written: Vec<WrittenPage>,
    pub shared_pages: u32,
    pub shared_bytes: u64,
    /// The longest page of zeros that an op reads.
    pub zeros: u32,
    pub cost: usize,
}

/// What is known of a page that an op makes.
#[derive(Clone, Copy)]
struct Life {
    lane: Lane,
    stage: u32,
    /// The last op that reads it, or else the one that makes it.
    last_op: u32,
    /// Its number among the shared pages.
    shared: Option<u32>,
    slot: u32,
}

#[derive(Default)]
struct LanePlan {
    stage: u32,
    cost: usize,
    slots: u32,
    /// By the bytes of the pages that they held.
    free_slots: HashMap<u32, Vec<u32>, fnv::FnvBuildHasher>,
    /// Each with its stage.
    segments: Vec<(u32, Vec<Op>)>,
}

struct Linker {
    lives: Vec<Life>,
    sizes: Vec<u32>,
    lanes: Vec<LanePlan>,
    shared_pages: u32,
    shared_bytes: u64,
    zeros: u32,
    /// The made pages that the present op reads, and those that it writes.
    reads: Vec<u32>,
    writes: Vec<u32>,
}

/// There is no tape if the engine, with `threads` threads for the math, does better.
pub(super) fn link(Recording { ops, made, mut written, .. }: Recording, threads: usize) -> Option<Tape> {
    let lanes = ops.iter().map(|(lane, _)| lane.index() + 1).fold(0, usize::max);
    let mut linker = Linker {
        lives: Vec::with_capacity(made.len()),
        sizes: made,
        lanes: std::iter::repeat_with(LanePlan::default).take(lanes).collect(),
        shared_pages: 0,
        shared_bytes: 0,
        zeros: 0,
        reads: Vec::new(),
        writes: Vec::new(),
    };
    let stages: Vec<_> = (0..).zip(&ops).map(|(index, (lane, op))| linker.follow(index, *lane, op)).collect();

    let passed_bytes = linker.shared_bytes;
    let mut result_bytes = 0;
    for page in &mut written {
        if let PageName::Made(made) = page.name {
            page.name = PageName::Shared(linker.share(made));
            result_bytes += u64::from(linker.sizes[made as usize]);
        }
    }
    let cost: usize = linker.lanes.iter().map(|lane| lane.cost).sum();
    let longest_lane = linker.lanes.iter().map(|lane| lane.cost).fold(0, usize::max);
    if passed_bytes > MAX_PASSED_BYTES + result_bytes || longest_lane > 2 * cost / threads + ENGINE_COST * ops.len() {
        return None;
    }

    for ((index, (lane, op)), stage) in (0..).zip(ops).zip(stages) {
        linker.place(index, lane, stage, &op);
    }
    let Linker { lanes, shared_pages, shared_bytes, zeros, .. } = linker;
    Some(Tape { segments: in_order(lanes), written, shared_pages, shared_bytes, zeros, cost })
}

impl Linker {
    /// Fills `reads` and `writes`.
    fn find_pages(&mut self, op: &Op) {
        self.reads.clear();
        self.writes.clear();
        let read = |name: &PageName| {
            match *name {
                PageName::Made(page) => self.reads.push(page),
                PageName::Zeros(bytes) => self.zeros = self.zeros.max(bytes),
                PageName::Initial { .. } | PageName::Filler { .. } => {}
                PageName::Shared(_) | PageName::Unrecorded => unreachable!("a complete recording has no such name"),
            }
            *name
        };
        let write = |name: &PageName| {
            let PageName::Made(page) = *name else { unreachable!("an op writes only new pages") };
            self.writes.push(page);
            *name
        };
        op.map(read, write);
    }

    /// Makes a page a shared one, and returns its number among those.
    fn share(&mut self, page: u32) -> u32 {
        *self.lives[page as usize].shared.get_or_insert_with(|| {
            self.shared_bytes += u64::from(self.sizes[page as usize]);
            self.shared_pages += 1;
            self.shared_pages - 1
        })
    }

    /// The first pass, for op number `index`. Returns its stage.
    fn follow(&mut self, index: u32, lane: Lane, op: &Op) -> u32 {
        self.find_pages(op);
        let mut stage = self.lanes[lane].stage;
        for read in 0..self.reads.len() {
            let page = self.reads[read];
            let life = &mut self.lives[page as usize];
            life.last_op = index;
            if life.lane != lane {
                stage = stage.max(life.stage + 1);
                self.share(page);
            }
        }
        for &page in &self.writes {
            assert_eq!(page as usize, self.lives.len(), "pages are named in the order in which ops make them");
            self.lives.push(Life { lane, stage, last_op: index, shared: None, slot: 0 });
        }
        self.lanes[lane].stage = stage;
        self.lanes[lane].cost += op.cost();
        stage
    }

    /// The second pass.
    fn place(&mut self, index: u32, lane: Lane, stage: u32, op: &Op) {
        self.find_pages(op);
        let Self { lives, sizes, lanes, reads, writes, .. } = self;
        let plan = &mut lanes[lane];
        reads.retain(|&page| lives[page as usize].shared.is_none() && lives[page as usize].last_op == index);
        reads.sort_unstable();
        reads.dedup();

        let patched = match op {
            Op::Patch { old: PageName::Made(old), .. } => reads.iter().position(|page| page == old),
            _ => None,
        };
        for &page in writes.iter() {
            lives[page as usize].slot = match patched {
                Some(position) => lives[reads.swap_remove(position) as usize].slot,
                None => plan.take_slot(sizes[page as usize]),
            };
        }

        let read = |name: &PageName| match *name {
            PageName::Made(page) => {
                let life = lives[page as usize];
                life.shared.map_or(PageName::Made(life.slot), PageName::Shared)
            }
            other => other,
        };
        let write = |name: &PageName| match *name {
            PageName::Made(page) => PageName::Made(lives[page as usize].slot),
            other => other,
        };
        plan.push(stage, op.map(read, write));

        for &page in writes.iter() {
            let Life { slot, shared, last_op, .. } = lives[page as usize];
            if let Some(shared) = shared {
                plan.push(stage, Op::Share { slot, shared });
            }
            if shared.is_some() || last_op == index {
                reads.push(page);
            }
        }
        for &page in reads.iter() {
            plan.free_slots.entry(sizes[page as usize]).or_default().push(lives[page as usize].slot);
        }
    }
}

impl LanePlan {
    fn take_slot(&mut self, bytes: u32) -> u32 {
        self.free_slots.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| {
            self.slots += 1;
            self.slots - 1
        })
    }

    fn push(&mut self, stage: u32, op: Op) {
        match self.segments.last_mut() {
            Some((last, ops)) if *last == stage => ops.push(op),
            _ => self.segments.push((stage, vec![op])),
        }
    }
}

/// The segments of all lanes, by stage.
fn in_order(lanes: Vec<LanePlan>) -> Vec<Segment> {
    let mut latest = vec![None; lanes.len()];
    let mut all = Vec::new();
    for (lane, LanePlan { segments, slots, .. }) in lanes.into_iter().enumerate() {
        let count = segments.len();
        for (number, (stage, mut ops)) in segments.into_iter().enumerate() {
            ops.shrink_to_fit();
            all.push((stage, lane, Segment { ops, follows: None, is_last_of_lane: number + 1 == count, slots }));
        }
    }
    all.sort_by_key(|(stage, ..)| *stage);
    let chain = |(index, (_, lane, segment)): (usize, (u32, usize, Segment))| Segment {
        follows: latest[lane].replace(index),
        ..segment
    };
    all.into_iter().enumerate().map(chain).collect()
}
