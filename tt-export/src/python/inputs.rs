//! The parameters of the module's function. The tensors `x[0]`, `x[1]` and so on are passed as one list `x`.

use tt_kernel_ir::ir::Access;

use crate::names::Namespace;
use crate::program::{MetalProgram, ParameterId};

/// A parameter of the Python function.
pub(super) struct PythonParameter {
    pub name: String,
    /// Whether the function allocates what it is not given.
    pub is_output: bool,
    /// For a list, the name of each of its tensors.
    pub elements: Option<Vec<String>>,
}

/// `x` and 2 for `x[2]`.
fn split_index(name: &str) -> Option<(&str, usize)> {
    let (array, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((array, index.parse().ok()?))
}

/// The name and the elements of the array that `parameter` is part of, if they have no gap and are all outputs or none.
fn array_of(program: &MetalProgram, parameter: ParameterId) -> Option<(&str, Vec<ParameterId>)> {
    let own = &program.parameters[parameter];
    let (array, _) = split_index(&own.name)?;
    let mut elements = Vec::new();
    for (id, other) in ParameterId::enumerate(&program.parameters) {
        let Some((_, index)) = split_index(&other.name).filter(|(name, _)| *name == array) else { continue };
        if index != elements.len() || (other.access == Access::Output) != (own.access == Access::Output) {
            return None;
        }
        elements.push(id);
    }
    Some((array, elements))
}

/// The function's parameters, in order. `tensor_names` has a name for each parameter of `program`.
pub(super) fn group(program: &MetalProgram, tensor_names: &[String], names: &mut Namespace) -> Vec<PythonParameter> {
    let mut grouped = Vec::new();
    for (id, parameter) in ParameterId::enumerate(&program.parameters) {
        let is_output = parameter.access == Access::Output;
        let Some((array, elements)) = array_of(program, id) else {
            grouped.push(PythonParameter { name: tensor_names[id].clone(), is_output, elements: None });
            continue;
        };
        if elements[0] == id {
            let elements = elements.iter().map(|element| tensor_names[*element].clone()).collect();
            grouped.push(PythonParameter { name: names.claim(array), is_output, elements: Some(elements) });
        }
    }
    grouped
}
