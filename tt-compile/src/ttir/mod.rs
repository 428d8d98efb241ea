//! The importer of TTIR, tt-mlir's dialect of named operations on static tensors.
//!
//! [`text`] parses a file, [`calls`] chooses a function and bounds its calls, [`body`] follows its values, and [`ops`]
//! turns each operation into nodes.

mod body;
mod calls;
mod ops;
mod text;

use std::path::Path;

use tt_runtime::{Code, Result};

use self::text::{Module, Source};
use crate::error::{error, printable};
use crate::{Bindings, Element, Graph, Type};

/// The names of the file's entry points.
pub(crate) fn functions(path: &Path) -> Result<Vec<String>> {
    let source = Source::read(path)?;
    let module = Module::parse(&source)?;
    Ok(calls::entry_points(&module)?.iter().map(|function| function.name.to_owned()).collect())
}

/// The graph of a function. Without a name, that is the only entry point, or else `main`, or else `forward`.
pub(crate) fn import(path: &Path, function: Option<&str>, bindings: &Bindings) -> Result<Graph> {
    let source = Source::read(path)?;
    let module = Module::parse(&source)?;
    let function = calls::choose(&module, function)?;
    calls::check(&module, function)?;
    let graph = body::import(&module, function)?;
    check_bindings(&graph, bindings)?;
    Ok(graph)
}

/// A type of the text in the graph. As in tt-mlir, `f64` is computed as `f32`.
fn narrowed(ty: &Type) -> Type {
    Type::new(if ty.element == Element::F64 { Element::F32 } else { ty.element }, &ty.shape)
}

/// TTIR leaves no size open, so bindings can only agree with it.
fn check_bindings(graph: &Graph, bindings: &Bindings) -> Result<()> {
    let inputs: std::collections::HashMap<_, _> = graph.inputs().collect();
    // `--shape x=32` gives the shape of an input with one axis.
    let lengths = bindings.dimensions.iter().map(|(name, len)| (name, std::slice::from_ref(len)));
    let shapes = bindings.shapes.iter().map(|(name, shape)| (name, &shape[..]));
    let of_values = bindings.values.iter().map(|(name, array)| (name, array.shape()));
    for (name, shape) in lengths.chain(shapes).chain(of_values) {
        let Some(ty) = inputs.get(name.as_str()) else {
            let help = format!("its inputs are {}", listed(graph.inputs().map(|(name, _)| name)));
            return Err(error(Code::ModelInput, format!("the model has no input `{}`", printable(name)), help));
        };
        if ty.shape != shape {
            let message = format!("the input `{}` is {ty}, and is given the shape {shape:?}", printable(name));
            return Err(error(Code::ModelInput, message, "give an array of that type and shape"));
        }
    }
    Ok(())
}

/// Names for a message.
fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    const MAX_SHOWN: usize = 50;
    let shown: Vec<_> = names.by_ref().take(MAX_SHOWN).map(|name| format!("`{}`", printable(name))).collect();
    match names.count() {
        _ if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
