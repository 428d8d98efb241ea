//! Shows that some inequalities cannot all hold. It is sound, and may fail to show what is true.
//!
//! # The algorithm
//!
//! 1. Take the *rows* one by one: polynomials that are claimed to be at least 0. Tighten each to integers, cancel a
//!    common factor, and solve it for an atom if an opposite row makes it an equation.
//! 2. An atom with a definition has *alternatives*, of which one holds: `max(p, 0)` is `p` or 0. Drop those that a row
//!    rules out, and take an alternative that is left alone.
//! 3. Eliminate the monomials as if they were independent, and then again with products of rows.
//! 4. If no contradiction has shown, try each alternative of one atom in turn.

use std::collections::VecDeque;
use std::rc::Rc;

use tt_kernel_ir::scalar::Word;

use super::linear::{self, Contradiction, is_multiple};
use super::{Atom, Atoms, Definition, Kind, Monomial, Poly, Term};

/// The greatest value of an atom is a row if it is at most this, or near a constant of the question.
const SMALL_LIMIT: Word = 64;
/// No one question may use more of the budget.
const QUESTION_STEPS: u64 = 25_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// Without step 4, for the many questions that only simplify a value.
    Quick,
    Full,
}

/// Whether `rows` cannot all be at least 0, given that `facts` are.
pub(crate) fn refutes(atoms: &Atoms, rows: &[Poly], facts: &[Poly], effort: Effort) -> bool {
    if rows.iter().any(Poly::is_plainly_negative) {
        return true;
    }
    let largest = rows.iter().map(|row| row.parts().1.abs()).fold(SMALL_LIMIT, Word::max);
    let pending = rows.iter().cloned().chain(related(atoms, rows, facts)).collect();
    let case = Case { pending, limit: 2 * largest, ..Case::default() };
    let spare = atoms.steps().saturating_sub(QUESTION_STEPS);
    atoms.grant(atoms.steps() - spare);
    let is_refuted = case.refute(atoms, effort, true).is_err();
    atoms.grant(atoms.steps() + spare);
    is_refuted
}

/// The facts that share a variable with `rows`, or with such a fact.
fn related(atoms: &Atoms, rows: &[Poly], facts: &[Poly]) -> Vec<Poly> {
    let mut roots = rows.iter().fold(0, |roots, row| roots | atoms.roots(row));
    let mut others: Vec<_> = facts.iter().rev().map(|fact| (fact, atoms.roots(fact))).collect();
    let mut found = Vec::new();
    atoms.spend(2 * facts.len());
    for _ in 0..2 {
        let wanted = roots;
        for (fact, own) in others.extract_if(.., |(_, own)| *own & wanted != 0) {
            roots |= own;
            found.push(fact.clone());
        }
    }
    found
}

/// Whether the sum of two rows is plainly negative.
fn exclude_each_other(a: &Poly, b: &Poly) -> bool {
    fn outweighs(terms: &[Term], other: &Poly) -> bool {
        let mut at = 0;
        while at < terms.len() && (terms[at].factor < 0 || terms[at].factor + other.factor_of(terms[at].monomial) <= 0)
        {
            at += 1;
        }
        at == terms.len()
    }
    let (a_terms, a_constant) = a.parts();
    let (b_terms, b_constant) = b.parts();
    a_constant + b_constant < 0 && outweighs(a_terms, b) && outweighs(b_terms, a)
}

type Alternative = Rc<[Poly]>;

#[derive(Clone, Default)]
struct Case {
    pending: VecDeque<Poly>,
    rows: Vec<Poly>,
    /// The atoms that equations have removed, in order.
    solved: Vec<(Atom, Poly)>,
    seen: Vec<Atom>,
    /// The alternatives that are left, of each atom that has several.
    choices: Vec<Vec<Alternative>>,
    limit: Word,
}

impl Case {
    fn refute(mut self, atoms: &Atoms, effort: Effort, is_first: bool) -> Result<(), Contradiction> {
        self.settle(atoms)?;
        linear::eliminate(atoms, self.rows.clone())?;
        if is_first || self.choices.is_empty() {
            let products = linear::products(atoms, &self.rows);
            if !products.is_empty() {
                linear::eliminate(atoms, [&self.rows[..], &products].concat())?;
            }
        }
        if effort == Effort::Quick || self.choices.is_empty() || !atoms.spend(20) {
            return Ok(());
        }
        for alternative in self.choices.remove(0) {
            let mut case = self.clone();
            case.pending.extend(alternative.iter().cloned());
            if case.refute(atoms, effort, false).is_ok() {
                return Ok(());
            }
        }
        Err(Contradiction)
    }

    fn settle(&mut self, atoms: &Atoms) -> Result<(), Contradiction> {
        while !self.pending.is_empty() {
            while let Some(row) = self.pending.pop_front() {
                if !atoms.spend(8 + self.rows.len() / 2) {
                    return Ok(());
                }
                self.take(atoms, &row)?;
            }
            for mut alternatives in std::mem::take(&mut self.choices) {
                alternatives.retain(|rows| !rows.iter().any(|row| self.rules_out(atoms, row)));
                match &alternatives[..] {
                    [] => return Err(Contradiction),
                    [only] => self.pending.extend(only.iter().cloned()),
                    _ => self.choices.push(alternatives),
                }
            }
        }
        Ok(())
    }

    /// A row in the atoms that are left.
    fn restate(&self, row: &Poly) -> Poly {
        let mut row = row.clone();
        for (atom, value) in &self.solved {
            if row.contains(*atom) {
                row = row.replace(*atom, value);
            }
        }
        row.tightened()
    }

    fn rules_out(&self, atoms: &Atoms, row: &Poly) -> bool {
        atoms.spend(2 + (self.rows.len() + self.solved.len()) / 3);
        let row = self.restate(row);
        row.is_plainly_negative() || !row.is_lost() && self.rows.iter().any(|known| exclude_each_other(&row, known))
    }

    /// The sum of `row` and the known row with the opposite terms.
    fn slack(&self, row: &Poly) -> Option<Word> {
        let (terms, constant) = row.parts();
        for known in &self.rows {
            let (known_terms, known_constant) = known.parts();
            if is_multiple(terms, -1, known_terms) {
                return Some(constant + known_constant);
            }
        }
        None
    }

    fn take(&mut self, atoms: &Atoms, row: &Poly) -> Result<(), Contradiction> {
        for atom in row.atoms() {
            if !self.seen.contains(&atom) {
                self.seen.push(atom);
                self.learn(atom, atoms.definition(atom));
            }
        }
        let row = self.restate(row);
        if row.is_lost() || row.is_plainly_natural() {
            return Ok(());
        } else if row.is_plainly_negative() {
            return Err(Contradiction);
        }
        let (terms, constant) = row.parts();
        if let Some(at) = self.rows.iter().position(|known| is_multiple(terms, 1, known.parts().0)) {
            if self.rows[at].parts().1 <= constant {
                return Ok(());
            }
            self.rows.remove(at);
        }
        let is_equation = match self.slack(&row) {
            Some(..0) => return Err(Contradiction),
            slack => slack == Some(0) || constant == 0 && terms.iter().all(|term| term.factor < 0),
        };
        if is_equation && self.solve(&row) {
            self.pending.push_front(row);
            return Ok(());
        }
        let is_cancelled = constant < 0 && self.cancel(terms);
        if !is_cancelled || constant < -1 {
            self.rows.push(row);
        }
        Ok(())
    }

    /// Draws the consequences of `terms` adding up to at least 1. Returns whether those say it all.
    fn cancel(&mut self, terms: &[Term]) -> bool {
        let mut gains = terms.iter().filter(|term| term.factor > 0).map(|term| term.monomial);
        let first = gains.next().expect("the row is not plainly negative");
        if terms.len() == 1 && !first.is_product() {
            return false;
        }
        // Were an atom of all the positive terms 0, the sum could not be positive.
        self.pending.extend(gains.fold(first, Monomial::common).map(|atom| Poly::from(atom) - 1));
        let common = Poly::common_term(terms);
        if !common.monomial.is_one() {
            self.pending.push_back(Poly::cancel(terms, common, -1));
        }
        !common.monomial.is_one()
    }

    /// Removes an atom by the equation `row == 0`, if it can be solved for one.
    fn solve(&mut self, row: &Poly) -> bool {
        let is_sum_of_zeros = row.terms().iter().all(|term| term.factor < 0);
        let lone = row.parts().0.iter().filter(|term| !term.monomial.is_product());
        let solutions: Vec<_> = lone
            .filter_map(|&Term { mut monomial, factor }| {
                let atom = monomial.next()?;
                let value = if is_sum_of_zeros { Poly::from(0) } else { Poly::from(atom) - row * factor };
                (!value.contains(atom) && !value.is_lost()).then_some((atom, value))
            })
            .collect();
        // A value with no negative term keeps the other rows' signs plain.
        let best = solutions.iter().find(|(_, value)| value.is_plainly_natural()).or(solutions.first());
        let Some((atom, value)) = best.cloned() else { return false };
        self.pending.extend(self.rows.extract_if(.., |known| known.contains(atom)));
        self.pending.push_back(value.clone());
        self.solved.push((atom, value));
        true
    }

    /// Adds what the definition of an atom says about it.
    fn learn(&mut self, atom: Atom, Definition { kind, operands, range }: &Definition) {
        let this = Poly::from(atom);
        let greatest = range.1 - range.0;
        if greatest <= self.limit {
            self.pending.push_back(Poly::from(greatest) - &this);
        }
        let zero = -&this;
        let alternatives: Vec<Alternative> = match (kind, &operands[..]) {
            (Kind::Positive, [a]) => {
                self.pending.push_back(&this - a);
                vec![[a - 1, a - &this, &this - 1].into(), [-a, zero].into()]
            }
            (Kind::IsNatural, [a]) => vec![[this - 1, a.clone()].into(), [zero, a.denied()].into()],
            (Kind::IsZero, [a]) => {
                vec![[this - 1, a.clone(), -a].into(), [zero.clone(), a - 1].into(), [zero, a.denied()].into()]
            }
            (Kind::Floor | Kind::Ceiling, [a, b]) => {
                let rest = if *kind == Kind::Floor { a - b * &this } else { b * &this - a };
                let usual = [b - 1, a.clone(), b - &rest - 1, rest];
                vec![usual.into(), [-b, zero.clone()].into(), [a.denied(), zero].into()]
            }
            (Kind::Size(_), _) => return self.pending.push_back(this - 1),
            _ if atom.is_flag() => vec![[this - 1].into(), [zero].into()],
            _ => return,
        };
        self.choices.push(alternatives);
    }
}
