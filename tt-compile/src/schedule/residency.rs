//! Which tensors stay in L1 between launches.
//!
//! A result stays there if it is soon done with, and the buffers of later launches still have most of L1. If a step
//! finds too little room all the same, everything moves to DRAM and the step is made again. So L1 never refuses a graph.

use tt_ops::{Context, Placement};

use super::ports::format_of;
use super::step::Step;
use crate::graph::types::{count, with_rank};
use crate::{Graph, Id};

/// The share of L1 that tensors may take.
const SHARE_OF_L1: f64 = 0.35;
/// A tensor that is needed for more steps than this would crowd out several others.
const MAX_LIFETIME: usize = 16;

pub(super) struct Lifetimes {
    /// For each value, the last step that reads it. A result of the model has none.
    last_use: Vec<Option<usize>>,
}

impl Lifetimes {
    pub fn of(graph: &Graph, steps: &[Step]) -> Self {
        let mut last_use = vec![None; graph.ids().len()];
        for (index, step) in steps.iter().enumerate() {
            for id in step.inputs.iter().chain(&step.outputs) {
                last_use[id.index()] = Some(index);
            }
        }
        for id in graph.output_ids() {
            last_use[id.index()] = None;
        }
        Self { last_use }
    }

    pub fn ends_at(&self, id: Id, step: usize) -> bool {
        self.last_use[id.index()] == Some(step)
    }

    pub fn is_result(&self, id: Id) -> bool {
        self.last_use[id.index()].is_none()
    }

    /// Where the results of step number `index` go. `total` is the L1 of a core that holds no tensor.
    pub fn placement(&self, graph: &Graph, context: &Context, total: usize, index: usize, step: &Step) -> Placement {
        let bytes_on_core = |&id: &Id| {
            let mut tiles = with_rank(graph.shape(id), 2);
            for side in tiles.iter_mut().rev().take(2) {
                *side = side.div_ceil(32);
            }
            let pages = count(&tiles).div_ceil(context.device().grid().len() as usize);
            pages.saturating_mul(format_of(graph.element(id)).tile_bytes() as usize)
        };
        let taken = step.outputs.iter().map(bytes_on_core).fold(taken_l1(context, total), usize::saturating_add);
        let is_brief = |id: &Id| self.last_use[id.index()].is_some_and(|last| last - index <= MAX_LIFETIME);
        if step.outputs.iter().all(is_brief) && fits(taken, total) { Placement::L1 } else { Placement::Dram }
    }
}

pub(super) fn taken_l1(context: &Context, total: usize) -> usize {
    total.saturating_sub(context.device().l1_for_buffers().len())
}

pub(super) fn fits(taken: usize, total: usize) -> bool {
    taken as f64 <= total as f64 * SHARE_OF_L1
}
