//! The numbers that make up a sample, and the values that each is tried with.

mod argument;
mod tensor;

use std::collections::BTreeSet;

use tt_kernel_ir::Core;
use tt_kernel_ir::ir::{Param, ParamKind, Shape};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::scalar::{Ty, Word, from_float};

pub(crate) use self::argument::LONGEST_ARRAY;
use self::argument::{Argument, show, spelled};
use self::tensor::Tensor;
pub(super) use self::tensor::TensorSize;
use super::Witness;
use super::needs::{Need, Reach};
use super::outline::Scope;

/// Larger literals are masks and addresses rather than counts.
const LARGEST_LITERAL: Word = 1 << 16;
const FLOATS: [f64; 5] = [1.0, 0.0, 0.5, -1.0, 2.0];

tt_kernel_ir::id! {
    /// An index into [`Space::dimensions`], or into a sample.
    pub(crate) struct DimensionId;
}

/// A value for each dimension.
pub(crate) type Sample = Vec<Word>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// From 1, and 0 if [`Dimension::can_be_zero`].
    Count,
    Flag,
    /// From 0, and on the grid.
    Coordinate,
    /// Where a span starts.
    Start,
    /// One of a few choices, such as the variant of an enum.
    Tag,
}

/// One number of a sample.
pub(crate) struct Dimension {
    pub(crate) need: Need,
    /// How a `#[requires]` names it.
    pub(crate) label: String,
    /// Whether the label is an expression that a hint can compare.
    pub(super) is_named: bool,
    pub(crate) measure: Measure,
    /// Whether it is not the host's to choose freely: a constant, a loaded value, the entries of a table, or banks.
    pub(super) is_symbol: bool,
    pub(super) can_be_zero: bool,
    /// The size of the blocks that a kernel cuts it into. Only a value above that has a second block.
    pub(super) block: Option<Word>,
    /// The type of the label.
    pub(super) ty: Ty,
    /// The greatest value that its type holds.
    pub(crate) greatest: Word,
    /// The values to try, least first.
    pub(crate) values: Vec<Word>,
    /// For a choice, the conditions that rule some of its values out, each with those values.
    pub(super) exclusions: Vec<(String, Vec<Word>)>,
}

/// How a word of an argument follows from a sample.
#[derive(Clone, Copy)]
enum Rule {
    Fixed(Word),
    Dimension(DimensionId),
    /// A span's end, from its start and its length.
    Sum(DimensionId, DimensionId),
    /// An item of a table, from the first item, whether the items grow, and its position.
    Item(DimensionId, DimensionId, Word),
    /// One of [`FLOATS`].
    Float(DimensionId),
}

#[derive(Default)]
pub(crate) struct Space {
    pub(crate) dimensions: Vec<Dimension>,
    /// The literals that reach a count, a branch or a formula.
    pub(super) literals: Vec<Word>,
    grid: [Word; 2],
    values: Vec<(String, Shape, Vec<Rule>)>,
    tensors: Vec<Tensor>,
    core: Option<[Rule; 2]>,
}

impl Rule {
    fn apply(self, sample: &[Word]) -> Word {
        match self {
            Self::Fixed(word) => word,
            Self::Dimension(at) => sample[at],
            Self::Sum(start, len) => sample[start] + sample[len],
            Self::Item(first, grows, position) => sample[first] + sample[grows] * (position % 8),
            Self::Float(at) => from_float(FLOATS[sample[at] as usize]),
        }
    }
}

impl Space {
    /// `params` are those of all kernels and formulas, and `reach` says which inputs matter.
    pub(super) fn new<'a>(
        program: &Draft,
        params: impl Iterator<Item = &'a Param>,
        reach: &Reach,
        scope: &Scope,
    ) -> Self {
        let Reach { needs, literals, words, .. } = reach;
        let literals = literals.range(2..=LARGEST_LITERAL).copied().collect();
        let (width, height) = program.limits.grid();
        let mut space = Self { literals, grid: [width.into(), height.into()], ..Self::default() };
        let params: Vec<_> = params.collect();
        for argument in &program.arguments {
            let name = &argument.name;
            let needed = |need: fn(String) -> Need| Some(need(name.clone())).filter(|need| needs.contains(need));
            if let (ParamKind::Value(shape), Some(need)) = (&argument.kind, needed(Need::Value)) {
                let is_read = |at| *scope != Scope::Core || words.contains(&(name.clone(), at));
                let is_read: Vec<_> = (0..shape.types().len()).map(is_read).collect();
                let rules = Argument { space: &mut space, need: &need, scope }.rules(&spelled(name), shape, &is_read);
                for (_, word, size) in reach.blocked.iter().filter(|(owner, ..)| owner == name) {
                    if let Rule::Dimension(at) | Rule::Sum(_, at) = rules[*word]
                        && let dimension @ Dimension { measure: Measure::Count, .. } = &mut space.dimensions[at]
                    {
                        dimension.block = Some(*size).filter(|size| 4 * size < dimension.greatest);
                    }
                }
                space.values.push((name.clone(), shape.clone(), rules));
            }
            if let ParamKind::Tensor(.., page) = argument.kind {
                let param = params.iter().find(|param| param.name == *name);
                let generic = param.filter(|_| page.row.is_none() && needed(Need::Elements).is_some());
                let is_row =
                    generic.map(|param| space.symbol(&format!("{}::IS_ROW", param.format_name), Ty::Bool, scope));
                let tensor = Tensor::new(&mut space, name, page, is_row, needs);
                space.tensors.push(tensor);
            }
        }
        for Param { name, kind, .. } in params {
            if let ParamKind::Symbol(ty) = *kind
                && needs.contains(&Need::Value(name.clone()))
            {
                space.symbol(name, ty, scope);
            }
        }
        if needs.contains(&Need::Here) {
            space.core = Some(space.coordinates(&Need::Here, "core"));
        }
        space
    }

    /// The rule of a symbol, which it gets when it is first asked for.
    fn symbol(&mut self, name: &str, ty: Ty, scope: &Scope) -> Rule {
        if let Some((.., rules)) = self.values.iter().find(|(known, ..)| known == name) {
            return rules[0];
        }
        let first = self.dimensions.len();
        let shape = Shape::Scalar(ty);
        let rules = Argument { space: self, need: &Need::Value(name.into()), scope }.rules(name, &shape, &[true]);
        // A loaded value has a description, and no name.
        self.make_symbols(first, !name.contains(' '));
        self.values.push((name.into(), shape, rules.clone()));
        rules[0]
    }

    fn add(&mut self, need: &Need, label: String, measure: Measure, values: Vec<Word>) -> Rule {
        let greatest = match measure {
            Measure::Count | Measure::Start => Ty::U32.limits().1,
            _ => values[values.len() - 1],
        };
        let is_named = measure != Measure::Tag;
        let need = need.clone();
        let dimension = Dimension {
            need,
            label,
            is_named,
            measure,
            is_symbol: false,
            can_be_zero: false,
            block: None,
            ty: Ty::U32,
            greatest,
            values,
            exclusions: Vec::new(),
        };
        Rule::Dimension(DimensionId::push(&mut self.dimensions, dimension))
    }

    /// Marks the dimensions from `first` on. A constant is seldom 0, but a value that has no name may well be.
    fn make_symbols(&mut self, first: usize, is_named: bool) {
        for dimension in &mut self.dimensions[first..] {
            dimension.is_symbol = true;
            dimension.is_named &= is_named;
            dimension.can_be_zero &= !is_named;
        }
    }

    /// Small numbers, and those around one and two times each literal, which leave a ragged tail or none.
    fn numbers(&self, least: Word, greatest: Word) -> Vec<Word> {
        let near = self.literals.iter().flat_map(|&n| [n - 1, n, n + 1, n + n / 2, 2 * n, 2 * n + 1, 3 * n]);
        let all: BTreeSet<_> = (0..=6).chain(near).filter(|n| (least..=greatest).contains(n)).collect();
        all.into_iter().collect()
    }

    fn count(&mut self, need: &Need, label: String, ty: Ty) -> Rule {
        let greatest = ty.limits().1;
        let rule = self.add(need, label, Measure::Count, self.numbers(1, greatest));
        let added = self.dimensions.last_mut().expect("it has just been added");
        added.can_be_zero = true;
        added.ty = ty;
        added.greatest = greatest;
        rule
    }

    fn coordinates(&mut self, need: &Need, name: &str) -> [Rule; 2] {
        [("x", self.grid[0]), ("y", self.grid[1])].map(|(axis, side)| {
            self.add(need, format!("{name}.{axis}"), Measure::Coordinate, self.numbers(0, side - 1))
        })
    }

    pub(crate) fn witness(&self, sample: &[Word]) -> Witness {
        let mut witness = Witness::default();
        for (name, _, rules) in &self.values {
            witness.values.push((name.clone(), rules.iter().map(|rule| rule.apply(sample)).collect()));
        }
        for tensor in &self.tensors {
            witness
                .facts
                .extend(tensor.facts(sample).into_iter().map(|(fact, value)| (tensor.name.clone(), fact, value)));
        }
        if let Some([x, y]) = self.core {
            witness.core = Core::new(x.apply(sample) as u32, y.apply(sample) as u32);
        }
        witness
    }

    /// The part of a sample that `needs` names, as in `tiles = 10, block = 4`. The core is left out.
    pub(super) fn show(&self, sample: &[Word], needs: &BTreeSet<Need>) -> String {
        let values = self.values.iter().filter(|(name, ..)| needs.contains(&Need::Value(name.clone())));
        let values = values.filter(|(_, _, rules)| rules.iter().any(|rule| !matches!(rule, Rule::Fixed(_))));
        let values = values.flat_map(|(name, shape, rules)| {
            show(name, shape, &rules.iter().map(|rule| rule.apply(sample)).collect::<Vec<_>>())
        });
        let optional =
            self.tensors.iter().filter(|it| it.is_present.is_some() && needs.contains(&Need::Present(it.name.clone())));
        let presences =
            optional.map(|it| format!("{}{}", it.name, if it.is_absent(sample) { " = None" } else { ".is_some()" }));
        let is_absent =
            |name: &&str| self.tensors.iter().any(|tensor| tensor.name == *name && tensor.is_absent(sample));
        let tensors: BTreeSet<_> = needs.iter().filter_map(Need::tensor).filter(|name| !is_absent(name)).collect();
        let facts = self.dimensions.iter().zip(sample);
        let facts = facts.filter(|(dimension, _)| dimension.need.tensor().is_some_and(|name| tensors.contains(name)));
        let facts = facts.map(|(dimension, value)| format!("{} = {value}", dimension.label));
        values.chain(presences).chain(facts).collect::<Vec<_>>().join(", ")
    }
}
