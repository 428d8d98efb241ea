//! Holds the algebra to plain arithmetic, on seeded expressions and all their small inputs.

use fastrand::Rng;
use tt_kernel_ir::scalar::Word;

use super::{Atom, Atoms, Input, Kind, Poly, Rounds, Scope, UNBOUNDED, Valuation};

const NAMES: [&str; 3] = ["a", "b", "c"];
/// Each input and the counter go through `0..SIDE`.
const SIDE: Word = 5;

/// An expression, with the meaning that its atoms have for all operands.
enum Tree {
    Constant(Word),
    /// One of [`NAMES`], or after those the counter.
    Leaf(usize),
    Apply(u8, Box<[Tree; 2]>),
}

impl Tree {
    fn draw(random: &mut Rng, depth: u32, leaves: usize) -> Self {
        match random.u8(..8) {
            0 => Self::Constant(random.i128(0..5)),
            choice if depth == 0 || choice == 1 => Self::Leaf(random.usize(..leaves)),
            _ => Self::Apply(random.u8(..12), Box::new([(); 2].map(|()| Self::draw(random, depth - 1, leaves)))),
        }
    }

    fn value(&self, point: &[Word; 4]) -> Word {
        let (op, a, b) = match self {
            Self::Constant(value) => return *value,
            Self::Leaf(at) => return point[*at],
            Self::Apply(op, operands) => (op, operands[0].value(point), operands[1].value(point)),
        };
        let divide = |a: Word| if a < 0 || b < 1 { 0 } else { a / b };
        match op {
            0 | 1 => a + b,
            2 => a - b,
            3 | 4 => a * b,
            5 => a.min(b),
            6 => (a - b).max(0),
            7 => divide(a),
            8 => {
                if a < 0 {
                    0
                } else {
                    divide(a + b - 1)
                }
            }
            9 => a - b * divide(a),
            10 => (a >= b).into(),
            _ => (a == b).into(),
        }
    }

    fn poly(&self, scope: &mut Scope<'_>, counter: Atom) -> Poly {
        let (op, a, b) = match self {
            Self::Constant(value) => return (*value).into(),
            Self::Leaf(3) => return counter.into(),
            Self::Leaf(at) => {
                return scope.atoms.define(Kind::Input(Input::Word(NAMES[*at].into(), 0)), vec![], UNBOUNDED);
            }
            Self::Apply(op, operands) => (op, operands[0].poly(scope, counter), operands[1].poly(scope, counter)),
        };
        match op {
            0 | 1 => a + b,
            2 => a - b,
            3 | 4 => a * b,
            5 => scope.min(&a, &b),
            6 => scope.positive(&(a - b)),
            7 => scope.floor(&a, &b),
            8 => scope.ceiling(&a, &b),
            9 => scope.remainder(&a, &b),
            10 => scope.is_natural(&(a - b)),
            _ => scope.is_zero(&(a - b)),
        }
    }
}

fn points() -> impl Iterator<Item = [Word; 4]> {
    (0..SIDE.pow(3)).map(|number| [number % SIDE, number / SIDE % SIDE, number / SIDE / SIDE, 0])
}

fn value(atoms: &Atoms, poly: &Poly, counter: Atom, point: &[Word; 4]) -> Option<Word> {
    let input =
        |input: &Input| NAMES.iter().position(|name| *input == Input::Word((*name).into(), 0)).map(|at| point[at]);
    Valuation { atoms, input: &input, variables: vec![(counter, point[3])] }.of(poly)
}

fn new_atoms() -> (Atoms, Atom) {
    let mut atoms = Atoms::new(u64::MAX);
    let counter = atoms.variable(UNBOUNDED).unwrap();
    (atoms, counter)
}

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TT_EXPRESSIONS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn what_is_refuted_has_no_solution() {
    let mut refuted = 0;
    for seed in seeds(1500) {
        let mut random = Rng::with_seed(seed);
        let (mut atoms, counter) = new_atoms();
        let mut rows = Vec::new();
        let mut solutions: Vec<_> = points().collect();
        for _ in 0..3 {
            let tree = Tree::Apply(2, Box::new([(); 2].map(|()| Tree::draw(&mut random, 2, 3))));
            let poly = tree.poly(&mut Scope { atoms: &mut atoms, facts: &rows }, counter);
            for point in solutions.iter().step_by(7).filter(|_| !poly.is_lost()) {
                assert_eq!(value(&atoms, &poly, counter, point), Some(tree.value(point)), "seed {seed} at {point:?}");
            }
            let gap = random.i128(0..2);
            solutions.retain(|point| tree.value(point) >= gap);
            rows.push(poly - gap);
        }
        if (Scope { atoms: &mut atoms, facts: &[] }).refutes(&rows) {
            assert_eq!(solutions.first(), None, "seed {seed}");
            refuted += 1;
        }
    }
    assert!(refuted > seeds(1500).end / 4, "only {refuted} were refuted");
}

#[test]
fn sums_are_exact() {
    let mut compared = 0;
    for seed in seeds(500) {
        let mut random = Rng::with_seed(seed);
        let (mut atoms, counter) = new_atoms();
        let count = Tree::Apply(6, Box::new([Tree::draw(&mut random, 1, 3), Tree::draw(&mut random, 0, 3)]));
        let each = Tree::draw(&mut random, 3, 4);
        let count_poly = count.poly(&mut Scope { atoms: &mut atoms, facts: &[] }, counter);
        let facts = [&count_poly - Poly::from(counter) - 1];
        let each_poly = each.poly(&mut Scope { atoms: &mut atoms, facts: &facts }, counter);
        let rounds = Rounds { counter, count: &count_poly, facts: &facts };
        let sums = Scope { atoms: &mut atoms, facts: &[] }.sums(&rounds, &each_poly);
        for mut point in points().step_by(3).filter(|_| !sums.total.is_lost() && !sums.before.is_lost()) {
            let mut sum = 0;
            for round in 0..count.value(&point) {
                point[3] = round;
                assert_eq!(value(&atoms, &sums.before, counter, &point), Some(sum), "seed {seed} at {point:?}");
                sum += each.value(&point);
            }
            assert_eq!(value(&atoms, &sums.total, counter, &point), Some(sum), "seed {seed} at {point:?}");
            compared += 1;
        }
    }
    assert!(compared > 30 * seeds(500).end, "only {compared} sums were compared");
}
