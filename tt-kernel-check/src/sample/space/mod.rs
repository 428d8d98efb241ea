//! The numbers that make up a sample, and the values that each is tried with.

mod argument;

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Fact, Param, ParamKind, Shape};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::scalar::{Ty, Word, from_float};
use tt_kernel_ir::{Core, TILE_SIDE};

pub(crate) use self::argument::LONGEST_ARRAY;
use self::argument::{Argument, show};
use super::Witness;
use super::needs::{Need, Reach};
use super::outline::Scope;

/// Larger literals are masks and addresses rather than counts.
const LARGEST_LITERAL: Word = 1 << 16;
/// The DRAM banks that a chip may have.
const BANKS: [Word; 3] = [7, 8, 12];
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
    /// The greatest value that its type holds.
    pub(super) greatest: Word,
    /// The values to try, least first.
    pub(crate) values: Vec<Word>,
}

/// How a word of an argument follows from a sample.
#[derive(Clone, Copy)]
enum Rule {
    Fixed(Word),
    Dimension(DimensionId),
    /// A span's end, from its start and its length.
    Sum(DimensionId, DimensionId),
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
    /// Tensors, with their rows and columns of pages, and whether a page is a row.
    shapes: Vec<(String, Rule, Rule, Option<bool>)>,
    widths: Vec<(String, Rule)>,
    banks: Vec<(String, Rule)>,
    /// Optional tensors, with whether each is given.
    presences: Vec<(String, Rule)>,
    core: Option<[Rule; 2]>,
}

impl Rule {
    fn apply(self, sample: &[Word]) -> Word {
        match self {
            Self::Fixed(word) => word,
            Self::Dimension(at) => sample[at],
            Self::Sum(start, len) => sample[start] + sample[len],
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
        for argument in &program.arguments {
            let name = &argument.name;
            let needed = |need: fn(String) -> Need| Some(need(name.clone())).filter(|need| needs.contains(need));
            if let (ParamKind::Value(shape), Some(need)) = (&argument.kind, needed(Need::Value)) {
                let is_read = |at| *scope != Scope::Core || words.contains(&(name.clone(), at));
                let is_read: Vec<_> = (0..shape.types().len()).map(is_read).collect();
                let rules = Argument { space: &mut space, need: &need, scope }.rules(name, shape, &is_read);
                space.values.push((name.clone(), shape.clone(), rules));
            }
            let ParamKind::Tensor(.., page) = argument.kind else { continue };
            if let Some(need) = needed(Need::Present) {
                let rule = space.add(&need, format!("{name}.is_some()"), Measure::Flag, vec![0, 1]);
                space.presences.push((name.clone(), rule));
            }
            if let Some(need) = needed(Need::Banks) {
                let first = space.dimensions.len();
                let rule = space.add(&need, format!("{name}.banks()"), Measure::Tag, BANKS.into());
                space.make_symbols(first, false);
                space.banks.push((name.clone(), rule));
            }
            let mut count = |need: &Need, fact: Fact| {
                let method = if fact == Fact::Width { "page_width" } else { fact.method() };
                // No tensor is empty.
                space.add(need, format!("{name}.{method}()"), Measure::Count, space.numbers(1, Ty::U32.limits().1))
            };
            let width = needed(Need::Width).map(|need| (name.clone(), count(&need, Fact::Width)));
            let sides = match (needed(Need::Shape), needed(Need::Pages)) {
                // A page of a row-major tensor is a whole row.
                (Some(need), _) if page.row == Some(true) => Some((count(&need, Fact::Rows), Rule::Fixed(1))),
                (Some(need), _) => Some((count(&need, Fact::Rows), count(&need, Fact::Columns))),
                (None, need) => need.map(|need| (count(&need, Fact::Pages), Rule::Fixed(1))),
            };
            space.shapes.extend(sides.map(|(rows, columns)| (name.clone(), rows, columns, page.row)));
            space.widths.extend(width);
        }
        for Param { name, kind, .. } in params {
            let need = Need::Value(name.clone());
            let is_new = space.values.iter().all(|(known, ..)| known != name);
            if let ParamKind::Symbol(ty) = *kind
                && is_new
                && needs.contains(&need)
            {
                let first = space.dimensions.len();
                let shape = Shape::Scalar(ty);
                let rules = Argument { space: &mut space, need: &need, scope }.rules(name, &shape, &[true]);
                space.make_symbols(first, !name.contains(' '));
                space.values.push((name.clone(), shape, rules));
            }
        }
        if needs.contains(&Need::Here) {
            space.core = Some(space.coordinates(&Need::Here, "core"));
        }
        space
    }

    fn add(&mut self, need: &Need, label: String, measure: Measure, values: Vec<Word>) -> Rule {
        let greatest = match measure {
            Measure::Count | Measure::Start => Ty::U32.limits().1,
            _ => values[values.len() - 1],
        };
        let is_named = measure != Measure::Tag;
        let need = need.clone();
        let dimension =
            Dimension { need, label, is_named, measure, is_symbol: false, can_be_zero: false, greatest, values };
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
        for (name, rows, columns, is_row) in &self.shapes {
            let rows = rows.apply(sample);
            let columns = columns.apply(sample);
            let side = Word::from(TILE_SIDE);
            let sizes =
                [(Fact::Pages, rows * columns), (Fact::Rows, rows), (Fact::Columns, columns), (Fact::Stride, columns)];
            let elements = match is_row {
                Some(true) => vec![(Fact::Height, rows)],
                Some(false) => vec![(Fact::Height, rows * side), (Fact::FullWidth, columns * side)],
                None => Vec::new(),
            };
            let facts = sizes
                .into_iter()
                .chain([(Fact::FirstRow, 0), (Fact::FirstColumn, 0), (Fact::Batches, 1), (Fact::Slots, rows * columns)])
                .chain(elements);
            witness.facts.extend(facts.map(|(fact, value)| (name.clone(), fact, value)));
        }
        for (name, width) in &self.widths {
            witness.facts.extend([Fact::Width, Fact::FullWidth].map(|fact| (name.clone(), fact, width.apply(sample))));
        }
        witness.facts.extend(self.banks.iter().map(|(name, banks)| (name.clone(), Fact::Banks, banks.apply(sample))));
        witness.facts.retain(|(name, ..)| !self.is_absent(name, sample));
        for (name, is_present) in &self.presences {
            witness.facts.push((name.clone(), Fact::Present, is_present.apply(sample)));
        }
        if let Some([x, y]) = self.core {
            witness.core = Core::new(x.apply(sample) as u32, y.apply(sample) as u32);
        }
        witness
    }

    fn is_absent(&self, tensor: &str, sample: &[Word]) -> bool {
        self.presences.iter().any(|(name, is_present)| name == tensor && is_present.apply(sample) == 0)
    }

    /// The part of a sample that `needs` names, as in `tiles = 10, block = 4`. The core is left out.
    pub(super) fn show(&self, sample: &[Word], needs: &BTreeSet<Need>) -> String {
        let values = self.values.iter().filter(|(name, ..)| needs.contains(&Need::Value(name.clone())));
        let values = values.filter(|(_, _, rules)| rules.iter().any(|rule| !matches!(rule, Rule::Fixed(_))));
        let values = values.flat_map(|(name, shape, rules)| {
            show(name, shape, &rules.iter().map(|rule| rule.apply(sample)).collect::<Vec<_>>())
        });
        let presences = self.presences.iter().filter(|(name, _)| needs.contains(&Need::Present(name.clone())));
        let presences = presences.map(|(name, is_present)| match is_present.apply(sample) {
            0 => format!("{name} = None"),
            _ => format!("{name}.is_some()"),
        });
        let tensors: BTreeSet<_> =
            needs.iter().filter_map(Need::tensor).filter(|name| !self.is_absent(name, sample)).collect();
        let facts = self.dimensions.iter().zip(sample);
        let facts = facts.filter(|(dimension, _)| dimension.need.tensor().is_some_and(|name| tensors.contains(name)));
        let facts = facts.map(|(dimension, value)| format!("{} = {value}", dimension.label));
        values.chain(presences).chain(facts).collect::<Vec<_>>().join(", ")
    }
}
