//! TT0606: a file of weights is not where it is looked for.

use std::path::Path;

use tt_ops::{Result, SafeTensors};

pub fn names(saved: &Path) -> Result<Vec<String>> {
    SafeTensors::save(saved, [])?;
    Ok(SafeTensors::open("weights.safetensors")?.names())
}
