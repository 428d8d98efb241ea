//! The data of a compute kernel: the steps of math that it records, and the garbage in its DST.

mod checks;
mod factors;
mod packing;

use std::borrow::Cow;

use tt_kernel_ir::{Arch, TILE_ELEMENTS};
use tt_tile_math::{Settings, Unit};

use super::Areas;
use super::contents::Contents;
use crate::engine::SkippedChecks;
use crate::engine::address::{AreaId, Extent};
use crate::engine::setup::Start;
use crate::garbage::{Site, SlotMarks};
use crate::math::{Formatted, LivePage, LiveStep, MathPool, Named, SavedDst, Step};
use crate::memory::{Blank, Page, RecycledPages};
use crate::replay::{Lane, Op, PageName, Recording};

/// Steps are handed over at least this often, so that one endless `acquire` cannot exhaust memory.
const MAX_RECORDED_STEPS: usize = 4096;

/// What a run hands its math to, and all else that it does to bytes.
pub(in crate::engine) struct TileMath<'p> {
    pub pool: MathPool<'p>,
    recycled: RecycledPages,
    pub recording: Recording,
    /// How many checks of arithmetic have been recorded.
    checks: u64,
    /// The checks that could not be, for lack of data.
    pub skipped: SkippedChecks,
}

impl<'p> TileMath<'p> {
    pub fn new(pool: MathPool<'p>, recycled: RecycledPages, recording: Recording) -> Self {
        Self { pool, recycled, recording, checks: 0, skipped: SkippedChecks::default() }
    }
}

/// What is known of a slot of DST.
#[derive(Default)]
struct Slot<'p> {
    garbage: SlotMarks,
    values: SlotValues<'p>,
}

/// Where a slot's values can be found without computing them.
#[derive(Clone, Default)]
enum SlotValues<'p> {
    #[default]
    Computed,
    Filled(f32),
    Copied(AreaId, Contents<'p>),
}

/// What a compute kernel has done with DST since it last handed steps to the pool.
pub(in crate::engine) struct Section<'p> {
    arch: Arch,
    is_wide: bool,
    /// Whether every factor that could remove garbage is computed at once.
    computes_factors: bool,
    /// What does the math. There is none in a run without data, or for a reader or writer.
    unit: Option<Unit>,
    steps: Vec<LiveStep<'p>>,
    /// DST as the steps that were handed over in the middle of this `acquire` leave it.
    saved: Option<SavedDst>,
    /// What each slot that has been used holds.
    slots: Vec<Slot<'p>>,
    /// Whether `steps` fill any page.
    has_packed: bool,
}

impl<'p> Section<'p> {
    pub fn new(arch: Arch, settings: Option<Settings>, start: Start<'_>) -> Self {
        Self {
            arch,
            is_wide: settings.is_some_and(|settings| settings.wide_dst),
            computes_factors: start.computes_factors,
            unit: settings.filter(|_| start.has_data).map(Unit::new),
            steps: Vec::new(),
            saved: None,
            slots: Vec::new(),
            has_packed: false,
        }
    }

    #[inline(always)]
    fn has_data(&self) -> bool {
        self.unit.is_some()
    }

    #[inline(always)]
    fn slot(&mut self, slot: u32) -> &mut Slot<'p> {
        while slot as usize >= self.slots.len() {
            self.slots.push(Slot::default());
        }
        &mut self.slots[slot as usize]
    }

    /// Gives the recorded steps to the pool, with a way to go on from them if DST is still held.
    pub fn hand_over(&mut self, pool: &mut MathPool<'p>) {
        if self.steps.is_empty() {
            return;
        }
        if !self.slots.is_empty() {
            let saved = self.saved.insert(SavedDst::default()).clone();
            self.steps.push(Step::Save(self.slots.len(), saved));
        }
        self.has_packed = false;
        pool.submit(&mut self.steps);
    }

    /// Before any other task runs, the pages that this one packed must be on their way.
    #[inline]
    pub fn publish_packs(&mut self, pool: &mut MathPool<'p>) {
        if self.has_packed {
            self.hand_over(pool);
        }
    }

    #[inline]
    pub fn release(&mut self, pool: &mut MathPool<'p>) {
        self.slots.clear();
        self.saved = None;
        self.hand_over(pool);
    }

    /// The bits of a slot, once its math has been done.
    fn compute_slot(&mut self, slot: u32, pool: &mut MathPool<'p>) -> Option<[u32; TILE_ELEMENTS as usize]> {
        self.hand_over(pool);
        let saved = self.saved.as_ref()?;
        pool.force_dst(saved).get(slot as usize).map(|slot| *slot.bits())
    }
}

/// What an operation reads.
#[derive(Clone, Copy)]
pub(in crate::engine) enum Input {
    Page { area: AreaId, cell: u32 },
    Slot(u32),
}

impl Input {
    #[inline(always)]
    pub fn first_of(extent: &Extent) -> Self {
        Self::Page { area: extent.area, cell: extent.first }
    }

    fn all_of(extent: &Extent) -> impl Iterator<Item = Self> + use<> {
        let area = extent.area;
        extent.cells().map(move |cell| Self::Page { area, cell })
    }
}

/// The data that one effect of a compute kernel works on.
pub(in crate::engine) struct Compute<'a, 'p, A> {
    pub section: &'a mut Section<'p>,
    pub areas: &'a mut A,
    pub math: &'a mut TileMath<'p>,
    pub site: Site,
}

impl<'p, A: Areas<'p>> Compute<'_, 'p, A> {
    /// Records a step, if the run has data.
    #[inline(always)]
    pub fn record(&mut self, step: Option<LiveStep<'p>>) {
        let section = &mut *self.section;
        let (Some(step), Some(unit)) = (step, section.unit) else { return };
        let lane = Lane::of_core(self.site.thread.core());
        if section.steps.is_empty() {
            match section.saved.take() {
                // A lane keeps its DST, so a recording need neither save nor resume.
                Some(saved) => section.steps.push(Step::Resume(unit, saved)),
                None => {
                    section.steps.push(Step::Begin(unit));
                    self.math.recording.add(lane, || Op::Math(Step::Begin(unit)));
                }
            }
        }
        self.math.recording.add(lane, || Op::Math(step.map(|read| read.name, |written| written.name)));
        section.steps.push(step);
        if section.steps.len() >= MAX_RECORDED_STEPS {
            section.hand_over(&mut self.math.pool);
        }
    }

    /// A page as an operand. Without data, there is none.
    #[inline(always)]
    pub fn operand(&mut self, area: AreaId, cell: u32) -> Option<Formatted<LivePage<'p>>> {
        if !self.section.has_data() {
            return None;
        }
        let area = self.areas.area(area);
        let page = match area.get(cell) {
            Contents::Known(page, _) => page,
            // Its marks say that it is garbage, so any bytes will do.
            Contents::Unwritten | Contents::Unknown(_) | Contents::Mixed(_) => {
                Named { page: Cow::Owned(Page::zeroed(area.page_bytes())), name: PageName::Zeros(area.page_bytes()) }
            }
        };
        Some(area.formatted(page))
    }

    /// The pages of some extents as operands.
    pub fn operands(&mut self, extents: &[Extent]) -> Option<Box<[Formatted<LivePage<'p>>]>> {
        let count = self.section.has_data().then(|| extents.iter().map(|extent| extent.count as usize).sum())?;
        let mut operands = Vec::with_capacity(count);
        for extent in extents {
            for cell in extent.cells() {
                operands.push(self.operand(extent.area, cell)?);
            }
        }
        Some(operands.into())
    }

    /// Gives a cell a new page, and returns that for the pool to fill. Without data, there is none.
    #[inline(always)]
    pub fn target(&mut self, area: AreaId, cell: u32) -> Option<Formatted<Named<Blank>>> {
        self.section.has_packed = true;
        let area = self.areas.area(area);
        if !self.section.has_data() {
            area.set(cell, Contents::Unknown(None));
            return None;
        }
        let (page, blank) = self.math.recycled.pending_page();
        let name = self.math.recording.new_name(area.page_bytes());
        area.set(cell, Contents::known(Cow::Owned(page), name));
        Some(area.formatted(Named { page: blank, name }))
    }
}
