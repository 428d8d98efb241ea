//! From an effect's operands to cores and memory, with every check that an address can fail.

use tt_kernel_ir::ir::{Bounded, Far, Rect, Region, Side, Tile};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic, fault};

use super::{AreaId, Extent, Place};
use crate::engine::halt::{Flow, Halt, fail, past_end};
use crate::engine::setup::Setup;
use crate::engine::state::{CoreState, SemaphoreAt, Task};
use crate::launch::{Binding, BufferId, ChipIndex, CoreId, SemaphoreId, TensorId};
use crate::memory::Bank;
use crate::order::wording;

/// Reads a task's operands, and the cursors of its own core. It changes nothing.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Resolver<'a, 'p> {
    setup: &'a Setup<'p>,
    task: &'a Task<'p>,
    core: &'a CoreState<'p>,
}

impl<'a, 'p> Resolver<'a, 'p> {
    #[inline(always)]
    pub fn new(setup: &'a Setup<'p>, task: &'a Task<'p>, core: &'a CoreState<'p>) -> Self {
        Self { setup, task, core }
    }

    pub fn core(self, x: Reg, y: Reg) -> Flow<Core> {
        let core = Core::new(self.task.number(x)?, self.task.number(y)?);
        if self.setup.grid.contains(core) { Ok(core) } else { Err(self.off_grid(&format!("core {core}"))) }
    }

    pub fn cores(self, rect: &Rect<Reg>) -> Flow<Cores> {
        let columns = self.task.number(rect.x0)?..self.task.number(rect.x1)?;
        let rows = self.task.number(rect.y0)?..self.task.number(rect.y1)?;
        let cores = Cores::new(columns, rows);
        if cores.x.start > cores.x.end || cores.y.start > cores.y.end {
            let help = "give the lower bound first on both NoCs; `cover` orders the corners, and two multicasts go round the edge";
            return fail(Code::OffGrid, format!("the rectangle ({}, {}) starts after it ends", cores.x, cores.y), help);
        }
        if cores.is_empty() {
            // Its other side may be of any length.
            return Ok(Cores::default());
        }
        if cores.x.end > self.setup.grid.x.end || cores.y.end > self.setup.grid.y.end {
            return Err(self.off_grid(&format!("the rectangle {cores}")));
        }
        Ok(cores)
    }

    fn off_grid(self, what: &str) -> Halt {
        let grid = self.setup.grid;
        let name = format!("the {}x{} grid of {}", grid.width(), grid.height(), self.setup.placed.device.board());
        fault::off_grid(what, &name, grid.width(), grid.height()).into()
    }

    /// Which core of the launch a core is that must have the buffer or semaphore `name`.
    fn core_id(self, chip: ChipIndex, core: Core, name: &str) -> Flow<CoreId> {
        if let Some(id) = self.setup.core_id(chip, core) {
            return Ok(id);
        }
        Err(wording::not_in_launch(&format!("{core}{}", self.setup.placed.of_chip(chip)), name).into())
    }

    /// A semaphore on a core, which must have it.
    pub fn semaphore_on(self, chip: ChipIndex, core: Core, semaphore: SemaphoreId) -> Flow<SemaphoreAt> {
        Ok(SemaphoreAt { core: self.core_id(chip, core, &self.setup.placed.semaphores[semaphore])?, semaphore })
    }

    /// A buffer on a core, which must have it.
    pub fn buffer_on(self, chip: ChipIndex, core: Core, id: BufferId) -> Flow<AreaId> {
        let buffer = &self.setup.placed.buffers[id];
        let core = self.core_id(chip, core, &buffer.name)?;
        if buffer.slack > 0 {
            let message = format!("`{}` has slack, so another core cannot know where its pages are", buffer.name);
            return fail(Code::WrongMove, message, "send the pages through a buffer that does not move");
        }
        if buffer.is_on[core] {
            return Ok(AreaId::Buffer(core, id));
        }
        let message =
            format!("this reaches core {}, which has no `{}`", self.setup.placed.core_name(core), buffer.name);
        let error = Diagnostic::new(Code::MissingOnCore, message)
            .note("the buffers do not all fit on one core, so this one is only on the cores whose kernels take it")
            .help("address only those cores, or give a kernel on that core the buffer too");
        Err(error.into())
    }

    /// A region of this core's L1.
    #[inline(always)]
    pub fn local(self, region: &Region<Reg>) -> Flow<Place> {
        self.region_at(region, None)
    }

    /// The address that a region has on this core, on `core`.
    pub fn region_on(self, region: &Region<Reg>, core: Core) -> Flow<Place> {
        self.region_at(region, Some(core).filter(|core| *core != self.task.core))
    }

    #[inline(always)]
    fn region_at(self, region: &Region<Reg>, other: Option<Core>) -> Flow<Place> {
        let first = self.task.number(region.first)?;
        let count = self.task.number(region.count)?;
        let mut place = self.pages(self.task.binding(region.resource)?, region.side, first, count, other)?;
        self.narrow(&mut place, region.offset, region.len)?;
        Ok(place)
    }

    /// One page of a region of this core's L1, wherever the region wraps.
    pub fn page_of_region(self, region: &Region<Reg>, index: u32) -> Flow<Extent> {
        let binding = self.task.binding(region.resource)?;
        let first = self.task.number(region.first)? + index;
        let mut place = if let Binding::Buffer(id) = binding {
            let ring = &self.core.buffers[id].ring;
            self.own_slot(id, (first + ring.cursor(region.side)) % ring.depth())
        } else {
            self.pages(binding, region.side, first, 1, None)?
        };
        self.narrow(&mut place, region.offset, region.len)?;
        Ok(place.extent)
    }

    #[inline(always)]
    fn own_slot(self, id: BufferId, slot: u32) -> Place {
        let buffer = &self.core.buffers[id];
        Place::in_buffer(buffer, AreaId::Buffer(self.task.core_id, id), slot, 1, self.task.core)
    }

    /// A short cut for the most common operand, one page of a buffer of this core. It leaves every mistake, and a
    /// window that wraps, to the general way.
    #[inline(always)]
    fn own_page(self, resource: Reg, side: Side, index: Reg) -> Option<Place> {
        let Ok(Binding::Buffer(id)) = self.task.binding(resource) else { return None };
        let ring = &self.core.buffers[id].ring;
        let slot = ring.cursor(side).checked_add(self.task.machine.number(index)?)?;
        if slot < ring.depth() { Some(self.own_slot(id, slot)) } else { None }
    }

    /// The like for the most common transfer, between all of a tensor's page and all of such a page.
    #[inline(always)]
    pub fn whole_pages(self, far: &Far<Reg>, near: &Region<Reg>) -> Option<(Place, Place)> {
        let Far::Page { tensor, page, len, .. } = *far else { return None };
        let Ok(Binding::Tensor(tensor)) = self.task.binding(tensor) else { return None };
        let machine = &self.task.machine;
        let there = self.page_of(tensor, machine.number(page)?)?;
        let here = self.own_page(near.resource, near.side, near.first)?;
        let is_whole = machine.number(near.count)? == 1
            && machine.number(len)? == there.page_elements
            && machine.number(near.len)? == here.page_elements;
        is_whole.then_some((there, here))
    }

    /// An operand of the unpacker or the packer.
    #[inline(always)]
    pub fn tile(self, tile: &Tile<Reg>, side: Side) -> Flow<Extent> {
        let Extent { area, format, page_bytes, first, .. } = match self.own_page(tile.resource, side, tile.index) {
            Some(place) => place.extent,
            None => self.tiles(tile, side, 0, 1)?,
        };
        // Spelled out, so that loops over the extent are compiled away.
        Ok(Extent::whole_pages(area, format, page_bytes, first, 1))
    }

    /// `count` tiles, from `offset` pages after `tile`.
    #[inline(never)]
    pub fn tiles(self, tile: &Tile<Reg>, side: Side, offset: u32, count: u32) -> Flow<Extent> {
        let binding = self.task.binding(tile.resource)?;
        Ok(self.pages(binding, side, self.task.number(tile.index)?.saturating_add(offset), count, None)?.extent)
    }

    /// Whole pages of a window, scratch or shard, on this core or an `other`.
    #[inline(always)]
    pub fn pages(self, binding: Binding, side: Side, first: u32, count: u32, other: Option<Core>) -> Flow<Place> {
        let core = other.unwrap_or(self.task.core);
        match binding {
            Binding::Buffer(id) => {
                let ring = &self.core.buffers[id].ring;
                if first.max(count) > ring.depth() {
                    return Err(past_pages(first, count, ring.depth()));
                }
                let slot = ring.slot_of(side, first, count, self.task.is_compute)?;
                let area = match other {
                    None => AreaId::Buffer(self.task.core_id, id),
                    Some(core) => self.buffer_on(self.task.kernel.chip, core, id)?,
                };
                Ok(Place::in_buffer(&self.core.buffers[id], area, slot, count, core))
            }
            Binding::Tensor(id) => {
                let tensor = &self.setup.placed.tensors[id];
                let layout = tensor.raw.layout();
                let shard = layout.shard_map().and_then(|map| Some(map.shard_on(core)?.index * map.slots()));
                let Some(start) = shard.or((count == 0).then_some(0)) else {
                    let message = format!("core {core} holds no shard of `{}`", tensor.name);
                    return fail(Code::MissingOnCore, message, "address only the cores of the tensor's `shard_map`");
                };
                let slots = layout.shard_map().map_or(0, |map| map.slots());
                if first.saturating_add(count) > slots {
                    return Err(past_pages(first, count, slots));
                }
                let address = tensor.raw.address() + u64::from(first * layout.page_stride);
                Ok(Place::in_tensor(layout, id, start + first, count, (Bank::L1(core), address)))
            }
            Binding::None | Binding::Semaphore(_) => Err(self.task.unbound("buffer or shard")),
        }
    }

    /// Cuts a place down to `len` elements from `offset`.
    #[inline(always)]
    fn narrow(self, place: &mut Place, offset: Reg, len: Reg) -> Flow {
        let len = self.task.number(len)?;
        if len != place.page_elements {
            let size = self.element_bytes(&place.extent)?;
            let offset = self.task.number(offset)?;
            let end = u64::from(offset) + u64::from(len);
            if end > place.page_elements.into() {
                return Err(past_end(&Bounded::Elements(String::new()), end - 1, place.page_elements));
            }
            place.extent.bytes = offset * size..(offset + len) * size;
            place.address += u64::from(offset * size);
        }
        Ok(())
    }

    /// The bytes of one element of an extent, whose elements must have addresses.
    #[inline(always)]
    pub fn element_bytes(self, &Extent { area, format, .. }: &Extent) -> Flow<u32> {
        match format.element_bytes() {
            Some(size) => Ok(size),
            None => fail(
                Code::FormatMismatch,
                format!("`{}` is {format}, whose elements cannot be addressed one by one", self.setup.area_name(area)),
                "use bf16 or f32 here; compute converts formats as it unpacks and packs",
            ),
        }
    }

    pub fn far(self, far: &Far<Reg>) -> Flow<Place> {
        let task = self.task;
        match far {
            Far::Local(region) => self.local(region),
            Far::Core { region, x, y } => self.region_on(region, self.core(*x, *y)?),
            Far::Page { tensor, page, offset, len } => self.page_part(*tensor, task.number(*page)?, *offset, *len),
            Far::Bank { tensor, bank, first, count, is_shard } => {
                let find = if *is_shard { Self::shard_slots } else { Self::bank_pages };
                find(self, task.tensor(*tensor)?, task.number(*bank)?, task.number(*first)?, task.number(*count)?)
            }
        }
    }

    /// `len` elements from `offset` of a tensor's page.
    pub fn page_part(self, tensor: Reg, page: u32, offset: Reg, len: Reg) -> Flow<Place> {
        let mut place = self.tensor_page(self.task.tensor(tensor)?, page)?;
        self.narrow(&mut place, offset, len)?;
        Ok(place)
    }

    #[inline(always)]
    fn page_of(self, tensor: TensorId, page: u32) -> Option<Place> {
        let raw = self.setup.placed.tensors[tensor].raw;
        let location = raw.locate(page)?;
        Some(Place::in_tensor(raw.layout(), tensor, raw.layout().cell_of(page), 1, location))
    }

    fn tensor_page(self, id: TensorId, page: u32) -> Flow<Place> {
        if let Some(place) = self.page_of(id, page) {
            return Ok(place);
        }
        let tensor = &self.setup.placed.tensors[id];
        let layout = tensor.raw.layout();
        let [rows, columns] = layout.page_grid;
        let pages = fault::count(layout.page_count(), "page");
        let message = format!("`{}` has no page {page}: it has {pages}, counted from 0", tensor.name);
        let error = Diagnostic::new(Code::PageOutOfRange, message)
            .note(format!("it is {}, which makes {rows} x {columns} pages", layout.request()))
            .help("check the index; where the work does not divide evenly, the last block is shorter");
        Err(error.into())
    }

    fn shard_slots(self, id: TensorId, shard: u32, first: u32, count: u32) -> Flow<Place> {
        let tensor = &self.setup.placed.tensors[id];
        let name = &tensor.name;
        let layout = tensor.raw.layout();
        let Some(map) = layout.shards() else {
            let message = format!("`{name}` has no shards: it is {}", layout.placement);
            return fail(Code::PageOutOfRange, message, "create it with a `Sharding` or a `DramSharding`");
        };
        let Some(first_page) = map.shards().nth(shard as usize).and_then(|shard| shard.page_in(0)) else {
            let shards = fault::count(map.shards().count() as u32, "shard");
            let message = format!("`{name}` has no shard {shard}: it has {shards}, counted from 0");
            return fail(Code::PageOutOfRange, message, "the last cores or banks may hold none");
        };
        let end = u64::from(first) + u64::from(count);
        if end > map.slots().into() {
            let slots = fault::count(map.slots(), "slot");
            let message = format!("a shard of `{name}` has {slots}, so it has no slots {first}..{end}");
            return fail(Code::PageOutOfRange, message, "count the slots from the start of the shard");
        }
        let mut place = self.tensor_page(id, first_page)?;
        place.address += u64::from(first) * u64::from(layout.page_stride);
        place.extent.first += first;
        place.extent.count = count;
        Ok(place)
    }

    fn bank_pages(self, id: TensorId, bank: u32, first: u32, count: u32) -> Flow<Place> {
        let placed = self.setup.placed;
        let name = &placed.tensors[id].name;
        let banks = placed.device.chip().dram_banks();
        if bank >= banks {
            return fail(
                Code::PageOutOfRange,
                format!("`{name}` has no bank {bank}: {} has {banks}", placed.device.board()),
                format!("the number of banks differs between chips; use `{name}.banks()`"),
            );
        }
        let held = placed.tensors[id].raw.layout().page_count().saturating_sub(bank).div_ceil(banks);
        let end = u64::from(first) + u64::from(count);
        if end > held.into() {
            let held = fault::count(held, "page");
            return fail(
                Code::PageOutOfRange,
                format!("bank {bank} holds {held} of `{name}`, so it has no pages {first}..{end}"),
                "the last banks may hold one page fewer; ask each with `pages()`",
            );
        }
        let mut place = self.tensor_page(id, if count == 0 { 0 } else { first * banks + bank })?;
        place.extent.step = banks;
        place.extent.count = count;
        Ok(place)
    }
}

/// `first + count` is over `len`.
#[cold]
fn past_pages(first: u32, count: u32, len: u32) -> Halt {
    past_end(&Bounded::Pages(String::new()), u64::from(first) + u64::from(count) - 1, len)
}
