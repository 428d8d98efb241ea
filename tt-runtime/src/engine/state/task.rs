//! One kernel on one core.

use tt_kernel_ir::ir::{Loc, Role, Side};
use tt_kernel_ir::machine::{Effect, Machine, Reg};
use tt_kernel_ir::{Code, Core, Cores, DataFormat, Diagnostic};
use tt_tile_math::Settings;

use crate::engine::data::{DatumId, Section};
use crate::engine::halt::{Flow, Halt, UnknownOperand};
use crate::engine::protocol::{CommandBuffers, Destination, Dst, Ports, Via};
use crate::engine::setup::Setup;
use crate::engine::timing::{StreamTimes, Timeline};
use crate::launch::{Binding, BufferId, CoreId, KernelId, Placed, PlacedKernel, SemaphoreId, TensorId};
use crate::order::{ChannelId, KernelClocks, Predicate, Thread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) enum TaskStatus {
    Ready,
    Blocked(Wait),
    /// It waits for a router to have room. That comes, unless the fabric itself is stuck.
    NoSlot,
    /// It waits for its last write to get its turn on the NoC, which comes.
    OpenWrite,
    Finished,
    Failed,
    /// It cannot go on without data.
    Undecided,
}

/// What a task is blocked on, on its own core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) enum Wait {
    Pages { buffer: BufferId, side: Side, count: u32 },
    Semaphore { semaphore: SemaphoreId, predicate: Predicate },
}

/// What order and timing keep for each stream of a port.
pub(in crate::engine) struct Stream {
    pub channel: ChannelId,
    pub times: StreamTimes,
}

pub(in crate::engine) struct Task<'p> {
    pub thread: Thread,
    pub core: Core,
    pub core_id: CoreId,
    pub kernel: &'p PlacedKernel,
    pub kernel_id: KernelId,
    /// The kernel's, kept at hand.
    bindings: &'p [Binding],
    pub is_compute: bool,

    pub machine: Machine<'p>,
    pub status: TaskStatus,
    /// The effect that the task stopped at, and tries again when it resumes.
    pub pending: Option<&'p Effect>,
    /// The effects that follow that one at once.
    pub queued: &'p [Effect],
    /// The effects that it has tried since its progress was last looked at.
    pub effects: u32,
    /// Whether it has been run ahead to see if it ends.
    pub has_looked_ahead: bool,
    /// The last rectangle that it covered, and where. A deadlock report checks it against the launch.
    pub covered: Option<(Cores, Loc)>,

    pub ports: Ports<'p, Stream>,
    /// The stream and the line of a write whose times are not known yet.
    pub open_write: Option<(Via, Destination, Loc)>,
    pub commands: CommandBuffers,
    pub dst: Dst,
    pub clocks: KernelClocks,
    pub timeline: Timeline,
    pub section: Section<'p>,
    /// Which of the launch's data its last load gave, if that is known and the value is not.
    pub loaded: Option<DatumId>,
}

impl<'p> Task<'p> {
    /// The task of a thread, if that has a kernel.
    pub fn new(setup: &Setup<'p>, thread: Thread) -> Option<Self> {
        let (kernel_id, instance) = setup.instance_of(thread)?;
        let placed = setup.placed;
        let kernel = &placed.kernels[kernel_id];
        let is_compute = kernel.kernel().role == Role::Compute;
        let math = is_compute.then(|| math_settings(placed, kernel));
        let sync = is_compute.then_some(setup.start.sync);
        Some(Self {
            thread,
            core: instance.core,
            core_id: thread.core(),
            kernel,
            kernel_id,
            bindings: &kernel.bindings,
            is_compute,
            machine: placed.machine((kernel.function(), &kernel.kernel().code), &kernel.bindings, instance),
            status: TaskStatus::Ready,
            pending: None,
            queued: &[],
            effects: 0,
            has_looked_ahead: false,
            covered: None,
            ports: Ports::new(kernel.function()),
            open_write: None,
            commands: CommandBuffers::default(),
            dst: Dst::new(math, kernel.dst_mode().capacity()),
            clocks: KernelClocks::new(thread, sync),
            timeline: Timeline::new(placed, kernel_id, thread, sync),
            section: Section::new(placed.device.chip().arch(), math, setup.start),
            loaded: None,
        })
    }

    /// An operand that is a `u32`.
    #[inline(always)]
    pub fn number(&self, register: Reg) -> Result<u32, UnknownOperand> {
        self.machine.number(register).ok_or(UnknownOperand)
    }

    /// An operand that is a buffer, tensor or semaphore.
    #[inline(always)]
    pub fn binding(&self, register: Reg) -> Result<Binding, UnknownOperand> {
        Ok(self.bindings[self.number(register)? as usize])
    }

    #[inline(always)]
    pub fn buffer(&self, register: Reg) -> Flow<BufferId> {
        let Binding::Buffer(buffer) = self.binding(register)? else { return Err(self.unbound("buffer")) };
        Ok(buffer)
    }

    pub fn tensor(&self, register: Reg) -> Flow<TensorId> {
        let Binding::Tensor(tensor) = self.binding(register)? else { return Err(self.unbound("tensor")) };
        Ok(tensor)
    }

    pub fn semaphore(&self, register: Reg) -> Flow<SemaphoreId> {
        let Binding::Semaphore(semaphore) = self.binding(register)? else { return Err(self.unbound("semaphore")) };
        Ok(semaphore)
    }

    /// The mistake of using a parameter as what the launch has not bound it to.
    #[cold]
    #[inline(never)]
    pub fn unbound(&self, what: &str) -> Halt {
        let message = format!("`{}` uses a {what} here that the launch does not give it", self.kernel.function().name);
        Diagnostic::new(Code::Launch, message).help(format!("give the parameter a {what}")).into()
    }
}

fn math_settings(placed: &Placed<'_>, kernel: &PlacedKernel) -> Settings {
    let is_half = |binding: &Binding| matches!(placed.pages_of(*binding), Some((DataFormat::F16, _)));
    Settings {
        arch: placed.device.chip().arch(),
        wide_dst: kernel.dst_mode().wide,
        half: kernel.bindings.iter().any(is_half),
        fidelity: placed.settings.fidelity,
        bfp8_precise: placed.settings.bfp8_precise,
    }
}
