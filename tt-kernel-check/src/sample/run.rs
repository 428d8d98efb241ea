//! One run of the kernels of a core, in which only buffers can make a kernel wait.
//!
//! A buffer has one producer and one consumer, so the order in which kernels take turns cannot change the outcome.

use tt_kernel_ir::ir::{Bounded, Far, Inputs, Loc, Op, ParamId, Rect, Region, Side, Tile, any};
use tt_kernel_ir::machine::{Effect, Machine, Reg, Stop};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Code, Core, Diagnostic, fault};

use super::Witness;
use super::filled::Filled;
use super::launches::contents::{Contents, Site};
use super::model::{BufferId, Fault, Model, Setup, User};
use crate::finding::Finding;
use crate::slice::moves_cursors;
use crate::term::Term;
use crate::transfers::{InFlight, Operands};

/// The steps that an effect is charged, where an instruction is one.
const EFFECT_STEPS: u64 = 8;

/// The state of one circular buffer.
pub(super) struct Ring {
    pub(super) depth: Option<Word>,
    /// The front and the back.
    pub(super) ends: [RingEnd; 2],
    pub(super) filled: Filled,
}

#[derive(Default)]
pub(super) struct RingEnd {
    /// Who holds it on this core.
    pub(super) holder: Option<User>,
    /// The pages popped or pushed so far, and where the last were.
    pub(super) moved: Word,
    pub(super) last: Option<Loc>,
}

/// A `wait` or `reserve` that cannot go on yet.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) buffer: BufferId,
    pub(super) side: Side,
    pub(super) count: Word,
    pub(super) loc: Loc,
}

#[derive(Clone, Copy)]
pub(super) enum Status {
    Ready,
    Blocked(Wait),
    Ended,
    /// The run cannot follow it, so it may do anything that another kernel waits for.
    Lost,
}

/// Why a kernel does not go on.
enum Halt {
    Now(Status),
    Lost(Loc),
    Fault(Box<Fault>),
    Trap(Box<Fault>),
    /// The sample makes no sense to the kernel.
    BadSample,
}

pub(super) struct Run<'a> {
    pub(super) model: &'a Model<'a>,
    pub(super) core: Core,
    pub(super) rings: Vec<Ring>,
    pub(super) status: Vec<Status>,
    steps: u64,
    /// The first kernel that moves cursors and that the run could not follow, and where.
    lost: Option<(KernelId, Loc)>,
    /// How often a load has given the sample's value.
    guesses: u32,
    /// The first write of an empty page to a tensor. Any other mistake may be its cause, and comes first.
    pub(super) unfilled: Option<Box<Fault>>,
    /// What each page holds, if the program states its tensors.
    contents: Option<&'a mut Contents>,
}

pub(super) struct Task<'a> {
    pub(super) kernel: KernelId,
    pub(super) machine: Machine<'a>,
    core: Core,
    in_flight: InFlight,
}

pub(super) enum Outcome {
    Passed,
    Failed(Box<Fault>),
    /// It failed with one value for several loads, which real data need not have.
    Suspect(Box<Fault>),
    /// Nothing failed, but this kernel went where the run could not follow.
    Lost(KernelId, Loc),
    /// Nothing failed before the steps were spent.
    Unfinished,
    /// Arithmetic failed, or an index into something other than a window, or an empty page went to a tensor.
    Trapped(Box<Fault>),
    /// An assertion failed or a core is off the grid, which says more about the sample than about the program.
    Inconclusive,
}

impl Ring {
    /// The pages that a window at `side` could have now.
    pub(super) fn available(&self, side: Side) -> Option<Word> {
        let filled = self.ends[Side::Back as usize].moved - self.ends[Side::Front as usize].moved;
        if side == Side::Front { Some(filled) } else { Some(self.depth? - filled) }
    }

    pub(super) fn opposite(&self, side: Side) -> &RingEnd {
        &self.ends[1 - side as usize]
    }
}

impl Operands<Reg> for Task<'_> {
    fn term(&self, operand: &Reg) -> Term {
        self.machine.get(*operand).into()
    }

    fn here(&self) -> [Term; 2] {
        [Term::Known(self.core.x.into()), Term::Known(self.core.y.into())]
    }

    fn bound(&self, _first: Term) -> Term {
        Term::Unknown
    }
}

/// Runs a sample, and takes what that costs from `steps`. Kernels that outlast them are lost.
pub(super) fn run(
    model: &Model<'_>,
    witness: &Witness,
    setup: &Setup,
    contents: Option<&mut Contents>,
    steps: &mut u64,
) -> Outcome {
    let rings = BufferId::enumerate(&model.buffers).zip(&setup.sizes).map(|((id, buffer), size)| {
        let holder = |side| buffer.holders(side).find(|user| setup.placed[user.kernel] != Some(false));
        Ring {
            depth: size.depth,
            filled: Filled::new(model, id, size.depth),
            ends: [Side::Front, Side::Back].map(|side| RingEnd { holder: holder(side), ..RingEnd::default() }),
        }
    });
    let status = setup
        .placed
        .iter()
        .map(|placed| placed.map_or(Status::Lost, |is| if is { Status::Ready } else { Status::Ended }));
    let (rings, status) = (rings.collect(), status.collect());
    let mut run = Run {
        model,
        core: witness.core,
        rings,
        status,
        steps: *steps,
        lost: None,
        guesses: 0,
        unfilled: None,
        contents,
    };
    let mut tasks = Vec::new();
    for id in KernelId::all(&model.kernels).filter(|id| setup.is_placed(*id)) {
        let machine = model.machine(id, witness, setup);
        tasks.push(Task { kernel: id, machine, core: witness.core, in_flight: InFlight::default() });
    }
    let outcome = run.finish(&mut tasks);
    *steps = run.steps;
    outcome
}

impl Run<'_> {
    fn finish(&mut self, tasks: &mut [Task<'_>]) -> Outcome {
        let mut first_fault = None;
        let mut first_trap = None;
        while let Some(task) = tasks.iter_mut().find(|task| self.can_run(task.kernel)) {
            self.status[task.kernel] = match self.resume(task) {
                Halt::Now(status) => status,
                Halt::Lost(loc) => {
                    if self.contents.is_some() || any(&self.model.kernels[task.kernel].slice.body, &moves_cursors) {
                        self.lost.get_or_insert((task.kernel, loc));
                    }
                    Status::Lost
                }
                Halt::BadSample => return Outcome::Inconclusive,
                // What follows a kernel that was lost or has failed may come of the pages that it did not fill.
                Halt::Trap(_) if self.contents.is_some() && (self.lost.is_some() || first_fault.is_some()) => {
                    Status::Lost
                }
                Halt::Trap(trap) => {
                    first_trap.get_or_insert(trap);
                    Status::Lost
                }
                // The others go on, since one of them may yet assert that the sample makes no sense.
                Halt::Fault(fault) => {
                    first_fault.get_or_insert(fault);
                    Status::Lost
                }
            };
        }
        if let Some(trap) = first_trap {
            let is_guess = self.contents.is_some() && self.guesses > 0;
            return if is_guess { Outcome::Suspect(trap) } else { Outcome::Trapped(trap) };
        }
        match (first_fault.or_else(|| self.stall().map(Box::new)), self.lost) {
            (Some(fault), _) if self.guesses > 1 && fault.finding.diagnostic.code != Code::WindowTooLarge => {
                Outcome::Suspect(fault)
            }
            (Some(fault), _) => Outcome::Failed(fault),
            (None, Some((kernel, loc))) => Outcome::Lost(kernel, loc),
            (None, None) if self.steps == 0 => Outcome::Unfinished,
            (None, None) => self.unfilled.take().map_or(Outcome::Passed, Outcome::Trapped),
        }
    }

    fn can_run(&self, kernel: KernelId) -> bool {
        match self.status[kernel] {
            Status::Ready => true,
            Status::Blocked(wait) => self.is_served(&wait),
            Status::Ended | Status::Lost => false,
        }
    }

    /// Whether the end is held by a kernel that the run cannot follow.
    pub(super) fn is_hidden(&self, end: &RingEnd) -> bool {
        match end.holder {
            Some(holder) => matches!(self.status[holder.kernel], Status::Lost),
            None => !self.model.program.wired_by_name,
        }
    }

    fn is_served(&self, wait: &Wait) -> bool {
        let ring = &self.rings[wait.buffer];
        ring.available(wait.side).is_none_or(|pages| pages >= wait.count) || self.is_hidden(ring.opposite(wait.side))
    }

    fn resume(&mut self, task: &mut Task<'_>) -> Halt {
        let function = self.model.kernels[task.kernel].function;
        loop {
            // Rounds are granted a few at a time, since the budget counts instructions.
            let mut rounds = 8;
            let before = task.machine.executed;
            let stop = task.machine.run(&mut rounds);
            self.steps = self.steps.saturating_sub(task.machine.executed - before + EFFECT_STEPS);
            match stop {
                Stop::Trap(error, loc) => return task.trap(Finding::new(function, loc, *error)),
                Stop::Undecided(loc) => return Halt::Lost(loc),
                _ if self.steps == 0 => return Halt::Now(Status::Lost),
                Stop::OutOfSteps(_) => {}
                Stop::End => {
                    let clash = task.in_flight.exit(function.loc);
                    return clash.map_or(Halt::Now(Status::Ended), |clash| task.fault(clash.finding(function), None));
                }
                Stop::Effect(effect) => {
                    if let Err(halt) = self.effect(task, effect) {
                        return halt;
                    }
                }
            }
        }
    }

    fn effect(&mut self, task: &mut Task<'_>, &Effect { ref op, loc }: &Effect) -> Result<(), Halt> {
        if self.contents.is_some() {
            self.follow_contents(task, op, loc)?;
        } else {
            self.follow_filled(task, op, loc);
        }
        let machine = &task.machine;
        match op {
            Op::Open { buffer, side, count } => {
                return self.open(task, self.wait(task, [*buffer, *count], *side, loc)?);
            }
            Op::Advance { buffer, side, count } => {
                self.advance(task, self.wait(task, [*buffer, *count], *side, loc)?)?
            }
            Op::Opaque { protocol: true } => return Err(Halt::Lost(loc)),
            Op::Fail(_) => return Err(Halt::BadSample),
            Op::Index { what, .. } | Op::Slice { what, .. } => return self.bounds(task, op, what, loc),
            Op::Locate { x, y } => {
                return self.on_grid(machine.get(*x).saturating_add(1), machine.get(*y).saturating_add(1));
            }
            Op::Cover(Rect { x1, y1, .. }) => return self.on_grid(machine.get(*x1), machine.get(*y1)),
            Op::Load { to, .. } if self.model.kernels[task.kernel].outline.guessed.contains(to) => self.guesses += 1,
            Op::Load { .. } if self.contents.is_some() => {}
            Op::Load { to, .. } | Op::SemaphoreLoad { to, .. } => task.machine.set_var(*to, UNKNOWN),
            Op::Math { .. }
            | Op::Vector(_)
            | Op::Matmul(_)
            | Op::Sort(_)
            | Op::Pack { .. }
            | Op::PackRows(_)
            | Op::Tilize { .. }
            | Op::Untilize { .. } => {
                return self.operands(task, op, loc);
            }
            Op::Read { from: far, to: near, .. } | Op::Write { from: near, to: far, .. } => {
                self.transfer(task, near, loc)?;
                if let Far::Local(region) | Far::Core { region, .. } = far {
                    self.transfer(task, region, loc)?;
                }
            }
            Op::Multicast { from, into, .. } => {
                into.iter().chain([from]).try_for_each(|pages| self.transfer(task, pages, loc))?
            }
            Op::Zero { to, .. } => self.transfer(task, to, loc)?,
            _ => {}
        }
        let mut in_flight = std::mem::take(&mut task.in_flight);
        self.steps = self.steps.saturating_sub(2 * in_flight.transfers.len() as u64);
        let clash = in_flight.apply(op, loc, task, &mut 0);
        task.in_flight = in_flight;
        clash.map_or(Ok(()), |clash| Err(task.fault(clash.finding(self.model.kernels[task.kernel].function), None)))
    }

    fn follow_contents(&mut self, task: &mut Task<'_>, op: &Op<Reg>, loc: Loc) -> Result<(), Halt> {
        let contents = self.contents.as_mut().expect("the caller has looked");
        let site = Site { model: self.model, rings: &self.rings, kernel: task.kernel, loc };
        let followed = contents.follow(&site, &mut task.machine, op);
        self.steps = self.steps.saturating_sub(contents.take_steps());
        followed.map_err(|finding| task.trap(*finding))
    }

    fn bounds(&self, task: &Task<'_>, op: &Op<Reg>, what: &Bounded, loc: Loc) -> Result<(), Halt> {
        let Some(Err(error)) = task.machine.check_bounds(op) else { return Ok(()) };
        let kernel = &self.model.kernels[task.kernel];
        let finding = Finding::new(kernel.function, loc, error);
        Err(match what {
            Bounded::Stated(_) => Halt::BadSample,
            Bounded::Pages(_) if kernel.outline.guards_window(loc) => task.fault(finding, None),
            _ => task.trap(finding),
        })
    }

    fn on_grid(&self, columns: Word, rows: Word) -> Result<(), Halt> {
        let (width, height) = self.model.program.limits.grid();
        if columns > width.into() || rows > height.into() { Err(Halt::BadSample) } else { Ok(()) }
    }

    pub(super) fn buffer(&self, task: &Task<'_>, resource: Reg) -> Option<BufferId> {
        *self.model.kernels[task.kernel].buffers.get(ParamId::of(task.machine.get(resource))?.index())?
    }

    fn wait(&self, task: &Task<'_>, [buffer, count]: [Reg; 2], side: Side, loc: Loc) -> Result<Wait, Halt> {
        match (self.buffer(task, buffer), task.machine.get(count)) {
            (None, _) | (_, UNKNOWN) => Err(Halt::Lost(loc)),
            (Some(buffer), count) => Ok(Wait { buffer, side, count, loc }),
        }
    }

    fn refuse(&self, task: &Task<'_>, buffer: BufferId, loc: Loc, error: Diagnostic) -> Halt {
        let mut finding = Finding::new(self.model.kernels[task.kernel].function, loc, error);
        if let Some(decl) = self.model.buffers[buffer].decl {
            finding.diagnostic.notes.push(format!(
                "the depth is declared as `{}` at {}",
                decl.depth.text,
                decl.depth.location()
            ));
        }
        task.fault(finding, Some(buffer))
    }

    fn open(&self, task: &Task<'_>, wait @ Wait { buffer, side, count, loc }: Wait) -> Result<(), Halt> {
        match self.rings[buffer].depth {
            Some(depth) if count > depth => Err(self.refuse(
                task,
                buffer,
                loc,
                fault::window_too_large(self.model.buffers[buffer].name, side, count, depth),
            )),
            _ if self.is_served(&wait) => Ok(()),
            _ => Err(Halt::Now(Status::Blocked(wait))),
        }
    }

    fn advance(&mut self, task: &Task<'_>, Wait { buffer, side, count, loc }: Wait) -> Result<(), Halt> {
        if count > 0 {
            self.contiguous(task, (buffer, side, loc), if side == Side::Front { "pop" } else { "push" }, None, count)?;
            if side == Side::Front {
                self.rings[buffer].set_filled(side, 0, count, false);
            }
            let end = &mut self.rings[buffer].ends[side as usize];
            end.moved += count;
            end.last = Some(loc);
        }
        Ok(())
    }

    /// Checks `count` pages. They start at the cursor, or at page `wrapped` of a window that may wrap before it.
    fn contiguous(
        &self,
        task: &Task<'_>,
        (buffer, side, loc): (BufferId, Side, Loc),
        action: &str,
        wrapped: Option<Word>,
        count: Word,
    ) -> Result<(), Halt> {
        let ring = &self.rings[buffer];
        // An absent buffer has no slots to cross.
        let Some(depth @ 1..) = ring.depth else { return Ok(()) };
        let slot = (ring.ends[side as usize].moved + wrapped.unwrap_or(0)) % depth;
        if slot + count <= depth {
            return Ok(());
        }
        let error =
            fault::crosses_end(self.model.buffers[buffer].name, action, slot as u64, count as u64, depth as u64);
        Err(self.refuse(task, buffer, loc, error))
    }

    fn transfer(&self, task: &Task<'_>, pages: &Region<Reg>, loc: Loc) -> Result<(), Halt> {
        match (self.buffer(task, pages.resource), task.machine.get(pages.first), task.machine.get(pages.count)) {
            (Some(buffer), first @ 0.., count @ 2..) => {
                self.contiguous(task, (buffer, pages.side, loc), "transfer", Some(first), count)
            }
            _ => Ok(()),
        }
    }

    /// The unpacker and the packer add an index to the cursor, and do not wrap.
    fn operands(&self, task: &Task<'_>, op: &Op<Reg>, loc: Loc) -> Result<(), Halt> {
        let get = |register: Reg| task.machine.get(register);
        let reach = |resource: Reg, side, first: Reg, count: Word| match (self.buffer(task, resource), get(first)) {
            (Some(buffer), first @ 0..) if count > 0 => {
                self.contiguous(task, (buffer, side, loc), "operand", None, first + count)
            }
            _ => Ok(()),
        };
        let front = |tile: &Tile<Reg>, count| reach(tile.resource, Side::Front, tile.index, count);
        match op {
            Op::Math { inputs: Inputs::Tile(a), .. } => front(a, 1),
            Op::Math { inputs: Inputs::Tiles(a, b), .. } => front(a, 1).and_then(|()| front(b, 1)),
            Op::Pack { to, .. } => reach(to.resource, Side::Back, to.index, 1),
            Op::Matmul(block) => match [block.rows, block.inner, block.columns, block.b_stride].map(get) {
                [rows, inner, columns, stride] if rows.min(inner).min(columns) > 0 && stride != UNKNOWN => {
                    front(&block.a, rows * inner).and_then(|()| front(&block.b, (inner - 1) * stride + columns))
                }
                _ => Ok(()),
            },
            Op::PackRows(to) => reach(to.resource, to.side, to.first, get(to.count)),
            Op::Tilize { from, to } | Op::Untilize { from, to } => [from, to]
                .into_iter()
                .try_for_each(|pages| reach(pages.resource, pages.side, pages.first, get(pages.count))),
            _ => Ok(()),
        }
    }
}

impl Task<'_> {
    fn trap(&self, finding: Finding) -> Halt {
        Halt::Trap(Box::new(Fault { finding, kernels: vec![self.kernel], buffers: Vec::new() }))
    }

    fn fault(&self, finding: Finding, buffer: Option<BufferId>) -> Halt {
        Halt::Fault(Box::new(Fault { finding, kernels: vec![self.kernel], buffers: buffer.into_iter().collect() }))
    }
}
