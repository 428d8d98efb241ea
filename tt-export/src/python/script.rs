//! `run.py`, and the description of one recorded run that it reads.

use std::collections::BTreeMap;

use tt_kernel_ir::ir::Access;

use super::Module;
use super::spelling::joined;
use crate::GENERATED;
use crate::cpp::Source;
use crate::program::{MetalProgram, TensorId};

pub(crate) struct Script {
    /// For each tensor of the launch, the name that its files go by.
    pub tensors: Vec<String>,
    pub files: [(&'static str, String); 2],
}

pub(crate) fn input_path(tensor: &str) -> String {
    format!("data/{tensor}.input.bin")
}

pub(crate) fn expected_path(tensor: &str) -> String {
    format!("data/{tensor}.expected.bin")
}

impl Script {
    /// Every string in the JSON is an identifier that the exporter has made plain, so none needs escaping.
    pub fn new(program: &MetalProgram, sources: &[Source], module: Module) -> Self {
        let mut files = BTreeMap::new();
        let mut tensors = Vec::new();
        for (index, tensor) in TensorId::enumerate(&program.tensors) {
            let name = &module.tensors[index];
            let file = files.entry(tensor.source).or_insert_with(|| name.clone());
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
                fields.push(format!(r#""input": "{}""#, input_path(file)));
            }
            if tensor.access != Access::Input {
                fields.push(format!(r#""expected": "{}""#, expected_path(file)));
            }
            tensors.push(fields.join(", "));
        }
        let kernels = program.kernels.iter().zip(sources).map(|(kernel, source)| {
            let name = &source.name;
            let role = kernel.role;
            let dst = kernel.dst;
            let constants = joined(source.signature.constants.iter().flat_map(|(_, words)| words));
            let modes = format!(r#""fp32_dest": {}, "full_sync": {}"#, dst.wide, dst.full_sync);
            format!(r#""source": "kernels/{name}.cpp", "role": "{role}", "constants": [{constants}], {modes}"#)
        });
        let list =
            |items: Vec<String>| items.iter().map(|item| format!("\n    {{{item}}}")).collect::<Vec<_>>().join(",");
        let mut fields = vec![
            format!(r#""module": "{}.py""#, module.name),
            format!(r#""function": "{}""#, module.function),
            format!(r#""chip": "{}""#, program.board.arch().to_string().to_lowercase()),
            format!("\"tensors\": [{}\n  ]", list(tensors)),
            format!("\"kernels\": [{}\n  ]", list(kernels.collect())),
        ];
        if !module.lists.is_empty() {
            let quoted = |name: &String| format!("\"{name}\"");
            let entry = |(name, elements): &(String, Vec<String>)| {
                format!("{}: [{}]", quoted(name), joined(elements.iter().map(quoted)))
            };
            fields.push(format!("\"lists\": {{{}}}", joined(module.lists.iter().map(entry))));
        }
        let description = format!("{{\n  {}\n}}\n", fields.join(",\n  "));
        let script = format!("# {GENERATED}\n{}", include_str!("run.py"));
        Self { tensors: files.into_values().collect(), files: [("run.json", description), ("run.py", script)] }
    }
}
