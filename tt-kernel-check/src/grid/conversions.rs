//! What a program does to a number before it counts cores with it, as in `Cores::row(0, 0..columns / 32)`.
//!
//! The search undoes these to find the argument that describes a grid. If it cannot, it is not complete.

use tt_kernel_ir::scalar::Word;

use super::depends::Mask;

/// With more scales or shifts for one input, some are not tried.
const MAX_EACH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Conversion {
    Divided(Word),
    /// It has been divided before.
    DividedAgain(Word),
    /// It is divided by other inputs, and nothing else.
    DividedBy(Mask),
    Lessened(Word),
    /// It is compared with the core's position and this constant, as in `core.x * 32 < columns`.
    ComparedWith(Word),
    /// Bits are picked from it or counted, or it is divided by something that has no simple value.
    Other,
}

/// How to get from a number of cores to the values of one input that may stand for it.
#[derive(Default)]
pub(super) struct Inverse {
    divisors: Vec<Word>,
    /// Those that may or may not be a divisor.
    factors: Vec<Word>,
    shifts: Vec<Word>,
    /// Whether other values may stand for it too.
    pub(super) is_partial: bool,
}

fn add(list: &mut Vec<Word>, value: Word) {
    if !list.contains(&value) {
        list.push(value);
    }
}

impl Inverse {
    /// The inputs of `required` may not be free to be 1.
    pub(super) fn new(conversions: impl Iterator<Item = Conversion>, required: Mask) -> Self {
        let mut this = Self::default();
        for conversion in conversions {
            match conversion {
                Conversion::Divided(divisor) => add(&mut this.divisors, divisor),
                Conversion::DividedAgain(divisor) => {
                    for earlier in this.divisors.clone().into_iter().take(MAX_EACH) {
                        add(&mut this.divisors, earlier.saturating_mul(divisor));
                    }
                }
                Conversion::DividedBy(inputs) => this.is_partial |= inputs & required != 0,
                Conversion::Lessened(shift) => add(&mut this.shifts, shift),
                Conversion::ComparedWith(constant) => {
                    add(&mut this.factors, constant);
                    add(&mut this.shifts, constant);
                }
                Conversion::Other => this.is_partial = true,
            }
        }
        for list in [&mut this.divisors, &mut this.factors, &mut this.shifts] {
            this.is_partial |= list.len() > MAX_EACH;
            list.truncate(MAX_EACH);
        }
        this
    }

    /// The values that the program may turn into one of `numbers`, the likeliest first.
    pub(super) fn values(&self, numbers: &[Word]) -> Vec<Word> {
        let scales = self.divisors.iter().rev().chain(&[1]).chain(&self.factors);
        let mut values: Vec<_> = scales.flat_map(|scale| numbers.iter().map(|it| it.saturating_mul(*scale))).collect();
        for shift in &self.shifts {
            values.extend(numbers.iter().map(|number| number + shift));
            // It may be taken off before the division or after.
            for divisor in &self.divisors {
                values.extend(numbers.iter().map(|number| number.saturating_mul(*divisor).saturating_add(*shift)));
                values.extend(numbers.iter().map(|number| (number + shift).saturating_mul(*divisor)));
            }
        }
        values.retain(|value| *value <= u32::MAX.into());
        values
    }
}
