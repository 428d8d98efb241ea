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
    /// Compiles a model, and verifies every launch
    Compile(Compile),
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
}

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    pub model: Model,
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
        Options::default().floats(floats).fuse(!self.no_fuse)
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
