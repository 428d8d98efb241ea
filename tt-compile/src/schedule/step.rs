//! One step of a schedule.

use std::collections::HashSet;
use std::sync::Arc;

use tt_ops::tile::TileProgram;
use tt_ops::{Placement, Tensor};
use tt_runtime::{Code, Result};

use super::fusion::FusedConv;
use super::library;
use super::values::Values;
use crate::graph::Op;
use crate::{Graph, Id, Options};

pub(super) struct Step {
    pub work: Work,
    /// The values that it reads and writes. For a tile program they are in the order of its loads and stores.
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// The nodes that it computes.
    pub nodes: Vec<Id>,
    /// Why it has not fused with what follows.
    pub reason: Option<String>,
}

pub(super) enum Work {
    Library(Id),
    Conv(FusedConv),
    /// With the planner's effort, in percent.
    Tiles(TileProgram, u32),
}

/// What one step was, for reports and errors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct StepSummary {
    /// A few words, such as `MatMul + Add + Gelu`.
    pub name: String,
    /// The model's nodes that it computes. The last is the one that an error names.
    pub origins: Vec<Arc<str>>,
    /// The graph's nodes that it computes, one to a line.
    pub nodes: Vec<String>,
    /// Its plan, where its results lie, and why it did not fuse further. One sentence each.
    pub notes: Vec<String>,
    /// If it only checks something, the error to give when one of its launches finds an index out of bounds.
    pub failure: Option<(Code, String)>,
}

/// Lowers the planner's effort if a model has many different programs, so that planning them all takes some seconds.
pub(super) fn share_effort(graph: &Graph, steps: &mut [Step]) {
    // A program with a product has over ten times the simulations of another.
    for (has_product, with_full_effort) in [(true, 12), (false, 200)] {
        let is_of_kind = |step: &&mut Step| step.nodes.iter().any(|&id| *graph.op(id) == Op::MatMul) == has_product;
        let programs = steps.iter_mut().filter(is_of_kind).filter_map(|step| match &mut step.work {
            Work::Tiles(program, effort) => Some((&*program, effort)),
            Work::Library(_) | Work::Conv(_) => None,
        });
        let (distinct, efforts): (HashSet<_>, Vec<_>) = programs.unzip();
        for effort in efforts {
            *effort = (100 * with_full_effort / distinct.len()).min(100) as u32;
        }
    }
}

impl Step {
    pub fn library(graph: &Graph, id: Id) -> Self {
        Self {
            work: Work::Library(id),
            inputs: graph.node(id).operands.clone(),
            outputs: vec![id],
            nodes: vec![id],
            reason: None,
        }
    }

    /// Its results, and a sentence about its plan. The library places a result as it does the first operand.
    pub fn run(
        &self,
        values: &mut Values<'_>,
        options: &Options,
        placement: Placement,
    ) -> Result<(Vec<Tensor>, String)> {
        const OF_LIBRARY: &str = "It is an operation of the library, which plans itself.";
        match &self.work {
            Work::Library(id) => Ok((vec![library::call(values, *id, options)?], OF_LIBRARY.into())),
            Work::Conv(conv) => Ok((vec![conv.run(values, options)?], OF_LIBRARY.into())),
            Work::Tiles(program, effort) => {
                let inputs = self.inputs.iter().map(|&id| values.tiles(id)).collect::<Result<Vec<_>>>()?;
                let launch = program.on(values.context, &inputs.iter().collect::<Vec<_>>());
                let launch = launch.placement(placement).fidelity(options.fidelity).effort(*effort);
                let plan = launch.chosen_plan()?;
                let inputs: Vec<_> = self.inputs.iter().map(Id::to_string).collect();
                let note = format!("It is a tile program of the inputs {}. Its plan: {plan}.", inputs.join(", "));
                Ok((launch.plan(plan).run()?, note))
            }
        }
    }

    pub fn summary(&self, graph: &Graph) -> StepSummary {
        const MAX_NAMES: usize = 6;
        let mut names: Vec<_> = self.nodes.iter().take(MAX_NAMES).map(|&id| graph.op(id).name()).collect();
        names.extend((self.nodes.len() > MAX_NAMES).then(|| format!("{} more", self.nodes.len() - MAX_NAMES)));
        // Only a product or a convolution fails on its data, so an error names that.
        let mut nodes = self.nodes.clone();
        nodes.sort_by_key(|&id| matches!(graph.op(id), Op::MatMul | Op::Conv { .. }));
        let mut origins: Vec<_> = nodes.iter().map(|&id| graph.node(id).origin.clone()).collect();
        origins.dedup();
        StepSummary {
            name: names.join(" + "),
            origins,
            nodes: self.nodes.iter().map(|&id| graph.describe(id)).collect(),
            notes: self
                .reason
                .iter()
                .map(|reason| format!("It does not fuse with what follows, since {reason}."))
                .collect(),
            failure: if let Op::Require(code, message) = graph.op(self.nodes[0]) {
                Some((*code, message.to_string()))
            } else {
                None
            },
        }
    }
}
