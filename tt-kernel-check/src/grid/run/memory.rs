//! Buffers, and the accesses to the memory that is watched. An access whose place is unknown is left out.

use std::ops::Range;

use tt_kernel_ir::ir::{Far, Inputs, Op, Region, Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::scalar::UNKNOWN;
use tt_kernel_ir::{Code, Core, Diagnostic, TILE_ELEMENTS};
use tt_kernel_order::wording::Names;
use tt_kernel_order::{
    Access, AccessKind, Clock, CoreId, CursorHistory, Destination, Ring, Shadows, Site, Traffic, Via, wording,
};

use super::{EFFECT_STEPS, Ending, Flow, Halt, Run, Task, noc_id};
use crate::grid::model::{Binding, Memory, MemoryId, MemoryKind};
use crate::sample::model::Setup;
use crate::verdict::Obstacle;

/// A tensor has as many pages as are touched.
const ANY_PAGES: u32 = u32::MAX;
/// Pages past this one are not watched, so that a stray index takes no room.
const LAST_PAGE: u32 = 1 << 20;

/// One memory on one core. A tensor that is addressed by page is kept with the first core of its chip.
pub(super) struct Area<'a> {
    /// Only a buffer uses it.
    pub(super) ring: Ring<'a, Clock>,
    history: CursorHistory,
    shadows: Shadows,
    page_elements: u32,
}

/// Some elements of some pages of a memory that is watched.
#[derive(Clone)]
pub(super) struct Extent {
    pub(super) core: CoreId,
    pub(super) memory: MemoryId,
    pub(super) pages: Range<u32>,
    elements: Range<u32>,
}

impl<'a> Run<'a> {
    pub(super) fn areas(&self, setup: &Setup) -> Result<Vec<Area<'a>>, Ending> {
        let area = |(id, memory): (MemoryId, &'a Memory<'a>)| {
            let size = setup.sizes.get(id.index());
            let Some(depth) = size.map_or(Some(0), |size| u32::try_from(size.depth?).ok()) else {
                let depth = &self.grid.model.program.buffer(memory.name).expect("a program declares its buffers").depth;
                let reason = format!("the compiler cannot work out the depth of `{}`", memory.name);
                let help = "give it a depth made of literals and plain arguments";
                return Err(Ending::Lost(Obstacle::new(&depth.function, depth.function.loc, reason, help)));
            };
            let width = size.and_then(|size| u32::try_from(size.width?).ok());
            let shadows =
                if size.is_some() { Shadows::of_buffer(depth, true) } else { Shadows::of_tensor(ANY_PAGES, true) };
            let ring = Ring::new(memory.name, depth);
            Ok(Area { ring, history: CursorHistory::default(), shadows, page_elements: width.unwrap_or(TILE_ELEMENTS) })
        };
        MemoryId::enumerate(&self.grid.memories).map(area).collect()
    }

    pub(super) fn memory_effect(&mut self, task: &mut Task<'a>, op: &Op<Reg>) -> Flow {
        match op {
            Op::Open { buffer, side, count } => {
                return self.open(task, self.memory(task, *buffer)?, *side, task.number(*count)?);
            }
            Op::Advance { buffer, side, count } => {
                return self.advance(task, self.memory(task, *buffer)?, *side, task.number(*count)?);
            }
            Op::Read { noc, id, from, to, .. } => {
                let via = Self::start_transfer(task, *noc, *id, to)?;
                let (source, _) = self.far(task, from, true)?;
                let target = self.local(task, to)?;
                if source.is_some() || target.is_some() {
                    let fetch = self.add_transfer(task, via, (Traffic::Reads, Destination::NO_CORE), AccessKind::Fetch);
                    self.record(task, source, fetch);
                    self.record(task, target, Access { kind: AccessKind::Fill, ..fetch });
                }
            }
            Op::Zero { noc, to } => {
                let via = Self::start_transfer(task, *noc, None, to)?;
                if let Some(target) = self.local(task, to)? {
                    let fill = self.add_transfer(task, via, (Traffic::Reads, Destination::NO_CORE), AccessKind::Fill);
                    self.record(task, Some(target), fill);
                }
            }
            Op::Write { noc, id, mode, from, to } => {
                let via = Via { id: Self::start_transfer(task, *noc, *id, from)?.id, ..task.via(*noc, mode.channel)? };
                self.add_source(task, via, from)?;
                if let (target @ Some(_), destination) = self.far(task, to, false)? {
                    let delivery = self.add_transfer(task, via, (Traffic::Writes, destination), AccessKind::Deliver);
                    self.record(task, target, delivery);
                }
            }
            Op::Multicast { noc, from, into, cores, linked } => {
                let cores = self.rectangle(task, cores)?;
                let here = self.position(task.thread.core());
                let receivers: Vec<_> = cores.iter().filter(|core| into.is_some() || *core != here).collect();
                if receivers.is_empty() || task.number(from.count)? == 0 || task.machine.number(from.len) == Some(0) {
                    return Ok(());
                }
                // A multicast to this core alone is a plain write.
                let path = (receivers != [here]).then_some(cores);
                task.ports.start(noc_id(*noc), path, *linked, task.loc).map_err(Halt::Fault)?;
                let via = Via::multicast(noc_id(*noc), cores);
                self.add_source(task, via, from)?;
                for core in receivers {
                    let chip = self.chip_of(task.thread.core());
                    if let Some(target) = self.remote(task, into.as_ref().unwrap_or(from), (chip, core), false)? {
                        let stream = (Traffic::Multicasts, Destination::core(target.core.index()));
                        let delivery = self.add_transfer(task, via, stream, AccessKind::Deliver);
                        self.record(task, Some(target), delivery);
                    }
                }
            }
            Op::Load { to, from, .. } => {
                task.machine.set_var(*to, UNKNOWN);
                let extent = self.local(task, from)?;
                self.record(task, extent, task.clocks.access(AccessKind::Load, task.loc));
                task.clocks.note_unpack();
            }
            Op::Store { to, .. } => {
                let extent = self.local(task, to)?;
                self.record(task, extent, task.clocks.access_at(Side::Back, AccessKind::Store, task.loc));
            }
            Op::Math { inputs: Inputs::Tile(a), .. } => self.tiles(task, a, Side::Front, Some(1))?,
            Op::Math { inputs: Inputs::Tiles(a, b), .. } => {
                self.tiles(task, a, Side::Front, Some(1))?;
                self.tiles(task, b, Side::Front, Some(1))?;
            }
            Op::Matmul(block) => {
                let [rows, inner, columns] = [block.rows, block.inner, block.columns].map(|it| task.machine.number(it));
                if let (Some(rows @ 1..), Some(inner @ 1..), Some(columns @ 1..)) = (rows, inner, columns) {
                    self.tiles(task, &block.a, Side::Front, rows.checked_mul(inner))?;
                    // Its first row stands for the right block, whose rows may have gaps between them.
                    self.tiles(task, &block.b, Side::Front, Some(columns))?;
                }
            }
            Op::Pack { to, .. } => self.tiles(task, to, Side::Back, Some(1))?,
            Op::PackRows(to) => {
                let first = Tile { resource: to.resource, index: to.first };
                self.tiles(task, &first, Side::Back, task.machine.number(to.count))?;
            }
            Op::Tilize { from, to } | Op::Untilize { from, to } => {
                for (pages, side) in [(from, Side::Front), (to, Side::Back)] {
                    let tile = Tile { resource: pages.resource, index: pages.first };
                    self.tiles(task, &tile, side, task.machine.number(pages.count))?;
                }
            }
            // The rest touch no memory that another core can see.
            _ => {}
        }
        Ok(())
    }

    fn memory(&self, task: &Task<'a>, resource: Reg) -> Flow<MemoryId> {
        if let Binding::Memory(id) = self.binding(task, resource)? { Ok(id) } else { Err(Halt::Unknown) }
    }

    fn watched(&self, task: &Task<'a>, resource: Reg) -> Option<MemoryId> {
        self.memory(task, resource).ok().filter(|id| self.roles.is_watched[*id])
    }

    fn open(&mut self, task: &mut Task<'a>, id: MemoryId, side: Side, count: u32) -> Flow {
        let ring = &mut self.cores[task.thread.core()].areas[id].ring;
        ring.check_window(side, count).map_err(Halt::Unfit)?;
        if task.ports.hold_path() && ring.depends_on_other(side, count, task.thread) {
            task.ports.check_no_link("waits for another kernel").map_err(Halt::Fault)?;
        }
        if !ring.pass_or_wait(side, count, task.thread) {
            return Err(Halt::Blocked);
        }
        if let Some(handover) = ring.see(side, count) {
            task.clocks.learn(side, handover);
            self.charge();
        }
        Ok(())
    }

    fn advance(&mut self, task: &mut Task<'a>, id: MemoryId, side: Side, count: u32) -> Flow {
        if count == 0 {
            return Ok(());
        }
        self.charge();
        let core = task.thread.core();
        let area = &self.cores[core].areas[id];
        let slots = area.ring.check_advance(side, count).map_err(Halt::Unfit)?.ok_or(Halt::Unknown)?;
        if self.roles.is_watched[id]
            && self.is_ordered
            && let Some((slot, transfer)) =
                area.shadows.in_flight(slots, side, task.thread, &task.clocks.main, &self.channels)
        {
            let verb = if side == Side::Front { "pops" } else { "pushes" };
            let error = wording::in_flight(self, &self.page_name(core, id, slot), verb, &transfer);
            self.report(task.thread, task.loc, error);
        }
        let Area { ring, history, .. } = &mut self.cores[core].areas[id];
        let (thread, clock) = task.clocks.publish(side);
        if self.roles.is_watched[id] {
            history.add(side, thread, clock.get(thread), ring.progress(side).total, ring.depth());
        }
        self.ready.extend(ring.advance(side, count, Site { thread: task.thread, loc: task.loc }, clock));
        Ok(())
    }

    /// `near` is the end in this core's L1. An empty transfer starts nothing.
    fn start_transfer(task: &mut Task<'a>, noc: u8, id: Option<Reg>, near: &Region<Reg>) -> Flow<Via> {
        if task.ports.hold_path() && [near.count, near.len].iter().all(|it| task.machine.number(*it) > Some(0)) {
            task.ports.start(noc_id(noc), None, false, task.loc).map_err(Halt::Fault)?;
        }
        Ok(Via { id: id.map(|id| task.number(id)).transpose()?, ..Via::plain(noc_id(noc)) })
    }

    /// Notes that a transfer sends these pages.
    pub(super) fn add_source(&mut self, task: &mut Task<'a>, via: Via, from: &Region<Reg>) -> Flow {
        if let Some(source) = self.local(task, from)? {
            let access = self.add_transfer(task, via, (Traffic::Sources, Destination::NO_CORE), AccessKind::Send);
            self.record(task, Some(source), access);
        }
        Ok(())
    }

    /// `count` pages from page `first` of a window, a scratch or a shard of the task's own core.
    fn pages(
        &self,
        task: &Task<'a>,
        memory: MemoryId,
        side: Side,
        first: u32,
        count: u32,
        is_compute: bool,
    ) -> Flow<Extent> {
        let core = task.thread.core();
        let Area { ring, page_elements, .. } = &self.cores[core].areas[memory];
        if first.max(count) > LAST_PAGE {
            return Err(Halt::Unfit(
                Diagnostic::new(Code::OutOfBounds, "a page lies past the end of its buffer").into(),
            ));
        }
        let slot = match self.grid.memories[memory].kind {
            MemoryKind::Ring | MemoryKind::Scratch => {
                ring.slot_of(side, first, count, is_compute).map_err(Halt::Unfit)?
            }
            MemoryKind::Shard | MemoryKind::Pages => first,
        };
        Ok(Extent { core, memory, pages: slot..slot + count, elements: 0..*page_elements })
    }

    /// Cuts an extent down to some elements of its pages. `None` if that leaves nothing, or is unknown.
    fn narrow(task: &Task<'a>, extent: Extent, offset: Reg, len: Reg) -> Option<Extent> {
        let start = task.machine.number(offset)?;
        let elements = start..start.checked_add(task.machine.number(len)?)?;
        let is_real = !extent.pages.is_empty() && !elements.is_empty() && elements.end <= extent.elements.end;
        is_real.then_some(Extent { elements, ..extent })
    }

    fn local(&self, task: &Task<'a>, region: &Region<Reg>) -> Flow<Option<Extent>> {
        let Some(memory) = self.watched(task, region.resource) else { return Ok(None) };
        let (Some(first), Some(count)) = (task.machine.number(region.first), task.machine.number(region.count)) else {
            return Ok(None);
        };
        Ok(Self::narrow(task, self.pages(task, memory, region.side, first, count, false)?, region.offset, region.len))
    }

    /// The address that a region has on the task's core, on another.
    pub(super) fn remote(
        &mut self,
        task: &Task<'a>,
        region: &Region<Reg>,
        (chip, core): (usize, Core),
        is_read: bool,
    ) -> Flow<Option<Extent>> {
        let memory = self.memory(task, region.resource)?;
        // What a core sends to another is the point of the check, so it must be known.
        task.number(region.first)?;
        if task.number(region.count)? == 0 {
            return Ok(None);
        }
        let own = self.local(task, region)?;
        let name = self.grid.memories[memory].name;
        let (Some(core), Some(own)) = (self.reach(task, chip, core, name), own) else { return Ok(None) };
        if core != own.core && self.grid.memories[memory].kind == MemoryKind::Ring && self.is_ordered {
            let side = if is_read { region.side } else { Side::Back };
            let ours = self.cores[own.core].areas[memory].ring.progress(side);
            let Area { ring, history, .. } = &mut self.cores[core].areas[memory];
            let theirs = history.known_total(side, &task.clocks.main, ring.progress(side).total);
            let site = Site { thread: task.thread, loc: task.loc };
            match ring.check_remote(side, own.pages.clone(), site, ours, theirs) {
                Ok(()) => {}
                Err(wrong) if is_read => self.report_cursor(core, memory, wrong),
                // Whether a write was a mistake shows only at the end.
                Err(wrong) => ring.note_wrong_write(wrong),
            }
        }
        Ok(Some(Extent { core, ..own }))
    }

    /// Elements of a page of a tensor on a chip.
    pub(super) fn tensor_page(
        &self,
        task: &Task<'a>,
        chip: usize,
        [tensor, page, offset, len]: [Reg; 4],
    ) -> Option<Extent> {
        let memory = self.watched(task, tensor)?;
        let page = task.machine.number(page).filter(|page| *page < LAST_PAGE)?;
        let core = CoreId::new(chip * self.launch.cores.len());
        Self::narrow(task, Extent { core, memory, pages: page..page + 1, elements: 0..TILE_ELEMENTS }, offset, len)
    }

    /// The far end of a read or a write, and where that goes as far as its order is concerned.
    fn far(&mut self, task: &Task<'a>, far: &Far<Reg>, is_read: bool) -> Flow<(Option<Extent>, Destination)> {
        let chip = self.chip_of(task.thread.core());
        let extent = match *far {
            Far::Local(ref region) => self.local(task, region)?,
            Far::Core { ref region, x, y } => self.remote(task, region, (chip, self.core(task, x, y)?), is_read)?,
            Far::Page { tensor, page, offset, len } => {
                return Ok((self.tensor_page(task, chip, [tensor, page, offset, len]), Destination::NO_CORE));
            }
            Far::Bank { .. } => None,
        };
        let destination = extent.as_ref().map_or(Destination::NO_CORE, |extent| Destination::core(extent.core.index()));
        Ok((extent, destination))
    }

    /// What the unpacker reads, at the front, or the packer writes.
    fn tiles(&mut self, task: &mut Task<'a>, tile: &Tile<Reg>, side: Side, count: Option<u32>) -> Flow {
        let kind = if side == Side::Front {
            task.clocks.note_unpack();
            AccessKind::Unpack
        } else {
            task.clocks.note_pack();
            AccessKind::Pack
        };
        if let (Some(memory), Some(first), Some(count)) =
            (self.watched(task, tile.resource), task.machine.number(tile.index), count)
        {
            let extent = self.pages(task, memory, side, first, count, true)?;
            self.record(task, Some(extent), task.clocks.access_at(side, kind, task.loc));
        }
        Ok(())
    }

    /// Records an access, and reports an earlier one that it races with.
    pub(super) fn record(&mut self, task: &Task<'a>, extent: Option<Extent>, access: Access) {
        let Some(Extent { core, memory, pages, elements }) = extent.filter(|_| self.is_ordered) else { return };
        self.steps = self.steps.saturating_sub(EFFECT_STEPS * (2 + pages.len() as u64));
        let Area { shadows, page_elements, .. } = &mut self.cores[core].areas[memory];
        let clock = task.clocks.of(access.thread);
        let Err((page, conflict)) = shadows.record(pages, (&elements, *page_elements), access, clock, &self.channels)
        else {
            return;
        };
        if self.fault.as_ref().is_some_and(|fault| fault.finding.diagnostic.code == Code::DataRace) {
            return;
        }
        let page = self.page_name(core, memory, page);
        let error = if conflict.lacks_barrier() {
            wording::in_flight(self, &page, wording::verb(conflict.later.kind), &conflict.earlier)
        } else {
            // The launch's note speaks of its schedule.
            let mut error = wording::data_race(self, &page, &conflict.later, &conflict.earlier);
            error.notes = vec!["on a card either can come first".into()];
            error
        };
        self.report(conflict.later.thread, conflict.later.loc, error);
    }

    pub(super) fn page_name(&self, core: CoreId, memory: MemoryId, page: u32) -> String {
        let memory = &self.grid.memories[memory];
        match memory.kind {
            MemoryKind::Pages => format!("page {page} of `{}`{}", memory.name, self.of_chip(self.chip_of(core))),
            _ => format!("slot {page} of `{}` on core {}", memory.name, self.core_name(core)),
        }
    }
}
