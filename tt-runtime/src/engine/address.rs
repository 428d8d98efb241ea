//! From an effect's operands to cores and memory, with every check that an address can fail.

use tt_kernel_ir::ir::{Far, Rect, Region, Side};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic, fault};

use super::state::Run;
use super::turn::{Flow, Halt, Turn, fail};
use crate::launch::{Binding, PlacedBuffer};
use crate::memory::{Bank, Layout};

/// One end of a transfer.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub run: Run,
    pub bank: Bank,
    /// Of its first byte.
    pub address: u64,
    /// From one of its pages to the next.
    pub stride: u32,
}

impl Place {
    #[inline(always)]
    fn in_buffer(buffer: &PlacedBuffer, area: u32, slot: u32, count: u32, core: Core) -> Self {
        Self {
            run: Run { area, first: slot, step: 1, count, bytes: 0..buffer.page_bytes },
            bank: Bank::L1(core),
            address: u64::from(buffer.address + slot * buffer.stride),
            stride: buffer.stride,
        }
    }

    /// The bytes that a transfer of it moves, gaps between pages included.
    pub fn size(&self) -> u32 {
        self.run.count.saturating_sub(1) * self.stride + self.run.bytes.len() as u32
    }
}

impl<'p> Turn<'_, 'p> {
    pub fn core(&self, x: Reg, y: Reg) -> Flow<Core> {
        let core = Core::new(self.number(x)?, self.number(y)?);
        if self.world.placed.device.grid().contains(core) {
            Ok(core)
        } else {
            Err(self.off_grid(&format!("core {core}")))
        }
    }

    pub fn cores(&self, rect: &Rect<Reg>) -> Flow<Cores> {
        let cores =
            Cores::new(self.number(rect.x0)?..self.number(rect.x1)?, self.number(rect.y0)?..self.number(rect.y1)?);
        let grid = self.world.placed.device.grid();
        if cores.x.start > cores.x.end || cores.y.start > cores.y.end {
            let help = "give the lower bound first on both NoCs; `cover` orders the corners, and two multicasts go round the edge";
            return fail(Code::OffGrid, format!("the rectangle ({}, {}) starts after it ends", cores.x, cores.y), help);
        }
        if cores.is_empty() {
            // Its other side may be of any length.
            return Ok(Cores::default());
        } else if cores.x.end <= grid.x.end && cores.y.end <= grid.y.end {
            return Ok(cores);
        }
        Err(self.off_grid(&format!("the rectangle {cores}")))
    }

    fn off_grid(&self, what: &str) -> Halt {
        let (device, grid) = (&self.world.placed.device, self.world.placed.device.grid());
        let name = format!("the {}x{} grid of {}", grid.width(), grid.height(), device.board());
        fault::off_grid(what, &name, grid.width(), grid.height()).into()
    }

    /// The position in the launch of a core that must have the buffer or semaphore `name`.
    pub fn position_of(&self, core: Core, name: &str) -> Flow<u32> {
        self.position_on(self.task.kernel.chip, core, name)
    }

    /// The same for a core of chip number `chip`.
    pub fn position_on(&self, chip: u32, core: Core, name: &str) -> Flow<u32> {
        self.world.position(chip, core).map_or_else(
            || {
                let core = format!("{core}{}", self.world.placed.of_chip(chip));
                let message = format!("this reaches core {core}, which is not in the launch and so has no `{name}`");
                fail(
                    Code::MissingOnCore,
                    message,
                    "address only cores of the launch, or launch on that core too; `when` can leave it idle",
                )
            },
            Ok,
        )
    }

    /// The area of a buffer on a core of chip number `chip`, which must have it.
    pub fn buffer_on(&self, chip: u32, core: Core, index: usize) -> Flow<u32> {
        let buffer = &self.world.placed.buffers[index];
        let position = self.position_on(chip, core, &buffer.name)?;
        if buffer.is_on[position as usize] {
            return Ok(self.world.ring_index(position, index));
        }
        let message =
            format!("this reaches core {}, which has no `{}`", self.world.placed.core_name(position), buffer.name);
        let error = Diagnostic::new(Code::MissingOnCore, message)
            .note("the buffers do not all fit on one core, so this one is only on the cores whose kernels take it")
            .help("address only those cores, or give a kernel on that core the buffer too");
        Err(error.into())
    }

    /// The user's name for a buffer or tensor.
    pub fn name_of(&self, binding: Binding) -> &'p str {
        let placed = self.world.placed;
        match binding {
            Binding::Buffer(buffer) => &placed.buffers[buffer].name,
            Binding::Tensor(tensor) => &placed.tensors[tensor].name,
            Binding::Semaphore(semaphore) => &placed.semaphores[semaphore],
            Binding::None => "",
        }
    }

    /// A region of this core's L1.
    #[inline(always)]
    pub fn local(&self, region: &Region<Reg>) -> Flow<Place> {
        self.region_at(region, None)
    }

    /// The address that a region has on this core, on `core`.
    pub fn region_on(&self, region: &Region<Reg>, core: Core) -> Flow<Place> {
        self.region_at(region, Some(core).filter(|core| *core != self.task.core))
    }

    #[inline(always)]
    fn region_at(&self, region: &Region<Reg>, other: Option<Core>) -> Flow<Place> {
        let (first, count) = (self.number(region.first)?, self.number(region.count)?);
        let mut place = self.pages(self.binding(region.resource)?, region.side, first, count, other)?;
        self.narrow(&mut place, region.resource, region.offset, region.len)?;
        Ok(place)
    }

    /// One page of a region of this core's L1, wherever the region wraps.
    pub fn page_of_region(&self, region: &Region<Reg>, index: u32) -> Flow<Run> {
        let (binding, mut first) = (self.binding(region.resource)?, self.number(region.first)? + index);
        let mut place = match binding {
            Binding::Buffer(number) => {
                let (buffer, area) = (&self.world.placed.buffers[number], self.task.ring(number));
                first += self.world.rings[area as usize].cursor(region.side);
                Place::in_buffer(buffer, area, first % buffer.depth, 1, self.task.core)
            }
            _ => self.pages(binding, region.side, first, 1, None)?,
        };
        self.narrow(&mut place, region.resource, region.offset, region.len)?;
        Ok(place.run)
    }

    /// A short cut for the most common operand, one page of a buffer of this core. It leaves every mistake, and a
    /// window that wraps, to the general way.
    #[inline(always)]
    pub fn own_page(&self, resource: Reg, side: Side, index: Reg) -> Option<Place> {
        let Ok(Binding::Buffer(number)) = self.binding(resource) else { return None };
        let (buffer, area) = (&self.world.placed.buffers[number], self.task.ring(number));
        let slot = self.world.rings[area as usize].cursor(side) + self.task.machine.number(index)?;
        (slot < buffer.depth).then(|| Place::in_buffer(buffer, area, slot, 1, self.task.core))
    }

    /// The like for the most common transfer, between all of a tensor's page and all of such a page.
    #[inline(always)]
    pub fn whole_pages(&self, far: &Far<Reg>, near: &Region<Reg>) -> Option<(Place, Place)> {
        let Far::Page { tensor, page, len, .. } = *far else { return None };
        let Ok(Binding::Tensor(tensor)) = self.binding(tensor) else { return None };
        let machine = &self.task.machine;
        let (there, here) =
            (self.page_of(tensor, machine.number(page)?)?, self.own_page(near.resource, near.side, near.first)?);
        let areas = &self.world.memory.areas;
        let is_whole = machine.number(near.count)? == 1
            && machine.number(len)? == areas[there.run.area as usize].elements
            && machine.number(near.len)? == areas[here.run.area as usize].elements;
        is_whole.then_some((there, here))
    }

    /// Whole pages of a window, scratch or shard, on this core or an `other`.
    #[inline(always)]
    pub fn pages(&self, binding: Binding, side: Side, first: u32, count: u32, other: Option<Core>) -> Flow<Place> {
        let (placed, core) = (self.world.placed, other.unwrap_or(self.task.core));
        match binding {
            Binding::Buffer(index) => {
                let (buffer, own) = (&placed.buffers[index], self.task.ring(index));
                let slot = self.world.rings[own as usize].cursor(side) + first;
                // The unpacker and the packer add an index to the cursor without wrapping it.
                let wraps = slot >= buffer.depth && !self.task.is_compute();
                let slot = if wraps { slot - buffer.depth } else { slot };
                if count > 0 && slot + count > buffer.depth {
                    let action = if self.task.is_compute() { "operand" } else { "transfer" };
                    return Err(fault::crosses_end(
                        &buffer.name,
                        action,
                        slot.into(),
                        count.into(),
                        buffer.depth.into(),
                    )
                    .into());
                }
                let area = match other {
                    None => own,
                    Some(core) => self.buffer_on(self.task.kernel.chip, core, index)?,
                };
                Ok(Place::in_buffer(buffer, area, slot, count, core))
            }
            Binding::Tensor(index) => {
                let (raw, name) = (placed.tensors[index].raw, self.name_of(binding));
                let Layout { page_stride, page_bytes, .. } = *raw.layout();
                let shard = raw.layout().shard_map().and_then(|map| Some(map.shard_on(core)?.index * map.slots()));
                let Some(start) = shard.or((count == 0).then_some(0)) else {
                    let help = "address only the cores of the tensor's `shard_map`";
                    return fail(Code::MissingOnCore, format!("core {core} holds no shard of `{name}`"), help);
                };
                let area = self.world.memory.tensor_area(index);
                Ok(Place {
                    run: Run { area, first: start + first, step: 1, count, bytes: 0..page_bytes },
                    bank: Bank::L1(core),
                    address: raw.address() + u64::from(first * page_stride),
                    stride: page_stride,
                })
            }
            Binding::None | Binding::Semaphore(_) => Err(Halt::Undecided),
        }
    }

    /// Cuts a place down to `len` elements from `offset`.
    #[inline(always)]
    fn narrow(&self, place: &mut Place, resource: Reg, offset: Reg, len: Reg) -> Flow {
        let (area, len) = (&self.world.memory.areas[place.run.area as usize], self.number(len)?);
        if len != area.elements {
            let (size, offset) = (self.element_bytes(self.binding(resource)?, area.format)?, self.number(offset)?);
            place.run.bytes = offset * size..(offset + len) * size;
            place.address += u64::from(offset * size);
        }
        Ok(())
    }

    #[inline(never)]
    pub fn element_bytes(&self, binding: Binding, format: tt_kernel_ir::DataFormat) -> Flow<u32> {
        format.element_bytes().map_or_else(
            || {
                let message =
                    format!("`{}` is {format}, whose elements cannot be addressed one by one", self.name_of(binding));
                fail(
                    Code::FormatMismatch,
                    message,
                    "use bf16 or f32 here; compute converts formats as it unpacks and packs",
                )
            },
            Ok,
        )
    }

    pub fn far(&self, far: &Far<Reg>) -> Flow<Place> {
        match far {
            Far::Local(region) => self.local(region),
            Far::Core { region, x, y } => self.region_on(region, self.core(*x, *y)?),
            Far::Page { tensor, page, offset, len } => self.page_part(*tensor, self.number(*page)?, *offset, *len),
            Far::Bank { tensor, bank, first, count } => {
                self.bank_pages(self.binding(*tensor)?, self.number(*bank)?, self.number(*first)?, self.number(*count)?)
            }
        }
    }

    /// `len` elements from `offset` of a tensor's page.
    pub fn page_part(&self, tensor: Reg, page: u32, offset: Reg, len: Reg) -> Flow<Place> {
        let mut place = self.tensor_page(self.binding(tensor)?, page)?;
        self.narrow(&mut place, tensor, offset, len)?;
        Ok(place)
    }

    #[inline(always)]
    fn page_of(&self, tensor: usize, page: u32) -> Option<Place> {
        let raw = self.world.placed.tensors[tensor].raw;
        let (layout, (bank, address)) = (raw.layout(), raw.locate(page)?);
        let (area, first) = (self.world.memory.tensor_area(tensor), layout.cell_of(page));
        let run = Run { area, first, step: 1, count: 1, bytes: 0..layout.page_bytes };
        Some(Place { run, bank, address, stride: layout.page_stride })
    }

    fn tensor_page(&self, binding: Binding, page: u32) -> Flow<Place> {
        let Binding::Tensor(index) = binding else { return Err(Halt::Undecided) };
        self.page_of(index, page).ok_or_else(|| {
            let layout = self.world.placed.tensors[index].raw.layout();
            let (name, [rows, columns]) = (self.name_of(binding), layout.page_grid);
            let message = format!(
                "`{name}` has no page {page}: it has {}, counted from 0",
                fault::count(layout.page_count(), "page")
            );
            let error = Diagnostic::new(Code::PageOutOfRange, message)
                .note(format!("it is {}, which makes {rows} x {columns} pages", layout.request()));
            error.help("check the index; where the work does not divide evenly, the last block is shorter").into()
        })
    }

    fn bank_pages(&self, binding: Binding, bank: u32, first: u32, count: u32) -> Flow<Place> {
        let Binding::Tensor(index) = binding else { return Err(Halt::Undecided) };
        let (name, banks) = (self.name_of(binding), self.world.placed.device.chip().dram_banks());
        if bank >= banks {
            let message = format!("`{name}` has no bank {bank}: {} has {banks}", self.world.placed.device.board());
            return fail(
                Code::PageOutOfRange,
                message,
                format!("the number of banks differs between chips; use `{name}.banks()`"),
            );
        }
        let held = self.world.placed.tensors[index].raw.layout().page_count().saturating_sub(bank).div_ceil(banks);
        let end = u64::from(first) + u64::from(count);
        if end > held.into() {
            let message = format!(
                "bank {bank} holds {} of `{name}`, so it has no pages {first}..{end}",
                fault::count(held, "page")
            );
            return fail(
                Code::PageOutOfRange,
                message,
                "the last banks may hold one page fewer; ask each with `pages()`",
            );
        }
        let mut place = self.tensor_page(binding, if count == 0 { 0 } else { first * banks + bank })?;
        (place.run.step, place.run.count) = (banks, count);
        Ok(place)
    }
}
