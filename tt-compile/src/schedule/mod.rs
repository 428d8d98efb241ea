//! The order of a model's steps, each of which is one or a few launches.

mod fusion;
mod library;
mod ports;
mod residency;
mod step;
mod values;

use tt_ops::{Context, Placement, Tensor};
use tt_runtime::{Code, Result};

pub(crate) use self::ports::{Port, download, is_mostly_padding};
use self::residency::{Lifetimes, fits, taken_l1};
pub(crate) use self::step::StepSummary;
use self::step::{Step, Work};
use self::values::Values;
use crate::error::in_node;
use crate::graph::Op;
use crate::{Graph, Id, Options, Type, passes};

/// A graph that is ready to launch.
pub(crate) struct Schedule {
    /// The graph after the passes.
    pub graph: Graph,
    pub inputs: Vec<Port>,
    /// The names of the results, with the model's types.
    pub outputs: Vec<(String, Type)>,
    steps: Vec<Step>,
    options: Options,
}

/// Follows [`Schedule::launch`].
pub(crate) trait Observer {
    /// The launches since the last call make up this step. There may be none.
    fn step_done(&mut self, summary: StepSummary) -> Result<()>;

    /// The launches since the last call were in vain: nothing reads what they wrote.
    fn step_dropped(&mut self);
}

impl Schedule {
    pub fn new(model: &Graph, options: &Options) -> Result<Self> {
        let graph = passes::prepare(model, options)?;
        let mut steps = if options.fuses { fusion::steps(&graph)? } else { one_step_for_each_node(&graph) };
        step::share_effort(&graph, &mut steps);
        let outputs = model.outputs().map(|(name, ty)| (name.to_owned(), ty.clone())).collect();
        Ok(Self { inputs: ports::of(model, &graph), outputs, graph, steps, options: options.clone() })
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Uploads the constants and runs the steps on `inputs`, which are as [`Self::inputs`] says.
    ///
    /// It never reads a tensor back, so the context's runner may only verify. A result may be empty, a constant, an
    /// input or the same as another, and may have either layout.
    pub fn launch(&self, context: &Context, inputs: Vec<Tensor>, observer: &mut dyn Observer) -> Result<Vec<Tensor>> {
        let graph = &self.graph;
        let mut values = Values::new(context, graph, inputs);
        let lifetimes = Lifetimes::of(graph, &self.steps);
        let total_l1 = context.device().l1_for_buffers().len();
        for (index, step) in self.steps.iter().enumerate() {
            let mut summary = step.summary(graph);
            let placement = lifetimes.placement(graph, context, total_l1, index, step);
            let placement = if self.options.fuses { placement } else { Placement::Dram };
            let mut outcome = step.run(&mut values, &self.options, placement);
            if outcome.as_ref().is_err_and(|error| matches!(error.code(), Code::OutOfMemory | Code::L1Budget)) {
                observer.step_dropped();
                values.forget_copies();
                values.move_to_dram()?;
                summary.notes.push("It needs more of L1, so the tensors there move to DRAM first.".into());
                outcome = step.run(&mut values, &self.options, Placement::Dram);
            }
            let (results, plan) = outcome.map_err(|error| summary.explain(error))?;
            summary.notes.insert(0, plan);
            for (&id, result) in step.outputs.iter().zip(results) {
                values.set(id, result);
            }
            for &id in step.inputs.iter().chain(&step.outputs).filter(|&&id| lifetimes.ends_at(id, index)) {
                values.free(id);
            }
            // The library puts a result beside its operand, however large it is and however long it is needed.
            let is_crowded = !fits(taken_l1(context, total_l1), total_l1);
            for &id in &step.outputs {
                if is_crowded || lifetimes.is_result(id) {
                    values.move_one_to_dram(id)?;
                }
                summary.notes.extend(values.is_in_l1(id).then(|| format!("{id} stays in L1.")));
            }
            observer.step_done(summary)?;
        }
        graph.output_ids().map(|id| values.get(id)).collect()
    }
}

fn one_step_for_each_node(graph: &Graph) -> Vec<Step> {
    let live = graph.live();
    let is_computed =
        |id: &Id| live[id.index()] && !matches!(graph.op(*id), Op::Input(_)) && !values::is_uploaded(graph, *id);
    graph.ids().filter(is_computed).map(|id| Step::library(graph, id)).collect()
}

impl StepSummary {
    /// The error of one of its launches, in the model's terms.
    pub fn explain(&self, error: tt_runtime::Error) -> tt_runtime::Error {
        let error = match &self.failure {
            Some((code, message)) if error.code() == Code::OutOfBounds => {
                crate::error::error(*code, message, "give inputs that keep it smaller")
            }
            _ => error,
        };
        in_node(self.origins.last().map_or("", |origin| origin), error)
    }
}
