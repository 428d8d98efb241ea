//! Plays a tape.
//!
//! Each thread takes the next segment that no other has. A segment waits only for earlier ones, which have been taken,
//! so the threads cannot deadlock. Pages do not depend on which thread makes them.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use tt_kernel_ir::TILE_ELEMENTS;
use tt_kernel_ir::ir::Access;
use tt_tile_math::{decode_tile, prefetch, widen_tile};

use super::link::{Segment, Tape};
use super::op::{Change, Op, PageName, fill_elements};
use crate::garbage::Mask;
use crate::launch::Placed;
use crate::math::{self, Formatted, Pages, Worker};
use crate::memory::padding::{self, Padding};
use crate::memory::{Page, PageList, bits_of};

/// The least work that pays for starting a thread, in the unit of [`Op::cost`].
const THREAD_COST: usize = 2000;
/// The ops between the one that runs and the one whose tiles are fetched.
const LOOKAHEAD: usize = 6;

/// What a lane keeps from one op to the next.
#[derive(Default)]
struct LaneState {
    worker: Worker,
    slots: Vec<Box<[u8]>>,
}

/// What all threads see.
struct Player<'a> {
    tape: &'a Tape,
    placed: &'a Placed<'a>,
    inputs: &'a [PageList],
    padding: Padding,
    /// By tensor.
    fillers: Vec<OnceLock<Page>>,
    zeros: Vec<u8>,
    shared: Vec<OnceLock<Page>>,
    /// For each segment, what it leaves to the next of its lane.
    handed_on: Vec<OnceLock<Mutex<Box<LaneState>>>>,
    next_segment: AtomicUsize,
    has_failed: AtomicBool,
}

/// The pages of each tensor that the launch may write, without their gaps. There are none if a check or an expectation
/// fails.
pub(super) fn play(
    tape: &Tape,
    placed: &Placed<'_>,
    inputs: &[PageList],
    padding: Padding,
) -> Option<Vec<Option<PageList>>> {
    let player = Player {
        tape,
        placed,
        inputs,
        padding,
        fillers: empty_cells(inputs.len()),
        zeros: vec![0; tape.zeros as usize],
        shared: empty_cells(tape.shared_pages as usize),
        handed_on: empty_cells(tape.segments.len()),
        next_segment: AtomicUsize::new(0),
        has_failed: AtomicBool::new(false),
    };
    let threads = math::threads(placed.settings.threads).min(tape.cost / THREAD_COST).min(tape.segments.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system gives no more threads, those that there are do the work.
            if thread::Builder::new().name("tt-replay".into()).spawn_scoped(scope, || player.serve()).is_err() {
                break;
            }
        }
        player.serve();
    });
    (!player.has_failed.load(Ordering::Relaxed)).then(|| player.results())
}

fn empty_cells<T>(count: usize) -> Vec<OnceLock<T>> {
    std::iter::repeat_with(OnceLock::new).take(count).collect()
}

fn indices(bytes: &Range<u32>) -> Range<usize> {
    bytes.start as usize..bytes.end as usize
}

impl Player<'_> {
    fn serve(&self) {
        let mut state = Box::<LaneState>::default();
        while !self.has_failed.load(Ordering::Relaxed) {
            let index = self.next_segment.fetch_add(1, Ordering::Relaxed);
            let Some(segment) = self.tape.segments.get(index) else { return };
            if let Some(earlier) = segment.follows {
                let mut left = self.handed_on[earlier].wait().lock().unwrap_or_else(PoisonError::into_inner);
                state = std::mem::take(&mut *left);
            }
            // A segment that fails goes on to its end, since others may be waiting for its pages.
            if !self.run(segment, &mut state) {
                self.has_failed.store(true, Ordering::Relaxed);
            }
            if !segment.is_last_of_lane {
                self.handed_on[index].get_or_init(|| Mutex::new(std::mem::take(&mut state)));
            }
        }
    }

    /// Returns whether all its checks and expectations held.
    fn run(&self, segment: &Segment, LaneState { worker, slots }: &mut LaneState) -> bool {
        if slots.len() < segment.slots as usize {
            slots.resize_with(segment.slots as usize, Box::default);
        }
        let mut pages = LanePages { player: self, slots };
        let mut is_as_expected = true;
        for (index, op) in segment.ops.iter().enumerate() {
            if let Some(Op::Math(later)) = segment.ops.get(index + LOOKAHEAD) {
                for name in later.light_operands().into_iter().flatten() {
                    if let PageName::Initial { .. } = name {
                        prefetch(self.page(*name).bytes());
                    }
                }
            }
            match op {
                Op::Math(step) => worker.run(step, &mut pages),
                Op::Patch { old, new, bytes, change } => pages.patch(old, new, indices(bytes), change),
                Op::ExpectBits { page, bytes, bits } => {
                    is_as_expected &= bits_of(&pages.bytes(page)[indices(bytes)]) == *bits;
                }
                Op::ExpectOnes(tile, elements) => is_as_expected &= pages.are_ones(tile, elements),
                Op::Share { slot, shared } => {
                    let bytes = std::mem::take(&mut pages.slots[*slot as usize]);
                    self.shared[*shared as usize].get_or_init(|| Page::from_bytes(bytes));
                }
            }
        }
        is_as_expected && worker.finding.is_none()
    }

    /// A page that belongs to no lane. It blocks until a shared one has been made.
    #[inline]
    fn page(&self, name: PageName) -> &Page {
        match name {
            PageName::Initial { tensor, page } => {
                self.inputs[usize::from(tensor)].get(page).expect("the key says which pages a tensor has")
            }
            PageName::Filler { tensor } => self.fillers[usize::from(tensor)]
                .get_or_init(|| padding::page(self.placed.tensors[usize::from(tensor)].raw.layout(), self.padding)),
            PageName::Shared(number) => self.shared[number as usize].wait(),
            PageName::Zeros(_) | PageName::Made(_) | PageName::Unrecorded => unreachable!("{name:?} is no such page"),
        }
    }

    fn results(&self) -> Vec<Option<PageList>> {
        let tensors = self.placed.tensors.iter().zip(self.inputs);
        let start = tensors.map(|(tensor, before)| match tensor.access {
            Access::Input => None,
            Access::Output => Some(PageList::default()),
            Access::InOut => Some(before.clone()),
        });
        let mut results: Vec<_> = start.collect();
        for written in &self.tape.written {
            let page = match written.name {
                PageName::Zeros(bytes) => Page::zeroed(bytes),
                name => self.page(name).clone(),
            };
            results[written.tensor].as_mut().expect("no launch writes an input").set(written.index, page);
        }
        results
    }
}

/// The pages that the ops of one lane can name.
struct LanePages<'a> {
    player: &'a Player<'a>,
    slots: &'a mut [Box<[u8]>],
}

impl LanePages<'_> {
    fn slot(&mut self, name: &PageName) -> &mut Box<[u8]> {
        let PageName::Made(slot) = name else { unreachable!("an op writes only slots of its lane") };
        &mut self.slots[*slot as usize]
    }

    #[inline]
    fn patch(&mut self, old: &PageName, new: &PageName, bytes: Range<usize>, change: &Change) {
        let mut page = self.take_room(new, self.bytes(old).len() as u32);
        if old != new {
            page.copy_from_slice(self.bytes(old));
        }
        match change {
            Change::Fill { bits, size } => fill_elements(&mut page[bytes], *bits, *size),
            Change::Copy { from, first } => {
                let source = *first as usize..*first as usize + bytes.len();
                if from == new {
                    page.copy_within(source, bytes.start);
                } else {
                    page[bytes].copy_from_slice(&self.bytes(from)[source]);
                }
            }
        }
        self.fill(new, page);
    }

    fn are_ones(&self, tile: &Formatted<PageName>, elements: &Mask) -> bool {
        let bytes = self.bytes(&tile.page);
        let widened = tile.short_rows.map(|rows| widen_tile(tile.format, rows.into(), bytes));
        let mut values = [0.0; TILE_ELEMENTS as usize];
        decode_tile(tile.format, widened.as_deref().unwrap_or(bytes), &mut values);
        (Mask::of(&values, |value| *value != 1.0) & *elements).is_empty()
    }
}

impl Pages<PageName, PageName> for LanePages<'_> {
    #[inline]
    fn bytes<'a>(&'a self, name: &'a PageName) -> &'a [u8] {
        match *name {
            PageName::Made(slot) => &self.slots[slot as usize],
            PageName::Zeros(bytes) => &self.player.zeros[..bytes as usize],
            name => self.player.page(name).bytes(),
        }
    }

    #[inline]
    fn take_room(&mut self, name: &PageName, bytes: u32) -> Box<[u8]> {
        let room = std::mem::take(self.slot(name));
        if room.len() == bytes as usize { room } else { vec![0; bytes as usize].into() }
    }

    #[inline]
    fn fill(&mut self, name: &PageName, bytes: Box<[u8]>) {
        *self.slot(name) = bytes;
    }
}
