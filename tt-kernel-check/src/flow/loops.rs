//! Loops: one walk that stands for every round, and walks of the rounds whose counter is known.

use tt_kernel_ir::ir::{Expr, Label, Op, Stmt, StmtKind, VarId, any, walk};
use tt_kernel_ir::scalar::{UNKNOWN, Word};

use super::{Flow, PathState};
use crate::term::Term;

/// Single rounds are walked only until this much work is done, since nested loops multiply them.
const ROUND_WORK: usize = 4000;
/// A longer loop has only its first rounds and its last one walked.
const MAX_ROUNDS: Word = 40;

/// The variable of a `for` loop, with its start, its step and the number of rounds.
#[derive(Clone, Copy)]
struct Counter {
    var: VarId,
    start: Term,
    step: Option<Word>,
    rounds: Option<Word>,
}

impl Counter {
    fn at(&self, round: Word) -> Option<Term> {
        if round == 0 { Some(self.start) } else { Some(Term::Known(self.start.known()? + round * self.step?)) }
    }
}

impl Flow<'_> {
    pub(super) fn repeat(&mut self, stmt: &Stmt, mut state: PathState) -> Option<PathState> {
        let (label, body) = stmt.as_loop().expect("only a loop repeats");
        let mut counter = None;
        let mut entered = state.clone();
        if let StmtKind::For { var, start, end, step, .. } = &stmt.kind {
            let varies = self.varies(start) || self.varies(end);
            let [start, end, step] = [start, end, step].map(|bound| self.term(bound, &mut state));
            let step = step.known().filter(|step| *step > 0);
            let span = start.known().zip(end.known()).map(|(start, end)| end - start);
            if span.is_some_and(|span| span <= 0) || start.same(end) {
                return Some(state);
            }
            let rounds = span.zip(step).map(|(span, step)| (span + step - 1) / step);
            counter = Some(Counter { var: *var, start, step, rounds });
            if span.is_none() {
                entered = state.undecided(varies);
            }
        }

        let escapes = self.escapes;
        let mut head = entered.clone();
        self.forget_changes(stmt, &mut head);
        let mut ends = self.round(label, body, head.clone()).into_iter().collect::<Vec<_>>();
        let breaks = self.arrivals(label, true);
        let escaped = self.escapes != escapes;
        self.single_rounds(stmt, counter, entered);
        if counter.is_none() && breaks.is_empty() {
            return None;
        }
        ends.extend(breaks.into_iter().chain([head]));
        let mut after = self.join(ends)?;
        self.forget_changes(stmt, &mut after);
        after.resume(&state, escaped);
        Some(after)
    }

    /// Returns the state in which the next round begins.
    fn round(&mut self, label: Label, body: &[Stmt], state: PathState) -> Option<PathState> {
        let end = self.block(body, state);
        let ends = self.arrivals(label, false).into_iter().chain(end).collect();
        self.join(ends)
    }

    /// Walks the first rounds for their errors alone.
    fn single_rounds(&mut self, stmt: &Stmt, counter: Option<Counter>, mut state: PathState) {
        let (label, body) = stmt.as_loop().expect("only a loop has rounds");
        if self.work > ROUND_WORK {
            return;
        }
        let outer = self.varying.clone();
        let jumps = self.jumps.len();
        let escapes = self.escapes;
        if outer.is_none() {
            self.varying = Some(self.varying_in(stmt).into());
        }
        let rounds = counter.map_or(MAX_ROUNDS, |counter| counter.rounds.unwrap_or(1));
        for nth in 0..rounds.min(MAX_ROUNDS + 1) {
            if state.may_be_skipped || self.work > ROUND_WORK {
                break;
            }
            let skips = nth == MAX_ROUNDS && rounds > MAX_ROUNDS + 1;
            if skips && leaves_early(body) {
                break;
            } else if skips {
                self.forget_changes(stmt, &mut state);
            }
            if let Some(counter) = counter {
                state.vars[counter.var] = counter.at(if skips { rounds - 1 } else { nth }).unwrap_or(Term::Unknown);
            }
            let Some(next) = self.round(label, body, state) else { break };
            state = next;
        }
        self.jumps.truncate(jumps);
        self.varying = outer;
        self.escapes = escapes;
    }

    /// Forgets what any number of rounds of `stmt` may change.
    fn forget_changes(&mut self, stmt: &Stmt, state: &mut PathState) {
        state.checked = [None; 4];
        walk(std::slice::from_ref(stmt), &mut |inner| {
            if let Some(var) = inner.assigned() {
                state.vars[var] = self.symbol();
            }
            let Some(op) = inner.as_op().filter(|_| !state.in_flight.transfers.is_empty()) else { return };
            self.change_transfers(state, |PathState { in_flight, .. }, _| match op {
                Op::Barrier { noc, id, kind } => {
                    in_flight.barrier(*kind, *noc, id.as_ref().map(constant), inner.loc);
                }
                Op::Advance { buffer, side, .. } => in_flight.advance(constant(buffer), *side, Term::Unknown),
                Op::Opaque { .. } => in_flight.transfers.clear(),
                _ => {}
            });
        });
    }

    fn varying_in(&self, stmt: &Stmt) -> Vec<bool> {
        let stmts = std::slice::from_ref(stmt);
        let mut varying = vec![false; self.function.vars.len()];
        let mut writes = vec![0_u32; varying.len()];
        for (var, _) in self.function.params.iter().flat_map(|param| &param.words) {
            writes[*var] += 1;
        }
        walk(&self.function.body, &mut |inner| {
            if let Some(var) = inner.assigned() {
                writes[var] += 1;
            }
        });
        // A variable with one assignment is assigned before it is read, so one pass in order settles those.
        let follows = |inner: &Stmt, var: VarId| matches!(inner.kind, StmtKind::Assign { .. }) && writes[var] == 1;
        walk(stmts, &mut |inner| {
            if let Some(var) = inner.assigned() {
                varying[var] = !follows(inner, var);
            }
        });
        walk(stmts, &mut |inner| {
            if let StmtKind::Assign { var, value, .. } = &inner.kind {
                varying[*var] |= mentions(value, &varying);
            }
        });
        varying
    }

    /// Whether `expr` can differ between the single rounds that are being walked.
    pub(super) fn varies(&self, expr: &Expr) -> bool {
        self.varying.as_ref().is_some_and(|varying| mentions(expr, varying))
    }
}

fn constant(expr: &Expr) -> Term {
    expr.constant().map_or(Term::Unknown, Term::Known)
}

/// An unknown value may be the result of a helper, and so of the loop's counter.
fn mentions(expr: &Expr, varying: &[bool]) -> bool {
    match expr {
        Expr::Const(word, _) => *word == UNKNOWN,
        Expr::Var(var) | Expr::Element(var, _) if varying[*var] => true,
        _ => expr.operands().iter().any(|operand| mentions(operand, varying)),
    }
}

fn leaves_early(body: &[Stmt]) -> bool {
    any(body, &|stmt| matches!(stmt.kind, StmtKind::Break(_) | StmtKind::Continue(_) | StmtKind::Return))
}
