//! What the exporter's tests share.

use std::sync::Arc;

use tt_export::Export;
use tt_kernel::__private::Placer;
use tt_runtime::{Code, Core, Result};

pub const CORE: Core = Core::new(0, 0);

/// Compiles the program `sample` without rustc, for one core.
pub fn placer<'a>(buffers: &str, kernels: &str) -> Placer<'a> {
    let text = format!("#[program({buffers})] mod sample {{ use tt_kernel::prelude::*; {kernels} }}");
    let compiled = tt_kernel_parse::compile("sample.rs", &text).unwrap();
    assert!(compiled.errors.is_empty(), "{:?}", compiled.errors);
    Placer::lowered(Arc::new(compiled.program.unwrap()), CORE.into())
}

pub fn assert_refused(result: Result<Export>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.code() == Code::NotExportable && error.to_string().contains(cause), "{error}");
}
