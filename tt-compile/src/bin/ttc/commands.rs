//! What each command does.

use std::path::Path;

use tt_compile::{Board, Code, Executable, Result, Section};
use tt_export::Metalium;
use tt_ops::{Context, Device, Profile};

use crate::arguments::{Command, Compile, DeviceKind, Export, Inspect, Reports, Run};
use crate::destinations::Destinations;
use crate::output::{note, print};
use crate::results::Results;
use crate::{open, progress};

/// How many lines of a section `inspect` shows, unless it is asked for by name.
const SHOWN_LINES: usize = 40;

impl Command {
    pub fn perform(&self) -> Result<()> {
        match self {
            Self::Run(command) => run(command),
            Self::Compile(command) => compile(command),
            Self::Inspect(command) => inspect(command),
            Self::Export(command) => export(command),
            Self::Descriptor { board, out } => {
                Destinations::new([out.as_path()])?;
                tt_compile::save_board(board.as_deref().map_or(Ok(Board::N150), open::board)?, out)
            }
            Self::Functions { model } => {
                print(tt_compile::functions(model)?.iter().flat_map(|name| [name.as_str(), "\n"]).collect::<String>())
            }
        }
    }
}

fn run(Run { model, out, device, reports }: &Run) -> Result<()> {
    let paths: Vec<_> = model.inputs.iter().map(|(_, path)| path.as_path()).collect();
    let results = Results::clear(out, &paths)?;
    // A report may go in the same folder.
    if reports.paths().next().is_some() {
        results.create_folder()?;
    }
    let written = Destinations::new(reports.paths())?;
    let (arrays, profile) = progress::show(|| -> Result<_> {
        let mut board = model.chosen_board()?;
        let inputs = model.read_inputs()?;
        let graph = model.import(&inputs, &written)?;
        if let Some(graph) = &graph {
            graph.check_inputs(&inputs)?;
        }
        let mut live = None;
        if *device == DeviceKind::Metalium {
            let opened = board.into_iter().fold(Metalium::new(), Metalium::board).open()?;
            board = Some(opened.board());
            live = Some(opened);
        }
        let run_once = |executable: Executable| -> Result<_> {
            let context = Context::new(live.clone().map_or_else(|| Device::open(executable.board()), Ok)?);
            Ok((executable.run_on(&context, &inputs)?, context.take_profile()))
        };
        let source = graph.clone().filter(|_| !model.split_signs);
        match (run_once(model.executable(graph, board)?), source) {
            (Err(fault), Some(graph)) if fault.code() == Code::DstFault => {
                let cause = &fault.diagnostics()[0].message;
                note(format!(
                    "{cause}
It runs again with `--split-signs`. Give that to `compile` and `export` too."
                ));
                run_once(tt_compile::compile(&graph, board.unwrap_or(Board::N150), &model.options().split_signs(true))?)
            }
            (outcome, _) => outcome,
        }
    })?;
    // The results come last, so that a run that fails leaves none.
    reports.write(&profile)?;
    results.write(&arrays)
}

fn compile(Compile { model, out, reports }: &Compile) -> Result<()> {
    let written = Destinations::new(reports.paths().chain(out.as_deref()))?;
    let executable = progress::show(|| model.open(&model.read_inputs()?, &written))?;
    if let Some(out) = out {
        executable.save(out)?;
    }
    print(executable.inspect(Section::Summary))?;
    reports.write(executable.profile())
}

fn inspect(command: &Inspect) -> Result<()> {
    let Inspect { model, reports, all, .. } = command;
    let written = Destinations::new(reports.paths())?;
    let executable = progress::show(|| model.open(&model.read_inputs()?, &written))?;
    let sections = [
        ("Signature", Section::Signature, "--signature", command.signature),
        ("Graph", Section::Graph, "--graph", command.graph),
        ("Steps", Section::Steps, "--steps", command.steps),
        ("Memory", Section::Memory, "--memory", command.memory),
        ("Kernels", Section::Kernels, "--kernels", command.kernels),
    ];
    let is_overview = !all && sections.iter().all(|(.., is_chosen)| !is_chosen);
    let mut parts = Vec::new();
    if is_overview || *all {
        parts.push(executable.inspect(Section::Summary));
    }
    for (title, section, option, is_chosen) in sections {
        let text = match section {
            _ if is_chosen || *all => executable.inspect(section),
            _ if !is_overview => continue,
            Section::Kernels => {
                shortened(&executable.inspect(Section::Programs), option) + "`--kernels` shows the code\n"
            }
            _ => shortened(&executable.inspect(section), option),
        };
        parts.push(format!("== {title}\n{text}"));
    }
    print(parts.join("\n"))?;
    reports.write(executable.profile())
}

fn shortened(text: &str, option: &str) -> String {
    let shown: String = text.split_inclusive('\n').take(SHOWN_LINES).collect();
    match text[shown.len()..].lines().count() {
        0 | 1 => text.into(),
        rest => format!("{shown}... `{option}` shows the other {rest} lines\n"),
    }
}

fn export(Export { model, out, name }: &Export) -> Result<()> {
    let name = name.clone().unwrap_or_else(|| package_name(&model.path));
    let signature = progress::show(|| -> Result<_> {
        let inputs = model.read_inputs()?;
        // A package replaces only the files of an earlier one.
        let executable = model.open(&inputs, &Destinations::new([])?)?;
        executable.export(&name, &inputs)?.write(out)?;
        Ok(executable.inspect(Section::Signature))
    })?;
    print(format_args!("wrote the package `{name}` to `{}`\n{signature}", out.display()))
}

/// The prefix keeps it clear of Python's keywords and modules.
fn package_name(model: &Path) -> String {
    let stem = model.file_stem().map(|stem| stem.to_string_lossy().to_ascii_lowercase());
    let words = stem.iter().flat_map(|stem| stem.split(|letter: char| !letter.is_ascii_alphanumeric()));
    let name = words.filter(|word| !word.is_empty()).fold(String::from("tt"), |name, word| name + "_" + word);
    name[..name.len().min(64)].trim_end_matches('_').into()
}

impl Reports {
    fn page(&self) -> Option<&Path> {
        self.report.as_ref()?.as_deref()
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.page().into_iter().chain(self.trace.as_deref())
    }

    fn write(&self, profile: &Profile) -> Result<()> {
        if let Some(page) = self.page() {
            profile.save_html(page)?;
        }
        if let Some(trace) = &self.trace {
            profile.save_trace(trace)?;
        }
        if self.report.is_some() { print(format_args!("{profile}\n")) } else { Ok(()) }
    }
}
