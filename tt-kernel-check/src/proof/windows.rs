//! The claims about windows: none is larger than its buffer, and none crosses the buffer's end.
//!
//! A window cannot cross the end if it lies within one *block*, where the blocks divide the buffer. The sizes to try for
//! a block are those that the kernels count in.

use tt_kernel_ir::ir::{Expr, Far, Function, Inputs, Op, Region, Side, Stmt, StmtKind, Tile, any};
use tt_kernel_ir::program::KernelId;
use tt_kernel_ir::scalar::Ty;

use super::algebra::{Atoms, Kind, Poly, Scope};
use super::gap::{Breach, Gap, Place};
use super::launch::Launch;
use super::summary::Event;
use crate::sample::model::{BufferId, ModelKernel};

impl Launch<'_> {
    pub(super) fn windows(&self, atoms: &mut Atoms, buffer: BufferId) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for side in [Side::Front, Side::Back] {
            for kernel in self.holders(buffer, side) {
                if let Some(facts) = self.facts_with(atoms, &[kernel]) {
                    gaps.extend(self.windows_of(&mut Scope { atoms, facts: &facts }, kernel, buffer, side));
                }
            }
        }
        gaps
    }

    fn windows_of(&self, scope: &mut Scope<'_>, kernel: KernelId, buffer: BufferId, side: Side) -> Vec<Gap> {
        let depth = &self.depths[buffer];
        let gap = |event: &Event, breach, row| {
            let rows = [&[row], &event.facts[..]].concat();
            Gap { breach, places: vec![Place::of(kernel, event)], rows, loops: event.loops.clone() }
        };
        let windows = || self.events(kernel, buffer, side).filter(|event| event.opens);
        for event in windows() {
            let too_large = gap(
                event,
                Breach::TooLarge { count: event.count.clone(), depth: depth.clone() },
                &event.count - depth - 1,
            );
            if !scope.refutes(&too_large.rows) {
                return vec![too_large];
            }
        }
        let Some(window) = windows().find(|event| !self.is_contiguous(scope, kernel, event)) else { return Vec::new() };

        // A window may wrap if it is used a page at a time.
        let mut advances = self.events(kernel, buffer, side).filter(|event| !event.opens);
        let advance = advances.find(|event| !self.is_contiguous(scope, kernel, event));
        let ModelKernel { function, buffers, .. } = &self.model.kernels[kernel];
        let names_it = |resource: &Expr| resource.param().is_some_and(|param| buffers[param] == Some(buffer));
        let is_stored = any(&function.body, &|stmt| {
            let mut is_named = false;
            if let StmtKind::Assign { var, value, .. } = &stmt.kind
                && function.vars[*var].ty == Ty::Resource
            {
                value.walk(&mut |part| is_named |= names_it(part));
            }
            is_named
        });
        let may_be_it = |resource: &Expr| {
            let mut may_be = false;
            resource.walk(&mut |part| {
                may_be |= names_it(part) || is_stored && matches!(part, Expr::Var(_) | Expr::Element(..))
            });
            may_be
        };
        let is_reached_into = reaches_past_first(function, &may_be_it);
        let crossing = |event: &Event| {
            let slot = scope.remainder(event.cursors.get(buffer, side), depth);
            let row = &slot + &event.count - depth - 1;
            let crosses = Breach::Crosses { slot, count: event.count.clone(), depth: depth.clone() };
            gap(event, if event.opens { Breach::Wraps } else { crosses }, row)
        };
        advance.or(is_reached_into.then_some(window)).map(crossing).into_iter().collect()
    }

    fn is_contiguous(&self, scope: &mut Scope<'_>, kernel: KernelId, event: &Event) -> bool {
        let Event { buffer, side, count, cursors, facts, .. } = event;
        let depth = &self.depths[*buffer];
        let position = cursors.get(*buffer, *side);
        let refutes = |scope: &Scope<'_>, row: Poly| {
            row.is_plainly_negative() || scope.refutes(&[&[row, count - 2], &facts[..]].concat())
        };
        if count.constant() == Some(1) {
            return true;
        }
        let mut blocks: Vec<Poly> = Vec::new();
        let others = self.events(kernel, *buffer, *side).filter(|other| other.opens);
        for block in [event].into_iter().chain(others).flat_map(|event| block_sizes(scope.atoms, event)) {
            blocks.extend((!blocks.contains(&block) && !block.is_zero()).then_some(block));
        }
        let is_within = |block: &Poly| {
            let (_, offset) = position.divide(block);
            if !refutes(scope, &offset + count - block - 1) || !refutes(scope, offset.denied()) {
                return false;
            }
            depth.divide(block).1.is_zero() || {
                let spare = scope.remainder(depth, block);
                refutes(scope, spare - 1)
            }
        };
        blocks.iter().chain([depth]).any(is_within) || refutes(scope, 0.into())
    }
}

/// The size of a full window, and how far the cursor moves in a round of each loop.
fn block_sizes(atoms: &Atoms, event: &Event) -> Vec<Poly> {
    let mut full = event.count.clone();
    for atom in event.count.atoms() {
        if atom.is_flag() {
            full = full.replace(atom, &1.into());
        } else if atoms.definition(atom).kind == Kind::Positive {
            full = full.replace(atom, &0.into());
        }
    }
    let position = event.cursors.get(event.buffer, event.side);
    let strides = event.loops.iter().map(|(counter, _)| position.split(*counter).0);
    let is_steady = |size: &Poly| event.loops.iter().all(|(counter, _)| !atoms.depends(size, *counter));
    [event.count.clone(), full].into_iter().chain(strides).filter(is_steady).collect()
}

/// Whether a kernel uses pages of a buffer in a way that does not wrap round its end: as an operand of compute other than
/// the first page, or several in one transfer.
fn reaches_past_first(function: &Function, is_buffer: &dyn Fn(&Expr) -> bool) -> bool {
    let tile = |tile: &Tile<Expr>| is_buffer(&tile.resource) && tile.index.constant() != Some(0);
    let pages = |pages: &Region<Expr>| is_buffer(&pages.resource) && pages.count.constant() != Some(1);
    let far = |far: &Far<Expr>| matches!(far, Far::Local(region) | Far::Core { region, .. } if pages(region));
    let reaches = |stmt: &Stmt| match stmt.as_op() {
        Some(Op::Math { inputs: Inputs::Tile(a), .. } | Op::Pack { to: a, .. }) => tile(a),
        Some(Op::Math { inputs: Inputs::Tiles(a, b), .. }) => tile(a) || tile(b),
        Some(Op::Matmul(block)) => is_buffer(&block.a.resource) || is_buffer(&block.b.resource),
        Some(Op::PackRows(to)) => is_buffer(&to.resource),
        Some(Op::Tilize { from, to } | Op::Untilize { from, to }) => {
            is_buffer(&from.resource) || is_buffer(&to.resource)
        }
        Some(Op::Read { from: other, to: near, .. } | Op::Write { from: near, to: other, .. }) => {
            pages(near) || far(other)
        }
        Some(Op::Multicast { from, into, .. }) => pages(from) || into.as_ref().is_some_and(pages),
        Some(Op::Zero { to, .. } | Op::Store { to, .. } | Op::Keep(to)) => pages(to),
        Some(Op::Fabric(_) | Op::Print(_) | Op::Opaque { .. }) => true,
        _ => false,
    };
    any(&function.body, &reaches)
}
