//! Expressions and effects, checked where their operands are constant.

use tt_kernel_ir::ir::{Bounded, Expr, Fact, Far, Loc, Op, ParamId, Rect};
use tt_kernel_ir::scalar::{UNKNOWN, Word};
use tt_kernel_ir::{Code, Diagnostic, fault};

use super::{Flow, PathState};
use crate::finding::Finding;
use crate::term::Term;
use crate::transfers::Operands;

/// The bounds checks that came just before an operation.
struct Checked([Option<(Term, Term)>; 4]);

impl Operands<Term> for Checked {
    fn term(&self, operand: &Term) -> Term {
        *operand
    }

    fn here(&self) -> [Term; 2] {
        [Term::Unknown; 2]
    }

    fn bound(&self, first: Term) -> Term {
        self.0.iter().flatten().find(|(checked, _)| checked.same(first)).map_or(Term::Unknown, |(_, len)| *len)
    }
}

impl Flow<'_> {
    pub(super) fn term(&mut self, expr: &Expr, state: &mut PathState) -> Term {
        let word = |term: Term| term.known().unwrap_or(UNKNOWN);
        let (result, loc) = match *expr {
            Expr::Const(UNKNOWN, _) => return self.symbol(),
            Expr::Const(word, _) => return Term::Known(word),
            Expr::Var(var) => return state.vars[var],
            Expr::Here(axis) => return Term::derived(axis, &[]),
            Expr::Element(_, ref index) => {
                self.term(index, state);
                return self.symbol();
            }
            Expr::Fact(fact, ref resource) => {
                // The two differ only on a core with no shard.
                let fact = if fact == Fact::Slots { Fact::Pages } else { fact };
                let resource = self.term(resource, state);
                return self.fact(fact, resource).map_or_else(|| Term::fact(fact, resource), Term::Known);
            }
            Expr::Select(ref parts) => return self.select(parts, state),
            Expr::Cast(from, to, ref a) => {
                let a = self.term(a, state);
                return or_derived(to.cast(from, word(a)), (from, to), &[a]);
            }
            Expr::Unary(op, ty, ref a, loc) => {
                let a = self.term(a, state);
                let result = op.apply(ty, word(a)).map_err(|_| fault::unary_trap(op, ty, word(a)));
                (result.map(|result| or_derived(result, (op, ty), &[a])), loc)
            }
            Expr::Binary(op, ty, ref operands, loc) => {
                let (a, b) = (self.term(&operands[0], state), self.term(&operands[1], state));
                let result = op.apply(ty, word(a), word(b));
                let result = result.map_err(|trap| fault::binary_trap(trap, op, ty, word(a), word(b)));
                (result.map(|result| or_derived(result, (op, ty), &[a, b])), loc)
            }
        };
        result.unwrap_or_else(|error| {
            self.report(state, Finding::new(self.function, loc, error));
            self.symbol()
        })
    }

    fn select(&mut self, [condition, then, otherwise]: &[Expr; 3], state: &mut PathState) -> Term {
        let test = self.term(condition, state);
        if let Some(holds) = test.known() {
            return self.term(if holds != 0 { then } else { otherwise }, state);
        }
        let may_be_skipped = state.may_be_skipped;
        state.may_be_skipped |= self.varies(condition);
        let (a, b) = (self.term(then, state), self.term(otherwise, state));
        state.may_be_skipped = may_be_skipped;
        if a.same(b) { a } else { Term::derived("select", &[test, a, b]) }
    }

    fn fact(&self, fact: Fact, resource: Term) -> Option<Word> {
        self.context.facts.get(&(ParamId::of(resource.known()?)?, fact)).copied()
    }

    pub(super) fn op(&mut self, op: &Op<Expr>, loc: Loc, mut state: PathState) -> Option<PathState> {
        let op = op.map(&mut |expr| self.term(expr, &mut state));
        if let Some(error) = self.constant_fault(&op) {
            self.report(&state, Finding::new(self.function, loc, error));
        }
        match op {
            Op::Fail(_) => return None,
            Op::Load { to, .. } | Op::SemaphoreLoad { to, .. } => state.vars[to] = self.symbol(),
            Op::Index { what: Bounded::Pages(_), index: first, len }
            | Op::Slice { what: Bounded::Pages(_), start: first, len, .. } => {
                state.checked.rotate_right(1);
                state.checked[0] = Some((first, len));
            }
            _ => {}
        }
        let checked = Checked(state.checked);
        let clash = self.change_transfers(&mut state, |state, serial| {
            let clash = state.in_flight.apply(&op, loc, &checked, serial);
            // The barrier that fixes this clash would end the other transfers too.
            state.in_flight.transfers.retain(|_| clash.is_none());
            clash
        });
        // A path that skips this operation still has the transfer in flight, for want of the same barrier.
        if let Some(clash) = clash.filter(|clash| !self.reported_transfers.contains(&clash.start())) {
            self.reported_transfers.extend((!state.may_be_skipped).then_some(clash.start()));
            self.report(&state, clash.finding(self.function));
        }
        Some(state)
    }

    fn constant_fault(&self, op: &Op<Term>) -> Option<Diagnostic> {
        match *op {
            Op::Index { what: Bounded::Pages(ref name), index: index @ Term::Symbol(_), len } if index.same(len) => {
                let message = format!("this index is the length of `{name}`, and so one past its last page");
                Some(Diagnostic::new(Code::OutOfBounds, message).help("indices count from 0; subtract 1"))
            }
            Op::Index { ref what, index, len } => fault::check_index(what, index.known()?, len.known()?).err(),
            Op::Slice { ref what, start, end, len } => {
                fault::check_slice(what, start.known()?, end.known()?, len.known()?).err()
            }
            Op::Open { buffer, side, count } => {
                let count = count.known()?;
                let depth = self.fact(Fact::Pages, buffer)?;
                let name = &self.function.params[ParamId::of(buffer.known()?)?].name;
                (count > depth).then(|| fault::window_too_large(name, side, count, depth))
            }
            Op::Read { ref from, ref to, .. } => unequal_ends(far_size(from), (to.count, to.len)),
            Op::Write { ref from, ref to, .. } => unequal_ends((from.count, from.len), far_size(to)),
            Op::Locate { x, y } => {
                let (width, height) = self.context.limits.grid();
                let past = |at: Term, side: u32| at.known().is_some_and(|at| at >= side.into());
                (past(x, width) || past(y, height)).then(|| self.off_grid(&format!("core ({}, {})", show(x), show(y))))
            }
            Op::Cover(Rect { x0, x1, y0, y1 }) => {
                let (width, height) = self.context.limits.grid();
                let past = |end: Term, side: u32| end.known().is_some_and(|end| end > side.into());
                let empty =
                    |start: Term, end: Term| start.known().zip(end.known()).is_some_and(|(start, end)| start >= end);
                let span = |start: Term, end: Term| match (start.known(), end.known()) {
                    (None, None) => "_".into(),
                    _ => format!("{}..{}", show(start), show(end)),
                };
                ((past(x1, width) || past(y1, height)) && !empty(x0, x1) && !empty(y0, y1))
                    .then(|| self.off_grid(&format!("the rectangle ({}, {})", span(x0, x1), span(y0, y1))))
            }
            _ => None,
        }
    }

    fn off_grid(&self, cores: &str) -> Diagnostic {
        let limits = self.context.limits;
        let (width, height) = limits.grid();
        let grid = match (&limits.board, limits.grid) {
            (_, None) => format!("the grid of any chip; the largest is {width}x{height}"),
            (Some(board), _) => format!("the {width}x{height} grid of the {}", board.name),
            (None, _) => format!("the program's {width}x{height} grid"),
        };
        fault::off_grid(cores, &grid, width, height)
    }
}

/// The number of pages at one end of a transfer, and of elements in each.
type Size = (Term, Term);

fn far_size(far: &Far<Term>) -> Size {
    match far {
        Far::Local(region) | Far::Core { region, .. } => (region.count, region.len),
        Far::Page { len, .. } => (Term::Known(1), *len),
        Far::Bank { count, .. } => (*count, Term::Unknown),
    }
}

fn unequal_ends((from_pages, from_len): Size, (to_pages, to_len): Size) -> Option<Diagnostic> {
    let (from, to, unit) = match (from_pages.known()?, to_pages.known()?) {
        (1, 1) => (from_len.known()?, to_len.known()?, "element"),
        (from, to) => (from, to, "page"),
    };
    (from != to).then(|| {
        let message = format!("this moves {} into {}", fault::count(from, unit), fault::count(to, unit));
        Diagnostic::new(Code::SizeMismatch, message)
            .help("cut the larger end to size, with `[a..b]` in L1 or `.part(a..b)` on a tensor's page")
    })
}

fn or_derived(word: Word, operation: impl std::hash::Hash, operands: &[Term]) -> Term {
    if word == UNKNOWN { Term::derived(operation, operands) } else { Term::Known(word) }
}

fn show(term: Term) -> String {
    term.known().map_or("_".into(), |word| word.to_string())
}
