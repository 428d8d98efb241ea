//! Makes a sample meet the requirements.
//!
//! Few samples meet `tiles == rows * columns` by chance. The value that `tiles` should have is then among those that the
//! requirement has computed, so each of those is tried for each number that it names.

use tt_kernel_ir::scalar::Word;

use super::model::{Invalid, Requirement, RequirementId, Setup};
use super::space::{DimensionId, Measure, Sample};
use super::{SETUP_STEPS, Search};
use crate::witness::{Witness, evaluate};

/// A sample is changed at most this often.
const MAX_CHANGES: usize = 12;
/// A count may be multiplied up to this, if the sample has no greater one. Runs get long beyond it.
const LARGEST_GUESS: Word = 1 << 12;

/// A sample that a launch could have.
pub(super) struct Valid {
    pub(super) sample: Sample,
    pub(super) witness: Witness,
    pub(super) setup: Setup,
}

impl Search<'_> {
    pub(super) fn prepare(&mut self, sample: Sample) -> Result<Valid, (Invalid, Sample)> {
        let model = self.model;
        let witness = model.space.witness(&sample);
        let setup = model.hopeful_setup(&witness);
        let parts = if setup.is_ok() { 3 * model.kernels.len() + model.buffers.len() } else { model.kernels.len() };
        let parts = parts + model.requirements.len() + model.program.arguments.len() / 16;
        self.steps = self.steps.saturating_sub(SETUP_STEPS * parts as u64);
        match setup {
            Ok(setup) => Ok(Valid { sample, witness, setup }),
            Err(invalid) => Err((invalid, sample)),
        }
    }

    /// This sample or one near it, with the same value for `kept`.
    pub(super) fn nearest_valid(&mut self, mut sample: Sample, kept: Option<DimensionId>) -> Option<Valid> {
        for _ in 0..=MAX_CHANGES {
            sample = match self.prepare(sample) {
                _ if self.steps == 0 => return None,
                Ok(valid) => return Some(valid),
                Err((Invalid::Requirement(broken), sample)) => self.improve(&sample, broken, kept)?,
                Err((Invalid::Size(_) | Invalid::Other, _)) => return None,
            };
        }
        None
    }

    /// Changes one number, so that the requirement holds or, if it is `a && b`, gets further.
    fn improve(&mut self, sample: &[Word], requirement: RequirementId, kept: Option<DimensionId>) -> Option<Sample> {
        let Requirement { formula, needs, .. } = &self.model.requirements[requirement];
        let space = &self.model.space;
        let run = |sample: &[Word]| {
            let mut machine = space.witness(sample).machine(&formula.function, &formula.code);
            (evaluate(&mut machine, formula), machine)
        };
        let (_, failed) = run(sample);
        let limit = sample.iter().fold(LARGEST_GUESS, |limit, value| limit.max(64 * value));
        let mut computed: Vec<_> =
            failed.words().iter().copied().filter(|word| (0..=u32::MAX.into()).contains(word)).collect();
        computed.sort_unstable();
        computed.dedup();

        let mut further = None;
        let named = DimensionId::enumerate(&space.dimensions).filter(|(at, _)| Some(*at) != kept);
        for (at, dimension) in named.filter(|(_, dimension)| needs.contains(&dimension.need)) {
            let multiples = computed.iter().map(|word| word * sample[at]).filter(|multiple| *multiple <= limit);
            let neighbours = computed.iter().flat_map(|word| [word + 1, word / 32]);
            let least = if dimension.measure == Measure::Count { 1 } else { 0 };
            let mut guesses: Vec<_> = multiples.chain(computed.iter().copied()).chain(neighbours).collect();
            guesses.extend(if dimension.can_be_zero { vec![least, 0] } else { vec![least] });
            let mut tried = vec![sample[at]];
            for value in guesses {
                let is_allowed = value >= least || dimension.can_be_zero && tried.contains(&least);
                if !is_allowed || value > dimension.greatest || tried.contains(&value) {
                    continue;
                }
                tried.push(value);
                let mut changed = sample.to_vec();
                changed[at] = value;
                self.steps = self.steps.checked_sub(SETUP_STEPS)?;
                match run(&changed) {
                    (Ok(Some(1)), _) => return Some(changed),
                    (Ok(_), machine) if machine.executed > failed.executed => _ = further.get_or_insert(changed),
                    _ => {}
                }
            }
        }
        further
    }
}
