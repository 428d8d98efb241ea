//! The claims about pages that flow between kernels: equal totals, and no deadlock.
//!
//! A buffer has one producer and one consumer, so no schedule changes how a launch ends. Take one `wait` or `reserve` in
//! each kernel of a ring, in any rounds of their loops. If each is short of pages, given how far the next kernel has come
//! at its own, then none can be the first to pass, and the launch hangs. Conversely, kernels that wait for each other are
//! at such a set of places. So it is enough, and also necessary, to refute each set.

use tt_kernel_ir::ir::Side;
use tt_kernel_ir::program::KernelId;

use super::algebra::{Atoms, Poly, Scope};
use super::gap::{Breach, Gap, Place};
use super::launch::Launch;
use super::summary::{Cursors, Event};
use crate::sample::model::BufferId;

fn opposite(side: Side) -> Side {
    if side == Side::Front { Side::Back } else { Side::Front }
}

/// Refutes `rows`, if need be with one kernel ahead of the other, behind it, or in the same round. `leads` are the
/// differences between their counters, the outermost first.
fn refutes_by_rounds(scope: &Scope<'_>, rows: &[Poly], leads: &[Poly]) -> bool {
    let with = |more: &[Poly]| [more, rows].concat();
    scope.refutes(rows)
        || leads.split_first().is_some_and(|(lead, inner)| {
            [lead - 1, lead.denied()].into_iter().all(|apart| scope.refutes(&with(&[apart])))
                && refutes_by_rounds(scope, &with(&[lead.clone(), -lead]), inner)
        })
}

impl Launch<'_> {
    pub(super) fn events(&self, kernel: KernelId, buffer: BufferId, side: Side) -> impl Iterator<Item = &Event> {
        self.kernels[kernel].summary.events.iter().filter(move |event| event.buffer == buffer && event.side == side)
    }

    /// Where a kernel last moves a cursor or, if it never does, takes the buffer.
    fn last_move(&self, kernel: KernelId, buffer: BufferId, side: Side) -> Place {
        let last = self.events(kernel, buffer, side).filter(|event| !event.opens).last();
        let user = self.model.buffers[buffer].holders(side).find(|user| user.kernel == kernel);
        let param = &self.model.kernels[kernel].function.params[user.expect("the kernel holds this end").param];
        Place { kernel, buffer, side, loc: last.map_or(param.loc, |event| event.loc) }
    }

    /// Rows that hold if `event` lacks pages when the other end has come to `other`.
    fn is_short(&self, event: &Event, other: &Cursors) -> Vec<Poly> {
        let Event { buffer, side, count, cursors, .. } = event;
        let mut lack = cursors.get(*buffer, *side) + count - other.get(*buffer, opposite(*side));
        if *side == Side::Back {
            lack = lack - &self.depths[*buffer];
        }
        let mut rows = vec![&lack - 1];
        // The solver cancels only single terms by itself.
        if count.terms().len() > 1
            && let (blocks, rest) = lack.divide(count)
            && rest.is_zero()
        {
            rows.push(blocks - 1);
        }
        rows
    }

    pub(super) fn totals(&self, atoms: &mut Atoms, buffer: BufferId) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for side in [Side::Front, Side::Back] {
            gaps.extend(self.has_one_holder(atoms, buffer, side));
        }
        for producer in self.holders(buffer, Side::Back) {
            for consumer in self.holders(buffer, Side::Front) {
                let Some(facts) = self.facts_with(atoms, &[producer, consumer]) else { continue };
                let scope = Scope { atoms, facts: &facts };
                let pushed = self.kernels[producer].summary.totals.get(buffer, Side::Back);
                let popped = self.kernels[consumer].summary.totals.get(buffer, Side::Front);
                let left = pushed - popped;
                for row in [left.denied(), left - 1] {
                    let ended = [&self.kernels[producer].late_facts[..], &self.kernels[consumer].late_facts].concat();
                    if !scope.refutes(&[std::slice::from_ref(&row), &ended].concat()) {
                        let places = vec![
                            self.last_move(producer, buffer, Side::Back),
                            self.last_move(consumer, buffer, Side::Front),
                        ];
                        let breach = Breach::Totals { pushed: pushed.clone(), popped: popped.clone() };
                        gaps.push(Gap { breach, places, rows: vec![row], loops: Vec::new() });
                    }
                }
                if gaps.is_empty() && producer != consumer {
                    gaps.extend(self.outlasts(&scope, buffer, Side::Front, consumer, producer));
                    gaps.extend(self.outlasts(&scope, buffer, Side::Back, producer, consumer));
                }
            }
        }
        gaps
    }

    /// A window that waits for ever once the partner has ended.
    fn outlasts(
        &self,
        scope: &Scope<'_>,
        buffer: BufferId,
        side: Side,
        kernel: KernelId,
        partner: KernelId,
    ) -> Option<Gap> {
        // A kernel that may trap later need not come to hand on what it has waited for.
        let may_trap = !self.kernels[kernel].late_facts.is_empty();
        let partner_facts = &self.kernels[partner].late_facts;
        self.events(kernel, buffer, side).filter(|event| event.opens && (may_trap || !event.is_handed_on)).find_map(
            |event| {
                let rows = [
                    self.is_short(event, &self.kernels[partner].summary.totals),
                    event.facts.clone(),
                    partner_facts.clone(),
                ]
                .concat();
                let places = || vec![Place::of(kernel, event), self.last_move(partner, buffer, opposite(side))];
                (!scope.refutes(&rows)).then(|| Gap {
                    breach: Breach::Abandoned,
                    places: places(),
                    rows,
                    loops: event.loops.clone(),
                })
            },
        )
    }

    /// No two kernels hold this end on one core, and one that uses it has a partner there.
    fn has_one_holder(&self, atoms: &mut Atoms, buffer: BufferId, side: Side) -> Option<Gap> {
        let holders = self.holders(buffer, side);
        let partners = self.holders(buffer, opposite(side));
        for (at, &kernel) in holders.iter().enumerate() {
            let gap = |rows| Gap {
                breach: Breach::Ends,
                places: vec![self.last_move(kernel, buffer, side)],
                rows,
                loops: Vec::new(),
            };
            if holders[..at].iter().any(|rival| self.facts_with(atoms, &[*rival, kernel]).is_some()) {
                return Some(gap(Vec::new()));
            }
            let alone = partners.iter().fold(Poly::from(1), |none, partner| none * self.kernels[*partner].when.not());
            if alone.is_zero() {
                continue;
            }
            let Some(facts) = self.facts_with(atoms, &[kernel]) else { continue };
            let alone = atoms.facts_of(&alone);
            let scope = Scope { atoms, facts: &facts };
            let is_used = |event: &Event| !scope.refutes(&[&alone[..], &[&event.count - 1], &event.facts].concat());
            if !scope.refutes(&alone) && self.events(kernel, buffer, side).any(is_used) {
                return Some(gap(alone));
            }
        }
        None
    }

    pub(super) fn no_cycle(&self, atoms: &mut Atoms, kernels: &[KernelId]) -> Option<Gap> {
        let facts = self.facts_with(atoms, kernels)?;
        let scope = Scope { atoms, facts: &facts };
        let waits_for_next = |at: usize| {
            let next = kernels[(at + 1) % kernels.len()];
            let events = self.kernels[kernels[at]].summary.events.iter();
            events
                .filter(|event| event.opens && self.holders(event.buffer, opposite(event.side)).contains(&next))
                .collect()
        };
        let waits: Vec<Vec<&Event>> = (0..kernels.len()).map(waits_for_next).collect();
        let sets = waits.iter().map(Vec::len).product();
        (0..sets).find_map(|mut number: usize| {
            let mut chosen = Vec::new();
            for events in &waits {
                chosen.push(events[number % events.len()]);
                number /= events.len();
            }
            let is_short = |at: usize| self.is_short(chosen[at], &chosen[(at + 1) % chosen.len()].cursors);
            let mut rows: Vec<_> = (0..chosen.len()).flat_map(is_short).collect();
            rows.extend(chosen.iter().flat_map(|event| event.facts.iter().cloned()));
            let counters =
                |event: &Event| event.loops.iter().rev().map(|(counter, _)| Poly::from(*counter)).collect::<Vec<_>>();
            let leads = counters(chosen[0]).into_iter().zip(counters(chosen[chosen.len() - 1])).map(|(a, b)| a - b);
            if refutes_by_rounds(&scope, &rows, &leads.filter(|lead| !lead.is_zero()).collect::<Vec<_>>()) {
                return None;
            }
            let places = kernels.iter().zip(&chosen).map(|(kernel, event)| Place::of(*kernel, event)).collect();
            let loops = chosen.iter().flat_map(|event| event.loops.iter().cloned()).collect();
            Some(Gap { breach: Breach::Cycle, places, rows, loops })
        })
    }
}
