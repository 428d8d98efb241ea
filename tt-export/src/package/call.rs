//! What is known of the calls that have been recorded: their steps, and where each of their tensors comes from.
//!
//! # Invariants
//!
//! - Nothing that depends on an input becomes a weight. A launch that would read such a thing is refused: a result of
//!   an earlier call, or anything at all once the host has taken the bytes of a state, an input or a result.
//! - A launch that is not recorded changes nothing that the package reads, keeps or returns.
//! - The host may also work something out from its own copy of an input, which nothing here can see. So a call counts
//!   only once it has been recorded with other data, and was the same, or the user has said that the host does not.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::{Value, json};
use tt_kernel_ir::ir::Access;
use tt_runtime::__private::{Placed, RawTensor};
use tt_runtime::{Board, Device, Result};

use super::programs::{Distinct, Programs};
use super::refuse;
use crate::{ExportOptions, program, python};

/// How many calls the package's own test repeats.
const TESTED_CALLS: usize = 3;

/// A tensor's allocation, which its views share. Its version is the count of its changes.
type Key = u64;

#[derive(Default)]
pub(super) struct Recording {
    pub board: Option<Board>,
    pub programs: Programs,
    /// Each kind of tensor, as Python spells it.
    pub specs: Distinct,
    /// The bytes of each weight, and of each state at its start, with their numbers.
    pub weights: HashMap<Arc<[u8]>, usize>,
    /// For each state, its kind and its weight.
    pub states: Vec<[usize; 2]>,
    /// The plan of each call, by its arguments.
    pub calls: BTreeMap<String, Value>,
    pub tests: Vec<Test>,
    /// The inputs from whose values the host works nothing out, as the user says.
    pub only_uploaded: HashSet<String>,
    /// By the arguments of a call and the name of an input, a hash of each of the data that it has had.
    data_seen: BTreeMap<(String, String), BTreeSet<u64>>,
    /// The weights that have been seen, by allocation and version.
    known_weights: HashMap<(Key, u64), usize>,
    /// For each state, its number and the version that the last call left.
    state_versions: HashMap<Key, (usize, u64)>,
    /// The inputs and results of earlier calls.
    dependent: HashSet<Key>,
    /// Whether a state has changed other than in a finished call, so that no later call can be repeated.
    has_lost_state: bool,
    open: Option<OpenCall>,
}

/// A call with its data.
#[derive(Default)]
pub(super) struct Test {
    pub values: BTreeMap<String, i64>,
    /// The name, the kind and the bytes of each.
    pub inputs: Vec<(String, usize, Vec<u8>)>,
    /// The fields that `run.py` compares by, the kind and the bytes of each.
    pub outputs: Vec<(Value, usize, Vec<u8>)>,
}

struct OpenCall {
    device: Device,
    slots: Vec<Slot>,
    slot_of: HashMap<Key, usize>,
    steps: Vec<Step>,
    shapes: BTreeMap<String, Vec<usize>>,
    outputs: Vec<usize>,
    test: Test,
}

/// A tensor of one call.
struct Slot {
    origin: Origin,
    spec: usize,
    /// What its version must be at its next use.
    version: u64,
    is_written: bool,
    last_step: Option<usize>,
}

enum Origin {
    Input(String),
    State(usize),
    Weight(usize),
    Launch,
}

pub(super) struct Step {
    program: usize,
    slots: Vec<usize>,
    arguments: Value,
}

fn refuse_unrecorded<T>(what: &str) -> Result<T> {
    let message = format!("{what} has been written during the call, and no recorded launch did that");
    refuse(message, "run every launch through the recorder")
}

impl Recording {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn call(&mut self) -> &mut OpenCall {
        self.open.as_mut().expect("only a `Call` gets here")
    }

    fn spec(&mut self, tensor: &RawTensor) -> Result<usize> {
        program::check_format("a tensor of the package", tensor)?;
        Ok(self.specs.number(python::spec_of(tensor)))
    }

    fn weight(&mut self, tensor: &RawTensor) -> Result<usize> {
        if let Some(known) = self.known_weights.get(&tensor.key_and_changes()) {
            return Ok(*known);
        }
        let next = self.weights.len();
        let number = *self.weights.entry(tensor.bytes()?.into()).or_insert(next);
        self.known_weights.insert(tensor.key_and_changes(), number);
        Ok(number)
    }

    pub fn add_state(&mut self, tensor: &RawTensor) -> Result<()> {
        let (key, version) = tensor.key_and_changes();
        if self.is_open() || !self.calls.is_empty() || self.state_versions.contains_key(&key) {
            return refuse(
                "this state is declared too late, or twice".into(),
                "declare each once, before the first call",
            );
        }
        let state = [self.spec(tensor)?, self.weight(tensor)?];
        self.state_versions.insert(key, (self.states.len(), version));
        self.states.push(state);
        Ok(())
    }

    pub fn open(&mut self, device: &Device) -> Result<()> {
        if self.is_open() {
            return refuse("another call is being recorded".into(), "finish it first");
        } else if *self.board.get_or_insert(device.board()) != device.board() {
            return refuse(
                format!("the earlier calls were not on {}", device.board()),
                "record a package for each board",
            );
        }
        device.watch(true);
        let (slots, slot_of, steps, shapes, outputs, test) = Default::default();
        self.open = Some(OpenCall { device: device.clone(), slots, slot_of, steps, shapes, outputs, test });
        Ok(())
    }

    fn check_new_name(&mut self, name: &str) -> Result<()> {
        let OpenCall { shapes, test, .. } = self.call();
        if shapes.contains_key(name) || test.values.contains_key(name) {
            return refuse(format!("the call has two arguments called `{name}`"), "rename one");
        }
        Ok(())
    }

    pub fn add_value(&mut self, name: &str, value: i64) -> Result<()> {
        self.check_new_name(name)?;
        self.call().test.values.insert(name.into(), value);
        Ok(())
    }

    pub fn add_input(&mut self, name: &str, tensor: &RawTensor) -> Result<()> {
        self.check_new_name(name)?;
        let (key, version) = tensor.key_and_changes();
        if self.call().slot_of.contains_key(&key) || self.state_versions.contains_key(&key) {
            let message =
                format!("the tensor for `{name}` is already in use, by a launch, as another input or as state");
            return refuse(message, "give each input a tensor of its own, before the launches");
        }
        let spec = self.spec(tensor)?;
        let call = self.call();
        call.test.inputs.push((name.into(), spec, tensor.bytes()?));
        call.shapes.insert(name.into(), tensor.shape().into());
        call.add_slot(key, Origin::Input(name.into()), spec, version);
        Ok(())
    }

    /// The slot of a tensor that a launch is about to use.
    fn slot(&mut self, name: &str, tensor: &RawTensor, access: Access) -> Result<usize> {
        let (key, version) = tensor.key_and_changes();
        let call = self.call();
        if let Some(&slot) = call.slot_of.get(&key) {
            if call.slots[slot].version != version {
                return refuse_unrecorded(&format!("`{name}`"));
            }
            return Ok(slot);
        }
        let is_new_result = call.device.watched(|seen| seen.launch_results.contains_key(&key));
        let origin = if let Some(&(state, left)) = self.state_versions.get(&key) {
            if is_new_result {
                return refuse_unrecorded(&format!("`{name}`"));
            }
            self.has_lost_state |= left != version;
            Origin::State(state)
        } else if access == Access::Output || tensor.is_unwritten() {
            Origin::Launch
        } else if self.dependent.contains(&key) {
            let message =
                format!("`{name}` is an input or a result of an earlier call, and would be frozen as a weight");
            return refuse(
                message,
                "make it an `input` or a `state`; if it is a constant, compute it before the first call",
            );
        } else if is_new_result {
            return refuse_unrecorded(&format!("`{name}`"));
        } else {
            Origin::Weight(self.weight(tensor)?)
        };
        let spec = self.spec(tensor)?;
        Ok(self.call().add_slot(key, origin, spec, version))
    }

    /// Whether the host has taken the bytes of anything that differs from call to call.
    fn has_host_seen_data(&self) -> bool {
        let call = self.open.as_ref().expect("only a `Call` gets here");
        call.device.watched(|seen| {
            seen.downloads.iter().any(|key| {
                let is_dependent = call.slot_of.get(key).is_some_and(|slot| call.slots[*slot].is_dependent());
                is_dependent || self.state_versions.contains_key(key) || seen.launch_results.contains_key(key)
            })
        })
    }

    /// Fails if what outlasts the call was last written by a launch that the package will not make.
    fn check_last_writes(&self) -> Result<()> {
        let call = self.open.as_ref().expect("only a `Call` gets here");
        let mut lasting: Vec<_> =
            self.state_versions.iter().map(|(key, (state, _))| (format!("state {state}"), key)).collect();
        for (key, slot) in &call.slot_of {
            if let Origin::Input(name) = &call.slots[*slot].origin {
                lasting.push((format!("`{name}`"), key));
            } else if let Some(number) = call.outputs.iter().position(|output| output == slot) {
                lasting.push((format!("output {number}"), key));
            }
        }
        lasting.sort();
        for (what, key) in lasting {
            let recorded = call.slot_of.get(key).map(|slot| &call.slots[*slot].version);
            if call.device.watched(|seen| seen.launch_results.get(key) > recorded) {
                return refuse_unrecorded(&what);
            }
        }
        Ok(())
    }

    /// All that can fail about recording a launch, and needs its tensors as they are before it.
    pub fn prepare(&mut self, placed: &Placed<'_>, options: ExportOptions) -> Result<Step> {
        let call = self.call();
        if call.device != placed.device {
            return refuse(format!("`{}` runs on another device than its call", placed.name), "use one device");
        }
        call.check_one_chip()?;
        if self.has_host_seen_data() {
            let message = format!(
                "the host has downloaded or cloned a state, an input or a result of this call, before `{}`",
                placed.name
            );
            return refuse(
                message,
                "a package has no host code: do that work on the device, or end the call before it",
            );
        }
        let translated = self.programs.add(placed, options)?;
        let tensors = translated.tensors.iter().map(|id| &placed.tensors[*id]);
        let slots = tensors.map(|tensor| self.slot(&tensor.name, tensor.raw, tensor.access)).collect::<Result<_>>()?;
        Ok(Step { program: translated.program, slots, arguments: translated.arguments })
    }

    /// The launch has run.
    pub fn add(&mut self, step: Step, placed: &Placed<'_>) {
        let call = self.call();
        for tensor in &placed.tensors {
            let (key, version) = tensor.raw.key_and_changes();
            // Only a formula names a tensor that has no slot.
            let Some(slot) = call.slot_of.get(&key).map(|slot| &mut call.slots[*slot]) else { continue };
            slot.version = version;
            slot.is_written |= tensor.access != Access::Input;
            slot.last_step = Some(call.steps.len());
        }
        call.steps.push(step);
    }

    pub fn add_output(&mut self, tensor: &RawTensor) -> Result<()> {
        let spec = self.spec(tensor)?;
        let call = self.call();
        call.check_one_chip()?;
        let is_result = |slot: &&usize| {
            let Slot { origin, is_written, .. } = &call.slots[**slot];
            *is_written && matches!(origin, Origin::Launch | Origin::Weight(_)) && !call.outputs.contains(slot)
        };
        let number = call.outputs.len();
        let Some(&slot) = call.slot_of.get(&tensor.key_and_changes().0).filter(is_result) else {
            let message = format!("output {number} is not a new result of this call");
            return refuse(message, "return only tensors that its launches have made, each once; copy any other");
        };
        // It may be a view of what the launches wrote.
        call.slots[slot].spec = spec;
        call.outputs.push(slot);
        let (format, page, _) = tensor.page_layout();
        let fields =
            json!({ "name": format!("output {number}"), "format": format.to_string(), "tiled": page.is_tile() });
        call.test.outputs.push((fields, spec, tensor.bytes()?));
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.check_last_writes()?;
        let call = self.call();
        call.check_one_chip()?;
        if call.steps.is_empty() {
            let help = "make the context with `Context::with_runner(device, recorder.runner())`";
            return refuse("the call has no launch".into(), help);
        }
        let plan = call.plan();
        let arguments = json!([plan["shapes"], plan["values"]]).to_string();
        if *self.calls.entry(arguments.clone()).or_insert_with(|| plan.clone()) != plan {
            let message = format!("two calls with the shapes and values {arguments} have other launches or weights");
            return refuse(message, "make all that differs between them an `input`, or name it with `value`");
        }
        let test = std::mem::take(&mut self.call().test);
        for (name, _, bytes) in &test.inputs {
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            self.data_seen.entry((arguments.clone(), name.clone())).or_default().insert(hasher.finish());
        }
        if self.tests.len() < TESTED_CALLS && !self.has_lost_state {
            self.tests.push(test);
        }
        let OpenCall { slot_of, slots, .. } = self.open.as_ref().expect("it is still open");
        for (key, slot) in slot_of {
            self.state_versions.entry(*key).and_modify(|(_, version)| *version = slots[*slot].version);
        }
        Ok(())
    }

    /// Fails if the host may have worked out a weight or a number from an input, and no second call has shown otherwise.
    pub fn check_inputs_varied(&self) -> Result<()> {
        let mut unvaried = self.data_seen.iter().filter(|(_, data)| data.len() < 2).map(|(input, _)| input);
        let Some((arguments, name)) = unvaried.find(|(_, name)| !self.only_uploaded.contains(name)) else {
            return Ok(());
        };
        let message = format!(
            "the call with the shapes and values {arguments} has had only one `{name}`, so whatever the host worked out \
             from that would be frozen"
        );
        let help = "record it again with other data, or call `Recorder::assume_only_uploaded` if the host does nothing \
                    with those values but upload them";
        refuse(message, help)
    }

    pub fn close(&mut self) {
        let OpenCall { device, slots, slot_of, .. } = self.open.take().expect("only a `Call` gets here");
        device.watch(false);
        self.dependent.extend(slot_of.into_iter().filter(|(_, slot)| slots[*slot].is_dependent()).map(|(key, _)| key));
    }
}

impl Slot {
    fn is_dependent(&self) -> bool {
        self.is_written || matches!(self.origin, Origin::Input(_) | Origin::State(_))
    }
}

impl OpenCall {
    fn check_one_chip(&self) -> Result<()> {
        if !self.device.watched(|seen| seen.has_run_on_cluster) {
            return Ok(());
        }
        let message = "this call has a launch on several chips, and a package is for one".into();
        refuse(message, "export that launch with `Export::on_cluster`, or run the model with `Metalium::open_cluster`")
    }

    fn add_slot(&mut self, key: Key, origin: Origin, spec: usize, version: u64) -> usize {
        self.slot_of.insert(key, self.slots.len());
        self.slots.push(Slot { origin, spec, version, is_written: false, last_step: None });
        self.slots.len() - 1
    }

    /// What `model.py` reads.
    fn plan(&self) -> Value {
        let slot = |Slot { origin, spec, is_written, .. }: &Slot| match origin {
            Origin::Input(name) => json!([if *is_written { "written input" } else { "input" }, spec, name]),
            Origin::State(state) => json!(["state", spec, state]),
            Origin::Weight(weight) => json!([if *is_written { "copy" } else { "weight" }, spec, weight]),
            Origin::Launch => json!(["new", spec, null]),
        };
        let mut freed = vec![Vec::new(); self.steps.len()];
        for (number, slot) in self.slots.iter().enumerate().filter(|(number, _)| !self.outputs.contains(number)) {
            slot.last_step.inspect(|step| freed[*step].push(number));
        }
        let step = |(step, freed): (&Step, Vec<usize>)| json!([step.program, step.slots, step.arguments, freed]);
        json!({
            "shapes": self.shapes,
            "values": self.test.values,
            "slots": self.slots.iter().map(slot).collect::<Value>(),
            "steps": self.steps.iter().zip(freed).map(step).collect::<Value>(),
            "outputs": self.outputs,
        })
    }
}
