//! What the examples of real models share: their files, their progress bars and their exit.

mod hub;

use std::path::Path;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;

pub use self::hub::{CONFIG, File, TOKENIZER, WEIGHTS, fetch, is_json};

/// A result whose error is printed for the user.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints the error, if there is one.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    let text = error.to_string();
    eprintln!("{}{text}", if text.starts_with("error") { "" } else { "error: " });
    ExitCode::FAILURE
}

/// A bar on standard error, such as `encoding ####  3/6 layers`. It shows only on a terminal.
pub fn progress(work: &'static str, len: usize, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {msg}").expect("the template is valid");
    ProgressBar::new(len as u64).with_style(style).with_prefix(work).with_message(unit)
}

/// Parses a text file. The error names the file.
pub fn read_with<T>(path: &Path, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(Into::into);
    // Editors on Windows start a file with a byte order mark.
    let parsed = text.and_then(|text| parse(text.trim_start_matches('\u{feff}')));
    parsed.map_err(|cause| format!("cannot read `{}`: {cause}", path.display()).into())
}

/// Parses a JSON file. The error names the file.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    read_with(path, |text| Ok(serde_json::from_str(text)?))
}
