//! What is wrong with one function, whatever its arguments are.
//!
//! # The algorithm
//!
//! The function is walked once, in order, with a [`PathState`]: a term for each variable, and the transfers in flight.
//! A value that is not constant is a symbol. A branch on a symbol walks both arms and joins their states; a variable
//! on which they disagree gets a new symbol. A `break` or `continue` keeps its state until the walk reaches its label.
//!
//! A loop is walked twice. The first walk forgets all that the loop assigns, and so stands for every round; the state
//! after the loop comes from it. The second takes the rounds one by one with their real counters, and finds mistakes
//! such as `window[i]` in `for i in 0..=4` with a window of four pages.
//!
//! # Invariants
//!
//! - Two terms that are [the same](Term::same) are equal on every path to that point.
//! - A finding is certain, in one of three ways. It holds on every path that reaches the operation. Or it is a transfer
//!   that meets the operation on every path from its start. Or it holds in a round of a loop that is reached whenever
//!   the operation is.
//! - What is not certain is dropped and left to the samples and the launch. That includes all that follows
//!   [`MAX_WORK`].

mod loops;
mod operation;

use std::collections::HashMap;
use std::rc::Rc;

use tt_kernel_ir::ir::{Fact, Function, Label, Loc, ParamId, ParamKind, Stmt, StmtKind};
use tt_kernel_ir::program::{Draft, Limits};
use tt_kernel_ir::scalar::Word;

use crate::finding::Finding;
use crate::term::Term;
use crate::transfers::InFlight;
use crate::witness::{constant, fixed_width};

/// The walk gives up after about this many statements. Single rounds of loops get a small part of it.
const MAX_WORK: usize = 200_000;

/// What is fixed around a function.
struct Context<'a> {
    limits: &'a Limits,
    /// The constant facts, by parameter.
    facts: HashMap<(ParamId, Fact), Word>,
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
        let facts = constant_facts(function, is_kernel.then_some(program));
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

/// The facts about the parameters of `function` that are the same in every launch. A helper has no `program`.
fn constant_facts(function: &Function, program: Option<&Draft>) -> HashMap<(ParamId, Fact), Word> {
    let mut facts = HashMap::new();
    for (id, param) in ParamId::enumerate(&function.params) {
        let (ParamKind::Tensor(.., page) | ParamKind::Buffer(_, page)) = param.kind else { continue };
        let decl = program.and_then(|program| program.buffer(&param.name));
        let width = fixed_width(page).or_else(|| constant(decl?.width.as_ref()?));
        let depth = decl.and_then(|decl| constant(&decl.depth));
        let is_present = if param.optional { depth.map(|depth| depth != 0) } else { Some(true) };
        // No code that runs uses an absent buffer, so no window is too large for it.
        let depth = depth.filter(|_| is_present != Some(false));
        for (fact, value) in [(Fact::Width, width), (Fact::Pages, depth), (Fact::Present, is_present.map(Word::from))] {
            facts.extend(value.map(|value| ((id, fact), value)));
        }
    }
    facts
}

fn check_function(function: &Function, context: &Context<'_>) -> Vec<Finding> {
    let mut flow = Flow {
        function,
        context,
        findings: Vec::new(),
        reported_transfers: Vec::new(),
        jumps: Vec::new(),
        escapes: 0,
        varying: None,
        symbol_count: 0,
        serial: 0,
        is_ever_ended: Vec::new(),
        work: 0,
    };
    let vars = function.vars.iter().map(|_| flow.symbol()).collect();
    let state = PathState { vars, in_flight: InFlight::default(), checked: [None; 4], may_be_skipped: false };
    if let Some(state) = flow.block(&function.body, state) {
        flow.exit(&state, function.loc);
    }
    flow.findings
}

/// What holds on every path to a point.
#[derive(Clone)]
struct PathState {
    vars: Vec<Term>,
    in_flight: InFlight,
    /// The latest bounds checks of pages: the first page, and the length that it was checked against.
    checked: [Option<(Term, Term)>; 4],
    /// The round of a loop that is being walked may not come here, though others do.
    may_be_skipped: bool,
}

/// A `break` or `continue` on its way to its label.
struct Jump {
    label: Label,
    leaves: bool,
    state: PathState,
}

struct Flow<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    findings: Vec<Finding>,
    /// Where the transfers start whose missing barrier has been reported.
    reported_transfers: Vec<Loc>,
    jumps: Vec<Jump>,
    /// Counts the jumps and returns so far.
    escapes: usize,
    /// While single rounds of a loop are walked: the variables that can differ from round to round.
    varying: Option<Rc<[bool]>>,
    symbol_count: u64,
    /// How many transfers have started. Each has its number as its serial.
    serial: usize,
    /// For each transfer, whether some path has ended it or jumped away with it.
    is_ever_ended: Vec<bool>,
    work: usize,
}

impl Flow<'_> {
    fn symbol(&mut self) -> Term {
        self.symbol_count += 1;
        Term::Symbol(self.symbol_count)
    }

    fn report(&mut self, state: &PathState, finding: Finding) {
        if !state.may_be_skipped && !self.findings.iter().any(|known| known.is_like(&finding)) {
            self.findings.push(finding);
        }
    }

    fn exit(&mut self, state: &PathState, loc: Loc) {
        // After a clash the transfer is usually still in flight, for want of the same barrier.
        let clash = state.in_flight.exit(loc).filter(|_| self.context.is_kernel && self.findings.is_empty());
        if let Some(clash) = clash {
            self.report(state, clash.finding(self.function));
        }
    }

    /// Returns the state at the end of `block`, if some path gets there.
    fn block(&mut self, block: &[Stmt], state: PathState) -> Option<PathState> {
        block.iter().try_fold(state, |state, stmt| self.stmt(stmt, state))
    }

    fn stmt(&mut self, stmt: &Stmt, mut state: PathState) -> Option<PathState> {
        self.work += 1;
        if self.work > MAX_WORK {
            // What is dropped here is missing from every later join, so nothing is certain any more.
            self.jumps.clear();
            return None;
        }
        match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                if let Some(index) = index {
                    self.term(index, &mut state);
                }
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

    fn escape(&mut self, state: &PathState) {
        self.escapes += 1;
        for transfer in &state.in_flight.transfers {
            self.is_ever_ended[transfer.serial] = true;
        }
    }

    /// Applies `change`, and notes the transfers that it ends.
    fn change_transfers<T>(
        &mut self,
        state: &mut PathState,
        change: impl FnOnce(&mut PathState, &mut usize) -> T,
    ) -> T {
        let before: Vec<_> = state.in_flight.transfers.iter().map(|transfer| transfer.serial).collect();
        let result = change(state, &mut self.serial);
        self.is_ever_ended.resize(self.serial, false);
        for serial in before {
            self.is_ever_ended[serial] |= state.in_flight.transfers.iter().all(|transfer| transfer.serial != serial);
        }
        result
    }

    fn either(&mut self, arms: [&[Stmt]; 2], varies: bool, state: PathState) -> Option<PathState> {
        let escapes = self.escapes;
        let ends = arms.into_iter().filter_map(|arm| self.block(arm, state.undecided(varies))).collect();
        let mut after = self.join(ends)?;
        after.resume(&state, self.escapes != escapes);
        Some(after)
    }

    fn arrivals(&mut self, label: Label, leaves: bool) -> Vec<PathState> {
        self.jumps.extract_if(.., |jump| jump.label == label && jump.leaves == leaves).map(|jump| jump.state).collect()
    }

    fn join(&mut self, mut states: Vec<PathState>) -> Option<PathState> {
        let mut joined = states.pop().filter(|_| self.work <= MAX_WORK)?;
        for PathState { vars, in_flight, checked, may_be_skipped } in states {
            self.work += vars.len() / 32;
            for (ours, theirs) in joined.vars.iter_mut().zip(vars) {
                if !ours.same(theirs) {
                    *ours = self.symbol();
                }
            }
            joined.checked = if joined.checked == checked { checked } else { [None; 4] };
            joined.may_be_skipped |= may_be_skipped;
            let mut others = in_flight.transfers;
            for ours in &mut joined.in_flight.transfers {
                let theirs = others.extract_if(.., |theirs| theirs.serial == ours.serial).next();
                ours.conditional |= theirs.is_none_or(|theirs| theirs.conditional);
                ours.pages.take_if(|pages| theirs.is_some_and(|theirs| theirs.pages != Some(*pages)));
            }
            for theirs in &mut others {
                theirs.conditional = true;
            }
            joined.in_flight.transfers.extend(others);
        }
        joined.in_flight.transfers.retain(|transfer| !(transfer.conditional && self.is_ever_ended[transfer.serial]));
        joined.in_flight.trim();
        Some(joined)
    }
}

impl PathState {
    /// The state in code that may or may not run. `varies` says that this can depend on the round of a loop.
    fn undecided(&self, varies: bool) -> Self {
        let mut state = self.clone();
        state.may_be_skipped |= varies;
        for transfer in &mut state.in_flight.transfers {
            transfer.may_not_arrive |= transfer.conditional;
        }
        state
    }

    /// Undoes [`Self::undecided`] where the paths from `before` meet again, unless some have `escaped`.
    fn resume(&mut self, before: &Self, escaped: bool) {
        self.may_be_skipped = before.may_be_skipped || self.may_be_skipped && escaped;
        for transfer in &mut self.in_flight.transfers {
            transfer.may_not_arrive =
                before.in_flight.transfers.iter().any(|old| old.serial == transfer.serial && old.may_not_arrive);
        }
    }
}
