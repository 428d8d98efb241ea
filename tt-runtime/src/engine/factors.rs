//! Follows garbage through a compute kernel's operations, and finds out which of their factors are zero.

use std::borrow::Cow;

use tt_kernel_ir::scalar::{Word, to_float};
use tt_kernel_ir::unknown::{Unknown, is_unknown};
use tt_kernel_ir::{DataFormat, PackMode, TILE_ELEMENTS, TILE_SIDE, TileOp, tile_index};
use tt_tile_math::{decode_element, decode_tile};

use super::state::{Contents, Run, Values};
use super::turn::Turn;
use crate::garbage::{Factor, Known, Mask, PageMarks, Rule, TileMarks};

/// What an operation reads.
#[derive(Clone, Copy)]
pub(super) enum Input {
    Page { area: u32, cell: u32 },
    Slot(u32),
}

impl Input {
    pub fn first_of(run: &Run) -> Self {
        Self::Page { area: run.area, cell: run.first }
    }
}

type Elements = [f32; TILE_ELEMENTS as usize];

/// To the matrix unit, -0 and denormals are zero too. The vector unit's tests may take them for either.
fn classify(values: &Elements, is_for_matrix_unit: bool) -> Known {
    let other = Mask::of(values, |value| value.to_bits() & f32::INFINITY.to_bits() != 0);
    let zero = if is_for_matrix_unit { !other } else { Mask::of(values, |value| value.to_bits() == 0) };
    Known { zero, other }
}

impl<'p> Turn<'_, 'p> {
    /// Spreads the garbage of an operation's inputs to its slot. It comes before the operation's step is recorded.
    #[inline(always)]
    pub fn follow_garbage(&mut self, op: TileOp, slot: u32, inputs: &[Input]) {
        let (rule, site) = (Rule::of(op), self.site());
        let arch = self.task.section.arch;
        let mut has_garbage = false;
        for input in inputs {
            has_garbage |= match *input {
                Input::Page { area, cell } => !self.world.memory.areas[area as usize].marks(cell).is_empty(),
                Input::Slot(other) => {
                    let other = &mut self.task.section.slot(other).garbage;
                    other.read_by_vector_unit(site);
                    !other.marks.is_empty()
                }
            };
        }
        let garbage = &mut self.task.section.slot(slot).garbage;
        garbage.begin(rule, arch, site);
        if has_garbage || !garbage.marks.is_empty() {
            self.spread_garbage(rule, slot, inputs);
        }
        self.task.section.slot(slot).values = match (rule, inputs) {
            (Rule::Copy, &[Input::Page { area, cell }]) => {
                let area = &self.world.memory.areas[area as usize];
                Values::Copied(area.format, area.get(cell))
            }
            _ => Values::Computed,
        };
    }

    #[inline(never)]
    fn spread_garbage(&mut self, rule: Rule, slot: u32, inputs: &[Input]) {
        let is_wide = self.task.timeline.pipeline.dst.wide;
        let rule = if rule == Rule::VectorProduct && is_wide { Rule::Combine } else { rule };
        let own = rule.replaces_marks().then_some(Input::Slot(slot));
        let inputs = own.iter().chain(inputs);
        let mut factors: Vec<_> = inputs.clone().map(|input| self.factor(*input)).collect();
        for (index, input) in inputs.enumerate() {
            let meets_garbage = (0..factors.len()).any(|other| other != index && !factors[other].marks.is_empty());
            if meets_garbage && rule.is_gate(index) {
                factors[index].known = self.known(*input, rule.multiplies());
            }
        }
        let site = self.site();
        self.task.section.slot(slot).garbage.apply(rule, &factors, site);
    }

    /// The same for the number that an operation takes. It comes after [`Self::follow_garbage`].
    pub fn follow_scalar(&mut self, op: TileOp, slot: u32, word: Word) {
        let origin = Unknown::of(word).and_then(|unknown| self.world.garbage_of(unknown.origin));
        let site = self.site();
        let slot = self.task.section.slot(slot);
        if let Some(origin) = origin {
            slot.garbage.marks.add_spread(&(origin, Mask::NONE), Mask::ALL, site);
        } else if op == TileOp::Fill && !is_unknown(word) {
            slot.values = Values::Filled(to_float(word) as f32);
        }
    }

    /// The same for a block product. `left` is its tiles row by row, and `right` has a row for each step of the sum.
    pub fn follow_garbage_in_block(&mut self, left: &Run, right: &[Run], transposed: bool) {
        let (inner, columns) = (right.len(), right[0].count as usize);
        let (site, arch) = (self.site(), self.task.section.arch);
        let slots = left.count as usize / inner * columns;
        for slot in 0..slots as u32 {
            let slot = self.task.section.slot(slot);
            slot.garbage.begin(Rule::Matmul { transposed }, arch, site);
            slot.values = Values::Computed;
        }
        let has_left = self.has_garbage(left);
        let has_right = right.iter().any(|row| self.has_garbage(row));
        if !has_left && !has_right {
            return;
        }
        let a = self.factors(std::slice::from_ref(left), has_right);
        let mut b = self.factors(right, has_left);
        if transposed {
            b = b.iter().map(Factor::transposed).collect();
        }
        for slot in 0..slots {
            let garbage = &mut self.task.section.slot(slot as u32).garbage;
            for k in 0..inner {
                garbage.add_product(&a[slot / columns * inner + k], &b[k * columns + slot % columns], site);
            }
        }
    }

    fn has_garbage(&mut self, run: &Run) -> bool {
        let area = &mut self.world.memory.areas[run.area as usize];
        run.cells().any(|cell| !area.marks(cell).is_empty())
    }

    fn factors(&mut self, runs: &[Run], needs_values: bool) -> Vec<Factor> {
        let inputs = runs.iter().flat_map(|run| run.cells().map(|cell| Input::Page { area: run.area, cell }));
        let factor = |input| {
            let known = if needs_values { self.known(input, true) } else { Known::default() };
            Factor { known, ..self.factor(input) }
        };
        inputs.map(factor).collect()
    }

    pub fn factor(&mut self, input: Input) -> Factor {
        let marks = match input {
            Input::Page { area, cell } => TileMarks::unpacked(&self.read_marks(area, cell), self.site()),
            Input::Slot(slot) => self.task.section.slot(slot).garbage.marks.clone(),
        };
        Factor { marks, known: Known::default() }
    }

    fn known(&mut self, input: Input, is_for_matrix_unit: bool) -> Known {
        let values = match input {
            Input::Page { area, cell } => {
                let area = &self.world.memory.areas[area as usize];
                Values::Copied(area.format, area.get(cell))
            }
            Input::Slot(slot) => self.task.section.slot(slot).values.clone(),
        };
        let elements = match (values, input) {
            (Values::Filled(value), _) => Some((Mask::ALL, [value; TILE_ELEMENTS as usize])),
            (Values::Copied(format, contents), _) => {
                self.elements_of(format, &contents, self.world.start.computes_factors)
            }
            (Values::Computed, Input::Slot(slot)) if self.world.start.computes_factors => {
                self.compute_slot(slot).map(|bits| (Mask::ALL, bits.map(f32::from_bits)))
            }
            (Values::Computed, _) => None,
        };
        elements.map_or_else(Known::default, |(is_known, values)| {
            let Known { zero, other } = classify(&values, is_for_matrix_unit);
            Known { zero: zero & is_known, other: other & is_known }
        })
    }

    /// Which elements of a tile are known, and their values. Unless `insists`, a tensor's data and results that are
    /// still being computed count as unknown, which spares the time to look at them.
    pub fn elements_of(
        &mut self,
        format: DataFormat,
        contents: &Contents<'p>,
        insists: bool,
    ) -> Option<(Mask, Elements)> {
        let mut values = [0.0; TILE_ELEMENTS as usize];
        match contents {
            Contents::Known(page) if insists || matches!(page, Cow::Owned(page) if page.is_ready()) => {
                if !page.is_ready() {
                    self.publish_packs();
                }
                decode_tile(format, self.world.math.force(page), &mut values);
                Some((Mask::ALL, values))
            }
            Contents::Mixed(elements) => {
                for (value, element) in values.iter_mut().zip(elements.iter()) {
                    *value = element.bits().map_or(0.0, |bits| decode_element(format, bits));
                }
                Some((Mask::of(elements, |element| element.bits().is_some()), values))
            }
            _ => None,
        }
    }

    /// Gives the page that a slot is packed to its garbage.
    #[inline(always)]
    pub fn pack_garbage(&mut self, slot: u32, to: &Run, mode: PackMode) {
        if self.task.section.slot(slot).garbage.marks.is_empty() && mode != PackMode::Add {
            return self.world.memory.areas[to.area as usize].set_marks(to.first, PageMarks::default());
        }
        self.pack_some_garbage(slot, (to.area, to.first), mode);
    }

    #[inline(never)]
    fn pack_some_garbage(&mut self, slot: u32, (area, cell): (u32, u32), mode: PackMode) {
        let (site, arch) = (self.site(), self.task.section.arch);
        let format = self.world.memory.areas[area as usize].format;
        let slot = self.task.section.slot(slot);
        // A copy of a block format keeps its values in one that is as wide, whatever the exponent.
        let is_copy = matches!(slot.values, Values::Copied(from, _) if from == format || from == DataFormat::Bfp4);
        let mut marks = slot.garbage.pack(arch, format.element_bytes().is_none() && !is_copy, site);
        if mode == PackMode::Add {
            marks.merge(&self.factor(Input::Page { area, cell }).marks);
        }
        self.world.memory.areas[area as usize].set_marks(cell, marks.packed());
    }

    /// Gives the tiles that rows become their garbage.
    pub fn tilize_garbage(&mut self, rows: &Run, tiles: &Run) {
        let site = self.site();
        let mut marks = vec![TileMarks::default(); tiles.count as usize];
        for (row, cell) in rows.cells().enumerate() {
            let elements = self.world.memory.areas[rows.area as usize].elements_in(&rows.bytes);
            for (origin, bits) in self.read_marks(rows.area, cell).layers() {
                for (tile, marks) in (0..).zip(&mut marks) {
                    let first = elements.start + tile * TILE_SIDE;
                    let mut mask = Mask::NONE;
                    mask.0[row] =
                        bits.runs(first..first + TILE_SIDE).flatten().map(|column| 1 << (column - first)).sum();
                    marks.add(origin.read_at(site), mask);
                }
            }
        }
        let area = &mut self.world.memory.areas[tiles.area as usize];
        let shares_exponents = area.format.element_bytes().is_none();
        for (cell, marks) in tiles.cells().zip(marks) {
            area.set_marks(cell, if shares_exponents { marks.moved(Mask::in_blocks) } else { marks }.packed());
        }
    }

    /// Gives the rows that tiles become their garbage.
    pub fn untilize_garbage(&mut self, tiles: &Run, rows: &Run) {
        const FACE: u32 = TILE_SIDE / 2;
        let site = self.site();
        let marks: Vec<_> = tiles.cells().map(|cell| self.read_marks(tiles.area, cell)).collect();
        let area = &mut self.world.memory.areas[rows.area as usize];
        for (row, cell) in (0..).zip(rows.cells()) {
            let mut gathered = PageMarks::default();
            for (tile, marks) in (0..).zip(&marks).filter(|(_, marks)| !marks.is_empty()) {
                for column in [0, FACE] {
                    let first = tile_index(row, column);
                    gathered.copy_part(tile * TILE_SIDE + column, area.elements, (marks, first..first + FACE), site);
                }
            }
            area.set_marks(cell, gathered);
        }
    }
}
