//! Samples in which an index or arithmetic fails.
//!
//! A kernel chooses the size of its own windows, so an index past one is a mistake like any other count. Any other such
//! failure may only show that the sample is too large for DST, or has an `end` below its `start`. It is a mistake if no
//! sample gets past it. The same goes for a page that `filled` finds empty.

use std::collections::HashSet;

use tt_kernel_ir::Code;
use tt_kernel_ir::ir::{Bounded, Expr, Fact, Function, Loc, Op, ParamKind, StmtKind, View, walk};
use tt_kernel_ir::scalar::Word;

use super::model::Fault;
use super::space::{DimensionId, Measure, Sample};
use super::{SHRINK_STEPS, Search};

/// Values beyond the small samples, in case a subtraction needs them.
const LARGE_VALUES: [Word; 3] = [64, 1024, 1 << 16];

/// The bounds checks on the pages of a window, as opposed to those of scratch or a shard.
pub(super) fn window_checks(function: &Function) -> HashSet<Loc> {
    let is_tensor = |resource: &Expr| {
        resource.param().is_some_and(|at| matches!(function.params[at].kind, ParamKind::Tensor(_, View::Pages, _)))
    };
    let has_capacity = |expr: &Expr, vars: &[bool]| {
        let mut found = false;
        expr.walk(&mut |part| match part {
            Expr::Fact(Fact::Pages | Fact::Slots, resource) => found |= !is_tensor(resource),
            Expr::Var(var) | Expr::Element(var, _) => found |= vars[*var],
            _ => {}
        });
        found
    };
    let mut vars = vec![false; function.vars.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        walk(&function.body, &mut |stmt| {
            if let StmtKind::Assign { var, value, .. } = &stmt.kind
                && !vars[*var]
                && has_capacity(value, &vars)
            {
                vars[*var] = true;
                has_grown = true;
            }
        });
    }
    let mut checks = HashSet::new();
    walk(&function.body, &mut |stmt| {
        if let Some(Op::Index { what: Bounded::Pages(_), len, .. } | Op::Slice { what: Bounded::Pages(_), len, .. }) =
            stmt.as_op()
            && !has_capacity(len, &vars)
        {
            checks.insert(stmt.loc);
        }
    });
    checks
}

impl Search<'_> {
    /// A trap that no sample gets past, with its sample. One that passes with a count of 0 has only done nothing.
    pub(super) fn certain_trap(&mut self) -> Option<(Fault, Sample)> {
        let (fault, sample) = self.first_trap.take()?;
        // A run that was not followed to its end may have got past it, and so may another value of a symbol.
        let has_symbols = self.model.space.dimensions.iter().any(|dimension| dimension.is_symbol);
        let may_pass = self.obstacle.is_some() || self.has_unfinished || has_symbols;
        let has_passed = self.passed.iter().any(|passed| !self.has_zero(passed));
        let is_unfilled = fault.finding.diagnostic.code == Code::Unwritten;
        (!may_pass && !has_passed && (is_unfilled || self.traps_when_large(&sample))).then_some((fault, sample))
    }

    /// Whether a kernel still fails with one number of `sample` made large, or with all of them.
    fn traps_when_large(&mut self, sample: &[Word]) -> bool {
        let dimensions = &self.model.space.dimensions;
        let is_number = |at: &DimensionId| matches!(dimensions[*at].measure, Measure::Count | Measure::Start);
        let numbers: Vec<_> = DimensionId::all(dimensions).filter(is_number).collect();
        for value in LARGE_VALUES {
            for raised in numbers.chunks(1).chain([&numbers[..]]) {
                let mut larger = sample.to_vec();
                for &at in raised {
                    larger[at] = value.min(dimensions[at].greatest);
                }
                self.steps = SHRINK_STEPS;
                if self.nearest_valid(larger, raised.first().copied()).is_some_and(|valid| !self.model.traps(&valid)) {
                    return false;
                }
            }
        }
        true
    }
}
