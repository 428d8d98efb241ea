//! Checks that a manifest hangs together, and finds how long each tensor lives.
//!
//! Afterwards each position in it names something that exists, and no launch reads a tensor before something wrote it.

use std::collections::HashSet;
use std::ops::Range;

use tt_kernel_ir::ir::{Access, ParamKind};
use tt_kernel_ir::{DataFormat, TILE_SIDE};
use tt_runtime::__private::TensorSpec;
use tt_runtime::Placement;

use super::Contents;
use crate::binary::MAX_ITEMS;
use crate::binary::manifest::{Argument, Call};
use crate::graph::types::count;
use crate::{Element, Type};

/// How the launches use a tensor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Use {
    /// The last launch that takes it, counted over all steps.
    pub last_launch: Option<usize>,
    pub is_written: bool,
    pub is_output: bool,
}

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}

fn item<'a, T>(items: &'a [T], number: usize, what: &str) -> Result<&'a T, String> {
    items.get(number).ok_or_else(|| format!("there is no {what} {number}"))
}

impl Contents {
    /// The use of each tensor, or what is wrong.
    pub(super) fn uses(&self) -> Result<Vec<Use>, String> {
        let manifest = &self.manifest;
        let mut has_contents = self.check_sources()?;
        let accesses = manifest.calls.iter().map(|call| self.accesses(call)).collect::<Result<Vec<_>, _>>()?;
        let mut uses = vec![Use::default(); manifest.tensors.len()];
        for (number, launch) in manifest.steps.iter().flat_map(|step| &step.launches).enumerate() {
            let accesses = item(&accesses, launch.call, "call")?;
            ensure(accesses.len() == launch.tensors.len(), || format!("launch {number} lacks its call's tensors"))?;
            for (&tensor, &access) in launch.tensors.iter().zip(accesses) {
                let may_read = *item(&has_contents, tensor, "tensor")? || access != Some(Access::Input);
                ensure(may_read, || format!("launch {number} reads tensor {tensor}, which nothing has written"))?;
                uses[tensor].last_launch = Some(number);
                uses[tensor].is_written |= matches!(access, Some(Access::Output | Access::InOut));
            }
            for &tensor in &launch.tensors {
                has_contents[tensor] |= uses[tensor].is_written;
            }
        }
        for (number, output) in manifest.outputs.iter().enumerate() {
            let spec = output.view.as_ref().map(|(_, spec)| spec);
            ensure(holds(spec, &output.ty), || format!("the tensor of output {number} does not suit its type"))?;
            if let Some((tensor, _)) = output.view {
                ensure(*item(&has_contents, tensor, "tensor")?, || format!("nothing writes output {number}"))?;
                uses[tensor].is_output = true;
            }
        }
        Ok(uses)
    }

    /// Checks the inputs and the weights. Returns whether each tensor is one of those.
    fn check_sources(&self) -> Result<Vec<bool>, String> {
        let manifest = &self.manifest;
        let is_in_weights = |bytes: &Range<usize>| self.weights.get(bytes.clone()).is_some();
        let mut has_contents = Vec::new();
        for (number, tensor) in manifest.tensors.iter().enumerate() {
            let is_placed = tensor.l1_address.is_none() == tensor.spec.placement.is_in_dram();
            ensure(is_placed, || format!("tensor {number} has an address in DRAM, or none in L1"))?;
            ensure(tensor.bytes.iter().all(is_in_weights), || format!("tensor {number} lies outside the weights"))?;
            has_contents.push(tensor.bytes.is_some());
        }
        let mut names = HashSet::new();
        for (number, input) in manifest.inputs.iter().enumerate() {
            let spec = input.tensor.map(|tensor| item(&manifest.tensors, tensor, "tensor")).transpose()?;
            let spec = spec.map(|tensor| &tensor.spec);
            let is_own = input.tensor.is_none_or(|tensor| !std::mem::replace(&mut has_contents[tensor], true));
            let suits = holds(spec, &input.ty) && spec.is_none_or(|spec| spec.placement == Placement::Dram);
            ensure(suits && is_own && names.insert(&input.name), || format!("input {number} is malformed"))?;
        }
        for (number, input) in manifest.fixed_inputs.iter().enumerate() {
            let suits = is_in_weights(&input.bytes) && input.bytes.len() == 8 * input.ty.count();
            ensure(suits && names.insert(&input.name), || format!("fixed input {number} is malformed"))?;
        }
        Ok(has_contents)
    }

    /// What the kernels of a call do with each of its views. Only a formula takes one that has `None`.
    fn accesses(&self, call: &Call) -> Result<Vec<Option<Access>>, String> {
        let malformed = |what: &str| format!("a call of `{}` has {what}", call.operation);
        let is_small = |len: usize| len <= MAX_ITEMS;
        let are_few = is_small(call.views.len()) && is_small(call.groups.len());
        ensure(are_few && !call.groups.is_empty(), || malformed("no program, or too many programs or tensors"))?;
        let mut accesses = vec![None; call.views.len()];
        for group in &call.groups {
            let program = item(&self.programs, group.program, "program")?;
            let cores: HashSet<_> = group.cores.iter().collect();
            ensure(!cores.is_empty() && cores.len() == group.cores.len(), || malformed("no core, or one twice"))?;
            let names: HashSet<_> = group.arguments.iter().map(|(name, _)| name).collect();
            let are_distinct = is_small(names.len()) && names.len() == group.arguments.len();
            ensure(are_distinct, || malformed("an argument twice, or too many"))?;
            for (name, argument) in &group.arguments {
                ensure(is_well_formed(argument, cores.len()), || malformed(&format!("a malformed `{name}`")))?;
                let &Argument::View(view) = argument else { continue };
                item(&call.views, view, "view")?;
                let params = program.kernels.iter().flat_map(|kernel| &kernel.function.params);
                for param in params.filter(|param| param.name == *name) {
                    if let ParamKind::Tensor(access, ..) = param.kind {
                        let is_only = accesses[view].is_none_or(|other| other == access);
                        accesses[view] = Some(if is_only { access } else { Access::InOut });
                    }
                }
            }
        }
        Ok(accesses)
    }
}

fn is_well_formed(argument: &Argument, cores: usize) -> bool {
    let are_words = |words: &Vec<i128>| words.iter().all(|word| (i64::MIN.into()..=u64::MAX.into()).contains(word));
    match argument {
        Argument::Uniform(words) => are_words(words),
        Argument::PerCore(words) => words.len() == cores && words.iter().all(are_words),
        Argument::View(_) | Argument::Wire { .. } | Argument::Absent => true,
    }
}

/// Whether a tensor, or none, can hold an input or an output of this type.
fn holds(spec: Option<&TensorSpec>, ty: &Type) -> bool {
    let Some(spec) = spec else { return ty.count() == 0 };
    let suits = match spec.format {
        DataFormat::Bf16 | DataFormat::F32 => !ty.element.is_integer(),
        DataFormat::I32 | DataFormat::U32 => ty.element.is_integer() || ty.element == Element::Bool,
        _ => false,
    };
    suits && ty.count() > 0 && count(&spec.shape) == ty.count() && spec.tile_rows.is_none_or(|rows| rows == TILE_SIDE)
}
