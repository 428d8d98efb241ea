//! The numbers that make up a sample, and the values that each is tried with.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Fact, ParamKind, Shape};
use tt_kernel_ir::program::Draft;
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word};
use tt_kernel_ir::{Core, OwnType, TILE_SIDE};

use super::Witness;
use super::needs::Need;

/// Larger literals are masks and addresses rather than counts.
const LARGEST_LITERAL: Word = 1 << 16;

tt_kernel_ir::id! {
    /// An index into [`Space::dimensions`], or into a sample.
    pub(crate) struct DimensionId;
}

/// A value for each dimension.
pub(crate) type Sample = Vec<Word>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// From 1.
    Count,
    Flag,
    /// From 0, and on the grid.
    Coordinate,
    /// Where a span starts.
    Start,
    /// The variant of an enum.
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
        }
    }
}

impl Space {
    pub(super) fn new(program: &Draft, needs: &BTreeSet<Need>, literals: &BTreeSet<Word>) -> Self {
        let literals = literals.range(2..=LARGEST_LITERAL).copied().collect();
        let (width, height) = program.limits.grid();
        let mut space = Self { literals, grid: [width.into(), height.into()], ..Self::default() };
        for argument in &program.arguments {
            let name = &argument.name;
            let needed = |need: fn(String) -> Need| Some(need(name.clone())).filter(|need| needs.contains(need));
            if let (ParamKind::Value(shape), Some(need)) = (&argument.kind, needed(Need::Value)) {
                let rules = space.rules(&need, name, shape);
                space.values.push((name.clone(), shape.clone(), rules));
            }
            let ParamKind::Tensor(.., page) = argument.kind else { continue };
            if let Some(need) = needed(Need::Present) {
                let rule = space.add(&need, format!("{name}.is_some()"), Measure::Flag, vec![0, 1]);
                space.presences.push((name.clone(), rule));
            }
            let mut count = |need: &Need, fact: Fact| {
                let method = if fact == Fact::Width { "page_width" } else { fact.method() };
                space.count(need, format!("{name}.{method}()"), Ty::U32)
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
        if needs.contains(&Need::Here) {
            space.core = Some(space.coordinates(&Need::Here, "core"));
        }
        space
    }

    fn add(&mut self, need: &Need, label: String, measure: Measure, values: Vec<Word>) -> Rule {
        Rule::Dimension(DimensionId::push(
            &mut self.dimensions,
            Dimension { need: need.clone(), label, is_named: measure != Measure::Tag, measure, values },
        ))
    }

    /// Small numbers, and those around one and two times each literal, which leave a ragged tail or none.
    fn numbers(&self, least: Word, greatest: Word) -> Vec<Word> {
        let near = self.literals.iter().flat_map(|&n| [n - 1, n, n + 1, n + n / 2, 2 * n, 2 * n + 1, 3 * n]);
        let all: BTreeSet<_> = (0..=6).chain(near).filter(|n| (least..=greatest).contains(n)).collect();
        all.into_iter().collect()
    }

    fn count(&mut self, need: &Need, label: String, ty: Ty) -> Rule {
        self.add(need, label, Measure::Count, self.numbers(1, ty.limits().1))
    }

    fn coordinates(&mut self, need: &Need, name: &str) -> [Rule; 2] {
        [("x", self.grid[0]), ("y", self.grid[1])].map(|(axis, side)| {
            self.add(need, format!("{name}.{axis}"), Measure::Coordinate, self.numbers(0, side - 1))
        })
    }

    fn own_rules(&mut self, need: &Need, name: &str, ty: OwnType, variants: &[Vec<Shape>]) -> Vec<Rule> {
        let mut rules = Vec::new();
        if ty == OwnType::option() {
            rules.push(self.add(need, format!("{name}.is_some()"), Measure::Flag, vec![0, 1]));
            rules.extend(self.rules(need, &format!("{name}.unwrap_or(0)"), &variants[OwnType::SOME][0]));
            return rules;
        } else if variants.is_empty() {
            return vec![Rule::Fixed(UNKNOWN)];
        } else if ty.is_enum {
            rules.push(self.add(need, name.into(), Measure::Tag, (0..variants.len() as Word).collect()));
        }
        for (variant, fields) in ty.variants.iter().zip(variants) {
            for (field, shape) in variant.fields.iter().zip(fields) {
                let first = self.dimensions.len();
                rules.extend(self.rules(need, &format!("{name}.{field}"), shape));
                // A `#[requires]` cannot name the field of a variant without a pattern.
                for dimension in &mut self.dimensions[first..] {
                    dimension.is_named &= !ty.is_enum;
                }
            }
        }
        rules
    }

    fn rules(&mut self, need: &Need, name: &str, shape: &Shape) -> Vec<Rule> {
        match shape {
            Shape::Scalar(Ty::Bool) => vec![self.add(need, name.into(), Measure::Flag, vec![0, 1])],
            Shape::Scalar(ty) if !ty.is_float() => vec![self.count(need, name.into(), *ty)],
            Shape::Core => self.coordinates(need, name).into(),
            Shape::Span => {
                let len = DimensionId::new(self.dimensions.len());
                self.count(need, format!("{name}.len()"), Ty::U32);
                let start = DimensionId::new(self.dimensions.len());
                vec![self.add(need, format!("{name}.start"), Measure::Start, vec![0, 1]), Rule::Sum(start, len)]
            }
            Shape::Cores => {
                let sides = [("width", self.grid[0]), ("height", self.grid[1])].map(|(side, most)| {
                    [Rule::Fixed(0), self.add(need, format!("{name}.{side}()"), Measure::Count, self.numbers(1, most))]
                });
                sides.concat()
            }
            Shape::Tuple(items) => items
                .iter()
                .enumerate()
                .flat_map(|(at, item)| self.rules(need, &format!("{name}.{at}"), item))
                .collect(),
            Shape::MatmulBlock => {
                let fields = tt_kernel_ir::dsl::DslType::MatmulBlock.fields().iter();
                fields.map(|field| self.count(need, format!("{name}.{field}"), Ty::U32)).collect()
            }
            Shape::Own(ty, variants) => self.own_rules(need, name, *ty, variants),
            // Which chips exist is known only at launch.
            Shape::ChipCoord | Shape::MeshId => vec![Rule::Fixed(UNKNOWN); shape.types().len()],
            // The entries of a table depend on each other in ways that no sample could guess.
            Shape::Scalar(_) | Shape::Array(..) | Shape::Slice(_) => vec![Rule::Fixed(UNKNOWN); shape.types().len()],
        }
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
        let values = values.map(|(name, shape, rules)| {
            format!("{name} = {}", shape.show(&mut rules.iter().map(|rule| rule.apply(sample))))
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
