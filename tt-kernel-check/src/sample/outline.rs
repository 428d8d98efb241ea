//! A kernel cut down to what it does with its buffers and barriers.
//!
//! Addresses and tile math go, which makes a run short. So does code that branches on what no sample knows, such as
//! loaded data, as long as it leaves the buffers' cursors alone: the run then goes on past it.

use std::cell::OnceCell;
use std::collections::HashSet;

use tt_kernel_ir::ir::{Bounded, Expr, Far, Function, Inputs, Label, Loc, Op, Param, ParamId, ParamKind, Piece};
use tt_kernel_ir::ir::{Stmt, StmtKind, Var, VarId, walk};
use tt_kernel_ir::machine::Bytecode;
use tt_kernel_ir::scalar::{Ty, UNKNOWN, Word};

use super::filled::filled_unseen;
use super::launches::contents;
use super::needs::{Need, Reach};
use super::traps::window_checks;
use crate::slice::Slice;

/// Passes of spreading the unknown. What they miss stops a run instead.
const MAX_PASSES: usize = 6;

/// What a run looks at.
#[derive(PartialEq, Eq)]
pub(crate) enum Scope {
    /// One core, on which every wait for a semaphore passes.
    Core,
    /// The same with addresses, elements and tile math, for a program that states its tensors.
    Contents,
    /// Several cores, with their semaphores and their transfers to each other.
    Grid {
        /// The tensors whose pages matter.
        tensors: Vec<String>,
        /// The arguments that hold arrays, and that a run knows all the same.
        arrays: Vec<String>,
    },
}

impl Scope {
    fn is_grid(&self) -> bool {
        matches!(self, Self::Grid { .. })
    }
}

pub(crate) struct Outline {
    /// What is left of the kernel. It has no origins.
    pub(crate) cut: Function,
    pub(crate) code: Bytecode,
    /// What reaches a count, a branch or a loop bound.
    pub(super) reach: Reach,
    /// The variables of the loads whose values a sample gives.
    pub(super) guessed: Vec<VarId>,
    /// The least constant end, above 1, of a loop that may go through the columns or the rows of cores.
    pub(super) shortest_loop: Option<Word>,
    /// The buffers that it may fill where a run does not see it. `None` is any buffer.
    pub(super) filled_unseen: Vec<Option<ParamId>>,
    window_checks: OnceCell<HashSet<Loc>>,
}

impl Outline {
    /// `knows_buffers` says whether a run knows the sizes of buffers.
    pub(super) fn new(function: &Function, slice: &Slice, knows_buffers: bool, scope: &Scope) -> Self {
        // Floats, tables and loaded values are worth sampling only where they decide a window.
        let decides_window = |var: VarId| !scope.is_grid() && slice.is_read[var];
        let is_sampled = |var: VarId| *scope == Scope::Contents || decides_window(var);
        let is_unknown = |(id, var): (VarId, &Var)| var.ty.is_float() && !is_sampled(id);
        let unknown = VarId::enumerate(&function.vars).map(is_unknown).collect();
        let mut guessed = stated_loads(function);
        guessed.retain(|(var, _)| decides_window(*var));
        let mut cutter = Cutter { function, knows_buffers, scope, unknown, guessed, skipped: HashSet::new() };
        let is_known = |name| matches!(scope, Scope::Grid { arrays, .. } if arrays.contains(name));
        for (var, _) in function.params.iter().filter(|param| !is_known(&param.name)).flat_map(|param| &param.words) {
            cutter.unknown[*var] |= function.vars[*var].len.is_some() && !is_sampled(*var);
        }
        for _ in 0..MAX_PASSES {
            let before = cutter.unknown.clone();
            cutter.survey(&function.body);
            if before == cutter.unknown {
                break;
            }
        }
        let mut cut = Function {
            name: String::new(),
            loc: function.loc,
            params: function.params.clone(),
            vars: function.vars.clone(),
            body: cutter.cut(&function.body),
            results: Vec::new(),
            origins: Vec::new(),
        };
        // A run gives each such load one value, as if it were a constant that the macro cannot see.
        for &(var, loc) in &cutter.guessed {
            cut.params.push(Param {
                name: format!("the value loaded at {}", function.location(loc)),
                kind: ParamKind::Symbol(Ty::U32),
                optional: false,
                format_name: String::new(),
                words: vec![(var, 0)],
                loc,
            });
        }

        let mut deciding = Vec::new();
        let mut used = Vec::new();
        let mut loops = Vec::new();
        walk(&cut.body, &mut |stmt| {
            match &stmt.kind {
                StmtKind::Assign { .. } => return,
                StmtKind::For { var, end, body, .. } => {
                    loops.extend(end.constant().filter(|end| *end > 1).map(|end| (end, *var, body)))
                }
                _ => {}
            }
            let decides = match &stmt.kind {
                StmtKind::Op(_) if *scope != Scope::Core => true,
                // Whether a multicast fills this core's own copy depends on its rectangle.
                StmtKind::Op(op) => {
                    matches!(**op, Op::Open { .. } | Op::Advance { .. } | Op::Multicast { into: Some(_), .. })
                }
                _ => true,
            };
            stmt.for_each_expr(&mut |expr| {
                used.push(expr.clone());
                deciding.extend(decides.then(|| expr.clone()));
            });
        });
        let mut reach = Reach::of(&cut, deciding);
        reach.find_blocks(function, &slice.body);
        loops.retain(|(_, var, body)| reach.needs.contains(&Need::Here) && meets_core(&cut, *var, body));
        let shortest_loop = loops.into_iter().map(|(end, ..)| end).min();
        let used = Reach::of(&cut, used).vars;
        remove_unused(&mut cut.body, &used);
        let filled_unseen = filled_unseen(function, &|stmt| cutter.skipped.contains(&std::ptr::from_ref(stmt)));
        let guessed = cutter.guessed.into_iter().map(|(var, _)| var).collect();
        Self {
            code: Bytecode::compile(&cut),
            cut,
            reach,
            guessed,
            shortest_loop,
            filled_unseen,
            window_checks: OnceCell::new(),
        }
    }

    /// Whether the check on pages at `loc` guards a window.
    pub(super) fn guards_window(&self, loc: Loc) -> bool {
        self.window_checks.get_or_init(|| window_checks(&self.cut)).contains(&loc)
    }
}

struct Cutter<'a> {
    function: &'a Function,
    knows_buffers: bool,
    scope: &'a Scope,
    /// The variables that may be unknown in a run.
    unknown: Vec<bool>,
    guessed: Vec<(VarId, Loc)>,
    skipped: HashSet<*const Stmt>,
}

/// What a block holds.
#[derive(Default)]
struct Survey {
    moves_cursors: bool,
    /// A branch on an unknown value, which nothing inside skips.
    is_stuck: bool,
    /// The labels outside that it jumps to. `None` is a return.
    jumps: Vec<Option<Label>>,
}

impl Cutter<'_> {
    fn is_unknown(&self, expr: &Expr) -> bool {
        let itself = match expr {
            Expr::Const(word, _) => *word == UNKNOWN,
            Expr::Var(var) | Expr::Element(var, _) => self.unknown[*var],
            Expr::Fact(_, resource) => {
                let param = resource.param().map(|param| &self.function.params[param]);
                param.is_some_and(|param| matches!(param.kind, ParamKind::Buffer(..))) && !self.knows_buffers
            }
            _ => false,
        };
        itself || expr.operands().iter().any(|operand| self.is_unknown(operand))
    }

    /// Finds the unknown variables, and the statements to skip.
    fn survey(&mut self, block: &[Stmt]) -> Survey {
        let mut all = Survey::default();
        for stmt in block {
            let mut own = Survey::default();
            for inner in stmt.blocks() {
                own.add(self.survey(inner));
            }
            match &stmt.kind {
                StmtKind::Assign { var, index, value } => {
                    self.unknown[*var] |= index.iter().chain([value]).any(|expr| self.is_unknown(expr));
                }
                StmtKind::Op(op) => {
                    if let Some(loaded) = stmt.assigned() {
                        self.unknown[loaded] |= self.guessed.iter().all(|(var, _)| *var != loaded);
                    }
                    own.moves_cursors =
                        matches!(**op, Op::Open { .. } | Op::Advance { .. } | Op::Opaque { protocol: true })
                            || self.scope.is_grid() && (op.involves_others() || self.hides_signals(op));
                }
                StmtKind::Break(label) | StmtKind::Continue(label) => own.jumps.push(Some(*label)),
                StmtKind::Return => own.jumps.push(None),
                _ => stmt.for_each_expr(&mut |expr| own.is_stuck |= self.is_unknown(expr)),
            }
            if let Some(label) = stmt.label() {
                own.jumps.retain(|target| *target != Some(label));
            }
            if own.is_stuck && !own.moves_cursors && own.jumps.is_empty() {
                own.is_stuck = false;
                self.skipped.insert(stmt);
                walk(std::slice::from_ref(stmt), &mut |inner| {
                    if let Some(var) = inner.assigned() {
                        self.unknown[var] = true;
                    }
                });
            }
            all.add(own);
        }
        all
    }

    fn cut(&self, block: &[Stmt]) -> Vec<Stmt> {
        let mut kept = Vec::new();
        for stmt in block {
            let mut keep = |kind| kept.push(Stmt { kind, loc: stmt.loc });
            match &stmt.kind {
                _ if self.skipped.contains(&std::ptr::from_ref(stmt)) => self.skip(stmt, &mut keep),
                StmtKind::If { condition, then, otherwise } => {
                    let (then, otherwise) = (self.cut(then), self.cut(otherwise));
                    if !then.is_empty() || !otherwise.is_empty() {
                        keep(StmtKind::If { condition: condition.clone(), then, otherwise });
                    }
                }
                StmtKind::For { label, var, start, end, step, body } => {
                    let [start, end, step] = [start, end, step].map(Expr::clone);
                    let body = self.cut(body);
                    if !body.is_empty() {
                        keep(StmtKind::For { label: *label, var: *var, start, end, step, body });
                    }
                }
                StmtKind::Loop { label, body } => keep(StmtKind::Loop { label: *label, body: self.cut(body) }),
                StmtKind::Block { label, body, .. } => {
                    keep(StmtKind::Block { label: *label, helper: None, body: self.cut(body) })
                }
                StmtKind::Op(op) => {
                    if let Some(op) = self.part_in_scope(op) {
                        keep(StmtKind::Op(Box::new(op)));
                    }
                }
                other => keep(other.clone()),
            }
        }
        kept
    }

    /// Whether an effect is unseen code that may use a semaphore.
    fn hides_signals(&self, op: &Op<Expr>) -> bool {
        matches!(op, Op::Opaque { .. }) && self.function.params.iter().any(|param| param.kind == ParamKind::Semaphore)
    }

    fn part_in_scope(&self, op: &Op<Expr>) -> Option<Op<Expr>> {
        let tensors = match self.scope {
            Scope::Core => return checked_part(op),
            Scope::Contents => return contents::followed_part(op),
            Scope::Grid { tensors, .. } => tensors,
        };
        match op {
            Op::Read { from: Far::Page { tensor, .. }, .. } | Op::Write { to: Far::Page { tensor, .. }, .. }
                if tensor.param().is_some_and(|param| tensors.contains(&self.function.params[param].name)) =>
            {
                Some(op.clone())
            }
            _ if self.hides_signals(op) => Some(Op::Opaque { protocol: true }),
            _ if op.involves_others() => Some(op.clone()),
            _ => checked_part(op),
        }
    }

    /// What stands for a skipped statement: it forgets what that may assign, and what its barriers may end.
    fn skip(&self, stmt: &Stmt, keep: &mut dyn FnMut(StmtKind)) {
        if *self.scope == Scope::Contents {
            for op in contents::stand_ins(stmt) {
                keep(StmtKind::Op(Box::new(op)));
            }
        }
        walk(std::slice::from_ref(stmt), &mut |inner| {
            if let Some(var) = inner.assigned() {
                let index = self.function.vars[var].len.map(|_| Expr::UNKNOWN);
                keep(StmtKind::Assign { var, index, value: Expr::UNKNOWN });
            } else if matches!(&inner.kind, StmtKind::Op(op) if matches!(**op, Op::Barrier { .. } | Op::Opaque { .. }))
            {
                keep(StmtKind::Op(Box::new(Op::Opaque { protocol: false })));
            }
        });
    }
}

impl Survey {
    fn add(&mut self, other: Self) {
        self.moves_cursors |= other.moves_cursors;
        self.is_stuck |= other.is_stuck;
        self.jumps.extend(other.jumps);
    }
}

/// Whether the conditions in `body` depend both on `var` and on the core.
fn meets_core(function: &Function, var: VarId, body: &[Stmt]) -> bool {
    let mut conditions = Vec::new();
    walk(body, &mut |stmt| {
        if let StmtKind::If { condition, .. } = &stmt.kind {
            conditions.push(condition.clone());
        }
    });
    !conditions.is_empty() && {
        let reach = Reach::of(function, conditions);
        reach.vars[var] && reach.needs.contains(&Need::Here)
    }
}

/// The loads that state the range of their value.
fn stated_loads(function: &Function) -> Vec<(VarId, Loc)> {
    let mut loads = Vec::new();
    walk(&function.body, &mut |stmt| {
        if let Some(Op::Slice { what: Bounded::Stated(_), end: Expr::Var(var), .. }) = stmt.as_op() {
            loads.push((*var, stmt.loc));
        }
    });
    loads
}

/// An effect without the operands that no check looks at, or nothing if none looks at it.
fn checked_part(op: &Op<Expr>) -> Option<Op<Expr>> {
    let mut op = op.clone();
    match &mut op {
        Op::Read { from: far @ (Far::Page { .. } | Far::Bank { .. }), .. }
        | Op::Write { to: far @ (Far::Page { .. } | Far::Bank { .. }), .. } => *far = far.map(&mut |_| Expr::UNKNOWN),
        Op::Store { value, .. } | Op::SemaphoreSend { value, .. } | Op::SemaphoreMulticast { value, .. } => {
            *value = Expr::UNKNOWN
        }
        Op::Fail(pieces) | Op::Print(pieces) => pieces.retain(|piece| matches!(piece, Piece::Pages(..))),
        Op::Math { inputs: Inputs::Tile(_) | Inputs::Tiles(..), .. } => {}
        Op::Math { .. }
        | Op::Vector(_)
        | Op::Sort(_)
        | Op::Acquire
        | Op::Commit
        | Op::Release
        | Op::SetState { .. }
        | Op::SemaphoreWait { .. }
        | Op::SemaphoreSet { .. } => {
            return None;
        }
        _ => {}
    }
    Some(op)
}

fn remove_unused(block: &mut Vec<Stmt>, used: &[bool]) {
    block.retain_mut(|stmt| {
        for inner in stmt.blocks_mut() {
            remove_unused(inner, used);
        }
        !matches!(stmt.kind, StmtKind::Assign { var, .. } if !used[var])
    });
}
