//! The dimensions of one tensor, and the facts about it that follow from a sample.

use std::collections::BTreeSet;

use tt_kernel_ir::TILE_SIDE;
use tt_kernel_ir::ir::{Fact, PageType};
use tt_kernel_ir::scalar::Word;

use super::{Measure, Rule, Space};
use crate::sample::needs::Need;

/// The DRAM banks that a chip may have.
const BANKS: [Word; 3] = [7, 8, 12];
/// The heights and widths in elements: a few tiles, whole or not.
const SIDES: [Word; 9] = [1, 32, 33, 64, 65, 96, 127, 128, 160];

pub(super) struct Tensor {
    pub(super) name: String,
    /// For an optional one, whether it is given.
    pub(super) is_present: Option<Rule>,
    /// Whether a page is a row, where that is known or sampled.
    is_row: Option<Rule>,
    tile_rows: u32,
    size: Option<Size>,
    /// The width of a row-major tensor.
    width: Option<Rule>,
    banks: Option<Rule>,
}

enum Size {
    /// Rows and columns of whole pages.
    Pages([Rule; 2]),
    /// Batches, a height and a width.
    Elements([Rule; 3]),
}

impl Tensor {
    /// `is_row` is for a generic kind of page.
    pub(super) fn new(
        space: &mut Space,
        name: &str,
        page: PageType,
        is_row: Option<Rule>,
        needs: &BTreeSet<Need>,
    ) -> Self {
        let needed = |need: fn(String) -> Need| Some(need(name.into())).filter(|need| needs.contains(need));
        let is_present =
            needed(Need::Present).map(|need| space.add(&need, format!("{name}.is_some()"), Measure::Flag, vec![0, 1]));
        let banks = needed(Need::Banks).map(|need| {
            // All tensors lie on one chip.
            if let Some(banks) = space.tensors.iter().find_map(|other| other.banks) {
                return banks;
            }
            let first = space.dimensions.len();
            let banks = space.add(&need, format!("{name}.banks()"), Measure::Tag, BANKS.into());
            space.make_symbols(first, false);
            banks
        });
        // No tensor is empty.
        let numbers = space.numbers(1, u32::MAX.into());
        let mut count = |need: &Need, method: &str, values: &[Word]| {
            space.add(need, format!("{name}.{method}"), Measure::Count, values.into())
        };
        let width = needed(Need::Width).map(|need| count(&need, "page_width()", &numbers));
        let size = match (needed(Need::Elements), needed(Need::Shape), needed(Need::Pages)) {
            (Some(need), ..) => {
                let sides: BTreeSet<_> =
                    SIDES.iter().chain(numbers.iter().filter(|side| **side > 6)).copied().collect();
                let sides = if page.row == Some(true) { numbers } else { sides.into_iter().collect() };
                let batches = count(&need, "shape().0", &[1, 2, 3]);
                let height = count(&need, "shape().1", &sides);
                Some(Size::Elements([batches, height, width.unwrap_or_else(|| count(&need, "shape().2", &sides))]))
            }
            // A page of a row-major tensor is a whole row.
            (_, Some(need), _) if page.row == Some(true) => {
                Some(Size::Pages([count(&need, "page_rows()", &numbers), Rule::Fixed(1)]))
            }
            (_, Some(need), _) => {
                Some(Size::Pages(["page_rows()", "page_columns()"].map(|method| count(&need, method, &numbers))))
            }
            (.., need) => need.map(|need| Size::Pages([count(&need, "pages()", &numbers), Rule::Fixed(1)])),
        };
        let is_row = page.row.map(|is_row| Rule::Fixed(is_row.into())).or(is_row);
        Self { name: name.into(), is_present, is_row, tile_rows: page.tile_rows, size, width, banks }
    }

    pub(super) fn is_absent(&self, sample: &[Word]) -> bool {
        self.is_present.is_some_and(|is_present| is_present.apply(sample) == 0)
    }

    /// A shard is taken to be the whole tensor.
    pub(super) fn facts(&self, sample: &[Word]) -> Vec<(Fact, Word)> {
        let mut facts = Vec::new();
        let mut add = |fact, rule: Option<Rule>| facts.extend(rule.map(|rule| (fact, rule.apply(sample))));
        add(Fact::Present, self.is_present);
        if self.is_absent(sample) {
            return facts;
        }
        add(Fact::Banks, self.banks);
        add(Fact::Width, self.width);
        add(Fact::FullWidth, self.width);
        let side = Word::from(TILE_SIDE);
        let is_row = self.is_row.map(|is_row| is_row.apply(sample) == 1);
        let (rows, columns) = match &self.size {
            None => return facts,
            Some(Size::Pages(sides)) => {
                let [rows, columns] = sides.map(|rule| rule.apply(sample));
                facts.push((Fact::Batches, 1));
                match is_row {
                    Some(true) => facts.push((Fact::Height, rows)),
                    Some(false) => facts
                        .extend([(Fact::Height, rows * Word::from(self.tile_rows)), (Fact::FullWidth, columns * side)]),
                    None => {}
                }
                (rows, columns)
            }
            Some(Size::Elements(sides)) => {
                let [batches, height, width] = sides.map(|rule| rule.apply(sample) as u32);
                facts.extend(
                    TensorSize { is_row: is_row == Some(true), tile_rows: self.tile_rows, batches, height, width }
                        .facts(),
                );
                return facts;
            }
        };
        facts.extend(page_facts(rows, columns));
        facts
    }
}

fn page_facts(rows: Word, columns: Word) -> [(Fact, Word); 7] {
    [
        (Fact::Pages, rows * columns),
        (Fact::Slots, rows * columns),
        (Fact::Rows, rows),
        (Fact::Columns, columns),
        (Fact::Stride, columns),
        (Fact::FirstRow, 0),
        (Fact::FirstColumn, 0),
    ]
}

/// The shape of a tensor that is not sharded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sample) struct TensorSize {
    pub(in crate::sample) is_row: bool,
    pub(in crate::sample) tile_rows: u32,
    pub(in crate::sample) batches: u32,
    pub(in crate::sample) height: u32,
    pub(in crate::sample) width: u32,
}

impl TensorSize {
    /// The rows of pages in one matrix.
    pub(in crate::sample) fn rows_in_batch(self) -> u32 {
        if self.is_row { self.height } else { self.height.div_ceil(self.tile_rows) }
    }

    pub(in crate::sample) fn columns(self) -> u32 {
        if self.is_row { 1 } else { self.width.div_ceil(TILE_SIDE) }
    }

    pub(in crate::sample) fn pages(self) -> u32 {
        self.batches * self.rows_in_batch() * self.columns()
    }

    pub(in crate::sample) fn facts(self) -> impl Iterator<Item = (Fact, Word)> {
        let page_width = if self.is_row { self.width } else { self.tile_rows * TILE_SIDE };
        let in_elements = [
            (Fact::Batches, self.batches),
            (Fact::Height, self.height),
            (Fact::FullWidth, self.width),
            (Fact::Width, page_width),
        ];
        let rows = Word::from(self.batches) * Word::from(self.rows_in_batch());
        in_elements.into_iter().map(|(fact, value)| (fact, value.into())).chain(page_facts(rows, self.columns().into()))
    }
}
