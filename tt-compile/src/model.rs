//! Picks the importer for a model's file.

use std::path::{Path, PathBuf};

use tt_runtime::{Code, Error, Result};

use crate::error::error;
use crate::{Bindings, Graph};

enum Kind {
    Onnx,
    Ttir,
}

impl Kind {
    fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().map(std::ffi::OsStr::to_ascii_lowercase);
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            Some("onnx") => Ok(Self::Onnx),
            Some("mlir" | "ttir") => Ok(Self::Ttir),
            _ => {
                let message = format!("`{}` is no model of a kind that the compiler knows", path.display());
                Err(error(Code::File, message, "give an `.onnx` file, or an `.mlir` file with TTIR"))
            }
        }
    }
}

/// Whether [`import`] takes a file of this name. Any other may be [a compiled one](crate::Executable::load).
pub fn is_source(path: impl AsRef<Path>) -> bool {
    Kind::of(path.as_ref()).is_ok()
}

/// Reads an `.onnx` file, or one function of an `.mlir` file with TTIR.
///
/// `function` may be left out if the module has one entry point. An input that has a [value](Bindings::value) and decides
/// a shape becomes a constant, and is no input of the graph. An executable remembers it, and refuses another value.
pub fn import(path: impl AsRef<Path>, function: Option<&str>, bindings: &Bindings) -> Result<Graph> {
    let path = path.as_ref();
    let mut graph = match (Kind::of(path)?, function) {
        (Kind::Onnx, Some(_)) => Err(no_functions("leave out `--function`")),
        (Kind::Onnx, None) => crate::onnx::import(path, bindings),
        (Kind::Ttir, _) => crate::ttir::import(path, function, bindings),
    }?;
    let mut fixed = bindings.values.clone();
    for (name, _) in Graph::inputs(&graph) {
        fixed.remove(name);
    }
    graph.fixed_inputs = fixed.into_iter().collect();
    Ok(graph)
}

/// The functions of a model that [`import`] can take. It fails for an ONNX model, which has none.
pub fn functions(path: impl AsRef<Path>) -> Result<Vec<String>> {
    let path = path.as_ref();
    match Kind::of(path)? {
        Kind::Onnx => Err(no_functions("give an `.mlir` file with TTIR")),
        Kind::Ttir => crate::ttir::functions(path),
    }
}

fn no_functions(help: &str) -> Error {
    error(Code::ModelInput, "an ONNX model has no functions to choose from", help)
}

impl Graph {
    /// The files beside the model from which [`import`] has read weights.
    pub fn weight_files(&self) -> impl Iterator<Item = &Path> {
        self.weight_files.iter().map(PathBuf::as_path)
    }
}
