//! Imports an ONNX model.
//!
//! 1. [`wire`] walks the file without keeping any of it, and checks every length and the nesting.
//! 2. [`proto`] decodes it, and [`order`] sorts the nodes of each graph.
//! 3. [`inputs`] gives every input a shape. From there on all shapes are known, so `Shape` is a constant.
//! 4. [`walk`] adds each node to the graph, by way of [`ops`]. It spells out functions, branches and loops.
//! 5. Where an operation needed the elements of an input, [`bound`] makes that input a constant.
//!
//! An operation takes what it understands from its [`call::Call`]. Whatever it leaves there is refused.

mod bound;
mod call;
mod external;
mod inputs;
mod ops;
mod order;
mod proto;
mod tensors;
mod walk;
mod wire;

use std::path::Path;

use tt_runtime::{Code, Error, Result};

use crate::error::error;
use crate::{Bindings, Graph};

pub(crate) fn import(path: &Path, bindings: &Bindings) -> Result<Graph> {
    let mut model = proto::read(path)?;
    let Some(mut body) = model.body.take() else {
        return Err(bad_file(path, "it holds no graph"));
    };
    order::sort(&mut body)?;
    for function in &mut model.functions {
        order::sort(&mut function.body)?;
    }
    walk::run(path, &model, &body, bindings)
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Error {
    let message = format!("{} is no ONNX model: {cause}", path.display());
    error(Code::BadModel, message, "check that the file is whole, and is the model itself")
}

fn bad_model(message: String) -> Error {
    error(Code::BadModel, message, "export the model again")
}

fn unsupported<T>(graph: &Graph, what: impl std::fmt::Display) -> Result<T> {
    let help = "export the model without it; the book's page on ONNX lists what is supported";
    graph.fail(Code::UnsupportedModel, format!("{what} is not supported"), help)
}
