//! Gives each parameter its argument, buffer, semaphore or tensor.

use std::collections::HashMap;
use std::sync::Arc;

use tt_kernel::__private::{Argument, Group, plan};
use tt_kernel::Launch;
use tt_kernel_ir::ir::{Access, Function, PageType, Param, ParamKind, Shape, View};
use tt_kernel_ir::program::{CORE, Kernel, LAUNCH};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Core, Cores, DataFormat, Diagnostic, PageShape, fault};

use super::{Binding, ChipIndex, Instance, Placed, PlacedKernel, PlacedTensor, SemaphoreId, TensorId, conflicts};
use crate::device::Device;
use crate::error::Result;
use crate::memory::{Placement, pages_name};
use crate::tensor::RawTensor;

/// What makes two parameters the same buffer or semaphore.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    /// Their name, in one group.
    Named(usize, String),
    /// The host's definition.
    Wired(u64),
}

/// Places one group of a launch.
pub(super) struct Binder<'b, 'a> {
    pub(super) placed: &'b mut Placed<'a>,
    pub(super) known: &'b mut HashMap<Identity, Binding>,
    pub(super) group: &'b Group<'a>,
    pub(super) number: usize,
    /// The words of a `Fabric` parameter. A single device has none.
    pub(super) fabric: &'b [Word],
    /// The formats that are chosen at launch, each with the tensor that decided it.
    pub(super) formats: Vec<(String, DataFormat, String)>,
}

impl<'a> Placed<'a> {
    /// Resolves a launch against a device.
    pub fn new(device: &Device, launch: &Launch<'a>) -> Result<Self> {
        let placed = Self::resolve(device, launch)?;
        placed.check_no_fabric()?;
        Ok(placed)
    }

    /// The same, whether or not its kernels need other chips.
    pub fn resolve(device: &Device, launch: &Launch<'a>) -> Result<Self> {
        Self::resolve_on_chip(device, launch, &[])
    }

    /// `fabric` has the words of a `Fabric` parameter. A single device has none.
    pub(super) fn resolve_on_chip(device: &Device, launch: &Launch<'a>, fabric: &[Word]) -> Result<Self> {
        let plan = plan(launch);
        let groups =
            plan.groups.iter().map(|group| group.as_ref().map_err(Clone::clone)).collect::<Result<Vec<_>, _>>()?;
        let mut placed = Self {
            name: groups.first().map(|group| group.program.name.clone()).unwrap_or_default(),
            device: device.clone(),
            cores: Vec::new(),
            buffers: Vec::new(),
            semaphores: Vec::new(),
            tensors: Vec::new(),
            kernels: Vec::new(),
            settings: plan.settings,
            chips: None,
        };
        let mut known = HashMap::new();
        let mut pending: Vec<_> = groups.into_iter().enumerate().collect();
        while !pending.is_empty() {
            // A format that is chosen at launch may reach a kernel through a buffer from one that is listed later.
            let (number, group) =
                pending.remove(pending.iter().position(|(_, group)| has_formats(group, &known)).unwrap_or(0));
            Binder { placed: &mut placed, known: &mut known, group, number, fabric, formats: Vec::new() }.place()?;
        }
        conflicts::check(&placed)?;
        placed.allocate_buffers()?;
        Ok(placed)
    }
}

fn is_placed_wire(group: &Group<'_>, param: &Param, known: &HashMap<Identity, Binding>) -> bool {
    group.arguments.iter().any(|(name, argument)| {
        *name == param.name && matches!(argument, Argument::Wire(wire) if known.contains_key(&Identity::Wired(wire.id)))
    })
}

/// Whether a tensor, or a buffer that is already placed, decides each format that a group leaves to the launch.
fn has_formats(group: &Group<'_>, known: &HashMap<Identity, Binding>) -> bool {
    let params = || group.program.kernels.iter().flat_map(|kernel| &kernel.function.params);
    let decides = |param: &Param| matches!(param.kind, ParamKind::Tensor(..)) || is_placed_wire(group, param, known);
    params()
        .filter(|param| matches!(param.kind, ParamKind::Buffer(_, page) if page.format.is_none()))
        .all(|open| params().any(|param| param.format_name == open.format_name && decides(param)))
}

/// An error about a parameter.
pub(super) fn at_param<T>(function: &Function, param: &Param, error: Diagnostic) -> Result<T> {
    Err(error.label(function.location(param.loc), "").into())
}

impl<'b, 'a> Binder<'b, 'a> {
    fn place(mut self) -> Result<()> {
        let (group, grid) = (self.group, self.placed.device.grid());
        if let Some(core) = group.cores.iter().rfind(|core| !grid.contains(**core)) {
            let board = format!("the {}x{} grid of {}", grid.width(), grid.height(), self.placed.device.board());
            let core = format!("`{}` is launched on core {core}, which", group.program.name);
            return Err(fault::off_grid(&core, &board, grid.width(), grid.height()).into());
        }
        let earlier = self.placed.cores.clone();
        self.placed.cores.extend(group.cores.iter().filter(|core| !earlier.contains(core)));

        // Tensors and the buffers of earlier groups come first: they decide the formats of new buffers.
        for Kernel { function, .. } in &group.program.kernels {
            self.bind_all(function, |kind| matches!(kind, ParamKind::Tensor(..)))?;
            for param in &function.params {
                if let (ParamKind::Buffer(end, page), true) = (&param.kind, is_placed_wire(group, param, self.known)) {
                    self.buffer(function, param, *end, *page)?;
                }
            }
        }
        let everywhere: Vec<_> = (0..group.cores.len()).collect();
        group.program.requires.iter().try_for_each(|condition| self.require(condition, &everywhere))?;
        let mut positions = Vec::new();
        for kernel in &group.program.kernels {
            let chosen = match &kernel.when {
                Some(when) => self.select(when, &everywhere)?,
                None => everywhere.clone(),
            };
            kernel.requires.iter().try_for_each(|condition| self.require(condition, &chosen))?;
            positions.push(chosen);
        }
        for (index, (kernel, positions)) in group.program.kernels.iter().zip(positions).enumerate() {
            let bindings = self.bind_all(&kernel.function, |_| true)?;
            let instances = self.instances(&kernel.function, &positions)?;
            let formats = self.formats.iter().map(|(name, format, _)| (name.clone(), *format)).collect();
            self.placed.kernels.push(PlacedKernel {
                program: Arc::clone(&group.program),
                index,
                chip: ChipIndex::new(0),
                bindings,
                formats,
                instances,
            });
        }
        self.join_shared_buffers();
        Ok(())
    }

    pub(super) fn argument(&self, name: &str) -> Option<&'b Argument<'a>> {
        self.group.arguments.iter().find(|(known, _)| known == name).map(|(_, argument)| argument)
    }

    pub(super) fn identity(&self, name: &str) -> Identity {
        match self.argument(name) {
            Some(Argument::Wire(wire)) => Identity::Wired(wire.id),
            _ => Identity::Named(self.number, name.into()),
        }
    }

    /// Binds the parameters whose kind is `wanted`.
    fn bind_all(&mut self, function: &Function, wanted: fn(&ParamKind) -> bool) -> Result<Vec<Binding>> {
        let bind = |param: &Param| if wanted(&param.kind) { self.bind(function, param) } else { Ok(Binding::None) };
        function.params.iter().map(bind).collect()
    }

    /// Binds the tensors that a formula names. Only kernels choose formats: the name that a formula has for the type of
    /// a shared kernel's tensor says nothing of its format.
    pub(super) fn bind_named(&mut self, formula: &Function) -> Result<Vec<Binding>> {
        let chosen = std::mem::take(&mut self.formats);
        let bind = |param: &Param| {
            self.formats.clear();
            if matches!(param.kind, ParamKind::Tensor(..)) { self.bind(formula, param) } else { Ok(Binding::None) }
        };
        let bindings = formula.params.iter().map(bind).collect();
        self.formats = chosen;
        bindings
    }

    fn bind(&mut self, function: &Function, param: &Param) -> Result<Binding> {
        match param.kind {
            _ if param.optional && matches!(self.argument(&param.name), Some(Argument::Absent)) => Ok(Binding::None),
            ParamKind::Tensor(access, view, page) => self.tensor(function, param, access, view, page),
            ParamKind::Buffer(end, page) => self.buffer(function, param, end, page),
            ParamKind::Semaphore => Ok(self.semaphore(param)),
            _ => Ok(Binding::None),
        }
    }

    fn semaphore(&mut self, param: &Param) -> Binding {
        let name = if let Some(Argument::Wire(wire)) = self.argument(&param.name) { &wire.name } else { &param.name };
        let identity = self.identity(&param.name);
        *self.known.entry(identity).or_insert_with(|| {
            self.placed.semaphores.push(name.clone());
            Binding::Semaphore(SemaphoreId::new(self.placed.semaphores.len() - 1))
        })
    }

    fn tensor(
        &mut self,
        function: &Function,
        param: &Param,
        access: Access,
        view: View,
        page: PageType,
    ) -> Result<Binding> {
        let name = &param.name;
        let raw = match self.argument(name) {
            Some(Argument::Tensor(tensor)) => tensor.downcast_ref::<RawTensor>(),
            _ => None,
        };
        let Some(raw) = raw else { return at_param(function, param, missing(name, "a `Tensor`")) };
        raw.check_device(&self.placed.device, &format!("`{name}`"))?;
        let layout = raw.layout();
        self.check_pages(function, param, page, (layout.format, layout.page_shape))?;
        let needed = match view {
            View::Shard if layout.shard_map().is_none() => Some((
                if layout.shards().is_some() { "sharded in L1" } else { "sharded" },
                "create it with a `Sharding` as its placement",
            )),
            View::Banks if layout.placement != Placement::default() => Some((
                "interleaved in DRAM",
                "create it with `upload` or `alloc`, or reach its shards with `shard_run`",
            )),
            _ => None,
        };
        if let Some((needed, help)) = needed {
            let message = format!("`{}` needs `{name}` to be {needed}, but it is {}", function.name, layout.placement);
            return at_param(function, param, Diagnostic::new(Code::Launch, message).help(help));
        }
        let tensors = &mut self.placed.tensors;
        let index = tensors.iter().position(|tensor| std::ptr::eq(tensor.raw, raw)).unwrap_or_else(|| {
            tensors.push(PlacedTensor {
                name: name.clone(),
                raw,
                access,
                location: function.location(param.loc).clone(),
            });
            tensors.len() - 1
        });
        if tensors[index].access != access {
            tensors[index].access = Access::InOut;
        }
        Ok(Binding::Tensor(TensorId::new(index)))
    }

    /// Checks pages against a parameter's type. If its format is chosen at launch, the first pages choose it.
    pub(super) fn check_pages(
        &mut self,
        function: &Function,
        param: &Param,
        page: PageType,
        (format, shape): (DataFormat, PageShape),
    ) -> Result<()> {
        let (name, variable) = (&param.name, &param.format_name);
        let taken = (page.row != Some(true)).then_some(page.tile_rows);
        let (message, help) = match (page.format, self.formats.iter().find(|(known, ..)| known == variable)) {
            (wanted, _) if wanted.is_some_and(|wanted| wanted != format) || taken != shape.tile_rows() => (
                format!(
                    "`{name}` holds {format} {}, but `{}` takes {variable} {}",
                    pages_name(shape.tile_rows()),
                    function.name,
                    pages_name(taken)
                ),
                "give the parameter the type of what it is bound to".to_owned(),
            ),
            (None, Some((_, chosen, first))) if *chosen != format => (
                format!("`{name}` is {format} and `{first}` is {chosen}, but both have the format `{variable}`"),
                format!("convert one of them, or give `{name}` a type parameter of its own"),
            ),
            (None, None) => {
                self.formats.push((variable.clone(), format, name.clone()));
                return Ok(());
            }
            _ => return Ok(()),
        };
        at_param(function, param, Diagnostic::new(Code::FormatMismatch, message).help(help))
    }

    /// [`Self::instance`] for each of `positions`. What is the same on all cores is looked up and checked once.
    fn instances(&self, function: &Function, positions: &[usize]) -> Result<Vec<Instance>> {
        let Some(&position) = positions.first() else { return Ok(Vec::new()) };
        let first = self.instance(function, position)?;
        let varying: Vec<_> = function.params.iter().enumerate().filter(|(_, param)| !self.is_uniform(param)).collect();
        let mut instances = Vec::with_capacity(positions.len());
        for &position in positions {
            let core = self.group.cores[position];
            let mut words = first.words.clone();
            for &(index, param) in &varying {
                words[index] = self.words(function, param, core, position)?;
            }
            instances.push(Instance { core, words });
        }
        Ok(instances)
    }

    /// The words of each parameter on the core at `position`.
    pub(super) fn instance(&self, function: &Function, position: usize) -> Result<Instance> {
        let core = self.group.cores[position];
        let words = function.params.iter().map(|param| self.words(function, param, core, position));
        Ok(Instance { core, words: words.collect::<Result<_>>()? })
    }

    fn words(&self, function: &Function, param: &Param, core: Core, position: usize) -> Result<Vec<Word>> {
        let shape = match &param.kind {
            ParamKind::Value(shape) => shape,
            ParamKind::Fabric => return Ok(self.fabric.to_vec()),
            _ => return Ok(Vec::new()),
        };
        let (name, types) = (&param.name, shape.types());
        let words = match self.argument(name) {
            Some(Argument::Uniform(words)) => words.clone(),
            Some(Argument::PerCore(words)) => words[position].clone(),
            None if name == CORE => vec![core.x.into(), core.y.into()],
            None if name == LAUNCH => {
                let Cores { x, y } = Cores::around(self.group.cores.iter().copied());
                [x.start, x.end, y.start, y.end].map(Word::from).into()
            }
            _ => Vec::new(),
        };
        match (shape, words.first()) {
            (Shape::Slice(item), Some(&len)) if len > item.slice_capacity().into() => {
                let message =
                    format!("`{name}` has {len} items on core {core}, and has room for {}", item.slice_capacity());
                let help = "a slice travels as arguments of the kernel; put a longer list in a tensor";
                return at_param(function, param, Diagnostic::new(Code::Launch, message).help(help));
            }
            (Shape::Slice(_), Some(_)) => {}
            _ if words.len() == types.len() => {}
            _ => return at_param(function, param, missing(name, "a value of this type")),
        }
        match types
            .iter()
            .zip(&words)
            .find(|(ty, word)| !ty.is_float() && !(ty.limits().0..=ty.limits().1).contains(word))
        {
            Some((ty, word)) => {
                let message = format!("`{name}` is {word}, which does not fit a core's {}-bit `{ty}`", ty.bits());
                at_param(function, param, Diagnostic::new(Code::Launch, message).help("pass it as a `u64` or an `i64`"))
            }
            None => Ok(words),
        }
    }
}

fn missing(name: &str, what: &str) -> Diagnostic {
    Diagnostic::new(Code::Launch, format!("the launch does not give `{name}` {what}"))
        .help("in a program one name is one value: give it the same type in every kernel")
}
