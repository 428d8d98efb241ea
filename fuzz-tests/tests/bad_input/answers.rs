//! What any answer of the host API must be like.

use tt_runtime::{Core, Report, Result};

/// The value, or nothing if the error says what is wrong and what to do.
pub fn check<T>(result: Result<T>) -> Option<T> {
    let is_clear = |error: &tt_runtime::Diagnostic| !error.message.is_empty() && error.help.is_some();
    result
        .inspect_err(|error| assert!(is_clear(&error.diagnostics()[0]) && !error.to_string().is_empty(), "{error}"))
        .ok()
}

/// A report prints in each of its forms.
pub fn check_report(report: &Report) {
    assert!(!report.to_string().contains("NaN"), "{report}");
    assert!(report.core_cycles(Core::new(u32::MAX, u32::MAX)).is_none());
    let mut page = Vec::new();
    _ = (report.write_trace(&mut page), report.write_html(&mut page), report.time(), report.bottleneck());
}
