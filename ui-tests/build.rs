//! Lists the twins as modules, so that one compilation checks them all.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cases");
    let mut modules = Vec::new();
    for group in fs::read_dir("cases")? {
        for file in fs::read_dir(group?.path())? {
            let path = file?.path();
            if let Some(name) = path.to_string_lossy().strip_suffix(".right.rs") {
                modules.push((name.replace(['/', '\\'], "_"), std::path::absolute(&path)?));
            }
        }
    }
    modules.sort();
    let mut text = String::new();
    for (name, path) in modules {
        writeln!(text, "#[path = {path:?}]\npub mod {name};").map_err(io::Error::other)?;
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("twins.rs"), text)
}
