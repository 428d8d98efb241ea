//! Adds up what each round of a loop contributes.

use super::atoms::UNBOUNDED;
use super::{Atom, Definition, Kind, Monomial, Poly, Scope};

/// A loop that is being summed.
pub(crate) struct Rounds<'a> {
    /// It goes through `0..count`.
    pub(crate) counter: Atom,
    pub(crate) count: &'a Poly,
    /// What holds in each round, with the facts around the loop.
    pub(crate) facts: &'a [Poly],
}

pub(crate) struct Sums {
    /// Over the rounds before the counter's.
    pub(crate) before: Poly,
    /// Over all rounds.
    pub(crate) total: Poly,
}

impl Scope<'_> {
    pub(crate) fn sums(&mut self, rounds: &Rounds<'_>, each: &Poly) -> Sums {
        let Rounds { counter, count, facts } = *rounds;
        let round = Poly::from(counter);
        if !self.atoms.depends(each, counter) {
            return Sums { before: each * round, total: each * count };
        }
        let last_round = count - 1;
        let mut given = |fact: Poly| {
            Scope { atoms: self.atoms, facts: &[facts, &[fact]].concat() }.substitute(each, counter, &round)
        };
        // A short last block is the usual reason why rounds differ.
        let usual = given(&last_round - &round - 1);
        if usual == *each {
            return Sums { before: self.sum(each, counter, &round), total: self.sum(each, counter, count) };
        }
        let last = given(&round - &last_round);
        let facts = [self.facts, std::slice::from_ref(&last_round)].concat();
        let mut entered = Scope { atoms: self.atoms, facts: &facts };
        let total = entered.sum(&usual, counter, &last_round) + entered.substitute(&last, counter, &last_round);
        Sums { before: self.sum(&usual, counter, &round), total: self.if_entered(count, &total) }
    }

    /// `value` if a loop of `count` rounds has any, and otherwise 0.
    pub(crate) fn if_entered(&mut self, count: &Poly, value: &Poly) -> Poly {
        let entered = count - 1;
        if self.shows(&entered) || self.shows_zero(value, &[-count]) {
            value.clone()
        } else if self.refutes(&[value - 1, -count]) && self.refutes(&[value.denied(), entered.clone()]) {
            self.positive(value)
        } else {
            self.is_natural(&entered) * value
        }
    }

    /// The sum of `each` with the counter in `0..count`. `count` is at least 0.
    fn sum(&mut self, each: &Poly, counter: Atom, count: &Poly) -> Poly {
        let mut sum = if each.is_lost() { Poly::LOST } else { Poly::from(0) };
        for term in each.terms() {
            let changing = term.monomial.filter(|atom| self.atoms.atom_depends(*atom, counter));
            let changing = changing.map(Monomial::of).try_fold(Monomial::ONE, Monomial::times);
            let changing = changing.expect("a part of a monomial has no more atoms");
            let steady = term.monomial.over(changing).expect("a part divides the whole");
            let part = match self.closed_sum(changing, counter, count) {
                Some(closed) => closed,
                None => self.open_sum(changing, counter, count),
            };
            sum = sum + part.times(steady, term.factor);
        }
        sum
    }

    fn closed_sum(&mut self, mut each: Monomial, counter: Atom, count: &Poly) -> Option<Poly> {
        let Some(atom) = each.next() else { return Some(count.clone()) };
        if !each.is_one() {
            return None;
        } else if atom == counter {
            return Some(self.floor(&(count * count - count), &2.into()));
        }
        let Definition { kind, operands, .. } = self.atoms.definition(atom).clone();
        match (kind, &operands[..]) {
            (Kind::IsNatural, [value]) => self.count_natural(value, counter, count).or_else(|| {
                // `i % k > 0`.
                let zeros = self.count_multiples(&(value + 1), counter, count)?;
                self.is_remainder(&(value + 1), counter).then(|| count - zeros)
            }),
            (Kind::IsZero, [value]) => self.count_multiples(value, counter, count).or_else(|| {
                Some(self.count_natural(value, counter, count)? - self.count_natural(&(value - 1), counter, count)?)
            }),
            _ => None,
        }
    }

    /// `(slope, start)` such that `value` is `slope * counter + start`, if neither depends on the counter.
    pub(crate) fn line(&self, value: &Poly, counter: Atom) -> Option<(Poly, Poly)> {
        let (slope, start) = value.split(counter);
        (!self.atoms.depends(&slope, counter) && !self.atoms.depends(&start, counter)).then_some((slope, start))
    }

    /// The first round in which `start - step * counter` is below 0, if `step` is positive.
    pub(crate) fn first_negative(&mut self, start: &Poly, step: &Poly) -> Poly {
        let room = self.positive(&(start + 1));
        self.ceiling(&room, step)
    }

    /// In how many rounds `value >= 0`.
    fn count_natural(&mut self, value: &Poly, counter: Atom, count: &Poly) -> Option<Poly> {
        let (slope, start) = self.line(value, counter)?;
        if self.shows(&slope.denied()) {
            let end = self.first_negative(&start, &-&slope);
            Some(self.min(count, &end))
        } else if self.shows(&(&slope - 1)) {
            let first = self.first_negative(&start.denied(), &slope);
            Some(count - self.min(count, &first))
        } else {
            None
        }
    }

    /// `(start, divisor, remainder)`, if `value` has the quotient of `start + counter` and a steady divisor.
    fn division(&self, value: &Poly, counter: Atom) -> Option<(Poly, Poly, Poly)> {
        let quotient = value.atoms().find(|atom| *atom != counter && self.atoms.atom_depends(*atom, counter))?;
        let Definition { kind, operands, .. } = self.atoms.definition(quotient);
        let (Kind::Floor | Kind::Ceiling, [operand, divisor]) = (kind, &operands[..]) else { return None };
        // `floor` writes `(n + 1) / 2` as `n.div_ceil(2)`.
        let dividend = if *kind == Kind::Floor { operand.clone() } else { operand + divisor - 1 };
        let (slope, start) = self.line(&dividend, counter)?;
        let is_steady = slope.constant() == Some(1) && !self.atoms.depends(divisor, counter);
        let is_defined = is_steady && self.shows(&(operand - Poly::from(counter))) && self.shows(&(divisor - 1));
        is_defined.then(|| (start, divisor.clone(), dividend - divisor * Poly::from(quotient)))
    }

    fn is_remainder(&self, value: &Poly, counter: Atom) -> bool {
        self.division(value, counter).is_some_and(|(.., remainder)| (value - remainder).is_zero())
    }

    /// In how many rounds `value` is 0, if that is where `(start + counter) % divisor` has one of its values.
    fn count_multiples(&mut self, value: &Poly, counter: Atom, count: &Poly) -> Option<Poly> {
        let (start, divisor, remainder) = self.division(value, counter)?;
        let wanted =
            [&remainder - value, &remainder + value].into_iter().find(|it| !self.atoms.depends(it, counter))?;
        if !self.shows(&wanted) || !self.shows(&(&divisor - &wanted - 1)) {
            return None;
        }
        let start = if wanted.is_zero() { start } else { start + &divisor - wanted };
        Some(self.ceiling(&(&start + count), &divisor) - self.ceiling(&start, &divisor))
    }

    /// A sum with no closed form. Two are the same atom if they add up the same thing as often.
    fn open_sum(&mut self, each: Monomial, counter: Atom, count: &Poly) -> Poly {
        let each = Poly::term(each, 1);
        let depth = |atom| if let Kind::SumCounter(depth) = self.atoms.definition(atom).kind { depth + 1 } else { 0 };
        let depth = self.atoms.within([&each]).into_iter().map(depth).fold(0, usize::max);
        let bound = Definition { kind: Kind::SumCounter(depth), operands: Vec::new(), range: UNBOUNDED };
        let Some(bound) = self.atoms.atom(bound) else { return Poly::LOST };
        let each = Scope { atoms: self.atoms, facts: &[] }.substitute(&each, counter, &bound.into());
        self.atoms.define(Kind::Sum(bound), vec![count.clone(), each], UNBOUNDED)
    }
}
