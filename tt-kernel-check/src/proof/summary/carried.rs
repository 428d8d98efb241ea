//! What the variables of a loop hold in each round, and how many rounds a loop with a `break` has.
//!
//! A variable that each round only adds to is a sum. For any other, and for the number of rounds, a few usual forms are
//! guessed. A guess is kept only if the solver shows it by induction over the rounds.

use super::Path;
use crate::proof::algebra::{Atom, Atoms, Kind, Poly, Range, Rounds, Scope};

/// A variable, or one element of it, that the loop assigns.
pub(super) struct Carried {
    pub(super) slot: usize,
    /// It stands for the value at the start of a round, less the least of the range.
    pub(super) atom: Atom,
    pub(super) range: Range,
    /// The value before the loop.
    first: Poly,
    is_read_later: bool,
    /// Whether a round that breaks at once changes it all the same.
    pub(super) is_set_before_exit: bool,
    /// The value at the start of the counter's round, if anything needs it.
    pub(super) in_round: Option<Poly>,
    /// The value after the loop, if anything needs it.
    pub(super) after: Option<Poly>,
}

impl Carried {
    pub(super) fn new(slot: usize, atom: Atom, range: Range, first: Poly, is_read_later: bool) -> Self {
        Self { slot, atom, range, first, is_read_later, is_set_before_exit: false, in_round: None, after: None }
    }

    pub(super) fn placeholder(&self) -> Poly {
        Poly::from(self.atom) + self.range.0
    }
}

/// How a loop breaks.
pub(super) struct Exit {
    /// The condition for a round not to break.
    pub(super) goes_on: Poly,
    /// Whether it breaks before a round has touched any buffer, as a `while` does. Such a round is not counted.
    pub(super) breaks_first: bool,
}

/// A trial round, whose placeholders are being replaced.
pub(super) struct Recurrence<'a> {
    atoms: &'a mut Atoms,
    /// The counters of the loops around this one.
    outer_rounds: &'a [Atom],
    counter: Atom,
    outer_facts: &'a [Poly],
    /// The end of the round.
    next: &'a Path,
    carried: &'a mut [Carried],
}

impl<'a> Recurrence<'a> {
    pub(super) fn new(
        atoms: &'a mut Atoms,
        outer_rounds: &'a [Atom],
        counter: Atom,
        outer_facts: &'a [Poly],
        next: &'a Path,
        carried: &'a mut [Carried],
    ) -> Self {
        Self { atoms, outer_rounds, counter, outer_facts, next, carried }
    }

    /// Finds the variables whose placeholders are `used`, and those that are read later. Returns the number of rounds,
    /// which is at most `bound`, and how many go on to the next if nothing else ends the loop.
    pub(super) fn solve(&mut self, used: &[Atom], bound: Option<&Poly>, exit: Option<&Exit>) -> Option<[Poly; 2]> {
        let [count, full] = match exit {
            Some(exit) => self.count_rounds(exit, bound)?,
            None => [bound?.clone(), bound?.clone()],
        };
        for at in 0..self.carried.len() {
            if used.contains(&self.carried[at].atom) {
                self.find(at, &count);
            }
        }
        for at in 0..self.carried.len() {
            // An outer loop may bring the value back to this one.
            if self.carried[at].is_read_later || self.carried[at].in_round.is_some() {
                self.carried[at].after = Some(self.after(at, &count));
            }
        }
        Some([count, full])
    }

    fn round(&self) -> Poly {
        self.counter.into()
    }

    fn outer(&mut self) -> Scope<'_> {
        Scope { atoms: self.atoms, facts: self.outer_facts }
    }

    fn next_value(&self, at: usize) -> Poly {
        self.next.values[self.carried[at].slot].clone().unwrap_or(Poly::LOST)
    }

    /// The variables whose placeholders are in `poly`.
    fn read_by(&self, poly: &Poly) -> Vec<usize> {
        (0..self.carried.len()).filter(|at| self.atoms.depends(poly, self.carried[*at].atom)).collect()
    }

    /// Replaces the placeholder of one variable.
    fn with(&mut self, poly: &Poly, at: usize, value: &Poly) -> Poly {
        let Carried { atom, range, .. } = self.carried[at];
        self.outer().substitute(poly, atom, &(value - range.0))
    }

    /// Replaces the placeholders of the variables that have been found.
    fn resolved(&mut self, poly: &Poly) -> Poly {
        let mut poly = poly.clone();
        for at in self.read_by(&poly) {
            if let Some(value) = self.carried[at].in_round.clone() {
                poly = self.with(&poly, at, &value);
            }
        }
        poly
    }

    /// What holds at the end of a round, and `more`.
    fn facts(&mut self, more: &[Poly]) -> Vec<Poly> {
        let next = self.next;
        next.facts.iter().map(|fact| self.resolved(fact)).chain(more.iter().cloned()).collect()
    }

    fn in_next_round(&mut self, poly: &Poly) -> Poly {
        let (counter, next) = (self.counter, self.round() + 1);
        self.outer().substitute(poly, counter, &next)
    }

    /// Gives a variable its `in_round`, after those that it depends on.
    fn find(&mut self, at: usize, count: &Poly) {
        if self.carried[at].in_round.is_some() {
            return;
        }
        // Variables that depend on each other see this, which is never wrong.
        let rounds = [self.outer_rounds, &[self.counter]].concat();
        let unknown = self.atoms.unknown(&rounds, self.carried[at].range);
        self.carried[at].in_round = Some(unknown.clone());
        let next = self.next_value(at);
        for other in self.read_by(&next) {
            self.find(other, count);
        }
        self.carried[at].in_round = None;
        let next = self.resolved(&next);
        let step = &next - self.carried[at].placeholder();
        if !self.atoms.depends(&step, self.carried[at].atom) && !step.is_lost() {
            let facts = self.facts(&[count - self.round() - 1]);
            let rounds = Rounds { counter: self.counter, count, facts: &facts };
            let sums = self.outer().sums(&rounds, &step);
            let variable = &mut self.carried[at];
            variable.in_round = Some(&variable.first + sums.before);
            variable.after = Some(&variable.first + sums.total);
            return;
        }
        let first = self.carried[at].first.clone();
        let steady = self.steady_guesses(at, &next);
        // A window that is popped bit by bit shrinks to nothing, and stays there.
        let shrinking = steady.iter().find(|guess| !(*guess - &first).is_plainly_natural()).cloned();
        let is_found = steady.into_iter().any(|guess| self.try_guess(at, guess, count))
            || shrinking.is_some_and(|guess| {
                let guess = self.outer().positive(&guess);
                self.outer().shows(&first) && self.try_guess(at, guess, count)
            })
            || {
                let guess = self.latest_guess(at, &next);
                self.try_guess(at, guess, count)
            };
        if !is_found {
            self.carried[at].in_round = Some(unknown);
        }
    }

    fn try_guess(&mut self, at: usize, guess: Poly, count: &Poly) -> bool {
        self.carried[at].in_round = Some(guess);
        self.carries_over(at, count)
    }

    /// The variable moves by the same step in every round but the last, as with `done += block.min(n - done)`.
    fn steady_guesses(&mut self, at: usize, next: &Poly) -> Vec<Poly> {
        let variable = &self.carried[at];
        let mut steps = vec![next - variable.placeholder()];
        for atom in next.atoms().filter(|atom| self.atoms.atom_depends(*atom, variable.atom)).take(3) {
            let definition = self.atoms.definition(atom);
            if let (Kind::Positive, [value]) = (&definition.kind, &definition.operands[..]) {
                steps =
                    steps.iter().flat_map(|step| [step.replace(atom, &0.into()), step.replace(atom, value)]).collect();
            }
        }
        steps
            .retain(|step| self.read_by(step).is_empty() && !self.atoms.depends(step, self.counter) && !step.is_zero());
        steps.dedup();
        steps.push(0.into());
        steps.iter().map(|step| &variable.first + step * self.round()).collect()
    }

    /// Only the round before matters, as with `len = len.max(i + 1)`.
    fn latest_guess(&mut self, at: usize, next: &Poly) -> Poly {
        let first = self.carried[at].first.clone();
        let latest = self.with(next, at, &first);
        let (counter, previous) = (self.counter, self.round() - 1);
        let facts = [self.outer_facts, std::slice::from_ref(&previous)].concat();
        let latest = Scope { atoms: self.atoms, facts: &facts }.substitute(&latest, counter, &previous);
        self.outer().if_entered(&counter.into(), &(latest - &first)) + first
    }

    /// Whether a round that starts with the variable's `in_round` hands the next round its own.
    fn carries_over(&mut self, at: usize, count: &Poly) -> bool {
        let guess = self.carried[at].in_round.clone().expect("a guess has been made");
        let error = self.resolved(&self.next_value(at)) - self.in_next_round(&guess);
        let facts = self.facts(&[count - self.round() - 2]);
        Scope { atoms: self.atoms, facts: &facts }.shows_zero(&error, &[])
    }

    fn after(&mut self, at: usize, count: &Poly) -> Poly {
        if self.carried[at].is_set_before_exit {
            return self.atoms.unknown(self.outer_rounds, self.carried[at].range);
        }
        let next = self.next_value(at);
        for other in self.read_by(&next) {
            self.find(other, count);
        }
        if let Some(sum) = self.carried[at].after.take() {
            return sum;
        }
        let (counter, round, last_round) = (self.counter, self.round(), count - 1);
        let next = self.resolved(&next);
        let facts = self.facts(&[&round - &last_round, &last_round - &round]);
        let last = Scope { atoms: self.atoms, facts: &facts }.substitute(&next, counter, &round);
        let facts = [self.outer_facts, std::slice::from_ref(&last_round)].concat();
        let last = Scope { atoms: self.atoms, facts: &facts }.substitute(&last, counter, &last_round);
        let first = self.carried[at].first.clone();
        self.outer().if_entered(count, &(last - &first)) + first
    }

    /// Guesses the variables that decide a `break`, and from them the number of rounds.
    fn count_rounds(&mut self, exit: &Exit, bound: Option<&Poly>) -> Option<[Poly; 2]> {
        let deciding = self.read_by(&exit.goes_on);
        let guesses: Vec<_> = deciding.iter().map(|at| self.steady_guesses(*at, &self.next_value(*at))).collect();
        for attempt in 0..guesses.iter().map(Vec::len).fold(1, usize::max) {
            for (at, guesses) in deciding.iter().zip(&guesses) {
                self.carried[*at].in_round = Some(guesses[attempt.min(guesses.len() - 1)].clone());
            }
            let goes_on = self.resolved(&exit.goes_on);
            for full in self.turning_points(&goes_on) {
                let unbounded = &full + i128::from(!exit.breaks_first);
                let count = bound.map_or(unbounded.clone(), |bound| self.outer().min(bound, &unbounded));
                let is_full = [&full - self.round() - 1, &count - self.round() - 1];
                if self.outer().shows_zero(&goes_on.not(), &is_full)
                    && deciding.iter().all(|at| self.carries_over(*at, &count))
                    && self.breaks_at(exit, &deciding, &goes_on, &full, bound)
                {
                    return Some([count, full]);
                }
            }
        }
        None
    }

    /// The rounds in which a comparison in `goes_on` first changes, and the earliest of them.
    fn turning_points(&mut self, goes_on: &Poly) -> Vec<Poly> {
        let counter = self.counter;
        let mut points = Vec::new();
        for atom in goes_on.atoms() {
            let definition = self.atoms.definition(atom).clone();
            let (Kind::IsNatural | Kind::IsZero, [value]) = (&definition.kind, &definition.operands[..]) else {
                continue;
            };
            let Some((slope, start)) = self.outer().line(value, counter).filter(|(slope, _)| !slope.is_zero()) else {
                continue;
            };
            let point = match (&definition.kind, slope.is_plainly_natural()) {
                (_, true) => self.outer().first_negative(&start.denied(), &slope),
                (Kind::IsNatural, false) => self.outer().first_negative(&start, &-&slope),
                (_, false) => self.outer().first_negative(&(start - 1), &-&slope),
            };
            if !points.contains(&point) {
                points.push(point);
            }
        }
        if let [a, b] = &points[..] {
            points.insert(0, self.outer().min(a, b));
        }
        points
    }

    /// Whether the loop breaks after `full` rounds, if its bound lets it come that far.
    fn breaks_at(
        &mut self,
        exit: &Exit,
        deciding: &[usize],
        goes_on: &Poly,
        full: &Poly,
        bound: Option<&Poly>,
    ) -> bool {
        let round = self.round();
        let mut is_reached: Vec<_> = bound.map(|bound| bound - full - 1).into_iter().collect();
        if !exit.breaks_first {
            is_reached.extend([&round - full, full - &round]);
            return self.outer().shows_zero(goes_on, &is_reached);
        } else if !self.outer().shows_zero(goes_on, &[&is_reached[..], &[-full, -&round]].concat()) {
            return false;
        }
        // The guesses need not hold after the last full round, which may have been short.
        let mut goes_on = self.in_next_round(&exit.goes_on);
        for at in deciding {
            let next = self.resolved(&self.next_value(*at));
            goes_on = self.with(&goes_on, *at, &next);
        }
        let facts = self.facts(&[&round + 1 - full, full - &round - 1]);
        Scope { atoms: self.atoms, facts: &facts }.shows_zero(&goes_on, &is_reached)
    }
}
