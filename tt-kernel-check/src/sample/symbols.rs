//! Mistakes that may be none, since they depend on a value that the macro cannot see.
//!
//! A constant has one value, and the program need not work for any other. So a mistake counts only if it shows whatever
//! the symbols are. Otherwise the user is warned.

use tt_kernel_ir::scalar::Word;

use super::model::Fault;
use super::run::Outcome;
use super::space::{Dimension, DimensionId, Measure, Sample};
use super::{SHRINK_STEPS, Search};
use crate::proof::Gaps;

/// This many settings of the symbols are taken from the samples that pass.
const MAX_SETTINGS: usize = 16;
/// A setting is tried with the arguments of this many samples that fail.
const MAX_FAILURES: usize = 4;

impl Search<'_> {
    /// `sample` with each setting of the symbols under which another sample passes.
    fn passing_settings(&self, sample: &[Word]) -> Vec<Sample> {
        let mut settings = Vec::new();
        for setting in self.passed.iter().map(|passed| self.with_symbols(sample, passed)) {
            if setting != sample && settings.len() < MAX_SETTINGS && !settings.contains(&setting) {
                settings.push(setting);
            }
        }
        settings
    }

    /// `sample` with one symbol changed. A constant that is large is mostly a power of two.
    fn other_settings(&self, sample: &[Word]) -> Vec<Sample> {
        let symbols = || DimensionId::enumerate(&self.model.space.dimensions).filter(|(_, it)| it.is_symbol);
        let listed = symbols().flat_map(|(at, symbol)| symbol.values.iter().map(move |value| (at, *value)));
        let holding = |value: Word| {
            let holds = move |symbol: &Dimension| symbol.measure == Measure::Count && value <= symbol.greatest;
            symbols().filter(move |(_, symbol)| holds(symbol)).map(move |(at, _)| (at, value))
        };
        let others = [0].into_iter().chain((7..31).map(|bits| 1 << bits)).flat_map(holding);
        let setting = |(at, value): (DimensionId, Word)| {
            let mut setting = sample.to_vec();
            setting[at] = value;
            setting
        };
        listed.chain(others).map(setting).collect()
    }

    /// `sample` with the symbols of `other`.
    fn with_symbols(&self, sample: &[Word], other: &[Word]) -> Sample {
        let dimensions = DimensionId::enumerate(&self.model.space.dimensions);
        dimensions.map(|(at, dimension)| if dimension.is_symbol { other[at] } else { sample[at] }).collect()
    }

    /// The host can suit a table or its data to the other arguments, and no `#[requires]` need be able to say how.
    fn may_be_suited(&self, fault: &Fault) -> bool {
        let needs = self.model.needs(fault);
        let is_data = |it: &Dimension| it.is_symbol && !it.is_named && needs.contains(&it.need);
        self.model.space.dimensions.iter().any(is_data) && self.passed.iter().any(|sample| !self.has_zero(sample))
    }

    /// Whether the arguments of some of `failed` fail under each setting of the symbols.
    pub(super) fn fails_for_all_symbols(&mut self, fault: &Fault, failed: &[Sample]) -> bool {
        self.steps = SHRINK_STEPS;
        let passing = self.passing_settings(&failed[0]).into_iter().map(|setting| (setting, true));
        let others = self.other_settings(&failed[0]).into_iter().map(|setting| (setting, false));
        !self.may_be_suited(fault)
            && passing.chain(others).all(|(setting, mut passes)| {
                for sample in failed.iter().take(MAX_FAILURES) {
                    match self.prepare(self.with_symbols(sample, &setting)).map(|valid| self.try_sample(&valid)) {
                        Ok(Outcome::Failed(_)) => return true,
                        // A run that could not be followed to its end has not failed either.
                        Ok(Outcome::Passed | Outcome::Lost(..) | Outcome::Suspect(_)) => passes = true,
                        Ok(Outcome::Unfinished) => break,
                        _ => {}
                    }
                }
                !passes
            })
    }

    /// Whether a sample that is too large to run falls into a gap under each setting of the symbols.
    pub(super) fn falls_in_for_all_symbols(&mut self, fault: &Fault, gaps: &Gaps, sample: &[Word]) -> bool {
        let settings = [self.passing_settings(sample), self.other_settings(sample)].concat();
        !self.may_be_suited(fault)
            && settings.into_iter().all(|setting| {
                gaps.renew();
                let Ok(valid) = self.prepare(setting) else { return true };
                gaps.breach(&valid.witness, &|kernel| valid.setup.is_placed(kernel)).is_some()
            })
    }
}
