//! How tile math spreads garbage. Where the engine's rule needs a value or a format, this one assumes the best.

use tt_kernel_ir::elements::{Axis, Mask, Rule};
use tt_kernel_ir::{Effect, Operands, TileOp};

use super::page::{Origin, Page, Source};
use super::set::Set;

#[derive(Clone)]
struct Slot {
    page: Page,
    /// The reduction whose mask the packer applies.
    reduced: Option<Axis>,
}

/// The slots that have been written since `acquire`.
#[derive(Default)]
pub(super) struct Dst(Vec<Option<Slot>>);

/// An operation on the vector unit reads this slot, which nothing has written.
pub(super) struct Blank(pub(super) usize);

fn moved(page: &Page, to: impl Fn(Mask) -> Mask) -> Page {
    Page { garbage: page.garbage.moved(&to), live: page.live.moved(&to), zeros: page.zeros.moved(&to), ..*page }
}

fn repeated(page: &Page, axis: Option<Axis>) -> Page {
    if axis.is_some() { moved(page, |mask| mask.repeated(axis)) } else { page.clone() }
}

pub(super) fn transposed(page: &Page) -> Page {
    moved(page, Mask::transposed)
}

/// A result of `a` and `b`. Math on constants alone may give a zero anywhere.
fn result(a: &Page, b: &Page, garbage: Set, live: Set) -> Page {
    let has_data = a.has_data || b.has_data;
    let origin = a.origin_with(b).filter(|_| !matches!(garbage, Set::None));
    Page { garbage, origin, live: if has_data { live } else { Set::None }, has_data, zeros: Set::None }
}

fn combine(a: &Page, b: &Page) -> Page {
    result(a, b, a.garbage.or(&b.garbage), a.live.and(&b.live))
}

fn with_garbage_of(page: &Page, other: &Page) -> Page {
    if other.garbage.is_empty() {
        return page.clone();
    }
    Page { garbage: page.garbage.or(&other.garbage), origin: page.origin_with(other), zeros: Set::None, ..page.clone() }
}

pub(super) fn sum(a: &Page, b: &Page) -> Page {
    match (a.is_zero(), b.is_zero()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => combine(a, b),
    }
}

/// `meet` gives the results that have a term with an element from each of two sets.
fn product(a: &Page, b: &Page, meet: fn(&Set, &Set) -> Set) -> Page {
    let from_a = if a.origin.is_some() { meet(&a.garbage, &b.passes()) } else { Set::None };
    let from_b = if b.origin.is_some() { meet(&a.passes(), &b.garbage) } else { Set::None };
    // Only an operand whose garbage gets through is to blame.
    let blamed = match (&from_a, &from_b) {
        (Set::None, _) => b.origin,
        (_, Set::None) => a.origin,
        _ => a.origin_with(b),
    };
    let product = result(a, b, from_a.or(&from_b), meet(&a.live, &b.live));
    Page { origin: product.origin.and(blamed), ..product }
}

pub(super) fn matrix_product(a: &Page, b: &Page) -> Page {
    product(a, b, Set::times)
}

fn reduced(page: &Page, axis: Axis) -> Page {
    let reduce = |set: &Set| set.mapped(|mask| mask.reduced(axis));
    Page { garbage: reduce(&page.garbage), live: reduce(&page.live), zeros: Set::all_if(page.is_zero()), ..*page }
}

fn weighed_sum(data: &Page, scaler: &Page, axis: Axis) -> Page {
    let mut terms = product(data, &moved(scaler, |mask| mask.weighed(axis)), Set::and);
    if axis == Axis::Scalar {
        terms = product(&terms, &moved(scaler, Mask::weighed_again), Set::and);
    }
    reduced(&terms, axis)
}

impl Dst {
    pub(super) fn release(&mut self) {
        self.0.clear();
    }

    fn slot(&mut self, slot: usize) -> &mut Option<Slot> {
        if slot >= self.0.len() {
            self.0.resize(slot + 1, None);
        }
        &mut self.0[slot]
    }

    /// A slot as the vector unit reads it.
    pub(super) fn read(&mut self, slot: usize) -> Result<Page, Blank> {
        self.slot(slot).as_ref().map(|slot| slot.page.clone()).ok_or(Blank(slot))
    }

    /// Replaces what a slot holds. The packer's mask stays.
    pub(super) fn update(&mut self, slot: usize, page: Page) {
        let slot = self.slot(slot);
        *slot = Some(Slot { page, reduced: slot.as_ref().and_then(|slot| slot.reduced) });
    }

    pub(super) fn accumulate(&mut self, slot: usize, term: Page) {
        let total = match self.slot(slot) {
            Some(Slot { page, .. }) => result(page, &term, page.garbage.or(&term.garbage), page.live.or(&term.live)),
            None => term,
        };
        self.update(slot, total);
    }

    /// `operands` are the operation's tiles, its other slots or its number.
    pub(super) fn apply(&mut self, op: TileOp, slot: usize, operands: &[Page], is_wide: bool) -> Result<(), Blank> {
        let rule = Rule::of(op);
        let own = match (op.effect(), op.operands()) {
            (Effect::Overwrites | Effect::Accumulates, _) => Page::ZERO,
            (Effect::Updates, Operands::Tile | Operands::Tiles) => self.read(slot).unwrap_or(Page::ZERO),
            (Effect::Updates, _) => self.read(slot)?,
        };
        let a = operands.first().unwrap_or(&own);
        let b = operands.last().unwrap_or(&own);
        let page = match rule {
            Rule::Copy | Rule::CopySlot | Rule::Fill => a.clone(),
            Rule::Broadcast(axis) => repeated(a, Some(axis)),
            Rule::Transpose | Rule::TransposeSlot => transposed(a),
            Rule::Sum(axis) => sum(a, &repeated(b, axis)),
            Rule::Product(axis) => product(a, &repeated(b, axis), Set::and),
            Rule::SlotSum => sum(&own, a),
            // In 32 bits, zero times an infinity is NaN.
            Rule::VectorProduct if is_wide => combine(&own, a),
            Rule::SlotProduct | Rule::VectorProduct => product(&own, a, Set::and),
            Rule::Matmul { transposed: false } => matrix_product(a, b),
            Rule::Matmul { transposed: true } => matrix_product(a, &transposed(b)),
            Rule::ReduceSum(axis) => weighed_sum(a, b, axis),
            Rule::ReduceMax(axis) => reduced(&with_garbage_of(a, &moved(b, |mask| mask.weighed(axis))), axis),
            Rule::ReduceMin(axis) => {
                let origin = Some(Origin { source: Source::PartialMinimum, read: None });
                let partial = Page { garbage: (!Mask::ALL.reduced(axis)).into(), origin, ..Page::UNKNOWN };
                with_garbage_of(&reduced(a, axis), &partial)
            }
            Rule::Function | Rule::Combine => combine(&own, a),
            Rule::Mask => result(&own, a, a.garbage.or(&own.garbage.and(&a.live)), own.live.and(&a.live)),
            Rule::Select => {
                let then = result(&own, a, own.garbage.or(&a.garbage.and(&own.live)), Set::None);
                with_garbage_of(&then, &Page { garbage: b.garbage.and(&own.zeros), ..b.clone() })
            }
        };
        match op.effect() {
            Effect::Overwrites => *self.slot(slot) = Some(Slot { page, reduced: None }),
            Effect::Accumulates => self.accumulate(slot, page),
            Effect::Updates => self.update(slot, page),
        }
        if let (Rule::ReduceSum(axis) | Rule::ReduceMax(axis) | Rule::ReduceMin(axis), Some(slot)) =
            (rule, self.slot(slot))
        {
            slot.reduced = Some(axis);
        }
        Ok(())
    }

    /// What the packer takes out of a slot, on either chip.
    pub(super) fn packed(&mut self, slot: usize) -> Page {
        match self.slot(slot) {
            None => Page::ZERO,
            Some(Slot { page, reduced: None }) => page.clone(),
            Some(Slot { page, reduced: Some(axis) }) => {
                let results = Mask::ALL.reduced(*axis).into();
                let garbage = page.garbage.and(&Mask::packed(*axis, false).into());
                Page { garbage, live: page.live.and(&results), ..page.clone() }
            }
        }
    }
}
