//! TT0802: the shape of a result depends on the data.

use std::path::Path;

use tt_compile::{Bindings, Element, Graph, Result, import};

use crate::writer::{Model, node};

pub fn load(folder: &Path) -> Result<Graph> {
    let model = Model::new(20).input("mask", Element::F32, "8");
    let model = model.node(node("first = NonZero mask"));
    import(model.outputs("first").save(folder), None, &Bindings::default())
}
