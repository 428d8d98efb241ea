//! Builds values in the simplest form that some facts allow.

use std::collections::HashMap;

use super::atoms::{FLAG, UNBOUNDED};
use super::solver::{Effort, refutes};
use super::{Atom, Atoms, Definition, Kind, Poly};

/// A function of this many flags and nothing else is written out for each of their values.
const MAX_FLAGS: usize = 4;

/// A place in a program. Each value that it gives is right wherever its facts hold.
pub(crate) struct Scope<'a> {
    pub(crate) atoms: &'a mut Atoms,
    /// Polynomials that are at least 0.
    pub(crate) facts: &'a [Poly],
}

impl Scope<'_> {
    /// Whether `rows` cannot all be at least 0.
    pub(crate) fn refutes(&self, rows: &[Poly]) -> bool {
        refutes(self.atoms, rows, self.facts, Effort::Full)
    }

    /// Whether `value` is 0 wherever `rows` are at least 0.
    pub(crate) fn shows_zero(&self, value: &Poly, rows: &[Poly]) -> bool {
        value.is_zero() || [value - 1, value.denied()].into_iter().all(|other| self.refutes(&[&[other], rows].concat()))
    }

    /// Whether a quick look shows `value >= 0`.
    pub(crate) fn shows(&self, value: &Poly) -> bool {
        if value.is_plainly_natural() {
            return true;
        } else if value.is_lost() || value.is_plainly_negative() {
            return false;
        }
        self.facts.contains(value) || refutes(self.atoms, &[value.denied()], self.facts, Effort::Quick)
    }

    /// Applies `build` to each value that `value` can have, if it has only a few flags.
    fn by_flags(&mut self, value: &Poly, build: fn(&mut Self, &Poly) -> Poly) -> Option<Poly> {
        let mut flags: Vec<_> = value.atoms().map(|atom| atom.is_flag().then_some(atom)).collect::<Option<_>>()?;
        flags.sort_unstable();
        flags.dedup();
        let flag = *flags.first().filter(|_| flags.len() <= MAX_FLAGS)?;
        let [then, otherwise] = [1, 0].map(|bit| build(self, &value.replace(flag, &bit.into())));
        Some(Poly::from(flag).select(&then, &otherwise))
    }

    /// `max(value, 0)`.
    pub(crate) fn positive(&mut self, value: &Poly) -> Poly {
        if let Some(known) = self.by_flags(value, Self::positive) {
            return known;
        } else if self.shows(value) || value.is_lost() {
            return value.clone();
        } else if self.shows(&-value) {
            return 0.into();
        }
        let common = Poly::common_term(value.terms());
        let rest = Poly::cancel(value.terms(), common, 0);
        self.atoms.define(Kind::Positive, vec![rest], UNBOUNDED).times(common.monomial, common.factor)
    }

    pub(crate) fn min(&mut self, a: &Poly, b: &Poly) -> Poly {
        // One form for both orders. The steadier operand stands outside, where it shows the size of a full block.
        let rank = |poly: &Poly| (self.atoms.variables(poly).max(), poly.terms().first().map(|term| term.monomial));
        let (a, b) = if rank(a) <= rank(b) { (a, b) } else { (b, a) };
        a - self.positive(&(a - b))
    }

    pub(crate) fn max(&mut self, a: &Poly, b: &Poly) -> Poly {
        a + b - self.min(a, b)
    }

    /// Whether `value >= 0`.
    pub(crate) fn is_natural(&mut self, value: &Poly) -> Poly {
        if let Some(known) = self.by_flags(value, Self::is_natural) {
            known
        } else if self.shows(value) {
            1.into()
        } else if self.shows(&value.denied()) {
            0.into()
        } else {
            self.atoms.define(Kind::IsNatural, vec![value.clone().tightened()], FLAG)
        }
    }

    /// Whether `value == 0`.
    pub(crate) fn is_zero(&mut self, value: &Poly) -> Poly {
        if let Some(constant) = value.constant() {
            return Poly::from(i128::from(constant == 0));
        } else if let Some(known) = self.by_flags(value, Self::is_zero) {
            return known;
        }
        let Some(first) = value.terms().first() else { return Poly::LOST };
        let mut common = Poly::common_term(value.terms());
        common.factor *= first.factor.signum();
        let value = Poly::cancel(value.terms(), common, 0).times(common.monomial, 1);
        if self.shows(&(&value - 1)) || self.shows(&value.denied()) {
            0.into()
        } else if self.shows(&-&value) && self.shows(&value) {
            1.into()
        } else {
            self.atoms.define(Kind::IsZero, vec![value], FLAG)
        }
    }

    pub(crate) fn floor(&mut self, dividend: &Poly, divisor: &Poly) -> Poly {
        self.quotient(Kind::Floor, dividend, divisor)
    }

    pub(crate) fn ceiling(&mut self, dividend: &Poly, divisor: &Poly) -> Poly {
        self.quotient(Kind::Ceiling, dividend, divisor)
    }

    pub(crate) fn remainder(&mut self, dividend: &Poly, divisor: &Poly) -> Poly {
        dividend - divisor * self.floor(dividend, divisor)
    }

    fn quotient(&mut self, kind: Kind, dividend: &Poly, divisor: &Poly) -> Poly {
        if let (Some(a @ 0..), Some(b @ 1..)) = (dividend.constant(), divisor.constant()) {
            return Poly::from(if kind == Kind::Floor { a / b } else { (a + b - 1) / b });
        } else if dividend.is_zero() {
            return 0.into();
        } else if !self.shows(&(divisor - 1)) {
            return self.atoms.define(kind, vec![dividend.clone(), divisor.clone()], UNBOUNDED);
        }
        // `(n + 31) / 32` is `n.div_ceil(32)`.
        let unrounded = dividend - divisor + 1;
        if kind == Kind::Floor && divisor.constant() != Some(1) && unrounded.is_plainly_natural() {
            return self.ceiling(&unrounded, divisor);
        }
        let (whole, rest) = dividend.divide(divisor);
        if !whole.is_zero() && rest.is_plainly_natural() && self.shows(dividend) {
            return whole + self.quotient(kind, &rest, divisor);
        }
        self.atoms.define(kind, vec![dividend.clone(), divisor.clone()], UNBOUNDED)
    }

    /// `poly` with `value` for the variable, at any depth. What depends on the variable is simplified again.
    pub(crate) fn substitute(&mut self, poly: &Poly, variable: Atom, value: &Poly) -> Poly {
        self.rebuild(poly, variable, &mut HashMap::from([(variable, value.clone())]))
    }

    fn rebuild(&mut self, poly: &Poly, variable: Atom, done: &mut HashMap<Atom, Poly>) -> Poly {
        if !self.atoms.depends(poly, variable) {
            return poly.clone();
        }
        let mut sum = Poly::from(0);
        for term in poly.terms() {
            if !self.atoms.spend(8) {
                return Poly::LOST;
            }
            let mut product = Poly::from(term.factor);
            for atom in term.monomial {
                let depends = self.atoms.atom_depends(atom, variable);
                product = product * if depends { self.rebuild_atom(atom, variable, done) } else { atom.into() };
            }
            sum = sum + product;
        }
        sum
    }

    fn rebuild_atom(&mut self, atom: Atom, variable: Atom, done: &mut HashMap<Atom, Poly>) -> Poly {
        if let Some(known) = done.get(&atom) {
            return known.clone();
        }
        let Definition { kind, operands, range } = self.atoms.definition(atom).clone();
        let operands: Vec<_> = operands.iter().map(|operand| self.rebuild(operand, variable, done)).collect();
        let rebuilt = match (kind, &operands[..]) {
            (Kind::Positive, [a]) => self.positive(a),
            (Kind::IsNatural, [a]) => self.is_natural(a),
            (Kind::IsZero, [a]) => self.is_zero(a),
            (kind @ (Kind::Floor | Kind::Ceiling), [a, b]) => self.quotient(kind, a, b),
            (Kind::Sum(_), [count, _]) if count.is_zero() => 0.into(),
            (kind, _) => self.atoms.define(kind, operands, range) - range.0,
        };
        done.insert(atom, rebuilt.clone());
        rebuilt
    }
}
