//! Keeps the text of an error in `reports/`. With `UPDATE_SNAPSHOTS=1` it is written there instead of compared.

use std::{env, fs};

use tt_runtime::Error;

#[track_caller]
pub fn assert_report(name: &str, error: &Error) {
    // Without line numbers, an edit to one program leaves the reports of the others alone.
    let mut diagnostics = error.diagnostics().to_vec();
    diagnostics.iter_mut().flat_map(|error| &mut error.labels).for_each(|label| label.location.line = 0);
    let text: String = diagnostics.iter().map(|error| format!("{error}\n")).collect();
    let path = format!("{}/tests/engine/reports/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(fs::read_to_string(&path).is_ok_and(|kept| kept == text), "{path} differs from:\n{text}");
}
