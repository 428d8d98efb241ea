//! Executes a loop by executing one round that stands for all.
//!
//! 1. A trial round starts with a placeholder in each variable that the loop assigns.
//! 2. `carried` finds what those variables hold in each round, and how many rounds there are if the loop can break.
//! 3. If the trial's events used a placeholder, the round is executed again with the real values.
//! 4. What a round adds to each cursor is summed: over the earlier rounds for each event, and over all for what follows.

use tt_kernel_ir::ir::{Label, Op, Stmt, StmtKind, VarId, any, walk};
use tt_kernel_ir::scalar::{Ty, Word};

use super::carried::{Carried, Exit, Recurrence};
use super::{Executor, Jump, Next, Path, Target};
use crate::proof::algebra::{Atom, Poly, Rounds, UNBOUNDED, range_of};
use crate::slice::moves_cursors;
use crate::verdict::Obstacle;

/// A loop with at most this many rounds may be executed round by round.
const MAX_UNROLLED: Word = 8;

struct Loop<'a> {
    stmt: &'a Stmt,
    label: Label,
    body: &'a [Stmt],
    steps: Option<Steps>,
}

/// What a `for` loop goes through.
struct Steps {
    var: VarId,
    start: Poly,
    step: Poly,
    end: Poly,
    count: Poly,
}

/// One round that has been executed.
struct Round {
    next: Path,
    exits: Vec<Jump>,
}

impl Executor<'_> {
    pub(super) fn repeat(&mut self, stmt: &Stmt, mut path: Path) -> Next {
        let (label, body) = stmt.as_loop().expect("only a loop repeats");
        let steps = self.steps(stmt, &mut path);
        let few = steps.as_ref().and_then(|steps| steps.count.constant()).filter(|count| *count <= MAX_UNROLLED);
        let this = Loop { stmt, label, body, steps };
        let has_events = any(body, &moves_cursors);
        if let Some(count) = few.filter(|count| *count <= 1 || !has_events || any(body, &chooses_buffer)) {
            return self.unroll(&this, count, path);
        }
        let (events, jumps, depth) = (self.events.len(), self.jumps.len(), self.rounds.len());
        let obstacle = match self.summarise_loop(&this, path.clone()) {
            Ok(after) => return Ok(after),
            Err(obstacle) => obstacle,
        };
        self.events.truncate(events);
        self.jumps.truncate(jumps);
        self.rounds.truncate(depth);
        if let Some(count) = few {
            return self.unroll(&this, count, path);
        } else if has_events || leaves(stmt) {
            return Err(obstacle);
        }
        for var in assigned(body) {
            for slot in self.slots[var].clone() {
                path.values[slot] = Some(self.unknown(self.function.vars[var].ty));
            }
        }
        Ok(Some(path))
    }

    fn steps(&mut self, stmt: &Stmt, path: &mut Path) -> Option<Steps> {
        let StmtKind::For { var, start, end, step, .. } = &stmt.kind else { return None };
        let [start, end, step] = [start, end, step].map(|bound| self.value(bound, path));
        path.assume(&step - 1);
        let mut scope = path.scope(self.atoms);
        let len = scope.positive(&(&end - &start));
        let count = if step.constant() == Some(1) { len } else { scope.ceiling(&len, &step) };
        Some(Steps { var: *var, start, step, end, count })
    }

    /// Gives the variable of a `for` loop its value in a round.
    fn enter(&mut self, this: &Loop<'_>, round: &Poly, path: &mut Path) {
        let Some(Steps { var, start, step, end, count }) = &this.steps else { return };
        let value = start + step * round;
        path.assume(count - round - 1);
        path.assume(end - &value - 1);
        for slot in self.slots[*var].clone() {
            path.values[slot] = Some(value.clone());
        }
    }

    fn unroll(&mut self, this: &Loop<'_>, count: Word, path: Path) -> Next {
        let mut next = Some(path);
        for round in 0..count {
            let Some(mut path) = next.take() else { break };
            self.enter(this, &round.into(), &mut path);
            let end = self.block(this.body, path)?;
            next = self.join(end, Target::NextRound(this.label));
        }
        Ok(self.join(next, Target::After(this.label)))
    }

    fn round(&mut self, this: &Loop<'_>, counter: Atom, mut path: Path) -> Result<Round, Obstacle> {
        path.cursors.0.fill(0.into());
        self.enter(this, &counter.into(), &mut path);
        let jumps = self.jumps.len();
        self.rounds.push(counter);
        let end = self.block(this.body, path)?;
        let next = self.join(end, Target::NextRound(this.label));
        self.rounds.pop();
        let exits = self.jumps.split_off(jumps);
        match next {
            Some(next) if exits.iter().all(|exit| exit.target == exits[0].target) => Ok(Round { next, exits }),
            _ => Err(self.obstacle(this.stmt.loc, "jumps out of this loop in a way that the proof cannot follow")),
        }
    }

    /// The end of a round, whether the loop breaks there or goes on.
    fn whole(&mut self, counter: Atom, Round { next, exits }: Round) -> Path {
        self.rounds.push(counter);
        let whole = exits.into_iter().rev().fold(next, |path, exit| self.merge(exit.path, path));
        self.rounds.pop();
        whole
    }

    fn placeholders(&mut self, this: &Loop<'_>, path: &Path) -> Option<Vec<Carried>> {
        let mut reads = vec![0_isize; self.slots.len()];
        walk(self.body, &mut |stmt| stmt.for_each_read(&mut |var| reads[var] += 1));
        walk(this.body, &mut |stmt| stmt.for_each_read(&mut |var| reads[var] -= 1));
        self.atoms.spend(reads.len() / 2);
        let mut carried = Vec::new();
        for var in assigned(this.body) {
            let ty = self.function.vars[var].ty;
            let is_read_later = reads[var] > 0 || self.function.results.contains(&var);
            for slot in self.slots[var].clone() {
                let first = path.values[slot].clone().unwrap_or_else(|| self.unknown(ty));
                carried.push(Carried::new(
                    slot,
                    self.atoms.variable(range_of(ty))?,
                    range_of(ty),
                    first,
                    is_read_later,
                ));
            }
        }
        Some(carried)
    }

    fn summarise_loop(&mut self, this: &Loop<'_>, mut path: Path) -> Next {
        let (Some(counter), Some(mut carried)) = (self.atoms.variable(UNBOUNDED), self.placeholders(this, &path))
        else {
            return Err(self.obstacle(this.stmt.loc, "is too large for the proof's budget"));
        };
        let first_event = self.events.len();
        let mut start = path.clone();
        for variable in &carried {
            start.values[variable.slot] = Some(variable.placeholder());
        }
        let trial = self.round(this, counter, start.clone())?;

        let target = trial.exits.first().map(|exit| exit.target).filter(|target| *target != Target::After(this.label));
        let is_idle = |exit: &Jump| exit.events == first_event;
        let breaks_first = trial.exits.iter().all(is_idle);
        let breaks = trial.exits.iter().fold(Poly::from(0), |any, exit| any + exit.path.guard_after(path.guards.len()));
        let exit = (!trial.exits.is_empty()).then(|| Exit { goes_on: breaks.not(), breaks_first });
        for variable in carried.iter_mut().filter(|_| breaks_first) {
            let is_kept = |exit: &Jump| exit.path.values[variable.slot] == start.values[variable.slot];
            variable.is_set_before_exit = !trial.exits.iter().all(is_kept);
        }
        let mut next = if breaks_first { trial.next } else { self.whole(counter, trial) };

        let events = self.events[first_event..].iter();
        let of_events = events.flat_map(|event| event.facts.iter().chain([&event.count]).chain(&event.cursors.0));
        let used: Vec<_> = of_events.chain(&next.cursors.0).flat_map(|poly| self.atoms.variables(poly)).collect();
        self.atoms.spend(used.len());
        let bound = this.steps.as_ref().map(|steps| &steps.count);
        let outer = &path.facts;
        let mut recurrence = Recurrence::new(self.atoms, &self.rounds, counter, outer, &next, &mut carried);
        let Some([count, full]) = recurrence.solve(&used, bound, exit.as_ref()) else {
            return Err(self.obstacle(this.stmt.loc, "has a loop whose number of rounds the proof cannot find"));
        };

        if exit.is_some() || carried.iter().any(|variable| used.contains(&variable.atom)) {
            self.events.truncate(first_event);
            let rounds = [&self.rounds[..], &[counter]].concat();
            for Carried { slot, range, in_round, .. } in &carried {
                start.values[*slot] = Some(in_round.clone().unwrap_or_else(|| self.atoms.unknown(&rounds, *range)));
            }
            start.assume(&count - Poly::from(counter) - 1);
            let round = self.round(this, counter, start)?;
            next = if breaks_first { round.next } else { self.whole(counter, round) };
        }
        self.add_rounds(&Rounds { counter, count: &count, facts: &next.facts }, &next, first_event, &mut path);
        for Carried { slot, range, after, .. } in carried {
            path.values[slot] = Some(after.unwrap_or_else(|| self.atoms.unknown(&self.rounds, range)));
        }
        let Some(target) = target else { return Ok(Some(path)) };
        // The break is a `return`, or leaves an outer loop too. It is taken unless the rounds run out first.
        let jumps = bound.map_or(1.into(), |bound| path.scope(self.atoms).is_natural(&(bound - full - 1)));
        let jumps = if jumps.is_lost() { self.unknown(Ty::Bool) } else { jumps };
        let stays = (jumps.constant() != Some(1)).then(|| path.clone().branch(self.atoms, jumps.not()));
        if !jumps.is_zero() {
            self.jumps.push(Jump { target, path: path.branch(self.atoms, jumps), events: self.events.len() });
        }
        Ok(stays)
    }

    /// Makes the cursors of the loop's events, and of `path`, count from where those of `path` do.
    fn add_rounds(&mut self, rounds: &Rounds<'_>, next: &Path, first_event: usize, path: &mut Path) {
        for event in &mut self.events[first_event..] {
            event.loops.push((rounds.counter, rounds.count.clone()));
        }
        for (at, each) in next.cursors.0.iter().enumerate() {
            let entry = path.cursors.0[at].clone();
            if each.is_zero() && entry.is_zero() {
                continue;
            }
            let sums = path.scope(self.atoms).sums(rounds, each);
            let before = &entry + sums.before;
            self.atoms.spend(2 * (self.events.len() - first_event));
            for event in &mut self.events[first_event..] {
                event.cursors.0[at] = &event.cursors.0[at] + &before;
            }
            path.cursors.0[at] = entry + sums.total;
        }
    }
}

fn chooses_buffer(stmt: &Stmt) -> bool {
    matches!(stmt.as_op(), Some(Op::Open { buffer, .. }) if buffer.param().is_none())
}

/// The variables that a block assigns, apart from those of its `for` loops.
fn assigned(block: &[Stmt]) -> Vec<VarId> {
    let mut vars = Vec::new();
    walk(block, &mut |stmt| {
        if let StmtKind::Assign { var, .. } = stmt.kind {
            vars.push(var);
        }
    });
    vars.sort_unstable();
    vars.dedup();
    vars
}

/// Whether a statement has a jump to a place outside it.
fn leaves(stmt: &Stmt) -> bool {
    let whole = std::slice::from_ref(stmt);
    any(whole, &|inner| match inner.kind {
        StmtKind::Break(label) | StmtKind::Continue(label) => !any(whole, &|outer| outer.label() == Some(label)),
        StmtKind::Return => true,
        _ => false,
    })
}
