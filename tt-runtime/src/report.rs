//! What a launch that found no mistake tells.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tt_kernel_ir::{Code, Core, Diagnostic};

use crate::error::Result;
use crate::fabric::ChipId;
use crate::profile::{Bottleneck, Page, Profile, Roofline, TensorTraffic};
use crate::save::save_file;

/// The result of a run or of a verification that found no mistake.
///
/// It prints as a few lines: the predicted time, how busy the chip is, the bottleneck, and the source lines that
/// stall most. Both give the same prediction, with any number of host threads.
///
/// For a launch on a [`Cluster`](crate::Cluster), the time is that of all chips, and the details are those of the chip
/// that ends last.
///
/// ```
/// use tt_kernel::prelude::*;
/// use tt_runtime::{Board, BufferDef, Device};
///
/// #[reader]
/// fn fetch(noc: Noc0, x: Input<Bf16>, mut tile: Scratch<Bf16>) {
///     noc.read(x.page(0), &mut tile[0]);
///     noc.read_barrier();
/// }
///
/// let device = Device::open(Board::N150)?;
/// let (x, tile) = (&device.upload(&[1.0], [1])?, &BufferDef::tiles("tile", 1));
/// let launch = fetch { x, tile }.on(device.grid());
/// let (predicted, report) = (device.verify(&launch).into_result()?, device.run(&launch)?);
/// assert_eq!(predicted.cycles(), report.cycles());
/// println!("{report}");
/// # Ok::<(), tt_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Report {
    profile: Arc<Profile>,
    printed: Vec<Printed>,
    is_repeat: bool,
}

/// What one `dprint!` printed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// The chip, in a launch on a [`Cluster`](crate::Cluster).
    pub chip: Option<ChipId>,
    /// The core.
    pub core: Core,
    /// The kernel's name.
    pub kernel: String,
    /// The text, which has several lines if it shows a tile.
    pub text: String,
}

impl Report {
    pub(crate) fn new(profile: Profile, printed: Vec<Printed>) -> Self {
        Self { profile: Arc::new(profile), printed, is_repeat: false }
    }

    /// The report of a later launch that is like this one.
    pub(crate) fn repeated(&self) -> Self {
        Self { is_repeat: true, ..self.clone() }
    }

    /// About the host's memory that it takes, without a trace and without what was printed.
    pub(crate) fn bytes(&self) -> usize {
        self.profile.bytes()
    }

    /// Whether the device [remembered](crate::Device::set_launch_cache_limit) the launch, and did not simulate it again.
    pub fn is_repeat(&self) -> bool {
        self.is_repeat
    }

    /// The predicted cycles on the device, from when the kernels start until the last one ends, as a profiler on a
    /// card counts them. That includes their [start-up](Roofline::start_up).
    pub fn cycles(&self) -> u64 {
        self.profile.cycles
    }

    /// The predicted cycles until the last kernel of one core ends, or `None` if the core has no kernel. On a
    /// cluster it is that core of the chip that ends last.
    pub fn core_cycles(&self, core: Core) -> Option<u64> {
        self.profile.core_cycles(core)
    }

    /// [`cycles`](Self::cycles) at the chip's clock.
    pub fn time(&self) -> Duration {
        self.profile.time(self.profile.cycles)
    }

    /// What the card takes to start a launch, on top of [`time`](Self::time), when the host keeps its queue filled.
    pub fn launch_overhead(&self) -> Duration {
        self.profile.time(self.profile.chip.spec().core.launch)
    }

    /// What limits the launch.
    pub fn bottleneck(&self) -> Bottleneck {
        self.profile.bottleneck().0
    }

    /// The least time that the work of the launch could take.
    pub fn roofline(&self) -> Roofline {
        self.profile.roofline()
    }

    /// The [`time`](Self::time) as a multiple of the [`roofline`](Self::roofline)'s. At 1 nothing is left to gain.
    pub fn roofline_distance(&self) -> f64 {
        self.time().div_duration_f64(self.roofline().time())
    }

    /// The cores that the launch ran on.
    pub fn cores(&self) -> &[Core] {
        &self.profile.cores
    }

    /// The tensors of the launch, with what was read and written of each.
    pub fn tensors(&self) -> &[TensorTraffic] {
        &self.profile.tensors
    }

    /// Writes the timeline as Chrome trace JSON, which opens in [Perfetto](https://ui.perfetto.dev).
    ///
    /// Fails unless the launch had [`trace`](crate::Launch::trace) set. A long one keeps its first 500,000 events.
    pub fn write_trace(&self, out: impl Write) -> io::Result<()> {
        self.profile.write_trace(out)
    }

    /// Writes one self-contained HTML page: the load on each core and link, the buffers, and cycles by source line.
    ///
    /// It shows the buffers over time only if the launch had [`trace`](crate::Launch::trace) set.
    pub fn write_html(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(Page(&self.profile).to_string().as_bytes())?;
        out.flush()
    }

    /// [`write_trace`](Self::write_trace) to a file. A failure leaves the old file.
    pub fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), |out| self.write_trace(out))
    }

    /// [`write_html`](Self::write_html) to a file. A failure leaves the old file.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<()> {
        save(path.as_ref(), |out| self.write_html(out))
    }

    /// What `dprint!` printed. It also goes to standard error as the launch runs.
    pub fn printed(&self) -> &[Printed] {
        &self.printed
    }
}

/// Writes a file as `save_file` does, with an error that names it.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    save_file(path, write)
        .map_err(|cause| Diagnostic::new(Code::File, format!("cannot write `{}`: {cause}", path.display())).into())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.profile.fmt(f)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("name", &self.profile.name)
            .field("cycles", &self.cycles())
            .finish_non_exhaustive()
    }
}
