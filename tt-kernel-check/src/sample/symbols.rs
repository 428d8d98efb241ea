//! Mistakes that may be none, since they depend on a value that the macro cannot see.
//!
//! A constant has one value, and the program need not work for any other. So a mistake counts only if it shows whatever
//! the symbols are. Otherwise the user is warned.

use tt_kernel_ir::scalar::Word;

use super::run::Outcome;
use super::space::{DimensionId, Measure, Sample};
use super::{SHRINK_STEPS, Search};

/// This many settings of the symbols are taken from the samples that pass.
const MAX_SETTINGS: usize = 16;
/// A setting is tried with the arguments of this many samples that fail.
const MAX_FAILURES: usize = 4;

impl Search<'_> {
    /// `sample` with each setting of the symbols under which another sample passes.
    pub(super) fn with_other_symbols(&self, sample: &[Word]) -> Vec<Sample> {
        let dimensions = &self.model.space.dimensions;
        let mut others = Vec::new();
        for passed in &self.passed {
            let value = |at: DimensionId| if dimensions[at].is_symbol { passed[at] } else { sample[at] };
            let other: Sample = DimensionId::all(dimensions).map(value).collect();
            if other != sample && others.len() < MAX_SETTINGS && !others.contains(&other) {
                others.push(other);
            }
        }
        others
    }

    /// Whether the arguments of some of `failed` fail under each setting of the symbols.
    pub(super) fn fails_for_all_symbols(&mut self, failed: &[Sample]) -> bool {
        let dimensions = &self.model.space.dimensions;
        let symbols: Vec<_> = DimensionId::all(dimensions).filter(|at| dimensions[*at].is_symbol).collect();
        let mut settings = self.with_other_symbols(&failed[0]);
        let known_to_pass = settings.len();
        for &at in &symbols {
            let zero = (dimensions[at].measure == Measure::Count).then_some(0);
            settings.extend(zero.iter().chain(&dimensions[at].values).map(|value| {
                let mut setting = failed[0].clone();
                setting[at] = *value;
                setting
            }));
        }
        self.steps = SHRINK_STEPS;
        settings.iter().enumerate().all(|(nth, setting)| {
            let mut passes = nth < known_to_pass;
            for sample in failed.iter().take(MAX_FAILURES) {
                let mut sample = sample.clone();
                symbols.iter().for_each(|at| sample[*at] = setting[*at]);
                match self.prepare(sample).map(|valid| self.try_sample(&valid)) {
                    Ok(Outcome::Failed(_)) => return true,
                    Ok(Outcome::Passed) => passes = true,
                    _ => {}
                }
            }
            !passes
        })
    }
}
