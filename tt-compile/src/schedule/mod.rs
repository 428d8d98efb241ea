//! The order of a model's steps, each of which is one or a few launches.

mod library;
mod ports;
mod values;

use std::sync::Arc;

use tt_ops::{Context, Tensor};
use tt_runtime::{Code, Result};

pub(crate) use self::ports::{Port, is_mostly_padding};
use self::values::Values;
use crate::error::in_node;
use crate::graph::Op;
use crate::{Array, Graph, Id, Options, Type, passes};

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

struct Step {
    node: Id,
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
        let live = graph.live();
        let is_computed =
            |id: &Id| live[id.index()] && !matches!(graph.op(*id), Op::Input(_)) && !values::is_uploaded(&graph, *id);
        let steps = graph.ids().filter(is_computed).map(|node| Step { node }).collect();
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
        let users = graph.users();
        let results: Vec<_> = graph.output_ids().collect();
        for step in &self.steps {
            let node = graph.node(step.node);
            let failure =
                if let Op::Require(code, message) = &node.op { Some((*code, message.to_string())) } else { None };
            let summary = StepSummary {
                name: node.op.name(),
                origins: vec![node.origin.clone()],
                nodes: vec![graph.describe(step.node)],
                notes: Vec::new(),
                failure,
            };
            let result = library::call(&mut values, step.node, &self.options);
            values.set(step.node, result.map_err(|error| summary.explain(error))?);
            for operand in &node.operands {
                if users[operand.index()].last() == Some(&step.node) && !results.contains(operand) {
                    values.free(*operand);
                }
            }
            observer.step_done(summary)?;
        }
        results.into_iter().map(|id| values.get(id)).collect()
    }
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

/// Compiles and runs a graph in one pass.
pub fn run_directly(graph: &Graph, options: &Options, context: &Context, inputs: &[Array]) -> Result<Vec<Array>> {
    struct Ignore;
    impl Observer for Ignore {
        fn step_done(&mut self, _: StepSummary) -> Result<()> {
            Ok(())
        }
        fn step_dropped(&mut self) {}
    }
    let schedule = Schedule::new(graph, options)?;
    let uploaded = schedule.inputs.iter().zip(inputs).map(|(port, array)| port.upload(context, array));
    let results = schedule.launch(context, uploaded.collect::<Result<_>>()?, &mut Ignore)?;
    results.iter().zip(&schedule.outputs).map(|(tensor, (_, ty))| ports::download(tensor, ty)).collect()
}
