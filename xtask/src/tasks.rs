//! The command line.

#![cfg_attr(not(feature = "all-tasks"), allow(dead_code, reason = "the full build reads the other tasks' arguments"))]

use std::ffi::OsString;
use std::path::PathBuf;

use tt_runtime::Board;

use crate::{bench, calibrate, conformance};

const PLANNER_SHAPES: [&str; 6] =
    ["1024x1024x1024", "512x512x512", "2048x256x256", "128x384x1536", "64x2048x256", "32x1024x2048"];

const EXAMPLES: &str = "\
Examples:
  cargo xtask conformance FOLDER
  cargo xtask calibrate FILE.csv
  cargo xtask ttnn convert transpose
  cargo xtask sweep permute pad --shapes 20 --all
  cargo xtask bench add 2048
  cargo xtask bench matmul 512
  TTSIM_WORMHOLE=libttsim.so cargo xtask ttsim --chip wormhole written/ring examples/add

`cargo xtask TASK --help` describes a task. The lessons are not here: `cargo run --release --example NAME`.";

const TTSIM_CASES: &str = "\
TTSIM_WORMHOLE and TTSIM_BLACKHOLE name each chip's libttsim.so. For the mesh cases, TTSIM_WORMHOLE_X8 and
TTSIM_BLACKHOLE_X2 name those of the simulator's wh_x8 and bh_x2. The first run installs TT-Metalium and tt-lang,
3 GB under ~/.cache/tt-kernel, and needs micromamba. The exports stay in target/ttsim, to look into a failure.

Cases:
  examples/add, ..           the lessons that run on one chip, `bench`, and a case of `conformance`
  ports/01-unary, ..         kernel sets of TT-NN, written again
  written/ring, ..           programs that cover data movement, control flow and order
  generated/tiles-0003, ..   tile math for each seed, and scalar arithmetic (scalars-0010) for every tenth
  races/race-0007, ..        programs that race compute's threads against the data movers
  vectors/seeded-0001, ..    20 seeded vector functions each, and the library (library-16-0)
  operations/sum, ..         each operation of tt-ops
  dynamic/add, ..            the lessons that run on one chip, each with 20 shapes from one export
  live/add, ..               the lessons with `--device metalium --compare`, and on Blackhole `embed`
  package/minilm             on Blackhole, the package of `embed`. Both download the model
  mesh/two/all_gather, ..    the collectives, every kind of packet and a port, on two chips
  mesh/two/live-kernels, ..  the same but the port on the live device, and the two lessons on several chips
  mesh/line, ring, square    all of those on four Wormholes
  mlir/add, ..               the examples and three written programs, with the C++ that tt-lang makes of their MLIR";

/// Tools for the maintainers of tt-kernel
#[derive(clap::Parser)]
#[command(bin_name = "cargo xtask", after_help = EXAMPLES)]
pub enum Task {
    Conformance(conformance::Cli),
    Calibrate(calibrate::Cli),
    Bench(bench::Cli),

    /// Compares the matmul planner's choices with the best plans that a long search finds
    ///
    /// It fails if a choice is more than 5% slower than the best, or took a second to make.
    Planner {
        /// The rows, inner length and columns of each product
        #[arg(default_values = PLANNER_SHAPES)]
        shapes: Vec<String>,
    },

    Ttnn(Ttnn),
    /// Predicts the time of a decoder's operations on some hard shapes
    Decoders,
    /// Predicts the time of some hard convolutions, and of ResNet-18
    Convolutions {
        /// Leave out ResNet-18
        #[arg(long)]
        layers_only: bool,
    },
    Sweep(Sweep),
    Mutants(Mutants),
    Ttsim(Ttsim),

    /// Checks the exported examples against TT-Metalium's headers and with tt-lang, without a simulator
    ///
    /// The first run installs both, 3 GB under ~/.cache/tt-kernel, and needs micromamba.
    CheckExports,

    /// Exports the examples that run on one chip, at small sizes
    ExportExamples {
        /// Each example gets a folder of its own in this one
        folder: PathBuf,
        /// The card to export for
        #[arg(default_value = "n150")]
        board: Board,
    },

    /// Exports one case of each operation of tt-ops
    ExportOperations {
        /// Each launch gets a folder of its own in this one
        folder: PathBuf,
        /// The card to export for
        #[arg(default_value = "n150")]
        board: Board,
    },

    /// Exports the written and the generated programs that test the exporter
    ExportSuite {
        /// Each program gets a folder of its own in this one
        folder: PathBuf,
        /// The card to export for
        board: Board,
        /// The seed of the first generated program
        first_seed: u64,
        /// How many seeds to use
        seeds: u64,
        /// How many safe programs to add that race compute's threads against the data movers
        #[arg(long, default_value_t = 0)]
        races: u64,
    },

    /// Records new cases for `conformance` on TT-Metalium, as xtask/vectors/README.md describes
    #[command(disable_help_flag = true)]
    RecordVectors {
        /// [--only PATTERN] [--keep FOLDER] CHIP RUNNER...
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
}

/// Prints the predicted time of tt-ops beside what TT-NN's operations took on cards
///
/// Each row runs with default settings, on its board and grid, and without data. An operation of several launches also
/// pays for the gaps between them. The last line has the worst ratio and the geometric mean.
#[derive(clap::Args)]
pub struct Ttnn {
    /// Only these operations, such as `matmul` or `convert` [default: all]
    #[arg(value_name = "OPERATION")]
    pub only: Vec<String>,
    /// Leave out these operations
    #[arg(long, value_name = "OPERATION", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// Only the rows on these lines of the file, as in `--lines 5,12`
    #[arg(long, value_name = "LINE", value_delimiter = ',')]
    pub lines: Vec<usize>,
    /// Another file in the form of xtask/measurements/ttnn-ops.csv
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Also print the report of each launch
    #[arg(long)]
    pub reports: bool,
}

/// Runs each operation of tt-ops on seeded shapes, and prints its distance from its roofline, the worst first
///
/// The roofline is the time to start one launch, and then to read the operands and write the result once or, if that
/// takes longer, to do the math. No data are computed, unless they steer a launch.
#[derive(clap::Args)]
pub struct Sweep {
    /// Only these operations, such as `permute` or `sum` [default: all]
    #[arg(value_name = "OPERATION")]
    pub only: Vec<String>,
    /// The card to predict for
    #[arg(long, default_value = "n150")]
    pub board: Board,
    /// Another seed gives other shapes
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// How many shapes to try for each operation
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..))]
    pub shapes: u64,
    /// Print every shape, and not only each operation's worst
    #[arg(long)]
    pub all: bool,
}

/// Makes single mistakes in the examples and tt-ops, and counts how many of them `cargo check` refuses
///
/// It prints a table by kind, the misses, and each program's verdict. The last line has the share.
#[derive(clap::Args)]
pub struct Mutants {
    /// Only the programs that start with one of these, such as `examples` or `tt-ops/norm::row_norm` [default: all]
    #[arg(value_name = "PROGRAM")]
    pub programs: Vec<String>,
    /// Write the edited file of each mutant that a launch finds, under `refused` or `missed` in this folder
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
}

/// Runs exports on Tenstorrent's simulator, and compares their outputs with the model's
///
/// Each chip ends with the line `N of M programs agree on CHIP`.
#[derive(clap::Args)]
#[command(after_help = TTSIM_CASES)]
pub struct Ttsim {
    /// Only the cases whose names start with one of these, such as `written` or `examples/softmax` [default: all]
    #[arg(value_name = "CASE")]
    pub cases: Vec<String>,
    /// Only this chip [default: both]
    #[arg(long)]
    pub chip: Option<Chip>,
    /// The seed of the first generated program, and of the first racing one
    #[arg(long, default_value_t = 0)]
    pub first_seed: u64,
    /// How many seeds to generate programs from
    #[arg(long, default_value_t = 150)]
    pub seeds: u64,
    /// How many safe racing programs to generate
    #[arg(long, default_value_t = 100)]
    pub races: u64,
    /// How many vector functions to generate
    #[arg(long, default_value_t = 500)]
    pub functions: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Chip {
    Wormhole,
    Blackhole,
}

impl Chip {
    pub const ALL: [Self; 2] = [Self::Wormhole, Self::Blackhole];

    /// As our scripts spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wormhole => "wormhole",
            Self::Blackhole => "blackhole",
        }
    }

    /// The end of the name of the simulator's build that has several of them.
    pub fn mesh_build(self) -> &'static str {
        match self {
            Self::Wormhole => "_x8",
            Self::Blackhole => "_x2",
        }
    }

    /// Whether ttsim can do so for this chip. MiniLM needs it.
    pub fn unpacks_to_dst(self) -> bool {
        matches!(self, Self::Blackhole)
    }

    /// The card that ttsim simulates.
    pub fn board(self) -> Board {
        match self {
            Self::Wormhole => Board::N150,
            Self::Blackhole => Board::P150,
        }
    }
}
