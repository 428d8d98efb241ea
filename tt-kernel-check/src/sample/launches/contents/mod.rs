//! Follows what each page holds through one run, to find garbage that reaches a tensor, and pages that nothing writes.
//!
//! The engine [does the same](tt_kernel_ir::elements) and may mark too much. This may mark too little: an element is
//! garbage here only if it is for some data on every chip and in every format. Whatever the run cannot follow is clean.

mod cut;
mod dst;
mod math;
mod memory;
mod page;
mod report;
mod set;
mod transfers;

use tt_kernel_ir::ir::{Bounded, Loc, Op, ParamId, ParamKind, Piece, Region, Side, Stmt, VarId, any, walk};
use tt_kernel_ir::machine::{Machine, Reg};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::unknown::{self, Unknown};
use tt_kernel_ir::{Code, Core, Diagnostic};

pub(in crate::sample) use self::cut::{followed_part, stand_ins};
use self::dst::Dst;
use self::memory::{Area, BufferPages, Extent, Memory, TensorPages};
use self::page::{Origin, Page};
use super::launch::Launch;
use super::tensor::TensorId;
use crate::Finding;
use crate::sample::model::{BufferId, Model, Setup, Size};
use crate::sample::run::Ring;

/// A buffer with more pages, or longer ones, is not followed.
const MAX_DEPTH: Word = 1 << 12;
const MAX_WIDTH: Word = 1 << 16;
/// What it costs to follow an effect or one more page, and to work on the single elements of a tile.
const PAGE_STEPS: u64 = 8;
const MASK_STEPS: u64 = 120;
/// A page of more elements costs more.
const ELEMENTS_IN_STEP: usize = 2048;

/// What is the same in all runs of a program.
pub(super) struct Wiring {
    /// What each parameter of each kernel names.
    areas: Vec<Vec<Option<Area>>>,
    /// Whether one core may write each buffer on another.
    is_remote: Vec<bool>,
    /// Whether a semaphore may decide in which order kernels use what has no cursors. A run does not keep to that.
    has_semaphore_waits: bool,
    /// Whether each buffer is circular.
    has_cursors: Vec<bool>,
}

pub(in crate::sample) struct Contents {
    areas: Vec<Vec<Option<Area>>>,
    memory: Memory,
    dst: Dst,
    core: Core,
    /// The garbage that kernels have loaded, by the number that such a value carries.
    loaded: Vec<Origin>,
    /// Code that the run could not follow may have written anything.
    is_blind: bool,
    /// The first effect that made the run blind, or forget a tensor.
    pub(super) unfollowed: Option<(KernelId, Loc)>,
    /// The variable of the last load, if that took an element of a tensor.
    last_load: Option<VarId>,
    loads_until_top: Option<u32>,
    /// The one load that got the top of its stated range, and that value.
    pub(super) topped: Option<((KernelId, Loc), Word)>,
    steps: u64,
}

/// The effect that is being followed.
pub(in crate::sample) struct Site<'a> {
    pub(in crate::sample) model: &'a Model<'a>,
    pub(in crate::sample) rings: &'a [Ring],
    pub(in crate::sample) kernel: KernelId,
    pub(in crate::sample) loc: Loc,
}

/// One effect, with all that it takes to follow it.
struct Step<'a, 'm> {
    contents: &'a mut Contents,
    site: &'a Site<'a>,
    machine: &'a mut Machine<'m>,
}

/// Why an effect is not followed to its end.
enum Halt {
    Mistake(Box<Finding>),
    /// An operand is unknown.
    Unknown,
}

type Flow<T = ()> = Result<T, Halt>;

impl Wiring {
    pub(super) fn new(model: &Model<'_>) -> Self {
        let tensors = model.program.arguments.iter().filter(|argument| matches!(argument.kind, ParamKind::Tensor(..)));
        let tensors: Vec<_> = tensors.map(|argument| &argument.name).collect();
        let waits = |stmt: &Stmt| matches!(stmt.as_op(), Some(Op::SemaphoreWait { .. } | Op::SemaphoreLoad { .. }));
        let mut this = Self {
            areas: Vec::new(),
            is_remote: vec![false; model.buffers.len()],
            has_semaphore_waits: model.kernels.iter().any(|kernel| any(&kernel.function.body, &waits)),
            has_cursors: model.buffers.iter().map(|buffer| buffer.is_circular()).collect(),
        };
        for kernel in &model.kernels {
            let area = |(id, param): (ParamId, &tt_kernel_ir::ir::Param)| {
                let tensor = TensorId::all(&tensors).find(|tensor| *tensors[*tensor] == param.name);
                kernel.buffers[id].map(Area::Buffer).or(tensor.map(Area::Tensor))
            };
            this.areas.push(ParamId::enumerate(&kernel.function.params).map(area).collect());
            walk(&kernel.function.body, &mut |stmt| {
                let remote = stmt.as_op().filter(|op| op.involves_others() && !matches!(op, Op::Read { .. }));
                for resource in remote.and_then(cut::targets).into_iter().flatten() {
                    let named = ParamId::enumerate(&kernel.buffers);
                    for (_, buffer) in named.filter(|(id, _)| resource.param().is_none_or(|only| only == *id)) {
                        if let Some(buffer) = buffer {
                            this.is_remote[*buffer] = true;
                        }
                    }
                }
            });
        }
        this
    }

    /// Whether a run keeps to the order in which the kernels of its core use an area.
    fn is_ordered(&self, area: Area, setup: &Setup) -> bool {
        let users =
            KernelId::enumerate(&self.areas).filter(|(id, named)| setup.is_placed(*id) && named.contains(&Some(area)));
        !self.has_semaphore_waits || matches!(area, Area::Buffer(id) if self.has_cursors[id]) || users.count() < 2
    }
}

impl Contents {
    pub(super) fn new(wiring: &Wiring, launch: &Launch, setup: &Setup) -> Self {
        let is_alone = launch.is_alone();
        let is_ordered = |area| wiring.is_ordered(area, setup);
        let is_followed = |id: BufferId| (is_alone || !wiring.is_remote[id]) && is_ordered(Area::Buffer(id));
        let buffers = BufferId::enumerate(&setup.sizes).map(|(id, &Size { depth, width })| match (depth, width) {
            (Some(depth @ 1..=MAX_DEPTH), Some(width @ 1..=MAX_WIDTH)) if is_followed(id) => {
                BufferPages { slots: vec![Page::unfilled(id); depth as usize], width: width as usize }
            }
            _ => BufferPages { slots: Vec::new(), width: width.map_or(usize::MAX, |width| width as usize) },
        });
        let buffers: Vec<_> = buffers.collect();
        let slots = buffers.iter().map(|buffer| buffer.slots.len() as u64).sum::<u64>();
        let tensors = TensorId::enumerate(&launch.tensors)
            .map(|(id, tensor)| TensorPages::new(tensor, is_alone, is_ordered(Area::Tensor(id))));
        Self {
            areas: wiring.areas.clone(),
            memory: Memory { buffers, tensors: tensors.collect() },
            dst: Dst::default(),
            core: launch.witness.core,
            loaded: Vec::new(),
            is_blind: false,
            unfollowed: None,
            last_load: None,
            loads_until_top: launch.topped_load,
            topped: None,
            steps: 2 * MASK_STEPS * launch.tensors.len() as u64 + slots,
        }
    }

    /// What the effects have cost since the last call.
    pub(in crate::sample) fn take_steps(&mut self) -> u64 {
        std::mem::take(&mut self.steps)
    }

    /// Follows an effect, before it moves any cursor.
    pub(in crate::sample) fn follow(
        &mut self,
        site: &Site<'_>,
        machine: &mut Machine<'_>,
        op: &Op<Reg>,
    ) -> Result<(), Box<Finding>> {
        match (Step { contents: self, site, machine }).follow(op) {
            Ok(()) => {}
            Err(Halt::Unknown) => {
                self.is_blind = true;
                self.unfollowed.get_or_insert((site.kernel, site.loc));
            }
            Err(Halt::Mistake(finding)) => return Err(finding),
        }
        Ok(())
    }
}

impl Step<'_, '_> {
    fn follow(&mut self, op: &Op<Reg>) -> Flow {
        let last_load = self.contents.last_load.take();
        match op {
            Op::Slice { what: Bounded::Stated(_), len, .. } => {
                self.try_top(last_load, *len);
                Ok(())
            }
            Op::Open { .. }
            | Op::Advance { side: Side::Back, .. }
            | Op::Barrier { .. }
            | Op::Locate { .. }
            | Op::Cover(_)
            | Op::SemaphoreWait { .. }
            | Op::SemaphoreSet { .. }
            | Op::SemaphoreLoad { .. }
            | Op::SetState { .. }
            | Op::SemaphoreSend { .. }
            | Op::SemaphoreMulticast { .. }
            | Op::Acquire
            | Op::Commit
            | Op::Index { .. }
            | Op::Slice { .. } => Ok(()),
            Op::Advance { buffer, side: Side::Front, count } => self.pop(*buffer, *count),
            Op::Read { from, to, .. } => self.read(from, to),
            Op::Write { from, to, .. } => self.write(from, to),
            Op::Multicast { from, into, cores, .. } => self.multicast(from, into.as_ref(), cores),
            Op::Fabric(op) => self.send(&op.action),
            Op::Zero { to, .. } => self.fill(to, &Page::ZERO),
            Op::Load { to, from, .. } => self.load(*to, from),
            Op::Store { to, value, raw } => self.store(to, *value, *raw),
            Op::Keep(pages) => self.keep(pages),
            Op::Move { .. } => Err(Halt::Unknown),
            Op::Release => {
                self.contents.dst.release();
                Ok(())
            }
            Op::Math { op, slot, inputs } => self.math(*op, *slot, inputs),
            Op::Matmul(block) => self.matmul(block),
            Op::Vector(call) => self.vector(call),
            Op::Pack { slot, to, mode } => self.pack(*slot, to, *mode),
            Op::Sort(_) => {
                self.sort();
                Ok(())
            }
            Op::PackRows(to) => self.pack_rows(to),
            Op::Tilize { from, to } => self.tilize(from, to),
            Op::Untilize { from, to } => self.untilize(from, to),
            Op::Fail(_) => Err(self.mistake(
                Diagnostic::new(Code::Assertion, "an assertion fails").help("make the kernel meet what it asserts"),
            )),
            Op::Print(pieces) => pieces.iter().try_for_each(|piece| match piece {
                Piece::Scalar(value, ..) => self.refuse_garbage(*value, "this branch"),
                Piece::Text(_) | Piece::Pages(..) => Ok(()),
            }),
            Op::Opaque { .. } => Err(Halt::Unknown),
        }
    }

    fn place(&self) -> (KernelId, Loc) {
        (self.site.kernel, self.site.loc)
    }

    fn forget(&mut self, resource: Reg) -> Flow {
        let area = self.area(resource)?;
        self.contents.steps += self.contents.memory.forget(area) as u64;
        if matches!(area, Area::Tensor(_)) {
            let place = self.place();
            self.contents.unfollowed.get_or_insert(place);
        }
        Ok(())
    }

    fn mistake(&self, error: Diagnostic) -> Halt {
        Halt::Mistake(Finding::new(self.site.model.kernels[self.site.kernel].function, self.site.loc, error).into())
    }

    /// The garbage that a value comes from.
    fn garbage_in(&self, value: Reg) -> Option<Origin> {
        match Unknown::of(self.machine.get(value))?.origin {
            unknown::Origin::Garbage(number) => Some(self.contents.loaded[number as usize]),
            _ => None,
        }
    }

    fn refuse_garbage(&self, value: Reg, what: &str) -> Flow {
        let Some(origin) = self.garbage_in(value).filter(|_| !self.contents.is_blind) else { return Ok(()) };
        Err(Halt::Mistake(self.contents.spoiled(self.site.model, self.place(), what, origin).into()))
    }

    fn number(&self, operand: Reg) -> Flow<usize> {
        match self.machine.number(operand) {
            Some(number) => Ok(number as usize),
            None => self.refuse_garbage(operand, "this address").and(Err(Halt::Unknown)),
        }
    }

    fn area(&self, resource: Reg) -> Flow<Area> {
        let param = ParamId::of(self.machine.get(resource)).ok_or(Halt::Unknown)?;
        self.contents.areas[self.site.kernel].get(param.index()).copied().flatten().ok_or(Halt::Unknown)
    }

    /// `count` whole pages of L1, from `first` pages after the cursor at `side`.
    fn pages(&mut self, resource: Reg, side: Side, first: usize, count: usize) -> Flow<Extent> {
        let area = self.area(resource)?;
        let first = match area {
            Area::Buffer(id) => first + self.site.rings[id].ends[side as usize].moved as usize,
            Area::Tensor(_) => first,
        };
        self.contents.steps += PAGE_STEPS * count as u64;
        Ok(Extent { area, pages: first..first + count, elements: 0..self.contents.memory.width(area) })
    }

    fn region(&mut self, region: &Region<Reg>) -> Flow<Extent> {
        let pages = self.pages(region.resource, region.side, self.number(region.first)?, self.number(region.count)?)?;
        self.part(pages, region.offset, region.len)
    }

    fn part(&mut self, pages: Extent, offset: Reg, len: Reg) -> Flow<Extent> {
        let start = self.number(offset)?;
        let end = start + self.number(len)?;
        self.contents.steps += (pages.elements.len().min(MAX_WIDTH as usize) / ELEMENTS_IN_STEP) as u64;
        // A bounds check that could not be decided has let this through.
        if end > pages.elements.end { Err(Halt::Unknown) } else { Ok(Extent { elements: start..end, ..pages }) }
    }

    fn page(&mut self, extent: &Extent, index: usize) -> Page {
        let page = self.contents.memory.read(extent.area, extent.pages.start + index, self.place());
        if page.garbage.is_mixed() {
            self.contents.steps += PAGE_STEPS;
        }
        page
    }
}
