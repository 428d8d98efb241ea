//! Waits for one field of a semaphore.
//!
//! While no sum carries into a field or out of it, the field is a semaphore of its own: its history is the word's, with
//! each value and amount cut down to those bits. A wait for the field is judged on that history. A carry would make the
//! field depend on increments that are not meant for it, so it is a mistake.

use super::{BitField, Change, Era, LaterSignals, Predicate, Race, Signal, Signals};
use crate::channel::Access;
use crate::lane::Lane;

impl Era {
    fn of_field(&self, field: BitField) -> Self {
        let cut = |whole: &Lane| {
            let mut lane = Lane::new(whole.channel);
            for signal in &whole.signals {
                lane.push(field.of(amount(signal)), signal.clone());
            }
            lane
        };
        let lanes = self.lanes.iter().map(cut).collect();
        Self { base: field.of(self.base), sets: self.sets.clone(), lanes, ..Self::default() }
    }

    /// An increment with which the sum carries into the field of a wait, or out of it.
    pub(super) fn check_carry(&self, wait: Access, field: BitField) -> Result<(), Race> {
        for bits in [field.below(), field] {
            let mut sum = u64::from(bits.of(self.base));
            for signal in self.lanes.iter().flat_map(|lane| &lane.signals) {
                sum += u64::from(bits.of(amount(signal)));
                if sum >> bits.len != 0 {
                    return Err(Race::Carries { wait, field, other: signal.access, change: signal.change });
                }
            }
        }
        Ok(())
    }
}

fn amount(signal: &Signal) -> u32 {
    let Change::Add(amount) = signal.change else { unreachable!("a lane holds only increments") };
    amount
}

impl Signals {
    /// The history of the field that a wait looks at, and what the wait asks of that. `known` is the first era that it
    /// may see.
    pub(super) fn of_field(&self, known: usize, wait: Access, predicate: Predicate) -> Result<(Self, Predicate), Race> {
        let field = predicate.field;
        for era in self.eras.iter().skip(known) {
            era.check_carry(wait, field)?;
        }
        let numbers = self.forgotten..self.forgotten + self.eras.len();
        let given = numbers.clone().filter_map(|number| Some((number, self.given.eras.get(&number)?.of_field(field))));
        let history = Self {
            eras: self.eras.iter().map(|era| era.of_field(field)).collect(),
            forgotten: self.forgotten,
            // A field can fall while the word rises.
            last_fall: numbers.end,
            last_change: numbers.end,
            ..Self::new(LaterSignals { eras: given.collect(), ..LaterSignals::default() })
        };
        Ok((history, Predicate { field: BitField::WHOLE, ..predicate }))
    }
}
