use std::path::Path;

use tt_compile::{Bindings, Graph, Result, import};

pub fn load(model: &Path) -> Result<Graph> {
    import(model, None, &Bindings::default().dimension("batch", 1).dimension("tokens", 32))
}
