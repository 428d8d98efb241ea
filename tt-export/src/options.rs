//! The choices that a caller can make about an export.

use tt_kernel::Launch;
use tt_kernel_ir::ir::Access;
use tt_runtime::__private::{ComputeSync, Placed, run_on_model, verify_for_export};
use tt_runtime::{Code, Device, Diagnostic, Report, Result, Verdict};

use crate::python::{self, RecordedRun, Script};
use crate::{DynamicExport, Export, Recorder, Translation, program};

/// Makes an [`Export`] in another way than the default. [`Export::options`] starts one.
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "options do nothing until `export` or `export_with_run` is called"]
pub struct ExportOptions {
    allow_undecided: bool,
    pub(crate) allow_large_code: bool,
}

impl ExportOptions {
    /// Whether to export a launch that [`Device::verify`] cannot decide, since data steers it. On a card, such a
    /// launch may hang or overwrite any memory: nothing there checks an index, a page number or an `assert!`.
    pub fn allow_undecided(mut self, allow: bool) -> Self {
        self.allow_undecided = allow;
        self
    }

    /// Whether to export kernels whose code is estimated to be too large. Metalium refuses those that really are.
    pub fn allow_large_code(mut self, allow: bool) -> Self {
        self.allow_large_code = allow;
        self
    }

    /// [`Export::new`] with these options.
    pub fn export<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<Export> {
        let placed = program::place(device, launch.as_ref())?;
        let (undecided, sync) = self.verify(&placed)?;
        let translation = Translation::new(&placed, sync, undecided.as_ref(), self.allow_large_code)?;
        Ok(Export::of_files(translation.files(), undecided).with_mlir(translation.program))
    }

    /// [`Export::with_run`] with these options.
    pub fn export_with_run<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<(Export, Report)> {
        let placed = program::place(device, launch.as_ref())?;
        let (undecided, sync) = self.verify(&placed)?;
        let translation = Translation::new(&placed, sync, undecided.as_ref(), self.allow_large_code)?;
        let mut export = Export::of_files(translation.files(), undecided);
        let mut script = Script::new(&translation.program, &translation.sources, &translation.module);
        let folder = "data";
        export.record(&placed, &script, Access::Output, |name| python::input_path(folder, name))?;
        let report = run_on_model(device, launch.as_ref())?;
        export.record(&placed, &script, Access::Input, |name| python::expected_path(folder, name))?;
        script.runs.push(RecordedRun { folder: folder.into(), choices: Vec::new() });
        export.add_script(&script);
        Ok((export.with_mlir(translation.program), report))
    }

    /// [`Export::dynamic`] with these options.
    pub fn dynamic<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> DynamicExport<'a> {
        DynamicExport::new(self, device, launch.as_ref())
    }

    /// [`Recorder::new`] with these options.
    pub fn recorder(self) -> Recorder {
        Recorder::with_options(self)
    }

    /// Fails unless the launch may go out. Returns why it is undecided, if it is, and the order that it relies on.
    pub(crate) fn verify(self, placed: &Placed<'_>) -> Result<(Option<Diagnostic>, ComputeSync)> {
        let (verdict, sync) = verify_for_export(placed);
        match verdict {
            Verdict::Safe(_) => Ok((None, sync)),
            Verdict::Undecided(reason) if self.allow_undecided => Ok((Some(reason), sync)),
            Verdict::Undecided(reason) => Err(not_known_to_be_safe(&placed.name, reason).into()),
            Verdict::Faulty(error) => Err(error),
        }
    }
}

fn not_known_to_be_safe(program: &str, reason: Diagnostic) -> Diagnostic {
    let message = format!("`{program}` is not known to be safe, so it is not exported: {}", reason.message);
    let mut error = Diagnostic::new(Code::NotExportable, message);
    error.labels = reason.labels;
    error.notes = reason.notes;
    error.note("on a card nothing checks it, and other data may make it hang or overwrite memory").help(
        "state the range of the loaded value with `load_in`, or take the risk with \
         `Export::options().allow_undecided(true)`",
    )
}
