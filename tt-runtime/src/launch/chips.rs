//! The launches of several chips, as one.

use std::ops::Range;
use std::sync::Arc;

use tt_kernel::Launch;
use tt_kernel_ir::ir::{FABRIC_WORDS, ParamKind};
use tt_kernel_ir::scalar::Word;
use tt_kernel_ir::{Code, Diagnostic, Direction, Location, fault};

use super::{Binding, ChipIndex, CoreId, Placed, TensorId};
use crate::device::Device;
use crate::error::{Error, Result, refuse};
use crate::fabric::{ChipId, RoutingTables};
use crate::report::Report;

/// The chips of a launch on a cluster. Its cores, tensors and kernels are those of each chip in turn.
#[derive(Debug)]
pub(crate) struct Chips {
    pub tables: Arc<RoutingTables>,
    pub each: Vec<PlacedChip>,
    /// For each tensor of one chip, a chip on which it is laid out unlike on the first.
    unlike: Vec<Option<ChipId>>,
}

#[derive(Debug)]
pub(crate) struct PlacedChip {
    pub id: ChipId,
    pub cores: Range<CoreId>,
}

/// A launch on each chip of a cluster, in the two forms that it takes to run it elsewhere.
#[derive(Debug)]
pub struct PlacedOnCluster<'a> {
    /// All of them as one, to verify. Its tensors are those of `each` in turn.
    pub whole: Placed<'a>,
    /// That of each chip, to translate.
    pub each: Vec<Placed<'a>>,
    /// The fabric.
    pub tables: Arc<RoutingTables>,
}

impl<'a> PlacedOnCluster<'a> {
    pub(crate) fn new(tables: &Arc<RoutingTables>, devices: &[Device], launches: &[&Launch<'a>]) -> Result<Self> {
        let whole = Placed::on_chips(tables, devices, launches)?;
        let each = (tables.topology().chips().zip(devices.iter().zip(launches)))
            .map(|(chip, (device, launch))| Placed::resolve_on_chip(device, launch, &fabric_words(tables, chip)));
        Ok(Self { whole, each: each.collect::<Result<_>>()?, tables: Arc::clone(tables) })
    }

    /// What a tensor of the launch of chip number `chip` is in `whole`.
    pub fn tensor_in_whole(&self, chip: usize, tensor: TensorId) -> TensorId {
        TensorId::new(chip * self.each[chip].tensors.len() + tensor.index())
    }

    /// Runs it on the model, even if the cluster has a backend.
    pub fn run_on_model(&self) -> Result<Report> {
        let _turns: Vec<_> = self.each.iter().map(|placed| placed.device.take_turn()).collect();
        crate::run::run(&self.whole)
    }
}

impl Chips {
    /// The tensor of `chip` that stands for the same parameter as `tensor` does on its own chip.
    pub fn tensor_on(&self, chip: ChipIndex, tensor: TensorId) -> TensorId {
        TensorId::new(chip.index() * self.unlike.len() + tensor.index() % self.unlike.len())
    }

    /// A chip on which that tensor is laid out unlike on the first.
    pub fn laid_out_differently(&self, tensor: TensorId) -> Option<ChipId> {
        self.unlike[self.tensor_on(ChipIndex::new(0), tensor)]
    }
}

fn core_range(first: usize, count: usize) -> Range<CoreId> {
    CoreId::new(first)..CoreId::new(first + count)
}

impl<'a> Placed<'a> {
    /// Resolves one launch against each device of a cluster.
    pub(crate) fn on_chips(tables: &Arc<RoutingTables>, devices: &[Device], launches: &[&Launch<'a>]) -> Result<Self> {
        if launches.len() != devices.len() {
            let given = if launches.len() > devices.len() { "more".into() } else { launches.len().to_string() };
            return refuse(
                Code::Launch,
                format!(
                    "{} needs a launch for each of its {} chips, and has {given}",
                    tables.topology(),
                    devices.len()
                ),
                "make one for each of `cluster.devices()`; a kernel can idle on a chip by testing `fabric.chip()`",
            );
        }
        let mut parts = tables.topology().chips().zip(devices.iter().zip(launches)).map(|(chip, (device, launch))| {
            let part = Self::resolve_on_chip(device, launch, &fabric_words(tables, chip))
                .map_err(|error| on_chip(&error, chip))?;
            Ok::<_, Error>((chip, part))
        });
        let (first, mut all) = parts.next().expect("a cluster has a chip")?;
        let mut each = vec![PlacedChip { id: first, cores: core_range(0, all.cores.len()) }];
        let mut unlike = vec![None; all.tensors.len()];
        for part in parts {
            let (chip, mut part) = part?;
            if part.settings != all.settings {
                let message = format!("the launch of {chip} has other options than that of {first}");
                return refuse(
                    Code::Launch,
                    message,
                    "they run as one: call `fidelity`, `shuffle` and the like on all of them",
                );
            }
            all.check_alike(&part, unlike.len(), [first, chip])?;
            for (ours, theirs) in all.buffers.iter_mut().zip(&part.buffers) {
                if ours.address != theirs.address {
                    return refuse(
                        Code::L1Budget,
                        format!("`{}` fits L1 at one address on {first}, and at another on {chip}", ours.name),
                        "buffers that share addresses must do so alike on all chips; make them smaller, or run each \
                         kernel on the same cores of every chip",
                    );
                }
                ours.is_on.extend(&theirs.is_on);
            }
            for (unlike, (ours, theirs)) in unlike.iter_mut().zip(all.tensors.iter().zip(&part.tensors)) {
                *unlike = unlike.or((ours.raw.layout().request() != theirs.raw.layout().request()).then_some(chip));
            }
            for kernel in &mut part.kernels {
                kernel.chip = ChipIndex::new(each.len());
                for binding in &mut kernel.bindings {
                    if let Binding::Tensor(tensor) = binding {
                        *tensor = TensorId::new(all.tensors.len() + tensor.index());
                    }
                }
            }
            each.push(PlacedChip { id: chip, cores: core_range(all.cores.len(), part.cores.len()) });
            all.cores.extend(part.cores);
            all.tensors.extend(part.tensors);
            all.kernels.extend(part.kernels);
        }
        all.chips = Some(Chips { tables: Arc::clone(tables), each, unlike });
        Ok(all)
    }

    /// The name of the first kernel that takes the fabric, and where it does.
    pub fn fabric_user(&self) -> Option<(&str, &Location)> {
        self.kernels.iter().map(|kernel| kernel.function()).find_map(|function| {
            let param = function.params.iter().find(|param| param.kind == ParamKind::Fabric)?;
            Some((function.name.as_str(), function.location(param.loc)))
        })
    }

    /// Fails if a kernel takes the fabric, which one device lacks.
    pub(super) fn check_no_fabric(&self) -> Result<()> {
        let Some((kernel, location)) = self.fabric_user() else { return Ok(()) };
        let error =
            Diagnostic::new(Code::Launch, format!("`{kernel}` uses the fabric, and is launched on a single device"));
        Err(error.label(location, "").help("open a `Cluster`, and give its `run` one launch for each chip").into())
    }

    /// The number of chips.
    pub(crate) fn chip_count(&self) -> usize {
        self.chips.as_ref().map_or(1, |chips| chips.each.len())
    }

    pub(crate) fn chip_of(&self, core: CoreId) -> ChipIndex {
        let earlier = |chips: &Chips| chips.each.partition_point(|chip| chip.cores.end <= core);
        ChipIndex::new(self.chips.as_ref().map_or(0, earlier))
    }

    pub(crate) fn cores_of(&self, chip: ChipIndex) -> Range<CoreId> {
        match &self.chips {
            Some(chips) => chips.each[chip].cores.clone(),
            None => core_range(0, self.cores.len()),
        }
    }

    /// ` of chip [0, 1]`, or nothing on a single device.
    pub(crate) fn of_chip(&self, chip: ChipIndex) -> String {
        match &self.chips {
            Some(chips) => format!(" of {}", chips.each[chip].id),
            None => String::new(),
        }
    }

    /// A core, for a message: `(1, 2)`, or `(1, 2) of chip [0, 1]`.
    pub(crate) fn core_name(&self, core: CoreId) -> String {
        format!("{}{}", self.cores[core], self.of_chip(self.chip_of(core)))
    }

    /// A tensor, for a message: `` `y` ``, or `` `y` of chip [0, 1] ``.
    pub(crate) fn tensor_name(&self, tensor: TensorId) -> String {
        let chip = ChipIndex::new(tensor.index() / (self.tensors.len() / self.chip_count()));
        format!("`{}`{}", self.tensors[tensor].name, self.of_chip(chip))
    }

    /// `tensors` is how many of this launch's tensors are those of its first chip.
    fn check_alike(&self, other: &Self, tensors: usize, chips: [ChipId; 2]) -> Result<()> {
        let outline = |placed: &Self, tensors: usize| -> Vec<String> {
            let buffers = placed.buffers.iter().map(|buffer| {
                let pages = fault::count(buffer.depth, "page");
                format!("the buffer `{}`, {pages} of {} bytes of {}", buffer.name, buffer.page_bytes, buffer.format)
            });
            let semaphores = placed.semaphores.iter().map(|name| format!("the semaphore `{name}`"));
            let tensors = placed.tensors[..tensors].iter().map(|tensor| format!("the tensor `{}`", tensor.name));
            buffers.chain(semaphores).chain(tensors).chain(["nothing more".into()]).collect()
        };
        let (ours, theirs) = (outline(self, tensors), outline(other, other.tensors.len()));
        ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs).map_or(Ok(()), |(ours, theirs)| {
            refuse(
                Code::Launch,
                format!("the launch of {} has {ours}, where that of {} has {theirs}", chips[0], chips[1]),
                "launch one program on all chips, with buffers of the same sizes, so that addresses agree",
            )
        })
    }
}

/// What a `Fabric` parameter tells the kernels of a chip.
fn fabric_words(tables: &RoutingTables, ChipId { mesh, coord }: ChipId) -> [Word; FABRIC_WORDS.len()] {
    let [rows, columns] = tables.topology().size(mesh).expect("a chip of a topology is in one of its meshes");
    let cabled = Direction::ALL.into_iter().filter(|side| tables.neighbour(ChipId { mesh, coord }, *side).is_some());
    let sides = cabled.map(|side| 1 << side as u32).sum();
    [mesh.index, coord.row, coord.column, rows, columns, tables.planes(), sides].map(Word::from)
}

fn on_chip(error: &Error, chip: ChipId) -> Error {
    let (first, others) = error.diagnostics().split_first().expect("an error has a diagnostic");
    Error::from(first.clone().note(format!("this is the launch of {chip}"))).and(others.iter().cloned())
}
