//! The dimensions of one plain argument, by its type.

use tt_kernel_ir::OwnType;
use tt_kernel_ir::dsl::DslType;
use tt_kernel_ir::ir::Shape;
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word};

use super::{DimensionId, FLOATS, Measure, Rule, Space};
use crate::sample::needs::Need;
use crate::sample::outline::Scope;

/// A longer array is a table. Its items are equal or count up, since no sample could guess how they are related.
pub(crate) const LONGEST_ARRAY: u32 = 4;
/// The lengths of a slice that are tried end here.
const LONGEST_SLICE: Word = 6;

/// The keywords that make likely names.
const KEYWORDS: &str = "as box do dyn else enum final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return static struct trait try type use virtual where while yield";

pub(super) struct Argument<'a> {
    pub(super) space: &'a mut Space,
    pub(super) need: &'a Need,
    pub(super) scope: &'a Scope,
}

/// A name as an expression has it.
pub(super) fn spelled(name: &str) -> String {
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { format!("r#{name}") } else { name.into() }
}

/// The fields of a struct, a tuple or a short array, each with the expression that names it.
fn parts<'s>(name: &str, shape: &'s Shape) -> Option<Vec<(String, &'s Shape)>> {
    Some(match shape {
        Shape::Tuple(items) => items.iter().enumerate().map(|(at, item)| (format!("{name}.{at}"), item)).collect(),
        Shape::Array(item, len @ ..=LONGEST_ARRAY) => (0..*len).map(|at| (format!("{name}[{at}]"), &**item)).collect(),
        Shape::Own(ty, variants) if !ty.is_enum => {
            let fields =
                ty.variants.iter().zip(variants).flat_map(|(variant, fields)| variant.fields.iter().zip(fields));
            fields.map(|(field, shape)| (format!("{name}.{}", spelled(field)), shape)).collect()
        }
        _ => return None,
    })
}

/// The known parts of a value, each as `name = value`.
pub(super) fn show(name: &str, shape: &Shape, mut words: &[Word]) -> Vec<String> {
    if words.iter().all(|word| *word == UNKNOWN) {
        return Vec::new();
    }
    let Some(parts) = parts(name, shape).filter(|_| words.contains(&UNKNOWN)) else {
        return vec![format!("{name} = {}", shape.show(&mut words.iter().copied()))];
    };
    let own_words = |(name, part): (String, &Shape)| {
        show(&name, part, words.split_off(..part.types().len()).expect("a value has the words of all its parts"))
    };
    parts.into_iter().flat_map(own_words).collect()
}

impl Argument<'_> {
    /// A rule for each word of a value. `is_read` says which of them matter.
    pub(super) fn rules(&mut self, name: &str, shape: &Shape, is_read: &[bool]) -> Vec<Rule> {
        let unknown = vec![Rule::Fixed(UNKNOWN); is_read.len()];
        let is_loose = match shape {
            Shape::Scalar(ty) => ty.is_float(),
            _ => matches!(shape, Shape::Array(..) | Shape::Slice(_)),
        };
        if !is_read.contains(&true) {
            return unknown;
        } else if let Some(parts) = parts(name, shape) {
            return self.parts_rules(parts, is_read);
        } else if is_loose && *self.scope != Scope::Core {
            return unknown;
        }
        let Self { space, need, scope } = self;
        match shape {
            Shape::Scalar(Ty::Bool) => vec![space.add(need, name.into(), Measure::Flag, vec![0, 1])],
            Shape::Scalar(Ty::Unknown) => unknown,
            Shape::Scalar(ty) if ty.is_float() => {
                let which = DimensionId::new(space.dimensions.len());
                space.add(need, name.into(), Measure::Tag, (0..FLOATS.len() as Word).collect());
                let tests = [
                    ("!= 0.0", FLOATS.map(|x| x != 0.0)),
                    (">= 0.0", FLOATS.map(|x| x >= 0.0)),
                    (">= 1.0", FLOATS.map(|x| x >= 1.0)),
                    ("<= 1.0", FLOATS.map(|x| x <= 1.0)),
                ];
                for (test, holds) in tests {
                    let excluded = (0..).zip(holds).filter(|(_, holds)| !holds).map(|(tag, _)| tag);
                    space.dimensions[which].exclusions.push((format!("{name} {test}"), excluded.collect()));
                }
                vec![Rule::Float(which)]
            }
            Shape::Scalar(ty) => vec![space.count(need, name.into(), *ty)],
            Shape::Core => space.coordinates(need, name).into(),
            Shape::Span => {
                let len = DimensionId::new(space.dimensions.len());
                space.count(need, format!("{name}.len()"), Ty::U32);
                let start = DimensionId::new(space.dimensions.len());
                vec![space.add(need, format!("{name}.start"), Measure::Start, vec![0, 1]), Rule::Sum(start, len)]
            }
            Shape::Cores => {
                let sides = [("width", space.grid[0]), ("height", space.grid[1])].map(|(side, most)| {
                    let len = space.add(need, format!("{name}.{side}()"), Measure::Count, space.numbers(1, most));
                    let added = space.dimensions.last_mut().expect("it has just been added");
                    added.greatest = most;
                    added.can_be_zero = **scope == Scope::Core;
                    [Rule::Fixed(0), len]
                });
                sides.concat()
            }
            Shape::MatmulBlock => {
                let fields = DslType::MatmulBlock.fields().iter();
                fields.map(|field| space.count(need, format!("{name}.{field}"), Ty::U32)).collect()
            }
            Shape::Own(_, variants) if variants.is_empty() => unknown,
            Shape::Own(ty, variants) => self.enum_rules(name, *ty, variants, is_read),
            // Which chips exist is known only at launch.
            Shape::ChipCoord | Shape::MeshId => unknown,
            Shape::Array(item, _) => self.table_rules(name, item, is_read),
            Shape::Slice(item) => {
                let most = LONGEST_SLICE.min(item.slice_capacity().into());
                let len = space.count(need, format!("{name}.len()"), Ty::Usize);
                let added = space.dimensions.last_mut().expect("it has just been added");
                added.values.retain(|len| *len <= most);
                added.greatest = item.slice_capacity().into();
                [vec![len], self.table_rules(name, item, &is_read[1..])].concat()
            }
            Shape::Tuple(_) => unreachable!("a tuple has parts"),
        }
    }

    fn parts_rules(&mut self, parts: Vec<(String, &Shape)>, mut is_read: &[bool]) -> Vec<Rule> {
        let own_rules = |(name, part): (String, &Shape)| {
            self.rules(
                &name,
                part,
                is_read.split_off(..part.types().len()).expect("a value has the words of all its parts"),
            )
        };
        parts.into_iter().flat_map(own_rules).collect()
    }

    fn table_rules(&mut self, name: &str, item: &Shape, is_read: &[bool]) -> Vec<Rule> {
        let len = item.types().len().max(1);
        let first = self.space.dimensions.len();
        let rules = self.rules(&format!("{name}[0]"), item, &is_read[..len.min(is_read.len())]);
        let count = is_read.len() / len;
        let rules = match (item, &rules[..]) {
            (Shape::Scalar(ty), &[Rule::Dimension(least)]) if ty.bits() >= 16 => {
                let grows = DimensionId::new(self.space.dimensions.len());
                self.space.add(self.need, name.into(), Measure::Flag, vec![0, 1]);
                (0..count as Word).map(|position| Rule::Item(least, grows, position)).collect()
            }
            _ => rules.repeat(count),
        };
        self.space.make_symbols(first, false);
        rules
    }

    fn enum_rules(&mut self, name: &str, ty: OwnType, variants: &[Vec<Shape>], is_read: &[bool]) -> Vec<Rule> {
        let Self { space, need, .. } = self;
        if ty == OwnType::option() {
            let tag = space.add(need, format!("{name}.is_some()"), Measure::Flag, vec![0, 1]);
            let item = self.rules(&format!("{name}.unwrap_or(0)"), &variants[OwnType::SOME][0], &is_read[1..]);
            return [vec![tag], item].concat();
        }
        let tag = space.add(need, name.into(), Measure::Tag, (0..variants.len() as Word).collect());
        let first = space.dimensions.len();
        for (tag, variant) in (0..).zip(&ty.variants) {
            let fields = match variant.fields.first() {
                None => "",
                Some(field) if field == "0" => "(..)",
                Some(_) => " { .. }",
            };
            let condition = format!("!matches!({name}, {}::{}{fields})", ty.name, variant.name);
            space.dimensions[first - 1].exclusions.push((condition, vec![tag]));
        }
        let fields = variants.iter().flatten().map(|field| (name.to_owned(), field)).collect();
        let fields = self.parts_rules(fields, &is_read[1..]);
        // A `#[requires]` cannot name the field of a variant without a pattern.
        for dimension in &mut self.space.dimensions[first..] {
            dimension.is_named = false;
            dimension.exclusions.clear();
        }
        [vec![tag], fields].concat()
    }
}
