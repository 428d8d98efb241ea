//! The ONNX importer, on models that these tests write. `tools/compiler/onnx_cases.py` runs ONNX's own cases.

mod bad_files;
mod control;
mod errors;
mod external;
mod inputs;
mod mutations;
mod operations;
mod writer;

use tt_compile::{Array, Bindings, Code, Element, Graph, Result};

use crate::writer::Model;

fn floats(shape: &[usize], values: &[f32]) -> Array {
    Array::from_floats(Element::F32, shape, values.to_vec()).unwrap()
}

fn integers(shape: &[usize], values: &[i64]) -> Array {
    Array::from_integers(Element::I64, shape, values.to_vec()).unwrap()
}

fn import_bytes(bytes: &[u8], bindings: &Bindings) -> Result<Graph> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, bytes).unwrap();
    tt_compile::import(path, None, bindings)
}

fn import(model: &Model) -> Result<Graph> {
    import_bytes(&model.to_bytes(), &Bindings::default())
}

/// The elements of each result, computed on the host.
fn evaluate(graph: &Graph, inputs: &[Array]) -> Vec<Vec<f64>> {
    graph.evaluate(inputs).unwrap().iter().map(|result| result.doubles().into_owned()).collect()
}

#[track_caller]
fn assert_refused(result: Result<Graph>, code: Code, words: &str) {
    let error = result.map(|graph| graph.to_string()).unwrap_err();
    assert!(error.code() == code && error.to_string().contains(words), "expected {code} and `{words}`, got {error}");
}
