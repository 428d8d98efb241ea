use std::path::Path;

use tt_ops::{Result, SafeTensors};

pub fn names(saved: &Path) -> Result<Vec<String>> {
    SafeTensors::save(saved, [])?;
    Ok(SafeTensors::open(saved)?.names())
}
