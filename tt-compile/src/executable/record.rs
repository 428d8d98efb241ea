//! Launches a schedule on a context that only verifies, and writes down what it launches.
//!
//! Verifying writes nothing. So a tensor that has contents when a launch first takes it came from the host, and is a
//! weight. A tensor in L1 keeps its address. It lives from its first launch to its last, which is no longer than it
//! lived here, so no two overlap and the buffers have at least the room that they had.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use tt_kernel_ir::program::Program;
use tt_ops::{Context, Tensor};
use tt_runtime::__private::{RawTensor, TensorSpec};
use tt_runtime::{Board, Device, Result};

use super::checker::Checker;
use super::{Contents, lock, raw_of, signature};
use crate::binary::StoredProgram;
use crate::binary::manifest::{Allocation, Call, Failure, FixedInput, Input, Manifest, Output, Step, StepLaunch};
use crate::descriptor::Descriptor;
use crate::error::printable;
use crate::schedule::{Observer, Schedule, StepSummary};
use crate::{Graph, Options, progress};

#[derive(Default)]
struct Recording {
    checker: Checker,
    tensors: Vec<Allocation>,
    /// By the key of their memory.
    tensor_numbers: HashMap<u64, usize>,
    weights: Vec<u8>,
    /// Where the weights with each checksum are.
    weight_places: HashMap<u32, Vec<Range<usize>>>,
    steps: Vec<Step>,
    /// The calls of the present step, with their tensors.
    pending: Vec<(usize, Vec<SeenTensor>)>,
}

struct SeenTensor {
    key: u64,
    spec: TensorSpec,
    l1_address: Option<u64>,
    /// The pages of a weight that is new.
    bytes: Option<Vec<u8>>,
}

/// Also returns the checker, which knows the verdicts.
pub(super) fn record(graph: &Graph, board: Board, options: &Options) -> Result<(Contents, Checker)> {
    let schedule = Schedule::new(graph, options)?;
    let shared = Arc::new(Mutex::new(Recording::default()));
    let of_runner = Arc::clone(&shared);
    let context = Context::with_runner(Device::open(board)?, move |device, operation, launch| {
        let mut recording = lock(&of_runner);
        let checked = recording.checker.check(device, operation, launch)?;
        let tensors = checked.tensors.iter().map(|tensor| recording.see(tensor)).collect::<Result<_>>()?;
        recording.pending.push((checked.call, tensors));
        Ok(checked.report)
    });

    let arguments = schedule.inputs.iter().map(|port| port.allocate(&context)).collect::<Result<Vec<_>>>()?;
    let mut inputs = Vec::new();
    for (port, tensor) in schedule.inputs.iter().zip(&arguments) {
        let tensor = lock(&shared).view_of(tensor)?.map(|(number, _)| number);
        inputs.push(Input { name: port.name.clone(), ty: port.ty.clone(), tensor });
    }
    let results =
        schedule.launch(&context, arguments, &mut Steps { recording: &shared, total: schedule.step_count() })?;

    let mut recording = std::mem::take(&mut *lock(&shared));
    if !recording.pending.is_empty() {
        recording.end_step(StepSummary { name: "Results".into(), ..StepSummary::default() });
    }
    let mut outputs = Vec::new();
    for ((name, ty), tensor) in schedule.outputs.iter().zip(&results) {
        outputs.push(Output { name: name.clone(), ty: ty.clone(), view: recording.view_of(tensor)? });
    }
    let fixed_inputs = graph.fixed_inputs.iter().map(|(name, array)| {
        let bytes = recording.add_weight(&signature::bytes_of(array));
        FixedInput { name: name.clone(), ty: array.ty().clone(), bytes }
    });
    let fixed_inputs = fixed_inputs.collect();

    let Recording { checker, tensors, weights, mut steps, .. } = recording;
    let (calls, programs) = used_calls(&checker, &mut steps);
    let (stored, programs) = programs.into_iter().unzip();
    let board = Descriptor::of(board);
    let graph = schedule.graph.to_string();
    let manifest = Manifest { board, inputs, fixed_inputs, outputs, graph, tensors, steps, calls, programs: stored };
    Ok((Contents { manifest, programs, weights }, checker))
}

/// The calls and the programs that `steps` use, with new numbers. Those of dropped steps are left out.
fn used_calls(checker: &Checker, steps: &mut [Step]) -> (Vec<Call>, Vec<(StoredProgram, Arc<Program>)>) {
    let mut calls = Vec::new();
    let mut call_numbers = vec![None; checker.calls.len()];
    for launch in steps.iter_mut().flat_map(|step| &mut step.launches) {
        launch.call = renumber(launch.call, &mut call_numbers, &checker.calls, &mut calls);
    }
    let mut programs = Vec::new();
    let mut program_numbers = vec![None; checker.programs.len()];
    for group in calls.iter_mut().flat_map(|call| &mut call.groups) {
        group.program = renumber(group.program, &mut program_numbers, &checker.programs, &mut programs);
    }
    (calls, programs)
}

fn renumber<T: Clone>(old: usize, numbers: &mut [Option<usize>], all: &[T], used: &mut Vec<T>) -> usize {
    *numbers[old].get_or_insert_with(|| {
        used.push(all[old].clone());
        used.len() - 1
    })
}

impl Recording {
    fn see(&self, tensor: &RawTensor) -> Result<SeenTensor> {
        let (key, _) = tensor.key_and_version();
        let is_new_weight = !self.tensor_numbers.contains_key(&key) && !tensor.is_unwritten();
        let bytes = is_new_weight.then(|| tensor.bytes()).transpose()?;
        Ok(SeenTensor { key, spec: tensor.spec(), l1_address: tensor.l1_address(), bytes })
    }

    fn number(&mut self, SeenTensor { key, spec, l1_address, bytes }: SeenTensor) -> usize {
        if let Some(number) = self.tensor_numbers.get(&key) {
            return *number;
        }
        let bytes = bytes.map(|bytes| self.add_weight(&bytes));
        self.tensor_numbers.insert(key, self.tensors.len());
        self.tensors.push(Allocation { spec, l1_address, bytes });
        self.tensors.len() - 1
    }

    /// An empty tensor has none.
    fn view_of(&mut self, tensor: &Tensor) -> Result<Option<(usize, TensorSpec)>> {
        let Some(raw) = raw_of(tensor) else { return Ok(None) };
        let seen = self.see(raw)?;
        Ok(Some((self.number(seen), raw.spec())))
    }

    fn add_weight(&mut self, bytes: &[u8]) -> Range<usize> {
        let places = self.weight_places.entry(crc32fast::hash(bytes)).or_default();
        if let Some(same) = places.iter().find(|place| self.weights[place.start..place.end] == *bytes) {
            return same.clone();
        }
        let place = self.weights.len()..self.weights.len() + bytes.len();
        self.weights.extend_from_slice(bytes);
        places.push(place.clone());
        place
    }

    fn end_step(&mut self, summary: StepSummary) {
        let mut launches = Vec::new();
        for (call, tensors) in std::mem::take(&mut self.pending) {
            launches.push(StepLaunch { call, tensors: tensors.into_iter().map(|seen| self.number(seen)).collect() });
        }
        self.steps.push(Step {
            name: printable(&summary.name),
            origins: summary.origins.iter().filter(|origin| !origin.is_empty()).map(|it| printable(it)).collect(),
            nodes: summary.nodes,
            notes: summary.notes,
            failure: summary.failure.map(|(code, message)| Failure { code, message }),
            launches,
        });
    }
}

struct Steps<'a> {
    recording: &'a Mutex<Recording>,
    total: usize,
}

impl Observer for Steps<'_> {
    fn step_done(&mut self, summary: StepSummary) -> Result<()> {
        let mut recording = lock(self.recording);
        recording.end_step(summary);
        let done = recording.steps.len();
        progress::report("compiling", done, self.total.max(done));
        Ok(())
    }

    fn step_dropped(&mut self) {
        lock(self.recording).pending.clear();
    }
}
