//! Runs the lessons in this process, so that their launches can be caught. `build.rs` copies their source.

use std::sync::Arc;

use clap::Parser;
use tt_examples::Result;

use super::trial::Trial;

/// What a lesson prints is no part of the report.
macro_rules! println {
    ($($arguments:tt)*) => { drop(format!($($arguments)*)) };
}

macro_rules! lessons {
    ($($name:ident: $lines:expr,)*) => {
        $(#[allow(clippy::module_inception, reason = "a lesson may name its program after its file")]
        mod $name {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));

            pub fn launch(arguments: &str, trial: &super::Arc<super::Trial>) -> super::Result {
                let mut cli: Cli = super::parse(arguments)?;
                cli.options.trial = Some(super::Arc::clone(trial));
                run(cli)
            }
        })*

        const LESSONS: &[(&str, Launcher, &[&str])] = &[$((stringify!($name), $name::launch, &$lines)),*];
    };
}

type Launcher = fn(&str, &Arc<Trial>) -> Result;

// Sizes with less work than cores, and with several pieces for each core. Most are no multiples of a tile.
lessons! {
    add: ["--rows 33 --columns 70", "--rows 250 --columns 900"],
    compare: ["--steps 3"],
    deadlock: ["--fixed"],
    embedding: ["--tokens 5 --vocabulary 20 --width 100", "--tokens 300 --vocabulary 200 --width 40"],
    loopback: ["--rows 1 --columns 1", "--rows 70 --columns 300"],
    matmul: ["-m 33 -k 32 -n 40", "-m 600 -k 273 -n 40", "-m 2 -k 3 -n 2900"],
    matmul_single_core: ["-m 1 -k 32 -n 1", "-m 40 -k 81 -n 70"],
    race: ["--fixed"],
    sharded_add: ["--sharding height --rows 250 --columns 70", "--sharding block --rows 600 --columns 330"],
    softmax: ["--rows 40 --columns 64", "--rows 2200 --columns 100"],
    top_k: ["-k 3 --rows 33 --columns 20", "--rows 2200 --columns 70"],
    unary: ["--function exp --rows 33 --columns 70", "--function gelu --rows 250 --columns 900"],
    vector: ["--rows 33 --columns 70", "--rows 250 --columns 900"],
}

fn parse<Cli: Parser>(arguments: &str) -> Result<Cli> {
    Ok(Cli::try_parse_from(["lesson"].into_iter().chain(arguments.split_whitespace()))?)
}

pub fn launch(trial: &Arc<Trial>) -> Result {
    for (name, launch, lines) in LESSONS {
        if trial.has_subject_in(&format!("examples/{name}.rs")) {
            for line in *lines {
                launch(line, trial).map_err(|error| format!("`{name} {line}` failed: {error}"))?;
            }
        }
    }
    Ok(())
}

/// What the copies take for `tt_examples`.
mod stand_ins {
    use std::path::PathBuf;
    use std::sync::Arc;

    pub use tt_examples::*;
    use tt_export::DynamicExport;
    use tt_runtime::{Board, Device, Launch, Report};

    use crate::mutants::trial::{Target, Trial};

    #[derive(Clone, clap::Args)]
    pub struct Options {
        #[arg(skip)]
        pub export: Option<PathBuf>,
        #[arg(skip)]
        pub outputs: Outputs,
        #[arg(skip)]
        pub trial: Option<Arc<Trial>>,
    }

    impl Options {
        pub fn device(&self) -> Result<Device> {
            Ok(Device::open(Board::N150)?)
        }

        pub fn run(&self, device: &Device, launch: Launch<'_>) -> Result<Report> {
            let trial = self.trial.as_ref().expect("`launch` has set it");
            Ok(trial.run(Target::Chip(device), &[launch])?)
        }

        pub fn run_with_ranges<'a>(
            &self,
            device: &Device,
            launch: Launch<'a>,
            _ranges: impl FnOnce(DynamicExport<'a>) -> DynamicExport<'a>,
        ) -> Result<Report> {
            self.run(device, launch)
        }
    }

    /// A mutant that had to be run has written to the same tensors. The lessons' own tests check their results.
    pub fn check(_: &[f32], _: [usize; 2], _: impl IntoIterator<Item = Expected>) -> Result {
        Ok(())
    }
}
