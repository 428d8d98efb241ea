//! What an export takes on trust: all that verification could not show, and that nothing on a card checks.

use tt_runtime::__private::SkippedChecks;
use tt_runtime::Diagnostic;

#[derive(Clone, Debug, Default)]
pub(crate) struct Assumptions {
    /// Why the launch is not known to be safe, if it is not.
    pub undecided: Option<Diagnostic>,
    pub skipped: SkippedChecks,
}

impl Assumptions {
    /// Adds those of another launch of the same export.
    pub fn add(&mut self, other: Self) {
        self.undecided = self.undecided.take().or(other.undecided);
        self.skipped = self.skipped.union(other.skipped);
    }

    /// What the data must be like for the results to be right.
    pub fn about_data(&self) -> Vec<&'static str> {
        let SkippedChecks { dst_fault, non_finite, scaler, stated_range } = self.skipped;
        let all = [
            (stated_range, "each value of a `load_in` lies in its range; any other is clamped to it"),
            (
                dst_fault,
                "no sum in the 32-bit DST meets Wormhole's fault, which makes it 2^27 times too large (TT0505)",
            ),
            (non_finite, "no infinity or NaN reaches the matrix unit (TT0506)"),
            (scaler, "the scaler of each maximum is 1 (TT0507)"),
        ];
        all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
    }

    /// The same for the end of a module's docstring.
    pub fn note(&self) -> String {
        let lines: String = self.about_data().into_iter().map(|text| format!("- {text}\n")).collect();
        if lines.is_empty() {
            lines
        } else {
            format!("\nIts results are right only if these hold, which a card does not check:\n{lines}")
        }
    }
}
