//! The files of a package.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tt_runtime::Result;

use super::call::{Recording, Test};
use super::refuse;
use crate::names::{comment, plain};
use crate::{Export, GENERATED, cpp, python};

/// The top-level modules of Python 3.10 to 3.14.
const STANDARD_MODULES: &str = include_str!("standard_modules.txt");
/// What a package imports beside those, itself or through ttnn.
const DEPENDENCIES: [&str; 4] = ["loguru", "numpy", "torch", "ttnn"];

const PROJECT: &str = r#"
[build-system]
requires = ["setuptools>=62.3"]
build-backend = "setuptools.build_meta"

[project]
name = "NAME"
version = "0.1.0"
requires-python = ">=3.10"
dependencies = ["numpy", "ttnn==0.81.1"]

[tool.setuptools]
packages = ["NAME"]

[tool.setuptools.package-data]
NAME = ["*.json", "*.safetensors", "kernels/**/*"]
"#;

pub(super) fn package(recording: &Recording, name: &str) -> Result<Export> {
    if STANDARD_MODULES.split_whitespace().chain(DEPENDENCIES).any(|module| module == name) {
        let message = format!("Python cannot import a package of ours as `{name}`, which is another module's name");
        return refuse(message, "choose a name that neither Python nor ttnn uses, such as that of your model");
    } else if plain(name) != name || python::is_reserved(name) {
        let message = format!("Python cannot import a package of ours as `{name}`");
        return refuse(message, "use lower-case letters, digits and `_`, and no keyword");
    } else if recording.calls.is_empty() {
        return refuse("no call has been recorded".into(), "record one with `call`, and `finish` it");
    }
    recording.check_inputs_varied()?;
    let script = |text: &str| format!("# {GENERATED}\n{text}");
    let calls: Vec<_> = recording.calls.values().collect();
    let tests: Vec<_> = recording.tests.iter().map(test_plan).collect();
    let plan = json!({ "states": recording.states, "calls": calls, "tests": tests });
    let own = [
        ("__init__.py", script(include_str!("model.py"))),
        ("test.py", script(include_str!("self_test.py"))),
        ("run.py", script(include_str!("../python/run.py"))),
        ("programs.py", script(&programs(recording))),
        ("plan.json", plan.to_string()),
    ];
    let kernels = recording.programs.kernels.iter().map(|(text, file)| (format!("{file}.cpp"), text.clone()));
    let kernels = kernels.chain(cpp::support().map(|(path, text)| (path.to_string(), text)));
    let files = own.into_iter().map(|(path, text)| (format!("{name}/{path}"), text));
    let files = files.chain(kernels.map(|(path, text)| (format!("{name}/kernels/{path}"), text)));
    let project = ("pyproject.toml".into(), script(&PROJECT.replace("NAME", name)));
    let mut export = Export::of_files(files.chain([project]), recording.programs.assumptions.clone());

    let weights = recording.weights.iter().map(|(bytes, number)| (number.to_string(), &**bytes));
    export.files.insert(format!("{name}/weights.safetensors"), safetensors_of(weights));
    let data = recording.tests.iter().enumerate().flat_map(|(number, Test { inputs, outputs, .. })| {
        let inputs = inputs.iter().enumerate().map(move |(at, (.., bytes))| (format!("{number} input {at}"), &**bytes));
        inputs
            .chain(outputs.iter().enumerate().map(move |(at, (.., bytes))| (format!("{number} output {at}"), &**bytes)))
    });
    export.files.insert(format!("{name}/test.safetensors"), safetensors_of(data));
    Ok(export)
}

fn test_plan(Test { values, inputs, outputs }: &Test) -> Value {
    let inputs: Vec<_> = inputs.iter().map(|(name, spec, _)| json!([name, spec])).collect();
    let outputs: Vec<_> = outputs.iter().map(|(fields, spec, _)| json!([fields, spec])).collect();
    json!({ "values": values, "inputs": inputs, "outputs": outputs })
}

/// Each tensor is its pages as the device holds them, so nothing is converted or rounded when it is loaded.
fn safetensors_of<'a>(tensors: impl Iterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let view = |bytes: &'a [u8]| TensorView::new(Dtype::U8, vec![bytes.len()], bytes).expect("the shape is the length");
    safetensors::serialize(tensors.map(|(name, bytes)| (name, view(bytes))), None).expect("the names differ")
}

fn programs(recording: &Recording) -> String {
    let board = recording.board.expect("a call has been recorded");
    let verdict = match &recording.programs.assumptions.undecided {
        None => format!("Each launch was verified to be safe on {}.", board.name()),
        Some(reason) => format!("Note: some launch is not known to be safe, since {}", comment(&reason.message)),
    };
    let note = recording.programs.assumptions.note();
    let mut text =
        format!("\"\"\"The tensors and the programs of a model.\n\n{verdict}\n{note}\"\"\"\n\n{}", python::PREAMBLE);
    text += "\n\nSPECS = [\n";
    for spec in recording.specs.in_order() {
        text += &format!("    {spec},\n");
    }
    text += "]\nPROGRAMS = []\n";
    for (number, description) in recording.programs.descriptions.in_order().into_iter().enumerate() {
        text += &format!("\n\n@PROGRAMS.append\ndef _program_{number}{description}");
    }
    text
}
