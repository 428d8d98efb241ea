//! The options that every example takes.

use std::path::{Path, PathBuf};

use tt_export::{DynamicExport, Export};
use tt_kernel::Launch;
use tt_runtime::{Device, Report};

use crate::{Outputs, Result, Target};

/// How many launches of a dynamic export are verified, and how many of those are recorded.
const DYNAMIC_LAUNCHES: usize = 60;
const DYNAMIC_RUNS: usize = 20;

/// The options that every example takes.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Common options")]
pub struct Options {
    /// What to run on.
    #[command(flatten)]
    pub target: Target,

    /// Fill the padding of inputs with large values, as a card may, rather than zeros
    #[arg(long)]
    pub poison: bool,

    /// Print the device program
    #[arg(long)]
    pub ir: bool,

    /// Write the program for TT-Metalium, with its data and a `run.py` that compares the results
    #[arg(long, value_name = "DIR", conflicts_with = "device")]
    pub export: Option<PathBuf>,

    /// Export it for a range of sizes, with 20 runs, and not for these alone
    #[arg(long, requires = "export")]
    pub dynamic: bool,

    /// Export even a launch that is not known to be safe, since its data steers it
    #[arg(long, requires = "export")]
    pub allow_undecided: bool,

    /// The files to write.
    #[command(flatten)]
    pub outputs: Outputs,
}

impl Options {
    /// Opens the chosen device.
    pub fn device(&self) -> Result<Device> {
        let device = self.target.open()?;
        device.set_poison_padding(self.poison);
        Ok(device)
    }

    /// Whether any option asks for something about a launch, beyond running it.
    pub fn shows_launch(&self) -> bool {
        self.ir || self.export.is_some() || self.outputs.any()
    }

    /// `device.run(launch)`, with its report printed and whatever else the options ask for.
    pub fn run(&self, device: &Device, launch: Launch<'_>) -> Result<Report> {
        if self.dynamic {
            return Err("this example has no dynamic export; leave out `--dynamic`".into());
        }
        if self.ir {
            println!("{launch}");
        }
        let launch = launch.trace(self.outputs.any());
        let report = match &self.export {
            Some(folder) => export(device, &launch, folder, self.allow_undecided)?,
            None => device.run(&launch)?,
        };
        println!("{}", report.to_string().trim_end());
        self.outputs.write(&report)?;
        Ok(report)
    }

    /// The same for an example that can state `ranges` for a dynamic export.
    pub fn run_with_ranges<'a>(
        &self,
        device: &Device,
        launch: Launch<'a>,
        ranges: impl FnOnce(DynamicExport<'a>) -> DynamicExport<'a>,
    ) -> Result<Report> {
        let Some(folder) = self.export.as_ref().filter(|_| self.dynamic) else {
            return Self { dynamic: false, ..self.clone() }.run(device, launch);
        };
        let start = Export::options().allow_undecided(self.allow_undecided).dynamic(device, &launch);
        ranges(start.launches(DYNAMIC_LAUNCHES).with_runs(DYNAMIC_RUNS)).export()?.write(folder)?;
        println!("exported for TT-Metalium; `{}` runs it there", folder.join("run.py").display());
        Self { export: None, dynamic: false, ..self.clone() }.run(device, launch)
    }
}

fn export(device: &Device, launch: &Launch<'_>, folder: &Path, allow_undecided: bool) -> Result<Report> {
    let (export, report) = Export::options().allow_undecided(allow_undecided).export_with_run(device, launch)?;
    export.write(folder)?;
    println!("exported for TT-Metalium; `{}` runs it there", folder.join("run.py").display());
    if let Some(reason) = export.undecided() {
        println!("note: only this run was checked, since {}", reason.message);
    }
    for assumption in export.assumptions() {
        println!("note: a card does not check that {assumption}");
    }
    for omission in export.not_in_mlir() {
        println!("note: {}", omission.message);
    }
    Ok(report)
}

/// Parses a size on the command line.
pub fn size(text: &str) -> std::result::Result<u32, String> {
    text.parse().ok().filter(|size| *size > 0).ok_or_else(|| format!("a size is a whole number from 1 to {}", u32::MAX))
}
