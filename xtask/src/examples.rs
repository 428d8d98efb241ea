//! Exports the examples, and checks the exports without a simulator.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use tt_examples::Result;
use tt_runtime::{Board, Cluster};

use self::Source::{Lesson, Task};
use crate::command::{self, in_repository};
use crate::packets;
use crate::tasks::Chip;

/// Whether the program of that name is to be exported.
pub type Wanted<'a> = &'a dyn Fn(&str) -> bool;

/// What makes an export: one of `examples/`, or a task of this program.
pub enum Source {
    Lesson(&'static str),
    Task(&'static str),
}

/// The name of each export, what makes it, and the arguments.
///
/// The sizes are small, since the simulator is slow, and mostly not multiples of a tile or of the grid.
pub const EXAMPLES: &[(&str, Source, &str)] = &[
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

/// The examples on several chips, with their arguments.
pub const MESH_EXAMPLES: [(&str, &str); 2] =
    [("all_reduce", "--rows 70 --columns 100"), ("tensor_parallel", "--tokens 5 --width 70 --hidden 120")];

/// The dialect has no sort and no copy within DST.
pub fn has_mlir(example: &str) -> bool {
    example != "top_k"
}

pub fn export(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    export_with(&[], folder, board, wanted)
}

pub fn export_dynamic(folder: &Path, board: Board, wanted: Wanted<'_>) -> Result {
    let is_lesson =
        |name: &str| EXAMPLES.iter().any(|(known, source, _)| *known == name && matches!(source, Lesson(_)));
    export_with(&["--dynamic"], folder, board, &|name| is_lesson(name) && wanted(name))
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

impl Source {
    pub fn command(&self) -> Result<Command> {
        let mut command;
        match self {
            Lesson(name) => {
                command = command::cargo("run");
                command.args(["--quiet", "--example", name, "--"]);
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
    let without_mlir = tempfile::tempdir()?;
    let dynamic = without_mlir.path().join("dynamic");
    export_dynamic(&dynamic, Board::N150, &|name| ["embedding", "matmul", "sharded_add-block"].contains(&name))?;
    let mut exports = command::subfolders(&dynamic)?;
    for chip in Chip::ALL {
        for (parent, is_in_mlir) in [(&work, true), (&without_mlir, false)] {
            let folder = parent.path().join(chip.name());
            export(&folder, chip.board(), &|name| has_mlir(name) == is_in_mlir)?;
            exports.extend(command::subfolders(&folder)?);
        }
    }
    // Both chips, and both kinds of routing.
    for (number, topology) in ["p300", "mesh:2x2"].into_iter().enumerate() {
        let folder = without_mlir.path().join(format!("mesh-{number}"));
        let (name, arguments) = MESH_EXAMPLES[0];
        let mut program = Lesson(name).command()?;
        program.args(arguments.split_whitespace()).args(["--board", topology, "--export"]).arg(&folder);
        command::run(program.stdout(Stdio::null()))?;
        packets::export(&Cluster::open(topology.parse()?)?, true, &folder.join("packets"))?;
        exports.extend(command::subfolders(&folder)?);
    }
    command::run(Command::new(in_repository("xtask/scripts/check-headers")).args(exports))?;
    command::run(Command::new(in_repository("tools/mlir/check")).arg(work.path()))
}
