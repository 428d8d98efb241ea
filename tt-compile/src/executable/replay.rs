//! Makes the launches of a compiled model. Checking and running do it alike, so they have the same addresses in L1.

use std::sync::Arc;

use tt_kernel::__private::{self as kernel, Placer, Settings, plan_mut};
use tt_kernel::Launch;
use tt_ops::{Context, Tensor};
use tt_runtime::__private::{RawTensor, TensorSpec};
use tt_runtime::{Any, Code, Core, Device, Result, Row};

use super::Contents;
use super::failures::explain;
use super::uses::Use;
use crate::binary::manifest::{Allocation, Argument, Call, Group, StepLaunch};
use crate::error::error;
use crate::progress;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// No tensor gets any data.
    Check,
    Run,
}

#[derive(Clone, Copy)]
pub(super) struct Replay<'a> {
    pub contents: &'a Contents,
    pub uses: &'a [Use],
    pub context: &'a Context,
    pub mode: Mode,
}

/// The tensors that exist now, by their numbers.
pub(super) type Live = Vec<Option<RawTensor>>;

impl Replay<'_> {
    fn device(&self) -> &Device {
        self.context.device()
    }

    /// The weights that stay on the device from run to run: those in DRAM that no launch writes.
    pub fn upload_weights(&self) -> Result<Live> {
        let upload = |(tensor, usage): (&Allocation, &Use)| {
            let is_used = usage.last_launch.is_some() || usage.is_output;
            let stays = tensor.bytes.is_some() && tensor.l1_address.is_none() && is_used && !usage.is_written;
            stays.then(|| self.allocate(tensor)).transpose()
        };
        self.contents.manifest.tensors.iter().zip(self.uses).map(upload).collect()
    }

    pub fn allocate(&self, tensor: &Allocation) -> Result<RawTensor> {
        let raw = RawTensor::allocate_at(self.device(), &tensor.spec, tensor.l1_address)?;
        if let Some(bytes) = &tensor.bytes {
            if bytes.len() as u64 != raw.byte_count() {
                let message = format!("a weight has {} bytes, and needs {}", bytes.len(), raw.byte_count());
                return Err(error(Code::File, message, "compile the model again"));
            }
            if self.mode == Mode::Run {
                raw.set_bytes(&self.contents.weights[bytes.clone()])?;
            }
        }
        Ok(raw)
    }

    /// `inputs` has a tensor for each input that is not empty. Returns one for each such output.
    pub fn run(&self, weights: &Live, inputs: Live) -> Result<Vec<Option<Tensor>>> {
        let manifest = &self.contents.manifest;
        let share = |weight: &Option<RawTensor>| weight.as_ref().map(|raw| raw.view(&raw.spec())).transpose();
        let mut live = weights.iter().map(share).collect::<Result<Live>>()?;
        for (input, raw) in manifest.inputs.iter().zip(inputs) {
            if let Some(tensor) = input.tensor {
                live[tensor] = raw;
            }
        }
        let work = if self.mode == Mode::Check { "checking" } else { "running" };
        let mut launches = 0..;
        for (number, step) in manifest.steps.iter().enumerate() {
            progress::report(work, number, manifest.steps.len());
            let _label = self.context.label(format!("{number}: {}", step.title()));
            for (launch, count) in step.launches.iter().zip(&mut launches) {
                self.launch(launch, &mut live).map_err(|error| explain(step, error))?;
                for &tensor in &launch.tensors {
                    if self.uses[tensor].last_launch == Some(count) && !self.uses[tensor].is_output {
                        live[tensor] = None;
                    }
                }
            }
        }
        progress::report(work, manifest.steps.len(), manifest.steps.len());
        let mut result = |(tensor, spec): &(usize, TensorSpec)| self.typed(self.view(&mut live, *tensor, spec)?);
        manifest.outputs.iter().map(|output| output.view.as_ref().map(&mut result).transpose()).collect()
    }

    fn view(&self, live: &mut Live, tensor: usize, spec: &TensorSpec) -> Result<RawTensor> {
        match &live[tensor] {
            Some(raw) => raw.view(spec),
            None => live[tensor].insert(self.allocate(&self.contents.manifest.tensors[tensor])?).view(spec),
        }
    }

    fn typed(&self, raw: RawTensor) -> Result<Tensor> {
        Ok(match raw.spec().tile_rows {
            Some(_) => Tensor::from_tiles(self.context, raw.into_tensor::<Any>()?),
            None => Tensor::from_rows(self.context, raw.into_tensor::<Row<Any>>()?),
        })
    }

    fn launch(&self, launch: &StepLaunch, live: &mut Live) -> Result<()> {
        let call = &self.contents.manifest.calls[launch.call];
        let views = launch.tensors.iter().zip(&call.views).map(|(&tensor, spec)| self.view(live, tensor, spec));
        let views = views.collect::<Result<Vec<_>>>()?;
        self.context.run(&call.operation, self.build(call, &views)).map(drop)
    }

    fn build<'t>(&self, call: &Call, views: &'t [RawTensor]) -> Launch<'t> {
        let program = |group: &Group| Arc::clone(&self.contents.programs[group.program]);
        let bind = |(name, argument): &(String, Argument)| (name.clone(), bound(argument, views));
        let group = |group: &Group| {
            let arguments = group.arguments.iter().map(bind).collect();
            Ok(kernel::Group { program: program(group), cores: group.cores.clone(), arguments })
        };
        let settings = Settings {
            fidelity: call.fidelity,
            bfp8_precise: call.bfp8_precise,
            refuse_non_finite: call.refuse_non_finite,
            allow_dst_fault: call.allow_dst_fault,
            step_limit: match self.mode {
                // A later release may count a little differently. A damaged loop is still stopped soon.
                Mode::Check => call.loop_rounds.saturating_mul(4).saturating_add(1 << 14),
                // It has been shown to end.
                Mode::Run => u64::MAX,
            },
            ..Settings::default()
        };
        let mut launch = Placer::lowered(program(&call.groups[0]), Core::new(0, 0).into()).finish();
        *plan_mut(&mut launch) = kernel::Plan { groups: call.groups.iter().map(group).collect(), settings };
        launch
    }
}

fn bound<'t>(argument: &Argument, views: &'t [RawTensor]) -> kernel::Argument<'t> {
    match argument {
        Argument::Uniform(words) => kernel::Argument::Uniform(words.clone()),
        Argument::PerCore(words) => kernel::Argument::PerCore(words.clone()),
        Argument::View(view) => kernel::Argument::Tensor(&views[*view]),
        Argument::Wire { number, name, depth, width } => {
            kernel::Argument::Wire(kernel::Wire { id: *number, name: name.clone(), depth: *depth, width: *width })
        }
        Argument::Absent => kernel::Argument::Absent,
    }
}
