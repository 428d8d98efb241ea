//! One run of a launch. Each kernel goes on until it blocks, and a signal lands as it is sent.
//!
//! One schedule is enough: the rules of `tt-kernel-order` report whatever could go otherwise on another. The threads of a
//! compute kernel wait for each other, since a launch makes them do so if that removes a race.

mod fabric;
mod memory;
mod report;
mod signals;
mod stall;

use std::collections::{BTreeSet, VecDeque};

use tt_kernel_ir::ir::{Barrier, Bounded, Loc, Op, ParamId, Role};
use tt_kernel_ir::machine::{Effect, Machine, Reg, Stop};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::UNKNOWN;
use tt_kernel_ir::{Code, Core, Cores, Diagnostic, NocId};
use tt_kernel_order::wording::Names;
use tt_kernel_order::{
    CORE_THREADS, ChannelId, Channels, ComputeSync, CoreId, Counter, FabricOrder, KernelClocks, LaterSignals, Ports,
    Signals, Thread, Via,
};

use self::memory::Area;
use super::launch::{Launch, Mesh, PlacedCore};
use super::model::{Binding, GridModel, Lines, SemaphoreId};
use super::roles::Roles;
use crate::Finding;
use crate::verdict::Obstacle;

/// The steps that an effect is charged, where an instruction is one. Those that involve the order cost more.
const EFFECT_STEPS: u64 = 10;
const ORDER_STEPS: u64 = 40;
/// A kernel that never blocks lets the others go on after this long, since they may show a mistake sooner.
const TURN_STEPS: u64 = 5000;
/// How often a launch is run again for the sake of signals that came after a wait had passed.
const MAX_REPEATS: usize = 3;

pub(super) struct Fault {
    pub(super) finding: Finding,
    pub(super) kernel: KernelId,
    pub(super) loc: Loc,
    pub(super) core: CoreId,
}

pub(super) enum Ending {
    Passed,
    Failed(Box<Fault>),
    /// An assertion, an index or the buffers of one core failed.
    Unfit(Obstacle),
    /// The run cannot follow a kernel.
    Lost(Obstacle),
    OutOfSteps,
}

/// What a run has seen, for the search to go by.
#[derive(Default)]
pub(super) struct Trace {
    /// The lines that have reached a core, or waited for a signal.
    pub(super) exercised: Lines,
    /// Whether any has reached a core other than its own.
    pub(super) has_contact: bool,
    /// The cores that were addressed, and are not in the launch.
    pub(super) missing: Vec<Core>,
    /// In a launch of one or two cores that is stuck, the cores that its kernels would name if they went on.
    pub(super) named: Vec<Core>,
    /// Whether a kernel has left the chip, or waits for ever with a rectangle that leaves the launch.
    pub(super) covers_too_much: bool,
    /// The cores that went wrong, and that no other has addressed.
    pub(super) strays: Vec<Core>,
    /// Whether a semaphore had more senders than any `wait_min` on it waited for.
    pub(super) has_quorum: bool,
    /// The value that a semaphore came to, and the one that a kernel waited for.
    pub(super) shortfall: Option<(u32, u32)>,
    /// The code of a mistake that the program allows.
    pub(super) allowed: Option<Code>,
}

/// Why a kernel does not go on.
enum Halt {
    Blocked,
    /// A mistake after which the kernel cannot go on.
    Fault(Box<Diagnostic>),
    /// See [`Ending::Unfit`].
    Unfit(Box<Diagnostic>),
    /// An operand is unknown.
    Unknown,
}

type Flow<T = ()> = Result<T, Halt>;

struct Semaphore {
    counter: Counter,
    signals: Signals,
    /// The other cores that have incremented it.
    senders: BTreeSet<CoreId>,
    /// The greatest value that a `wait_min` has waited for.
    quorum: Option<u32>,
}

struct CoreState<'a> {
    areas: Vec<Area<'a>>,
    semaphores: Vec<Semaphore>,
    is_addressed: bool,
}

struct Task<'a> {
    thread: Thread,
    kernel: KernelId,
    machine: Machine<'a>,
    clocks: KernelClocks,
    ports: Ports<'a, ChannelId>,
    /// The effect that it is blocked at.
    pending: Option<&'a Effect>,
    /// The line of its present effect.
    loc: Loc,
    /// The last rectangle that it has covered, and where.
    covered: Option<(Cores, Loc)>,
    has_failed: bool,
}

struct Run<'a> {
    grid: &'a GridModel<'a>,
    roles: &'a Roles,
    launch: &'a Launch,
    /// One chip after another.
    cores: Vec<CoreState<'a>>,
    /// The kernel of each thread.
    kernels: Vec<Option<KernelId>>,
    ready: VecDeque<Thread>,
    channels: Channels,
    fabric: FabricOrder<fabric::Router, usize, SemaphoreId>,
    /// The mistake to report, of those so far.
    fault: Option<Fault>,
    unfit: Option<Obstacle>,
    /// After a race on a semaphore, or a transfer that went nowhere, only the counting goes on.
    is_ordered: bool,
    /// A loaded value was guessed.
    guess: Option<Obstacle>,
    trace: Trace,
    /// The steps that are left, and at how many the run stops.
    steps: u64,
    last_step: u64,
}

/// Runs a launch, and takes what that costs from `steps`.
pub(super) fn run(
    grid: &GridModel<'_>,
    roles: &Roles,
    launch: &Launch,
    placed: &[PlacedCore],
    steps: &mut u64,
) -> (Ending, Trace) {
    let mut later = Vec::new();
    for repeat in 0.. {
        let mut run = Run::new(grid, roles, launch, *steps);
        let ending = match run.start(placed, later).and_then(|mut tasks| run.finish(&mut tasks)) {
            Ok(()) => run.ending(),
            Err(Ending::OutOfSteps) if run.fault.is_some() => run.ending(),
            Err(ending) => ending,
        };
        *steps = run.steps;
        let semaphores: Vec<_> = run.cores.into_iter().flat_map(|core| core.semaphores).collect();
        run.trace.has_quorum = semaphores
            .iter()
            .any(|it| it.quorum.is_some_and(|quorum| (1..it.senders.len()).contains(&(quorum as usize))));
        later = semaphores.into_iter().map(|semaphore| semaphore.signals.into_later_signals()).collect();
        if !matches!(ending, Ending::Passed) || repeat == MAX_REPEATS || !later.iter().any(|it| it.are_new) {
            return (ending, run.trace);
        }
    }
    unreachable!("the last repeat returns")
}

fn noc_id(noc: u8) -> NocId {
    // A generic NoC is taken to be the first. Two generic ones in one kernel are then one, which only adds order.
    NocId::ALL[usize::from(noc == 1)]
}

impl Task<'_> {
    fn number(&self, operand: Reg) -> Flow<u32> {
        self.machine.number(operand).ok_or(Halt::Unknown)
    }
}

impl<'a> Run<'a> {
    fn new(grid: &'a GridModel<'a>, roles: &'a Roles, launch: &'a Launch, steps: u64) -> Self {
        Self {
            grid,
            roles,
            launch,
            cores: Vec::new(),
            kernels: Vec::new(),
            ready: VecDeque::new(),
            channels: Channels::default(),
            fabric: FabricOrder::default(),
            fault: None,
            unfit: None,
            is_ordered: true,
            guess: None,
            trace: Trace::default(),
            steps,
            last_step: 0,
        }
    }

    /// Sets up the cores. Returns the task of each thread that has one.
    fn start(&mut self, placed: &[PlacedCore], later: Vec<LaterSignals>) -> Result<Vec<Option<Task<'a>>>, Ending> {
        let model = &self.grid.model;
        let mut later = later.into_iter();
        let mut tasks: Vec<_> = (0..placed.len() * CORE_THREADS).map(|_| None).collect();
        self.kernels = vec![None; tasks.len()];
        for (core, PlacedCore { witness, setup }) in CoreId::enumerate(placed) {
            // The first run knows of no later signals.
            let semaphore = |_| Semaphore {
                counter: Counter::default(),
                signals: Signals::new(later.next().unwrap_or_default()),
                senders: BTreeSet::new(),
                quorum: None,
            };
            let semaphores = self.grid.semaphores.iter().map(semaphore).collect();
            self.cores.push(CoreState { areas: self.areas(setup)?, semaphores, is_addressed: false });
            for (id, kernel) in KernelId::enumerate(&model.program.kernels) {
                if let (None, Some(when)) = (setup.placed[id], &kernel.when) {
                    let reason = format!("the compiler cannot work out where `{}` runs", kernel.function.name);
                    let help = "place it by `core` and plain arguments";
                    return Err(Ending::Lost(Obstacle::new(&when.function, when.function.loc, reason, help)));
                } else if !setup.is_placed(id) {
                    continue;
                }
                let thread = Thread::of(core, kernel.role);
                self.kernels[thread] = Some(id);
                self.ready.push_back(thread);
                tasks[thread] = Some(Task {
                    thread,
                    kernel: id,
                    machine: model.machine(id, witness, setup),
                    clocks: KernelClocks::new(thread, (kernel.role == Role::Compute).then_some(ComputeSync::Both)),
                    ports: Ports::new(&kernel.function),
                    pending: None,
                    loc: kernel.function.loc,
                    covered: None,
                    has_failed: false,
                });
            }
        }
        Ok(tasks)
    }

    fn finish(&mut self, tasks: &mut [Option<Task<'a>>]) -> Result<(), Ending> {
        while let Some(thread) = self.ready.pop_front() {
            self.resume(tasks[thread].as_mut().expect("only a thread with a kernel is ready"))?;
        }
        self.check_end(&tasks.iter().flatten().collect::<Vec<_>>());
        if self.launch.cores.len() <= 2 && self.roles.placement == 0 {
            for task in tasks.iter_mut().flatten().filter(|task| task.pending.is_some()) {
                self.look_ahead(task);
            }
        }
        Ok(())
    }

    fn resume(&mut self, task: &mut Task<'a>) -> Result<(), Ending> {
        let function = self.grid.model.kernels[task.kernel].function;
        let end_of_turn = self.steps.saturating_sub(TURN_STEPS);
        let halt = loop {
            if self.steps < end_of_turn {
                self.ready.push_back(task.thread);
                return Ok(());
            }
            let effect = match task.pending.take() {
                Some(effect) => effect,
                None => {
                    // Rounds are granted a few at a time, since the budget counts instructions.
                    let mut rounds = 8;
                    let before = task.machine.executed;
                    let stop = task.machine.run(&mut rounds);
                    self.steps = self.steps.saturating_sub(task.machine.executed - before + EFFECT_STEPS);
                    match stop {
                        _ if self.steps <= self.last_step => return Err(Ending::OutOfSteps),
                        Stop::Effect(effect) => effect,
                        Stop::OutOfSteps(_) => continue,
                        Stop::End => {
                            if let Some((loc, error)) = task.ports.left_in_flight() {
                                self.report(task.thread, loc, error);
                            }
                            return Ok(());
                        }
                        Stop::Trap(error, loc) => {
                            task.loc = loc;
                            break Halt::Unfit(error);
                        }
                        Stop::Undecided(loc) => {
                            task.loc = loc;
                            break Halt::Unknown;
                        }
                    }
                }
            };
            task.loc = effect.loc;
            if let Op::Opaque { protocol: true } = effect.op {
                let reason = format!("`{}` calls code that the compiler cannot see", function.name);
                let help = "make it a `#[device]` helper, and call it by a name that the program's module imports";
                return Err(Ending::Lost(Obstacle::new(function, task.loc, reason, help)));
            }
            match self.effect(task, &effect.op) {
                Ok(()) => {}
                Err(Halt::Blocked) => {
                    task.pending = Some(effect);
                    return Ok(());
                }
                Err(halt) => break halt,
            }
        };
        task.has_failed = true;
        match halt {
            Halt::Fault(error) => {
                let line = (task.kernel, task.loc);
                self.trace.exercised.extend(self.grid.lines.get(&line));
                self.report(task.thread, task.loc, *error);
            }
            Halt::Unfit(error) => self.report_unfit(task, *error),
            Halt::Unknown => {
                let reason = format!(
                    "`{}` depends here on a value that the compiler does not know, such as loaded data or an array",
                    function.name
                );
                let help = "state the range of a loaded count with `load_in`, and pass other counts as plain arguments";
                return Err(Ending::Lost(Obstacle::new(function, task.loc, reason, help)));
            }
            Halt::Blocked => unreachable!("a task that blocks has returned"),
        }
        Ok(())
    }

    fn effect(&mut self, task: &mut Task<'a>, op: &Op<Reg>) -> Flow {
        match op {
            Op::Index { .. } | Op::Slice { .. } => self.check_bounds(task, op),
            Op::Fail(_) => Err(Halt::Unfit(Diagnostic::new(Code::Assertion, "an assertion fails").into())),
            Op::Barrier { noc, id, kind } => {
                // With an unknown id it may end any transfer.
                let via = Via { id: id.and_then(|id| task.machine.number(id)), ..Via::plain(noc_id(*noc)) };
                self.barrier(task, via, *kind);
                Ok(())
            }
            Op::Opaque { .. } => {
                for kind in [Barrier::Read, Barrier::Write, Barrier::Atomic] {
                    NocId::ALL.into_iter().for_each(|noc| self.barrier(task, Via::plain(noc), kind));
                }
                Ok(())
            }
            Op::SemaphoreWait { .. }
            | Op::SemaphoreLoad { .. }
            | Op::SemaphoreSet { .. }
            | Op::SemaphoreSend { .. }
            | Op::SemaphoreMulticast { .. } => self.semaphore_effect(task, op),
            Op::Cover(rect) => {
                task.covered = self.rectangle(task, rect).ok().map(|cores| (cores, task.loc));
                Ok(())
            }
            Op::Fabric(op) => self.fabric_effect(task, op),
            _ => self.memory_effect(task, op),
        }
    }

    fn check_bounds(&mut self, task: &mut Task<'a>, op: &Op<Reg>) -> Flow {
        if let Op::Slice { what: Bounded::Stated(name), start, end, len } = op
            && task.machine.get(*end) == UNKNOWN
            && let (Some(least), Some(greatest)) = (task.machine.number(*start), task.machine.number(*len))
        {
            // Every core is taken to load the same small value.
            task.machine.refine(*end, least.max(2).min(greatest).into());
            if self.guess.is_none() {
                let reason = format!(
                    "the cores may have to load matching values from `{name}`, and do not pass with equal ones"
                );
                let help = "pass the count as an argument";
                self.guess = Some(Obstacle::new(self.function(task.thread), task.loc, reason, help));
            }
        }
        match task.machine.check_bounds(op) {
            Some(Err(error)) => Err(Halt::Unfit(error.into())),
            Some(Ok(())) | None => Ok(()),
        }
    }

    fn barrier(&mut self, task: &mut Task<'a>, via: Via, kind: Barrier) {
        let Task { ports, thread, clocks, .. } = task;
        ports.barrier(via, kind, |channel| {
            let mark = self.channels.mark(*channel);
            self.channels.observe(mark, *thread, &clocks.main);
        });
    }

    fn charge(&mut self) {
        self.steps = self.steps.saturating_sub(ORDER_STEPS);
    }

    fn binding(&self, task: &Task<'a>, resource: Reg) -> Flow<Binding> {
        let param = ParamId::of(task.machine.get(resource)).ok_or(Halt::Unknown)?;
        self.grid.bindings[task.kernel].get(param.index()).copied().ok_or(Halt::Unknown)
    }

    fn kernel_of(&self, thread: Thread) -> KernelId {
        self.kernels[thread.kernel()].expect("only a thread with a kernel does anything")
    }

    fn position(&self, core: CoreId) -> Core {
        self.launch.cores[core.index() % self.launch.cores.len()]
    }

    fn chip_of(&self, core: CoreId) -> usize {
        core.index() / self.launch.cores.len()
    }

    /// ` of chip [0, 1]`, or nothing on a single device.
    fn of_chip(&self, chip: usize) -> String {
        let mesh = self.launch.mesh;
        if mesh == Mesh::ONE_CHIP { String::new() } else { format!(" of chip {}", mesh.chip(chip)) }
    }
}
