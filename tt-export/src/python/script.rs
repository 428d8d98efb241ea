//! `run.py`, and the description of the recorded runs that it reads.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::Access;
use tt_kernel_ir::scalar::{Ty, Word, to_float};

use super::Module;
use super::spelling::joined;
use crate::GENERATED;
use crate::cpp::Source;
use crate::mesh::MeshTranslation;
use crate::program::{MetalProgram, TensorId};

/// Every string in its JSON is an identifier that the exporter has made plain, so none needs escaping.
pub(crate) struct Script<'a> {
    program: &'a MetalProgram,
    sources: &'a [Source],
    module: &'a Module,
    /// For each tensor of the launch, the name that its files go by.
    pub tensors: Vec<String>,
    pub runs: Vec<RecordedRun>,
    /// For a launch on a mesh, the parts of all chips. `program` is then the first.
    pub mesh: Option<&'a MeshTranslation>,
}

pub(crate) struct RecordedRun {
    /// Where its data are.
    pub folder: String,
    /// For a dynamic export, the value of each of the caller's choices.
    pub choices: Vec<(Ty, Word)>,
}

pub(crate) fn input_path(folder: &str, tensor: &str) -> String {
    format!("{folder}/{tensor}.input.bin")
}

pub(crate) fn expected_path(folder: &str, tensor: &str) -> String {
    format!("{folder}/{tensor}.expected.bin")
}

/// A list with one object on each line.
fn list(objects: impl IntoIterator<Item = String>) -> String {
    format!("[{}\n  ]", objects.into_iter().map(|fields| format!("\n    {{{fields}}}")).collect::<Vec<_>>().join(","))
}

impl<'a> Script<'a> {
    pub fn new(program: &'a MetalProgram, sources: &'a [Source], module: &'a Module) -> Self {
        let mut files = BTreeMap::new();
        for (tensor, name) in program.tensors.iter().zip(&module.tensors) {
            files.entry(tensor.source).or_insert_with(|| name.clone());
        }
        Self { program, sources, module, tensors: files.into_values().collect(), runs: Vec::new(), mesh: None }
    }

    fn tensors_of(&self, RecordedRun { folder, .. }: &RecordedRun) -> String {
        let Self { program, module, .. } = self;
        list(TensorId::enumerate(&program.tensors).map(|(index, tensor)| {
            let name = &module.tensors[index];
            let first = program.tensors.iter().position(|other| other.source == tensor.source);
            let file = &module.tensors[first.expect("it is one of them")];
            let format = tensor.pages.format;
            let tiled = tensor.pages.shape.is_tile();
            let mut fields = vec![format!(r#""name": "{name}", "format": "{format}", "tiled": {tiled}"#)];
            let parameters = program.parameters.iter().zip(&module.parameters);
            let others = parameters.filter(|(parameter, other)| parameter.tensor == index && *other != name);
            let others = joined(others.map(|(_, other)| format!("\"{other}\"")));
            if !others.is_empty() {
                fields.push(format!(r#""other_names": [{others}]"#));
            }
            if tensor.access != Access::Output {
                fields.push(format!(r#""input": "{}""#, input_path(folder, file)));
            }
            if tensor.access != Access::Input {
                fields.push(format!(r#""expected": "{}""#, expected_path(folder, file)));
            }
            fields.join(", ")
        }))
    }

    /// One run of a dynamic export: what `TENSORS` and the function are given, and its tensors.
    fn dynamic_run(&self, run: &RecordedRun) -> String {
        let mut sizes = Vec::new();
        let mut keywords = Vec::new();
        for (choice, &(ty, word)) in self.module.choices.iter().zip(&run.choices) {
            let value = if ty.is_float() { format!("{:?}", to_float(word)) } else { word.to_string() };
            let entry = format!(r#""{}": {value}"#, choice.name);
            sizes.extend(choice.is_in_shape.then(|| entry.clone()));
            keywords.extend(choice.is_keyword.then_some(entry));
        }
        let tensors = self.tensors_of(run).replace('\n', "\n  ");
        format!(r#""sizes": {{{}}}, "keywords": {{{}}}, "tensors": {tensors}"#, joined(sizes), joined(keywords))
    }

    pub fn files(&self) -> [(&'static str, String); 2] {
        let Self { program, sources, module, .. } = self;
        let kernels: Vec<_> = match self.mesh {
            None => program.kernels.iter().zip(*sources).collect(),
            Some(mesh) => mesh.chips.iter().flat_map(|chip| chip.program.kernels.iter().zip(&chip.sources)).collect(),
        };
        let kernels = kernels.into_iter().map(|(kernel, source)| {
            let name = &source.name;
            let role = kernel.role;
            let dst = kernel.dst;
            let constants = joined(source.signature.constants.iter().flat_map(|(_, words)| words));
            let modes = format!(r#""fp32_dest": {}, "full_sync": {}"#, dst.wide, dst.full_sync);
            format!(r#""source": "kernels/{name}.cpp", "role": "{role}", "constants": [{constants}], {modes}"#)
        });
        let runs = match module.choices[..] {
            [] => format!("\"tensors\": {}", self.tensors_of(&self.runs[0])),
            _ => format!("\"runs\": {}", list(self.runs.iter().map(|run| self.dynamic_run(run)))),
        };
        let mut fields = vec![
            format!(r#""module": "{}.py""#, module.name),
            format!(r#""function": "{}""#, module.function),
            format!(r#""chip": "{}""#, program.board.arch().to_string().to_lowercase()),
            runs,
            format!("\"kernels\": {}", list(kernels)),
        ];
        fields.extend(self.mesh.map(|mesh| format!("\"mesh\": {}", mesh.setup.to_json())));
        if !module.lists.is_empty() {
            let quoted = |name: &String| format!("\"{name}\"");
            let entry = |(name, elements): &(String, Vec<String>)| {
                format!("{}: [{}]", quoted(name), joined(elements.iter().map(quoted)))
            };
            fields.push(format!("\"lists\": {{{}}}", joined(module.lists.iter().map(entry))));
        }
        let description = format!("{{\n  {}\n}}\n", fields.join(",\n  "));
        [("run.json", description), ("run.py", format!("# {GENERATED}\n{}", include_str!("run.py")))]
    }
}
