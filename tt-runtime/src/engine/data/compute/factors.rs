//! Follows garbage through a compute kernel's operations, and finds out which of their factors are zero.

use smallvec::SmallVec;
use tt_kernel_ir::ir::{Sort, VectorInput};
use tt_kernel_ir::scalar::{Word, to_float};
use tt_kernel_ir::unknown::is_unknown;
use tt_kernel_ir::{TILE_ELEMENTS, TileOp};
use tt_tile_math::{decode_element, decode_tile};
use tt_vector::__private::Routine;

use super::{Compute, Input, SlotValues};
use crate::engine::address::{AreaId, Extent};
use crate::engine::data::Areas;
use crate::engine::data::contents::Contents;
use crate::garbage::{Axis, Factor, GarbageOrigin, Known, Mask, Rule, Source, TileMarks, sorted};
use crate::math::Named;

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

impl<'p, A: Areas<'p>> Compute<'_, 'p, A> {
    /// Spreads the garbage of an operation's inputs to its slot. It comes before the operation's step is recorded.
    #[inline(always)]
    pub fn follow_garbage<const N: usize>(&mut self, op: TileOp, slot: u32, inputs: [Input; N]) {
        let rule = Rule::of(op);
        let mut has_garbage = false;
        for input in inputs {
            has_garbage |= match input {
                Input::Page { area, cell } => !self.areas.area(area).marks(cell).is_empty(),
                Input::Slot(other) => {
                    let other = &mut self.section.slot(other).garbage;
                    other.read_by_vector_unit(self.site);
                    !other.marks.is_empty()
                }
            };
        }
        let arch = self.section.arch;
        let garbage = &mut self.section.slot(slot).garbage;
        garbage.begin(rule, arch, self.site);
        if has_garbage || !garbage.marks.is_empty() {
            self.spread_garbage(rule, slot, &inputs);
        }
        self.section.slot(slot).values = match (rule, &inputs[..]) {
            (Rule::Copy, &[Input::Page { area, cell }]) => SlotValues::Copied(area, self.areas.area(area).get(cell)),
            _ => SlotValues::Computed,
        };
    }

    #[inline(never)]
    fn spread_garbage(&mut self, rule: Rule, slot: u32, inputs: &[Input]) {
        let rule = if rule == Rule::VectorProduct && self.section.is_wide { Rule::Combine } else { rule };
        let own = rule.replaces_marks().then_some(Input::Slot(slot));
        let inputs = own.iter().chain(inputs);
        let mut factors: Vec<_> = inputs.clone().map(|input| self.factor(*input)).collect();
        for (index, input) in inputs.enumerate() {
            let meets_garbage = (0..factors.len()).any(|other| other != index && !factors[other].marks.is_empty());
            if meets_garbage
                && rule.is_gate(index)
                && let Some(known) = self.known(*input, rule.multiplies())
            {
                factors[index].known = known;
            }
        }
        self.section.slot(slot).garbage.apply(rule, &factors, self.site);
    }

    /// Makes garbage of the rows of a slot that an operation on a tile of `rows` rows has not defined.
    #[cold]
    pub fn end_rows_at(&mut self, slot: u32, rows: u32) {
        let mut below = Mask::ALL;
        below.0[..rows as usize].fill(0);
        let origin = GarbageOrigin::new(Source::BelowShortTile).read_at(self.site);
        self.section.slot(slot).garbage.marks.add(origin, below);
    }

    /// Makes garbage of all but column 0 of some slots.
    pub fn keep_first_column(&mut self, slots: &[u32]) {
        let origin = GarbageOrigin::new(Source::BesideColumn).read_at(self.site);
        let column = Mask::ALL.reduced(Axis::Row);
        for &slot in slots {
            let marks = &mut self.section.slot(slot).garbage.marks;
            *marks = marks.moved(|mask| mask & column);
            marks.add(origin, !column);
        }
    }

    /// The same as [`Self::follow_garbage`] for the number that an operation takes, which may be `garbage`. It comes
    /// after that.
    pub fn follow_scalar(&mut self, op: TileOp, slot: u32, word: Word, garbage: Option<GarbageOrigin>) {
        let slot = self.section.slot(slot);
        if let Some(origin) = garbage {
            slot.garbage.marks.add_spread(&(origin, Mask::NONE), Mask::ALL, self.site);
        } else if op == TileOp::Fill && !is_unknown(word) {
            slot.values = SlotValues::Filled(to_float(word) as f32);
        }
    }

    /// The same for a vector function. Each element of a result has the garbage of all that it is computed from.
    /// `scalar_garbage` lists the parameters that are given a garbage number.
    pub fn follow_garbage_in_routine(
        &mut self,
        routine: &Routine,
        inputs: &[VectorInput<u32>],
        scalar_garbage: &[(usize, GarbageOrigin)],
        outputs: &[u32],
    ) {
        let mut results: SmallVec<[_; 2]> = outputs.iter().map(|_| TileMarks::default()).collect();
        for (result, marks) in results.iter_mut().enumerate() {
            for (_, input) in inputs.iter().enumerate().filter(|(param, _)| routine.depends(result, *param)) {
                if let VectorInput::Slot(slot) = *input {
                    let garbage = &mut self.section.slot(slot).garbage;
                    garbage.read_by_vector_unit(self.site);
                    marks.merge(&garbage.marks);
                }
            }
            for &(_, origin) in scalar_garbage.iter().filter(|(param, _)| routine.depends(result, *param)) {
                marks.add_spread(&(origin, Mask::NONE), Mask::ALL, self.site);
            }
        }
        let arch = self.section.arch;
        for (&slot, marks) in outputs.iter().zip(results) {
            let slot = self.section.slot(slot);
            slot.garbage.begin(Rule::Function, arch, self.site);
            slot.garbage.marks = marks;
            slot.values = SlotValues::Computed;
        }
    }

    /// The same for a sort.
    pub fn follow_garbage_in_sort(&mut self, sort: Sort<bool>) {
        let before = [0, 1, 2, 3].map(|slot| std::mem::take(&mut self.section.slot(slot).garbage.marks));
        let reach = |mask: Mask| match sort {
            Sort::Columns { .. } => mask.reduced(Axis::Column).repeated(Some(Axis::Row)),
            Sort::Pairs => mask,
        };
        let [values, indices] = sorted(before.each_ref(), reach, self.site);
        for (slot, marks) in (0..).zip([values.clone(), values, indices.clone(), indices]) {
            let slot = self.section.slot(slot);
            slot.garbage.marks = marks;
            slot.values = SlotValues::Computed;
        }
    }

    /// The same for a block product. `left` is its tiles row by row, and `right` has a row for each step of the sum.
    pub fn follow_garbage_in_block(&mut self, left: &Extent, right: &[Extent], transposed: bool) {
        let inner = right.len();
        let columns = right[0].count as usize;
        let slots = left.count as usize / inner * columns;
        let arch = self.section.arch;
        for slot in 0..slots as u32 {
            let slot = self.section.slot(slot);
            slot.garbage.begin(Rule::Matmul { transposed }, arch, self.site);
            slot.values = SlotValues::Computed;
        }
        let has_left = self.has_garbage(left);
        let has_right = right.iter().any(|row| self.has_garbage(row));
        if !has_left && !has_right {
            return;
        }
        let a = self.factors(std::slice::from_ref(left), has_right);
        let mut b = self.factors(right, has_left);
        if transposed {
            for factor in &mut b.distinct {
                *factor = factor.transposed();
            }
        }
        for slot in 0..slots {
            let garbage = &mut self.section.slot(slot as u32).garbage;
            let mut last = None;
            for k in 0..inner {
                let pair = (a.of_tile[slot / columns * inner + k], b.of_tile[k * columns + slot % columns]);
                if last.replace(pair) != Some(pair) {
                    garbage.add_product(&a.distinct[pair.0], &b.distinct[pair.1], self.site);
                }
            }
        }
    }

    fn has_garbage(&mut self, extent: &Extent) -> bool {
        let area = self.areas.area(extent.area);
        extent.cells().any(|cell| !area.marks(cell).is_empty())
    }

    fn factors(&mut self, extents: &[Extent], needs_values: bool) -> Factors {
        let mut factors = Factors::default();
        let mut last = None;
        for extent in extents {
            for (cell, input) in extent.cells().zip(Input::all_of(extent)) {
                let marks = self.areas.area(extent.area).tile_marks(cell);
                let known = if needs_values { self.known(input, true) } else { None };
                if known.is_some() || last.as_ref() != Some(&marks) {
                    let unpacked = TileMarks::unpacked(&marks, self.site);
                    factors.distinct.push(Factor { marks: unpacked, known: known.unwrap_or_default() });
                }
                factors.of_tile.push(factors.distinct.len() - 1);
                last = known.is_none().then_some(marks);
            }
        }
        factors
    }

    /// The garbage of an input, with nothing known of its values.
    pub(super) fn factor(&mut self, input: Input) -> Factor {
        let marks = match input {
            Input::Page { area, cell } => TileMarks::unpacked(&self.areas.area(area).tile_marks(cell), self.site),
            Input::Slot(slot) => self.section.slot(slot).garbage.marks.clone(),
        };
        Factor { marks, known: Known::default() }
    }

    /// Which elements of an input are zero and which are not, if that is known of any.
    fn known(&mut self, input: Input, is_for_matrix_unit: bool) -> Option<Known> {
        let computes = self.section.computes_factors;
        let elements = match input {
            Input::Page { area, cell } => {
                let contents = self.areas.area(area).get(cell);
                self.elements_of(area, contents, computes)
            }
            Input::Slot(slot) => match self.section.slot(slot).values.clone() {
                SlotValues::Filled(value) => Some((Mask::ALL, [value; TILE_ELEMENTS as usize])),
                SlotValues::Copied(area, contents) => self.elements_of(area, contents, computes),
                SlotValues::Computed if computes => {
                    let bits = self.section.compute_slot(slot, &mut self.math.pool);
                    bits.map(|bits| (Mask::ALL, bits.map(f32::from_bits)))
                }
                SlotValues::Computed => None,
            },
        };
        let (is_known, values) = elements.as_ref()?;
        let Known { zero, other } = classify(values, is_for_matrix_unit);
        Some(Known { zero: zero & *is_known, other: other & *is_known })
    }

    /// Which elements of a tile are known, and their values. Unless it `computes` them, a run knows only those that
    /// kernels have stored, as `verify` does. What it finds then holds for any data, and a replay can rely on that.
    pub(super) fn elements_of(
        &mut self,
        area: AreaId,
        contents: Contents<'p>,
        computes: bool,
    ) -> Option<(Mask, Elements)> {
        let mut is_known = Mask::ALL;
        if let Contents::Known(Named { page, .. }, stored) = &contents {
            if !computes && self.section.has_data() {
                let bytes = stored.bits()?;
                is_known = self.areas.area(area).tile_elements_in(bytes);
            }
            if !page.is_ready() {
                self.section.publish_packs(&mut self.math.pool);
            }
            self.math.pool.force(page);
        }
        let area = self.areas.area(area);
        let format = area.format();
        match &area.widen(contents) {
            Contents::Known(Named { page, .. }, _) => {
                let mut values = [0.0; TILE_ELEMENTS as usize];
                decode_tile(format, page.bytes(), &mut values);
                Some((is_known, values))
            }
            Contents::Mixed(elements) => {
                let mut values = [0.0; TILE_ELEMENTS as usize];
                for (value, element) in values.iter_mut().zip(elements.iter()) {
                    if let Some(bits) = element.bits() {
                        *value = decode_element(format, bits);
                    }
                }
                Some((Mask::of(elements, |element| element.bits().is_some()), values))
            }
            Contents::Unknown(_) | Contents::Unwritten => None,
        }
    }
}
