//! Follows garbage through a compute kernel's operations, and finds out which of their factors are zero.

use std::borrow::Cow;

use smallvec::SmallVec;
use tt_kernel_ir::scalar::{Word, to_float};
use tt_kernel_ir::unknown::{Unknown, is_unknown};
use tt_kernel_ir::{DataFormat, TILE_ELEMENTS, TileOp};
use tt_tile_math::{decode_element, decode_tile};

use super::state::{Contents, Run, Values};
use super::turn::Turn;
use crate::garbage::{Factor, Known, Mask, Rule, TileMarks};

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

/// The operands on one side of a block product. Most are like the one before, and share its entry.
#[derive(Default)]
struct Factors {
    distinct: SmallVec<[Factor; 1]>,
    of_tile: SmallVec<[usize; 16]>,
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
                factors[index].known = self.known(*input, rule.multiplies()).unwrap_or_default();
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
            b.distinct.iter_mut().for_each(|factor| *factor = factor.transposed());
        }
        for slot in 0..slots {
            let garbage = &mut self.task.section.slot(slot as u32).garbage;
            let mut last = None;
            for k in 0..inner {
                let pair = (a.of_tile[slot / columns * inner + k], b.of_tile[k * columns + slot % columns]);
                if last.replace(pair) != Some(pair) {
                    garbage.add_product(&a.distinct[pair.0], &b.distinct[pair.1], site);
                }
            }
        }
    }

    fn has_garbage(&mut self, run: &Run) -> bool {
        let area = &mut self.world.memory.areas[run.area as usize];
        run.cells().any(|cell| !area.marks(cell).is_empty())
    }

    fn factors(&mut self, runs: &[Run], needs_values: bool) -> Factors {
        let mut factors = Factors::default();
        let mut last = None;
        for (area, cell) in runs.iter().flat_map(|run| run.cells().map(|cell| (run.area, cell))) {
            let marks = self.read_marks(area, cell);
            let known = if needs_values { self.known(Input::Page { area, cell }, true) } else { None };
            if known.is_some() || last.as_ref() != Some(&marks) {
                let unpacked = TileMarks::unpacked(&marks, self.site());
                factors.distinct.push(Factor { marks: unpacked, known: known.unwrap_or_default() });
            }
            factors.of_tile.push(factors.distinct.len() - 1);
            last = known.is_none().then_some(marks);
        }
        factors
    }

    pub fn factor(&mut self, input: Input) -> Factor {
        let marks = match input {
            Input::Page { area, cell } => TileMarks::unpacked(&self.read_marks(area, cell), self.site()),
            Input::Slot(slot) => self.task.section.slot(slot).garbage.marks.clone(),
        };
        Factor { marks, known: Known::default() }
    }

    fn known(&mut self, input: Input, is_for_matrix_unit: bool) -> Option<Known> {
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
        let (is_known, values) = elements.as_ref()?;
        let Known { zero, other } = classify(values, is_for_matrix_unit);
        Some(Known { zero: zero & *is_known, other: other & *is_known })
    }

    /// Which elements of a tile are known, and their values. Unless `insists`, a tensor's data and results that are
    /// still being computed count as unknown, which spares the time to look at them.
    pub fn elements_of(
        &mut self,
        format: DataFormat,
        contents: &Contents<'p>,
        insists: bool,
    ) -> Option<(Mask, Elements)> {
        match contents {
            Contents::Known(page) if insists || matches!(page, Cow::Owned(page) if page.is_ready()) => {
                if !page.is_ready() {
                    self.publish_packs();
                }
                let mut values = [0.0; TILE_ELEMENTS as usize];
                decode_tile(format, self.world.math.force(page), &mut values);
                Some((Mask::ALL, values))
            }
            Contents::Mixed(elements) => {
                let mut values = [0.0; TILE_ELEMENTS as usize];
                for (value, element) in values.iter_mut().zip(elements.iter()) {
                    *value = element.bits().map_or(0.0, |bits| decode_element(format, bits));
                }
                Some((Mask::of(elements, |element| element.bits().is_some()), values))
            }
            _ => None,
        }
    }
}
