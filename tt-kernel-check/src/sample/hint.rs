//! A `#[requires]` that tells the samples that fail from those that pass.

use std::collections::BTreeSet;

use tt_kernel_ir::scalar::Word;

use super::needs::Need;
use super::space::{DimensionId, Measure, Sample, Space};

/// Conditions are built from at most this many inputs, and as many literals.
const MAX_QUANTITIES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Input(DimensionId),
    Product(DimensionId, DimensionId),
    Literal(Word),
}

#[derive(Clone, Copy)]
enum Relation {
    Equals,
    MultipleOf,
    AtMost,
}

#[derive(Clone, Copy)]
struct Condition(Quantity, Relation, Quantity);

impl Quantity {
    fn value(self, sample: &[Word]) -> Word {
        match self {
            Self::Input(at) => sample[at],
            Self::Product(a, b) => sample[a] * sample[b],
            Self::Literal(word) => word,
        }
    }

    fn show(self, space: &Space) -> String {
        match self {
            Self::Input(at) => space.dimensions[at].label.clone(),
            Self::Product(a, b) => format!("{} * {}", space.dimensions[a].label, space.dimensions[b].label),
            Self::Literal(word) => word.to_string(),
        }
    }
}

impl Condition {
    fn holds(self, sample: &[Word]) -> bool {
        let (a, b) = (self.0.value(sample), self.2.value(sample));
        match self.1 {
            Relation::Equals => a == b,
            Relation::MultipleOf => a.checked_rem(b) == Some(0),
            Relation::AtMost => a <= b,
        }
    }

    /// Whether it leaves a number only one of its values, which rules the argument out rather than describes it.
    fn pins(self, space: &Space, passed: &[Sample]) -> bool {
        [self.0, self.2].into_iter().any(|quantity| {
            let Quantity::Input(at) = quantity else { return false };
            let left: BTreeSet<_> =
                passed.iter().filter(|sample| self.holds(sample)).map(|sample| sample[at]).collect();
            left.len() < 2 && space.dimensions[at].measure != Measure::Flag
        })
    }

    fn show(self, space: &Space) -> String {
        let (a, b) = (self.0.show(space), self.2.show(space));
        match self {
            Self(Quantity::Input(at), _, Quantity::Literal(value)) if space.dimensions[at].measure == Measure::Flag => {
                match (&space.dimensions[at].need, value) {
                    (Need::Present(tensor), 0) => format!("{tensor}.is_none()"),
                    (_, 0) => format!("!{a}"),
                    _ => a,
                }
            }
            Self(_, Relation::Equals, _) => format!("{a} == {b}"),
            Self(_, Relation::MultipleOf, _) => format!("{a} % {b} == 0"),
            Self(Quantity::Literal(_), Relation::AtMost, _) => format!("{b} >= {a}"),
            Self(_, Relation::AtMost, _) => format!("{a} <= {b}"),
        }
    }
}

/// The simple condition on `needs` that holds for none of `failed` and for the most of `passed`, if that is most.
pub(super) fn requirement(
    space: &Space,
    needs: &BTreeSet<Need>,
    failed: &[Sample],
    passed: &[Sample],
) -> Option<String> {
    // Where a core is says nothing about the sizes that a program is meant for.
    let is_size =
        |at: &DimensionId| space.dimensions[*at].is_named && space.dimensions[*at].measure != Measure::Coordinate;
    let inputs =
        DimensionId::all(&space.dimensions).filter(|at| needs.contains(&space.dimensions[*at].need)).filter(is_size);
    let (flags, inputs): (Vec<_>, Vec<_>) =
        inputs.take(MAX_QUANTITIES).partition(|at| space.dimensions[*at].measure == Measure::Flag);
    let mut conditions = Vec::new();
    for flag in flags {
        conditions
            .extend([0, 1].map(|value| Condition(Quantity::Input(flag), Relation::Equals, Quantity::Literal(value))));
    }
    let literals = space.literals.iter().copied().take(MAX_QUANTITIES).chain([1, 0]).map(Quantity::Literal);
    let quantities: Vec<_> = inputs.iter().copied().map(Quantity::Input).chain(literals).collect();
    for relation in [Relation::Equals, Relation::AtMost, Relation::MultipleOf] {
        let pairs = quantities.iter().flat_map(|a| quantities.iter().map(move |b| (*a, *b)));
        conditions.extend(pairs.map(|(a, b)| Condition(a, relation, b)));
    }
    for &whole in &inputs {
        for (position, &a) in inputs.iter().enumerate() {
            for &b in &inputs[position + 1..] {
                conditions.push(Condition(Quantity::Input(whole), Relation::Equals, Quantity::Product(a, b)));
            }
        }
    }
    conditions.retain(|condition| !failed.iter().any(|sample| condition.holds(sample)));
    conditions.retain(|condition| !condition.pins(space, passed));
    let admitted = |condition: &Condition| passed.iter().filter(|sample| condition.holds(sample)).count();
    let best = conditions.into_iter().rev().max_by_key(admitted)?;
    (2 * admitted(&best) > passed.len()).then(|| best.show(space))
}
