//! The mistakes of arithmetic, which depend on values: a wrong scaler, the fault in Wormhole's DST, and infinities on
//! the matrix unit. The last two are looked for by the threads that do the math. Garbage is exempt from them.

use tt_kernel_ir::{Arch, Code, Diagnostic, Effect, TileOp, tile_index};

use super::factors::Input;
use super::state::{Run, Threads};
use super::turn::{Flow, Turn, fail};
use crate::garbage::{Mask, Rule, Site};
use crate::launch::Placed;
use crate::math::{Check, Finding, Step, Subject};
use crate::order::CORE_THREADS;

impl<'p> Turn<'_, 'p> {
    /// Checks that a maximum's weights are 1, as far as they are known.
    #[inline(never)]
    pub fn check_scaler(&mut self, op: TileOp, scaler: &Run) -> Flow {
        let garbage = self.factor(Input::first_of(scaler)).marks.all();
        let area = &self.world.memory.areas[scaler.area as usize];
        let Some((is_known, values)) = self.elements_of(area.format, &area.get(scaler.first), true) else {
            return Ok(());
        };
        let wrong = Mask::of(&values, |value| *value != 1.0) & Rule::of(op).second_operand() & is_known & !garbage;
        let Some((row, column)) = wrong.first() else { return Ok(()) };
        let value = values[tile_index(row, column) as usize];
        fail(
            Code::MaximumScaler,
            format!(
                "the scaler of `{}` has the weight {value:?}, and a maximum is defined only for weights of 1",
                op.method()
            ),
            "use `fill_scaler(.., 1.0)`; scale the result with `mul_scalar`, and keep padding out with `fill_padding`",
        )
    }

    /// Comes before an operation, if the launch refuses infinities and NaN.
    #[inline(never)]
    pub fn check_finite(&mut self, op: TileOp, slot: u32, inputs: &[Input]) {
        let rule = Rule::of(op);
        if !rule.computes_on_matrix_unit() {
            return;
        }
        for (index, input) in inputs.iter().enumerate() {
            self.check_finite_input(*input, if index == 1 { rule.second_operand() } else { Mask::ALL });
        }
        if op.effect() == Effect::Updates {
            let results = self.task.section.slot(slot).garbage.results();
            self.check_finite_input(Input::Slot(slot), results);
        }
    }

    pub fn check_finite_input(&mut self, input: Input, read: Mask) {
        let subject = match input {
            Input::Page { area, cell } => self.operand(area, cell).map(Subject::FiniteTile),
            Input::Slot(slot) => Some(Subject::FiniteSlot(slot as usize)),
        };
        if let Some(subject) = subject {
            let ignored = !read | self.factor(input).marks.all();
            self.record_check(subject, ignored);
        }
    }

    /// Comes after an operation that adds into a slot.
    #[inline(always)]
    pub fn check_sum(&mut self, slot: u32) {
        let settings = &self.world.placed.settings;
        let can_fault = self.task.section.arch == Arch::Wormhole && self.task.timeline.pipeline.dst.wide;
        let subjects = [
            (can_fault && !settings.allow_dst_fault).then_some(Subject::Fault(slot as usize)),
            settings.refuse_non_finite.then_some(Subject::Overflow(slot as usize)),
        ];
        for subject in subjects.into_iter().flatten() {
            let ignored = self.task.section.slot(slot).garbage.marks.all();
            self.record_check(subject, ignored);
        }
    }

    fn record_check(&mut self, subject: Subject<'p>, ignored: Mask) {
        if self.world.start.has_data {
            self.world.checks += 1;
            let ignored = (!ignored.is_empty()).then(|| Box::new(ignored));
            self.record_step(Some(Step::Check(
                subject,
                Check { number: self.world.checks, site: self.site(), ignored },
            )));
        }
    }
}

/// The error for what the math found.
pub(super) fn explain(placed: &Placed<'_>, threads: &Threads<'_>, finding: Finding) -> Diagnostic {
    let Finding { site: Site { thread, loc }, row, column, is_dst_fault, .. } = finding;
    let error = if is_dst_fault {
        let message =
            format!("Wormhole's DST fault makes the sum in row {row} and column {column} 2^27 times too large");
        Diagnostic::new(Code::DstFault, message)
            .note("a card does this when a sum in a 32-bit DST cancels to exactly minus one unit of its last place")
            .help(
                "sum in a 16-bit DST, with `pack_add` to an `f32` buffer for a long sum, or add on the vector unit;\n\
                 `Launch::allow_dst_fault` gives the card's wrong value instead",
            )
    } else {
        let message = format!("the matrix unit meets an infinity or a NaN, in row {row} and column {column} of a tile");
        Diagnostic::new(Code::NonFinite, message)
            .note("it knows no special values, and would take this one for a number near 2^128")
            .help("look for it in the operands, and for a sum that overflows; the vector unit does carry such values")
    };
    let function = threads.function_of(thread);
    function.label(error, loc, format!("`{}` on core {}", function.name, placed.core_name(thread / CORE_THREADS)))
}
