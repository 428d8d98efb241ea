//! The command `ttc`.

mod arguments;
mod output;
mod results;

use std::collections::HashSet;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use tt_compile::{Array, Bindings, Board, Code, Executable, Result};

use self::arguments::{Command, Model};
use self::output::{error, print, print_error};
use self::results::Results;

fn main() -> ExitCode {
    let outcome = match Command::try_parse() {
        Ok(command) => perform(&command),
        Err(usage) => explain_usage(&usage),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            print_error(error);
            ExitCode::FAILURE
        }
    }
}

fn explain_usage(usage: &clap::Error) -> Result<()> {
    let text = usage.to_string();
    let message = match usage.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => return print(text),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => format!("no command is given\n\n{text}"),
        _ => text.trim_start_matches("error: ").into(),
    };
    Err(tt_runtime::Diagnostic::new(Code::ModelInput, message.trim_end()).into())
}

fn perform(command: &Command) -> Result<()> {
    match command {
        Command::Run(run) => {
            let paths: Vec<_> = run.model.inputs.iter().map(|(_, path)| path.as_path()).collect();
            let results = Results::clear(&run.out, &paths)?;
            let inputs = read_inputs(&run.model)?;
            results.write(&open(&run.model, &inputs)?.run(&inputs)?)
        }
        Command::Compile(compile) => {
            let seconds = open(&compile.model, &read_inputs(&compile.model)?)?.verify()?;
            print(format_args!("every launch is safe; predicted time {:.1} us\n", seconds * 1e6))
        }
        Command::Functions { model } => {
            print(tt_compile::functions(model)?.iter().flat_map(|name| [name.as_str(), "\n"]).collect::<String>())
        }
    }
}

fn read_inputs(model: &Model) -> Result<Vec<(&str, Array)>> {
    let mut names = HashSet::new();
    if let Some((name, _)) = model.inputs.iter().find(|(name, _)| !names.insert(name)) {
        return Err(error(Code::ModelInput, format!("the input `{name}` is given twice"), "give each input once"));
    }
    model.inputs.iter().map(|(name, path)| Ok((name.as_str(), Array::load_npy(path)?))).collect()
}

fn open(model: &Model, inputs: &[(&str, Array)]) -> Result<Executable> {
    let board = model.board.as_deref().map_or(Ok(Board::N150), str::parse)?;
    let mut bindings = Bindings::default();
    for (name, sides) in &model.shapes {
        bindings = match sides[..] {
            [size] => bindings.dimension(name, size),
            _ => bindings.shape(name, sides),
        };
    }
    for (name, array) in inputs {
        bindings = bindings.value(name, array.clone());
    }
    let graph = tt_compile::import(&model.path, model.function.as_deref(), &bindings)?;
    tt_compile::compile(&graph, board, &model.options())
}
