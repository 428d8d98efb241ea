//! The command `ttc`.

mod arguments;
mod commands;
mod destinations;
mod open;
mod output;
mod progress;
mod results;

use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use tt_compile::{Code, Result};

use self::arguments::Command;
use self::output::{print, print_error};

fn main() -> ExitCode {
    let outcome = match Command::try_parse() {
        Ok(command) => command.perform(),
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
