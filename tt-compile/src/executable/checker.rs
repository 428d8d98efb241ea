//! Verifies launches, each distinct one once, and numbers their programs and calls.
//!
//! Without data, a verdict depends on the call, on which of its views share memory, and on where its buffers lie. It does
//! not depend on the addresses of tensors. Each launch is still placed, which finds buffers that would reach a tensor.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tt_kernel::__private::{self as kernel, plan, plan_mut};
use tt_kernel::Launch;
use tt_kernel_ir::program::Program;
use tt_runtime::__private::{Placed, RawTensor, verify_counting_steps};
use tt_runtime::{Code, Device, Report, Result};

use crate::binary::StoredProgram;
use crate::binary::manifest::{Argument, Call, Group};
use crate::error::{error, printable};

/// The most rounds of loops that verifying the distinct launches of a model may take.
const MAX_LOOP_ROUNDS: u64 = 1 << 31;

#[derive(PartialEq, Eq, Hash)]
struct Case {
    call: usize,
    /// For each view, the first one with its memory.
    aliases: Vec<usize>,
    /// The address of each buffer, and which cores have it.
    buffers: Vec<(u32, Vec<bool>)>,
}

#[derive(Default)]
pub(super) struct Checker {
    pub programs: Vec<(StoredProgram, Arc<Program>)>,
    program_numbers: HashMap<StoredProgram, usize>,
    /// By a program's address. The weak pointer keeps another from getting that address.
    seen_programs: HashMap<usize, (Weak<Program>, usize)>,
    pub calls: Vec<Call>,
    call_numbers: HashMap<Call, usize>,
    reports: HashMap<Case, Report>,
    loop_rounds: u64,
}

/// A launch that is safe.
pub(super) struct Checked<'a> {
    pub call: usize,
    /// The tensor of each of the call's views.
    pub tensors: Vec<&'a RawTensor>,
    pub report: Report,
    /// The bytes of L1 that its buffers take on the fullest core.
    pub buffer_bytes: u64,
}

impl Checker {
    pub fn check<'a>(&mut self, device: &Device, operation: &str, mut launch: Launch<'a>) -> Result<Checked<'a>> {
        let rounds_left = MAX_LOOP_ROUNDS.saturating_sub(self.loop_rounds);
        let step_limit = &mut plan_mut(&mut launch).settings.step_limit;
        let has_own_limit = *step_limit < rounds_left;
        *step_limit = rounds_left.min(*step_limit);

        let placed = Placed::new(device, &launch)?;
        let (call, tensors) = self.call_of(operation, &launch)?;
        let keys: Vec<_> = tensors.iter().map(|tensor| tensor.key_and_version().0).collect();
        let aliases = keys.iter().map(|key| keys.iter().take_while(|other| *other != key).count()).collect();
        let buffers = placed.buffers.iter().map(|buffer| (buffer.address, buffer.is_on.clone())).collect();
        let case = Case { call, aliases, buffers };
        let base = u64::from(device.l1_for_buffers().start);
        let ends = placed.buffers.iter().map(|buffer| u64::from(buffer.address) + buffer.bytes());
        let buffer_bytes = ends.fold(base, u64::max) - base;
        if let Some(report) = self.reports.get(&case) {
            return Ok(Checked { call, tensors, report: report.clone(), buffer_bytes });
        }

        let (report, rounds) = match verify_counting_steps(&placed) {
            Err(cause) if cause.code() == Code::StepLimit && !has_own_limit => {
                let message = "verifying the model takes more than the limit of 2^31 rounds of loops";
                return Err(error(Code::ModelLimit, message, "compile it in parts"));
            }
            outcome => outcome?,
        };
        self.loop_rounds += rounds;
        self.calls[call].loop_rounds = rounds.max(self.calls[call].loop_rounds);
        self.reports.insert(case, report.clone());
        Ok(Checked { call, tensors, report, buffer_bytes })
    }

    /// `launch` has been placed.
    fn call_of<'a>(&mut self, operation: &str, launch: &Launch<'a>) -> Result<(usize, Vec<&'a RawTensor>)> {
        let kernel::Plan { groups, settings } = plan(launch);
        let mut tensors = Vec::new();
        let mut wires = Vec::new();
        let mut stored_groups = Vec::new();
        for kernel::Group { program, cores, arguments } in groups.iter().flatten() {
            let store = |(name, argument): &(String, _)| (name.clone(), stored(argument, &mut tensors, &mut wires));
            let arguments = arguments.iter().map(store).collect();
            stored_groups.push(Group { program: self.program_of(program)?, cores: cores.clone(), arguments });
        }
        let call = Call {
            operation: printable(operation),
            views: tensors.iter().map(|tensor| tensor.spec()).collect(),
            groups: stored_groups,
            fidelity: settings.fidelity,
            bfp8_precise: settings.bfp8_precise,
            refuse_non_finite: settings.refuse_non_finite,
            allow_dst_fault: settings.allow_dst_fault,
            loop_rounds: 0,
        };
        let number = self.call_numbers.entry(call).or_insert_with_key(|call| {
            self.calls.push(call.clone());
            self.calls.len() - 1
        });
        Ok((*number, tensors))
    }

    fn program_of(&mut self, program: &Arc<Program>) -> Result<usize> {
        let address = Arc::as_ptr(program).addr();
        if let Some((_, number)) = self.seen_programs.get(&address) {
            return Ok(*number);
        }
        let stored = StoredProgram::new(program).map_err(|cause| {
            error(Code::UnsupportedModel, format!("in `{}`, {cause}", program.name), "compile for one chip")
        })?;
        let number = *self.program_numbers.entry(stored).or_insert_with_key(|stored| {
            self.programs.push((stored.clone(), Arc::clone(program)));
            self.programs.len() - 1
        });
        self.seen_programs.insert(address, (Arc::downgrade(program), number));
        Ok(number)
    }
}

/// Adds to the tensors and the wires that the launch has named so far.
fn stored<'a>(argument: &kernel::Argument<'a>, tensors: &mut Vec<&'a RawTensor>, wires: &mut Vec<u64>) -> Argument {
    match argument {
        kernel::Argument::Uniform(words) => Argument::Uniform(words.clone()),
        kernel::Argument::PerCore(words) => Argument::PerCore(words.clone()),
        kernel::Argument::Absent => Argument::Absent,
        // An empty tensor is no tensor of the runtime. The launch was placed, so no parameter takes it.
        &kernel::Argument::Tensor(tensor) => tensor.downcast_ref().map_or(Argument::Absent, |tensor| {
            Argument::View(number_in(tensors, tensor, |known| std::ptr::eq(*known, tensor)))
        }),
        kernel::Argument::Wire(kernel::Wire { id, name, depth, width }) => {
            let number = number_in(wires, *id, |known| known == id) as u64;
            Argument::Wire { number, name: name.clone(), depth: *depth, width: *width }
        }
    }
}

fn number_in<T>(items: &mut Vec<T>, item: T, is_same: impl Fn(&T) -> bool) -> usize {
    items.iter().position(is_same).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
