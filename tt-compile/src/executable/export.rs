//! A compiled model as a Python package for ttnn.

use std::collections::HashSet;

use tt_export::{Call, Export, Recorder};
use tt_ops::{Context, Layout, Tensor};
use tt_runtime::{Code, Device, Result};

use super::replay::Mode;
use super::{Executable, raw_of, room, shared};
use crate::error::{error, printable};
use crate::{Array, Element, Type};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield __debug__";

impl Executable {
    /// The model as a Python package for ttnn, which Python imports as `name`.
    ///
    /// The model is run once, and the package's test holds a device to those results. An input that `inputs` lacks
    /// gets made-up data for that. [`Section::Signature`](crate::Section::Signature) shows what the package takes.
    pub fn export(&self, name: &str, inputs: &[(&str, Array)]) -> Result<Export> {
        let given: HashSet<_> = inputs.iter().map(|(name, _)| *name).collect();
        let missing = || self.inputs().filter(|(name, _)| !given.contains(name));
        room::check("input", missing())?;
        room::check("output", self.outputs())?;
        let inputs: Vec<_> = missing().map(|(name, ty)| (name, made_up(ty))).chain(inputs.iter().cloned()).collect();

        let recorder = Recorder::new();
        let context = Context::with_runner(Device::open(self.board)?, recorder.runner());
        let replay = self.replay(&context, Mode::Run);
        let inputs = self.upload_inputs(&context, &inputs)?;
        let weights = replay.upload_weights()?;
        let mut call = recorder.call(context.device())?;
        for (tensor, name) in inputs.iter().zip(self.python_names()).filter(|(tensor, _)| !tensor.is_empty()) {
            recorder.assume_only_uploaded(&name);
            call = match tensor.layout() {
                Layout::Tile => call.input(&name, tensor.tiles()?),
                _ => call.input(&name, tensor.rows()?),
            }?;
        }
        let results = replay.run(&weights, inputs.iter().map(shared).collect::<Result<_>>()?)?;

        // The recorder takes only what its launches have made, each once. So any other result is copied.
        let mut taken: HashSet<_> = inputs.iter().filter_map(raw_of).map(|raw| raw.key_and_version().0).collect();
        let mut outputs = Vec::new();
        for (output, result) in self.contents.manifest.outputs.iter().zip(results) {
            let (Some((number, _)), Some(result)) = (&output.view, result) else {
                let message = format!("the output `{}` is empty, and ttnn has no such tensor", printable(&output.name));
                return Err(error(Code::NotExportable, message, "remove it from the model"));
            };
            let (key, _) = raw_of(&result).expect("it is not empty").key_and_version();
            let is_new = self.uses[*number].is_written && taken.insert(key);
            outputs.push(if is_new { result } else { copy(&result)? });
        }
        outputs.iter().try_fold(call, add_output)?.finish()?;
        recorder.package(name)
    }

    /// The keyword argument for each input.
    pub(super) fn python_names(&self) -> Vec<String> {
        let is_keyword = |name: &str| KEYWORDS.split_whitespace().any(|keyword| keyword == name);
        let spell = |name: &str| {
            let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            match plain.chars().next() {
                None | Some('0'..='9') => format!("input_{plain}"),
                Some(_) if is_keyword(&plain) => format!("{plain}_"),
                Some(_) => plain,
            }
        };
        // A name that Python takes as it is stays, whatever comes before it.
        let mut taken: HashSet<_> = self.inputs().map(|(name, _)| name.to_owned()).collect();
        let claim = |(position, (name, _)): (usize, (&str, _))| {
            let mut spelled = spell(name);
            while spelled != name && !taken.insert(spelled.clone()) {
                spelled = format!("{spelled}_{position}");
            }
            spelled
        };
        self.inputs().enumerate().map(claim).collect()
    }
}

fn add_output<'a>(call: Call<'a>, tensor: &Tensor) -> Result<Call<'a>> {
    match tensor.layout() {
        Layout::Tile => call.output(tensor.tiles()?),
        _ => call.output(tensor.rows()?),
    }
}

/// A change of layout always launches, and keeps the bits of every format.
fn copy(tensor: &Tensor) -> Result<Tensor> {
    let other = if tensor.layout() == Layout::Tile { Layout::RowMajor } else { Layout::Tile };
    tensor.to_layout(other)?.to_layout(tensor.layout())
}

/// Data that few models refuse: indices of 0, masks that are true, and floats in (0, 1].
fn made_up(ty: &Type) -> Array {
    if ty.element.is_float() {
        let values = (0..ty.count()).map(|index| (index * 7 % 61 + 4) as f32 / 64.0).collect();
        return Array::from_floats(ty.element, &ty.shape, values).expect("there is a float for each element");
    }
    Array::of_integers(ty.clone(), std::iter::repeat_n(i64::from(ty.element == Element::Bool), ty.count()))
}
