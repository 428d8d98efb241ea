//! The choices that a caller can make about an export.

use tt_kernel::Launch;
use tt_kernel_ir::ir::Access;
use tt_runtime::__private::{ComputeSync, Placed, run_on_model, verify_with_skipped};
use tt_runtime::{Cluster, Code, Device, Diagnostic, Report, Result, Verdict};

use crate::assumptions::Assumptions;
use crate::mesh::MeshExport;
use crate::python::{self, RecordedRun, Script};
use crate::{DynamicExport, Export, Recorder, Translation, program};

/// Makes an [`Export`] in another way than the default. [`Export::options`] starts one.
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "options do nothing until `export` or `export_with_run` is called"]
pub struct ExportOptions {
    allow_undecided: bool,
    pub(crate) allow_large_code: bool,
    pub(crate) allow_clamped_loads: bool,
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

    /// Whether a `load_in` may clamp a value outside its range and say nothing.
    ///
    /// Otherwise the function waits for each launch that has one, and then raises `ValueError` for such a value. A trace
    /// of ttnn cannot hold that wait.
    pub fn allow_clamped_loads(mut self, allow: bool) -> Self {
        self.allow_clamped_loads = allow;
        self
    }

    /// [`Export::new`] with these options.
    pub fn export<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<Export> {
        let placed = program::place(device, launch.as_ref())?;
        let (assumptions, sync) = self.verify(&placed)?;
        let translation = Translation::new(&placed, sync, &assumptions, self)?;
        Ok(Export::of_files(translation.files(), assumptions).with_mlir(translation.program))
    }

    /// [`Export::with_run`] with these options.
    pub fn export_with_run<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> Result<(Export, Report)> {
        let placed = program::place(device, launch.as_ref())?;
        let (assumptions, sync) = self.verify(&placed)?;
        let translation = Translation::new(&placed, sync, &assumptions, self)?;
        let mut export = Export::of_files(translation.files(), assumptions);
        let mut script = Script::new(&translation.program, &translation.sources, &translation.module);
        let folder = "data";
        export.record(&placed, &script, Access::Output, |name| python::input_path(folder, name))?;
        let report = run_on_model(device, launch.as_ref())?;
        export.record(&placed, &script, Access::Input, |name| python::expected_path(folder, name))?;
        script.runs.push(RecordedRun { folder: folder.into(), choices: Vec::new() });
        export.add_script(&script);
        Ok((export.with_mlir(translation.program), report))
    }

    /// [`Export::on_cluster`] with these options.
    pub fn export_on_cluster<'a>(
        self,
        cluster: &Cluster,
        launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>,
    ) -> Result<Export> {
        let placed = cluster.place_each(launches)?;
        Ok(MeshExport::new(&placed, self.verify(&placed.whole)?, self)?.export())
    }

    /// [`Export::on_cluster_with_run`] with these options.
    pub fn export_on_cluster_with_run<'a>(
        self,
        cluster: &Cluster,
        launches: impl IntoIterator<Item = impl AsRef<Launch<'a>>>,
    ) -> Result<(Export, Report)> {
        let placed = cluster.place_each(launches)?;
        MeshExport::new(&placed, self.verify(&placed.whole)?, self)?.export_with_run()
    }

    /// [`Export::dynamic`] with these options.
    pub fn dynamic<'a>(self, device: &Device, launch: impl AsRef<Launch<'a>>) -> DynamicExport<'a> {
        DynamicExport::new(self, device, launch.as_ref())
    }

    /// [`Recorder::new`] with these options.
    pub fn recorder(self) -> Recorder {
        Recorder::with_options(self)
    }

    /// Fails unless the launch may go out. Returns what is taken on trust, and the order that it relies on.
    pub(crate) fn verify(self, placed: &Placed<'_>) -> Result<(Assumptions, ComputeSync)> {
        let (verdict, sync, mut skipped) = verify_with_skipped(placed);
        skipped.stated_range &= self.allow_clamped_loads;
        match verdict {
            Verdict::Safe(_) => Ok((Assumptions { undecided: None, skipped }, sync)),
            Verdict::Undecided(reason) if self.allow_undecided => {
                Ok((Assumptions { undecided: Some(reason), skipped }, sync))
            }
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
