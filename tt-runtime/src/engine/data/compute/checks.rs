//! The mistakes of arithmetic, which depend on values: a wrong scaler, the fault in Wormhole's DST, and infinities on
//! the matrix unit. The last two are looked for by the threads that do the math. Garbage is exempt from them.

use tt_kernel::__private::Settings;
use tt_kernel_ir::{Arch, Effect, TileOp, tile_index};

use super::{Compute, Input};
use crate::engine::address::Extent;
use crate::engine::data::Areas;
use crate::engine::data::contents::Contents;
use crate::garbage::{Mask, Rule};
use crate::math::{Check, LivePage, Step, Subject};
use crate::replay::{Lane, Op};

impl<'p, A: Areas<'p>> Compute<'_, 'p, A> {
    /// A weight of a maximum's scaler that is known not to be 1.
    #[inline(never)]
    pub fn wrong_weight(&mut self, op: TileOp, scaler: Extent) -> Option<f32> {
        let garbage = self.factor(Input::first_of(&scaler)).marks.all();
        let contents = self.areas.area(scaler.area).get(scaler.first);
        let weights = Rule::of(op).second_operand() & !garbage;
        if let Contents::Known(known, stored) = &contents {
            let area = self.areas.area(scaler.area);
            let from_data = stored.bits().map_or(weights, |bytes| weights & !area.tile_elements_in(bytes));
            if !from_data.is_empty() {
                let op = || Op::ExpectOnes(area.formatted(known.name), Box::new(from_data));
                self.math.recording.add(Lane::of_core(self.site.thread.core()), op);
            }
        }
        let Some((is_known, values)) = self.elements_of(scaler.area, contents, true) else {
            self.math.skipped.scaler = true;
            return None;
        };
        self.math.skipped.scaler |= !(weights & !is_known).is_empty();
        let wrong = Mask::of(&values, |value| *value != 1.0) & weights & is_known;
        let (row, column) = wrong.first()?;
        Some(values[tile_index(row, column) as usize])
    }

    /// Comes before an operation, if the launch refuses infinities and NaN.
    #[inline(never)]
    pub fn check_finite<const N: usize>(&mut self, op: TileOp, slot: u32, inputs: [Input; N]) {
        let rule = Rule::of(op);
        if !rule.computes_on_matrix_unit() {
            return;
        }
        for (index, input) in inputs.into_iter().enumerate() {
            self.check_finite_input(input, if index == 1 { rule.second_operand() } else { Mask::ALL });
        }
        if op.effect() == Effect::Updates {
            let results = self.section.slot(slot).garbage.results();
            self.check_finite_input(Input::Slot(slot), results);
        }
    }

    /// The same for some of the tiles of a block product.
    pub fn check_finite_tiles(&mut self, tiles: &Extent) {
        for input in Input::all_of(tiles) {
            self.check_finite_input(input, Mask::ALL);
        }
    }

    fn check_finite_input(&mut self, input: Input, read: Mask) {
        self.math.skipped.non_finite |= !self.section.has_data();
        let subject = match input {
            Input::Page { area, cell } => self.operand(area, cell).map(Subject::FiniteTile),
            Input::Slot(slot) => Some(Subject::FiniteSlot(slot)),
        };
        if let Some(subject) = subject {
            let ignored = !read | self.factor(input).marks.all();
            self.record_check(subject, ignored);
        }
    }

    /// Comes after an operation that adds into a slot.
    #[inline(always)]
    pub fn check_sum(&mut self, slot: u32, settings: &Settings) {
        if self.section.arch == Arch::Wormhole && self.section.is_wide && !settings.allow_dst_fault {
            self.math.skipped.dst_fault |= !self.section.has_data();
            self.check_slot(Subject::Fault(slot), slot);
        }
        if settings.refuse_non_finite {
            self.check_slot(Subject::Overflow(slot), slot);
        }
    }

    fn check_slot(&mut self, subject: Subject<LivePage<'p>>, slot: u32) {
        let ignored = self.section.slot(slot).garbage.marks.all();
        self.record_check(subject, ignored);
    }

    fn record_check(&mut self, subject: Subject<LivePage<'p>>, ignored: Mask) {
        if self.section.has_data() {
            self.math.checks += 1;
            let check = Check { number: self.math.checks, site: self.site, ignored: ignored.into() };
            self.record(Some(Step::Check(subject, check)));
        }
    }
}
