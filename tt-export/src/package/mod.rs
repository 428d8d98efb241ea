//! Records the launches of a whole model, and writes them as one Python package.
//!
//! A package is data for one small interpreter, `model.py`. Each recorded call is a list of steps, and a step is a
//! program with its tensors and its numbers. So a position or a length only picks a list, whatever the host's planners
//! made of it, and every launch that the package can make has been verified.

mod call;
mod files;
mod programs;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tt_kernel::{Launch, Page};
use tt_kernel_ir::{Code, Diagnostic};
use tt_runtime::{Device, Report, Result, Tensor};

use self::call::Recording;
use crate::{Export, ExportOptions, program};

/// Records the calls of a model, to export them as a Python package.
///
/// Give its [`runner`](Self::runner) to a `tt_ops::Context`, or launch through [`run`](Self::run). Then record one
/// [`call`](Self::call) for each shape and position that the package is to take. Clones are the same recorder.
#[derive(Clone, Default)]
pub struct Recorder {
    options: ExportOptions,
    recording: Arc<Mutex<Recording>>,
}

/// A call that is being recorded. Unless it is finished, it is forgotten.
#[must_use = "a call is recorded only once `finish` is called"]
pub struct Call<'a> {
    recorder: &'a Recorder,
}

fn refuse<T>(message: String, help: &str) -> Result<T> {
    Err(Diagnostic::new(Code::NotExportable, message).help(help).into())
}

impl Recorder {
    /// A recorder with the default options. [`ExportOptions::recorder`] has others.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn with_options(options: ExportOptions) -> Self {
        Self { options, ..Self::default() }
    }

    fn recording(&self) -> MutexGuard<'_, Recording> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What `tt_ops::Context::with_runner` takes.
    pub fn runner(&self) -> impl Fn(&Device, &str, Launch<'_>) -> Result<Report> + Send + Sync + 'static {
        let recorder = self.clone();
        move |device, _, launch| recorder.run(device, launch)
    }

    /// Runs a launch. During a call, it is also verified, translated and recorded.
    pub fn run<'a>(&self, device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<Report> {
        let mut recording = self.recording();
        if !recording.is_open() {
            return device.run(launch);
        }
        let placed = program::place(device, launch.as_ref())?;
        let step = recording.prepare(&placed, self.options)?;
        let report = device.run(launch.as_ref())?;
        recording.add(step, &placed);
        Ok(report)
    }

    /// Makes a tensor one that the package keeps from call to call, such as a cache of keys. It starts as it is now.
    pub fn state<P: Page>(&self, tensor: &Tensor<P>) -> Result<()> {
        self.recording().add_state(tensor.raw())
    }

    /// Starts a call. All that its launches read, other than inputs, state and each other's results, is a weight.
    pub fn call(&self, device: &Device) -> Result<Call<'_>> {
        self.recording().open(device).map(|()| Call { recorder: self })
    }

    /// States that the host does nothing with the values of the input `name` but upload them: no mask, no length and
    /// no other tensor or number comes from them. One recording of each call is then enough.
    pub fn assume_only_uploaded(&self, name: &str) {
        self.recording().only_uploaded.insert(name.into());
    }

    /// The package of the calls so far. `name` is what Python imports, and cannot be that of a standard module.
    ///
    /// It would freeze whatever the host has worked out from its own copy of an input. So it fails unless each call has
    /// been recorded with two different data for each input, or [`assume_only_uploaded`](Self::assume_only_uploaded)
    /// names that input.
    pub fn package(&self, name: &str) -> Result<Export> {
        files::package(&self.recording(), name)
    }
}

impl Call<'_> {
    /// Makes a tensor a keyword argument of the package's function. This must come before any launch that uses it.
    pub fn input<P: Page>(self, name: &str, tensor: &Tensor<P>) -> Result<Self> {
        self.recorder.recording().add_input(name, tensor.raw())?;
        Ok(self)
    }

    /// Makes a number, such as a position, a keyword argument. The package takes each value that a call has recorded.
    pub fn value(self, name: &str, value: i64) -> Result<Self> {
        self.recorder.recording().add_value(name, value)?;
        Ok(self)
    }

    /// Adds a tensor to what the function returns.
    pub fn output<P: Page>(self, tensor: &Tensor<P>) -> Result<Self> {
        self.recorder.recording().add_output(tensor.raw())?;
        Ok(self)
    }

    /// Ends the call.
    pub fn finish(self) -> Result<()> {
        self.recorder.recording().finish()
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.recorder.recording().close();
    }
}
