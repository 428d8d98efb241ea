//! What is wrong with one function, whatever its arguments are.
//!
//! The function is walked with symbols for what is not constant. An error is certain in one of three ways: it holds on
//! every path that reaches the operation; it is a transfer that meets the operation on every path from its start; or
//! it holds in a round of a loop that is reached whenever the operation is.

mod loops;
mod operation;

use std::collections::HashMap;
use std::rc::Rc;

use tt_kernel_ir::ir::{Fact, Function, Label, Loc, Stmt, StmtKind};
use tt_kernel_ir::program::{Draft, Limits};
use tt_kernel_ir::scalar::Word;

use crate::finding::Finding;
use crate::sample::constant_facts;
use crate::term::Term;
use crate::transfers::InFlight;

/// The walk gives up after about this many statements. Single rounds of loops get a small part of it.
const MAX_WORK: usize = 200_000;

/// What is fixed around a function.
struct Context<'a> {
    limits: &'a Limits,
    /// The constant facts, by parameter.
    facts: HashMap<(usize, Fact), Word>,
    /// A helper may return with transfers in flight.
    is_kernel: bool,
}

/// Checks each of `helpers` and each kernel on its own, if it passes `is_wanted`. Each mistake is reported once.
pub fn check_flow(program: &Draft, helpers: &[Function], is_wanted: &dyn Fn(&Function) -> bool) -> Vec<Finding> {
    let by_any_kernel: Vec<_> = program.kernels.iter().flat_map(|kernel| kernel.allowed.iter().copied()).collect();
    let helpers = helpers.iter().map(|helper| (helper, false, &by_any_kernel));
    let kernels = program.kernels.iter().map(|kernel| (&kernel.function, true, &kernel.allowed));
    let mut findings: Vec<Finding> = Vec::new();
    for (function, is_kernel, allowed) in helpers.chain(kernels).filter(|(function, ..)| is_wanted(function)) {
        let facts = constant_facts(function, if is_kernel { &program.buffers } else { &[] });
        for finding in check_function(function, &Context { limits: &program.limits, facts, is_kernel }) {
            let code = &finding.diagnostic.code;
            let is_allowed = allowed.contains(code) || program.allowed.contains(code);
            if !is_allowed && !findings.iter().any(|known| known.is_like(&finding)) {
                findings.push(finding);
            }
        }
    }
    findings
}

fn check_function(function: &Function, context: &Context<'_>) -> Vec<Finding> {
    let mut flow = Flow {
        function,
        context,
        findings: Vec::new(),
        jumps: Vec::new(),
        escapes: 0,
        varying: None,
        symbols: 0,
        serial: 0,
        strayed: Vec::new(),
        work: 0,
    };
    let vars = function.vars.iter().map(|_| flow.symbol()).collect();
    let state = State { vars, in_flight: InFlight::default(), checked: [None; 4], doubtful: false };
    if let Some(state) = flow.block(&function.body, state) {
        flow.exit(&state, function.loc);
    }
    flow.findings
}

/// What holds on every path to a point.
#[derive(Clone)]
struct State {
    vars: Vec<Term>,
    in_flight: InFlight,
    /// The latest bounds checks of pages: the first page, and the length that it was checked against.
    checked: [Option<(Term, Term)>; 4],
    /// The round of a loop that is being walked may not come here, though others do.
    doubtful: bool,
}

/// A `break` or `continue` on its way to its label.
struct Jump {
    label: Label,
    leaves: bool,
    state: State,
}

struct Flow<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    findings: Vec<Finding>,
    jumps: Vec<Jump>,
    /// Counts the jumps and returns so far.
    escapes: usize,
    /// While single rounds of a loop are walked: the variables that can differ from round to round.
    varying: Option<Rc<[bool]>>,
    symbols: u64,
    serial: usize,
    /// For each transfer, whether some path has ended it or jumped away with it.
    strayed: Vec<bool>,
    work: usize,
}

impl Flow<'_> {
    fn symbol(&mut self) -> Term {
        self.symbols += 1;
        Term::Symbol(self.symbols)
    }

    fn report(&mut self, state: &State, finding: Finding) {
        if !state.doubtful && !self.findings.iter().any(|known| known.is_like(&finding)) {
            self.findings.push(finding);
        }
    }

    fn exit(&mut self, state: &State, loc: Loc) {
        // After a clash the transfer is usually still in flight, for want of the same barrier.
        let clash = state.in_flight.exit(loc).filter(|_| self.context.is_kernel && self.findings.is_empty());
        clash.into_iter().for_each(|clash| self.report(state, clash.finding(self.function)));
    }

    /// Returns the state at the end of `block`, if some path gets there.
    fn block(&mut self, block: &[Stmt], state: State) -> Option<State> {
        block.iter().try_fold(state, |state, stmt| self.stmt(stmt, state))
    }

    fn stmt(&mut self, stmt: &Stmt, mut state: State) -> Option<State> {
        self.work += 1;
        if self.work > MAX_WORK {
            // What is dropped here is missing from every later join, so nothing is certain any more.
            self.jumps.clear();
            return None;
        }
        match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                index.iter().for_each(|index| _ = self.term(index, &mut state));
                state.vars[*var] = self.term(value, &mut state);
            }
            StmtKind::If { condition, then, otherwise } => {
                return match self.term(condition, &mut state).known() {
                    Some(holds) => self.block(if holds != 0 { then } else { otherwise }, state),
                    None => self.either([then, otherwise], self.varies(condition), state),
                };
            }
            StmtKind::For { .. } | StmtKind::Loop { .. } => return self.repeat(stmt, state),
            StmtKind::Block { label, body, .. } => {
                let end = self.block(body, state);
                let arrivals = self.arrivals(*label, true).into_iter().chain(end).collect();
                return self.join(arrivals);
            }
            StmtKind::Break(label) | StmtKind::Continue(label) => {
                self.escape(&state);
                self.jumps.push(Jump { label: *label, leaves: matches!(stmt.kind, StmtKind::Break(_)), state });
                return None;
            }
            StmtKind::Return => {
                self.exit(&state, stmt.loc);
                self.escape(&state);
                return None;
            }
            StmtKind::Op(op) => return self.op(op, stmt.loc, state),
        }
        Some(state)
    }

    fn escape(&mut self, state: &State) {
        self.escapes += 1;
        state.in_flight.transfers.iter().for_each(|transfer| self.strayed[transfer.serial] = true);
    }

    /// Applies `change`, and notes the transfers that it ends.
    fn settle<T>(&mut self, state: &mut State, change: impl FnOnce(&mut State, &mut usize) -> T) -> T {
        let before: Vec<_> = state.in_flight.transfers.iter().map(|transfer| transfer.serial).collect();
        let result = change(state, &mut self.serial);
        self.strayed.resize(self.serial, false);
        for serial in before {
            self.strayed[serial] |= state.in_flight.transfers.iter().all(|transfer| transfer.serial != serial);
        }
        result
    }

    fn either(&mut self, arms: [&[Stmt]; 2], varies: bool, state: State) -> Option<State> {
        let escapes = self.escapes;
        let ends = arms.into_iter().filter_map(|arm| self.block(arm, state.undecided(varies))).collect();
        let mut after = self.join(ends)?;
        after.resume(&state, self.escapes != escapes);
        Some(after)
    }

    fn arrivals(&mut self, label: Label, leaves: bool) -> Vec<State> {
        self.jumps.extract_if(.., |jump| jump.label == label && jump.leaves == leaves).map(|jump| jump.state).collect()
    }

    fn join(&mut self, mut states: Vec<State>) -> Option<State> {
        let mut joined = states.pop().filter(|_| self.work <= MAX_WORK)?;
        for State { vars, in_flight, checked, doubtful } in states {
            self.work += vars.len() / 32;
            for (ours, theirs) in joined.vars.iter_mut().zip(vars) {
                if !ours.same(theirs) {
                    *ours = self.symbol();
                }
            }
            joined.checked = if joined.checked == checked { checked } else { [None; 4] };
            joined.doubtful |= doubtful;
            let mut others = in_flight.transfers;
            for ours in &mut joined.in_flight.transfers {
                let theirs = others.extract_if(.., |theirs| theirs.serial == ours.serial).next();
                ours.conditional |= theirs.is_none_or(|theirs| theirs.conditional);
                ours.pages.take_if(|pages| theirs.is_some_and(|theirs| theirs.pages != Some(*pages)));
            }
            others.iter_mut().for_each(|theirs| theirs.conditional = true);
            joined.in_flight.transfers.extend(others);
        }
        joined.in_flight.transfers.retain(|transfer| !(transfer.conditional && self.strayed[transfer.serial]));
        joined.in_flight.trim();
        Some(joined)
    }
}

impl State {
    /// The state in code that may or may not run. `varies` says that this can depend on the round of a loop.
    fn undecided(&self, varies: bool) -> Self {
        let mut state = self.clone();
        state.doubtful |= varies;
        state.in_flight.transfers.iter_mut().for_each(|transfer| transfer.excused |= transfer.conditional);
        state
    }

    /// Undoes [`Self::undecided`] where the paths from `before` meet again, unless some have `escaped`.
    fn resume(&mut self, before: &Self, escaped: bool) {
        self.doubtful = before.doubtful || self.doubtful && escaped;
        for transfer in &mut self.in_flight.transfers {
            transfer.excused =
                before.in_flight.transfers.iter().any(|old| old.serial == transfer.serial && old.excused);
        }
    }
}
