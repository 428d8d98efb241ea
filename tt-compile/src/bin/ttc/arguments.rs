//! The command line.

use std::path::{Path, PathBuf};

use clap::{Args, Parser, ValueEnum};
use tt_compile::{Floats, Options};

/// Compiles ONNX and TTIR models for Tenstorrent chips, and runs them.
#[derive(Parser)]
#[command(name = "ttc", version)]
pub enum Command {
    /// Runs a model, and writes its results as 0.npy, 1.npy and so on
    Run(Run),
    /// Compiles a model to one file, and verifies every launch
    Compile(Compile),
    /// Shows the graph, what fused and why something did not, each plan, memory over time, and the kernels
    Inspect(Inspect),
    /// Writes a model as a Python package for ttnn
    Export(Export),
    /// Writes a board's descriptor as JSON, which `--board` takes
    Descriptor {
        /// A board's name, or another descriptor's file [default: n150]
        #[arg(long, value_name = "BOARD")]
        board: Option<String>,
        /// The file to write
        #[arg(long, short, value_name = "FILE")]
        out: PathBuf,
    },
    /// Lists the functions of a TTIR module
    Functions {
        /// An .mlir file
        model: PathBuf,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub model: Model,
    /// The folder for the results
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// Where it runs
    #[arg(long, default_value = "model")]
    pub device: DeviceKind,
    #[command(flatten)]
    pub reports: Reports,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DeviceKind {
    /// The modeled chip
    Model,
    /// A card, or the simulator that TTSIM_LIB names
    Metalium,
}

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    pub model: Model,
    /// The file to write. Without it, the model is only compiled and verified
    #[arg(long, short, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub reports: Reports,
}

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    pub model: Model,
    /// Shows the inputs and outputs
    #[arg(long, help_heading = SECTIONS)]
    pub signature: bool,
    /// Shows the graph after the compiler's passes
    #[arg(long, help_heading = SECTIONS)]
    pub graph: bool,
    /// Shows each step: what fused and why something did not, its plan, its launches and their time
    #[arg(long, help_heading = SECTIONS)]
    pub steps: bool,
    /// Shows DRAM and L1 over time
    #[arg(long, help_heading = SECTIONS)]
    pub memory: bool,
    /// Shows the code of each program
    #[arg(long, help_heading = SECTIONS)]
    pub kernels: bool,
    /// Shows every section in full
    #[arg(long, help_heading = SECTIONS)]
    pub all: bool,
    #[command(flatten)]
    pub reports: Reports,
}

const SECTIONS: &str = "Sections (by default, the start of each)";

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub model: Model,
    /// The folder for the package
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
    /// What Python imports [default: tt_ and the name of the model's file]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Reports {
    /// Prints the predicted time by operation. With a file, it also writes a page with the time of each step
    #[arg(long, value_name = "FILE.html")]
    #[allow(clippy::option_option, reason = "that is how clap takes an option whose value may be left out")]
    pub report: Option<Option<PathBuf>>,
    /// Writes each launch, inside its step, as a trace for Perfetto
    #[arg(long, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,
}

/// A model, and how it is compiled.
#[derive(Args)]
pub struct Model {
    /// An .onnx file, an .mlir file with TTIR, or a compiled file
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// An input of the model
    #[arg(long = "input", short, value_name = "NAME=FILE.npy", value_parser = input, allow_hyphen_values = true)]
    pub inputs: Vec<(String, PathBuf)>,
    /// The size of a symbolic dimension (NAME=32), or the shape of an input (INPUT=1x32)
    #[arg(long = "shape", value_name = "NAME=SIZE", value_parser = shape, allow_hyphen_values = true)]
    pub shapes: Vec<(String, Vec<usize>)>,
    /// A board's name, such as n150 or p150, or a descriptor's file [default: n150, or a compiled file's own]
    #[arg(long, value_name = "BOARD")]
    pub board: Option<String>,
    /// The function of a TTIR module
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Narrows the model's floats to this type
    #[arg(long)]
    pub format: Option<Format>,
    /// Makes one library call of each node, with every tensor in DRAM
    #[arg(long)]
    pub no_fuse: bool,
    /// Makes each matrix product four, which never meet Wormhole's fault
    #[arg(long)]
    pub split_signs: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Bf16,
    F32,
}

impl Model {
    pub fn options(&self) -> Options {
        let floats = match self.format {
            None => Floats::AsInModel,
            Some(Format::Bf16) => Floats::Bf16,
            Some(Format::F32) => Floats::F32,
        };
        Options::default().floats(floats).fuse(!self.no_fuse).split_signs(self.split_signs)
    }
}

/// Both a name and a path may hold `=`. The path is the longest that exists, or else the shortest.
fn input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let split = splits.find(|(_, path)| Path::new(path).exists()).or(text.rsplit_once('='));
    split.map(|(name, path)| (name.into(), path.into())).ok_or("write the input's name, `=` and its file")
}

fn shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    const HELP: &str = "write a dimension as `NAME=32`, and an input as `INPUT=1x32`";
    let (name, sides) = text.rsplit_once('=').ok_or(HELP)?;
    let sides = sides.split('x').map(str::parse).collect::<Result<_, _>>().map_err(|_| HELP)?;
    Ok((name.into(), sides))
}
