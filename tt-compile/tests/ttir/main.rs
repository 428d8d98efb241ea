//! The importer of TTIR.

mod errors;
mod functions;
mod fuzz;
mod refusals;
mod values;

use tt_compile::{Bindings, Graph, Result};

/// Modules whose functions say what they give. See [`values`].
const MODULES: [&str; 6] = [
    include_str!("modules/attention.mlir"),
    include_str!("modules/elementwise.mlir"),
    include_str!("modules/movement.mlir"),
    include_str!("modules/sums.mlir"),
    include_str!("modules/syntax.mlir"),
    include_str!("modules/windows.mlir"),
];

fn file(text: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(".mlir").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn import(text: impl AsRef<[u8]>, function: Option<&str>) -> Result<Graph> {
    tt_compile::import(file(text), function, &Bindings::default())
}
