//! Exports the examples that run on one chip, and checks the exports without a simulator.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use tt_examples::Result;
use tt_runtime::Board;

use self::Source::{Lesson, Model, Task};
use crate::command::{self, in_repository};
use crate::tasks::Chip;

/// Whether the program of that name is to be exported.
pub type Wanted<'a> = &'a dyn Fn(&str) -> bool;

/// What makes an export: one of `examples/`, or a task of this program.
enum Source {
    Lesson(&'static str),
    /// An example that downloads a model.
    Model(&'static str),
    Task(&'static str),
}

/// The name of each export, what makes it, and the arguments.
///
/// The sizes are small, since the simulator is slow, and mostly not multiples of a tile or of the grid.
const EXAMPLES: &[(&str, Source, &str)] = &[
    ("add", Lesson("add"), "--rows 250 --columns 330"),
    ("bench-add", Task("bench"), "add 128 --launches 1"),
    ("bench-matmul", Task("bench"), "matmul 96 --launches 1"),
    ("compare", Lesson("compare"), ""),
    ("conformance", Task("conformance"), "--only matmul_block"),
    ("deadlock", Lesson("deadlock"), "--fixed"),
    ("embedding", Lesson("embedding"), "--tokens 150 --vocabulary 200 --width 100"),
    ("loopback", Lesson("loopback"), "--rows 70 --columns 100"),
    ("matmul", Lesson("matmul"), "-m 270 -k 100 -n 300"),
    ("matmul_single_core", Lesson("matmul_single_core"), "-m 40 -k 70 -n 64"),
    ("race", Lesson("race"), "--fixed"),
    ("sharded_add-block", Lesson("sharded_add"), "--sharding block --rows 250 --columns 330"),
    ("sharded_add-height", Lesson("sharded_add"), "--sharding height --rows 250 --columns 70"),
    ("sharded_add-width", Lesson("sharded_add"), "--sharding width --rows 70 --columns 330"),
    ("softmax", Lesson("softmax"), "--rows 150 --columns 200"),
    ("top_k", Lesson("top_k"), "--rows 70 --columns 100"),
    ("unary-exp", Lesson("unary"), "--function exp --rows 100 --columns 130"),
    ("unary-gelu", Lesson("unary"), "--function gelu --rows 100 --columns 130"),
    ("vector", Lesson("vector"), "--rows 100 --columns 130"),
];

/// Those that take `--dynamic`.
const DYNAMIC: [&str; 9] =
    ["add", "embedding", "loopback", "matmul", "matmul_single_core", "softmax", "top_k", "unary-gelu", "vector"];

pub fn export(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    export_with(&[], folder, board, wanted)
}

pub fn export_dynamic(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    export_with(&["--dynamic"], folder, board, &|name| DYNAMIC.contains(&name) && wanted(name))
}

fn export_with(options: &[&str], folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    for (name, source, arguments) in EXAMPLES.iter().filter(|(name, ..)| wanted(name)) {
        let mut program = source.command()?;
        program.args(arguments.split_whitespace());
        program.args(options).args(["--board", board.name()]);
        program.arg("--export").arg(folder.join(name));
        program.stdout(Stdio::null());
        command::run(&mut program).map_err(|error| format!("cannot export `{name}` for the {board}: {error}"))?;
    }
    Ok(())
}

/// Runs the wanted lessons on the simulator with this library, each beside the model. Returns whether all agree.
pub fn run_live(chip: Chip, library: &Path, wanted: Wanted<'_>) -> Result<bool> {
    let mut outcomes = Vec::new();
    let is_runnable = |source: &Source| !matches!(source, Model(_)) || chip.unpacks_to_dst();
    for (name, source, arguments) in live_examples().filter(|(name, source, _)| wanted(name) && is_runnable(source)) {
        let mut program = source.command()?;
        program.args(arguments.split_whitespace()).args(["--device", "metalium", "--compare"]);
        let agrees = command::run(program.env("TTSIM_LIB", library).stdout(Stdio::null())).is_ok();
        println!("live/{name}: {}", if agrees { "agrees" } else { "FAILED" });
        outcomes.push(agrees);
    }
    let agreeing = outcomes.iter().filter(|agrees| **agrees).count();
    println!("{agreeing} of {} examples agree on the live {}", outcomes.len(), chip.name());
    Ok(agreeing == outcomes.len())
}

/// Exports MiniLM as a package, and runs its own test on the simulator with this library.
pub fn test_package(chip: Chip, library: &Path, folder: &Path) -> Result {
    let mut embed = Model("embed").command()?;
    embed.args(["Hello", "The cat sat on the mat.", "--longest", "0", "--board", chip.board().name(), "--package"]);
    command::run(embed.arg(folder).stdout(Stdio::null()))?;
    let mut test = Command::new(in_repository("tools/metalium/run"));
    test.args([chip.name(), "-m", "minilm.test"]).current_dir(folder);
    command::run(test.env("TTSIM_LIB", library).env("METALIUM_TIMEOUT", "3600"))
}

pub fn live_names() -> impl Iterator<Item = &'static str> {
    live_examples().map(|(name, ..)| *name)
}

fn live_examples() -> impl Iterator<Item = &'static (&'static str, Source, &'static str)> {
    EXAMPLES.iter().filter(|(_, source, _)| matches!(source, Lesson(_))).chain([&("embed", Model("embed"), "Hello")])
}

impl Source {
    fn command(&self) -> Result<Command> {
        let mut command;
        match self {
            Lesson(name) => {
                command = command::cargo("run");
                command.args(["--quiet", "--example", name, "--"]);
            }
            Model(name) => {
                command = command::cargo("run");
                command.args(["--quiet", "--release", "--features", "embed", "--example", name, "--"]);
            }
            Task(name) => {
                command = Command::new(env::current_exe()?);
                command.arg(name);
            }
        }
        Ok(command)
    }
}

/// Type-checks the C++ of every example for both chips, and has tt-lang parse, verify and translate the MLIR.
pub fn check_exports() -> Result {
    let work = tempfile::tempdir()?;
    // These have no MLIR.
    let dynamic = tempfile::tempdir()?;
    export_dynamic(dynamic.path(), Board::N150, &|name| ["embedding", "matmul"].contains(&name))?;
    let mut exports = command::subfolders(dynamic.path())?;
    for chip in Chip::ALL {
        let folder = work.path().join(chip.name());
        export(&folder, chip.board(), &|_| true)?;
        exports.extend(command::subfolders(&folder)?);
    }
    command::run(Command::new(in_repository("xtask/scripts/check-headers")).args(exports))?;
    command::run(Command::new(in_repository("tools/mlir/check")).arg(work.path()))
}
