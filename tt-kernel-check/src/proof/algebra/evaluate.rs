//! The value of a polynomial in one launch.

use tt_kernel_ir::scalar::Word;

use super::{Atom, Atoms, Definition, Input, Kind, Poly};

/// A sum with no closed form is added up only if it has at most this many rounds.
const MAX_ROUNDS: Word = 256;

pub(crate) struct Valuation<'a> {
    pub(crate) atoms: &'a Atoms,
    pub(crate) input: &'a dyn Fn(&Input) -> Option<Word>,
    /// A later value of a variable hides an earlier one.
    pub(crate) variables: Vec<(Atom, Word)>,
}

impl Valuation<'_> {
    /// The value, unless it needs something unknown or the budget is spent.
    pub(crate) fn of(&mut self, poly: &Poly) -> Option<Word> {
        if poly.is_lost() || !self.atoms.spend(1 + poly.terms().len() / 2) {
            return None;
        }
        let mut sum: Word = 0;
        for term in poly.terms() {
            let mut product = term.factor;
            for atom in term.monomial {
                product = product.checked_mul(self.atom(atom)?)?;
            }
            sum = sum.checked_add(product)?;
        }
        Some(sum)
    }

    fn atom(&mut self, atom: Atom) -> Option<Word> {
        let Definition { kind, operands, range } = self.atoms.definition(atom);
        let mut operand = |at: usize| self.of(&operands[at]);
        let value = match kind {
            Kind::Input(input) | Kind::Size(input) => (self.input)(input)?,
            Kind::Variable(_) | Kind::SumCounter(_) => self.variables.iter().rfind(|(known, _)| *known == atom)?.1,
            Kind::Unknown(_) => return None,
            Kind::Positive => operand(0)?.max(0),
            Kind::IsNatural => (operand(0)? >= 0).into(),
            Kind::IsZero => (operand(0)? == 0).into(),
            Kind::Floor | Kind::Ceiling => match (operand(0)?, operand(1)?) {
                (a @ 0.., b @ 1..) => a / b + Word::from(*kind == Kind::Ceiling && a % b != 0),
                _ => 0,
            },
            Kind::Sum(counter) => {
                let count = operand(0).filter(|count| *count <= MAX_ROUNDS)?;
                (0..count)
                    .try_fold(0, |sum: Word, round| {
                        self.variables.push((*counter, round));
                        let each = self.of(&operands[1]);
                        self.variables.pop();
                        sum.checked_add(each?)
                    })?
                    .max(0)
            }
            Kind::Unary(op, ty) => op.apply(*ty, of_type(*ty, operand(0)?)?).ok()?,
            Kind::Binary(op, ty) => op.apply(*ty, of_type(*ty, operand(0)?)?, of_type(*ty, operand(1)?)?).ok()?,
            Kind::Cast(from, to) => to.cast(*from, of_type(*from, operand(0)?)?),
            Kind::Element => {
                let index = usize::try_from(operand(0)?).ok()?;
                self.of(operands[1..].get(index)?)?
            }
        };
        (range.0..=range.1).contains(&value).then(|| value - range.0)
    }
}

/// Polynomials do not overflow, where the kernel would have.
fn of_type(ty: tt_kernel_ir::scalar::Ty, word: Word) -> Option<Word> {
    let (least, greatest) = super::range_of(ty);
    (least..=greatest).contains(&word).then_some(word)
}
