//! TT0702: an exported file was edited, and a new export would replace it.

use std::error::Error;
use std::fs;
use std::path::Path;

use tt_export::Export;

pub fn export_twice(export: &Export, out: &Path) -> Result<(), Box<dyn Error>> {
    export.write(out)?;
    fs::write(out.join("kernels/read.cpp"), "// tuned by hand")?;
    Ok(export.write(out)?)
}
