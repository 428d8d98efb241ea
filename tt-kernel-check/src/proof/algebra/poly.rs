//! Polynomials with integer coefficients, over atoms that are never negative.
//!
//! Macros run unoptimised, so the hot loops here use plain indices.

use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use tt_kernel_ir::scalar::Word;

/// A polynomial with more terms is lost.
const MAX_TERMS: usize = 96;
const ATOM_BITS: u32 = u16::BITS;
const FIRST_ATOM_SHIFT: u32 = u128::BITS - ATOM_BITS;

/// An integer that is at least 0. Its lowest bit says that it is a flag: 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Atom(u16);

impl Atom {
    pub(super) fn new(index: usize, is_flag: bool) -> Option<Self> {
        u16::try_from(2 * (index + 1) + usize::from(is_flag)).ok().map(Self)
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize / 2 - 1
    }

    pub(crate) fn is_flag(self) -> bool {
        self.0 % 2 == 1
    }
}

/// A product of up to eight atoms, packed with the greatest first. Comparing the bits gives the lexical order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Monomial(u128);

impl Iterator for Monomial {
    type Item = Atom;

    fn next(&mut self) -> Option<Atom> {
        if self.0 == 0 {
            return None;
        }
        let first = Atom((self.0 >> FIRST_ATOM_SHIFT) as u16);
        self.0 <<= ATOM_BITS;
        Some(first)
    }
}

impl Monomial {
    pub(crate) const ONE: Self = Self(0);

    pub(crate) fn of(atom: Atom) -> Self {
        Self(u128::from(atom.0) << FIRST_ATOM_SHIFT)
    }

    pub(crate) fn is_one(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn is_product(self) -> bool {
        self.0 << ATOM_BITS != 0
    }

    pub(crate) fn contains(self, atom: Atom) -> bool {
        let mut rest = self.0;
        while rest != 0 && (rest >> FIRST_ATOM_SHIFT) as u16 != atom.0 {
            rest <<= ATOM_BITS;
        }
        rest != 0
    }

    /// Walks both in step. `copies` says how often to keep an atom that the first has, the second has, or both have.
    fn merge(self, other: Self, copies: fn(Atom, bool, bool) -> u32) -> Option<Self> {
        let mut left = self.0;
        let mut right = other.0;
        let mut merged = 0;
        let mut used = 0;
        while left != 0 || right != 0 {
            let first = left >> FIRST_ATOM_SHIFT;
            let second = right >> FIRST_ATOM_SHIFT;
            let atom = if first > second { first } else { second };
            let mut kept = copies(Atom(atom as u16), first == atom, second == atom);
            while kept > 0 {
                if used == u128::BITS {
                    return None;
                }
                merged |= atom << (FIRST_ATOM_SHIFT - used);
                used += ATOM_BITS;
                kept -= 1;
            }
            left <<= if first == atom { ATOM_BITS } else { 0 };
            right <<= if second == atom { ATOM_BITS } else { 0 };
        }
        Some(Self(merged))
    }

    /// The product, unless it has too many atoms. A flag is its own square.
    pub(crate) fn times(self, other: Self) -> Option<Self> {
        if self.0 == 0 || other.0 == 0 {
            return Some(Self(self.0 | other.0));
        }
        self.merge(other, |atom, first, second| if first && second && !atom.is_flag() { 2 } else { 1 })
    }

    /// The greatest common divisor.
    pub(crate) fn common(self, other: Self) -> Self {
        self.merge(other, |_, first, second| (first && second) as u32).expect("a divisor has no more atoms")
    }

    /// The quotient, if `divisor` divides this.
    pub(crate) fn over(self, divisor: Self) -> Option<Self> {
        match divisor.0 {
            0 => Some(self),
            bits if bits > self.0 || self.common(divisor).0 != bits => None,
            _ => self.merge(divisor, |_, first, second| (first && !second) as u32),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) monomial: Monomial,
    pub(crate) factor: Word,
}

/// A sum of terms, the greatest monomial first.
///
/// One that has outgrown its limits is *lost*. All arithmetic on it gives a lost one, and no question about it gets a yes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Poly(Option<Rc<[Term]>>);

impl Hash for Poly {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mut digest = 0_u128;
        for term in self.terms() {
            digest = digest.rotate_left(7) ^ term.monomial.0 ^ term.factor as u128;
        }
        hasher.write_u128(digest);
    }
}

impl From<Word> for Poly {
    fn from(constant: Word) -> Self {
        Self::term(Monomial::ONE, constant)
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Self::term(Monomial::of(atom), 1)
    }
}

impl Poly {
    pub(crate) const LOST: Self = Self(None);

    pub(crate) fn term(monomial: Monomial, factor: Word) -> Self {
        Self(Some(if factor == 0 { Rc::new([]) } else { Rc::new([Term { monomial, factor }]) }))
    }

    /// `terms` are in order, and none is 0.
    fn sorted(terms: Vec<Term>) -> Self {
        if terms.len() > MAX_TERMS { Self::LOST } else { Self(Some(terms.into())) }
    }

    /// Its terms. A lost one has none.
    pub(crate) fn terms(&self) -> &[Term] {
        match &self.0 {
            Some(terms) => terms,
            None => &[],
        }
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn is_zero(&self) -> bool {
        matches!(&self.0, Some(terms) if terms.is_empty())
    }

    /// Its value, if it has no atom.
    pub(crate) fn constant(&self) -> Option<Word> {
        match self.parts() {
            ([], constant) if !self.is_lost() => Some(constant),
            _ => None,
        }
    }

    /// The terms that have atoms, and the constant.
    pub(crate) fn parts(&self) -> (&[Term], Word) {
        match self.terms() {
            [rest @ .., Term { monomial: Monomial(0), factor }] => (rest, *factor),
            terms => (terms, 0),
        }
    }

    /// Whether its coefficients alone show that it is at least 0.
    pub(crate) fn is_plainly_natural(&self) -> bool {
        let terms = self.terms();
        let mut at = 0;
        while at < terms.len() && terms[at].factor > 0 {
            at += 1;
        }
        at == terms.len() && !self.is_lost()
    }

    /// Whether its coefficients alone show that it is below 0.
    pub(crate) fn is_plainly_negative(&self) -> bool {
        let (terms, constant) = self.parts();
        constant < 0 && terms.iter().all(|term| term.factor < 0)
    }

    /// Its own atoms, some more than once. Those in their definitions are left out.
    pub(crate) fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms().iter().flat_map(|term| term.monomial)
    }

    pub(crate) fn contains(&self, atom: Atom) -> bool {
        let terms = self.terms();
        let mut at = 0;
        while at < terms.len() && !terms[at].monomial.contains(atom) {
            at += 1;
        }
        at < terms.len()
    }

    /// The factor of the term with this monomial.
    pub(crate) fn factor_of(&self, monomial: Monomial) -> Word {
        let terms = self.terms();
        let mut at = 0;
        while at < terms.len() && terms[at].monomial.0 > monomial.0 {
            at += 1;
        }
        if at < terms.len() && terms[at].monomial.0 == monomial.0 { terms[at].factor } else { 0 }
    }

    /// `scale * self + other_scale * other`.
    pub(crate) fn combine(&self, scale: Word, other: &Self, other_scale: Word) -> Self {
        let (Some(left), Some(right)) = (&self.0, &other.0) else { return Self::LOST };
        let (left, right): (&[Term], &[Term]) = (left, right);
        let mut sum = Vec::with_capacity(left.len() + right.len());
        let mut i = 0;
        let mut j = 0;
        while i < left.len() || j < right.len() {
            let from_left = j == right.len() || i < left.len() && left[i].monomial.0 >= right[j].monomial.0;
            let from_right = i == left.len() || j < right.len() && right[j].monomial.0 >= left[i].monomial.0;
            let monomial = if from_left { left[i].monomial } else { right[j].monomial };
            let a = if from_left { product(left[i].factor, scale) } else { Some(0) };
            let b = if from_right { product(right[j].factor, other_scale) } else { Some(0) };
            let (Some(a), Some(b)) = (a, b) else { return Self::LOST };
            if a + b != 0 {
                sum.push(Term { monomial, factor: a + b });
            }
            i += from_left as usize;
            j += from_right as usize;
        }
        Self::sorted(sum)
    }

    /// The product with one term.
    pub(crate) fn times(&self, monomial: Monomial, factor: Word) -> Self {
        if self.is_lost() || monomial.is_one() && factor == 1 {
            return self.clone();
        }
        let mut terms: Vec<Term> = Vec::with_capacity(self.terms().len());
        for term in self.terms() {
            let (Some(monomial), Some(factor)) = (term.monomial.times(monomial), product(term.factor, factor)) else {
                return Self::LOST;
            };
            // Only the square of a flag disturbs the order.
            let mut at = terms.len();
            while at > 0 && terms[at - 1].monomial.0 < monomial.0 {
                at -= 1;
            }
            if at > 0 && terms[at - 1].monomial == monomial {
                terms[at - 1].factor += factor;
            } else {
                terms.insert(at, Term { monomial, factor });
            }
        }
        terms.retain(|term| term.factor != 0);
        Self::sorted(terms)
    }

    /// `(a, b)` such that this is `a * atom + b`, and `b` lacks the atom.
    pub(crate) fn split(&self, atom: Atom) -> (Self, Self) {
        if self.is_lost() {
            return (Self::LOST, Self::LOST);
        }
        let mut with = Vec::new();
        let mut without = Vec::new();
        for term in self.terms() {
            match term.monomial.over(Monomial::of(atom)) {
                Some(monomial) => with.push(Term { monomial, factor: term.factor }),
                None => without.push(*term),
            }
        }
        (Self::sorted(with), Self::sorted(without))
    }

    /// Replaces `atom` where it is one of this polynomial's own.
    pub(crate) fn replace(&self, atom: Atom, value: &Self) -> Self {
        if !self.contains(atom) {
            return self.clone();
        }
        let (with, without) = self.split(atom);
        if value.is_zero() { without } else { &with.replace(atom, value) * value + without }
    }

    /// `(quotient, rest)` such that this is `quotient * divisor + rest`, by long division.
    pub(crate) fn divide(&self, divisor: &Self) -> (Self, Self) {
        let mut quotient = Self::from(0);
        let mut rest = self.clone();
        let Some(&first) = divisor.terms().first() else { return (quotient, rest) };
        let step = |term: &Term| {
            let monomial = term.monomial.over(first.monomial).filter(|_| term.factor % first.factor == 0)?;
            Some(Self::term(monomial, term.factor / first.factor))
        };
        for _ in 0..MAX_TERMS {
            let Some(part) = rest.terms().iter().find_map(step) else { break };
            rest = rest - &part * divisor;
            quotient = quotient + part;
        }
        (quotient, rest)
    }

    /// The greatest term with a positive factor that divides all of `terms`. It is 1 if there are none.
    pub(crate) fn common_term(terms: &[Term]) -> Term {
        let Some(&first) = terms.first() else { return Term { monomial: Monomial::ONE, factor: 1 } };
        let mut common = Term { factor: first.factor.abs(), ..first };
        let mut at = 1;
        while at < terms.len() && (common.factor != 1 || !common.monomial.is_one()) {
            common.monomial = common.monomial.common(terms[at].monomial);
            common.factor = gcd(common.factor, terms[at].factor.abs());
            at += 1;
        }
        common
    }

    /// `terms / divisor + constant`, where `divisor` divides each term.
    pub(crate) fn cancel(terms: &[Term], divisor: Term, constant: Word) -> Self {
        let cancel = |term: &Term| Term {
            monomial: term.monomial.over(divisor.monomial).expect("it divides each term"),
            factor: term.factor / divisor.factor,
        };
        Self::sorted(terms.iter().map(cancel).collect()) + constant
    }

    /// The polynomial with the smallest factors that is at least 0 exactly where this one is.
    pub(crate) fn tightened(self) -> Self {
        let (terms, constant) = self.parts();
        let mut factor = 0;
        let mut at = 0;
        while at < terms.len() && factor != 1 {
            factor = gcd(terms[at].factor.abs(), factor);
            at += 1;
        }
        if factor <= 1 {
            return self;
        }
        Self::cancel(terms, Term { monomial: Monomial::ONE, factor }, constant.div_euclid(factor))
    }
}

/// Factors stay far below the limits of their type, so that sums of them need no check.
fn product(a: Word, b: Word) -> Option<Word> {
    const LIMIT: Word = 1 << 100;
    let product = match b {
        1 => a,
        -1 => -a,
        _ => a.checked_mul(b)?,
    };
    if -LIMIT < product && product < LIMIT { Some(product) } else { None }
}

fn gcd(mut a: Word, mut b: Word) -> Word {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

fn multiply(a: &Poly, b: &Poly) -> Poly {
    match b.terms() {
        _ if a.is_lost() || b.is_lost() => Poly::LOST,
        [only] => a.times(only.monomial, only.factor),
        terms => terms.iter().fold(Poly::from(0), |sum, term| sum + a.times(term.monomial, term.factor)),
    }
}

macro_rules! operator {
    ($trait:ident $method:ident $apply:expr) => {
        operator!(@for Poly, $trait $method $apply);
        operator!(@for &Poly, $trait $method $apply);
    };
    (@for $left:ty, $trait:ident $method:ident $apply:expr) => {
        impl $trait<&Poly> for $left {
            type Output = Poly;

            fn $method(self, other: &Poly) -> Poly {
                $apply(&self, other)
            }
        }

        impl $trait<Poly> for $left {
            type Output = Poly;

            fn $method(self, other: Poly) -> Poly {
                $apply(&self, &other)
            }
        }

        impl $trait<Word> for $left {
            type Output = Poly;

            fn $method(self, other: Word) -> Poly {
                $apply(&self, &Poly::from(other))
            }
        }
    };
}

operator!(Add add |a: &Poly, b: &Poly| a.combine(1, b, 1));
operator!(Sub sub |a: &Poly, b: &Poly| a.combine(1, b, -1));
operator!(Mul mul multiply);

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        self.times(Monomial::ONE, -1)
    }
}

impl Poly {
    /// For a condition, its opposite.
    pub(crate) fn not(&self) -> Self {
        Self::from(1) - self
    }

    /// What is at least 0 exactly where this is not.
    pub(crate) fn denied(&self) -> Self {
        Self::from(-1) - self
    }

    /// For a condition, `then` where it holds and `otherwise` elsewhere.
    pub(crate) fn select(&self, then: &Self, otherwise: &Self) -> Self {
        if then == otherwise { then.clone() } else { self * (then - otherwise) + otherwise }
    }
}
