//! A `#[requires]` that tells the samples that fail from those that pass.

use std::collections::BTreeSet;

use tt_kernel_ir::scalar::{Ty, Word};

use super::needs::Need;
use super::space::{DimensionId, Measure, Sample, Space};

/// Conditions are built from at most this many inputs, and as many literals.
const MAX_QUANTITIES: usize = 8;
/// The same, for those with arithmetic.
const MAX_OPERANDS: usize = 5;
/// A requirement has at most this many conditions, besides those that rule out a count of 0.
const MAX_CONDITIONS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Simple {
    Input(DimensionId),
    Literal(Word),
}

#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Simple(Simple),
    Product(DimensionId, Simple),
    Sum(DimensionId, Simple),
    Blocks(DimensionId, Simple),
    Volume([DimensionId; 3]),
}

#[derive(Clone, Copy)]
enum Relation {
    Equals,
    MultipleOf,
    AtMost,
}

#[derive(Clone, Copy)]
struct Condition(Quantity, Relation, Quantity);

impl Simple {
    fn value(self, sample: &[Word]) -> Word {
        match self {
            Self::Input(at) => sample[at],
            Self::Literal(word) => word,
        }
    }

    /// An input of another type is cast to `ty`.
    fn show(self, space: &Space, ty: Ty) -> String {
        match self {
            Self::Input(at) if space.dimensions[at].ty != ty => format!("({} as {ty})", space.dimensions[at].label),
            Self::Input(at) => space.dimensions[at].label.clone(),
            Self::Literal(word) => word.to_string(),
        }
    }
}

impl Quantity {
    fn value(self, sample: &[Word]) -> Option<Word> {
        match self {
            Self::Simple(simple) => Some(simple.value(sample)),
            Self::Product(a, b) => sample[a].checked_mul(b.value(sample)),
            Self::Volume([a, b, c]) => sample[a].checked_mul(sample[b])?.checked_mul(sample[c]),
            Self::Sum(a, b) => Some(sample[a] + b.value(sample)),
            Self::Blocks(a, b) => (sample[a] + b.value(sample) - 1).checked_div(b.value(sample)),
        }
    }

    fn inputs(self) -> impl Iterator<Item = DimensionId> {
        let parts = match self {
            Self::Simple(only) => [only; 3],
            Self::Volume(sides) => sides.map(Simple::Input),
            Self::Product(a, b) | Self::Sum(a, b) | Self::Blocks(a, b) => [Simple::Input(a), b, b],
        };
        parts.into_iter().filter_map(|part| if let Simple::Input(at) = part { Some(at) } else { None })
    }

    fn show(self, space: &Space, ty: Ty) -> String {
        let label = |at: DimensionId| Simple::Input(at).show(space, ty);
        match self {
            Self::Simple(simple) => simple.show(space, ty),
            Self::Product(a, b) => format!("{} * {}", label(a), b.show(space, ty)),
            Self::Volume(sides) => sides.map(label).join(" * "),
            Self::Sum(a, b) => format!("{} + {}", label(a), b.show(space, ty)),
            Self::Blocks(a, b) => format!("{}.div_ceil({})", label(a), b.show(space, ty)),
        }
    }
}

impl Condition {
    fn holds(self, sample: &[Word]) -> bool {
        let (Some(a), Some(b)) = (self.0.value(sample), self.2.value(sample)) else { return false };
        match self.1 {
            Relation::Equals => a == b,
            Relation::MultipleOf => a.checked_rem(b) == Some(0),
            Relation::AtMost => a <= b,
        }
    }

    /// Whether it leaves a count only one of its values, which rules the argument out rather than describes it.
    fn pins(self, space: &Space, passed: &[&Sample]) -> bool {
        self.0.inputs().chain(self.2.inputs()).any(|at| {
            let left = passed.iter().filter(|sample| self.holds(sample)).map(|sample| sample[at]);
            let left: BTreeSet<_> = left.filter(|value| *value > 0).collect();
            left.len() < 2 && space.dimensions[at].measure == Measure::Count
        })
    }

    fn show(self, space: &Space) -> String {
        let types = self.0.inputs().chain(self.2.inputs()).map(|at| space.dimensions[at].ty);
        let ty = types.max_by_key(|ty| (ty.bits(), ty.is_signed(), *ty == Ty::U32)).unwrap_or(Ty::U32);
        let a = self.0.show(space, ty);
        let b = self.2.show(space, ty);
        match self {
            Self(Quantity::Simple(Simple::Input(at)), _, Quantity::Simple(Simple::Literal(value)))
                if space.dimensions[at].measure == Measure::Flag =>
            {
                match (a.strip_suffix(".is_some()"), value) {
                    (Some(option), 0) => format!("{option}.is_none()"),
                    (None, 0) => format!("!{a}"),
                    _ => a,
                }
            }
            Self(Quantity::Simple(Simple::Input(at)), Relation::AtMost, _)
                if space.dimensions[at].measure == Measure::Flag =>
            {
                format!("!{a} || {b}")
            }
            Self(Quantity::Sum(less, Simple::Literal(1)), Relation::AtMost, _) => {
                format!("{} < {b}", Simple::Input(less).show(space, ty))
            }
            Self(_, Relation::Equals, _) => format!("{a} == {b}"),
            Self(_, Relation::MultipleOf, Quantity::Simple(_)) => format!("{a} % {b} == 0"),
            Self(_, Relation::MultipleOf, _) => format!("{a} % ({b}) == 0"),
            Self(Quantity::Simple(Simple::Literal(_)), Relation::AtMost, _) => format!("{b} >= {a}"),
            Self(_, Relation::AtMost, _) => format!("{a} <= {b}"),
        }
    }
}

const RELATIONS: [Relation; 3] = [Relation::Equals, Relation::AtMost, Relation::MultipleOf];

/// The first flags and numbers among `inputs`, and those numbers with the first literals.
fn operands(
    space: &Space,
    inputs: &[DimensionId],
    literals: &[Word],
    most: usize,
) -> ([Vec<DimensionId>; 2], Vec<Simple>) {
    let (mut flags, mut numbers): (Vec<_>, Vec<_>) =
        inputs.iter().partition(|at| space.dimensions[**at].measure == Measure::Flag);
    flags.truncate(most);
    numbers.truncate(most);
    let literals = literals.iter().copied().take(most).chain([1, 0]).map(Simple::Literal);
    let simples = numbers.iter().copied().map(Simple::Input).chain(literals).collect();
    ([flags, numbers], simples)
}

fn plain_conditions(space: &Space, inputs: &[DimensionId], literals: &[Word]) -> Vec<Condition> {
    let ([flags, _], simples) = operands(space, inputs, literals, MAX_QUANTITIES);
    let input = |at: &DimensionId| Quantity::Simple(Simple::Input(*at));
    let mut plain = Vec::new();
    for flag in &flags {
        plain.extend(
            [0, 1].map(|value| Condition(input(flag), Relation::Equals, Quantity::Simple(Simple::Literal(value)))),
        );
    }
    for (a, b) in flags.iter().flat_map(|a| flags.iter().map(move |b| (a, b))).filter(|(a, b)| a != b) {
        plain.extend([Relation::Equals, Relation::AtMost].map(|relation| Condition(input(a), relation, input(b))));
    }
    for relation in RELATIONS {
        let pairs = simples.iter().flat_map(|a| simples.iter().map(move |b| (*a, *b)));
        plain.extend(pairs.map(|(a, b)| Condition(Quantity::Simple(a), relation, Quantity::Simple(b))));
    }
    plain
}

/// The conditions with one operation on a side.
fn compound_conditions(space: &Space, inputs: &[DimensionId], literals: &[Word]) -> Vec<Condition> {
    let ([_, numbers], simples) = operands(space, inputs, literals, MAX_OPERANDS);
    let mut compound = Vec::new();
    let operands =
        || numbers.iter().flat_map(|a| simples.iter().filter(|b| **b != Simple::Literal(0)).map(move |b| (*a, *b)));
    let products = || operands().map(|(a, b)| Quantity::Product(a, b));
    let others = operands().flat_map(|(a, b)| [Quantity::Sum(a, b), Quantity::Blocks(a, b)]);
    let computed: Vec<_> = products().chain(others).collect();
    for relation in RELATIONS {
        for (&simple, &computed) in simples.iter().flat_map(|a| computed.iter().map(move |b| (a, b))) {
            compound.push(Condition(Quantity::Simple(simple), relation, computed));
            if !matches!((relation, computed), (Relation::Equals, _) | (Relation::MultipleOf, Quantity::Sum(..))) {
                compound.push(Condition(computed, relation, Quantity::Simple(simple)));
            }
        }
    }
    let of_inputs = || products().filter(|product| matches!(product, Quantity::Product(a, Simple::Input(b)) if a < b));
    compound.extend(of_inputs().flat_map(|a| of_inputs().map(move |b| Condition(a, Relation::Equals, b))));
    for product in of_inputs() {
        let Quantity::Product(a, Simple::Input(b)) = product else { unreachable!("it is a product of two inputs") };
        for volume in numbers.iter().filter(|c| b < **c).map(|c| Quantity::Volume([a, b, *c])) {
            compound.extend(simples.iter().map(|whole| Condition(Quantity::Simple(*whole), Relation::Equals, volume)));
        }
    }
    compound
}

/// The samples that are still to be told apart.
#[derive(Clone)]
struct Samples<'a> {
    failed: Vec<&'a Sample>,
    passed: Vec<&'a Sample>,
    /// Whether a condition may leave a count only one value.
    may_pin: bool,
}

impl Samples<'_> {
    fn keep(&mut self, holds: impl Fn(&[Word]) -> bool) {
        self.failed.retain(|sample| holds(sample));
        self.passed.retain(|sample| holds(sample));
    }

    fn admitted(&self, condition: &Condition) -> usize {
        self.passed.iter().filter(|sample| condition.holds(sample)).count()
    }

    /// The condition that holds for none that fail and for the most that pass, if that is most of them.
    fn last_condition(&self, space: &Space, conditions: &[Condition]) -> Option<Condition> {
        let parting = conditions.iter().filter(|condition| !self.failed.iter().any(|sample| condition.holds(sample)));
        let parting = parting.filter(|condition| self.may_pin || !condition.pins(space, &self.passed));
        let best = parting.rev().max_by_key(|condition| self.admitted(condition))?;
        (2 * self.admitted(best) > self.passed.len()).then_some(*best)
    }

    /// Conditions that together hold for none that fail.
    fn part(mut self, space: &Space, [plain, compound]: &[Vec<Condition>; 2]) -> Option<Vec<Condition>> {
        let mut chosen = Vec::new();
        for _ in 0..MAX_CONDITIONS {
            let is_perfect = |condition: &Condition| self.admitted(condition) == self.passed.len();
            // Arithmetic has to earn its place, since among so many conditions one fits by chance.
            let last = match self.last_condition(space, plain) {
                Some(plain) if is_perfect(&plain) => Some(plain),
                Some(plain) => self.last_condition(space, compound).filter(is_perfect).or(Some(plain)),
                None => self.last_condition(space, compound),
            };
            if let Some(last) = last {
                return Some([chosen, vec![last]].concat());
            }
            let harmless = plain.iter().filter(|condition| self.admitted(condition) == self.passed.len());
            let harmless = harmless.filter(|condition| self.may_pin || !condition.pins(space, &self.passed));
            let excluded =
                |condition: &&Condition| self.failed.iter().filter(|sample| !condition.holds(sample)).count();
            let first = *harmless.rev().max_by_key(excluded)?;
            self.keep(|sample| first.holds(sample));
            chosen.push(first);
        }
        None
    }
}

/// Conditions, on `needs` if they can be, that hold for none of `failed` and for most of `passed`. `literals` are the numbers to try
/// in them. The last of `failed` is the smallest.
pub(super) fn requirement(
    space: &Space,
    needs: &BTreeSet<Need>,
    literals: &[Word],
    failed: &[Sample],
    passed: &[Sample],
) -> Option<String> {
    // To keep a launch off the cores where a kernel fails is no way to mend that kernel.
    let is_named = |at: &DimensionId| space.dimensions[*at].is_named && space.dimensions[*at].need != Need::Here;
    let mut inputs: Vec<_> = DimensionId::all(&space.dimensions).filter(is_named).collect();
    // What the smallest failure could not do without is the likeliest cause.
    let smallest = failed.last()?;
    let many = inputs.len() > MAX_QUANTITIES;
    let is_idle = |at: DimensionId| many && smallest[at] == space.dimensions[at].values[0];
    inputs.sort_by_key(|at| (!needs.contains(&space.dimensions[*at].need), is_idle(*at)));
    let mut samples = Samples { failed: failed.iter().collect(), passed: passed.iter().collect(), may_pin: false };

    // A program that passes with a count of 0 only shows that it does nothing then.
    let counts: Vec<_> = inputs.iter().copied().filter(|at| space.dimensions[*at].can_be_zero).collect();
    let mut positive = samples.clone();
    positive.keep(|sample| counts.iter().all(|at| sample[*at] > 0));
    if positive.passed.is_empty() {
        return None;
    }
    let mut shown = Vec::new();
    for (at, dimension) in DimensionId::enumerate(&space.dimensions).filter(|(_, it)| !it.is_symbol) {
        for (condition, excluded) in &dimension.exclusions {
            let is_excluded = |sample: &&Sample| excluded.contains(&sample[at]);
            if positive.failed.iter().any(is_excluded) && !positive.passed.iter().any(is_excluded) {
                positive.keep(|sample| !excluded.contains(&sample[at]));
                samples.keep(|sample| !excluded.contains(&sample[at]));
                shown.push(condition.clone());
            }
        }
    }
    if !positive.failed.is_empty() {
        // Where a core is seldom says what a program is meant for, and neither does one value of a count.
        let is_size = |at: &&DimensionId| space.dimensions[**at].measure != Measure::Coordinate;
        let sizes: Vec<_> = inputs.iter().filter(is_size).copied().collect();
        let of_sizes = positive
            .clone()
            .part(space, &[plain_conditions, compound_conditions].map(|of| of(space, &sizes, literals)));
        let any = || {
            Samples { may_pin: true, ..positive }.part(space, &[plain_conditions(space, &inputs, literals), Vec::new()])
        };
        for condition in of_sizes.or_else(any)? {
            samples.keep(|sample| condition.holds(sample));
            shown.push(condition.show(space));
        }
    }
    while !samples.failed.is_empty() {
        // A sample with one 0 names the culprit, and one with several may not.
        let zeros = |sample: &Sample| counts.iter().copied().filter(|at| sample[*at] <= 0).collect::<Vec<_>>();
        let culprits = samples.failed.iter().map(|sample| zeros(sample)).min_by_key(Vec::len)?;
        let with_zero = |samples: &[&Sample], at: DimensionId| samples.iter().filter(|sample| sample[at] <= 0).count();
        let score = |at: &DimensionId| 100 * with_zero(&samples.failed, *at) / (1 + with_zero(&samples.passed, *at));
        let at = culprits.into_iter().max_by_key(score)?;
        let only_zero = |sample: &&Sample| sample[at] == 0 && zeros(sample).len() == 1;
        let is_sign = samples.failed.iter().any(|sample| sample[at] < 0) && !samples.failed.iter().any(only_zero);
        samples.keep(|sample| sample[at] > -Word::from(is_sign));
        let label = &space.dimensions[at].label;
        shown.push(match label.strip_suffix(".len()") {
            _ if is_sign => format!("{label} >= 0"),
            Some(whole) => format!("!{whole}.is_empty()"),
            None => format!("{label} > 0"),
        });
    }
    Some(shown.join(", "))
}
