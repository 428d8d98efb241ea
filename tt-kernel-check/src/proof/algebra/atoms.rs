//! What each atom stands for.
//!
//! Every atom is defined for all values of its operands, and is never negative. So what the solver knows about one is
//! true wherever it turns up, even outside the branch that computed it.

use std::cell::Cell;
use std::collections::HashMap;

use tt_kernel_ir::ir::{Axis, Fact};
use tt_kernel_ir::scalar::{BinOp, Ty, UnOp, Word};

use super::{Atom, Poly};

/// Something that a launch decides. It is the same for all kernels of a core.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// A word of an argument or a symbol.
    Word(String, usize),
    Fact(String, Fact),
    Core(Axis),
    Banks,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Input(Input),
    /// An input that is at least 1.
    Size(Input),
    /// The round of a loop, or what a variable holds when a round starts.
    Variable(usize),
    /// The counter of a sum, by how many sums lie inside that one.
    SumCounter(usize),
    /// Anything at all. Its operands are the rounds of the loops around it.
    Unknown(usize),
    /// `max(a, 0)`.
    Positive,
    /// Whether `a >= 0`.
    IsNatural,
    /// Whether `a == 0`.
    IsZero,
    /// `a / b`, rounded down. It is 0 if `a < 0` or `b < 1`.
    Floor,
    /// The same, rounded up.
    Ceiling,
    /// The sum of `b`, with the counter going through `0..a`. It is 0 where that would be negative.
    Sum(Atom),
    Unary(UnOp, Ty),
    Binary(BinOp, Ty),
    Cast(Ty, Ty),
    /// Item `a` of the other operands.
    Element,
}

/// The least and the greatest of some values.
pub(crate) type Range = (Word, Word);

/// For what the solver knows by its definition.
pub(crate) const UNBOUNDED: Range = (0, Word::MAX);
pub(crate) const FLAG: Range = (0, 1);

pub(crate) fn range_of(ty: Ty) -> Range {
    match ty {
        Ty::F32 | Ty::F64 => Ty::U64.limits(),
        Ty::Resource | Ty::Unknown | Ty::Inferring(_) => (Ty::I64.limits().0, Ty::U64.limits().1),
        _ => ty.limits(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Definition {
    pub(crate) kind: Kind,
    pub(crate) operands: Vec<Poly>,
    /// The atom is the value less the least of these.
    pub(crate) range: Range,
}

struct Entry {
    definition: Definition,
    /// The variables and counters that it depends on.
    variables: Vec<Atom>,
    /// A bit for each atom without operands that it depends on. Several share a bit.
    roots: u128,
}

/// The atoms of one proof, and its budget.
pub(crate) struct Atoms {
    entries: Vec<Entry>,
    known: HashMap<Definition, Atom>,
    steps: Cell<u64>,
}

impl Atoms {
    pub(crate) fn new(steps: u64) -> Self {
        Self { entries: Vec::new(), known: HashMap::new(), steps: Cell::new(steps) }
    }

    /// Takes `steps` from the budget, and says whether any is left.
    pub(crate) fn spend(&self, steps: usize) -> bool {
        self.steps.set(self.steps.get().saturating_sub(steps as u64));
        self.steps.get() > 0
    }

    pub(crate) fn steps(&self) -> u64 {
        self.steps.get()
    }

    pub(crate) fn grant(&self, steps: u64) {
        self.steps.set(steps);
    }

    pub(crate) fn definition(&self, atom: Atom) -> &Definition {
        &self.entries[atom.index()].definition
    }

    /// The value with this definition.
    pub(crate) fn define(&mut self, kind: Kind, operands: Vec<Poly>, range: Range) -> Poly {
        match self.atom(Definition { kind, operands, range }) {
            Some(atom) if range.0 == 0 => atom.into(),
            Some(atom) => Poly::from(atom) + range.0,
            None => Poly::LOST,
        }
    }

    /// A variable that is like no other, unless there are too many atoms.
    pub(crate) fn variable(&mut self, range: Range) -> Option<Atom> {
        self.atom(Definition { kind: Kind::Variable(self.entries.len()), operands: Vec::new(), range })
    }

    /// A value that is like no other, and may differ in each round of the loops that `rounds` count.
    pub(crate) fn unknown(&mut self, rounds: &[Atom], range: Range) -> Poly {
        self.define(Kind::Unknown(self.entries.len()), rounds.iter().map(|round| Poly::from(*round)).collect(), range)
    }

    pub(super) fn atom(&mut self, definition: Definition) -> Option<Atom> {
        self.spend(10 + definition.operands.len());
        if definition.operands.iter().any(Poly::is_lost) {
            return None;
        } else if let Some(atom) = self.known.get(&definition) {
            return Some(*atom);
        }
        let atom = Atom::new(self.entries.len(), definition.range == FLAG)?;
        let mut variables: Vec<_> = definition.operands.iter().flat_map(|operand| self.variables(operand)).collect();
        let mut roots = definition.operands.iter().fold(0, |roots, operand| roots | self.roots(operand));
        match definition.kind {
            Kind::Variable(_) | Kind::SumCounter(_) => variables.push(atom),
            Kind::Sum(counter) => variables.retain(|variable| *variable != counter),
            _ => {}
        }
        if definition.operands.is_empty() {
            roots = 1 << (atom.index() as u32 % u128::BITS);
        }
        variables.sort_unstable();
        variables.dedup();
        self.known.insert(definition.clone(), atom);
        self.entries.push(Entry { definition, variables, roots });
        Some(atom)
    }

    /// The variables and counters that `poly` depends on, some more than once.
    pub(crate) fn variables<'a>(&'a self, poly: &'a Poly) -> impl Iterator<Item = Atom> + 'a {
        poly.atoms().flat_map(|atom| self.entries[atom.index()].variables.iter().copied())
    }

    pub(crate) fn atom_depends(&self, atom: Atom, variable: Atom) -> bool {
        self.entries[atom.index()].variables.contains(&variable)
    }

    /// Whether `poly` depends on a variable or a counter.
    pub(crate) fn depends(&self, poly: &Poly, variable: Atom) -> bool {
        poly.atoms().any(|atom| self.atom_depends(atom, variable))
    }

    /// Two polynomials that share no bit of this depend on different things.
    pub(crate) fn roots(&self, poly: &Poly) -> u128 {
        let mut roots = 0;
        for term in poly.terms() {
            for atom in term.monomial {
                roots |= self.entries[atom.index()].roots;
            }
        }
        roots
    }

    /// Facts that hold exactly where `condition` does, as plain as they can be.
    pub(crate) fn facts_of(&self, condition: &Poly) -> Vec<Poly> {
        let comparison = |flag: Atom| match self.definition(flag) {
            Definition { kind: kind @ (Kind::IsNatural | Kind::IsZero), operands, .. } => Some((kind, &operands[0])),
            _ => None,
        };
        let mut facts = Vec::new();
        let mut rest = condition.clone();
        for flag in condition.atoms().filter(|atom| atom.is_flag()) {
            if !rest.contains(flag) {
                continue;
            }
            let [if_true, if_false] = [1, 0].map(|bit| rest.replace(flag, &bit.into()));
            match (if_true.is_zero(), if_false.is_zero(), comparison(flag)) {
                (false, true, Some((Kind::IsNatural, value))) => facts.push(value.clone()),
                (false, true, Some((_, value))) => facts.extend([value.clone(), -value]),
                (false, true, None) => facts.push(Poly::from(flag) - 1),
                (true, false, Some((Kind::IsNatural, value))) => facts.push(value.denied()),
                (true, false, Some((_, value))) if value.is_plainly_natural() => facts.push(value - 1),
                (true, false, _) => facts.push(-&Poly::from(flag)),
                _ => continue,
            }
            rest = if if_false.is_zero() { if_true } else { if_false };
        }
        facts.push(rest - 1);
        facts.retain(|fact| !fact.is_plainly_natural());
        facts
    }

    /// The atoms of `polys` and of their definitions, each once, the outermost first.
    pub(crate) fn within<'a>(&self, polys: impl IntoIterator<Item = &'a Poly>) -> Vec<Atom> {
        let mut is_found = vec![false; self.entries.len()];
        let mut is_new = |atom: &Atom| !std::mem::replace(&mut is_found[atom.index()], true);
        let mut found: Vec<_> = polys.into_iter().flat_map(Poly::atoms).filter(&mut is_new).collect();
        let mut next = 0;
        while let Some(atom) = found.get(next) {
            found.extend(self.definition(*atom).operands.iter().flat_map(Poly::atoms).filter(&mut is_new));
            next += 1;
        }
        found
    }
}
