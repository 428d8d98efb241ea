//! Runs the examples on the live device, and the package of MiniLM, on Tenstorrent's simulator.

use std::path::Path;
use std::process::{Command, Stdio};

use tt_examples::Result;

use crate::command::{self, in_repository};
use crate::examples::{EXAMPLES, Source, Wanted};
use crate::tasks::Chip;

const EMBED: &str = "embed";

fn lessons() -> impl Iterator<Item = &'static (&'static str, Source, &'static str)> {
    EXAMPLES.iter().filter(|(_, source, _)| matches!(source, Source::Lesson(_)))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    lessons().map(|(name, ..)| *name).chain([EMBED])
}

fn embed() -> Command {
    let mut command = command::cargo("run");
    command.args(["--quiet", "--features", EMBED, "--example", EMBED, "--"]);
    command
}

/// Runs the wanted examples on the simulator with this library, each beside the model. Returns whether all agree.
pub fn run(chip: Chip, library: &Path, wanted: Wanted<'_>) -> Result<bool> {
    let mut programs = Vec::new();
    for (name, source, arguments) in lessons() {
        programs.push((*name, source.command()?, *arguments));
    }
    programs.extend(chip.unpacks_to_dst().then(|| (EMBED, embed(), "Hello")));
    programs.retain(|(name, ..)| wanted(name));
    let mut agreeing = 0;
    for (name, program, arguments) in &mut programs {
        program.args(arguments.split_whitespace()).args(["--device", "metalium", "--compare"]);
        let agrees = command::run(program.env("TTSIM_LIB", library).stdout(Stdio::null())).is_ok();
        println!("live/{name}: {}", if agrees { "agrees" } else { "FAILED" });
        agreeing += usize::from(agrees);
    }
    println!("{agreeing} of {} examples agree on the live {}", programs.len(), chip.name());
    Ok(agreeing == programs.len())
}

/// Exports MiniLM as a package, and runs its own test on the simulator with this library.
pub fn test_package(chip: Chip, library: &Path, folder: &Path) -> Result {
    let mut embed = embed();
    embed.args(["Hello", "The cat sat on the mat.", "--longest", "3", "--board", chip.board().name(), "--package"]);
    command::run(embed.arg(folder).stdout(Stdio::null()))?;
    let mut test = Command::new(in_repository("tools/metalium/run"));
    test.args([chip.name(), "-m", "minilm.test"]).current_dir(folder);
    command::run(test.env("TTSIM_LIB", library).env("METALIUM_TIMEOUT", "3600"))
}
