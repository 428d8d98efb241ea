//! A launch resolved against a device: what runs on which core, and where everything lies in memory.

mod bind;
mod buffers;
mod chips;
mod conflicts;
mod formula;
mod half_slots;
mod l1;

use std::ops::Range;
use std::sync::Arc;

use tt_kernel::__private::Settings;
use tt_kernel_ir::ir::{Access, Expr, Fact, Function, Op, ParamId, ParamKind, Stmt, View, any};
use tt_kernel_ir::machine::{Bytecode, Machine};
pub(crate) use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::program::{Kernel, Program};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Core, DataFormat, DstMode, Location, PageShape};

use crate::device::Device;
use crate::tensor::RawTensor;

pub(crate) use self::chips::Chips;
pub use self::chips::PlacedOnCluster;
pub(crate) use crate::order::CoreId;

tt_kernel_ir::id! {
    /// An index into [`Placed::buffers`].
    pub struct BufferId;
    /// An index into [`Placed::semaphores`].
    pub struct SemaphoreId;
    /// An index into [`Placed::tensors`].
    pub struct TensorId;
    /// The place of a chip in its cluster. A single device is the first.
    pub(crate) struct ChipIndex;
}

/// A list of pages: those of a buffer on one core, or of a tensor.
///
/// The place of a page in it is a *cell*: a slot of the buffer, a page of the tensor or a slot of one of its shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AreaId {
    Buffer(CoreId, BufferId),
    Tensor(TensorId),
}

/// A launch that fits its device. The engine runs it and the exporter writes it out.
#[derive(Debug)]
pub struct Placed<'a> {
    /// The name of its first program.
    pub name: String,
    /// The device.
    pub device: Device,
    /// Its cores. Each has every semaphore.
    pub cores: Vec<Core>,
    /// Its circular buffers and scratch.
    pub buffers: Vec<PlacedBuffer>,
    /// The names of its semaphores.
    pub semaphores: Vec<String>,
    /// Its tensors, each once.
    pub tensors: Vec<PlacedTensor<'a>>,
    /// Its kernels, including any that `when` left on no core.
    pub kernels: Vec<PlacedKernel>,
    /// Its options.
    pub settings: Settings,
    /// Its chips, if it is on a cluster. `device` is then the first.
    pub(crate) chips: Option<Chips>,
}

/// A circular buffer or scratch.
#[derive(Debug)]
pub struct PlacedBuffer {
    /// The user's name for it.
    pub name: String,
    /// The format of its elements.
    pub format: DataFormat,
    /// What a page holds.
    pub shape: PageShape,
    /// Its pages.
    pub depth: u32,
    /// Bytes in a page.
    pub page_bytes: u32,
    /// From one page to the next. Every page starts where a read from DRAM can land.
    pub stride: u32,
    /// The bytes by which its ends can move.
    pub slack: u32,
    /// The largest of the buffers that share its memory, which may be itself.
    pub memory: BufferId,
    /// Whether another buffer shares its memory.
    pub is_shared: bool,
    /// Its address in L1, on every core that has it.
    pub address: u32,
    /// For each of [`Placed::cores`], whether that has it. All do, unless the buffers fit only by sharing addresses.
    pub is_on: Vec<bool>,
    /// It has no protocol.
    pub scratch: bool,
    /// Where its depth is written or, if the host defined it, its first parameter.
    pub location: Location,
}

/// A tensor of a launch.
#[derive(Debug)]
pub struct PlacedTensor<'a> {
    /// The name of its first parameter.
    pub name: String,
    /// The tensor.
    pub raw: &'a RawTensor,
    /// What the kernels together may do with it.
    pub access: Access,
    /// Its first parameter.
    pub location: Location,
}

/// What a parameter stands for: an index into one of the lists of [`Placed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// A NoC, DST or a plain value.
    None,
    /// A buffer.
    Buffer(BufferId),
    /// A semaphore.
    Semaphore(SemaphoreId),
    /// A tensor.
    Tensor(TensorId),
}

/// A kernel on its cores.
#[derive(Debug)]
pub struct PlacedKernel {
    pub(crate) program: Arc<Program>,
    /// Its place in its program.
    pub(crate) index: usize,
    /// Its chip.
    pub(crate) chip: ChipIndex,
    /// What each parameter stands for.
    pub bindings: Vec<Binding>,
    /// The formats that were chosen at launch, by the name of their type parameter.
    pub formats: Vec<(String, DataFormat)>,
    /// One for each core that runs it.
    pub instances: Vec<Instance>,
}

/// A kernel on one core.
#[derive(Debug)]
pub struct Instance {
    /// The core.
    pub core: Core,
    /// The words of each parameter. Only plain values have any.
    pub words: Vec<Vec<Word>>,
}

impl PlacedBuffer {
    /// Slack is rounded up to this, so that on any chip the next buffer starts where a read from DRAM can land.
    const ALIGNMENT: u32 = 64;

    /// The L1 that it takes.
    pub fn bytes(&self) -> u64 {
        u64::from(self.depth) * u64::from(self.stride) + u64::from(self.slack.next_multiple_of(Self::ALIGNMENT))
    }

    /// The bytes of its memory from `bytes.start` of the first of some slots to `bytes.end` of the last.
    pub(crate) fn span(&self, slots: Range<u32>, bytes: &Range<u32>) -> Range<u32> {
        slots.start * self.stride + bytes.start..(slots.end - 1) * self.stride + bytes.end
    }

    /// Each slot that has some of these bytes of its memory, with the bytes of its page that those are.
    pub(crate) fn slots_in(&self, span: Range<u32>) -> impl Iterator<Item = (u32, Range<u32>)> + use<> {
        let Self { stride, page_bytes, depth, .. } = *self;
        let slots = span.start / stride..span.end.div_ceil(stride).min(depth);
        let bytes = move |start: u32| span.start.saturating_sub(start)..(span.end - start).min(page_bytes);
        slots.map(move |slot| (slot, bytes(slot * stride))).filter(|(_, bytes)| !bytes.is_empty())
    }
}

impl PlacedKernel {
    /// The kernel.
    pub fn kernel(&self) -> &Kernel {
        &self.program.kernels[self.index]
    }

    /// Its body.
    pub fn function(&self) -> &Function {
        &self.kernel().function
    }

    /// The set-up of DST, if it is a compute kernel.
    pub fn dst_mode(&self) -> DstMode {
        let mut modes = self.function().params.iter().filter_map(|param| match param.kind {
            ParamKind::Dst(mode) => Some(mode),
            _ => None,
        });
        modes.next().unwrap_or_default()
    }
}

impl Placed<'_> {
    /// Whether the text of any kernel has such an effect.
    pub(crate) fn has_op(&self, is_it: fn(&Op<Expr>) -> bool) -> bool {
        let test = |stmt: &Stmt| stmt.as_op().is_some_and(is_it);
        self.kernels.iter().any(|kernel| any(&kernel.function().body, &test))
    }

    /// The format and the kind of page of a buffer or tensor.
    pub fn pages_of(&self, binding: Binding) -> Option<(DataFormat, PageShape)> {
        match binding {
            Binding::Buffer(buffer) => Some((self.buffers[buffer].format, self.buffers[buffer].shape)),
            Binding::Tensor(tensor) => {
                let layout = self.tensors[tensor].raw.layout();
                Some((layout.format, layout.page_shape))
            }
            Binding::None | Binding::Semaphore(_) => None,
        }
    }

    /// A fact about a parameter of this kind and binding, as a kernel on `core` sees it. One that it lacks is 0.
    pub fn fact(&self, fact: Fact, kind: &ParamKind, binding: Binding, core: Core) -> u32 {
        let layout = match (fact, binding) {
            (Fact::Present, _) => return u32::from(binding != Binding::None),
            (Fact::Width, _) => return self.pages_of(binding).map_or(0, |(_, shape)| shape.elements()),
            (Fact::Pages | Fact::Slots, Binding::Buffer(buffer)) => return self.buffers[buffer].depth,
            (_, Binding::Tensor(tensor)) => self.tensors[tensor].raw.layout(),
            _ => return 0,
        };
        let side = |from_end| layout.shape.iter().nth_back(from_end).copied().unwrap_or(1);
        let word = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let is_of_whole = matches!(fact, Fact::Batches | Fact::Height | Fact::FullWidth);
        let is_of_shard = !is_of_whole && matches!(kind, ParamKind::Tensor(_, View::Shard, _));
        let Some(map) = layout.shard_map().filter(|_| is_of_shard) else {
            return match fact {
                Fact::Pages => layout.page_count(),
                Fact::Rows => layout.page_grid[0],
                Fact::Columns | Fact::Stride => layout.page_grid[1],
                Fact::Banks => self.device.chip().dram_banks(),
                Fact::Batches => word(layout.shape.iter().rev().skip(2).product()),
                Fact::Height => word(side(1)),
                Fact::FullWidth => word(side(0)),
                // Only a shard or a buffer has these.
                Fact::FirstRow | Fact::FirstColumn | Fact::Slots => 0,
                Fact::Present | Fact::Width => unreachable!("it was answered above"),
            };
        };
        if fact == Fact::Slots {
            return map.slots();
        }
        map.shard_on(core).map_or(0, |shard| match fact {
            Fact::Pages => map.slots(),
            Fact::Rows => shard.rows.len(),
            Fact::Columns => shard.columns.len(),
            Fact::Stride => map.slot_grid()[1],
            Fact::FirstRow => shard.rows.start,
            Fact::FirstColumn => shard.columns.start,
            // Only a whole tensor has these.
            Fact::Banks | Fact::Batches | Fact::Height | Fact::FullWidth => 0,
            Fact::Present | Fact::Width | Fact::Slots => unreachable!("it was answered above"),
        })
    }

    /// A machine at the start of `function`, which knows its core, arguments and facts.
    pub(crate) fn machine<'c>(
        &self,
        (function, code): (&Function, &'c Bytecode),
        bindings: &[Binding],
        instance: &Instance,
    ) -> Machine<'c> {
        let mut machine = Machine::new(code);
        machine.set_core(instance.core);
        for (index, (param, binding)) in function.params.iter().zip(bindings).enumerate() {
            machine.set_argument(function, ParamId::new(index), &instance.words[index]);
            for (fact, _) in Fact::ALL
                .into_iter()
                .filter(|_| param.optional || matches!(binding, Binding::Buffer(_) | Binding::Tensor(_)))
            {
                machine.set_fact(
                    ParamId::new(index),
                    fact,
                    self.fact(fact, &param.kind, *binding, instance.core).into(),
                );
            }
        }
        machine
    }
}

impl Instance {
    /// The plain arguments of `function`, as in `` `tiles = 10, block = 4` ``, or nothing if it has none.
    pub(crate) fn show(&self, function: &Function) -> Option<String> {
        let shown = function.params.iter().zip(&self.words).filter_map(|(param, words)| match &param.kind {
            ParamKind::Value(shape) if words.len() <= 8 => {
                Some(format!("{} = {}", param.name, shape.show(&mut words.iter().copied())))
            }
            _ => None,
        });
        Some(shown.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty()).map(|list| format!("`{list}`"))
    }
}
