//! A compiled model.

use tt_ops::{Context, Tensor};
use tt_runtime::{Board, Code, Device, Result};

use crate::error::{error, printable};
use crate::schedule::{Observer, Schedule, StepSummary};
use crate::{Array, Graph, Options, run_directly};

/// A compiled model.
pub struct Executable {
    graph: Graph,
    board: Board,
    options: Options,
}

/// Compiles a graph for a board.
pub fn compile(graph: &Graph, board: Board, options: &Options) -> Result<Executable> {
    Ok(Executable { graph: graph.clone(), board, options: options.clone() })
}

impl Executable {
    /// Verifies each launch, and gives their predicted seconds.
    pub fn verify(&self) -> Result<f64> {
        struct Ignore;
        impl Observer for Ignore {
            fn step_done(&mut self, _: StepSummary) -> Result<()> {
                Ok(())
            }
            fn step_dropped(&mut self) {}
        }
        let schedule = Schedule::new(&self.graph, &self.options)?;
        let context =
            Context::with_runner(Device::open(self.board)?, |device, _, launch| device.verify(launch).into_result());
        let inputs = schedule.inputs.iter().map(|port| Tensor::zeros(&context, &port.shape, port.storage));
        schedule.launch(&context, inputs.collect::<Result<_>>()?, &mut Ignore)?;
        Ok(context.take_profile().time().as_secs_f64())
    }

    /// Runs the model on inputs with their names.
    pub fn run(&self, inputs: &[(&str, Array)]) -> Result<Vec<Array>> {
        let find = |(name, _)| match inputs.iter().find(|(given, _)| *given == name) {
            Some((_, array)) => Ok(array.clone()),
            None => Err(error(Code::ModelInput, format!("the input `{}` is missing", printable(name)), "give it")),
        };
        let arrays = self.graph.inputs().map(find).collect::<Result<Vec<_>>>()?;
        run_directly(&self.graph, &self.options, &Context::open(self.board)?, &arrays)
    }
}
