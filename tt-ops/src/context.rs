//! A device, with what operations remember about it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_kernel::{CoreSet, Launch};
use tt_runtime::{Arch, Board, Device, Report, Result};

use crate::error::in_terms_of;
use crate::plan::{Cache, Rankings};
use crate::profile::{ChipLaunches, LabelGuard, LaunchTime, OpenLabels, Profile};
use crate::tile::{PlanKey, TilePlan};

type Runner = dyn Fn(&Device, &str, Launch<'_>) -> Result<Report> + Send + Sync;

/// How carefully a [`Context`] computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// As NumPy and PyTorch do: infinities and NaN come through, a maximum is one of the elements, and `f32` is summed
    /// and normalised in `f32`.
    #[default]
    Full,
    /// On the matrix unit wherever that is faster, for data that are known to be finite.
    ///
    /// `+`, `-` and `*` of narrow tensors, reductions of the last two axes, softmax and the norms then take infinity
    /// and NaN for numbers near 2^128, and an `f32` keeps 10 fraction bits in them. Other operations may take NaN for
    /// infinity. A sum can fail with Wormhole's [`DstFault`](tt_runtime::Code::DstFault).
    Fast,
}

/// A device on which operations run, with its matmul plans and its [`Profile`]. Clones are the same context.
#[derive(Clone)]
pub struct Context(Arc<State>);

struct State {
    device: Device,
    runner: Box<Runner>,
    precision: Mutex<Precision>,
    /// Those since the profile was last taken.
    launches: Mutex<Vec<LaunchTime>>,
    labels: OpenLabels,
    rankings: Mutex<Rankings>,
    tile_plans: Mutex<Cache<PlanKey, TilePlan>>,
}

impl Context {
    /// A context on a new device.
    pub fn open(board: Board) -> Result<Self> {
        Device::open(board).map(Self::new)
    }

    /// A context on a device that may also run programs of your own.
    pub fn new(device: Device) -> Self {
        Self::with_runner(device, |device, _, launch| device.run(launch))
    }

    /// A context that hands each launch, with the name of its operation, to `runner`, which must run it.
    ///
    /// This is the place to set a launch's options, to export it, or to keep its report.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let device = tt_runtime::Device::open(Board::P150)?;
    /// let context = Context::with_runner(device, |device, _, launch| device.run(launch.shuffle(7)));
    /// let x = Tensor::from_slice(&context, &[1.0, 2.0, 3.0], [3], DataFormat::Bf16)?;
    /// assert_eq!(x.sum([0])?.to_vec::<f32>()?, [6.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn with_runner(
        device: Device,
        runner: impl Fn(&Device, &str, Launch<'_>) -> Result<Report> + Send + Sync + 'static,
    ) -> Self {
        let (precision, launches, labels, rankings, tile_plans) = Default::default();
        Self(Arc::new(State { device, runner: Box::new(runner), precision, launches, labels, rankings, tile_plans }))
    }

    /// The device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Sets how carefully later operations compute, in all clones of this context.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Precision, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let x = Tensor::from_slice(&context, &[4099.0, 0.0], [2], DataFormat::F32)?;
    /// assert_eq!(x.sum([0])?.to_vec::<f32>()?, [4099.0]);
    /// context.set_precision(Precision::Fast);
    /// assert_eq!(x.sum([0])?.to_vec::<f32>()?, [4096.0]);
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn set_precision(&self, precision: Precision) {
        *lock(&self.0.precision) = precision;
    }

    /// How carefully operations compute.
    pub fn precision(&self) -> Precision {
        *lock(&self.0.precision)
    }

    /// The predicted time of all that ran since the last call.
    pub fn take_profile(&self) -> Profile {
        Profile::new(vec![self.take_launches(self.device().board().to_string())])
    }

    /// Puts what this thread launches under a label in the profile, until the result is dropped. Labels nest.
    ///
    /// ```
    /// use tt_ops::{Board, Context, DataFormat, Tensor};
    ///
    /// let context = Context::open(Board::N150)?;
    /// let mut x = Tensor::from_slice(&context, &[1.0, 2.0], [2], DataFormat::Bf16)?;
    /// for layer in 0..2 {
    ///     let _layer = context.label(format!("layer {layer}"));
    ///     let _part = context.label("residual");
    ///     x = (&x + &x)?;
    /// }
    /// let profile = context.take_profile();
    /// assert!(profile.launches()[1].labels().eq(["layer 1", "residual"]));
    /// # Ok::<(), tt_ops::Error>(())
    /// ```
    pub fn label(&self, text: impl AsRef<str>) -> LabelGuard {
        LabelGuard::new(text.as_ref(), [self.labels()])
    }

    /// Runs a launch of your own as the operations are run, so that it counts in the profile under `name`.
    pub fn run<'a>(&self, name: &str, launch: impl AsRef<Launch<'a>>) -> Result<Report> {
        let report = (self.0.runner)(self.device(), name, launch.as_ref().clone())?;
        self.record(LaunchTime::new(name, &report, self.labels()));
        Ok(report)
    }

    pub(crate) fn run_operation(&self, operation: &str, launch: Launch<'_>) -> Result<()> {
        // Every loop of an operation ends, and moving a large tensor element by element passes the default limit.
        self.run(operation, launch.step_limit(u64::MAX)).map(drop).map_err(|error| in_terms_of(operation, error))
    }

    pub(crate) fn record(&self, launch: LaunchTime) {
        lock(&self.0.launches).push(launch);
    }

    /// `name` is what a profile calls this chip.
    pub(crate) fn take_launches(&self, name: String) -> ChipLaunches {
        ChipLaunches { name, launches: std::mem::take(&mut lock(&self.0.launches)) }
    }

    pub(crate) fn labels(&self) -> &OpenLabels {
        &self.0.labels
    }

    /// As many cores as `items` pieces of work can keep busy.
    pub(crate) fn cores_for(&self, items: u32) -> CoreSet {
        self.device().grid().iter().take(items as usize).collect()
    }

    /// Whether a 32-bit sum that cancels to minus one unit of its last place comes out 2^27 times too large.
    pub(crate) fn long_sums_are_faulty(&self) -> bool {
        self.device().chip().arch() == Arch::Wormhole
    }

    /// Bytes that a program's buffers can take on each core.
    pub(crate) fn free_l1(&self) -> u64 {
        self.device().l1_for_buffers().len() as u64
    }

    pub(crate) fn rankings(&self) -> MutexGuard<'_, Rankings> {
        lock(&self.0.rankings)
    }

    pub(crate) fn tile_plans(&self) -> MutexGuard<'_, Cache<PlanKey, TilePlan>> {
        lock(&self.0.tile_plans)
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({})", self.device().board())
    }
}
