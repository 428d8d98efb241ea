//! A compiled model.
//!
//! `record` makes its contents from a graph, and `load` reads them from a file. Either way they are then checked: `uses`
//! sees that they hang together, and `replay` makes each launch on a context that only verifies. So every launch of an
//! [`Executable`] is safe on its board, with the addresses that it will have.

mod checker;
mod export;
mod failures;
mod inspect;
mod load;
mod record;
mod replay;
mod room;
mod signature;
mod uses;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_kernel_ir::program::Program;
use tt_ops::{Context, Profile, Storage, Tensor};
use tt_runtime::__private::RawTensor;
use tt_runtime::{Any, Board, Code, DataFormat, Device, Result, TensorArg};

use self::checker::Checker;
pub use self::inspect::Section;
use self::replay::{Live, Mode, Replay};
use self::uses::Use;
use crate::binary::manifest::{FixedInput, Input, Manifest};
use crate::error::error;
use crate::schedule::{Port, download};
use crate::{Array, Graph, Options, Type, binary};

/// A compiled model: its programs, the plan of its launches and memory, and its weights. Each launch has been verified.
///
/// ```
/// use tt_compile::{Array, Board, Element, Graph, Options, Type, Unary, compile};
///
/// let mut graph = Graph::new();
/// let x = graph.input("x", Type::new(Element::F32, [2]))?;
/// let y = graph.unary(Unary::Relu, x)?;
/// graph.output("y", y);
///
/// let model = compile(&graph, Board::N150, &Options::default())?;
/// let results = model.run(&[("x", Array::from_floats(Element::F32, [2], vec![-1.0, 3.0])?)])?;
/// assert_eq!(*results[0].floats(), [0.0, 3.0]);
/// println!("{}", model.profile());
/// # Ok::<(), tt_compile::Error>(())
/// ```
pub struct Executable {
    contents: Contents,
    board: Board,
    fixed_inputs: Vec<(String, Array)>,
    uses: Vec<Use>,
    profile: Profile,
    /// During each launch.
    memory: Vec<MemoryUse>,
    /// The device of the last run, with the weights on it.
    resident: Mutex<Option<(Device, Live)>>,
    own_device: Device,
}

/// What a file holds.
struct Contents {
    manifest: Manifest,
    /// Those of the manifest.
    programs: Vec<Arc<Program>>,
    weights: Vec<u8>,
}

/// Bytes of all DRAM, and of each core's L1.
#[derive(Clone, Copy, Default)]
struct MemoryUse {
    dram: u64,
    l1_tensors: u64,
    l1_buffers: u64,
}

/// Compiles a graph for a board, and verifies each launch. It needs no data, and no room on the host for the inputs.
///
/// # Errors
///
/// If the chip cannot compute a node, or the model does not fit its DRAM. The error names the node.
pub fn compile(graph: &Graph, board: Board, options: &Options) -> Result<Executable> {
    let (contents, checker) = record::record(graph, board, options)?;
    let uses = contents.uses().map_err(|cause| {
        error(Code::UnsupportedModel, format!("the compiler's plan is faulty: {cause}"), "please report it")
    })?;
    Executable::check(contents, uses, board, checker)
}

impl Executable {
    /// Opens a compiled file, for the board that it was compiled for. It verifies each program and launch again.
    ///
    /// # Errors
    ///
    /// If the file is of another kind, cut short or damaged, or comes from a later release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        load::load(path.as_ref(), None)
    }

    /// [`load`](Self::load) for another board. It needs the same architecture and enough cores, with any harvesting.
    pub fn load_for(path: impl AsRef<Path>, board: Board) -> Result<Self> {
        load::load(path.as_ref(), Some(board))
    }

    /// Writes the one file that runs without the source model. The same model gives the same bytes.
    ///
    /// A failure leaves the old file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        binary::save(path.as_ref(), &self.contents.manifest, &self.contents.weights)
    }

    fn check(contents: Contents, uses: Vec<Use>, board: Board, checker: Checker) -> Result<Self> {
        let device = Device::open(board)?;
        let all_dram = device.free_dram_bytes();
        let state = Arc::new(Mutex::new((checker, Vec::new())));
        let of_runner = Arc::clone(&state);
        let context = Context::with_runner(device, move |device, operation, launch| {
            let (checker, memory) = &mut *lock(&of_runner);
            let checked = checker.check(device, operation, launch)?;
            memory.push(MemoryUse {
                dram: all_dram - device.free_dram_bytes(),
                l1_tensors: u64::from(device.chip().usable_l1_bytes()) - device.l1_for_buffers().len() as u64,
                l1_buffers: checked.buffer_bytes,
            });
            Ok(checked.report)
        });
        let manifest = &contents.manifest;
        let replay = Replay { contents: &contents, uses: &uses, context: &context, mode: Mode::Check };
        let weights = replay.upload_weights()?;
        let allocate =
            |input: &Input| input.tensor.map(|tensor| replay.allocate(&manifest.tensors[tensor])).transpose();
        replay.run(&weights, manifest.inputs.iter().map(allocate).collect::<Result<_>>()?)?;

        let fixed = |FixedInput { name, ty, bytes }: &FixedInput| {
            Ok((name.clone(), signature::array_of(ty, &contents.weights[bytes.clone()])?))
        };
        let fixed_inputs = manifest.fixed_inputs.iter().map(fixed).collect::<Result<_>>()?;
        let memory = std::mem::take(&mut lock(&state).1);
        let profile = context.take_profile();
        let own_device = Device::open(board)?;
        Ok(Self { contents, board, fixed_inputs, uses, profile, memory, resident: Mutex::default(), own_device })
    }

    /// The board on which its launches were verified and timed.
    pub fn board(&self) -> Board {
        self.board
    }

    /// The names and types of the inputs that a run needs.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.contents.manifest.inputs.iter().map(|input| (input.name.as_str(), &input.ty))
    }

    /// The names and types of the results, in order.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.contents.manifest.outputs.iter().map(|output| (output.name.as_str(), &output.ty))
    }

    /// Fails if [`run`](Self::run) would refuse the name, the type or the shape of one of these. Others may be missing.
    pub fn check_given_inputs(&self, given: &[(&str, Array)]) -> Result<()> {
        signature::arrange_given(&self.inputs().collect::<Vec<_>>(), &self.fixed_inputs, given).map(drop)
    }

    /// The predicted time of a run, with the steps as labels. It is made without data. Where data choose the pages
    /// that a launch reads, as indices do, a run's own profile may differ.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Runs the model on the modeled chip. The first run uploads the weights.
    ///
    /// An input may have another width than the model's if no value changes, and a `bf16` input takes any `f32`.
    ///
    /// # Errors
    ///
    /// If an input is missing, unknown or of another type or shape, or if its data make a node fail, as an index out of
    /// range does.
    pub fn run(&self, inputs: &[(&str, Array)]) -> Result<Vec<Array>> {
        self.run_on(&Context::new(self.own_device.clone()), inputs)
    }

    /// [`run`](Self::run) on a context of your own, such as one on TT-Metalium. Its profile gets the launches.
    ///
    /// Its board must be [the model's](Self::board). The weights stay on its device until a run on another.
    pub fn run_on(&self, context: &Context, inputs: &[(&str, Array)]) -> Result<Vec<Array>> {
        let device = context.device();
        if device.board() != self.board {
            let message = format!("the model was checked for {}, and the device is {}", self.board, device.board());
            return Err(error(Code::Board, message, "compile or load it for the device's board"));
        }
        room::check("output", self.outputs())?;
        let replay = self.replay(context, Mode::Run);
        // Runs take turns, since they would want the same addresses in L1.
        let mut resident = lock(&self.resident);
        let inputs = self.upload_inputs(context, inputs)?;
        let (_, weights) = match resident.take().filter(|(known, _)| known == device) {
            Some(kept) => resident.insert(kept),
            None => resident.insert((device.clone(), replay.upload_weights()?)),
        };
        let inputs = inputs.into_iter().map(|tensor| shared(&tensor)).collect::<Result<_>>()?;
        let results = replay.run(weights, inputs)?;
        let array = |(result, (_, ty)): (&Option<Tensor>, (&str, &Type))| match result {
            Some(tensor) => download(tensor, ty),
            None => Ok(Array::empty(ty.clone())),
        };
        results.iter().zip(self.outputs()).map(array).collect()
    }

    fn replay<'a>(&'a self, context: &'a Context, mode: Mode) -> Replay<'a> {
        Replay { contents: &self.contents, uses: &self.uses, context, mode }
    }

    fn upload_inputs(&self, context: &Context, given: &[(&str, Array)]) -> Result<Vec<Tensor>> {
        let manifest = &self.contents.manifest;
        let arrays = signature::arrange(&self.inputs().collect::<Vec<_>>(), &self.fixed_inputs, given)?;
        let upload = |(input, array): (&Input, &Array)| {
            let Some(tensor) = input.tensor else { return Tensor::zeros(context, [0], DataFormat::Bf16) };
            let spec = &manifest.tensors[tensor].spec;
            let tiles = Storage::new(spec.format);
            let storage = if spec.tile_rows.is_some() { tiles } else { tiles.row_major() };
            Port { name: input.name.clone(), ty: input.ty.clone(), shape: spec.shape.clone(), storage }
                .upload(context, array)
        };
        manifest.inputs.iter().zip(&arrays).map(upload).collect()
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({} launches on {})", self.profile.launches().len(), self.board)
    }
}

/// An empty tensor has none.
fn raw_of(tensor: &Tensor) -> Option<&RawTensor> {
    TensorArg::<Any>::erased(tensor).downcast_ref()
}

/// Another handle to a tensor's memory, if it has any.
fn shared(tensor: &Tensor) -> Result<Option<RawTensor>> {
    raw_of(tensor).map(|raw| raw.view(&raw.spec())).transpose()
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
