//! Gives a core its share of the work: all of it, or a part.

use std::collections::BTreeSet;

use tt_kernel_ir::ir::{Op, StmtKind, walk};
use tt_kernel_ir::program::Formula;
use tt_kernel_ir::scalar::Word;

use super::draw::Draw;
use super::inputs::FORMULA_STEPS;
use super::launch::Launch;
use crate::sample::model::Model;
use crate::sample::needs::{Need, Reach};

/// Work that may go on beyond this many spans has no end that the requirements state.
const MOST_SPANS: Word = 1 << 20;

/// A per-core span that no equation decides. It meets the requirements as it is.
pub(super) struct Share<'a> {
    name: &'a str,
    launch: &'a mut Launch,
    requirements: Vec<&'a Formula>,
    steps: &'a mut u64,
}

impl<'a> Share<'a> {
    pub(super) fn new(model: &'a Model<'a>, name: &'a str, launch: &'a mut Launch, steps: &'a mut u64) -> Self {
        let all = model.requirements.iter().map(|requirement| requirement.formula);
        let requirements = all.filter(|it| it.function.params.iter().any(|param| param.name == name)).collect();
        Self { name, launch, requirements, steps }
    }

    /// Returns whether the core has got all the work.
    pub(super) fn give(mut self, draw: &mut Draw, wants_all: bool) -> bool {
        let &mut [start, end] = &mut self.words()[..] else { unreachable!("a span has two words") };
        let unit = end - start;
        let total = self.end_of_work(start, end);
        if let Some(total) = total.filter(|_| wants_all)
            && self.ends_at(total, unit)
            && self.try_span(0, total)
        {
            return true;
        }
        // Mistakes gather at the two ends.
        let units = total.map_or(draw.count().pow(2).into(), |total| (total - start) / unit.max(1));
        let len = Word::from(draw.count_or_zero()).min(units);
        let first = match draw.random.u8(..3) {
            0 => 0,
            1 => units - len,
            _ => draw.random.i128(0..=units - len),
        };
        let first = start + first * unit;
        if !self.try_span(first, first + len * unit) && !self.try_span(first, first + unit) {
            *self.words() = vec![start, end];
        }
        false
    }

    fn words(&mut self) -> &mut Vec<Word> {
        self.launch.words(self.name).expect("a launch has every argument")
    }

    /// Gives the core this span, and says whether the requirements allow it.
    fn try_span(&mut self, start: Word, end: Word) -> bool {
        *self.words() = vec![start, end];
        *self.steps += FORMULA_STEPS * self.requirements.len() as u64;
        self.requirements.iter().all(|formula| matches!(self.launch.witness.evaluate(formula), Ok(Some(1))))
    }

    /// How far the requirements let a span move on, by its own length at a time.
    fn end_of_work(&mut self, start: Word, end: Word) -> Option<Word> {
        let unit = end - start;
        let mut allows = |moves: Word| self.try_span(start + moves * unit, end + moves * unit);
        let mut allowed = 0;
        let mut refused = 3;
        while allows(refused) {
            allowed = refused;
            refused = Some(8 * refused).filter(|moves| *moves <= MOST_SPANS)?;
        }
        while allowed + 1 < refused {
            let middle = (allowed + refused) / 2;
            *(if allows(middle) { &mut allowed } else { &mut refused }) = middle;
        }
        Some(end + allowed * unit)
    }

    /// Whether no span reaches beyond `total`. A condition such as `work.end % 2 == 1` has gaps.
    fn ends_at(&mut self, total: Word, unit: Word) -> bool {
        let mut beyond = (total + 1..total + unit).chain([total + unit + 1, 2 * total + 1]);
        !self.try_span(0, total + 1) && !beyond.any(|end| self.try_span(0, end) || self.try_span(end - unit, end))
    }
}

/// The arguments that reach a branch, a loop's bound or the target of a write.
pub(super) fn steering_arguments(model: &Model<'_>) -> BTreeSet<String> {
    let mut needs = BTreeSet::new();
    for kernel in &model.kernels {
        let mut deciding = Vec::new();
        walk(&kernel.outline.cut.body, &mut |stmt| {
            let decides = match &stmt.kind {
                StmtKind::Assign { .. } => false,
                StmtKind::Op(op) => !matches!(**op, Op::Read { .. } | Op::Math { .. } | Op::Vector(_)),
                _ => true,
            };
            stmt.for_each_expr(&mut |expr| deciding.extend(decides.then(|| expr.clone())));
        });
        needs.extend(Reach::of(&kernel.outline.cut, deciding).needs);
        needs.extend(kernel.placed_by.iter().cloned());
    }
    needs.extend(model.buffers.iter().flat_map(|buffer| &buffer.sized_by).cloned());
    needs.into_iter().filter_map(|need| if let Need::Value(name) = need { Some(name) } else { None }).collect()
}
