//! The effects that move pages and elements.

use tt_kernel_ir::ir::{FabricAction, Far, ParamId, ParamKind, Rect, Region, Side, VarId};
use tt_kernel_ir::machine::Reg;
use tt_kernel_ir::unknown::{self, Unknown, is_unknown};
use tt_kernel_ir::{Code, DataFormat, Diagnostic, fault};

use super::memory::{Area, Extent};
use super::page::Page;
use super::{Flow, Halt, PAGE_STEPS, Step};
use crate::sample::launches::tensor::TensorId;

/// The ends of a transfer must agree modulo this many bytes on every chip, wherever a tensor lies.
const LEAST_ALIGNMENT: usize = 16;

/// `None` for a place that is unknown.
fn if_known<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Halt::Unknown) => Ok(None),
        other => other.map(Some),
    }
}

impl Step<'_, '_> {
    pub(super) fn pop(&mut self, buffer: Reg, count: Reg) -> Flow {
        let pages = self.pages(buffer, Side::Front, 0, self.number(count)?)?;
        if let Area::Buffer(id) = pages.area {
            for index in 0..pages.pages.len().min(self.contents.memory.buffers[id].slots.len()) {
                self.contents.memory.replace(&pages, index, Page::unfilled(id), self.place());
            }
        }
        Ok(())
    }

    /// What the pages held before they were popped is no longer known, and may have been right.
    pub(super) fn keep(&mut self, pages: &Region<Reg>) -> Flow {
        self.fill(pages, &Page::UNKNOWN)
    }

    /// A region that is written. If its place is unknown, any page of its buffer may be.
    fn target(&mut self, to: &Region<Reg>) -> Flow<Option<Extent>> {
        let extent = if_known(self.region(to))?;
        if extent.is_none() {
            self.forget(to.resource)?;
        }
        Ok(extent)
    }

    pub(super) fn fill(&mut self, to: &Region<Reg>, value: &Page) -> Flow {
        if let Some(to) = self.target(to)? {
            self.contents.memory.fill(&to, value, self.place());
        }
        Ok(())
    }

    fn tensor(&self, resource: Reg) -> Flow<TensorId> {
        if let Area::Tensor(id) = self.area(resource)? { Ok(id) } else { Err(Halt::Unknown) }
    }

    fn tensor_page(&mut self, id: TensorId, page: usize) -> Flow<Extent> {
        self.contents.steps += PAGE_STEPS;
        let pages = &self.contents.memory.tensors[id];
        let count = pages.tensor.size.pages();
        if page < count as usize {
            return Ok(Extent { area: Area::Tensor(id), pages: page..page + 1, elements: 0..pages.width() });
        }
        let count = fault::count(count, "page");
        let message = format!("`{}` has no page {page}: it has {count}, counted from 0", pages.tensor.name);
        let help = "check the index; where the work does not divide evenly, the last block is shorter";
        Err(self.mistake(Diagnostic::new(Code::PageOutOfRange, message).help(help)))
    }

    fn is_here(&self, x: Reg, y: Reg) -> Flow<bool> {
        let core = self.contents.core;
        Ok((self.number(x)?, self.number(y)?) == (core.x as usize, core.y as usize))
    }

    /// The places at the far end of a transfer. There are none on another core.
    fn far(&mut self, far: &Far<Reg>) -> Flow<Vec<Extent>> {
        match far {
            Far::Core { x, y, .. } if !self.is_here(*x, *y)? => Ok(Vec::new()),
            Far::Local(region) | Far::Core { region, .. } => Ok(vec![self.region(region)?]),
            Far::Page { tensor, page, offset, len } => {
                let page = self.tensor_page(self.tensor(*tensor)?, self.number(*page)?)?;
                Ok(vec![self.part(page, *offset, *len)?])
            }
            // No launch that is tried has such shards.
            Far::Bank { is_shard: true, .. } => Err(Halt::Unknown),
            Far::Bank { tensor, bank, first, count, .. } => {
                let id = self.tensor(*tensor)?;
                let bank = self.number(*bank)?;
                let first = self.number(*first)?;
                let banks = self.contents.memory.tensors[id].tensor.banks as usize;
                (first..first + self.number(*count)?).map(|row| self.tensor_page(id, row * banks + bank)).collect()
            }
        }
    }

    /// Whether two parameters certainly have elements of one size.
    fn is_same_format(&self, a: Reg, b: Reg) -> bool {
        let params = &self.site.model.kernels[self.site.kernel].function.params;
        let name = |resource| ParamId::of(self.machine.get(resource)).map(|id| &params[id].format_name);
        name(a).is_some_and(|a| !a.contains("Any")) && name(a) == name(b)
    }

    /// Copies between places with as many pages and elements. Otherwise bytes are regrouped, and are not followed.
    fn copy(&mut self, from: &[Extent], to: &[Extent]) {
        let pages = |extents: &[Extent]| extents.iter().map(|extent| extent.pages.len()).sum::<usize>();
        let is_alike =
            pages(from) == pages(to) && from.iter().zip(to).all(|(a, b)| a.elements.len() == b.elements.len());
        let mut sources = from.iter().flat_map(|extent| (0..extent.pages.len()).map(move |index| (extent, index)));
        for target in to {
            for index in 0..target.pages.len() {
                let Some((source, at)) = sources.next().filter(|_| is_alike) else {
                    self.contents.memory.write(target, index, &Page::DATA, 0, self.place());
                    continue;
                };
                let page = self.page(source, at);
                let site = self.place();
                let memory = &mut self.contents.memory;
                if [source, target].iter().all(|it| it.elements.len() == memory.width(it.area)) {
                    memory.replace(target, index, page, site);
                } else {
                    memory.write(target, index, &page, source.elements.start, site);
                }
            }
        }
    }

    /// `ends` are the source and the target. Without their format, it takes elements to be as large as any are.
    fn check_ends(&self, far: &Far<Reg>, near: &Region<Reg>, ends: [&[Extent]; 2]) -> Flow {
        let [from, to] = ends.map(|all| all.iter().map(|it| it.pages.len() * it.elements.len()).sum::<usize>());
        if from != to {
            return match far {
                Far::Page { tensor, .. } if self.is_same_format(*tensor, near.resource) => {
                    let message = format!("this moves {} into {to}", fault::count(from as u64, "element"));
                    Err(self.mistake(Diagnostic::new(Code::SizeMismatch, message).help("give both ends the same size")))
                }
                _ => Ok(()),
            };
        }
        let ([source], [target]) = (ends[0], ends[1]) else { return Ok(()) };
        let params = &self.site.model.kernels[self.site.kernel].function.params;
        let bytes = match ParamId::of(self.machine.get(near.resource)).map(|id| &params[id].kind) {
            Some(ParamKind::Buffer(_, page) | ParamKind::Tensor(_, _, page)) => {
                page.format.and_then(DataFormat::element_bytes)
            }
            _ => None,
        };
        let (first, start) = (source.elements.start, target.elements.start);
        if from == 0 || (first.abs_diff(start) * bytes.unwrap_or(4) as usize).is_multiple_of(LEAST_ALIGNMENT) {
            return Ok(());
        }
        let message = format!(
            "this moves element {first} of a page to element {start} of another, and the NoC cannot shift bytes"
        );
        let help =
            format!("make the two offsets agree modulo the alignment, which is at least {LEAST_ALIGNMENT} bytes");
        Err(self.mistake(Diagnostic::new(Code::Misaligned, message).help(help)))
    }

    pub(super) fn read(&mut self, from: &Far<Reg>, to: &Region<Reg>) -> Flow {
        let source = if_known(self.far(from))?;
        let Some(target) = self.target(to)?.map(|target| [target]) else { return Ok(()) };
        match source {
            Some(source) => {
                self.check_ends(from, to, [&source, &target])?;
                self.copy(&source, &target);
            }
            None => self.copy(&[], &target),
        }
        Ok(())
    }

    /// The places that are written at the far end. If they are unknown, any page there may be.
    fn far_target(&mut self, to: &Far<Reg>) -> Flow<Vec<Extent>> {
        let Some(targets) = if_known(self.far(to))? else {
            let (Far::Local(Region { resource, .. })
            | Far::Core { region: Region { resource, .. }, .. }
            | Far::Page { tensor: resource, .. }
            | Far::Bank { tensor: resource, .. }) = to;
            self.forget(*resource)?;
            return Ok(Vec::new());
        };
        Ok(targets)
    }

    pub(super) fn write(&mut self, from: &Region<Reg>, to: &Far<Reg>) -> Flow {
        let source = if_known(self.region(from))?;
        let targets = self.far_target(to)?;
        if source.is_some() && !targets.is_empty() {
            self.check_ends(to, from, [source.as_slice(), &targets])?;
        }
        self.copy(source.as_slice(), &targets);
        Ok(())
    }

    pub(super) fn multicast(&mut self, from: &Region<Reg>, into: Option<&Region<Reg>>, cores: &Rect<Reg>) -> Flow {
        let Some(into) = into else { return Ok(()) };
        let core = self.contents.core;
        let columns = self.number(cores.x0)?..self.number(cores.x1)?;
        let rows = self.number(cores.y0)?..self.number(cores.y1)?;
        if columns.contains(&(core.x as usize)) && rows.contains(&(core.y as usize)) {
            self.write(from, &Far::Local(*into))?;
        }
        Ok(())
    }

    /// A tensor has one size on all chips, so this chip's stands for the one that a packet goes to.
    pub(super) fn send(&mut self, action: &FabricAction<Reg>) -> Flow {
        let FabricAction::Send(packet) = action else { return Ok(()) };
        let Some(from) = &packet.from else { return Ok(()) };
        let source = if_known(self.region(from))?;
        let mut targets = Vec::new();
        for to in packet.to.iter().filter(|to| matches!(to, Far::Page { .. })) {
            targets.extend(self.far_target(to)?);
        }
        self.copy(source.as_slice(), &targets);
        Ok(())
    }

    pub(super) fn load(&mut self, to: VarId, from: &Region<Reg>) -> Flow {
        if self.site.model.kernels[self.site.kernel].outline.guessed.contains(&to) {
            return Ok(());
        }
        // Before the place is looked at, so that the variable does not keep an earlier value.
        let extent = if_known(self.region(from));
        self.machine.set_var(to, Unknown::new(unknown::Origin::Data).word());
        let Some(extent) = extent? else { return Ok(()) };
        let page = self.page(&extent, 0);
        if let Some(origin) = page.origin.filter(|_| page.garbage.contains(extent.elements.start)) {
            let number = self.contents.loaded.len() as u32;
            self.contents.loaded.push(origin);
            self.machine.set_var(to, Unknown::new(unknown::Origin::Garbage(number)).word());
        } else if page.has_data && page.live.contains(extent.elements.start) {
            self.contents.last_load = Some(to);
        }
        Ok(())
    }

    /// Gives one load of a launch the top of its stated range. Two might read the same element, or depend on each other.
    pub(super) fn try_top(&mut self, loaded: Option<VarId>, top: Reg) {
        let (Some(var), Some(top), Some(left)) = (loaded, self.machine.number(top), self.contents.loads_until_top)
        else {
            return;
        };
        self.contents.loads_until_top = left.checked_sub(1);
        if left == 0 {
            self.machine.set_var(var, top.into());
            self.contents.topped = Some((self.place(), top.into()));
        }
    }

    /// A page that is full of one value.
    pub(super) fn page_of(&self, value: Reg) -> Page {
        match (self.machine.get(value), self.garbage_in(value)) {
            (_, Some(origin)) => Page::garbage(origin),
            (word, None) if is_unknown(word) => Page::UNKNOWN,
            (word, None) => Page::constant(word),
        }
    }

    pub(super) fn store(&mut self, to: &Region<Reg>, value: Reg, is_raw: bool) -> Flow {
        let page = self.page_of(value);
        // Bits that are not 0 may be any float.
        let is_opaque = is_raw && !page.is_zero() && page.origin.is_none();
        self.fill(to, if is_opaque { &Page::UNKNOWN } else { &page })
    }
}
