//! What a kernel does with its buffers, for all arguments at once.
//!
//! The kernel is executed once, with polynomials for values. Both sides of a branch are taken, and their values merged
//! by the condition. A loop's body stands for any one of its rounds. So each `wait`, `reserve`, `pop` and `push` in the
//! source gives one [`Event`], which says how many pages every cursor has passed by then.
//!
//! # Invariants
//!
//! - A value is exact wherever the facts of its path hold and the kernel does not trap. Elsewhere it means nothing.
//! - A cursor never goes back.

mod carried;
mod inputs;
mod loops;
mod values;

use std::ops::Range;

use tt_kernel_ir::ir::{Axis, Expr, Function, Label, Loc, Op, ParamId, ParamKind, Side, Stmt, StmtKind, Var, VarId};
use tt_kernel_ir::scalar::{Ty, Word};

pub(super) use self::inputs::Inputs;
use super::algebra::{Atom, Atoms, Poly, Scope, range_of};
use crate::sample::model::BufferId;
use crate::slice::Slice;
use crate::verdict::Obstacle;

/// The pages that a kernel has popped from each buffer, and pushed to it.
#[derive(Clone)]
pub(super) struct Cursors(Vec<Poly>);

impl Cursors {
    fn at(buffer: BufferId, side: Side) -> usize {
        2 * buffer.index() + side as usize
    }

    pub(super) fn get(&self, buffer: BufferId, side: Side) -> &Poly {
        &self.0[Self::at(buffer, side)]
    }
}

/// One operation on a buffer, in any round of the loops around it.
pub(super) struct Event {
    pub(super) buffer: BufferId,
    pub(super) side: Side,
    /// Whether it is a `wait` or a `reserve`, and not a `pop` or a `push`.
    pub(super) opens: bool,
    pub(super) count: Poly,
    /// Just before it.
    pub(super) cursors: Cursors,
    /// It happens where these are at least 0.
    pub(super) facts: Vec<Poly>,
    /// The counter of each loop around it with its number of rounds, the innermost first.
    pub(super) loops: Vec<(Atom, Poly)>,
    /// Whether the kernel is sure to hand all these pages on later.
    pub(super) is_handed_on: bool,
    pub(super) loc: Loc,
}

pub(super) struct Summary {
    pub(super) events: Vec<Event>,
    pub(super) totals: Cursors,
    /// What must hold for the function to reach its end.
    pub(super) facts: Vec<Poly>,
    /// How many of those are settled before its first event.
    pub(super) early_facts: usize,
    /// What a formula yields.
    pub(super) result: Poly,
}

/// A function, and what is left of it for [`summarise`].
#[derive(Clone, Copy)]
pub(super) struct Sliced<'a> {
    pub(super) function: &'a Function,
    pub(super) slice: &'a Slice,
    /// The buffer that each parameter names.
    pub(super) buffers: &'a [Option<BufferId>],
}

/// The state at some point, for the launches that come there.
#[derive(Clone)]
struct Path {
    /// All that is known here.
    facts: Vec<Poly>,
    /// The conditions of the branches that lead here.
    guards: Vec<Poly>,
    /// The value of each variable, or of each element, once it has one.
    values: Vec<Option<Poly>>,
    /// Counted from the start of the innermost round.
    cursors: Cursors,
}

/// A path that is on its way to a label.
struct Jump {
    target: Target,
    path: Path,
    /// How many events there were by then.
    events: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    After(Label),
    NextRound(Label),
    End,
}

struct Executor<'a> {
    atoms: &'a mut Atoms,
    inputs: &'a Inputs<'a>,
    depths: &'a [Poly],
    function: &'a Function,
    body: &'a [Stmt],
    buffers: &'a [Option<BufferId>],
    /// Where each variable lies in [`Path::values`].
    slots: Vec<Range<usize>>,
    /// The counters of the loops around the current statement.
    rounds: Vec<Atom>,
    events: Vec<Event>,
    jumps: Vec<Jump>,
    /// How many facts were given.
    given: usize,
}

/// The path that goes on, if one does.
type Next = Result<Option<Path>, Obstacle>;

/// Executes a kernel or a formula, where `facts` hold. Those are left out of the result.
pub(super) fn summarise(
    atoms: &mut Atoms,
    inputs: &Inputs<'_>,
    depths: &[Poly],
    sliced: Sliced<'_>,
    facts: &[Poly],
) -> Result<Summary, Obstacle> {
    let Sliced { function, slice: Slice { body, is_read }, buffers } = sliced;
    let mut len = 0;
    let slot = |(var, is_read): (&Var, &bool)| {
        let start = len;
        len += if *is_read { var.len.unwrap_or(1) as usize } else { 0 };
        start..len
    };
    let slots = function.vars.iter().zip(is_read).map(slot).collect();
    let (rounds, events, jumps) = Default::default();
    let given = facts.len();
    let mut executor = Executor { atoms, inputs, depths, function, body, buffers, slots, rounds, events, jumps, given };
    let cursors = Cursors(vec![0.into(); 2 * depths.len()]);
    let mut path = Path { facts: facts.to_vec(), guards: Vec::new(), values: vec![None; len], cursors };
    executor.receive(&mut path);
    let end = executor.block(body, path)?;
    let Some(mut end) = executor.join(end, Target::End) else {
        return Err(executor.obstacle(function.loc, "never comes to its end"));
    };
    let result = function.results.first().map_or(0.into(), |result| executor.value(&Expr::Var(*result), &mut end));
    let facts = end.facts.split_off(given);
    let early_facts = executor.events.first().map_or(facts.len(), |first| shared_len(&first.facts, &facts));
    Ok(Summary { events: executor.events, totals: end.cursors, facts, early_facts, result })
}

impl Path {
    fn scope<'a>(&'a self, atoms: &'a mut Atoms) -> Scope<'a> {
        Scope { atoms, facts: &self.facts }
    }

    fn assume(&mut self, fact: Poly) {
        if !fact.is_plainly_natural() && !fact.is_lost() && !self.facts.contains(&fact) {
            self.facts.push(fact);
        }
    }

    fn assume_true(&mut self, atoms: &Atoms, condition: &Poly) {
        for fact in atoms.facts_of(condition) {
            self.assume(fact);
        }
    }

    fn branch(mut self, atoms: &Atoms, condition: Poly) -> Self {
        self.assume_true(atoms, &condition);
        self.guards.push(condition);
        self
    }

    /// The condition for coming here, for a launch that passed the first `known` guards.
    fn guard_after(&self, known: usize) -> Poly {
        self.guards[known..].iter().fold(1.into(), |all, guard| all * guard)
    }
}

fn shared_len(a: &[Poly], b: &[Poly]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

impl Executor<'_> {
    /// `what` says what the function does, as in "never comes to its end".
    fn obstacle(&self, loc: Loc, what: &str) -> Obstacle {
        let help = "write its loops as `for`, over counts that follow from the arguments";
        Obstacle::new(self.function, loc, format!("`{}` {what}", self.function.name), help)
    }

    fn receive(&mut self, path: &mut Path) {
        for param in &self.function.params {
            if param.words.iter().all(|(var, _)| self.slots[*var].is_empty()) {
                continue;
            }
            let ranges = match &param.kind {
                ParamKind::Value(shape) => inputs::ranges(shape),
                ParamKind::Symbol(ty) => vec![range_of(*ty)],
                _ => Vec::new(),
            };
            for (at, &(var, element)) in param.words.iter().enumerate() {
                let Some(slot) = self.slots[var].clone().nth(element as usize) else { continue };
                path.values[slot] = Some(match ranges.get(at) {
                    Some(_) if self.inputs.is_core(param) => self.inputs.core(self.atoms, [Axis::X, Axis::Y][at]),
                    Some(range) => self.inputs.word(self.atoms, &param.name, at, *range),
                    None => self.unknown(self.function.vars[var].ty),
                });
            }
        }
    }

    /// One path for the launches that come by either.
    fn merge(&mut self, mut first: Path, second: Path) -> Path {
        self.atoms.spend(first.values.len() / 4 + first.cursors.0.len() / 4 + 10);
        let known = shared_len(&first.guards, &second.guards);
        let condition = first.guard_after(known);
        let either = &condition + second.guard_after(known);
        for (value, other) in first.values.iter_mut().zip(second.values) {
            *value = match (value.take(), other) {
                (Some(value), Some(other)) => Some(condition.select(&value, &other)),
                (value, other) => value.or(other),
            };
        }
        for (cursor, other) in first.cursors.0.iter_mut().zip(&second.cursors.0) {
            *cursor = condition.select(cursor, other);
        }
        first.guards.truncate(known);
        first.facts.truncate(shared_len(&first.facts, &second.facts));
        let either = if either.is_lost() { self.unknown(Ty::Bool) } else { either };
        if either.constant() == Some(1) { first } else { first.branch(self.atoms, either) }
    }

    /// Merges the jumps to `target` with the path that comes there anyway.
    fn join(&mut self, mut path: Option<Path>, target: Target) -> Option<Path> {
        let jumps: Vec<_> = self.jumps.extract_if(.., |jump| jump.target == target).collect();
        // The latest jump shares the most guards with the path.
        for jump in jumps.into_iter().rev() {
            path = Some(match path {
                Some(path) => self.merge(jump.path, path),
                None => jump.path,
            });
        }
        path
    }

    fn block(&mut self, block: &[Stmt], mut path: Path) -> Next {
        let first_event = self.events.len();
        let jumps = self.jumps.len();
        for stmt in block {
            if !self.atoms.spend(4) {
                return Err(self.obstacle(stmt.loc, "is too large for the proof's budget"));
            }
            let Some(next) = self.statement(stmt, path)? else { return Ok(None) };
            path = next;
        }
        if self.jumps.len() == jumps {
            for event in self.events[first_event..].iter_mut().filter(|event| event.opens && !event.is_handed_on) {
                let moved = path.cursors.get(event.buffer, event.side) - event.cursors.get(event.buffer, event.side);
                event.is_handed_on = (moved - &event.count).is_plainly_natural();
            }
        }
        Ok(Some(path))
    }

    fn statement(&mut self, stmt: &Stmt, mut path: Path) -> Next {
        let target = match &stmt.kind {
            StmtKind::Assign { var, index, value } => {
                self.assign(*var, index.as_ref(), value, &mut path);
                return Ok(Some(path));
            }
            StmtKind::If { condition, then, otherwise } => return self.branch(condition, then, otherwise, path),
            StmtKind::For { .. } | StmtKind::Loop { .. } => return self.repeat(stmt, path),
            StmtKind::Block { label, body, .. } => {
                let end = self.block(body, path)?;
                return Ok(self.join(end, Target::After(*label)));
            }
            StmtKind::Op(op) => return self.effect(op, stmt.loc, path),
            StmtKind::Break(label) => Target::After(*label),
            StmtKind::Continue(label) => Target::NextRound(*label),
            StmtKind::Return => Target::End,
        };
        self.jumps.push(Jump { target, path, events: self.events.len() });
        Ok(None)
    }

    fn assign(&mut self, var: VarId, index: Option<&Expr>, value: &Expr, path: &mut Path) {
        let ty = self.function.vars[var].ty;
        let value = if matches!(value, &Expr::UNKNOWN) { self.unknown(ty) } else { self.value(value, path) };
        let index = index.map_or(Some(0), |index| self.value(index, path).constant());
        for (at, slot) in self.slots[var].clone().enumerate() {
            match index {
                Some(index) if index == at as Word => path.values[slot] = Some(value.clone()),
                Some(_) => {}
                None => path.values[slot] = Some(self.unknown(ty)),
            }
        }
    }

    fn branch(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt], mut path: Path) -> Next {
        let condition = self.condition(condition, &mut path);
        if let Some(holds) = condition.constant() {
            return self.block(if holds == 1 { then } else { otherwise }, path);
        }
        let known = path.guards.len();
        let mut ends = Vec::new();
        let mut failed = 0;
        for (condition, block, path) in [(condition.clone(), then, path.clone()), (condition.not(), otherwise, path)] {
            let jumps = self.jumps.len();
            let end = self.block(block, path.branch(self.atoms, condition))?;
            failed += usize::from(end.is_none() && self.jumps.len() == jumps);
            ends.extend(end.map(|end| (end, self.jumps.len() == jumps)));
        }
        Ok(match (ends.pop(), ends.pop()) {
            (Some((second, _)), Some((first, _))) => Some(self.merge(first, second)),
            // The other side ends the launch, so this one is no branch, but a fact.
            (Some((mut only, true)), None) if failed == 1 => {
                only.guards.truncate(known);
                Some(only)
            }
            (only, _) => only.map(|(only, _)| only),
        })
    }

    fn effect(&mut self, op: &Op<Expr>, loc: Loc, mut path: Path) -> Next {
        match op {
            Op::Open { buffer, side, count } | Op::Advance { buffer, side, count } => {
                let resource = self.value(buffer, &mut path);
                let count = self.value(count, &mut path);
                path.assume(count.clone());
                let opens = matches!(op, Op::Open { .. });
                let Some(candidates) = self.candidates(&resource, *side, &path) else {
                    return Err(self.obstacle(loc, "uses a buffer that the macro cannot see"));
                };
                for (buffer, is_chosen) in candidates {
                    self.record(buffer, *side, opens, &count * &is_chosen, loc, &mut path);
                }
            }
            Op::Slice { end, len, .. } => {
                let spare = self.value(len, &mut path) - self.value(end, &mut path);
                path.assume(spare);
            }
            Op::Fail(_) => return Ok(None),
            _ => return Err(self.obstacle(loc, "hands a buffer to code that the macro cannot see")),
        }
        Ok(Some(path))
    }

    /// The buffers that a resource may be, each with the condition for that.
    fn candidates(&mut self, resource: &Poly, side: Side, path: &Path) -> Option<Vec<(BufferId, Poly)>> {
        if let Some(resource) = resource.constant() {
            return Some(vec![((*self.buffers.get(ParamId::of(resource)?.index())?)?, 1.into())]);
        }
        let mut candidates = Vec::new();
        for (id, param) in ParamId::enumerate(&self.function.params) {
            match (&param.kind, self.buffers[id]) {
                (ParamKind::Buffer(end, _), Some(buffer)) if end.holds(side) => {
                    candidates.push((buffer, path.scope(self.atoms).is_zero(&(resource - id.index() as Word))));
                }
                (ParamKind::Unknown, _) => return None,
                _ => {}
            }
        }
        // A flag that the path has settled is still in the condition.
        let scope = path.scope(self.atoms);
        candidates.retain(|(_, is_chosen)| !scope.shows(&-is_chosen));
        if let [(_, only)] = &mut candidates[..] {
            *only = 1.into();
        }
        Some(candidates)
    }

    fn record(&mut self, buffer: BufferId, side: Side, opens: bool, count: Poly, loc: Loc, path: &mut Path) {
        if count.is_zero() {
            return;
        }
        self.atoms.spend(path.cursors.0.len() / 4 + path.facts.len() / 4);
        let cursors = path.cursors.clone();
        if !opens {
            path.cursors.0[Cursors::at(buffer, side)] = cursors.get(buffer, side) + &count;
        }
        let facts = path.facts[self.given..].to_vec();
        let loops = Vec::new();
        self.events.push(Event { buffer, side, opens, count, cursors, facts, loops, is_handed_on: false, loc });
    }
}
